//! Whole runs of the control plane.

use super::*;
use crate::cluster::Move;
use crate::schedule::control_plane::Workload;
use crate::schedule::controllers::{Controller, DaemonSet, Deployment, Replicas, StatefulSet};
use crate::schedule::forecast::{Forecast, Stall};
use crate::schedule::simulator::Index;

/// The change of a workload whose `old` pods all make way for those of `spec`.
fn forecast<'a>(
    cx: &'a Context,
    world: &World,
    controller: Controller,
    spec: &str,
    old: &[&str],
) -> Forecast<'a> {
    let mut simulator = Simulator::new(cx);
    let template = first_pod(&mut simulator, &pod(spec)).template;
    let outdated = (0..).zip(old.iter().map(|name| bound(world, name).into())).collect();
    let workload =
        Workload { controller, template, pods: Replicas { outdated, ..Replicas::default() } };
    Forecast::of(&mut simulator, &[workload], 4).unwrap()
}

/// The new pods that have a node, and the old ones that are left.
fn end(forecast: &Forecast) -> (u64, usize) {
    let pods = &forecast.run.end.workloads[0].pods;
    (pods.scheduled(), pods.outdated.len())
}

/// How the number of pods on nodes has changed after each move.
fn levels(forecast: &Forecast) -> Vec<i64> {
    let signs = forecast
        .run
        .moves
        .iter()
        .filter_map(|it| if let Move::Pod(_, sign) = it { Some(sign) } else { None });
    signs
        .scan(0, |level, sign| {
            *level += sign;
            Some(*level)
        })
        .collect()
}

fn rolling(replicas: u64, max_surge: u64, max_unavailable: u64) -> Controller {
    Controller::Deployment(Deployment { replicas, max_surge, max_unavailable })
}

#[test]
fn a_rollout_keeps_within_its_surge_and_its_unavailability() {
    let names = ["p", "q", "r", "s", "t", "u"];
    let world =
        World::of(&[nodes(&["a"]), names.map(|name| on("a", name, "web", "")).into()].concat());
    let cx = context(&world);
    for (surge, unavailable) in [(1, 0), (0, 1), (2, 3)] {
        let rollout = forecast(&cx, &world, rolling(6, surge, unavailable), "", &names);
        assert_eq!(end(&rollout), (6, 0));
        let allowed = -(unavailable as i64)..=surge as i64;
        assert!(
            levels(&rollout).iter().all(|level| allowed.contains(level)),
            "{:?}",
            levels(&rollout)
        );
    }
}

#[test]
fn a_rollout_can_stall_after_its_first_step() {
    let old = ["p", "q"];
    let world = World::of(
        &[nodes(&["a"]), old.map(|name| on("a", name, "web", &cpus(1, 0))).into()].concat(),
    );
    let cx = context(&world);
    let stalled = forecast(&cx, &world, rolling(2, 1, 0), &cpus(2, 0), &old);
    assert_eq!((end(&stalled), stalled.is_certain), ((1, 1), true));
    assert_eq!(end(&forecast(&cx, &world, rolling(2, 1, 1), &cpus(2, 0), &old)), (2, 0));
}

#[test]
fn a_stall_that_depends_on_which_old_pod_goes_is_not_certain() {
    let mut cluster =
        vec![node("a", "", ""), node("b", "", ""), node("c", "", "spec: {unschedulable: true}")];
    cluster.extend([on("a", "p", "web", APART), on("c", "q", "web", APART)]);
    let world = World::of(&cluster);
    let cx = context(&world);
    let rollout = forecast(&cx, &world, rolling(2, 1, 0), APART, &["p", "q"]);
    assert_eq!((end(&rollout), rollout.is_certain), ((1, 1), false));
}

#[test]
fn a_stateful_set_replaces_from_the_top_and_stops_at_the_first_pending_pod() {
    let old = ["web-0", "web-1", "web-2"];
    let world = World::of(
        &[nodes(&["a"]), old.map(|name| on("a", name, "web", &cpus(1, 0))).into()].concat(),
    );
    let cx = context(&world);
    let set = |is_ordered| Controller::StatefulSet(StatefulSet::new(0..3, is_ordered));
    for is_ordered in [true, false] {
        let rollout = forecast(&cx, &world, set(is_ordered), &cpus(2, 0), &old);
        assert_eq!((end(&rollout), levels(&rollout)), ((1, 1), vec![-1, 0, -1]));
        assert!(matches!(rollout.run.stalls[..], [Some(Stall::Unschedulable(1, _))]));
    }
}

