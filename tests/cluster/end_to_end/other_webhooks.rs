//! Another mutating webhook, which may add what a template lacks.

use std::process::Command;

use serde_json::json;

use super::stage::Stage;
use crate::support::objects::deployment;
use crate::support::{Options, User, eventually};

#[test]
#[ignore = "needs K8S_BIN"]
fn a_webhook_counts_as_soon_as_it_is_registered_and_its_address_is_never_kept() {
    let stage = Stage::start_with(Options::api_only(), "{}");
    let Stage { api, podfit, cluster, .. } = &stage;
    let taint = json!({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}});
    api.patch("/api/v1/nodes/n1", &taint).ok();
    let web =
        deployment("default", "web", 1, json!({"nodeSelector": {"kubernetes.io/hostname": "n1"}}));
    api.dry_run(&web).denied(&["team:NoSchedule"]);

    // The test creates no pod, so this webhook is never called.
    let webhook = json!({"name": "add.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "add", "path": "/s3cret"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]});
    let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration", "metadata": {"name": "other"}, "webhooks": [webhook]});
    api.create(&configuration).ok();
    api.dry_run(&web).warned(&["add.example.com adds a toleration", "passiveWebhooks"]);

    let output = Command::new(env!("CARGO_BIN_EXE_podfit"))
        .args(["snapshot", "--kubeconfig"])
        .arg(cluster.kubeconfig(User::Admin))
        .output()
        .unwrap();
    let snapshot = String::from_utf8_lossy(&output.stdout);
    assert!(snapshot.contains("add.example.com"), "{output:?}");
    assert!(!snapshot.contains("s3cret") && !snapshot.contains("clientConfig"), "{snapshot}");

    podfit.reconfigure("passiveWebhooks: [add.example.com]");
    eventually("the denial is back", || !api.dry_run(&web).is_ok());
    api.dry_run(&web).denied(&["team:NoSchedule"]);
}
