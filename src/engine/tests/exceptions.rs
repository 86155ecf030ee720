//! The operator's exceptions, and who may use the skip annotation.

use serde_json::{Value, json};

use super::{APART, IMPOSSIBLE};
use crate::diagnostic::Verdict::Never;
use crate::kinds::Kind;
use crate::testing::*;

const WAIVED: &str = "(Admitted because of an exception until 2026-01-01: tape drives are due.)";

/// `changes` are made to an exception for `shop/web` that ends today.
fn excepting(changes: &str) -> World {
    let entry =
        yaml("namespace: shop, name: web, until: '2026-01-01', reason: 'tape drives are due.'");
    let quota = named("ResourceQuota", "team", "spec: {hard: {pods: 3}}");
    World::of(&[node("n", "", ""), quota])
        .configured(&format!("defaults: [], exceptions: [{}]", edited(&entry, changes)))
}

#[test]
fn an_exception_covers_what_it_names_until_its_date() {
    let stuck = workload("Deployment", 1, IMPOSSIBLE);
    for covering in ["", "kind: deployment", "rule: node-selector"] {
        let decision = excepting(covering).create(&stuck);
        decision.assert_warned(Never, WAIVED);
        assert!(decision.needs_fresh.is_empty() && !decision.would_deny());
    }
    for other in ["name: api", "namespace: blog", "kind: Job", "rule: too-many-replicas"] {
        excepting(other).create(&stuck).assert_denied("disk=tape");
    }
    excepting("until: '2026-01-01T13:00:01+01:00'")
        .create(&stuck)
        .assert_warned(Never, "exception");
    for past in ["2025-12-31", NOW] {
        excepting(&format!("until: '{past}'"))
            .create(&stuck)
            .assert_denied(&format!("expired: it held until {past}"));
    }
}

#[test]
fn it_covers_the_workloads_pods_and_its_scale() {
    let owned = |kind: &str, name: &str| {
        let owners = json!([{"kind": kind, "name": name, "controller": true}]);
        let metadata =
            json!({"name": "x", "labels": {"pod-template-hash": "5d"}, "ownerReferences": owners});
        merged(pod(IMPOSSIBLE), json!({"metadata": metadata}))
    };
    for (kind, owner, name) in [
        ("Deployment", "ReplicaSet", "web-5d"),
        ("Job", "Job", "web"),
        ("CronJob", "Job", "web-29454480"),
        ("Workflow", "Workflow", "web"),
    ] {
        excepting(&format!("kind: {kind}"))
            .create(&owned(owner, name))
            .assert_warned(Never, WAIVED);
    }
    excepting("").create(&owned("Job", "web-2")).assert_denied("disk=tape");

    let mut world = excepting("");
    world.add(&workload("StatefulSet", 1, APART));
    let scale = |replicas: u32| json!({"spec": {"replicas": replicas}});
    let fields = json!({"operation": "UPDATE", "subResource": "scale", "object": scale(2), "oldObject": scale(1)});
    world.review(Kind::StatefulSet, fields).assert_warned(Never, WAIVED);
}

#[test]
fn it_waives_nothing_that_kubernetes_refuses() {
    excepting("").create(&workload("Deployment", 4, "")).assert_denied("quota team");
    let invalid = "containers: [{name: app, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]";
    excepting("").create(&workload("Deployment", 1, invalid)).assert_denied("limit");
}

#[test]
fn the_skip_annotation_can_be_kept_to_some_namespaces() {
    let skipping =
        edited(&pod(IMPOSSIBLE), "metadata: {name: web, annotations: {podfit.io/placement: skip}}");
    let world = |config: &str| World::of(&[node("n", "", ""), skipping.clone()]).configured(config);
    let bind = |world: World| {
        let binding: Value = json!({"metadata": {"name": "web"}, "target": {"name": "n"}});
        world.review(
            Kind::Pod,
            json!({"operation": "CREATE", "kind": {"kind": "Binding"}, "object": binding}),
        )
    };
    for allowed in ["", "placementSkipNamespaces: [blog, shop]"] {
        world(allowed).create(&skipping).assert_not_judged();
        bind(world(allowed)).assert_silent();
    }
    for barred in ["placementSkipNamespaces: [blog]", "placementSkipNamespaces: []"] {
        world(barred).create(&skipping).assert_denied("ask for an exception");
        bind(world(barred)).assert_denied("disk");
    }
}
