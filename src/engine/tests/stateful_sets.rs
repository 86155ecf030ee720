use serde_json::{Value, json};

use super::storage::{bound, claim, volume, world};
use super::{APART, NEW_IMAGE};
use crate::diagnostic::Verdict::{Fits, Never, Waits};
use crate::testing::*;

fn set(replicas: i32, class: &str, pod_spec: &str) -> Value {
    let templates = [claim("data", &format!("storageClassName: {class}"))];
    let spec = json!({"volumeClaimTemplates": templates, "podManagementPolicy": "OrderedReady"});
    merged(workload("StatefulSet", replicas, pod_spec), json!({"spec": spec}))
}

fn replica(set: &Value, ordinal: usize, node: &str) -> Value {
    let own = format!(
        "metadata: {{labels: {{statefulset.kubernetes.io/pod-name: web-{ordinal}, controller-revision-hash: v1}},
           ownerReferences: [{{kind: StatefulSet, name: web, controller: true}}]}},
         spec: {{nodeName: '{node}', volumes: [{{name: data, persistentVolumeClaim: {{claimName: data-web-{ordinal}}}}}]}}"
    );
    merged(named("Pod", &format!("web-{ordinal}"), &own), set["spec"]["template"].clone())
}

/// `web-0` runs on `a` and `web-1` on `b`, each with a volume in that zone.
fn running_set(pod_spec: &str) -> (World, Value) {
    let set = set(2, "disks", pod_spec);
    let objects = ["a", "b"].into_iter().enumerate().flat_map(|(ordinal, node)| {
        [bound(&format!("data-web-{ordinal}"), "ZONE", node), vec![replica(&set, ordinal, node)]]
            .concat()
    });
    (world(&objects.chain([set.clone()]).collect::<Vec<_>>()), set)
}

fn with_pod(set: &Value, pod_spec: &str) -> Value {
    edited(set, &format!("spec: {{template: {{spec: {{{pod_spec}}}}}}}"))
}

#[test]
fn a_start_stops_at_the_first_replica_without_a_volume() {
    let mut world = world(&[volume("a0", "HOST", "a"), volume("a1", "HOST", "a")]);
    world.create(&set(9, "disks", "")).assert_silent();
    world.create(&set(2, "local", "")).assert_silent();
    world.create(&set(4, "local", "")).assert_warned(Waits, "would stop at web-2");
    world.create(&set(2, "local", APART)).assert_warned(Waits, "would stop at web-1");
    world
        .create(&set(3, "dsks", ""))
        .assert_warned(Waits, "claim data-web-0 names the StorageClass dsks");

    world.add(&edited(
        &volume("b0", "HOST", "b"),
        "spec: {claimRef: {namespace: shop, name: data-web-1}}",
    ));
    world.create(&set(2, "local", APART)).assert_silent();
    world
        .create(&edited(&set(2, "local", APART), "spec: {ordinals: {start: 5}}"))
        .assert_warned(Waits, "web-6");
}

#[test]
fn a_new_replica_can_take_the_node_that_a_later_one_is_tied_to() {
    world(&bound("data-web-1", "HOST", "a"))
        .create(&set(2, "disks", APART))
        .assert_warned(Waits, "may stop at web-1");
    world(&bound("data-web-0", "HOST", "a")).create(&set(2, "disks", APART)).assert_silent();
}

#[test]
fn a_rollout_stops_at_the_replica_that_its_volume_strands() {
    let (mut world, old) = running_set(&requesting("cpu: 1"));
    world.update(&old, &with_pod(&old, &requesting("cpu: 4"))).assert_silent();
    let moved = with_pod(&old, "nodeSelector: {ZONE: b}");
    world.update(&old, &moved).assert_warned(Waits, "would stop at web-0, and leave it Pending: of 1 suitable node, the volume of claim data-web-0");
    world
        .update(&old, &edited(&moved, "spec: {updateStrategy: {type: OnDelete}}"))
        .assert_warned(Fits, "once its pods are deleted");

    let staged = edited(&moved, "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}");
    world.update(&old, &staged).assert_silent();
    world
        .update(&edited(&staged, "status: {updateRevision: v2}"), &moved)
        .assert_warned(Waits, "stop at web-0");

    world.add(&node("a", "ZONE: a", "status: {allocatable: {cpu: 2}}"));
    world.add(&node("c", "ZONE: c", ""));
    world
        .update(&old, &with_pod(&old, &requesting("cpu: 3")))
        .assert_warned(Waits, "stop at web-0");
    world.add(&node("b", "ZONE: b", "spec: {unschedulable: true}"));
    world.update(&old, &edited(&old, "metadata: {labels: {team: shop}}")).assert_silent();
    world.update(&old, &edited(&old, NEW_IMAGE)).assert_warned(Waits, "stop at web-1");
}

#[test]
fn a_template_that_the_partition_gives_to_no_pod_is_not_denied() {
    let (world, old) = running_set("");
    let huge = with_pod(&old, &requesting("cpu: 9"));
    let behind = |partition| {
        merged(
            huge.clone(),
            json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": partition}}}}),
        )
    };
    world.update(&old, &behind(2)).assert_warned(Never, "partition keeps every pod");
    world.update(&old, &behind(1)).assert_denied("cpu=9");
}

#[test]
fn a_replica_below_the_partition_still_needs_a_node() {
    let (mut world, old) = running_set("");
    world.add(&replica(&old, 0, ""));
    world.add(&node("a", "ZONE: a", "spec: {unschedulable: true}"));
    let staged =
        edited(&edited(&old, NEW_IMAGE), "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}");
    world.update(&old, &staged).assert_warned(Waits, "web-0 would stay Pending");
}

#[test]
fn a_rollout_that_fits_exactly_is_quiet() {
    let spread = "topologySpreadConstraints: [{WEB, topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]";
    let rules = format!(
        "{APART}, {spread}, containers: [{{name: app, ports: [{{hostPort: 80}}], resources: {{requests: {{cpu: 4}}}}}}]"
    );
    let (mut world, old) = running_set(&rules);
    for node in ["a", "b"] {
        world.add(&named(
            "CSINode",
            node,
            "spec: {drivers: [{name: disk.io, allocatable: {count: 1}}]}",
        ));
    }
    world
        .update(&old, &edited(&old, "spec: {template: {metadata: {annotations: {v: '2'}}}}"))
        .assert_silent();
}

#[test]
fn an_ordered_set_waits_for_the_pod_that_the_change_would_mend() {
    let (mut world, old) = running_set("");
    let (changed, grown) = (edited(&old, NEW_IMAGE), edited(&old, "spec: {replicas: 3}"));
    world.add(&edited(
        &replica(&old, 1, ""),
        "status: {conditions: [{type: PodScheduled, status: 'False'}]}",
    ));
    world.update(&old, &changed).assert_warned(Waits, "delete pod web-1");
    let parallel = |set| edited(set, "spec: {podManagementPolicy: Parallel}");
    world.update(&parallel(&old), &parallel(&changed)).assert_silent();

    world.add(&edited(
        &replica(&old, 1, "b"),
        "status: {conditions: [{type: Ready, status: 'False'}]}",
    ));
    world.update(&old, &grown).assert_warned(Waits, "the new replicas wait for web-1");
    world.update(&old, &old).assert_silent();
}
