mod custom;
mod daemons;
mod devices;
mod exceptions;
mod forecasts;
mod growth;
mod limits;
mod never_created;
mod never_started;
mod other_mutators;
mod peaks;
mod placement;
mod replicas;
mod rollouts;
mod rules;
mod stateful_sets;
mod storage;
mod way_out;
mod workloads;

use serde_json::{Value, json};

use super::{Change, Engine, Request};
use crate::cluster::{Key, Record};
use crate::diagnostic::Verdict::{Never, Unknown};
use crate::kinds::Kind;
use crate::report::admission::Response;
use crate::server::review::{NotAReview, Review};
use crate::testing::*;

const IMPOSSIBLE: &str = "nodeSelector: {disk: tape}";
const APART: &str = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}";
const NEW_IMAGE: &str = "spec: {template: {spec: {containers: [{name: app, image: v2}]}}}";

fn one_node() -> World {
    World::of(&[node("n", "", "")])
}

#[test]
fn the_mode_and_each_checks_setting_soften_a_denial_and_keep_the_verdict() {
    let labelled = |mode: &str, config: &str| {
        let namespace = named(
            "Namespace",
            "shop",
            &format!("metadata: {{labels: {{podfit.io/mode: '{mode}'}}}}"),
        );
        World::of(&[node("n", "", ""), namespace]).configured(config).create(&pod(IMPOSSIBLE))
    };
    labelled("warn", "").assert_warned(Never, "disk=tape");
    labelled("enforce", "mode: warn").assert_denied("disk=tape");
    labelled("typo", "mode: warn").assert_warned(Never, "disk=tape");
    labelled("enforce", "checks: {placement: warn}").assert_warned(Never, "disk=tape");
    labelled("enforce", "checks: {placement: 'off'}").assert_silent();
    assert_eq!(labelled("off", "").diagnostics, []);
}

#[test]
fn a_denial_names_what_it_rests_on_and_is_unknown_while_that_is_in_doubt() {
    let needs = one_node().create(&pod(IMPOSSIBLE)).needs_fresh;
    assert!(
        needs.contains(Kind::Node) && needs.contains(Kind::Namespace) && !needs.contains(Kind::Pod)
    );

    let mut world = one_node();
    world.cluster.set_stale(Kind::Pod, true);
    world.create(&pod(IMPOSSIBLE)).assert_denied("disk=tape");
    world.create(&pod("")).assert_warned(Unknown, "view of pods may be out of date");
    world.cluster.set_stale(Kind::Node, true);
    world.create(&pod(IMPOSSIBLE)).assert_warned(Unknown, "view of nodes may be out of date");

    let mut world = one_node();
    let change = Change::Pod(serde_json::from_value(pod(IMPOSSIBLE)).unwrap());
    let request = Request::new("shop".into(), change);
    Engine { doubted: Kind::NodePool.into(), ..world.engine() }
        .decide(&request)
        .assert_warned(Unknown, "nodepools");
    world.cluster.apply(Record::unreadable(Key::new(Kind::Namespace, "", "elsewhere")));
    world.create(&pod(IMPOSSIBLE)).assert_denied("disk=tape");
    world.cluster.apply(Record::unreadable(Key::new(Kind::Node, "", "might-have-tape")));
    world.create(&pod(IMPOSSIBLE)).assert_warned(Unknown, "nodes");
}

#[test]
fn too_much_work_is_unknown() {
    let containers = vec![json!({"name": "c"}); 5_000];
    one_node()
        .create(&merged(pod(IMPOSSIBLE), json!({"spec": {"containers": containers}})))
        .assert_warned(Unknown, "more work");

    let mut world = one_node();
    (0..3_000).for_each(|at| world.add(&json!({"kind": "Pod", "metadata": {"name": at.to_string(), "namespace": "shop", "labels": {"n": at.to_string()}}})));
    let term = |at| {
        yaml(&format!(
            "labelSelector: {{matchExpressions: [{{key: m{at}, operator: Exists}}]}}, topologyKey: HOST"
        ))
    };
    let terms = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": Value::from_iter((0..1_000).map(term))}});
    world
        .create(&merged(pod(""), json!({"spec": {"affinity": terms}})))
        .assert_warned(Unknown, "more work");
}

#[test]
fn a_body_that_is_no_review_is_told_why() {
    assert!(matches!(Review::read(b"{"), Err(NotAReview::Malformed(why)) if why.contains("EOF")));
    assert_eq!(Review::read(br#"{"kind": "Pod"}"#).err(), Some(NotAReview::OtherKind));
    assert_eq!(Review::read(b"{}").err(), Some(NotAReview::NoRequest));
    assert_eq!(Review::read(br#"{"request": {}}"#).err(), Some(NotAReview::NoUid));
}

#[test]
fn warnings_stay_on_one_line_and_within_the_api_servers_limit() {
    let containers: Vec<_> =
        (0..100).map(|at| json!({"name": format!("c{at}\n{}", "x".repeat(200))})).collect();
    let range = named(
        "LimitRange",
        "l",
        "spec: {limits: [{type: Container, maxLimitRequestRatio: {cpu: 2}}]}",
    );
    let world = World::of(&[range]).configured("mode: warn");
    let decision = world.create(&merged(pod(""), json!({"spec": {"containers": containers}})));
    let answer: serde_json::Value =
        serde_json::from_slice(&Response::validated("1", &decision).to_json()).unwrap();
    let warnings: Vec<String> =
        serde_json::from_value(answer["response"]["warnings"].clone()).unwrap();
    assert!(
        warnings.len() > 5 && warnings.concat().len() <= 4096 && !warnings.concat().contains('\n')
    );
    assert_eq!(answer["response"]["auditAnnotations"]["verdict"], "never");
}
