//! The HTTP routes.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use http::header::{CONTENT_TYPE, HeaderValue};
use tokio::time::Instant;

use super::Server;
use super::gate::{Call, Gate};
use super::review::Review;
use super::webhook::Webhook;
use crate::engine::Decision;
use crate::report::admission;

pub const MAX_CONFIRMATION: Duration = Duration::from_millis(1500);
/// How long the API server waits for a webhook that sets no `timeoutSeconds`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn webhook(server: &Arc<Server>) -> Router {
    let mut router = probes();
    if let Some(gate) = server.gate.clone() {
        router = router.fallback(|server, request| through_gate(server, gate, request));
    } else {
        for webhook in Webhook::ALL {
            let handler = post(move |server, request| review(server, webhook, request));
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
        Some(Call::To(webhook)) => review(server, webhook, request).await,
        Some(Call::WithoutPath) => admit_unchecked(&server, request).await,
        None => refusal(&server, StatusCode::FORBIDDEN, &"only the API server may ask"),
    }
}

/// Only the path says which webhook is called, so this gives an answer that suits both.
async fn admit_unchecked(server: &Server, request: Request) -> Response {
    let body = match server.bodies.read(request.into_body()).await {
        Ok(body) => body,
        Err(error) => return refusal(server, error.status(), &error),
    };
    let decision = Decision::unknown("not checked: podfit's webhooks are being registered.");
    match Review::read(&body.bytes) {
        Ok(review) => json(admission::Response::validated(&review.uid, &decision).to_json()),
        Err(error) => refusal(server, StatusCode::BAD_REQUEST, &error),
    }
}

async fn review(State(server): State<Arc<Server>>, webhook: Webhook, request: Request) -> Response {
    let began = Instant::now();
    let deadline = began + time_to_confirm(request.uri().query());
    let body = match server.bodies.read(request.into_body()).await {
        Ok(body) => body,
        Err(error) => return refusal(&server, error.status(), &error),
    };
    match server.answer(webhook, &body.bytes, deadline).await {
        Ok(answer) => {
            server.metrics.observe_duration(webhook, began.elapsed());
            json(answer)
        }
        Err(error) => refusal(&server, StatusCode::BAD_REQUEST, &error),
    }
}

fn json(body: Vec<u8>) -> Response {
    ([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}

fn refusal(server: &Server, status: StatusCode, why: &dyn std::fmt::Display) -> Response {
    server.metrics.count_bad_request(status);
    (status, format!("{why}\n")).into_response()
}

/// Half of the time that the API server says it will wait, as in `?timeout=3s`.
fn time_to_confirm(query: Option<&str>) -> Duration {
    let timeout =
        query.unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("timeout="));
    let seconds = timeout.and_then(|timeout| timeout.strip_suffix('s')?.parse().ok());
    seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs).min(DEFAULT_TIMEOUT) / 2
}
