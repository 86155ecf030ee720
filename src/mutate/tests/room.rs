use super::*;
use crate::checks::Scope;
use crate::diagnostic::Verdict::Unknown;
use crate::engine::Engine;
use crate::kinds::Kind;
use crate::kinds::resource_quota::ResourceQuota;
use crate::mutate::{AssumedPods, Siblings, on_create};
use crate::schedule::Context;

/// A pod that takes `cpu` on `node`.
fn neighbour(node: &str, cpu: &str) -> Value {
    let spec = format!("nodeName: {node}, {}", requesting(&format!("cpu: {cpu}")));
    edited(&pod(&spec), &format!("metadata: {{name: on-{node}, labels: {{app: other}}}}"))
}

/// The one node has room for five default pods before its last fifth.
fn busy(objects: &[Value]) -> World {
    world(&[&[neighbour("n", "2700m")], objects].concat(), "")
}

fn pod_of(kind: &str, spec: &str) -> Value {
    let owners = format!("ownerReferences: [{{kind: {kind}, name: web, controller: true}}]");
    edited(&pod(spec), &format!("metadata: {{name: '', generateName: web-, {owners}}}"))
}

fn replica(spec: &str) -> Value {
    pod_of("ReplicaSet", spec)
}

#[test]
fn defaults_stop_at_the_last_fifth_of_each_resource() {
    let beside = |cpu| world(&[neighbour("n", cpu)], "");
    assert!(has_cpu(&beside("3100m"), &pod("")));
    let (patched, _) = mutate(&beside("3101m"), &pod(""));
    assert_eq!(patched["spec"]["containers"][0]["resources"], yaml("requests: {memory: 128Mi}"));
    assert!(note(&beside("3101m"), &pod("")).contains("left out requests.cpu (no-room)"));
    assert_eq!(mutate(&beside("3101m"), &patched).1, 0);

    let keeping = beside("3101m").configured("defaults: [{requests: {cpu: 100m}, whenFull: keep}]");
    assert!(has_cpu(&keeping, &pod("")) && has_cpu(&keeping, &pod("nodeName: n")));
}

#[test]
fn the_fifth_is_that_of_the_nodes_open_to_the_pod() {
    let beside = |other: &str| world(&[neighbour("n", "3500m"), node("m", "", other)], "");
    assert!(has_cpu(&beside(""), &pod("")));
    assert!(!has_cpu(&beside(""), &pod("nodeSelector: {HOST: n}")));
    for closed in [
        "spec: {unschedulable: true}",
        "spec: {taints: [{key: gpu, effect: NoSchedule}]}",
        "spec: {taints: [{key: node.kubernetes.io/memory-pressure, effect: NoSchedule}]}",
    ] {
        assert!(!has_cpu(&beside(closed), &pod("")), "{closed}");
    }
}

#[test]
fn all_missing_pods_of_the_owner_must_fit_above_the_fifth() {
    for (kind, count) in [("ReplicaSet", "replicas"), ("Job", "parallelism")] {
        let owner = |pods| edited(&workload(kind, 1, ""), &format!("spec: {{{count}: {pods}}}"));
        let gets_cpu = |objects: &[Value]| has_cpu(&busy(objects), &pod_of(kind, ""));
        assert_eq!([5, 6].map(|pods| gets_cpu(&[owner(pods)])), [true, false], "{kind}");

        // A sibling that exists counts with what it asks for, whether it has a node or not.
        for (spec, expected) in [
            ("nodeName: n", true),
            ("", true),
            (&requesting("cpu: 100m"), false),
            (&format!("nodeName: n, {}", requesting("cpu: 100m")), false),
        ] {
            let sibling = edited(&pod_of(kind, spec), "metadata: {name: web-first}");
            assert_eq!(gets_cpu(&[owner(6), sibling]), expected, "{kind} {spec}");
        }
    }
    let ending = "spec: {parallelism: 50, completions: 50}, status: {succeeded: 45}";
    assert!(has_cpu(&busy(&[edited(&workload("Job", 1, ""), ending)]), &pod_of("Job", "")));
}

#[test]
fn a_job_is_predicted_with_the_defaults_that_its_pods_will_get() {
    let job = edited(&workload("Job", 1, ""), "spec: {parallelism: 50, completionMode: Indexed}");
    busy(&[]).create(&job).assert_silent();
}

