use serde_json::{Value, json};

use super::{APART, NEW_IMAGE};
use crate::diagnostic::Edit;
use crate::diagnostic::Verdict::{Fits, Waits};
use crate::engine::{Change, Engine, Request};
use crate::kinds::{Body, Kind};
use crate::testing::*;

const DATA: &str = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
pub const LATE: &str = "volumeBindingMode: WaitForFirstConsumer";

/// Nodes `a` and `b`, each in a zone of its name, with the default class `disks` and the static `local`.
pub fn world(more: &[Value]) -> World {
    let default = "metadata: {annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}";
    let base = [
        node("a", "ZONE: a", ""),
        node("b", "ZONE: b", ""),
        class("disks", &format!("{LATE}, {default}")),
        class("local", &format!("{LATE}, provisioner: kubernetes.io/no-provisioner")),
        named("CSIDriver", "disk.io", ""),
    ];
    World::of(&[&base, more].concat())
}

fn class(name: &str, entries: &str) -> Value {
    edited(&named("StorageClass", name, "provisioner: disk.io"), entries)
}

pub fn claim(name: &str, spec: &str) -> Value {
    let base = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}";
    edited(&named("PersistentVolumeClaim", name, base), &format!("spec: {{{spec}}}"))
}

/// A free volume of class `local` on the nodes that have `key` and `value`.
pub fn volume(name: &str, key: &str, value: &str) -> Value {
    let term = format!("matchExpressions: [{{key: {key}, operator: In, values: [{value}]}}]");
    let spec = format!(
        "spec: {{storageClassName: local, capacity: {{storage: 2Gi}}, accessModes: [ReadWriteOnce],
         nodeAffinity: {{required: {{nodeSelectorTerms: [{{{term}}}]}}}}}}"
    );
    named("PersistentVolume", name, &spec)
}

/// A claim and its CSI volume.
pub fn bound(name: &str, key: &str, value: &str) -> Vec<Value> {
    let phase = "status: {phase: Bound}";
    let volume =
        edited(&volume(name, key, value), &format!("{phase}, spec: {{csi: {{driver: disk.io}}}}"));
    vec![edited(&claim(name, &format!("volumeName: {name}")), phase), volume]
}

fn ephemeral(specs: &[&str]) -> String {
    let volume = |(at, spec)| json!({"name": format!("v{at}"), "ephemeral": {"volumeClaimTemplate": {"spec": claim("", spec)["spec"]}}});
    format!("volumes: {}", specs.iter().copied().enumerate().map(volume).collect::<Value>())
}

fn resident(name: &str, node: &str, volumes: &str) -> Value {
    edited(&pod(&format!("nodeName: {node}, {volumes}")), &format!("metadata: {{name: {name}}}"))
}

#[test]
fn a_claim_that_gets_no_volume_is_named_with_the_cause() {
    let pending = |spec| edited(&claim("data", spec), "status: {phase: Pending}");
    let disk = |entries| edited(&volume("disk", "HOST", "a"), entries);
    for (objects, cause) in [
        (vec![], "the missing claim data"),
        (
            vec![claim("data", "storageClassName: diks")],
            "StorageClass diks, which does not exist. Did you mean disks?",
        ),
        (
            vec![claim("data", "storageClassName: ''")],
            "PersistentVolume without a class, and none is available",
        ),
        (
            vec![claim("data", "storageClassName: local, volumeMode: Block"), disk("")],
            "do not meet its volumeMode",
        ),
        (
            vec![
                claim("data", "storageClassName: local"),
                disk("spec: {capacity: {storage: 1Gi}}"),
            ],
            "do not meet its size",
        ),
        (
            vec![
                claim("data", "storageClassName: local, selector: {matchLabels: {a: b}}"),
                disk(""),
            ],
            "its selector",
        ),
        (
            vec![
                claim("data", "storageClassName: local"),
                disk("spec: {claimRef: {namespace: other, name: data}}"),
            ],
            "none is available",
        ),
        (
            vec![claim("data", "storageClassName: local"), disk("status: {phase: Released}")],
            "none is available",
        ),
        (vec![claim("data", "volumeName: disk")], "PersistentVolume disk, which does not exist"),
        (vec![claim("data", "volumeName: disk"), disk("")], "does not meet its storageClassName"),
        (
            vec![claim("data", "volumeName: disk"), disk("status: {phase: Released}")],
            "which is not available",
        ),
        (
            vec![edited(&claim("data", "volumeName: disk"), "status: {phase: Lost}")],
            "has lost its volume",
        ),
        (
            vec![edited(&claim("data", ""), &format!("metadata: {{deletionTimestamp: '{NOW}'}}"))],
            "is being deleted",
        ),
        (
            vec![pending("storageClassName: now"), class("now", "")],
            "disk.io of StorageClass now has made it no volume",
        ),
    ] {
        let world = world(&objects);
        for object in [pod(DATA), workload("Deployment", 2, DATA), workload("DaemonSet", 1, DATA)] {
            let decision = world.create(&object);
            decision.assert_warned(Waits, cause);
            assert_eq!(decision.diagnostics.len(), 1, "{:?}", decision.diagnostics);
        }
    }
    World::of(&[node("a", "", "")])
        .create(&pod(&ephemeral(&[""])))
        .assert_warned(Waits, "no default one");
    world(&[claim("web-v0", "")])
        .create(&pod(&ephemeral(&[""])))
        .assert_warned(Waits, "has its name");
}

