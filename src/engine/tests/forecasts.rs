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

fn cpus(kind: &str, replicas: i32, each: u32) -> Value {
    workload(kind, replicas, &requesting(&format!("cpu: {each}")))
}

/// The workload, and its pods `web-0`, `web-1` and so on, on these nodes.
fn owning(set: &Value, hosts: &[&str]) -> Vec<Value> {
    let owner = json!([{"kind": set["kind"], "name": "web", "controller": true}]);
    let pods = hosts.iter().enumerate().map(|(at, host)| {
        let own = json!({"metadata": {"ownerReferences": owner}, "spec": {"nodeName": host}});
        merged(merged(named("Pod", &format!("web-{at}"), ""), set["spec"]["template"].clone()), own)
    });
    pods.chain([set.clone(), node("n", "", "")]).collect()
}

#[test]
fn a_replica_set_keeps_its_running_pods_whatever_its_template_becomes() {
    let old = cpus("ReplicaSet", 2, 2);
    let world = World::of(&owning(&old, &["n", "n"]));
    world.update(&old, &cpus("ReplicaSet", 2, 3)).assert_silent();
    world.update(&old, &cpus("ReplicaSet", 3, 1)).assert_warned(Waits, "free cpu=1");
}

#[test]
fn a_deployment_that_grows_scales_its_old_revision_first() {
    let old = cpus("Deployment", 1, 4);
    let world =
        World::of(&[vec![node("a", "", ""), node("b", "", "")], running(&old, &["a"])].concat());
    world.update(&old, &cpus("Deployment", 2, 1)).assert_warned(Waits, "would hang");
    world.update(&old, &cpus("Deployment", 1, 1)).assert_silent();
}

#[test]
fn a_rollout_that_is_under_way_goes_on_and_a_paused_one_does_not() {
    let (old, new) = (cpus("Deployment", 1, 2), cpus("Deployment", 1, 3));
    let mut world = World::of(&[vec![node("n", "", "")], running(&old, &["n"])].concat());
    world.add(&edited(&running(&new, &[])[1], "metadata: {name: web-v2}"));
    world.update(&new, &new).assert_warned(Waits, "this rollout would hang");
    let paused = edited(&new, "spec: {paused: true}");
    assert!(world.update(&old, &paused).diagnostics.iter().all(|it| it.verdict != Waits));
}

#[test]
fn an_ordered_set_keeps_its_surplus_pods_until_the_wanted_ones_are_ready() {
    let old = cpus("StatefulSet", 2, 2);
    let (world, moved) =
        (World::of(&owning(&old, &["n", "n"])), edited(&old, "spec: {ordinals: {start: 5}}"));
    world.update(&old, &moved).assert_warned(Waits, "free cpu=2");
    world.update(&old, &edited(&moved, "spec: {podManagementPolicy: Parallel}")).assert_silent();
}

#[test]
fn a_job_needs_room_only_for_the_pods_that_it_has_left() {
    let job = edited(
        &cpus("Job", 1, 3),
        "spec: {parallelism: 5, completions: 5, template: {spec: {priorityClassName: high}}}",
    );
    let high = named("PriorityClass", "high", "value: 9");
    let mut world = World::of(&[node("n", "", ""), low("shop", "ledger"), high]);
    world.create(&job).assert_warned(Waits, "preempting");
    let done = edited(&job, "status: {conditions: [{type: Complete, status: 'True'}]}");
    world.update(&done, &job).assert_silent();

    world.add(&node("m", "", ""));
    world.add(&owning(&job, &["m"])[0]);
    world.update(&edited(&job, "status: {succeeded: 4}"), &job).assert_silent();
}

#[test]
fn anti_affinity_to_every_other_ordinal_holds_between_replicas() {
    let others = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST, mismatchLabelKeys: [apps.kubernetes.io/pod-index]}]}}";
    one_node().create(&workload("StatefulSet", 2, others)).assert_denied("one per node");
}

#[test]
fn a_large_selector_is_paid_for_at_every_move() {
    let values = (0..40_000).map(|at| format!("v{at}")).collect::<Vec<_>>().join(", ");
    let term = format!(
        "{{topologyKey: HOST, labelSelector: {{matchExpressions: [{{key: app, operator: NotIn, values: [{values}]}}]}}}}"
    );
    let near =
        workload("ReplicaSet", 1000, &format!("affinity: {{podAffinity: {{REQUIRED: [{term}]}}}}"));
    World::of(&[node("n", "", "status: {allocatable: {pods: 1000}}")])
        .create(&near)
        .assert_warned(Unknown, "more work");
}
