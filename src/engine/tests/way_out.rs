//! Changes that have a problem, and have to be admitted all the same.

use serde_json::{Value, json};

use super::{APART, IMPOSSIBLE, NEW_IMAGE, one_node};
use crate::diagnostic::Verdict::{Never, Unknown};
use crate::kinds::Kind;
use crate::testing::*;

/// Two nodes, and the Deployment's pods on `hosts`.
fn two_nodes(deployment: &Value, hosts: &[&str]) -> World {
    World::of(&[vec![node("a", "", ""), node("b", "", "")], running(deployment, hosts)].concat())
}

#[test]
fn an_update_is_denied_only_for_what_it_brings_or_makes_worse() {
    let stuck = workload("Deployment", 5, APART);
    let world = World::of(
        &[vec![node("a", "", ""), node("b", "", "")], running(&stuck, &["a", "b", "", "", ""])]
            .concat(),
    );
    for harmless in ["spec: {replicas: 3}", "metadata: {labels: {a: b}}", NEW_IMAGE] {
        world
            .update(&stuck, &edited(&stuck, harmless))
            .assert_warned(Never, "does not make it worse");
    }
    world
        .update(&stuck, &edited(&stuck, "metadata: {deletionTimestamp: now}, spec: {replicas: 9}"))
        .assert_silent();
    assert!(!world.update(&stuck, &workload("Deployment", 5, "")).is_denied());
    world.update(&stuck, &edited(&stuck, "spec: {replicas: 6}")).assert_denied("6 replicas");
    let narrower = edited(&stuck, "spec: {template: {spec: {nodeSelector: {HOST: a}}}}");
    world.update(&stuck, &narrower).assert_denied("1 node (a) qualifies");
}

#[test]
fn a_scale_is_judged_by_the_stored_template_and_an_autoscaler_is_never_refused() {
    let world = World::of(&[node("n", "", ""), workload("StatefulSet", 1, APART)]);
    let scale = |kind, from: &str, to: &str, user: &str| {
        let [old, new] = [from, to].map(|spec| json!({"spec": yaml(spec)}));
        let fields =
            json!({"operation": "UPDATE", "subResource": "scale", "object": new, "oldObject": old});
        world.review(kind, merged(fields, json!({"userInfo": {"username": user}})))
    };
    scale(Kind::StatefulSet, "", "replicas: 1", "admin").assert_silent();
    scale(Kind::StatefulSet, "replicas: 1", "replicas: 2", "admin")
        .assert_denied("2 replicas can never");
    scale(Kind::StatefulSet, "replicas: 9", "", "admin").assert_silent();
    for autoscaler in ["kube-system:horizontal-pod-autoscaler", "keda:keda-operator"] {
        let user = format!("system:serviceaccount:{autoscaler}");
        scale(Kind::StatefulSet, "replicas: 1", "replicas: 2", &user)
            .assert_warned(Never, "an autoscaler asked");
    }
    let unseen = scale(Kind::Deployment, "", "replicas: 2", "admin");
    unseen.assert_warned(Unknown, "has not seen the Deployment web");
    assert!(unseen.needs_fresh.contains(Kind::Deployment));
}

#[test]
fn an_autoscaler_may_also_patch_the_workload_itself() {
    let old = workload("Deployment", 1, APART);
    let update = |new: &Value| {
        let user = json!({"username": "system:serviceaccount:knative-serving:controller"});
        one_node().review(
            Kind::Deployment,
            json!({"operation": "UPDATE", "object": new, "oldObject": old, "userInfo": user}),
        )
    };
    update(&edited(&old, "spec: {replicas: 9}")).assert_warned(Never, "an autoscaler asked");
    update(&workload("Deployment", 1, IMPOSSIBLE)).assert_denied("disk=tape");
}

#[test]
fn a_stateful_set_can_be_made_again_around_its_orphans() {
    let orphan = edited(
        &pod("nodeName: n"),
        "metadata: {labels: {statefulset.kubernetes.io/pod-name: web-0}}",
    );
    let decision =
        World::of(&[node("n", "", ""), orphan]).create(&workload("StatefulSet", 1, IMPOSSIBLE));
    decision.assert_warned(Never, "already there");
}

#[test]
fn a_sync_is_judged_when_it_applies_and_not_when_it_tries() {
    let create = |manager: &str, dry_run: bool| {
        let object = workload("Deployment", 1, IMPOSSIBLE);
        let options = json!({"fieldManager": manager});
        one_node().review(
            Kind::Deployment,
            json!({"operation": "CREATE", "object": object, "dryRun": dry_run, "options": options}),
        )
    };
    create("kustomize-controller", true).assert_warned(Never, "a sync's dry run");
    create("argocd-controller", true).assert_warned(Never, "a sync's dry run");
    create("kustomize-controller", false).assert_denied("disk=tape");
    create("kubectl", true).assert_denied("disk=tape");
}

