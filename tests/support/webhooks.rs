//! Puts a running podfit into a real API server's admission chain.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{Api, Podfit, eventually, objects};

/// The mutating and the validating configuration for a server at `url`.
/// Both fail closed, so a broken call shows.
pub fn webhook_configurations(url: &str, ca_pem: &str) -> [Value; 2] {
    let rule = |group: &str, resources: &[&str], operations: &[&str]| json!({"apiGroups": [group], "apiVersions": ["v1"], "resources": resources, "operations": operations});
    let configuration = |kind: &str, path: &str, rules: Vec<Value>| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "podfit"},
        "webhooks": [{
            "name": format!("{path}.podfit.io"), "rules": rules,
            "clientConfig": {"url": format!("{url}/{path}"), "caBundle": STANDARD.encode(ca_pem)},
            "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
            "namespaceSelector": {"matchExpressions": [
                {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]},
            ]},
        }]})
    };

    let mut mutating = configuration(
        "MutatingWebhookConfiguration",
        "mutate",
        vec![rule("", &["pods"], &["CREATE"]), rule("", &["pods", "pods/resize"], &["UPDATE"])],
    );
    mutating["webhooks"][0]["reinvocationPolicy"] = json!("IfNeeded");
    let rules = chart_rules(include_str!("../../charts/podfit/files/review-rules.yaml"));
    [mutating, configuration("ValidatingWebhookConfiguration", "validate", rules)]
}

pub(super) fn chart_rules(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_str(yaml).expect("a list of rules")
}

/// Registers both webhooks, and returns once the API server calls them.
pub fn register_webhooks(api: &Api, podfit: &Podfit) {
    register_webhooks_at(api, &podfit.url(""), &podfit.certs.ca_pem);
}

pub(super) fn register_webhooks_at(api: &Api, url: &str, ca_pem: &str) {
    for configuration in webhook_configurations(url, ca_pem) {
        // The API server takes up a configuration a moment after storing it, and
        // says so only in its metrics.
        let name = format!("name={}", configuration["webhooks"][0]["name"]);
        api.create(&configuration).ok();
        eventually("the API server calls the webhook", || {
            api.dry_run(&objects::pod("default", "probe", json!({})));
            api.get("/metrics").message().contains(&name)
        });
    }
}
