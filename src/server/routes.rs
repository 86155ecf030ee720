use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue};

use super::deadline::Deadline;
use super::gate::{Call, Gate};
use super::prelude::*;
use super::review::{NotAReview, Review};
use crate::report::admission;

const JSON: HeaderValue = HeaderValue::from_static("application/json");

pub fn webhook(server: &Arc<Server>) -> Router {
    let mut router = probes();
    if let Some(gate) = server.gate.clone() {
        router = router.fallback(|server, request| through_gate(server, gate, request));
    } else {
        for webhook in Webhook::ALL {
            let handler = post(move |server, request| review(server, Call::To(webhook), request));
            router = router.route(webhook.plain_path(), handler);
        }
    }
    router.with_state(Arc::clone(server))
}

/// The kubelet's probes bring no certificate, so the handshake cannot insist on one.
pub fn without_client_certificate(server: &Arc<Server>) -> Router {
    let refuse = |State(server): State<Arc<Server>>| async move {
        refusal(&server, StatusCode::FORBIDDEN, &"a client certificate is required")
    };
    probes().fallback(refuse).with_state(Arc::clone(server))
}

pub fn metrics(server: &Arc<Server>) -> Router {
    const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    let scrape = |State(server): State<Arc<Server>>| async move {
        ([(CONTENT_TYPE, OPEN_METRICS)], server.scrape())
    };
    probes().route("/metrics", get(scrape)).with_state(Arc::clone(server))
}

fn probes() -> Router<Arc<Server>> {
    let ready = |State(server): State<Arc<Server>>| async move {
        match server.unreadiness() {
            None => (StatusCode::OK, "ok\n".to_owned()),
            Some(why) => (StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
        }
    };
    Router::new().route("/healthz", get(|| async { "ok\n" })).route("/readyz", get(ready))
}

/// Nothing of a refused request is read but its path.
async fn through_gate(server: State<Arc<Server>>, gate: Gate, request: Request) -> Response {
    match gate.admit(request.uri().path()).await {
        Some(call) => review(server, call, request).await,
        None => refusal(&server, StatusCode::FORBIDDEN, &"only the API server may ask"),
    }
}

async fn review(State(server): State<Arc<Server>>, call: Call, request: Request) -> Response {
    let began = Instant::now();
    let deadline = Deadline::of(request.uri().query().unwrap_or_default());
    let body = match server.bodies.read(request.into_body()).await {
        Ok(body) => body,
        Err(error) => return refusal(&server, error.status(), &error),
    };
    let answer = match call {
        Call::To(webhook) => {
            let answer = server.answer(webhook, &body.bytes, deadline).await;
            answer.inspect(|_| server.metrics.observe_duration(webhook, began.elapsed()))
        }
        Call::WithoutPath => admit_unchecked(&body.bytes),
    };
    match answer {
        Ok(json) => ([(CONTENT_TYPE, JSON)], json).into_response(),
        Err(error) => refusal(&server, StatusCode::BAD_REQUEST, &error),
    }
}

/// Only the path says which webhook is called, so this gives an answer that suits both.
fn admit_unchecked(body: &[u8]) -> Result<Vec<u8>, NotAReview> {
    let decision = Decision::unknown("not checked: podfit's webhooks are being registered.");
    Ok(admission::Response::validated(&Review::read(body)?.uid, &decision).to_json())
}

fn refusal(server: &Server, status: StatusCode, why: &dyn std::fmt::Display) -> Response {
    server.metrics.count_bad_request(status);
    (status, format!("{why}\n")).into_response()
}
