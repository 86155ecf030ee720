//! The guard on admins' edits, as the chart registers it.

use serde_json::{Value, json};

use crate::helm::{CHART, Release};
use crate::installation::Installation;
use crate::support::objects::*;
use crate::support::{Api, ControlPlane, Options, Reply, eventually, object_path};
use crate::webhooks::was_sent;

const NODE: &str = "/api/v1/nodes/n1";

fn edit_node(api: &Api, patch: Value) -> Reply {
    api.patch(&format!("{NODE}?dryRun=All"), &patch)
}

fn label(key: &str, value: Value) -> Value {
    json!({"metadata": {"labels": {key: value}}})
}

fn taint(key: &str, effect: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": effect}]}})
}

/// A StatefulSet with one pod on `n1`, which it needs. No controller runs here.
fn run_database(api: &Api) {
    api.patch(NODE, &merged(label("disk", json!("ssd")), json!({"spec": {"taints": null}}))).ok();
    let spec = merged(requesting(json!({"cpu": "1"})), json!({"nodeSelector": {"disk": "ssd"}}));
    let set = api.create(&workload("StatefulSet", "shop", "db", 1, spec.clone())).ok();
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db",
        "uid": set["metadata"]["uid"], "controller": true});
    let own = json!({"metadata": {"name": "db-0", "ownerReferences": [owner]}, "spec": {"nodeName": "n1"}});
    let pod = api.create(&merged(pod("shop", "db", spec), own)).ok();
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    api.patch(&format!("{}/status", object_path(&pod)), &json!({"status": ready})).ok();
}

#[test]
#[ignore = "needs K8S_BIN"]
fn each_harmful_edit_is_warned_about_and_its_twin_is_not() {
    let installation = Installation::new(CHART, "");
    let (api, _replicas) = (&installation.cluster.api, installation.start_replicas());
    eventually("podfit is called", || {
        api.dry_run(&pod("shop", "huge", requesting(json!({"cpu": "99"})))).denial().is_some()
    });
    run_database(api);

    let node = |patch: Value| edit_node(api, patch);
    let team = |hard: &str| api.dry_run(&quota("shop", "team", json!({"requests.cpu": hard})));
    let range = |max: &str| {
        api.dry_run(&limit_range(
            "shop",
            "range",
            json!([{"type": "Container", "max": {"cpu": max}}]),
        ))
    };
    let budget = |unavailable: u32| {
        api.dry_run(&json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
            "metadata": {"namespace": "shop", "name": "db"},
            "spec": {"maxUnavailable": unavailable, "selector": {"matchLabels": {"app": "db"}}}}))
    };
    eventually("podfit has seen the pod", || !node(label("disk", json!(null))).warnings.is_empty());
    for (harmful, harmless, fact) in [
        (node(label("disk", json!(null))), node(label("rack", json!("1"))), "disk=ssd"),
        (node(taint("k", "NoSchedule")), node(taint("k", "PreferNoSchedule")), "k:NoSchedule"),
        (team("500m"), team("1"), "quota team"),
        (range("500m"), range("2"), "LimitRange range"),
        (budget(0), budget(1), "drained"),
    ] {
        harmful.warned(&["StatefulSet shop/db", fact]);
        assert_eq!(harmless.warnings, [""; 0]);
        harmless.ok();
    }
}

/// The guard is made to fail closed and has no Service, so a request fails exactly when it is sent.
#[test]
#[ignore = "needs K8S_BIN"]
fn it_always_fails_open_and_is_not_called_for_what_the_cluster_writes() {
    let cluster = ControlPlane::start_with(Options::api_only());
    let api = &cluster.api;
    api.create(&node("n1", json!({}))).ok();
    let release = Release::render("--set webhook.failurePolicy=Fail");
    let mut configuration = release.first("ValidatingWebhookConfiguration").clone();
    let guard = &mut configuration["webhooks"][1];
    assert_eq!(guard["name"], "guard.podfit.io");
    assert_eq!(std::mem::replace(&mut guard["failurePolicy"], json!("Fail")), "Ignore");
    api.create(&configuration).ok();
    api.create(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
        "metadata": {"name": "everyone"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "Group", "name": "system:authenticated"}],
    }))
    .ok();
    eventually("another user's edit is sent", || {
        let reply = edit_node(&api.impersonating("admin"), label("rack", json!("1")));
        reply.code != 403 && was_sent(reply)
    });

    let rack = || label("rack", json!("1"));
    eventually("the guard is called", || was_sent(edit_node(api, rack())));
    assert!(was_sent(edit_node(api, taint("k", "NoSchedule"))));
    let status = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    assert!(!was_sent(api.patch(&format!("{NODE}/status"), &status)));
    for patch in [
        json!({"spec": {"unschedulable": true}}),
        json!({"metadata": {"annotations": {"note": "a"}}}),
        taint("node.kubernetes.io/unreachable", "NoExecute"),
        taint("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ] {
        assert!(!was_sent(edit_node(api, patch.clone())), "{patch}");
    }
    for user in [
        "system:node:n1",
        "system:kube-controller-manager",
        "system:serviceaccount:kube-system:node-controller",
        "system:serviceaccount:scaling:cluster-autoscaler",
        "system:serviceaccount:karpenter:karpenter",
    ] {
        assert!(!was_sent(edit_node(&api.impersonating(user), rack())), "{user}");
    }
}
