use super::*;
use crate::cluster::{Key, Record};
use crate::kinds::Kind;

const UUID: &str = "7ac91e04-55d2-4b0f-a1c3-0f6b2d8e9a17";
const CORDONED: &str = "spec: {unschedulable: true}";

/// A status of groups, each with its id, its ready nodes and its maximum. `head` are further lines.
pub fn status(head: &str, groups: &[(&str, u64, u64)]) -> Value {
    let group = |(id, ready, most): &(&str, u64, u64)| {
        let id = id.replace("UUID", UUID);
        format!(
            "- name: {id}\n  health:\n    nodeCounts:\n      registered:\n        total: {ready}\n        ready: {ready}\n    maxSize: {most}\n"
        )
    };
    let groups: String = groups.iter().map(group).collect();
    raw_status(&format!("{head}\nautoscalerStatus: Running\nnodeGroups:\n{groups}"))
}

fn raw_status(text: &str) -> Value {
    let map = named("ConfigMap", "cluster-autoscaler-status", "metadata: {namespace: kube-system}");
    merged(map, json!({"data": {"status": text}}))
}

/// Two `general` nodes in zones a and b, and a tainted `data` node, labelled under `key` too.
pub fn nodes(key: &str) -> Vec<Value> {
    let member = |name, pool, zone, entries| {
        node(name, &format!("{key}: {pool}, pool: {pool}, ZONE: {zone}"), entries)
    };
    vec![
        member("g1", "general", "a", ""),
        member("g2", "general", "b", ""),
        member("d1", "data", "a", "spec: {taints: [{key: data, effect: NoSchedule}]}"),
    ]
}

pub const EKS: &str = "eks.amazonaws.com/nodegroup";
pub const SEEN: [(&str, u64, u64); 2] = [("eks-general-UUID", 2, 4), ("eks-data-UUID", 1, 3)];

fn eks(more: &[Value]) -> World {
    surveyed(&[&nodes(EKS), more].concat())
}

#[test]
fn plain_mistakes_are_denied_when_every_group_has_a_node() {
    for (key, general, data) in [
        (EKS, "eks-general-UUID", "eks-data-UUID"),
        ("kubernetes.azure.com/agentpool", "aks-general-123-vmss", "aks-data-456-vmss"),
        ("kops.k8s.io/instancegroup", "general.k8s.example.com", "data.k8s.example.com"),
        ("team", "asg-1", "asg-2"),
    ] {
        let world =
            surveyed(&[nodes(key), vec![status("", &[(general, 2, 4), (data, 1, 1)])]].concat());
        for (spec, why) in [
            ("nodeSelector: {pool: genral}".into(), "Did you mean pool=general?"),
            ("nodeSelector: {pool: data}".into(), "data:NoSchedule"),
            (requesting("cpu: 500"), "cpu=500"),
            (requesting("nvidia.com/gpu: 1"), "nvidia.com/gpu"),
            (spread("topology.kubernetes.io/zones"), "topology.kubernetes.io/zones"),
            (format!("{}, {}", spread("ZONE"), requesting("memory: 9Ti")), "memory=9Ti"),
            ("nodeSelector: {HOST: gone}".into(), "gone"),
        ] {
            world.create(&pod(&spec)).assert_denied(why);
        }
        let replicas = |count, spec: &str| world.create(&workload("ReplicaSet", count, spec));
        replicas(4, &apart("HOST")).assert_warned(Waits, "can add a node");
        replicas(5, &apart("HOST")).assert_denied("room for 4");
        replicas(8, &requesting("cpu: 2")).assert_warned(Waits, "can add a node");
        replicas(9, &requesting("cpu: 2")).assert_denied("room for 8");
    }
}

#[test]
fn a_group_whose_only_node_has_just_joined_may_add_anything() {
    let young = format!("metadata: {{creationTimestamp: '{NOW}'}}");
    let groups = [SEEN[0], SEEN[1], ("eks-gpu-UUID", 1, 3)];
    let create = |entries: &str| {
        eks(&[status("", &groups), node("new", &format!("{EKS}: gpu"), entries)])
            .create(&pod("nodeSelector: {product: a100}"))
    };
    create("").assert_denied("product=a100");
    create(&young).assert_warned(Unknown, "gpu");
}

#[test]
fn only_openshift_has_its_autoscaler_in_its_own_namespace() {
    let status =
        edited(&status("", &[("gpu", 0, 3)]), "metadata: {namespace: openshift-machine-api}");
    let create = |labels| {
        World::of(&[node("n", labels, ""), status.clone()])
            .create(&pod("nodeSelector: {pool: gpu}"))
    };
    create("").assert_warned(Unknown, "untrusted namespace");
    create("node.openshift.io/os_id: rhcos").assert_warned(Unknown, "group gpu");
}