#[test]
fn each_pod_of_a_daemon_set_needs_room_only_for_itself() {
    let others = (0..9).map(|at| {
        edited(
            &pod_of("DaemonSet", &requesting("cpu: 100m")),
            &format!("metadata: {{name: d{at}}}"),
        )
    });
    assert!(has_cpu(&busy(&others.collect::<Vec<_>>()), &pod_of("DaemonSet", "")));
}

#[test]
fn replicas_that_need_a_node_each_need_room_on_each() {
    let apart = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}";
    for other in
        [vec![neighbour("m", "4")], vec![node("m", "", "status: {allocatable: {cpu: 50m}}")]]
    {
        let gets_cpu = |replicas| {
            let own = [node("m", "", ""), workload("ReplicaSet", replicas, apart)];
            has_cpu(&world(&[&own[..], &other].concat(), ""), &replica(apart))
        };
        assert_eq!([1, 2].map(gets_cpu), [true, false]);
    }
}

#[test]
fn other_pods_without_a_node_change_nothing() {
    for spec in ["", "schedulerName: absent", "nodeSelector: {HOST: n}", "priority: -5"] {
        let backlog = (1..200).map(|size| {
            let spec = format!("{}, {spec}", requesting(&format!("cpu: {size}0m")));
            edited(&pod(&spec), &format!("metadata: {{name: p{size}}}"))
        });
        assert!(has_cpu(&busy(&backlog.collect::<Vec<_>>()), &pod("")), "{spec}");
    }
}

/// Whether a live server gives each of `pods` a cpu request, `seconds` after the first.
fn burst(world: &World, assumed: &AssumedPods, seconds: i64, pods: &[Value]) -> Vec<bool> {
    let engine = Engine { assumed: Some(assumed), now: seconds, ..world.engine() };
    let mutate = |pod: &Value| {
        let made = engine.mutate(&"shop".into(), &serde_json::from_value(pod.clone()).unwrap());
        made.unwrap().added.iter().any(|it| it.to_string().contains("requests.cpu"))
    };
    pods.iter().map(mutate).collect()
}

#[test]
fn pods_of_one_moment_share_the_room_with_those_of_the_other_replica() {
    for naming in ["name: p#", "name: '', generateName: p-"] {
        let called = |at: usize, spec: &str, naming: &str| {
            edited(&pod(spec), &format!("metadata: {{{}}}", naming.replace('#', &at.to_string())))
        };
        let pods: Vec<Value> = (0..3).map(|at| called(at, "", naming)).collect();
        let (mut world, assumed) = (busy(&[]), &AssumedPods::default());
        assert_eq!(burst(&world, assumed, 0, &pods), [true, true, false], "{naming}");

        // One that has its node counts once, and one that never gets any stops counting.
        let bound = format!("nodeName: n, {}", requesting("cpu: 100m"));
        world.add(&called(0, &bound, if naming.contains('#') { naming } else { "name: p-#" }));
        let more = [4, 5].map(|at| called(at, "", "name: q#"));
        assert_eq!(burst(&world, assumed, 1, &more), [true, false], "{naming}");
        assert_eq!(burst(&world, assumed, 7, &more), [true, true], "{naming}");
    }
}

#[test]
fn a_burst_of_pods_that_need_a_node_each_may_need_the_full_one() {
    let apart = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}";
    let pods = [0, 1].map(|at| edited(&pod(apart), &format!("metadata: {{name: p{at}}}")));
    for (cpu, expected) in [("3", [true, true]), ("4", [true, false])] {
        let world = world(&[node("m", "", ""), node("o", "", ""), neighbour("m", cpu)], "");
        assert_eq!(burst(&world, &AssumedPods::default(), 0, &pods), expected);
    }
}

#[test]
fn threads_do_not_give_the_same_room_away() {
    let (world, assumed) = (&busy(&[]), &AssumedPods::default());
    let unnamed = [edited(&pod(""), "metadata: {name: '', generateName: p-}")];
    let start = std::sync::Barrier::new(8);
    let given = std::thread::scope(|scope| {
        let threads = [(); 8].map(|()| {
            scope.spawn(|| {
                start.wait();
                burst(world, assumed, 0, &unnamed) == [true]
            })
        });
        threads.into_iter().map(|thread| thread.join().unwrap()).filter(|it| *it).count()
    });
    assert_eq!(given, 2);
}

