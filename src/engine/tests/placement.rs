use serde_json::{Value, json};

use crate::diagnostic::Verdict::{Fits, Unknown, Waits};
use crate::kinds::Kind;
use crate::testing::*;

const GPU_TAINT: &str = "spec: {taints: [{key: gpu, value: a100, effect: NoSchedule}]}";

pub fn three_nodes() -> Vec<Value> {
    vec![
        node("a1", "ZONE: a, disk: ssd, gen: '7'", ""),
        node("b1", "ZONE: b, disk: hdd", ""),
        node("b2", "ZONE: b, disk: hdd, pool: gpu", GPU_TAINT),
    ]
}

pub fn with(extra: &[Value]) -> World {
    World::of(&[&three_nodes(), extra].concat())
}

pub fn affinity(terms: &str) -> String {
    format!("affinity: {{nodeAffinity: {{REQUIRED: {{nodeSelectorTerms: [{terms}]}}}}}}")
}

pub fn expression(requirement: &str) -> String {
    affinity(&format!("{{matchExpressions: [{{{requirement}}}]}}"))
}

fn other_pod(name: &str, app: &str, spec: &str) -> Value {
    edited(&pod(spec), &format!("metadata: {{name: {name}, labels: {{app: {app}}}}}"))
}

#[test]
fn a_denial_gives_the_numbers_and_a_fix() {
    for (spec, message) in [
        (
            "nodeSelector: {disk: sdd}".into(),
            "can never be scheduled on the 3 current nodes: nodeSelector disk=sdd matches 0 (nodes have disk=hdd, disk=ssd). Did you mean disk=ssd?",
        ),
        ("nodeSelector: {dsik: ssd}".into(), "(nodes have no dsik label). Did you mean disk=ssd?"),
        ("nodeSelector: {zone: a}".into(), "Did you mean topology.kubernetes.io/zone=a?"),
        ("nodeSelector: {team: blue}".into(), "Add a node with team=blue. If the pod can do without, remove team=blue."),
        (
            "nodeSelector: {pool: gpu}".into(),
            "pool=gpu matches 1; untolerated taint gpu=a100:NoSchedule rules out 1. Add a toleration for gpu=a100:NoSchedule.",
        ),
        ("nodeSelector: {pool: gpv}".into(), "Use pool=gpu, and add a toleration for gpu=a100:NoSchedule."),
        (requesting("cpu: 4001m"), "cpu=4001m rules out 2 (the largest has 4). Add a node with cpu=4001m or more. If the pod can do without, lower the pod's cpu request to 4."),
        (requesting("cpu: 500"), "Did you mean cpu=500m?"),
(requesting("cpu: 128, memory: 512Gi"), "Add a node with cpu=128 or more and memory=512Gi or more. If that"),
(requesting("memory: 32Gi"), "Add a node with memory=32Gi or more. If that is intended"),
("nodeSelector: {kubernetes.io/os: windows}".into(), "Add a node with kubernetes.io/os=windows. If that is intended"),
("nodeSelector: {pool: highmem}".into(), "Add a node with pool=highmem. If that is intended"),
(requesting("a.io/fpga: 1"), "(none has any). Add a node with a.io/fpga=1 or more. If that is intended"),
        (expression("key: gen, operator: Gt, values: ['7']"), "(nodes have gen=7). Add a node with gen Gt 7. If the pod can do without, remove gen Gt 7."),
        (expression("key: ZONE, operator: In, values: [c]"), "Add a node with topology.kubernetes.io/zone In [c]."),
        (affinity("{matchFields: [{key: metadata.name, operator: In, values: [x]}]}"), "metadata.name In [x] matches 0"),
        (
            "topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]".into(),
            "on rack rules out 3 without that label. Add a node with the label rack. If the pod can do without, remove the rules on rack.",
        ),
    ] {
        with(&[]).create(&pod(&spec)).assert_denied(message);
    }
}

