use serde_json::Value;

use crate::diagnostic::Verdict::{Unknown, Waits};
use crate::kinds::Kind;
use crate::testing::*;

const OWN: &str = "resourceClaims: [{name: c, resourceClaimTemplateName: wanted}]";
const SHARED: &str = "resourceClaims: [{name: c, resourceClaimName: wanted}]";
const ONE: &str = "requests: [{name: r, exactly: {deviceClassName: gpus}}]";

/// Each device is its model, and its place is its name.
fn slice(node: &str, models: &[&str]) -> Value {
    let device =
        |(at, model)| format!("{{name: d{at}, attributes: {{model: {{string: {model}}}}}}}");
    let devices: Vec<_> = models.iter().enumerate().map(device).collect();
    let pool = format!("pool: {{name: {node}, generation: 1, resourceSliceCount: 1}}");
    let spec =
        format!("driver: gpu.io, nodeName: {node}, {pool}, devices: [{}]", devices.join(", "));
    named("ResourceSlice", node, &format!("spec: {{{spec}}}"))
}

/// Node `a` has a small and a large device, and `b` a large one. The template and the claim ask for `devices`.
fn world(devices: &str, more: &[Value]) -> World {
    let base = [
        node("a", "", ""),
        node("b", "", ""),
        slice("a", &["small", "large"]),
        slice("b", &["large"]),
        named("DeviceClass", "gpus", "spec: {extendedResourceName: gpu.io/card}"),
        named(
            "ResourceClaimTemplate",
            "wanted",
            &format!("spec: {{spec: {{devices: {{{devices}}}}}}}"),
        ),
        named("ResourceClaim", "wanted", &format!("spec: {{devices: {{{devices}}}}}")),
    ];
    World::of(&[&base, more].concat())
}

