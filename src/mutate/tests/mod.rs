mod room;
mod scoped;
mod steering;
mod updates;

use serde_json::{Value, json};

use crate::testing::*;

fn world(objects: &[Value], config: &str) -> World {
    World::of(&[&[node("n", "", "")], objects].concat()).configured(config)
}

/// The pod after podfit's patch, and how many operations that had.
fn mutate(world: &World, pod: &Value) -> (Value, usize) {
    let patch = world
        .engine()
        .mutate(&"shop".into(), &serde_json::from_value(pod.clone()).unwrap())
        .unwrap()
        .patch;
    let mut patched = pod.clone();
    json_patch::patch(&mut patched, &patch)
        .unwrap_or_else(|error| panic!("{error}: {patch} on {pod}"));
    (patched, patch.len())
}

fn has_cpu(world: &World, pod: &Value) -> bool {
    mutate(world, pod).0["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "100m"
}

/// The annotation that lists what was added and left out.
fn note(world: &World, pod: &Value) -> String {
    mutate(world, pod).0["metadata"]["annotations"]["podfit.io/injected"].to_string()
}

fn range(item: &str) -> Value {
    named("LimitRange", "limits", &format!("spec: {{limits: [{{{item}}}]}}"))
}

fn quota(spec: &str) -> Value {
    named("ResourceQuota", "team", &format!("spec: {{{spec}}}"))
}

#[test]
fn own_values_come_first_then_the_limit_range_then_podfit() {
    const ALWAYS: &str =
        "defaults: [{requests: {cpu: 100m}, limits: {cpu: 1}, injectLimits: always}]";
    const SHIPPED: &str = "requests: {cpu: 100m, memory: 128Mi}";
    for (objects, config, own, expected) in [
        (vec![], "", "", SHIPPED),
        (vec![], "", "limits: {cpu: '2'}", "requests: {memory: 128Mi}, limits: {cpu: '2'}"),
        (vec![], ALWAYS, "", "requests: {cpu: 100m}, limits: {cpu: '1'}"),
        (vec![], ALWAYS, "requests: {cpu: '3'}", "requests: {cpu: '3'}, limits: {cpu: '3'}"),
        (
            vec![range("type: Container, min: {cpu: 1m}, max: {cpu: 2}")],
            "",
            "",
            "requests: {cpu: '2', memory: 128Mi}, limits: {cpu: '2'}",
        ),
        (
            vec![range("type: Container, maxLimitRequestRatio: {cpu: 4}")],
            "",
            "",
            &format!("{SHIPPED}, limits: {{cpu: 400m}}"),
        ),
        (
            vec![range("type: Pod, max: {cpu: 50m}")],
            "",
            "",
            "requests: {cpu: 50m, memory: 128Mi}, limits: {cpu: 50m}",
        ),
        (
            vec![range("type: Pod, min: {cpu: 300m}")],
            "",
            "",
            "requests: {cpu: 300m, memory: 128Mi}",
        ),
        (
            vec![quota("hard: {limits.memory: 9Gi}")],
            "",
            "",
            &format!("{SHIPPED}, limits: {{memory: 1Gi}}"),
        ),
        (vec![quota("hard: {pods: 0}, scopes: [NotBestEffort]")], "", "", ""),
        (
            vec![node("n", "", "status: {allocatable: {memory: 64Mi}}")],
            "",
            "",
            "requests: {cpu: 100m}",
        ),
        (
            vec![],
            "defaults: [{namespaceSelector: {matchLabels: {a: b}}, requests: {cpu: 1}}, {requests: {cpu: 2}}]",
            "",
            "requests: {cpu: '2'}",
        ),
    ] {
        let pod = pod(&format!("containers: [{{name: app, resources: {{{own}}}}}]"));
        let (patched, _) = mutate(&world(&objects, config), &pod);
        assert_eq!(
            patched["spec"]["containers"][0]["resources"],
            yaml(expected),
            "{objects:?} {config} {own}"
        );
    }
}

#[test]
fn some_pods_get_no_container_defaults() {
    let world = world(&[range("type: Container, default: {cpu: 1}")], "");
    let (patched, _) = mutate(&world, &pod("resources: {limits: {cpu: 1}}"));
    assert_eq!(patched["spec"]["containers"], json!([{"name": "app"}]));
    for annotation in ["podfit.io/defaults: skip", "kubernetes.io/config.mirror: x"] {
        let pod = edited(&pod(""), &format!("metadata: {{annotations: {{{annotation}}}}}"));
        assert_eq!(mutate(&world, &pod).1, 0);
    }
}

#[test]
fn tolerations_follow_the_class_also_when_a_sidecar_changes_it() {
    let world = world(
        &[],
        "tolerations: {burstable: [{key: slow}], guaranteed: [{key: fast},
            {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 900}]}",
    );
    let stock = yaml(
        "key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300",
    );
    let pinned = pod("containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]");
    let (mut first, _) =
        mutate(&world, &merged(pinned.clone(), json!({"spec": {"tolerations": [stock]}})));
    assert_eq!(
        first["spec"]["tolerations"],
        json!([edited(&stock, "tolerationSeconds: 900"), {"key": "fast"}])
    );

    first["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "proxy"}));
    let (second, _) = mutate(&world, &first);
    assert_eq!(second["spec"]["tolerations"], json!([stock, {"key": "slow"}]));
    assert_eq!(
        second["metadata"]["annotations"]["podfit.io/injected"],
        "toleration slow, proxy requests.cpu=100m, proxy requests.memory=128Mi"
    );

    assert_eq!(mutate(&world, &edited(&pinned, "spec: {tolerations: [{operator: Exists}]}")).1, 0);
}

