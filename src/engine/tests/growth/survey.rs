//! `podfit pools`, and configured pools that have gone out of date.

use super::cluster_autoscaler::{EKS, SEEN, nodes, status};
use super::*;
use crate::config::Config;
use crate::engine::growth_words::why_outdated;
use crate::schedule::Context;
use crate::schedule::growth::drift;
use crate::{report, simulate};

fn context(world: &World) -> Context<'_> {
    Context::new(&world.cluster, &world.config, world.engine().now)
}

/// What `podfit pools` prints, and the world with that as its configuration.
pub fn printed(world: World) -> (String, World) {
    let mut text = Vec::new();
    report::pools::write(&simulate::pools::survey(&context(&world)), &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    let config: Config = serde_saphyr::from_str(&text).unwrap_or_else(|it| panic!("{it}: {text}"));
    (text, World { config: Config { defaults: Vec::new(), ..config }, ..world })
}

fn outdated(world: &World) -> Vec<String> {
    drift::all(&context(world)).map(|(_, drift)| why_outdated(&drift)).collect()
}

/// The world of `objects`. First, what `podfit pools` prints for it must load, resemble the nodes,
/// and admit the pod that fills each node.
pub fn surveyed(objects: &[Value]) -> World {
    let (text, world) = printed(World::of(objects));
    assert_eq!(outdated(&world), [""; 0], "{text}");
    for node in objects.iter().filter(|object| object["kind"] == "Node") {
        let (mut labels, size) =
            (node["metadata"]["labels"].clone(), &node["status"]["allocatable"]);
        labels["kubernetes.io/hostname"].take();
        let requests = json!({"cpu": size["cpu"], "memory": size["memory"]});
        let spec = json!({"nodeSelector": labels, "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "app", "resources": {"requests": requests}}]});
        assert!(
            !world.create(&merged(pod(""), json!({"spec": spec}))).is_denied(),
            "{node}: {text}"
        );
    }
    World::of(objects)
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let unwrapped = text.replace("\n  # ", " ").replace("\n# ", " ");
    for part in parts {
        assert!(text.contains(part) || unwrapped.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn the_printed_pools_keep_the_autoscalers_bounds() {
    let (text, world) = printed(surveyed(&[nodes(EKS), vec![status("", &SEEN)]].concat()));
    assert_has(
        &text,
        &[
            "From 2 nodes labelled eks.amazonaws.com/nodegroup=general.",
            "maxNodes: 4",
            "{key: data, effect: NoSchedule}",
            "memory: \"16Gi\"",
        ],
    );
    world
        .create(&workload("ReplicaSet", 4, &apart("HOST")))
        .assert_warned(Waits, "Node pool general can");
    world.create(&workload("ReplicaSet", 5, &apart("HOST"))).assert_denied("room for 4");
    world.create(&pod("nodeSelector: {ZONE: c}")).assert_warned(Waits, "general");
    assert_eq!(
        printed(World { config: world.config.clone(), ..World::of(&nodes(EKS)) }).1.config,
        world.config
    );
}

#[test]
fn a_group_that_cannot_be_seen_is_named_and_keeps_denials_off() {
    let status = status("", &[SEEN[0], SEEN[1], ("eks-burst-UUID", 0, 9)]);
    let objects = [nodes(EKS), vec![status]].concat();
    let (text, world) = printed(surveyed(&objects));
    assert_has(&text, &["\notherNodesMayAppear: true\n", "  # - name: burst\n"]);
    assert!(!world.create(&pod("nodeSelector: {pool: burst}")).is_denied());

    let (text, world) = printed(
        World::of(&objects).configured("nodePools: [{name: burst, labels: {pool: burst}}]"),
    );
    assert_has(&text, &["From the configuration."]);
    world.create(&pod("nodeSelector: {pool: brust}")).assert_denied("pool=burst");
}

#[test]
fn one_command_brings_denials_back_on_gke() {
    let member = |name, pool, zone| {
        node(name, &format!("cloud.google.com/gke-nodepool: {pool}, ZONE: {zone}"), "")
    };
    let members = [
        member("gke-prod-default-poo-1a2b-x", "default-pool", "a"),
        member("gke-prod-ml-5e6f-y", "ml", "a"),
    ];
    let id = |zone, name| {
        format!("https://compute.example/zones/{zone}/instanceGroups/gke-prod-{name}-grp")
    };
    let ids = [
        id("a", "default-poo-1a2b"),
        id("b", "default-poo-3c4d"),
        id("a", "ml-5e6f"),
        id("a", "default-poo-7a8b"),
    ];
    let groups = [(&*ids[0], 1, 2), (&*ids[1], 0, 2), (&*ids[2], 1, 1), (&*ids[3], 0, 1)];
    let gke = |groups| printed(surveyed(&[&members[..], &[status("", groups)]].concat()));

    let (text, world) = gke(&groups[..3]);
    assert_has(&text, &["auto-provisioning", "values: [a, b]", "maxNodes: 4"]);
    world.create(&pod(&requesting("cpu: 500"))).assert_denied("cpu=500");
    world
        .create(&pod("nodeSelector: {cloud.google.com/gke-nodepool: defualt-pool}"))
        .assert_denied("default-pool?");
    world.create(&pod("nodeSelector: {ZONE: b}")).assert_warned(Waits, "default-pool");
    world.create(&pod("nodeSelector: {ZONE: c}")).assert_denied("zone=c");
    world.create(&workload("ReplicaSet", 6, &apart("HOST"))).assert_denied("room for 5");

    assert_has(&gke(&groups).0, &["otherNodesMayAppear: true", "default-poo-7a8b"]);
    let (text, world) = printed(surveyed(&members));
    assert_has(
        &text,
        &["Not seen: pools that have no node now.", "Not seen: how far it may grow."],
    );
    world.create(&workload("ReplicaSet", 99, &apart("HOST"))).assert_warned(Waits, "default-pool");
    assert_has(
        &printed(surveyed(&[member("n", "nap-e2-1x", "a")])).0,
        &["otherNodesMayAppear: true"],
    );
}

#[test]
fn gke_makes_nodes_for_a_compute_class_whatever_pools_are_listed() {
    const CLASS: &str = "cloud.google.com/compute-class";
    let member = node("n", "cloud.google.com/gke-nodepool: p", "");
    let (_, mut world) = printed(surveyed(&[member]));
    let large = |more: &str| pod(&format!("{}, {more}", requesting("cpu: 16")));
    let selecting = large(&format!("nodeSelector: {{{CLASS}: autopilot}}"));
    world.create(&selecting).assert_warned(Unknown, "ComputeClass");
    let term = |operator| format!("key: {CLASS}, operator: {operator}, values: [autopilot-spot]");
    world.create(&large(&expression(&term("In")))).assert_warned(Unknown, "ComputeClass");
    world.create(&large(&expression(&term("NotIn")))).assert_denied("cpu=16");
    with(&[]).create(&selecting).assert_denied(CLASS);

    let default = "metadata: {labels: {cloud.google.com/default-compute-class: autopilot}}";
    world.add(&named("Namespace", "shop", default));
    world.create(&large("")).assert_warned(Unknown, "ComputeClass");
    world.configured("otherNodesMayAppear: false").create(&selecting).assert_denied(CLASS);
}

#[test]
fn the_printed_pools_leave_room_for_whatever_else_makes_nodes() {
    let on_gke = "cloud.google.com/gke-nodepool: p, provisioner.cast.ai/managed-by: cast.ai";
    for sign in [
        node("c", on_gke, ""),
        named("Namespace", "aws-observability", ""),
        named("Lease", "cluster-autoscaler", ""),
    ] {
        assert_has(&printed(with(&[sign])).0, &["\notherNodesMayAppear: true\n"]);
    }
}

#[test]
fn the_pools_of_a_fixed_cluster_add_no_node_and_any_text_stays_text() {
    let odd = node(
        "odd",
        "size: '1e3', flag: 'no', note: \"a\\n- b: #\"",
        "status: {allocatable: {attachable-volumes-x: 9}}",
    );
    let (text, world) = printed(with(&[odd]));
    assert_has(&text, &["size: \"1e3\"", "flag: \"no\"", "Nothing shows that it grows."]);
    world.create(&workload("ReplicaSet", 4, &apart("HOST"))).assert_denied("4 replicas");
    assert_has(&printed(World::of(&[])).0, &["nodePools: []"]);
}

#[test]
fn the_objects_of_karpenter_and_cluster_api_are_printed_too() {
    let objects = [
        node_pool("", "spec: {limits: {cpu: 20}}"),
        super::cluster_api::machines("MachinePool", "cpu: '8', memory: 8Gi"),
    ];
    let (text, world) = printed(with(&objects));
    assert_has(
        &text,
        &["From Karpenter's NodePool.", "Its limits are cpu=20.", "name: batch", "maxNodes: 5"],
    );
    world.create(&pod(&requesting("cpu: 21"))).assert_denied("cpu=21");
    world
        .create(&pod(&requesting("cpu: 20")))
        .assert_warned(Waits, "Node pool spot can add a node.");
}

#[test]
fn a_pool_that_its_nodes_contradict_is_reported_and_grounds_no_denial() {
    let wanted = format!("nodeSelector: {{pool: general}}, {}", requesting("cpu: 4"));
    for (entry, why) in [
        ("labels: {EKS: general, pool: general}, allocatable: {cpu: 2}", "a node has cpu=4"),
        ("labels: {EKS: general, pool: old}", "a node does not meet pool In [old]"),
        (
            "labels: {pool: general}, taints: [{key: t, effect: NoSchedule}]",
            "a node lacks the taint t:NoSchedule",
        ),
        ("labels: {pool: general}, maxNodes: 1", "it has 2 nodes, above maxNodes"),
    ] {
        let config = format!("nodePools: [{{name: general, {}}}]", entry.replace("EKS", EKS));
        let world = surveyed(&nodes(EKS)).configured(&config);
        assert_eq!(outdated(&world), [why]);
        world.create(&workload("ReplicaSet", 9, &wanted)).assert_warned(Waits, "Node pool general");
        let (text, renewed) = printed(world);
        assert_has(&text, &[&format!("out of date: {why}.")]);
        assert_eq!(outdated(&renewed), [""; 0]);
    }
}
