use super::*;
use crate::diagnostic::Verdict::Unknown;
use crate::engine::Engine;
use crate::kinds::Kind;

/// The one node has room for five default pods.
fn busy(objects: &[Value]) -> World {
    let big = edited(
        &pod(&format!("nodeName: n, {}", requesting("cpu: 3500m"))),
        "metadata: {name: big, labels: {app: big}}",
    );
    world(&[&[big], objects].concat(), "")
}

fn replica(spec: &str) -> Value {
    edited(
        &pod(spec),
        "metadata: {name: '', generateName: web-, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]}",
    )
}

#[test]
fn a_default_is_left_out_unless_all_missing_replicas_fit_with_it() {
    assert!(has_cpu(&busy(&[workload("ReplicaSet", 5, "")]), &replica("")));
    let world = busy(&[workload("ReplicaSet", 6, "")]);
    let (patched, _) = mutate(&world, &replica(""));
    assert_eq!(patched["spec"]["containers"][0]["resources"], yaml("requests: {memory: 128Mi}"));
    assert!(
        patched["metadata"]["annotations"].to_string().contains("left out requests.cpu (no-room)")
    );
    assert_eq!(mutate(&world, &patched).1, 0);
    let placed = edited(&replica("nodeName: n"), "metadata: {name: web-first}");
    assert!(has_cpu(&busy(&[workload("ReplicaSet", 6, ""), placed]), &replica("")));
}

#[test]
fn replicas_that_need_a_node_each_need_room_on_each() {
    let apart = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}";
    let full = edited(
        &pod(&format!("nodeName: m, {}", requesting("cpu: 4"))),
        "metadata: {name: full, labels: {app: full}}",
    );
    let with = |replicas| {
        busy(&[node("m", "", ""), full.clone(), workload("ReplicaSet", replicas, apart)])
    };
    assert_eq!([1, 2].map(|replicas| has_cpu(&with(replicas), &replica(apart))), [true, false]);
}

#[test]
fn pods_on_their_way_take_room_and_stuck_ones_do_not() {
    let queued = edited(&pod(&requesting("cpu: 450m")), "metadata: {name: queued}");
    assert!(!has_cpu(&busy(std::slice::from_ref(&queued)), &pod("")));
    let particular = |spec| {
        edited(&pod(&format!("{spec}, {}", requesting("cpu: 100m"))), "metadata: {name: queued}")
    };
    let beside =
        |spec| busy(&[node("m", "", "status: {allocatable: {cpu: 100m}}"), particular(spec)]);
    assert_eq!(
        ["priority: 0", "nodeSelector: {HOST: m}"].map(|spec| has_cpu(&beside(spec), &pod(""))),
        [true, false]
    );
    let stuck = edited(&queued, "status: {conditions: [{type: PodScheduled, status: 'False'}]}");
    assert!(has_cpu(&busy(std::slice::from_ref(&stuck)), &pod("")));
    assert!(!has_cpu(&busy(&[edited(&stuck, "status: {nominatedNodeName: n}")]), &pod("")));
}

#[test]
fn a_pod_of_the_same_burst_must_not_take_the_last_place() {
    let small = node("m", "", "status: {allocatable: {cpu: 200m}}");
    let queued = |cpu| edited(&pod(&requesting(cpu)), "metadata: {name: queued}");
    let beside = |cpu| has_cpu(&busy(&[small.clone(), queued(cpu)]), &pod(""));
    assert_eq!(["cpu: 100m", "cpu: 200m"].map(beside), [true, false]);

    // Another bare pod may take the only node with room, and repel this one.
    let apart = pod("affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}");
    let too_small = node("m", "", "status: {allocatable: {cpu: 50m}}");
    let filler = edited(
        &pod(&format!("nodeName: m, {}", requesting("cpu: 200m"))),
        "metadata: {name: filler, labels: {app: filler}}",
    );
    let others = [vec![small.clone()], vec![small, filler], vec![too_small]];
    assert_eq!(others.map(|other| has_cpu(&busy(&other), &apart)), [true, false, false]);
}

#[test]
fn a_burst_that_the_watch_has_not_shown_gets_only_the_room_that_there_is() {
    let mut world = busy(&[]);
    let gets_cpu = |world: &World, later| {
        let engine = Engine { reserves: true, now: world.engine().now + later, ..world.engine() };
        let pod = serde_json::from_value(replica("")).unwrap();
        engine.mutate(&"shop".into(), &pod).unwrap().left_out.is_empty()
    };
    assert!(gets_cpu(&world, 0));
    // Once seen, a pod does not count twice.
    world.add(&edited(&replica(&requesting("cpu: 100m")), "metadata: {name: web-x7k2p}"));
    assert_eq!([0; 5].map(|later| gets_cpu(&world, later)), [true, true, true, true, false]);
    assert!(gets_cpu(&world, 11));
}

