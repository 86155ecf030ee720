mod cluster_api;
mod cluster_autoscaler;
mod karpenter;
mod survey;

use serde_json::{Value, json};

use self::survey::surveyed;
use super::placement::{expression, three_nodes};
use crate::diagnostic::Verdict::{Unknown, Waits};
use crate::testing::*;

/// Three nodes, and `objects`.
fn with(objects: &[Value]) -> World {
    surveyed(&[&three_nodes()[..], objects].concat())
}

fn apart(key: &str) -> String {
    format!("affinity: {{podAntiAffinity: {{REQUIRED: [{{WEB, topologyKey: {key}}}]}}}}")
}

fn spread(key: &str) -> String {
    format!(
        "topologySpreadConstraints: [{{WEB, maxSkew: 1, topologyKey: {key}, whenUnsatisfiable: DoNotSchedule}}]"
    )
}

fn node_pool(template: &str, entries: &str) -> Value {
    let pool = named("NodePool", "spot", entries);
    merged(pool, json!({"spec": {"template": {"spec": yaml(template)}}}))
}

#[test]
fn a_pool_serves_its_own_and_well_known_keys_but_no_others() {
    let world = with(&[node_pool(
        "requirements: [{key: team, operator: Exists}, {key: kubernetes.io/arch, operator: In, values: [arm64]},
                        {key: karpenter.k8s.aws/instance-cpu, operator: Lte, values: ['16']}]",
        "",
    )]);
    for spec in [
        "nodeSelector: {team: blue}".into(),
        "nodeSelector: {ZONE: z, karpenter.sh/capacity-type: spot, karpenter.sh/nodepool: spot}"
            .into(),
        "nodeSelector: {beta.kubernetes.io/arch: arm64}".into(),
        requesting("cpu: 16, memory: 1Ti, nvidia.com/gpu: 8"),
    ] {
        world.create(&pod(&spec)).assert_warned(Waits, "Node pool spot can add a node.");
    }
    for (spec, why) in [
        ("nodeSelector: {tier: gold}".into(), "sets no tier label."),
        (
            "nodeSelector: {kubernetes.io/arch: s390x}".into(),
            "has only kubernetes.io/arch In [arm64].",
        ),
        ("nodeSelector: {HOST: gone}".into(), "gives each node a new hostname."),
        (requesting("cpu: 17"), "; node pool spot has at most cpu=16."),
        (
            expression("key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ['16']"),
            "has only karpenter.k8s.aws/instance-cpu Lte 16.",
        ),
    ] {
        let decision = world.create(&pod(&spec));
        decision.assert_denied("on the 3 current nodes or 1 node pool");
        decision.assert_denied(why);
    }
}

#[test]
fn a_slip_in_the_label_of_a_pool_at_zero_is_corrected_if_that_is_enough() {
    let world = with(&[]).configured(
        "nodePools: [{name: arm, labels: {group: general}},
                     {name: ml, labels: {group: training}, allocatable: {cpu: 8},
                      taints: [{key: ml, effect: NoSchedule}]}]",
    );
    let (slip, tolerant) = ("nodeSelector: {group: trainnig}", "tolerations: [{key: ml}]");
    for (spec, end) in [
        (
            format!("{slip}, {tolerant}"),
            "the nearest node pool, ml, has only group In [training]. Did you mean group=training?",
        ),
        (slip.into(), "Use group=training, and add a toleration for ml:NoSchedule."),
        (expression("key: group, operator: In, values: [genral]"), "Did you mean group=general?"),
        (
            format!("{slip}, {tolerant}, {}", requesting("cpu: 9, a.io/fpga: 1")),
            "and has at most cpu=8 and has no a.io/fpga. Add a node with group=trainnig",
        ),
    ] {
        world.create(&pod(&spec)).assert_denied(end);
    }
}

#[test]
fn a_pools_taints_last_and_its_startup_taints_pass_on_live_nodes_too() {
    let pool = node_pool(
        "taints: [{key: spot, effect: NoSchedule}], startupTaints: [{key: gpu, effect: NoSchedule}]",
        "",
    );
    let world = with(&[pool]);
    world.create(&pod("nodeSelector: {ZONE: z}")).assert_denied(
        "node pool spot would suit but for its taint spot:NoSchedule. Add a toleration for spot:NoSchedule.",
    );
    world
        .create(&pod("nodeSelector: {ZONE: z}, tolerations: [{key: spot}]"))
        .assert_warned(Waits, "spot");
    world.create(&pod("nodeSelector: {pool: gpu}")).assert_warned(Waits, "the passing taint gpu");
}