#[test]
fn an_exact_fit_and_one_good_term_are_enough() {
    for spec in [
        requesting("cpu: 4, memory: 16Gi, a.io/fpga: 0"),
        expression("key: team, operator: NotIn, values: [blue]"),
        expression("key: gen, operator: Lt, values: ['010']"),
        affinity(
            "{}, {matchExpressions: [{key: gen, operator: Gt, values: [x]}]}, {matchExpressions: [{key: gen, operator: Exists}]}",
        ),
        "nodeSelector: {pool: gpu}, tolerations: [{operator: Exists}]".into(),
    ] {
        with(&[]).create(&pod(&spec)).assert_silent();
    }
}

#[test]
fn contradictions_deny_whatever_nodes_may_come() {
    let db = |key| format!("{{labelSelector: {{matchLabels: {{app: db}}}}, topologyKey: {key}}}");
    let torn = |near, away| {
        format!(
            "affinity: {{podAffinity: {{REQUIRED: [{}]}}, podAntiAffinity: {{REQUIRED: [{}]}}}}",
            db(near),
            db(away)
        )
    };
    let world = with(&[]).configured("otherNodesMayAppear: true");
    for (spec, message) in [
        (
            format!(
                "nodeSelector: {{disk: ssd}}, {}",
                expression("key: disk, operator: DoesNotExist")
            ),
            "disk In [ssd] and disk DoesNotExist contradict each other",
        ),
        (affinity("{}"), "an empty term matches no node"),
        (expression("key: gen, operator: Gt, values: ['1.5']"), "does not compare with an integer"),
        (torn("HOST", "HOST"), "contradicts podAntiAffinity"),
        (torn("HOST", "ZONE"), "contradicts podAntiAffinity"),
        (
            "affinity: {podAffinity: {REQUIRED: [{topologyKey: HOST}]}}".into(),
            "has no labelSelector",
        ),
        (
            format!(
                "affinity: {{podAffinity: {{REQUIRED: [{}, {{WEB, topologyKey: HOST}}]}}}}",
                db("HOST")
            ),
            "none can have app In [db] and app In [web]",
        ),
    ] {
        world.create(&pod(&spec)).assert_denied(message);
    }

    // The first of a group needs no neighbour, and a zone has room for both rules.
    world
        .create(&edited(&pod(&torn("HOST", "HOST")), "metadata: {labels: {app: db}}"))
        .assert_silent();
    with(&[]).create(&pod(&torn("ZONE", "HOST"))).assert_warned(Waits, "no matching pod nearby");
    // On a node without a zone, the anti-affinity passes.
    with(&[node("bare", "", "")])
        .create(&pod(&torn("HOST", "ZONE")))
        .assert_warned(Waits, "podAffinity");
}

#[test]
fn namespace_selectors_contradict_only_by_the_pods_own_namespace() {
    let world = with(&[
        named("Namespace", "shop", "metadata: {namespace: '', labels: {team: a}}"),
        named("Namespace", "data", "metadata: {namespace: '', labels: {team: b}}"),
    ]);
    let db = |scope| {
        format!("{{labelSelector: {{matchLabels: {{app: db}}}}, topologyKey: HOST, {scope}}}")
    };
    let judge = |near: &[&'static str], away: &[&'static str]| {
        let [near, away] = [near, away]
            .map(|scopes| scopes.iter().copied().map(db).collect::<Vec<_>>().join(", "));
        world.create(&pod(&format!(
            "affinity: {{podAffinity: {{REQUIRED: [{near}]}}, podAntiAffinity: {{REQUIRED: [{away}]}}}}"
        )))
    };
    let (own, data, any) = ("", "namespaces: [data]", "namespaceSelector: {}");
    let team_a = "namespaceSelector: {matchLabels: {team: a}}";
    let team_b = "namespaceSelector: {matchLabels: {team: b}}";

    judge(&[own, team_b], &[]).assert_denied("no namespace in common");
    judge(&[team_a, team_b], &[]).assert_denied("no namespace in common");
    judge(&[own], &[team_a]).assert_denied("contradicts");
    judge(&[any, team_b], &[team_b]).assert_denied("contradicts");
    judge(&[any, data], &[data]).assert_denied("contradicts");
    for (near, away) in
        [(&[own, team_a][..], team_b), (&[team_a], own), (&[data, team_a], own), (&[data], team_b)]
    {
        judge(near, &[away]).assert_warned(Waits, "no matching pod nearby");
    }
}