#[test]
fn a_pod_stays_within_its_namespaces_allow_list_of_tolerations() {
    let allowing = |list: Value| {
        let annotations =
            json!({"scheduler.alpha.kubernetes.io/tolerationsWhitelist": list.to_string()});
        let namespace = merged(
            named("Namespace", "shop", ""),
            json!({"metadata": {"annotations": annotations}}),
        );
        mutate(&world(&[namespace], ""), &pod("")).0
    };
    let pressure =
        yaml("key: node.kubernetes.io/memory-pressure, operator: Exists, effect: NoSchedule");
    let class = yaml("key: podfit.io/qos, operator: Equal, value: burstable, effect: NoSchedule");
    assert_eq!(allowing(json!([pressure]))["spec"]["tolerations"], Value::Null);
    assert_eq!(allowing(json!([class, pressure]))["spec"]["tolerations"], json!([class]));
    // With a request, the plugin would add the toleration for memory pressure, and refuse it.
    assert_eq!(allowing(json!([class]))["spec"], pod("")["spec"]);
}

fn some(rng: &mut fastrand::Rng, entries: &[&str]) -> String {
    entries.iter().filter(|_| rng.u8(..3) == 0).copied().collect::<Vec<_>>().join(", ")
}

fn random_pod(rng: &mut fastrand::Rng) -> Value {
    let container = |rng: &mut fastrand::Rng, name: &str| {
        let cpu = pick(rng, &["cpu: 0", "cpu: 50m", "cpu: 700m", "cpu: 3950m"]);
        let (requests, limits) =
            (some(rng, &[cpu, "memory: 64Mi"]), some(rng, &["cpu: 4", "memory: 200Mi"]));
        let full = format!(
            "resources: {{requests: {{{requests}}}, limits: {{{limits}}}, claims: [{{name: c}}]}}"
        );
        let resources = pick(
            rng,
            &[
                "",
                "resources: null",
                "resources: {}",
                "resources: {requests: null}",
                &full,
                &full,
                &full,
            ],
        );
        format!("{{name: '{name}', future: kept, {resources}}}")
    };
    let (app, second, init) =
        (container(rng, "a/b~c"), container(rng, "second"), container(rng, "init"));
    let sidecar = init.replace("future", "restartPolicy: Always, future");
    let (second, init) = (pick(rng, &["", &second]), pick(rng, &["", "", &init, &sidecar]));
    let tolerations = pick(
        rng,
        &[
            "",
            "tolerations: null",
            "tolerations: []",
            "tolerations: [{key: podfit.io/qos, operator: Exists}]",
        ],
    );
    let pod =
        pod(&format!("containers: [{app}, {second}], initContainers: [{init}], {tolerations}"));
    edited(
        &pod,
        pick(rng, &["", "metadata: {annotations: null}", "metadata: {annotations: {other: kept}}"]),
    )
}

/// Whether `after` has all that `before` had.
fn keeps(before: &Value, after: &Value) -> bool {
    match before {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(key, value)| keeps(value, &after[key])),
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| keeps(item, &after[at])),
        _ => before == after,
    }
}

#[test]
fn the_patch_applies_loses_nothing_is_idempotent_and_never_does_harm() {
    let mut acceptable = 0;
    for seed in seeds(1200) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let container = some(
            rng,
            &[
                "min: {memory: 32Mi}",
                "defaultRequest: {cpu: 20m}",
                "maxLimitRequestRatio: {cpu: 8}",
            ],
        );
        let whole = some(
            rng,
            &["min: {cpu: 120m}", "max: {memory: 300Mi}", "maxLimitRequestRatio: {memory: 4}"],
        );
        let hard = some(
            rng,
            &["cpu: 800m", "limits.memory: 1Gi", "requests.ephemeral-storage: 1Gi", "pods: 0"],
        );
        let scope = pick(rng, &["", "NotBestEffort", "NotBestEffort", "Terminating"]);
        let objects = [
            named(
                "LimitRange",
                "l",
                &format!("spec: {{limits: [{{type: Container, {container}}}]}}"),
            ),
            range(&format!("type: Pod, {whole}")),
            quota(&format!("hard: {{{hard}}}, scopes: [{scope}]")),
        ];
        let objects: Vec<Value> = objects.into_iter().filter(|_| rng.bool()).collect();
        let requests =
            pick(rng, &["cpu: 100m, memory: 128Mi", "cpu: 100m, ephemeral-storage: 1Gi", ""]);
        let inject = pick(rng, &["always", "whenRequired"]);
        let config = format!(
            "defaults: [{{requests: {{{requests}}}, limits: {{cpu: 1, memory: 1Gi}}, injectLimits: {inject}}}]"
        );
        let (world, pod) = (world(&objects, &config), random_pod(rng));

        let (patched, _) = mutate(&world, &pod);
        let case = format!("seed {seed}: {config} {} {pod} became {patched}", json!(objects));
        assert!(keeps(&pod, &patched), "{case}");
        assert_eq!(mutate(&world, &patched), (patched.clone(), 0), "{case}");
        if !world.create(&pod).is_denied() {
            acceptable += 1;
            assert_eq!(world.create(&patched).denial(), None, "{case}");
        }
    }
    assert!(acceptable > 300, "{acceptable}");
}

