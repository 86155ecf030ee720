use super::cluster_autoscaler::status;
use super::*;
use crate::kinds::Kind;

const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
const SHAPE: &str =
    "cpu: '16', memory: 64G, labels: 'pool=batch,tier=', taints: 'batch=yes:NoSchedule'";
const FOR_BATCH: &str =
    "nodeSelector: {pool: batch}, tolerations: [{key: batch, operator: Exists}]";

/// An object named `batch`, of at most five nodes. `shape` are its capacity annotations.
pub fn machines(kind: &str, shape: &str) -> Value {
    let mut object = named(
        kind,
        "batch",
        &format!("metadata: {{namespace: kube-system, annotations: {{{MAX_SIZE}: '5'}}}}"),
    );
    for (name, value) in yaml(shape).as_object().unwrap() {
        object["metadata"]["annotations"]
            [format!("capacity.cluster-autoscaler.kubernetes.io/{name}")] = value.clone();
    }
    object
}

#[test]
fn an_annotated_object_is_a_pool_also_at_zero() {
    for kind in ["MachineDeployment", "MachineSet", "MachinePool"] {
        let world = with(&[machines(kind, SHAPE)]);
        let create = |count, more: &str| {
            world.create(&workload("ReplicaSet", count, &format!("{FOR_BATCH}, {more}")))
        };
        create(5, &requesting("cpu: 16")).assert_warned(Waits, "Node pool batch can add a node.");
        create(6, &requesting("cpu: 16")).assert_denied("room for 5");
        create(1, &requesting("cpu: 17")).assert_denied("node pool batch has at most cpu=16");
        let untolerated = world.create(&pod("nodeSelector: {pool: batch}"));
        untolerated.assert_denied("Add a toleration for batch=yes:NoSchedule.");
        assert!(untolerated.needs_fresh.iter().any(|fresh| fresh.name() == kind));
    }
}

#[test]
fn what_the_annotations_leave_out_is_doubt() {
    let doubt = "group batch has no Ready, uncordoned node";
    let batch = |shape| with(&[machines("MachineDeployment", shape)]);
    // The autoscaler remembers the labels of a group's last node.
    batch("cpu: '16', memory: 64G")
        .create(&pod("nodeSelector: {disk: tape}"))
        .assert_warned(Unknown, doubt);
    batch("labels: pool=batch").create(&pod(FOR_BATCH)).assert_warned(Unknown, doubt);
    batch("labels: pool=batch").create(&pod("nodeSelector: {pool: bacth}")).assert_denied("bacth");
    for broken in ["cpu: many", "labels: pool", "taints: 'a:Never'", "labels: 'a b=c'"] {
        batch(broken).create(&pod(&requesting("cpu: 500"))).assert_warned(Unknown, doubt);
    }

    let mut world = with(&[]);
    world.cluster.set_unlisted(Kind::MachinePool, true);
    world.create(&pod(FOR_BATCH)).assert_warned(Unknown, "podfit cannot read the machinepools");
    world.create(&pod("")).assert_silent();
    assert!(world.configured("otherNodesMayAppear: false").create(&pod(FOR_BATCH)).is_denied());
}

#[test]
fn only_the_labels_that_reach_the_nodes_are_promised() {
    let labels = "spec: {template: {metadata: {labels: {node-role.kubernetes.io/batch: '', cluster: prod}}}}";
    let world = with(&[edited(&machines("MachineSet", "cpu: '2', memory: 8G"), labels)]);
    world
        .create(&pod("nodeSelector: {node-role.kubernetes.io/batch: ''}"))
        .assert_warned(Waits, "batch");
    world.create(&pod("nodeSelector: {cluster: prod}")).assert_warned(Unknown, "batch");
}

#[test]
fn an_object_counts_only_if_the_autoscaler_would_grow_it() {
    let batch = machines("MachineSet", SHAPE);
    let of_tenant = edited(&batch, "metadata: {namespace: shop}");
    for ignored in [
        edited(&batch, &format!("metadata: {{annotations: {{{MAX_SIZE}: null}}}}")),
        edited(&batch, &format!("metadata: {{annotations: {{{MAX_SIZE}: '0'}}}}")),
        edited(&batch, "metadata: {ownerReferences: [{kind: MachineDeployment, name: d}]}"),
    ] {
        let elsewhere = edited(&ignored, "metadata: {namespace: shop}");
        assert!(with(&[ignored, elsewhere]).create(&pod(FOR_BATCH)).is_denied());
    }
    with(std::slice::from_ref(&of_tenant))
        .create(&pod(FOR_BATCH))
        .assert_warned(Unknown, "untrusted namespace");
    let listed = status("", &[("MachineSet/shop/batch", 0, 5)]);
    for world in [
        with(&[of_tenant.clone(), listed.clone()]),
        with(&[of_tenant]).configured("autoscalerNamespaces: [shop]"),
    ] {
        world.create(&pod(FOR_BATCH)).assert_warned(Waits, "Node pool batch");
    }
    // The object lives in a management cluster.
    with(&[listed]).create(&pod(FOR_BATCH)).assert_warned(Unknown, "group batch");
}

#[test]
fn a_group_with_nodes_grows_by_copying_them() {
    let world = with(&[edited(&machines("MachineDeployment", ""), "status: {readyReplicas: 2}")]);
    world
        .create(&workload("ReplicaSet", 5, &apart("HOST")))
        .assert_warned(Waits, "Node pool batch");
    world.create(&workload("ReplicaSet", 6, &apart("HOST"))).assert_denied("room for 5");
    world.create(&pod(&requesting("cpu: 500"))).assert_denied("cpu=500");
}
