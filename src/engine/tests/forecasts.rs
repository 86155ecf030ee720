//! What the simulator adds to the proofs, in words.

use serde_json::{Value, json};

use super::{APART, NEW_IMAGE, one_node};
use crate::diagnostic::Verdict::{Unknown, Waits};
use crate::testing::*;

fn low(namespace: &str, name: &str) -> Value {
    let running = pod(&format!("nodeName: n, {}", requesting("cpu: 2")));
    merged(running, json!({"metadata": {"namespace": namespace, "name": name, "labels": null}}))
}

#[test]
fn preemption_names_the_victims_of_the_same_namespace_and_counts_the_rest() {
    let class = named("PriorityClass", "urgent", "value: 100");
    let polite = named("PriorityClass", "polite", "value: 100, preemptionPolicy: Never");
    let world =
        World::of(&[node("n", "", ""), class, polite, low("shop", "ledger"), low("lab", "secret")]);
    let two = |class| {
        workload(
            "Deployment",
            2,
            &format!("priorityClassName: {class}, {}", requesting("cpu: 1500m")),
        )
    };
    let decision = world.create(&edited(&two("urgent"), "spec: {strategy: {type: Recreate}}"));
    decision.assert_warned(
        Waits,
        "preempting 2 pods of lower priority: Pod shop/ledger, 1 in other namespaces. 2 would not start again.",
    );
    assert_eq!(decision.diagnostics.len(), 1);
    world.create(&two("polite")).assert_warned(Waits, "cannot be scheduled yet");
}

#[test]
fn a_pod_that_can_preempt_its_way_in_is_not_refused_for_other_pods() {
    let world =
        World::of(&[node("n", "", ""), edited(&pod("nodeName: n"), "metadata: {name: other}")]);
    let world = world.configured("defaults: [], checks: {blockedByPods: deny}");
    world.create(&pod(APART)).assert_denied("podAntiAffinity");
    world.create(&pod(&format!("priority: 1, {APART}"))).assert_warned(Waits, "preempting 1 pod");
}

#[test]
fn a_rollout_that_stalls_after_its_first_step_gets_a_fix_that_ends_it() {
    let old = workload("Deployment", 2, &requesting("cpu: 1"));
    let other = pod(&format!("nodeName: n, {}", requesting("cpu: 4")));
    let large = node("n", "", "status: {allocatable: {cpu: 8}}");
    let world = World::of(&[vec![large, other], running(&old, &["n", "n"])].concat());
    let new = workload("Deployment", 2, &requesting("cpu: 2"));
    let decision = world.update(&old, &new);
    decision.assert_warned(Waits, "would hang: 1 old and 1 new pod leave the next one no node");
    decision.assert_warned(Waits, "Set maxUnavailable: 1.");
    let fixed = edited(&new, "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}");
    world.update(&old, &fixed).assert_silent();
    world.update(&old, &edited(&old, NEW_IMAGE)).assert_silent();
}

#[test]
fn a_running_pod_that_names_its_node_is_not_in_its_own_way() {
    let pinned = workload("Deployment", 1, &format!("nodeName: n, {}", requesting("cpu: 3")));
    let world = World::of(&[vec![node("n", "", "")], running(&pinned, &["n"])].concat());
    world.update(&pinned, &edited(&pinned, "metadata: {labels: {a: b}}")).assert_silent();
    world
        .create(&pod(&format!("nodeName: n, {}", requesting("cpu: 3"))))
        .assert_warned(Waits, "is full");
}

#[test]
fn a_forecast_that_runs_out_of_work_keeps_the_proofs() {
    let mut world = one_node();
    world.add(&node("n", "", "status: {allocatable: {pods: 1000000}}"));
    let near = "affinity: {podAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}";
    let many = workload("ReplicaSet", 1_000_000, near);
    world.create(&many).assert_warned(Unknown, "not fully checked");
    world.add(&named(
        "ResourceQuota",
        "team",
        "spec: {hard: {pods: 900000}}, status: {hard: {pods: 900000}}",
    ));
    world.create(&many).assert_denied("can never fit quota team");
}