#[test]
fn a_copy_has_a_new_name() {
    let world = eks(&[status("", &SEEN)]);
    let avoiding = expression("key: HOST, operator: NotIn, values: [g1, g2]");
    world.create(&pod(&avoiding)).assert_warned(Waits, "Node pool general can add a node.");
    let pinned = format!("nodeSelector: {{HOST: g1}}, {}", requesting("cpu: 3"));
    world.create(&workload("ReplicaSet", 2, &pinned)).assert_denied("room for 1");
}

#[test]
fn a_rollout_hangs_only_if_the_group_is_at_its_maximum() {
    let old = workload("Deployment", 2, &apart("HOST"));
    let new = edited(&old, "spec: {template: {metadata: {annotations: {v: '2'}}}}");
    for (most, hangs) in [(2, true), (3, false)] {
        let status = status("", &[("eks-general-UUID", 2, most)]);
        let world = eks(&[running(&old, &["g1", "g2"]), vec![status]].concat());
        assert_eq!(world.update(&old, &new).is_denied(), hangs);
    }
}

#[test]
fn a_group_without_a_node_to_copy_is_doubt_for_the_pods_that_it_could_serve() {
    let cordoned = node("b1", &format!("{EKS}: burst"), CORDONED);
    for (group, more) in [
        (("eks-burst-UUID", 0, 9), vec![]),
        (("burst", 0, 9), vec![]),
        // Its last node has gone since the status was written.
        (("eks-burst-UUID", 1, 9), vec![]),
        (("burst", 1, 9), vec![]),
        (("eks-burst-UUID", 1, 9), vec![cordoned.clone()]),
        (("burst", 1, 9), vec![cordoned]),
    ] {
        let world = eks(&[more, vec![status("", &[SEEN[0], SEEN[1], group])]].concat());
        for spec in ["nodeSelector: {pool: burst}", &requesting("cpu: 500")] {
            let decision = world.create(&pod(spec));
            decision.assert_warned(Unknown, "group burst has no Ready, uncordoned node");
            decision.assert_warned(Unknown, "`podfit pools`");
        }
        for pin in [&format!("{EKS}: data"), "HOST: d1", "kubernetes.io/os: linx"] {
            assert!(world.create(&pod(&format!("nodeSelector: {{{pin}}}"))).is_denied(), "{pin}");
        }
    }
    eks(&[status("", &[SEEN[0], ("retired", 0, 0)])])
        .create(&pod(&requesting("cpu: 500")))
        .assert_denied("cpu=500");
}

#[test]
fn describing_the_empty_group_brings_denials_back_and_leaves_the_others_growing() {
    let world = eks(&[status("", &[SEEN[0], SEEN[1], ("eks-burst-UUID", 0, 9)])]).configured(
        "nodePools: [{name: burst, labels: {pool: burst}, taints: [{key: b, effect: NoSchedule}]}]",
    );
    world.create(&pod("nodeSelector: {pool: brust}")).assert_denied("pool=burst");
    world.create(&workload("ReplicaSet", 4, &apart("HOST"))).assert_warned(Waits, "general");
}

#[test]
fn another_zone_is_doubt_only_where_it_would_help() {
    let world = eks(&[status("", &SEEN)]);
    let zones = "group general may span zones in which it has no node yet";
    world.create(&pod("nodeSelector: {ZONE: c}")).assert_warned(Unknown, zones);
    world
        .create(&pod(&expression("key: ZONE, operator: NotIn, values: [a, b]")))
        .assert_warned(Unknown, zones);
    world.create(&workload("ReplicaSet", 3, &apart("ZONE"))).assert_warned(Unknown, zones);
    world
        .create(&workload("ReplicaSet", 5, &format!("{}, {}", apart("HOST"), spread("ZONE"))))
        .assert_denied("5 replicas");
    world.create(&workload("ReplicaSet", 5, &apart("ZONE"))).assert_denied("5 replicas");
    world.create(&pod("nodeSelector: {ZONE: c, pool: data}")).assert_denied("zone=c");
    eks(&[status("", &[("eks-general-UUID", 2, 2)])])
        .create(&pod("nodeSelector: {ZONE: c}"))
        .assert_denied("zone=c");
}