#[test]
fn a_claim_that_will_be_bound_is_quiet() {
    let young = format!("metadata: {{creationTimestamp: '{NOW}'}}, status: {{phase: Pending}}");
    let disk = |entries| edited(&volume("disk", "HOST", "a"), entries);
    for objects in [
        vec![edited(&claim("data", ""), "status: {phase: Pending}")],
        vec![claim("data", "storageClassName: now"), class("now", "")],
        vec![edited(&claim("data", "storageClassName: now"), &young), class("now", "")],
        vec![claim("data", "storageClassName: manual"), disk("spec: {storageClassName: manual}")],
        vec![
            claim("data", "storageClassName: ''"),
            disk("spec: {claimRef: {namespace: shop, name: data}}"),
        ],
        vec![claim("data", "storageClassName: local, volumeName: disk"), disk("")],
    ] {
        world(&objects).create(&pod(DATA)).assert_silent();
    }
}

#[test]
fn a_snapshot_without_the_newer_fields_gives_no_warning() {
    let old = [
        node("a", "", ""),
        named("StorageClass", "local", ""),
        named("PersistentVolume", "disk", ""),
        named("PersistentVolumeClaim", "data", "spec: {volumeName: disk}"),
    ];
    for class in ["", "storageClassName: local", "storageClassName: manual", "storageClassName: ''"]
    {
        World::of(&old).create(&workload("Deployment", 3, &ephemeral(&[class]))).assert_silent();
    }
    World::of(&old).create(&workload("Deployment", 3, DATA)).assert_silent();
}

#[test]
fn a_misspelt_class_gets_an_edit_where_the_manifest_has_it() {
    let decision =
        world(&[]).create(&workload("Job", 1, &ephemeral(&["", "storageClassName: locla"])));
    let [Edit::Set(path, class)] = decision.diagnostics[0].fixes[0].edits.as_slice() else {
        panic!("{decision:?}")
    };
    assert_eq!(
        path.0,
        "/spec/template/spec/volumes/1/ephemeral/volumeClaimTemplate/spec/storageClassName"
    );
    assert_eq!(class, "local");
}

#[test]
fn feasible_nodes_are_where_the_volumes_can_be() {
    let only_b = format!(
        "{LATE}, allowedTopologies: [{{matchLabelExpressions: [{{key: ZONE, values: [b, c]}}]}}]"
    );
    let disks =
        [("a0", "a"), ("a1", "a"), ("b0", "b")].map(|(name, node)| volume(name, "HOST", node));
    let world = world(&[&disks[..], &[class("far", &only_b)]].concat());
    let feasible = |classes: &[&str]| {
        let Body::Pod(pod) = object(&pod(&ephemeral(classes))).body else { panic!() };
        let request = Request::new("shop".into(), Change::PodManifest(pod));
        Engine { explain: true, ..world.engine() }.decide(&request).feasible_nodes().join(" ")
    };
    let (local, far) = ("storageClassName: local", "storageClassName: far");
    assert_eq!(
        [&[""][..], &[far], &[local], &[local, local], &[local, local, far]].map(feasible),
        ["a b", "b", "a b", "a", ""]
    );
    world
        .create(&pod(&format!("nodeSelector: {{ZONE: a}}, {}", ephemeral(&[far]))))
        .assert_warned(Waits, "allowedTopologies of StorageClass far");
    world.create(&workload("Deployment", 3, &ephemeral(&[local]))).assert_silent();
    world
        .create(&workload("Deployment", 4, &ephemeral(&[local])))
        .assert_warned(Waits, "only 3 of 4 replicas");
}