#[test]
fn what_can_pass_only_makes_a_pod_wait() {
    let on_a1 = |spec: &str| format!("nodeSelector: {{HOST: a1}}, {spec}");
    let port = "containers: [{name: app, ports: [{hostPort: 80}]}]";
    let repels_web = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: ZONE}]}}";
    let spread = "topologySpreadConstraints: [{WEB, maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Ignore}]";
    let claim = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";
    let bound = named("PersistentVolumeClaim", "data", "spec: {volumeName: disk}");
    for (extra, spec, warning) in [
        (vec![node("a1", "", "spec: {unschedulable: true}")], "", "a cordon rules out 1"),
        (
            vec![node(
                "a1",
                "",
                "spec: {taints: [{key: ebs.csi.aws.com/agent-not-ready, effect: NoExecute}]}",
            )],
            "",
            "the passing taint",
        ),
        (
            vec![other_pod("p", "db", &format!("nodeName: a1, {}", requesting("cpu: 4")))],
            &requesting("cpu: 1m"),
            "free cpu=1m",
        ),
        (
            vec![other_pod("p", "db", &format!("nodeName: a1, {port}"))],
            port,
            "the taken hostPort 80",
        ),
        (
            vec![other_pod("p", "db", &format!("nodeName: a1, {repels_web}"))],
            "",
            "other pods' podAntiAffinity",
        ),
        (vec![other_pod("p", "web", "nodeName: a1")], repels_web, "podAntiAffinity on"),
        (vec![other_pod("p", "web", "nodeName: a1")], spread, "(maxSkew 1) rules out 1"),
        (vec![], claim, "the missing claim data"),
        (
            vec![bound, named("PersistentVolume", "disk", "metadata: {labels: {ZONE: b__c}}")],
            claim,
            "the volume of claim data",
        ),
    ] {
        with(&extra).create(&pod(&on_a1(spec))).assert_warned(Waits, warning);
    }
}

#[test]
fn a_device_that_may_yet_be_reported_is_waited_for() {
    let gpu = pod(&requesting("a.io/gpu: 1"));
    for extra in [
        node("x", "", "status: {allocatable: {a.io/gpu: 0}}"),
        node("x", "", "metadata: {creationTimestamp: '2026-01-01T11:51:00Z'}"),
        named("DeviceClass", "gpus", "spec: {extendedResourceName: a.io/gpu}"),
    ] {
        with(&[extra]).create(&gpu).assert_warned(Waits, "a.io/gpu=1");
    }
    with(&[node("x", "", "metadata: {creationTimestamp: '2026-01-01T11:49:00Z'}")])
        .create(&gpu)
        .assert_denied("a.io/gpu");
    with(&[]).configured("ignoredResources: [a.io/gpu]").create(&gpu).assert_silent();
}

#[test]
fn configured_taints_pass_by_key_or_prefix() {
    let world = with(&[]).configured("passingTaints: [gp]");
    world
        .create(&pod("nodeSelector: {pool: gpu}"))
        .assert_warned(Waits, "the passing taint gpu=a100");
}