#[test]
fn a_daemon_set_that_surges_needs_room_beside_each_old_pod() {
    let world =
        World::of(&[node("a", "", ""), node("b", "", ""), on("a", "p", "web", &cpus(3, 0))]);
    let cx = context(&world);
    let scheduled = |surges| {
        let (mut simulator, pod) = (Simulator::new(&cx), info(&cx, &pod(&cpus(3, 0))));
        let template = Template::new(&cx, pod, &Eligible::of(&cx, pod).unwrap(), None).unwrap();
        let template = simulator.add_template(template.indexed_by(Index::Node));
        let (old, nodes) =
            (bound(&world, "p"), world.cluster.nodes().by_name().map(u64::from).collect());
        let pods =
            Replicas { outdated: [(old.node.into(), old.into())].into(), ..Replicas::default() };
        let controller = Controller::DaemonSet(DaemonSet { nodes, surges });
        end(&Forecast::of(&mut simulator, &[Workload { controller, template, pods }], 2).unwrap())
    };
    assert_eq!([scheduled(false), scheduled(true)], [(2, 0), (1, 1)]);
}

#[test]
fn a_victim_is_made_again_and_may_preempt_in_turn() {
    let mut cluster = vec![node("a", "pool: vip", ""), node("b", "", "")];
    cluster.extend([on("a", "mid", "mid", &cpus(4, 50)), on("b", "low", "low", &cpus(4, 0))]);
    let world = World::of(&cluster);
    let cx = context(&world);
    let vip = format!("nodeSelector: {{pool: vip}}, {}", cpus(4, 100));
    let run = forecast(&cx, &world, Controller::ReplicaSet(1), &vip, &[]).run;
    let (mid, low) = (bound(&world, "mid"), bound(&world, "low"));
    let moved = BoundPod { node: low.node, ..mid.clone() };
    let fates = run.end.victims.iter().map(|it| (it.pod.clone(), run.end.successor_of(it)));
    assert_eq!(fates.collect::<Vec<_>>(), [(mid, Some(moved)), (low, None)]);
}

#[test]
fn a_quota_counts_old_and_new_pods_together() {
    let quota = named("ResourceQuota", "team", "spec: {hard: {pods: 2}}");
    let world =
        World::of(&[node("a", "", ""), quota, on("a", "p", "web", ""), on("a", "q", "web", "")]);
    let cx = context(&world);
    let stalled = forecast(&cx, &world, rolling(2, 1, 0), "", &["p", "q"]);
    assert!(
        matches!(&stalled.run.stalls[..], [Some(Stall::Quota(line))] if line.resource == "pods")
    );
    assert_eq!(end(&forecast(&cx, &world, rolling(2, 1, 1), "", &["p", "q"])), (2, 0));
}

/// How many of the pods `p`, `q` and `r` on a cordoned node are evicted, with `room` cpus elsewhere.
fn evicted(room: u32, others: &[Value], status: &str) -> usize {
    let spare = node("b", "", &format!("status: {{allocatable: {{cpu: {room}}}}}"));
    let pods = ["p", "q", "r"].map(|name| edited(&on("a", name, "web", &cpus(1, 0)), status));
    let world = World::of(
        &[&[node("a", "", "spec: {unschedulable: true}"), spare], &pods[..], others].concat(),
    );
    let cx = context(&world);
    let mut simulator = Simulator::new(&cx);
    let template = first_pod(&mut simulator, &pod(&cpus(1, 0))).template;
    let drain = ["p", "q", "r"]
        .map(|it| Workload::of_displaced_pod(Controller::Eviction(1), template, bound(&world, it)));
    let end = Forecast::of(&mut simulator, &drain, 3).unwrap().run.end;
    end.workloads.iter().filter(|it| it.pods.outdated.is_empty()).count()
}

#[test]
fn a_successor_that_gets_a_node_gives_the_budget_its_allowance_back() {
    let one_at_a_time = [budget("web", "maxUnavailable: 1")];
    assert_eq!([0, 1, 3].map(|room| evicted(room, &one_at_a_time, "")), [1, 2, 3]);
}

#[test]
fn evictions_follow_the_disruption_controller() {
    let unready = "status: {conditions: [{type: Ready, status: 'False'}]}";
    let of_job = "metadata: {ownerReferences: [{kind: Job, name: web, controller: true}]}";
    let with = |spec, change| evicted(3, &[budget("web", spec)], change);
    assert_eq!(with("minAvailable: 3", ""), 0);
    assert_eq!(with("", ""), 0, "a budget with neither field expects nothing");
    assert_eq!(with("maxUnavailable: 1", unready), 0);
    assert_eq!(with("maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow", unready), 3);
    assert_eq!([with("maxUnavailable: 1", of_job), with("minAvailable: 0", of_job)], [0, 3]);

    let scaled_up = workload("ReplicaSet", 4, "");
    assert_eq!(evicted(3, &[budget("web", "maxUnavailable: 1"), scaled_up], ""), 0);
    let second = edited(&budget("web", "maxUnavailable: 3"), "metadata: {name: second}");
    assert_eq!(evicted(3, &[budget("web", "maxUnavailable: 3"), second], ""), 0);
}