#[test]
fn a_claim_that_binds_at_once_may_get_a_volume_in_the_wrong_zone() {
    let world = world(&[class(
        "now",
        "allowedTopologies: [{matchLabelExpressions: [{key: ZONE, values: [a, b]}]}]",
    )]);
    let volumes = ephemeral(&["storageClassName: now"]);
    world.create(&pod(&volumes)).assert_silent();
    world
        .create(&pod(&format!("nodeSelector: {{ZONE: a}}, {volumes}")))
        .assert_warned(Waits, "In [b], where no node suits");
}

#[test]
fn a_read_write_once_pod_claim_is_for_one_pod_at_a_time() {
    let mut world = world(&[claim("data", "accessModes: [ReadWriteOncePod]")]);
    let denied = world.create(&workload("Deployment", 2, DATA));
    denied.assert_denied("claim data is ReadWriteOncePod");
    let volumes = Kind::PersistentVolumeClaim | Kind::PersistentVolume;
    assert_eq!(denied.needs_fresh & volumes, Kind::PersistentVolumeClaim);
    world.create(&edited(&workload("Job", 1, DATA), "spec: {parallelism: 3}")).assert_silent();
    let indexed = edited(
        &workload("Job", 1, DATA),
        "spec: {parallelism: 3, completions: 3, completionMode: Indexed}",
    );
    world.create(&indexed).assert_warned(Waits, "ReadWriteOncePod");
    world.create(&workload("DaemonSet", 1, DATA)).assert_warned(Waits, "ReadWriteOncePod");
    world.create(&workload("StatefulSet", 1, DATA)).assert_silent();

    let single = workload("Deployment", 1, DATA);
    world.create(&single).assert_warned(Fits, "the next rollout will hang");
    running(&single, &["a"]).iter().for_each(|object| world.add(object));
    world
        .create(&pod(DATA))
        .assert_warned(Waits, "ReadWriteOncePod claim data that another pod uses");
    world.update(&single, &edited(&single, NEW_IMAGE)).assert_warned(Waits, "hang");
    world
        .update(&single, &edited(&edited(&single, NEW_IMAGE), "spec: {strategy: {type: Recreate}}"))
        .assert_silent();
}

#[test]
fn a_read_write_once_volume_is_attached_to_one_node() {
    let single = workload("Deployment", 1, DATA);
    let mut world = world(&bound("data", "ZONE", "a"));
    world.create(&workload("Deployment", 2, DATA)).assert_silent();
    world.add(&node("a2", "ZONE: a", ""));
    world.create(&workload("Deployment", 2, DATA)).assert_warned(Waits, "attaches to one node");
    let together = "affinity: {podAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}";
    world.create(&workload("Deployment", 2, &format!("{DATA}, {together}"))).assert_silent();
    world.create(&single).assert_silent();

    running(&single, &["a"]).iter().for_each(|object| world.add(object));
    let changed = edited(&single, NEW_IMAGE);
    world.update(&single, &single).assert_silent();
    world.update(&single, &changed).assert_warned(Waits, "Use the Recreate strategy");
    world.update(&single, &edited(&changed, "spec: {strategy: {type: Recreate}}")).assert_silent();
    world.create(&pod(DATA)).assert_warned(Waits, "attached to another pod's node");
    let on = |node: &str| pod(&format!("{DATA}, nodeName: {node}"));
    world.create(&on("a2")).assert_warned(Waits, "a pod on another node uses it");
    world.create(&on("a")).assert_silent();
    world.create(&pod(&format!("{DATA}, {together}"))).assert_silent();
    world.add(&named("CSIDriver", "disk.io", "spec: {attachRequired: false}"));
    world.update(&single, &changed).assert_silent();
}

#[test]
fn an_inline_disk_is_shared_on_a_node_only_if_the_scheduler_allows_it() {
    for (theirs, ours, clashes) in [
        ("gcePersistentDisk: {pdName: d}", "gcePersistentDisk: {pdName: d, readOnly: true}", true),
        ("gcePersistentDisk: {pdName: d, readOnly: true}", "", false),
        ("awsElasticBlockStore: {volumeID: d, readOnly: true}", "", true),
        ("iscsi: {iqn: d}", "iscsi: {iqn: e}", false),
        ("rbd: {image: d, monitors: [m, o]}", "rbd: {image: d, pool: rbd, monitors: [o]}", true),
        ("rbd: {image: d, monitors: [m]}", "rbd: {image: d, monitors: [o]}", false),
    ] {
        let volumes = |source: &str| format!("volumes: [{{name: v, {source}}}]");
        let ours = volumes(if ours.is_empty() { theirs } else { ours });
        let decision = world(&[resident("first", "a", &volumes(theirs))])
            .create(&pod(&format!("nodeSelector: {{HOST: a}}, {ours}")));
        if clashes {
            decision.assert_warned(Waits, "the disk of volume v")
        } else {
            decision.assert_silent()
        }
    }
    world(&[])
        .create(&workload("Deployment", 3, "volumes: [{name: v, iscsi: {iqn: d}}]"))
        .assert_warned(Waits, "only 2 of 3");
}