#[test]
fn blocked_by_pods_can_be_made_a_denial() {
    let lonely = pod(
        "affinity: {podAffinity: {REQUIRED: [{labelSelector: {matchLabels: {app: db}}, topologyKey: HOST}]}}",
    );
    let strict = |extra: &[Value]| with(extra).configured("checks: {blockedByPods: deny}");
    strict(&[]).create(&lonely).assert_denied("no matching pod nearby");
    let full = other_pod("db", "db", &format!("nodeName: a1, {}", requesting("cpu: 4")));
    strict(&[full])
        .create(&merged(lonely, json!({"spec": yaml(&requesting("cpu: 1"))})))
        .assert_warned(Waits, "free cpu");
}

#[test]
fn a_named_node_is_judged_by_the_kubelet_alone() {
    let world = with(&[node("evicting", "", "spec: {taints: [{key: k, effect: NoExecute}]}")]);
    world
        .create(&pod(&format!("nodeName: b2, {}", requesting("a.io/unlisted: 1"))))
        .assert_silent();
    world.create(&pod("nodeName: later")).assert_warned(Waits, "not registered");
    world
        .create(&pod("nodeName: evicting"))
        .assert_denied("its taint k:NoExecute is not tolerated");
    world
        .create(&pod("nodeName: b1, nodeSelector: {disk: ssd}"))
        .assert_denied("does not match its disk=hdd. Use node a1.");
}

#[test]
fn a_binding_is_judged_unless_a_scheduler_makes_it() {
    let world = with(&[pod("nodeSelector: {disk: ssd}")]);
    let bind = |node: &str, user: &str| {
        let binding = json!({"metadata": {"name": "web"}, "target": {"name": node}});
        let fields = json!({"kind": {"kind": "Binding"}, "subResource": "binding", "operation": "CREATE", "object": binding});
        world.review(Kind::Pod, merged(fields, json!({"userInfo": {"username": user}})))
    };
    bind("b1", "admin").assert_denied("can never run on node b1");
    bind("a1", "admin").assert_silent();
    bind("b1", "system:kube-scheduler").assert_silent();
}

#[test]
fn some_pods_are_not_for_podfit_to_place() {
    let impossible = pod("nodeSelector: {disk: tape}");
    for exemption in [
        "spec: {schedulingGates: [{name: g}]}",
        "spec: {schedulerName: volcano}",
        "metadata: {annotations: {podfit.io/placement: skip}}",
    ] {
        with(&[]).create(&edited(&impossible, exemption)).assert_not_judged();
    }
    let mirror = "metadata: {annotations: {kubernetes.io/config.mirror: x}}, spec: {nodeName: a1}";
    with(&[]).create(&edited(&impossible, mirror)).assert_silent();
    let daemon = edited(
        &impossible,
        "metadata: {ownerReferences: [{kind: DaemonSet, name: d, controller: true}]}",
    );
    with(&[]).create(&daemon).assert_warned(Waits, "disk=tape");
    World::of(&[]).create(&impossible).assert_warned(Unknown, "no nodes");
    with(&[])
        .create(&pod(&expression("key: disk, operator: Like")))
        .assert_warned(Unknown, "does not know");
}

#[test]
fn rules_without_effect_get_advice() {
    for (spec, advice) in [
        (
            "affinity: {nodeAffinity: {PREFERRED: [{weight: 1, preference: {matchExpressions: [{key: disk, operator: In, values: [sds]}]}}]}}",
            "matches no node that the pod can use. Did you mean disk=ssd?",
        ),
        (
            "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: hostname}]}}",
            "Did you mean kubernetes.io/hostname?",
        ),
        (
            "topologySpreadConstraints: [{maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: DoNotSchedule}]",
            "spreads nothing",
        ),
    ] {
        with(&[]).create(&pod(spec)).assert_warned(Fits, advice);
    }
}

#[test]
fn a_node_that_states_only_its_capacity_can_allocate_all_of_it() {
    let world = World::of(&[named("Node", "n", "status: {capacity: {cpu: 2, pods: 110}}")]);
    world.create(&pod(&requesting("cpu: 2"))).assert_silent();
    world.create(&pod(&requesting("cpu: 3"))).assert_denied("the largest has 2");
}
