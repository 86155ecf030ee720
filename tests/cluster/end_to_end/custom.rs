//! Custom kinds, whose definitions come after podfit has started.

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::eventually;
use crate::support::objects::*;

/// Defines a kind, and returns the path of its objects in `default`.
fn define(stage: &Stage, group: &str, kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}]}});
    stage.api.create(&definition).ok();
    let path = format!("/apis/{group}/v1alpha1/namespaces/default/{plural}");
    eventually("the kind is served", || stage.api.get(&path).is_ok());
    path
}

#[test]
#[ignore = "needs K8S_BIN"]
fn rollouts_and_scaled_objects_are_judged_once_they_are_defined() {
    let stage = Stage::start();
    let rollouts = define(&stage, "argoproj.io", "Rollout");
    let rollout = |replicas| -> Value {
        merged(
            deployment("default", "web", replicas, one_per(HOSTNAME, "web")),
            json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}),
        )
    };
    stage.api.post(&rollouts, &rollout(4)).denied(&["4 replicas", "podAntiAffinity"]);
    stage.api.post(&rollouts, &rollout(3)).ok();

    let scaled_objects = define(&stage, "keda.sh", "ScaledObject");
    let worker = workload("StatefulSet", "default", "worker", 1, one_per(HOSTNAME, "worker"));
    stage.api.create(&worker).ok();
    stage.rolled_out(&worker);
    let scaled = json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "metadata": {"name": "queue"},
        "spec": {"maxReplicaCount": 5, "scaleTargetRef": {"kind": "StatefulSet", "name": "worker"}}});
    stage
        .api
        .post(&scaled_objects, &scaled)
        .warned(&["maxReplicaCount: 5", "Or set maxReplicaCount: 3"]);
}