#[test]
fn a_controller_may_scale_what_it_owns() {
    let owner = "metadata: {ownerReferences: [{kind: Rollout, name: web, controller: true}]}";
    let old = edited(&workload("ReplicaSet", 1, APART), owner);
    let world = one_node();
    world.update(&old, &edited(&old, "spec: {replicas: 9}")).assert_warned(Never, "its controller");
    world
        .update(&old, &edited(&workload("ReplicaSet", 1, IMPOSSIBLE), owner))
        .assert_denied("disk=tape");
}

#[test]
fn a_rollback_may_bring_its_replicas_back_too() {
    let (earlier, current) = (workload("Deployment", 3, APART), workload("Deployment", 1, ""));
    two_nodes(&earlier, &["a"]).update(&current, &earlier).assert_warned(Never, "a rollback");

    let paused = edited(&earlier, "spec: {paused: true, replicas: 1}");
    two_nodes(&paused, &["a"]).update(&paused, &earlier).assert_denied("3 replicas");
}

#[test]
fn a_stateful_sets_unfinished_rollout_can_be_undone() {
    let earlier = workload("StatefulSet", 1, IMPOSSIBLE);
    let at = |revision: &str| {
        let status = format!("status: {{currentRevision: v1, updateRevision: {revision}}}");
        edited(&workload("StatefulSet", 1, ""), &status)
    };
    one_node().update(&at("v2"), &earlier).assert_warned(Never, "may undo it");
    one_node().update(&at("v1"), &earlier).assert_denied("disk=tape");
    let ended = edited(&at("v2"), "status: {updatedReplicas: 1, readyReplicas: 1}");
    one_node().update(&ended, &earlier).assert_denied("disk=tape");
}

#[test]
fn a_deployment_can_be_made_again_around_its_orphaned_replica_set() {
    let stuck = workload("Deployment", 3, APART);
    let mut orphans = running(&stuck, &["n", "", ""]).split_off(1);
    orphans[0]["metadata"]["ownerReferences"].take();
    let world = World::of(&[orphans, vec![node("n", "", "")]].concat());
    world.create(&stuck).assert_warned(Never, "already there");
    world.create(&edited(&stuck, "spec: {replicas: 4}")).assert_denied("4 replicas");
}

#[test]
fn kubernetes_gets_to_say_that_a_name_is_taken() {
    let stuck = workload("Deployment", 1, IMPOSSIBLE);
    let decision = two_nodes(&stuck, &[]).create(&stuck);
    decision.assert_warned(Never, "its name is taken");
    assert!(decision.needs_fresh.contains(Kind::Deployment), "it may just have been deleted");
}

#[test]
fn dropping_a_missing_class_is_a_step_forward() {
    let old = workload("Deployment", 3, &format!("runtimeClassName: gone, {APART}"));
    let world = two_nodes(&old, &[]);
    world.update(&old, &workload("Deployment", 3, APART)).assert_warned(Never, "not make it worse");
    world.update(&old, &workload("Deployment", 6, APART)).assert_denied("6 replicas");
}

#[test]
fn a_pause_can_end_under_a_quota_that_was_lowered() {
    let old = workload("Deployment", 2, &requesting("cpu: 1"));
    let mut world = two_nodes(&old, &["a", "b"]);
    world.add(&named(
        "ResourceQuota",
        "q",
        "spec: {hard: {cpu: 1}}, status: {hard: {cpu: 1}, used: {cpu: 2}}",
    ));
    let resume = |new: &Value| world.update(&edited(new, "spec: {paused: true}"), new);

    let relabelled = edited(&old, "spec: {template: {metadata: {labels: {v: '2'}}}}");
    resume(&relabelled).assert_warned(Never, "already uses that much");
    resume(&workload("Deployment", 2, &requesting("cpu: 2"))).assert_denied("quota q");
}

#[test]
fn a_workloads_pod_waits_for_lost_nodes_instead_of_making_its_controller_back_off() {
    let objects = running(&workload("Deployment", 1, IMPOSSIBLE), &[""]);
    let [deployment, _, replacement] = &objects[..] else { panic!("{objects:?}") };
    let mut world = one_node();
    world.create(replacement).assert_denied("disk=tape");
    world.add(deployment);
    world.create(replacement).assert_warned(Never, "its workload exists");
    world.add(&named(
        "ResourceQuota",
        "q",
        "spec: {hard: {pods: 0}}, status: {hard: {pods: 0}, used: {pods: 0}}",
    ));
    world.create(replacement).assert_denied("exceeded quota: q");
}