#[test]
fn waiting_for_something_else_costs_no_default_where_room_is_plenty() {
    let cordoned = world(&[node("n", "", "spec: {unschedulable: true}")], "");
    assert!(has_cpu(&cordoned, &pod("")));
    assert!(has_cpu(&busy(&[]), &pod("volumes: [{persistentVolumeClaim: {claimName: unseen}}]")));
}

#[test]
fn pods_that_podfit_does_not_place_and_a_stale_view_are_no_excuse() {
    let full = edited(
        &pod(&format!("nodeName: n, {}", requesting("cpu: 500m"))),
        "metadata: {name: last}",
    );
    for spec in ["schedulerName: volcano", "schedulingGates: [{name: queue}]"] {
        assert!(!has_cpu(&busy(std::slice::from_ref(&full)), &pod(spec)), "{spec}");
    }
    let mut stale = world(&[], "");
    stale.cluster.set_stale(Kind::Pod, true);
    assert!(
        mutate(&stale, &pod("")).0["metadata"].to_string().contains("requests.memory (stale-view)")
    );
}

#[test]
fn a_default_brings_no_pod_under_a_quota_that_it_escapes() {
    let scoped = [quota("hard: {pods: 10}, scopes: [NotBestEffort]")];
    assert!(
        mutate(&world(&scoped, ""), &pod("")).0["metadata"]
            .to_string()
            .contains("requests.cpu (quota)")
    );
    assert!(has_cpu(
        &world(&scoped, "defaults: [{requests: {cpu: 100m}, whenFull: keep}]"),
        &pod("")
    ));
    assert!(has_cpu(&world(&scoped, ""), &pod(&requesting("memory: 1Gi"))));
    let scratch = world(
        &[quota("hard: {requests.ephemeral-storage: 9Gi}")],
        "defaults: [{requests: {cpu: 100m, ephemeral-storage: 1Gi}}]",
    );
    assert_eq!(
        mutate(&scratch, &pod("")).0["spec"]["containers"][0]["resources"],
        yaml("requests: {cpu: 100m}")
    );
}

#[test]
fn a_workload_is_not_blamed_for_defaults_that_its_pods_will_not_get() {
    busy(&[]).create(&workload("Deployment", 60, "")).assert_silent();
    world(&[], "").create(&workload("Deployment", 40, "")).assert_silent();
    world(&[], "defaults: [{requests: {cpu: 100m}, whenFull: keep}]")
        .create(&workload("Deployment", 60, ""))
        .assert_denied("podfit's defaults");
}

#[test]
fn the_annotation_is_left_out_rather_than_pass_the_limit() {
    let mutation = world(&[], "")
        .engine()
        .mutate(&"shop".into(), &serde_json::from_value(pod("")).unwrap())
        .unwrap();
    let mut patched = pod("");
    json_patch::patch(&mut patched, &mutation.patch).unwrap();
    let own = "podfit.io/injected".len()
        + patched["metadata"]["annotations"]["podfit.io/injected"].as_str().unwrap().len();
    for (used, is_annotated) in [((256 << 10) - own, true), ((256 << 10) - own + 1, false)] {
        let mut fitted = mutation.clone();
        fitted.fit_annotation(used);
        let text = fitted.patch.to_string();
        assert_eq!((text.contains("injected"), text.contains("/resources")), (is_annotated, true));
    }
}

#[test]
fn an_empty_pod_level_resources_follows_the_clusters_version() {
    let pinned =
        "resources: {}, containers: [{name: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]";
    let on = |version: &str| {
        let node = node("n", "", &format!("status: {{nodeInfo: {{kubeletVersion: {version}}}}}"));
        world(&[node, quota("hard: {pods: 0}, scopes: [BestEffort]")], "")
    };
    for (version, class) in [("v1.36.1", "best-effort"), ("v1.37.0-gke.1", "guaranteed")] {
        assert_eq!(mutate(&on(version), &pod(pinned)).0["spec"]["tolerations"][0]["value"], class);
    }
    let deployment = workload("Deployment", 1, pinned);
    on("v1.33.0").create(&deployment).assert_denied("exceeded quota");
    on("v1.35.0").create(&deployment).assert_warned(Unknown, "depending on the defaults");
    on("v1.37.0").create(&deployment).assert_silent();
    on("v1.36.1").create(&edited(&pod(pinned), "status: {qosClass: Guaranteed}")).assert_silent();
}

#[test]
fn since_1_37_the_pod_gets_a_limit_that_every_container_has() {
    let spec =
        "resources: {requests: {cpu: 3}}, containers: [{name: app, resources: {limits: {cpu: 1}}}]";
    let on = |version: &str| {
        let node = node("n", "", &format!("status: {{nodeInfo: {{kubeletVersion: {version}}}}}"));
        world(&[node, quota("hard: {limits.cpu: 2}")], "").create(&workload("StatefulSet", 1, spec))
    };
    on("v1.33.0").assert_silent();
    on("v1.37.0").assert_denied("limits.cpu=3");
}