fn selecting(expression: &str) -> String {
    let expression = expression.replace("OWN", "device.attributes['gpu.io']");
    ONE.replace("gpus", &format!(r#"gpus, selectors: [{{cel: {{expression: "{expression}"}}}}]"#))
}

fn replicas(count: i32, spec: &str) -> Value {
    workload("ReplicaSet", count, spec)
}

/// A claim of `pod` that has a device of `node`.
fn allocated(pod: &str, node: &str, device: &str) -> Value {
    let owner = format!("ownerReferences: [{{kind: Pod, name: {pod}, controller: true}}]");
    let results = format!("results: [{{driver: gpu.io, pool: {node}, device: {device}}}]");
    let entries =
        format!("metadata: {{{owner}}}, status: {{allocation: {{devices: {{{results}}}}}}}");
    named("ResourceClaim", &format!("{pod}-c"), &entries)
}

#[test]
fn each_replica_takes_devices_of_its_own_from_a_template_and_all_share_a_claim() {
    world(ONE, &[]).create(&replicas(3, OWN)).assert_silent();
    world(ONE, &[]).create(&replicas(4, OWN)).assert_warned(Waits, "only 3 of 4");
    world(ONE, &[allocated("x", "b", "d0")])
        .create(&replicas(3, OWN))
        .assert_warned(Waits, "only 2 of 3");
    world(ONE, &[]).create(&replicas(9, SHARED)).assert_silent();
    let heavy = replicas(2, &format!("{SHARED}, {}", requesting("cpu: 3")));
    world(ONE, &[])
        .create(&heavy)
        .assert_warned(Waits, "the devices that ResourceClaim wanted has");
}

#[test]
fn a_rollout_gets_the_devices_that_its_old_pods_give_up() {
    let with = |strategy: &str| {
        let old =
            edited(&workload("Deployment", 3, OWN), &format!("spec: {{strategy: {{{strategy}}}}}"));
        let held = [("a", "d0"), ("a", "d1"), ("b", "d0")].into_iter().enumerate();
        let held =
            held.map(|(at, (node, device))| allocated(&format!("web-v1-{at}"), node, device));
        let objects: Vec<_> = held.chain(running(&old, &["a", "a", "b"])).collect();
        world(ONE, &objects).update(&old, &edited(&old, super::NEW_IMAGE))
    };
    with("rollingUpdate: {maxUnavailable: 1}").assert_silent();
    with("").assert_warned(Waits, "a lack of free devices");
}

#[test]
fn selectors_alternatives_and_constraints_decide() {
    let two = ONE.replace("gpus", "gpus, count: 2");
    let either = "requests: [{name: r, firstAvailable: [{name: x, deviceClassName: gpus, count: 3}, {name: y, deviceClassName: gpus}]}]";
    let both = "requests: [{name: r, exactly: {deviceClassName: gpus}}, {name: s, exactly: {deviceClassName: gpus,
        selectors: [{cel: {expression: \"device.attributes['gpu.io'].model == 'small'\"}}]}}]";
    for (devices, fitting) in [
        (selecting("OWN.model == 'large'"), 2),
        (selecting("OWN.model == 'huge'"), 0),
        (two.clone(), 1),
        (format!("{two}, constraints: [{{matchAttribute: gpu.io/model}}]"), 0),
        (format!("{two}, constraints: [{{distinctAttribute: gpu.io/model}}]"), 1),
        (ONE.replace("gpus", "gpus, allocationMode: All"), 2),
        (either.into(), 3),
        (both.into(), 1),
    ] {
        let world = world(&devices, &[]);
        if fitting > 0 {
            world.create(&replicas(fitting, OWN)).assert_silent();
        }
        world.create(&replicas(fitting + 1, OWN)).assert_warned(Waits, "devices for");
    }
}

#[test]
fn taints_and_pools_take_devices_away() {
    let rule = "spec: {deviceSelector: {pool: a}, taint: {key: worn, effect: NoSchedule}}";
    let rule = [named("DeviceTaintRule", "worn", rule)];
    world(ONE, &rule).create(&replicas(2, OWN)).assert_warned(Waits, "only 1 of 2");
    let tolerant = ONE.replace("gpus", "gpus, tolerations: [{key: worn, operator: Exists}]");
    world(&tolerant, &rule).create(&replicas(3, OWN)).assert_silent();

    let newer =
        edited(&slice("a", &["small"]), "metadata: {name: a2}, spec: {pool: {generation: 2}}");
    world(ONE, &[newer]).create(&replicas(3, OWN)).assert_warned(Waits, "only 2 of 3");
    let partial = edited(&slice("a", &["small"]), "spec: {pool: {resourceSliceCount: 2}}");
    world(ONE, &[partial]).create(&replicas(2, OWN)).assert_warned(Waits, "only 1 of 2");
}

#[test]
fn a_class_supplies_an_extended_resource_on_the_nodes_that_list_none() {
    let card = requesting("gpu.io/card: 1");
    world(ONE, &[]).create(&replicas(3, &card)).assert_silent();
    world(ONE, &[]).create(&replicas(4, &card)).assert_warned(Waits, "the request for gpu.io/card");
    let listed = node("c", "", "status: {allocatable: {gpu.io/card: 1}}");
    world(ONE, &[listed]).create(&replicas(4, &card)).assert_silent();
}

#[test]
fn preemption_frees_no_device() {
    let low = edited(&pod("nodeName: a, priority: 0"), "metadata: {name: low}");
    let objects = [low, allocated("low", "a", "d0"), named("PriorityClass", "high", "value: 9")];
    let urgent = pod(&format!("{OWN}, priority: 9"));
    let decision = world(&selecting("OWN.model == 'small'"), &objects).create(&urgent);
    decision.assert_warned(Waits, "cannot be scheduled yet");
}

#[test]
fn what_stops_the_scheduler_waits_and_what_is_not_modelled_is_unknown() {
    let partition =
        edited(&slice("b", &[]), "spec: {devices: [{name: d0, consumesCounters: [{}]}]}");
    let quota = "spec: {hard: {gpus.deviceclass.resource.k8s.io/devices: 0}},
        status: {hard: {gpus.deviceclass.resource.k8s.io/devices: 0}, used: {gpus.deviceclass.resource.k8s.io/devices: 0}}";
    let one_or_all = "requests: [{name: r, firstAvailable: [{name: x, deviceClassName: gpus},
        {name: y, deviceClassName: gpus, allocationMode: All}]}]";
    for (devices, more, verdict, words) in [
        (one_or_all.into(), vec![], Unknown, "All in a later alternative"),
        (ONE.replace("gpus", "gpu"), vec![], Waits, "DeviceClass gpu does not exist"),
        (selecting("OWN.modell == 'large'"), vec![], Waits, "reads modell, which device d0"),
        (ONE.into(), vec![named("ResourceQuota", "team", quota)], Waits, "room in quota team"),
        (selecting("isURL(OWN.model)"), vec![], Unknown, "one of its CEL expressions"),
        (ONE.replace("gpus", "gpus, capacity: {}"), vec![], Unknown, "consumable capacity"),
        (ONE.into(), vec![partition], Unknown, "partitionable devices"),
    ] {
        world(&devices, &more).create(&pod(OWN)).assert_warned(verdict, words);
    }
    let absent = pod(&OWN.replace("wanted", "wantde"));
    world(ONE, &[]).create(&absent).assert_warned(Waits, "did you mean wanted?");
    let assigned = pod(&format!("{OWN}, nodeName: a"));
    world(ONE, &[]).create(&assigned).assert_warned(Waits, "only the scheduler finds devices");
}

#[test]
fn without_the_api_or_the_right_to_it_nothing_is_warned_about() {
    World::of(&[node("a", "", "")]).create(&pod(OWN)).assert_not_judged();
    let mut world = world(&selecting("false"), &[]);
    world.cluster.set_unlisted(Kind::ResourceClaim, true);
    world.create(&pod(OWN)).assert_not_judged();
}

#[test]
fn a_pod_of_a_group_is_not_judged() {
    for group in ["schedulingGroup: {podGroupName: g}", "workloadRef: {name: w}"] {
        super::one_node()
            .create(&pod(&format!("{group}, {}", super::IMPOSSIBLE)))
            .assert_not_judged();
    }
}
