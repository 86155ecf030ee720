//! Templates with random edits, against the API server's dry run of the pod that each would give.

use fastrand::Rng;
use serde_json::{Value, json};

use super::PLAIN;
use super::generate::{Dice, without_nulls};
use super::run::{Disagreement, Fault, Plan, Round};
use crate::support::objects::{HOSTNAME, merged, node, workload};
use crate::support::{ControlPlane, Options, Podfit, Review, eventually};

const TEMPLATES_PER_ROUND: usize = 50;
/// The rules that say that no pod can be created.
const REFUSALS: [&str; 5] = [
    "invalid-pod",
    "class-conflict",
    "overhead-without-class",
    "request-above-limit",
    "containers-above-pod",
];

#[test]
#[ignore = "needs K8S_BIN"]
fn a_template_is_denied_exactly_if_its_pod_is_refused() {
    let outcomes = &["pod created", "pod invalid", "pod forbidden"];
    let cases_per_round = TEMPLATES_PER_ROUND as u64;
    Plan { name: "templates", quick_cases: 1000, cases_per_round, outcomes }.run(start, play);
}

fn start() -> (Podfit, Vec<Value>, ControlPlane) {
    let cluster = ControlPlane::start_with(Options::api_only());
    let class = |group: &str, kind, name, fields| {
        merged(
            json!({"apiVersion": format!("{group}.k8s.io/v1"), "kind": kind, "metadata": {"name": name}}),
            fields,
        )
    };
    let sandbox = json!({"handler": "vm", "overhead": {"podFixed": {"cpu": "100m", "memory": "1Mi"}},
        "scheduling": {"nodeSelector": {"disk": "ssd"}}});
    let objects = [
        node("n", json!({"disk": "ssd"})),
        node("m", json!({"disk": "hdd"})),
        class("scheduling", "PriorityClass", "high", json!({"value": 5})),
        class(
            "scheduling",
            "PriorityClass",
            "patient",
            json!({"value": 5, "preemptionPolicy": "Never"}),
        ),
        class("node", "RuntimeClass", "plain", json!({"handler": "runc"})),
        class("node", "RuntimeClass", "sandbox", sandbox),
    ];
    let snapshot: Vec<_> = objects.iter().map(|it| cluster.api.create(it).ok()).collect();
    let last = json!({"priorityClassName": "patient", "runtimeClassName": "sandbox"});
    let last = crate::support::objects::pod("default", "last", last);
    eventually("the plugins know the classes", || cluster.api.dry_run(&last).is_ok());
    (Podfit::on_snapshot(&snapshot, PLAIN), snapshot, cluster)
}

fn container(rng: &mut Rng, name: &str) -> Value {
    let port = |rng: &mut Rng| {
        json!({"containerPort": rng.pick(&[80, 81, 82, 83]), "protocol": rng.maybe_pick(30, &["TCP", "UDP"]),
            "hostIP": rng.maybe_pick(10, &["10.0.0.1"])})
    };
    json!({"name": name,
        "image": if rng.percent(3) { rng.pick(&[" app:1", "app:1\n"]) } else { "app:1" },
        "ports": rng.several(0..=2, port),
        "resources": {"requests": {"cpu": rng.maybe_pick(40, &["200m", "1"])}},
    })
}

/// A selector and the keys that are merged into it.
fn selecting(rng: &mut Rng) -> Value {
    let exists = |key| json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
    let selectors =
        [json!({"matchLabels": {"app": "web"}}), exists("app"), exists("tier"), json!({})];
    json!({"topologyKey": HOSTNAME, "labelSelector": rng.pick(&selectors),
        "matchLabelKeys": rng.maybe(60, |rng| json!([rng.pick(&["app", "tier", "pod-template-hash"])]))})
}

fn spec(rng: &mut Rng) -> Value {
    let spread = |rng: &mut Rng| {
        json!([merged(
            selecting(rng),
            json!({"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"})
        )])
    };
    let affinity = |rng: &mut Rng| match rng.bool() {
        true => {
            json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [selecting(rng)]}})
        }
        false => json!({"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution":
            [{"weight": 1, "podAffinityTerm": selecting(rng)}]}}),
    };
    let overheads = [json!({"cpu": "100m"}), json!({"cpu": "0.1", "memory": "1Mi"}), json!({})];
    without_nulls(json!({
        "containers": [container(rng, "app"), rng.maybe(40, |rng| container(rng, "other"))],
        "initContainers": rng.maybe(25, |rng| {
            json!([merged(container(rng, "init"), json!({"restartPolicy": rng.maybe_pick(50, &["Always"])}))])
        }),
        "hostNetwork": rng.percent(25),
        "nodeName": rng.maybe_pick(15, &["n"]),
        "schedulingGates": rng.maybe_pick(15, &[json!([{"name": "example.com/gate"}])]),
        "resources": rng.maybe(12, |rng| json!({"limits": {"cpu": rng.pick(&["500m", "3"])}})),
        "topologySpreadConstraints": rng.maybe(15, spread),
        "affinity": rng.maybe(15, affinity),
        "priorityClassName": rng.maybe_pick(30, &["high", "patient"]),
        "priority": rng.maybe_pick(12, &[0, 5]),
        "preemptionPolicy": rng.maybe_pick(12, &["Never", "PreemptLowerPriority"]),
        "runtimeClassName": rng.maybe_pick(30, &["plain", "sandbox"]),
        "overhead": rng.maybe_pick(12, &overheads),
        "nodeSelector": rng.maybe(20, |rng| json!({"disk": rng.pick(&["ssd", "hdd"])})),
    }))
}

fn play((podfit, snapshot, cluster): &(Podfit, Vec<Value>, ControlPlane), round: &mut Round) {
    for _ in 0..TEMPLATES_PER_ROUND {
        let written = workload("Deployment", "default", "web", 1, spec(&mut round.rng));
        let stored = cluster.api.dry_run(&written).ok();
        let added = json!({"apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": "default", "name": "web", "labels": {"pod-template-hash": "5d7"}}});
        let pod = cluster.api.dry_run(&merged(stored["spec"]["template"].clone(), added));
        round.count(match pod.code {
            201 => "pod created",
            422 => "pod invalid",
            _ => "pod forbidden",
        });
        let review = &Review::create(&stored);
        let podfit = &podfit.validate(review);
        // A pod that is created may still be denied, for the node that it names.
        let fault = match pod.is_ok() {
            true if REFUSALS.contains(&&*podfit.rule) => Fault::FalseDenial,
            false if podfit.allowed => Fault::MissedNever,
            _ => continue,
        };
        let kubernetes = pod.message().to_owned();
        round.report(Disagreement { fault, kubernetes, podfit, cluster: snapshot, review });
    }
}