#[test]
fn a_pool_that_cannot_grow_now_still_counts() {
    for (state, why) in [
        ("spec: {limits: {cpu: 8}}, status: {resources: {cpu: 8}}", "is at its limit"),
        ("status: {conditions: [{type: Ready, status: 'False'}]}", "is not ready"),
    ] {
        with(&[node_pool("", state)])
            .create(&pod("nodeSelector: {ZONE: z}"))
            .assert_warned(Waits, why);
    }
}

#[test]
fn signs_of_an_autoscaler_turn_a_denial_into_a_warning_that_says_how_to_get_it_back() {
    let status =
        named("ConfigMap", "cluster-autoscaler-status", "metadata: {namespace: kube-system}");
    let impossible = pod("nodeSelector: {disk: tape}");
    for (sign, name) in [
        (status, "cluster-autoscaler"),
        (
            named("Lease", "cluster-autoscaler", "metadata: {namespace: kube-system}"),
            "cluster-autoscaler",
        ),
        (node("k", "karpenter.sh/nodepool: p", ""), "Karpenter"),
        (node("g", "cloud.google.com/gke-nodepool: p", ""), "GKE"),
        (node("f", "eks.amazonaws.com/compute-type: fargate", ""), "Fargate"),
        (
            named(
                "MutatingWebhookConfiguration",
                "0500-amazon-eks-fargate-mutation.amazonaws.com",
                "",
            ),
            "Fargate",
        ),
        (named("Namespace", "aws-observability", ""), "Fargate"),
        (named("Pod", "pending", "spec: {schedulerName: fargate-scheduler}"), "Fargate"),
        (
            node("c", "provisioner.cast.ai/managed-by: cast.ai, karpenter.sh/nodepool: p", ""),
            "CAST AI",
        ),
        (node("o", "spotinst.io/node-lifecycle: spot", ""), "Spot Ocean"),
        (node("v", "vcluster.loft.sh/fake-node: 'true'", ""), "vcluster"),
        (node("v", "type: virtual-kubelet", ""), "virtual-kubelet"),
    ] {
        let world = || with(std::slice::from_ref(&sign));
        let how = format!(
            "{name} may add other nodes; for denials, list nodePools or set otherNodesMayAppear: false"
        );
        world().create(&impossible).assert_warned(Unknown, &how);
        world()
            .configured("otherNodesMayAppear: false")
            .create(&impossible)
            .assert_denied("disk=tape");
        world().configured("nodePools: [{name: p}]").create(&impossible).assert_denied("disk=tape");
    }
}

#[test]
fn signs_of_cluster_autoscaler_in_an_untrusted_namespace_are_doubt() {
    let stamped = "metadata: {annotations: {cluster-autoscaler.kubernetes.io/last-updated: now}}";
    let impossible = pod("nodeSelector: {disk: tape}");
    for sign in [
        named("ConfigMap", "cluster-autoscaler-status", stamped),
        named("Lease", "cluster-autoscaler", ""),
    ] {
        let world = with(&[edited(&sign, "metadata: {namespace: scaling}")]);
        let decision = world.create(&impossible);
        decision.assert_warned(Unknown, "list that namespace under autoscalerNamespaces");
        assert!(!decision.diagnostics[0].message().contains("scaling"));
        world.create(&pod("")).assert_silent();
        world
            .configured("otherNodesMayAppear: false")
            .create(&impossible)
            .assert_denied("disk=tape");
    }
}

#[test]
fn a_new_cluster_without_workers_denies_nothing_for_a_lack_of_nodes() {
    let made = |at: &str| format!("metadata: {{creationTimestamp: '2026-01-01T{at}:00Z'}}");
    let control = |name, at| node(name, "node-role.kubernetes.io/control-plane: ''", &made(at));
    let create = |objects: &[Value]| surveyed(objects).create(&pod("nodeSelector: {pool: apps}"));
    create(&[control("a", "11:31"), control("b", "11:59")])
        .assert_warned(Unknown, "only control-plane nodes");
    create(&[control("a", "11:29"), control("b", "11:59")]).assert_denied("pool=apps");
    create(&[control("a", "11:59"), node("worker", "", &made("11:59"))]).assert_denied("pool=apps");
    create(&[control("a", "11:59"), named("Namespace", "kube-system", &made("01:00"))])
        .assert_denied("pool=apps");
}