#[test]
fn a_burst_of_what_takes_no_more_room_costs_no_default() {
    let world = busy(&[
        workload("ReplicaSet", 4, ""),
        node("m", "", "spec: {taints: [{key: gpu, effect: NoSchedule}]}"),
    ]);
    let unnamed = |spec: &str| edited(&pod(spec), "metadata: {name: '', generateName: p-}");
    assert_eq!(burst(&world, &AssumedPods::default(), 0, &vec![replica(""); 4]), [true; 4]);
    for other in [
        pod(""),
        unnamed("schedulerName: absent"),
        unnamed("nodeSelector: {disk: none}"),
        unnamed("nodeSelector: {HOST: m}, tolerations: [{key: gpu, operator: Exists}]"),
    ] {
        let assumed = &AssumedPods::default();
        burst(&world, assumed, 0, &vec![other.clone(); 9]);
        assert_eq!(burst(&world, assumed, 0, &[unnamed("")]), [true], "{other}");
    }
}

#[test]
fn a_pod_that_could_preempt_leaves_two_fifths() {
    let class =
        |policy| named("PriorityClass", "high", &format!("value: 9, preemptionPolicy: {policy}"));
    let urgent = pod("priorityClassName: high");
    let beside = |cpu, policy| world(&[neighbour("n", cpu), class(policy)], "");
    assert!(has_cpu(&beside("2300m", "PreemptLowerPriority"), &urgent));
    assert!(!has_cpu(&beside("2301m", "PreemptLowerPriority"), &urgent));
    assert!(has_cpu(&beside("2301m", "Never"), &urgent));
    let peer = edited(&neighbour("n", "2301m"), "spec: {priority: 9}");
    assert!(has_cpu(&world(&[peer], ""), &pod("priority: 9")));
}

#[test]
fn what_a_quota_demands_is_added_without_room_and_past_the_work_budget() {
    let demanding = quota("hard: {requests.cpu: 9}");
    let (patched, _) = mutate(&world(&[demanding.clone(), neighbour("n", "3500m")], ""), &pod(""));
    let resources = &patched["spec"]["containers"][0]["resources"];
    assert_eq!(*resources, yaml("requests: {cpu: 100m, memory: 128Mi}"));

    let siblings = (0..1000).map(|at| {
        edited(&replica(""), &format!("metadata: {{name: p{at}, labels: {{index: i{at}}}}}"))
    });
    let World { cluster, config } = &world(&siblings.chain([demanding]).collect::<Vec<_>>(), "");
    let scope = Scope {
        cx: &Context::new(cluster, config, 0).with_steps(5000),
        namespace: &cluster.namespace(&"shop".into()),
        ranges: &[],
        quotas: &cluster.all::<ResourceQuota>("shop").collect::<Vec<_>>(),
        is_mutated: true,
        is_running: false,
        is_what_if: false,
        may_name_other_namespaces: false,
    };
    let pod = serde_json::from_value(replica("")).unwrap();
    let made = on_create(&scope, &pod, &Siblings::of(scope.cx, "shop", &pod)).unwrap();
    let patch = made.patch.to_string();
    assert!(patch.contains("app requests.cpu=100m"), "{patch}");
    assert!(patch.contains("left out requests.memory (work-budget)"), "{patch}");
}

#[test]
fn waiting_for_something_else_costs_no_default_where_room_is_plenty() {
    let cordoned = world(&[node("n", "", "spec: {unschedulable: true}")], "");
    assert!(has_cpu(&cordoned, &pod("")));
    // The full node is no help in any case, since it lacks the key.
    let beside_full = world(&[neighbour("n", "4"), node("m", "rack: r1", "")], "");
    let near = "affinity: {podAffinity: {REQUIRED: [{labelSelector: {matchLabels: {app: db}}, topologyKey: rack}]}}";
    assert!(has_cpu(&beside_full, &pod(near)));
    assert!(has_cpu(&busy(&[]), &pod("volumes: [{persistentVolumeClaim: {claimName: unseen}}]")));
}

#[test]
fn pods_that_podfit_does_not_place_and_a_stale_view_are_no_excuse() {
    for spec in ["schedulerName: custom", "schedulingGates: [{name: later}]"] {
        assert!(!has_cpu(&world(&[neighbour("n", "4")], ""), &pod(spec)), "{spec}");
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