#[test]
fn a_pod_that_has_one_node_gets_no_default_for_which_that_node_lacks_room() {
    let busy = edited(
        &pod(&format!("nodeName: n, {}", requesting("cpu: 3950m"))),
        "metadata: {name: busy}",
    );
    let daemon =
        edited(&pod(""), "metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}");
    let by_field = "affinity: {nodeAffinity: {REQUIRED: {nodeSelectorTerms:
        [{matchFields: [{key: metadata.name, operator: In, values: [n]}]}]}}}";
    let cordoned = world(&[busy, node("n", "", "spec: {unschedulable: true}")], "");
    for pinned in [pod("nodeName: n"), pod("nodeSelector: {HOST: n}"), pod(by_field), daemon] {
        let (patched, _) = mutate(&cordoned, &pinned);
        assert_eq!(
            patched["spec"]["containers"][0]["resources"],
            yaml("requests: {memory: 128Mi}")
        );
    }
    let keeping = cordoned.configured("defaults: [{requests: {cpu: 100m}, whenFull: keep}]");
    assert_eq!([&pod(""), &pod("nodeName: n")].map(|pod| has_cpu(&keeping, pod)), [true, false]);
}

#[test]
fn an_earlier_default_makes_way_for_an_injected_sidecar() {
    let world = world(&[range("type: Pod, max: {cpu: 1}")], "");
    let (mut first, _) = mutate(&world, &pod(""));
    assert_eq!(first["spec"]["containers"][0]["resources"]["limits"]["cpu"], "1");
    let sidecar = yaml("name: proxy, resources: {requests: {cpu: 500m}, limits: {cpu: 500m}}");
    first["spec"]["containers"].as_array_mut().unwrap().push(sidecar);

    let (second, _) = mutate(&world, &first);
    world.create(&second).assert_silent();
    assert!(!second["metadata"]["annotations"].to_string().contains("limits.cpu"));
    assert_eq!(mutate(&world, &second).1, 0);
}

#[test]
fn a_limit_range_that_may_be_gone_gives_no_defaults() {
    let mut world = world(&[range("type: Container, default: {cpu: 500m}")], "");
    world.cluster.set_stale(crate::kinds::Kind::LimitRange, true);
    let (patched, _) = mutate(&world, &pod(&requesting("cpu: 700m")));
    assert_eq!(patched["spec"]["containers"][0]["resources"]["limits"], Value::Null);
}

#[test]
fn an_earlier_default_shrinks_under_a_limit_that_another_webhook_sets() {
    let world = world(&[], "");
    let (mut first, _) = mutate(&world, &pod(""));
    first["spec"]["containers"][0]["resources"]["limits"] = yaml("memory: 64Mi");
    let (second, _) = mutate(&world, &first);
    assert_eq!(
        second["spec"]["containers"][0]["resources"]["requests"],
        yaml("cpu: 100m, memory: 64Mi")
    );
    world.create(&second).assert_silent();
}

#[test]
fn a_limit_range_default_that_another_webhook_took_out_stays_out() {
    let always = "defaults: [{limits: {cpu: 1}, injectLimits: always}]";
    let world = world(&[range("type: Container, default: {cpu: 500m}")], always);
    let note = "kubernetes.io/limit-ranger: 'LimitRanger plugin set: cpu limit for container app'";
    let mut unlimited =
        edited(&pod(&requesting("cpu: 700m")), &format!("metadata: {{annotations: {{{note}}}}}"));
    world.create(&unlimited).assert_silent();

    unlimited["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "proxy"}));
    let (patched, _) = mutate(&world, &unlimited);
    let limits = |at: usize| &patched["spec"]["containers"][at]["resources"]["limits"];
    assert_eq!([limits(0), limits(1)], [&Value::Null, &yaml("cpu: 500m")]);
}

#[test]
fn an_allow_list_does_not_hide_other_harm() {
    let list = r#"scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"key": "team"}]'"#;
    let namespace = named("Namespace", "shop", &format!("metadata: {{annotations: {{{list}}}}}"));
    let world = world(&[namespace], "");
    let full = pod("containers: [{name: app, resources: {requests: {cpu: 4}}}, {name: second}]");
    world.create(&mutate(&world, &full).0).assert_silent();
}