#[test]
fn a_device_that_a_label_announces_may_yet_be_reported() {
    let create = |labels, entries| {
        surveyed(&[node("g", labels, entries)]).create(&pod(&requesting("nvidia.com/gpu: 1")))
    };
    for label in ["nvidia.com/gpu.present: 'true'", "k8s.amazonaws.com/accelerator: t4"] {
        create(label, "").assert_warned(Waits, "nvidia.com/gpu");
        create(label, "status: {allocatable: {nvidia.com/mig-1g.5gb: 7}}")
            .assert_denied("none has any");
    }
    create("nvidia.com/gpu.present: 'false'", "").assert_denied("none has any");
}

#[test]
fn a_taint_that_its_owner_takes_off_again_passes() {
    for key in [
        "remediator.kubernetes.azure.com/unschedulable",
        "medik8s.io/drain",
        "a.io/node-not-ready",
        "a.io/CniNotReady",
    ] {
        let tainted =
            node("n", "", &format!("spec: {{taints: [{{key: {key}, effect: NoSchedule}}]}}"));
        surveyed(&[tainted]).create(&pod("")).assert_warned(Waits, key);
    }
}

#[test]
fn pools_add_hosts_and_their_own_zones_to_replicas_and_rollouts() {
    let pooled = |objects: &[Value], pool: &str| {
        with(objects).configured(&format!("nodePools: [{{name: p, {pool}}}]"))
    };
    let two_zones = "requirements: [{key: ZONE, operator: In, values: [b, c]}]";

    pooled(&[], two_zones)
        .create(&workload("ReplicaSet", 3, &apart("ZONE")))
        .assert_warned(Waits, "only 2 of 3");
    pooled(&[], two_zones)
        .create(&workload("ReplicaSet", 4, &apart("ZONE")))
        .assert_denied("3 zones (a, b, c) qualify");
    pooled(&[], "")
        .create(&workload("ReplicaSet", 99, &apart("ZONE")))
        .assert_warned(Waits, "Node pool p");
    pooled(&[], "maxNodes: 3")
        .create(&workload("ReplicaSet", 5, &apart("HOST")))
        .assert_warned(Waits, "only 2 of 5");
    pooled(&[], "maxNodes: 3")
        .create(&workload("ReplicaSet", 6, &apart("HOST")))
        .assert_denied("room for 5");
    let member = [node("p1", "group: p", "")];
    let limited = pooled(&member, "labels: {group: p}, maxNodes: 3");
    limited.create(&workload("ReplicaSet", 6, &apart("HOST"))).assert_denied("room for 5");

    for (key, pool, hangs) in
        [("HOST", "", false), ("ZONE", two_zones, false), ("ZONE", "labels: {ZONE: b}", true)]
    {
        let old = workload("Deployment", 2, &apart(key));
        let new = edited(&old, "spec: {template: {metadata: {annotations: {v: '2'}}}}");
        assert_eq!(
            pooled(&running(&old, &["a1", "b1"]), pool).update(&old, &new).is_denied(),
            hangs,
            "{key} {pool}"
        );
    }
}

const KEYS: [&str; 3] = ["ZONE", "disk", "gen"];
const VALUES: [&str; 3] = ["a", "'7'", "'9'"];

