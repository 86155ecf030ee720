use super::*;
use crate::kinds::Kind;

const ON_AWS: &str = "nodeClassRef: {group: karpenter.k8s.aws, name: default}";

fn class(subnets: &str) -> Value {
    named("EC2NodeClass", "default", &format!("status: {{subnets: [{subnets}]}}"))
}

#[test]
fn one_pod_above_a_limit_is_denied_unless_the_pool_is_paused() {
    let create = |limits, requests| {
        with(&[node_pool("", &format!("spec: {{limits: {{{limits}}}}}"))])
            .create(&pod(&requesting(requests)))
    };
    create("cpu: 200", "cpu: 200").assert_warned(Waits, "Node pool spot can add a node.");
    create("cpu: 200", "cpu: 201").assert_denied("node pool spot is limited to cpu=200 in all");
    create("a.io/fpga: 0", "a.io/fpga: 1").assert_denied("limited to a.io/fpga=0");
    create("cpu: 0", "cpu: 48").assert_warned(Waits, "is at its limit");
}

#[test]
fn replicas_above_the_limits_are_warned_about() {
    let own = node("k", "karpenter.sh/nodepool: spot", "");
    let limited = node_pool("", "spec: {limits: {cpu: 20, memory: 1Ti}}");
    let world = with(&[own, limited.clone()]);
    let fleet = |count| workload("ReplicaSet", count, &requesting("cpu: 4"));
    // The two untainted nodes outside the pool hold one each.
    world.create(&fleet(8)).assert_warned(
        Waits,
        "at most 7 of 8 replicas can run: node pool spot is limited to cpu=20.",
    );
    let is_above = |world: &World, count| {
        world.create(&fleet(count)).diagnostics.iter().any(|it| it.rule.name == "above-pool-limits")
    };
    assert!(!is_above(&world, 7));
    assert!(!is_above(&with(&[limited, named("NodePool", "endless", "")]), 99));
}

#[test]
fn a_pool_has_the_zones_of_its_node_class() {
    let world = with(&[node_pool(ON_AWS, ""), class("{zone: b}, {zone: c}, {zone: c}")]);
    world.create(&pod("nodeSelector: {ZONE: c}")).assert_warned(Waits, "spot");
    let denied = world.create(&pod("nodeSelector: {ZONE: d}"));
    denied.assert_denied("node pool spot has only topology.kubernetes.io/zone In [b, c]");
    assert!(denied.needs_fresh.contains(Kind::EC2NodeClass));
    world.create(&workload("ReplicaSet", 4, &apart("ZONE"))).assert_denied("3 zones (a, b, c)");

    let elsewhere = "nodeClassRef: {group: eks.amazonaws.com, name: default}";
    for objects in [
        vec![node_pool(ON_AWS, "")],
        vec![node_pool(ON_AWS, ""), class("")],
        vec![node_pool(elsewhere, ""), class("{zone: b}")],
    ] {
        with(&objects).create(&pod("nodeSelector: {ZONE: d}")).assert_warned(Waits, "spot");
    }
}

#[test]
fn a_misspelt_well_known_label_matches_no_pool() {
    let world = with(&[node_pool("", "")]);
    let selecting = |label: &str| world.create(&pod(&format!("nodeSelector: {{{label}}}")));
    selecting("kubernetes.io/os: linx").assert_denied("Did you mean kubernetes.io/os=linux?");
    selecting("beta.kubernetes.io/arch: x86_64").assert_denied("there are amd64, arm64");
    selecting("karpenter.sh/capacity-type: ondemand").assert_denied("capacity-type=on-demand?");
    world
        .create(&pod(&spread("topology.kubernetes.io/zones")))
        .assert_denied("sets no topology.kubernetes.io/zones");
    for label in ["kubernetes.io/os: windows", "karpenter.sh/capacity-type: dedicated"] {
        selecting(label).assert_warned(Waits, "spot");
    }
    with(&[node_pool(
        "requirements: [{key: kubernetes.io/os, operator: In, values: [freebsd]}]",
        "",
    )])
    .create(&pod("nodeSelector: {kubernetes.io/os: freebsd}"))
    .assert_warned(Waits, "spot");
}

#[test]
fn each_providers_keys_bound_a_nodes_size() {
    for prefix in [
        "karpenter.k8s.aws/instance",
        "eks.amazonaws.com/instance",
        "karpenter.k8s.gcp/instance",
        "karpenter.azure.com/sku",
        "kubernetes.azure.com/sku",
    ] {
        let requirements = format!(
            "requirements: [{{key: {prefix}-cpu, operator: Lt, values: ['33']}},
                            {{key: {prefix}-memory, operator: In, values: ['1024', '65536']}}]"
        );
        let world = with(&[node_pool(&requirements, "")]);
        let create = |requests| world.create(&pod(&requesting(requests)));
        create("cpu: 32, memory: 64Gi").assert_warned(Waits, "spot");
        create("cpu: 33").assert_denied("has at most cpu=32");
        create("memory: 65Gi").assert_denied("has at most memory=64Gi");
    }
}

#[test]
fn a_pod_waits_for_a_node_pool_that_it_names() {
    let named_twice = expression("key: karpenter.sh/nodepool, operator: In, values: [spot, web]");
    let limited = [node_pool("", "spec: {limits: {cpu: 8}}")];
    for world in
        [with(&[]), with(&limited), with(&limited).configured("otherNodesMayAppear: false")]
    {
        for selector in ["nodeSelector: {karpenter.sh/nodepool: web}", &named_twice] {
            let spec = format!("{selector}, {}", requesting("cpu: 16"));
            world
                .create(&workload("Deployment", 2, &spec))
                .assert_warned(Waits, "does not exist yet");
        }
    }
    let create = |labels: &str| with(&limited).create(&pod(&format!("nodeSelector: {{{labels}}}")));
    create("karpenter.sh/nodepool: sopt").assert_warned(Waits, "karpenter.sh/nodepool=spot?");
    create("karpenter.sh/nodepool: spot, tier: gold").assert_denied("sets no tier label");
    assert!(create("karpenter.sh/nodepool: web, HOST: a1").is_denied());
}