#[test]
fn attach_limits_count_each_volume_once() {
    let limit = |node| {
        named("CSINode", node, "spec: {drivers: [{name: disk.io, allocatable: {count: 2}}]}")
    };
    let shared = edited(&claim("data", "accessModes: [ReadWriteMany]"), "status: {phase: Pending}");
    let mut world = world(&[
        limit("a"),
        limit("b"),
        shared,
        resident("x", "a", DATA),
        resident("y", "a", DATA),
    ]);
    let (one, on_a) =
        (ephemeral(&[""]), |volumes: &str| pod(&format!("nodeSelector: {{HOST: a}}, {volumes}")));
    world.create(&workload("Deployment", 3, &one)).assert_silent();
    world
        .create(&workload("Deployment", 4, &one))
        .assert_warned(Waits, "the attach limit of disk.io rules out 2");
    world.add(&resident("z", "a", &one));
    world.create(&on_a(DATA)).assert_silent();
    world.create(&on_a(&one)).assert_warned(Waits, "attach limit");
    world.add(&edited(&resident("z", "a", &one), "status: {phase: Succeeded}"));
    world.create(&on_a(&one)).assert_silent();
}

#[test]
fn replicas_follow_the_local_volume_that_the_first_one_binds() {
    let world = world(&[
        claim("data", "storageClassName: local"),
        volume("a0", "HOST", "a"),
        volume("b0", "HOST", "b"),
    ]);
    world.create(&workload("ReplicaSet", 2, DATA)).assert_silent();
    world
        .create(&workload("ReplicaSet", 2, &format!("{DATA}, {APART}")))
        .assert_warned(Waits, "only 1 of 2");
}

#[test]
fn the_first_pod_may_bind_either_of_two_equal_volumes() {
    let shared = [
        node("a2", "ZONE: a", ""),
        claim("data", "storageClassName: local"),
        volume("a-zone", "ZONE", "a"),
    ];
    let daemons = workload("DaemonSet", 1, &format!("nodeSelector: {{ZONE: a}}, {DATA}"));
    let mut world = world(&shared);
    world.create(&daemons).assert_silent();
    world.add(&volume("one-node", "HOST", "a"));
    world.create(&daemons).assert_warned(Waits, "may not start on 1 of its 2 nodes");
}

#[test]
fn a_new_read_write_once_volume_is_taken_to_stay_on_the_first_pods_node() {
    let world = |modes| {
        world(&[
            class("host-path", &format!("{LATE}, provisioner: other.io")),
            claim("data", &format!("storageClassName: host-path, accessModes: [{modes}]")),
        ])
    };
    world("ReadWriteOnce").create(&workload("ReplicaSet", 2, DATA)).assert_silent();
    for spread_out in
        [workload("ReplicaSet", 2, &format!("{DATA}, {APART}")), workload("DaemonSet", 1, DATA)]
    {
        world("ReadWriteOnce").create(&spread_out).assert_warned(Waits, "gets with the first pod");
        world("ReadWriteMany").create(&spread_out).assert_silent();
    }
}

#[test]
fn a_pod_with_a_node_name_never_triggers_a_late_binding() {
    let pinned = pod(&format!("nodeName: a, {DATA}"));
    world(&[claim("data", "")]).create(&pinned).assert_warned(Waits, "this one has a nodeName");
    world(&bound("data", "ZONE", "a")).create(&pinned).assert_silent();
}

#[test]
fn a_taken_host_port_is_named() {
    let ports = |ports: &str| format!("containers: [{{name: app, ports: [{ports}]}}]");
    let world = World::of(&[node("a", "", ""), resident("first", "a", &ports("{hostPort: 443}"))]);
    world
        .create(&pod(&ports("{hostPort: 80}, {hostPort: 443}")))
        .assert_warned(Waits, "the taken hostPort 443 rules out 1");
}
