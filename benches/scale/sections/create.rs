//! The time to create a pod through a real API server: with no webhook, with idle
//! ones, and with podfit.

use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::post;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::real::create_all;
use crate::cluster::{self, Cluster, SMALL, Shape};
use crate::https::Https;
use crate::load::Latencies;
use crate::report::{Report, time};
use crate::reviews::plain_pod;
use crate::support::{
    Api, Certs, ControlPlane, Options, Podfit, Review, eventually, webhook_configurations,
};

const WARM_UP: usize = 100;
const ROUNDS: usize = 1000;
/// The namespace label that says which webhooks are called.
const WEBHOOKS: &str = "example.com/webhooks";

struct Variant {
    title: &'static str,
    /// Also the name of the namespace.
    webhooks: &'static str,
    /// The pod lacks the tolerations that podfit adds.
    is_patched: bool,
}

const VARIANTS: [Variant; 5] = [
    Variant { title: "no webhook", webhooks: "none", is_patched: false },
    Variant { title: "webhooks that do nothing", webhooks: "idle", is_patched: false },
    Variant { title: "webhooks that replay podfit's patch", webhooks: "replay", is_patched: true },
    Variant { title: "podfit, with nothing to add", webhooks: "podfit", is_patched: false },
    Variant { title: "podfit, patching the pod", webhooks: "podfit", is_patched: true },
];

pub fn run(is_small: bool) -> Report {
    let cluster = Cluster::generate(Shape::Deployments, SMALL);
    let plane = ControlPlane::start_with(Options::api_only());
    let api = &plane.api;
    create_all(api, &cluster.of_kind("Node").collect::<Vec<_>>(), None);
    for name in ["none", "idle", "replay", "podfit"] {
        api.create(&cluster::namespace(name, json!({WEBHOOKS: name}))).ok();
    }
    // Through a Service the API server speaks HTTP/1.1, as in a cluster. On loopback it would not.
    api.create(&json!({"apiVersion": "v1", "kind": "Service",
        "metadata": {"name": "webhook", "namespace": "default"},
        "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}))
        .ok();

    let podfit = Podfit::on_cluster(&plane, "{}");
    let [_, idle_pod, replay_pod, podfit_pod, _] = VARIANTS.map(|it| pod(&cluster, &it, 0));
    let patch = json!(podfit.mutate(&Review::create(&replay_pod)).patch).to_string();
    let patching = format!(r#","patchType":"JSONPatch","patch":"{}""#, STANDARD.encode(patch));
    let admitting = || Router::new().fallback(|body| admit(body, String::new()));
    let idle = Https::serve(admitting());
    let replay = Https::serve(admitting().route("/mutate", post(|body| admit(body, patching))));
    register(api, &idle.url, &idle.certs, &idle_pod);
    register(api, &replay.url, &replay.certs, &replay_pod);
    register(api, &podfit.url(""), &podfit.certs, &podfit_pod);

    let mut samples = VARIANTS.map(|_| Vec::new());
    let (mut order, mut random) = ([0, 1, 2, 3, 4], fastrand::Rng::with_seed(1));
    for round in 0..WARM_UP + if is_small { ROUNDS / 10 } else { ROUNDS } {
        // The variants take turns in a random order, so that drift and garbage collection cancel.
        random.shuffle(&mut order);
        for i in order {
            let took = create(api, &VARIANTS[i], &pod(&cluster, &VARIANTS[i], round));
            samples[i].extend((round >= WARM_UP).then_some(took));
        }
    }
    summarise(&samples.map(Latencies::new))
}

fn summarise(samples: &[Latencies; 5]) -> Report {
    let mut report = Report::new(&["Pod create with", "p50", "p99", "Added to p50"]);
    let [none, idle, replay, plain, patching] = samples.each_ref().map(|it| it.percentile(50));
    for (variant, sample) in VARIANTS.iter().zip(samples) {
        let (p50, p99) = (sample.percentile(50), sample.percentile(99));
        let added = (variant.webhooks != "none").then(|| time(p50.saturating_sub(none)));
        report.figures.row([variant.title.into(), time(p50), time(p99), added.unwrap_or_default()]);
    }
    for (what, podfit, other) in [
        ("nothing to add, over idle webhooks", plain, idle),
        ("patching, over idle webhooks", patching, idle),
        ("patching, over a replayed patch", patching, replay),
    ] {
        let [added, by_other] = [podfit, other].map(|p50| p50.saturating_sub(none));
        report.ratio_at_most(&format!("Whole time, {what}"), podfit, other, 1.1);
        report.ratio_at_most(&format!("Added time, {what}"), added, by_other, 1.1);
    }
    report
}

fn create(api: &Api, variant: &Variant, pod: &Value) -> Duration {
    let began = Instant::now();
    let reply = api.create(pod);
    let took = began.elapsed();
    assert_eq!(reply.warnings, Vec::<String>::new(), "{}", variant.title);
    let was_patched = reply.ok()["metadata"]["annotations"].get("podfit.io/injected").is_some();
    assert_eq!(was_patched, variant.is_patched, "whether patched, with {}", variant.title);
    took
}

fn pod(cluster: &Cluster, variant: &Variant, round: usize) -> Value {
    let app = cluster.apps.iter().filter(|app| !app.keeps_apart).cycle().nth(round);
    let mut pod = plain_pod(app.expect("the cluster has apps"), round, false);
    pod["metadata"]["namespace"] = json!(variant.webhooks);
    pod["metadata"]["managedFields"].take();
    pod["spec"]["serviceAccountName"] = json!("default");
    if !variant.is_patched {
        pod["spec"]["tolerations"]
            .as_array_mut()
            .expect("a list")
            .push(json!({"key": "podfit.io/qos", "value": "burstable", "effect": "NoSchedule"}));
    }
    pod
}

/// Registers a mutating and a validating webhook for the namespace of `probe`, and waits until
/// both are called.
fn register(api: &Api, url: &str, certs: &Certs, probe: &Value) {
    let name = probe["metadata"]["namespace"].as_str().expect("a namespace");
    let port = url.parse::<http::Uri>().expect("a URL").port_u16();
    let configurations = webhook_configurations(url, &certs.ca_pem);
    for (path, mut configuration) in ["mutate", "validate"].into_iter().zip(configurations) {
        let webhook = format!("{name}-{path}.example.com");
        configuration["metadata"]["name"] = json!(name);
        configuration["webhooks"][0]["name"] = json!(webhook);
        let client = &mut configuration["webhooks"][0]["clientConfig"];
        client["url"].take();
        client["service"] = json!({"namespace": "default", "name": "webhook", "port": port,
            "path": format!("/{path}")});
        configuration["webhooks"][0]["namespaceSelector"] =
            json!({"matchLabels": {WEBHOOKS: name}});
        api.create(&configuration).ok();
        eventually("the API server calls the webhook", || {
            api.dry_run(probe).ok();
            api.get("/metrics").message().contains(&webhook)
        });
    }
}

/// The least that a webhook can do: find the uid, and admit with `more` fields in the answer.
async fn admit(body: Bytes, more: String) -> ([(&'static str, &'static str); 1], String) {
    #[derive(Deserialize)]
    struct Review {
        request: Request,
    }
    #[derive(Deserialize)]
    struct Request {
        uid: String,
    }
    let review: Review = serde_json::from_slice(&body).expect("a review");
    let answer = format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview",
            "response":{{"uid":"{}","allowed":true{more}}}}}"#,
        review.request.uid
    );
    ([("content-type", "application/json")], answer)
}