#[test]
fn a_status_that_proves_nothing_is_doubt() {
    let impossible = pod("nodeSelector: {disk: tape}");
    let annotated = |time: &str| {
        let annotations = json!({"cluster-autoscaler.kubernetes.io/last-updated": time});
        merged(status("", &SEEN), json!({"metadata": {"annotations": annotations}}))
    };
    for fresh in [
        status("time: 2026-01-01 11:59:50.123456789 +0000 UTC", &SEEN),
        annotated("2026-01-01 12:58:00 +0100 CET"),
        annotated(NOW),
    ] {
        eks(&[fresh]).create(&impossible).assert_denied("disk=tape");
    }
    for (object, why) in [
        (status("time: 2026-01-01 11:56:00.5 +0000 UTC", &SEEN), "its status is stale"),
        (annotated("2026-01-01 12:00:00 +0100 CET"), "its status is stale"),
        (annotated("yesterday"), "cannot be read"),
        (raw_status("autoscalerStatus: Initializing"), "says Initializing"),
        (raw_status("autoscalerStatus: Running"), "lists no groups"),
        (raw_status("autoscalerStatus: Running\nnodeGroups: [{name: a}]"), "cannot be read"),
        (
            raw_status(
                "Cluster-autoscaler status at 2026-01-01:\nCluster-wide:\n  Health: Healthy",
            ),
            "cannot be read",
        ),
        (raw_status("{["), "cannot be read"),
        (edited(&raw_status(""), "data: null"), "because cluster-autoscaler may add"),
    ] {
        eks(&[object]).create(&impossible).assert_warned(Unknown, why);
    }

    let mut world = eks(&[]);
    world.cluster.apply(Record::unreadable(Key::new(
        Kind::ConfigMap,
        "kube-system",
        "cluster-autoscaler-status",
    )));
    world.create(&impossible).assert_warned(Unknown, "cannot be read");
    eks(&[status("", &SEEN), node("k", "cloud.google.com/gke-nodepool: p", "")])
        .create(&impossible)
        .assert_warned(Unknown, "GKE");
    // The status of one autoscaler says nothing of another.
    eks(&[status("", &SEEN), named("Lease", "cluster-autoscaler", "")])
        .configured("autoscalerNamespaces: [shop]")
        .create(&impossible)
        .assert_warned(Unknown, "cluster-autoscaler");
}

#[test]
fn a_tenants_status_neither_proves_nor_promises() {
    let forged = edited(&status("", &SEEN), "metadata: {namespace: shop}");
    let lease = named("Lease", "cluster-autoscaler", "metadata: {namespace: kube-system}");
    let fleet = workload("ReplicaSet", 4, &apart("HOST"));
    eks(&[forged.clone(), lease]).create(&fleet).assert_warned(Unknown, "cluster-autoscaler");
    for spec in [apart("HOST"), requesting("cpu: 500")] {
        let fleet = workload("ReplicaSet", 5, &spec);
        let world = eks(std::slice::from_ref(&forged));
        world.create(&fleet).assert_warned(Unknown, "untrusted namespace");
        assert!(world.configured("autoscalerNamespaces: [shop]").create(&fleet).is_denied());
    }
}

#[test]
fn a_group_of_unlike_nodes_may_add_larger_ones() {
    const TYPE: &str = "node.kubernetes.io/instance-type";
    let unlike = "group general has unlike nodes";
    for (key, general) in [(EKS, "eks-general-UUID"), ("team", "general")] {
        let cluster = |instance_type, size| {
            let member = |name, instance_type, size| {
                let labels = format!("{key}: general, {TYPE}: {instance_type}");
                node(name, &labels, &format!("status: {{allocatable: {{{size}}}}}"))
            };
            let nodes = [member("a", "small", "cpu: 4"), member("b", instance_type, size)];
            [&nodes[..], &[status("", &[(general, 2, 2)])]].concat()
        };
        let wanting_more = [
            workload("ReplicaSet", 1, &requesting("cpu: 16")),
            workload("ReplicaSet", 4, &requesting("cpu: 4")),
            workload("ReplicaSet", 1, &format!("nodeSelector: {{{TYPE}: huge}}")),
        ];
        let mixed = cluster("large", "cpu: 8");
        let after_pools = survey::printed(World::of(&mixed)).1;
        for object in &wanting_more {
            surveyed(&mixed).create(object).assert_warned(Unknown, unlike);
            assert!(surveyed(&cluster("small", "memory: 15Gi")).create(object).is_denied());
        }
        assert!(!after_pools.create(&wanting_more[0]).is_denied());

        let world = surveyed(&mixed);
        world.create(&pod("nodeSelector: {disk: tape}")).assert_denied("disk=tape");
        world.create(&pod(&requesting("nvidia.com/gpu: 1"))).assert_denied("nvidia.com/gpu");
        world.create(&workload("ReplicaSet", 3, &apart("HOST"))).assert_denied("3 replicas");
    }
}

#[test]
fn groups_that_differ_only_from_each_other_are_not_unlike() {
    let large = |name| node(name, "", "status: {allocatable: {cpu: 8}}");
    let nodes = [node("a", "", ""), node("b", "", ""), large("c"), large("d")];
    let create = |groups| {
        surveyed(&[&nodes[..], &[status("", groups)]].concat()).create(&pod(&requesting("cpu: 16")))
    };
    create(&[("asg-1", 2, 4), ("asg-2", 2, 4)]).assert_denied("cpu=16");
    create(&[("asg-1", 3, 4), ("asg-2", 1, 4)]).assert_warned(Unknown, "group asg-1 has unlike");
}

#[test]
fn a_group_without_a_label_may_own_the_unsuitable_node_and_replace_it() {
    let more = [node("g3", "", ""), status("", &[("asg-1", 2, 2), ("asg-2", 2, 2)])];
    surveyed(&[&nodes("team")[..], &more].concat())
        .create(&workload("ReplicaSet", 4, &apart("HOST")))
        .assert_warned(Waits, "only 3 of 4");
}