fn random_requirement(rng: &mut fastrand::Rng) -> String {
    let (key, value) = (pick(rng, &KEYS), pick(rng, &VALUES));
    match pick(rng, &["In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]) {
        operator @ ("Exists" | "DoesNotExist") => format!("{{key: {key}, operator: {operator}}}"),
        operator @ ("Gt" | "Lt") => format!("{{key: {key}, operator: {operator}, values: ['8']}}"),
        operator => format!("{{key: {key}, operator: {operator}, values: [{value}]}}"),
    }
}

fn random_pod(rng: &mut fastrand::Rng) -> Value {
    let term = |rng: &mut _| {
        format!(
            "{{labelSelector: {{matchLabels: {{app: db}}}}, topologyKey: {}}}",
            pick(rng, &["HOST", "ZONE", "disk"])
        )
    };
    let parts = [
        format!("nodeSelector: {{{}: {}}}", pick(rng, &KEYS), pick(rng, &VALUES)),
        super::placement::affinity(&format!(
            "{{matchExpressions: [{}, {}]}}",
            random_requirement(rng),
            random_requirement(rng)
        )),
        format!("affinity: {{podAffinity: {{REQUIRED: [{}]}}}}", term(rng)),
        format!("affinity: {{podAntiAffinity: {{REQUIRED: [{}]}}}}", term(rng)),
        format!(
            "topologySpreadConstraints: [{{WEB, maxSkew: 1, topologyKey: {}, whenUnsatisfiable: DoNotSchedule}}]",
            pick(rng, &KEYS)
        ),
        "tolerations: [{key: t}]".into(),
        requesting(pick(rng, &["cpu: 6", "a.io/gpu: 1"])),
    ];
    parts
        .iter()
        .filter(|_| rng.u8(..5) < 2)
        .fold(pod(""), |pod, part| merged(pod, json!({"spec": yaml(part)})))
}

/// A random node, and a configured pool that could have made it.
fn random_node_and_pool(rng: &mut fastrand::Rng) -> (Value, String) {
    let mut labels = KEYS.map(|key| format!("{key}: {}", pick(rng, &VALUES))).to_vec();
    labels.retain(|_| rng.bool());
    let taints = pick(rng, &["", "{key: t, effect: NoSchedule}"]);
    let size = pick(rng, &["cpu: 4", "cpu: 8", "cpu: 8, a.io/gpu: 1"]);
    let made = node(
        "new",
        &labels.join(", "),
        &format!("spec: {{taints: [{taints}]}}, status: {{allocatable: {{{size}}}}}"),
    );

    let has = |key: &str| made["metadata"]["labels"][key].as_str();
    let mut requirements = Vec::new();
    for key in KEYS {
        // A custom key that a pool does not mention is absent from its nodes.
        let mentioned = (0..50).map(|_| random_requirement(rng)).find(|text| {
            let requirement: crate::model::selector::Requirement =
                serde_json::from_value(yaml(text.trim_matches(['{', '}']))).unwrap();
            text.contains(key) && requirement.admits(has(&requirement.key))
        });
        requirements
            .push(mentioned.unwrap_or(format!("{{key: {key}, operator: NotIn, values: [x]}}")));
    }
    let size = pick(rng, &[size, ""]);
    (
        made,
        format!(
            "{{name: p, requirements: [{}], taints: [{taints}], allocatable: {{{size}}}}}",
            requirements.join(", ")
        ),
    )
}

#[test]
fn growth_never_brings_a_denial_and_a_pool_is_as_good_as_its_node() {
    let (mut admitted, mut rescued) = (0, 0);
    for seed in seeds(600) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let nodes = &three_nodes()[..rng.usize(1..=3)];
        let (pod, (made, pool)) = (random_pod(&mut rng), random_node_and_pool(&mut rng));
        let denies = |nodes: &[Value], pools: &str| {
            let config = format!("otherNodesMayAppear: false, nodePools: [{pools}]");
            World::of(nodes).configured(&config).create(&pod).is_denied()
        };
        let with_node = denies(&[nodes, std::slice::from_ref(&made)].concat(), "");
        let with_pool = denies(nodes, &pool);
        if !denies(nodes, "") {
            admitted += 1;
            assert!(!with_node && !with_pool, "seed {seed}: {pod} {made} {pool}");
        } else if !with_node {
            rescued += 1;
            assert!(!with_pool, "seed {seed}: {pod} {made} {pool}");
        }
    }
    assert!(admitted > 50 && rescued > 20, "{admitted} admitted, {rescued} rescued");
}

#[test]
fn a_node_is_judged_by_the_labels_that_it_has_even_while_it_starts() {
    let taint = "spec: {taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, effect: NoSchedule}]}";
    let world = with(&[node("new", "disk: tape", taint)]);
    world.create(&pod("nodeSelector: {disk: tape}")).assert_warned(Waits, "the passing taint");
    world.create(&pod("nodeSelector: {ZONE: z}")).assert_denied("zone=z");
}

#[test]
fn a_new_node_may_yet_get_its_cloud_providers_labels() {
    let taint = "spec: {taints: [{key: node.cloudprovider.kubernetes.io/uninitialized, effect: NoSchedule}]}";
    let young = format!("metadata: {{creationTimestamp: '{NOW}'}}");
    let world = World::of(&[node("new", "", &format!("{young}, {taint}"))]);
    for spec in ["nodeSelector: {ZONE: z}".into(), spread("ZONE")] {
        world.create(&pod(&spec)).assert_warned(Unknown, "has yet to label a new node");
        World::of(&[node("new", "", &young)]).create(&pod(&spec)).assert_denied("zone");
    }
    world.create(&pod("nodeSelector: {disk: tape}")).assert_denied("disk=tape");
}
