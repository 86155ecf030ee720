use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cluster::Key;
use crate::diagnostic::Verdict::{self, Waits};
use crate::engine::{Change, Engine, Request};
use crate::kinds::Kind;
use crate::testing::*;

const TAINTED: &str = "spec: {taints: [{key: t, effect: NoSchedule}]}";

fn zones(zones: &str) -> Vec<Value> {
    zones
        .chars()
        .enumerate()
        .map(|(at, zone)| node(&format!("{zone}{at}"), &format!("ZONE: {zone}"), ""))
        .collect()
}

fn apart(key: &str) -> String {
    format!("affinity: {{podAntiAffinity: {{REQUIRED: [{{WEB, topologyKey: {key}}}]}}}}")
}

fn spread(constraints: &[&str]) -> String {
    let each = constraints.iter().map(|rest| {
        format!("{{WEB, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: {rest}}}")
    });
    format!("topologySpreadConstraints: [{}]", each.collect::<Vec<_>>().join(", "))
}

fn replicas(objects: &[Value], count: i32, spec: &str) -> crate::engine::Decision {
    World::of(objects).create(&workload("StatefulSet", count, spec))
}

/// A forecast tries only some orders, so it can miss the unluckiest where rules on two topologies
/// cross. A run of fewer placements than this may miss none.
const PLACEMENTS_PER_UNWARNED_SHORTFALL: usize = 1000;

#[test]
fn one_replica_more_than_fits_is_denied_with_a_fix_that_was_tried() {
    let held = [zones("ab"), vec![node("c", "ZONE: c", TAINTED)]].concat();
    let small =
        [zones("ab"), vec![node("c", "ZONE: c", "status: {allocatable: {pods: 2}}")]].concat();
    for (nodes, most, spec, message) in [
        (
            zones("aab"),
            2,
            apart("ZONE"),
            "3 replicas can never run together: podAntiAffinity on topology.kubernetes.io/zone allows one per zone, and 2 zones (a, b) qualify. Use 2 replicas, or topologySpreadConstraints.",
        ),
        (held.clone(), 2, apart("HOST"), "Use 2 replicas, or make the rule preferred."),
        (
            zones("ab"),
            4,
            requesting("cpu: 1500m"),
            "at cpu=1500m each, there is room for 4 on 2 suitable nodes. Add nodes. Or use 4 replicas.",
        ),
        (
            zones("ab"),
            2,
            "hostNetwork: true, containers: [{ports: [{containerPort: 53}]}]".into(),
            "hostPort 53 allows one per node",
        ),
        (
            held,
            2,
            spread(&["ZONE"]),
            "because zone c counts but can take none. Set nodeTaintsPolicy: Honor.",
        ),
        (zones("ab"), 2, spread(&["ZONE, minDomains: 3"]), "sees only 2 zones. Set minDomains: 2."),
        (
            small,
            8,
            spread(&["ZONE"]),
            "zone c can hold only 2. Use 8 replicas, or whenUnsatisfiable: ScheduleAnyway.",
        ),
        (
            zones("ab"),
            1,
            format!("nodeSelector: {{ZONE: a}}, {}", spread(&["ZONE, nodeAffinityPolicy: Ignore"])),
            "Set nodeAffinityPolicy: Honor.",
        ),
        (zones("a"), 2, format!("nodeName: a0, {}", requesting("cpu: 2")), "nodeName a0 holds 2"),
    ] {
        replicas(&nodes, most, &spec).assert_silent();
        replicas(&nodes, most + 1, &spec).assert_denied(message);
        assert!(replicas(&nodes, i32::MAX, &spec).is_denied());
    }
}

#[test]
fn zone_and_host_spread_together_are_bounded_and_the_rest_is_warned_about() {
    let (nodes, both) = (zones("abbb"), spread(&["ZONE", "HOST"]));
    replicas(&nodes, 3, &both).assert_silent();
    replicas(&nodes, 5, &both).assert_warned(Waits, "only 3 of 5 replicas can be scheduled");
    replicas(&nodes, 6, &both).assert_denied("can never run together");
    replicas(&zones("aabbcc"), 60, &both).assert_silent();
}

#[test]
fn a_node_without_the_key_holds_any_number_of_mutually_repelling_pods() {
    replicas(&[zones("a"), vec![node("bare", "", "")]].concat(), 50, &apart("ZONE"))
        .assert_silent();
}

#[test]
fn two_rules_can_cross_at_a_node_that_lacks_one_key() {
    let spec = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: ZONE}, {WEB, topologyKey: rack}]}}";
    let racked = |third: &str| {
        [
            node("n1", "ZONE: a, rack: r1", ""),
            node("n2", "ZONE: a, rack: r2", ""),
            node("n3", third, ""),
        ]
    };
    // A first pod on n1 shuts out both other nodes.
    replicas(&racked("ZONE: b, rack: r1"), 2, spec)
        .assert_warned(Waits, "only 1 of 2 replicas may");
    // The default spread over zones favours a node without one, so the first pod goes there.
    replicas(&racked("rack: r1"), 2, spec).assert_silent();
    replicas(&racked("ZONE: b"), 2, spec).assert_silent();
}

#[test]
fn replicas_that_seek_each_other_may_follow_the_first_into_the_zone_with_least_room() {
    let tiny = |name| node(name, "ZONE: b", "status: {allocatable: {pods: 2}}");
    let nodes = [node("a1", "ZONE: a", ""), tiny("b1"), tiny("b2")];
    let together = "affinity: {podAffinity: {REQUIRED: [{WEB, topologyKey: ZONE}]}}";
    replicas(&nodes, 4, together).assert_silent();
    replicas(&nodes, 5, together).assert_warned(Waits, "only 4 of 5 replicas");
}

#[test]
fn replicas_that_seek_each_other_may_follow_the_first_to_where_they_repel_each_other() {
    let nodes = [node("a", "", ""), node("b", "rack: r", "")];
    let spec = "affinity: {podAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}, \
                podAntiAffinity: {REQUIRED: [{WEB, topologyKey: rack}]}}";
    replicas(&nodes, 1, spec).assert_silent();
    replicas(&nodes, 3, spec).assert_warned(Waits, "only 1 of 3 replicas");
}

#[test]
fn a_host_that_anti_affinity_leaves_empty_holds_back_a_host_spread() {
    let nodes = [zones("aa"), vec![node("bare", "", "")]].concat();
    let spec = format!("{}, {}", apart("ZONE"), spread(&["HOST"]));
    replicas(&nodes, 2, &spec).assert_silent();
    replicas(&nodes, 3, &spec).assert_denied("holds back the nodes of zone a. Use 2 replicas");

    let helped = [nodes, vec![pod("nodeName: a0")]].concat();
    assert!(!replicas(&helped, 3, &spec).is_denied());
}

#[test]
fn other_pods_count_where_they_help_and_only_warn_where_they_hinder() {
    let mut objects = [zones("a"), vec![node("c", "ZONE: c", TAINTED)]].concat();
    replicas(&objects, 2, &spread(&["ZONE"])).assert_denied("zone c counts");
    objects.push(pod("nodeName: c"));
    replicas(&objects, 2, &spread(&["ZONE"])).assert_silent();

    let busy =
        [zones("ab"), vec![pod(&format!("nodeName: a0, {}", requesting("cpu: 4")))]].concat();
    replicas(&busy, 4, &requesting("cpu: 2"))
        .assert_warned(Waits, "only 2 of 4 replicas can be scheduled at the moment");
}

#[test]
fn pods_that_already_run_where_no_new_one_could_are_counted() {
    let old = workload("Deployment", 2, &apart("HOST"));
    let objects = [
        zones("a"),
        vec![node("x", "", TAINTED), node("y", "", TAINTED)],
        running(&old, &["x", "y"]),
    ];
    let world = World::of(&objects.concat());
    assert!(!world.update(&old, &edited(&old, "spec: {replicas: 3}")).is_denied());
    world.update(&old, &edited(&old, "spec: {replicas: 4}")).assert_denied("4 replicas can never");
}

#[test]
fn a_rule_on_a_label_that_each_replica_has_to_itself_separates_none() {
    let spec = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST, matchLabelKeys: [apps.kubernetes.io/pod-index]}]}}";
    replicas(&zones("a"), 5, spec).assert_silent();
}

/// Tries every order of placing `pod`, one at a time. Notes how many are placed where one ends.
fn explore(
    world: &mut World,
    pod: &Value,
    placed: &mut Vec<String>,
    seen: &mut BTreeSet<Vec<String>>,
    ends: &mut BTreeSet<usize>,
) {
    let mut state = placed.clone();
    state.sort();
    if !seen.insert(state) {
        return;
    }
    let change = Change::Pod(serde_json::from_value(pod.clone()).unwrap());
    let decision =
        Engine { explain: true, ..world.engine() }.decide(&Request::new("shop".into(), change));
    let feasible = decision.explanation.unwrap().placement.unwrap().feasible_nodes;
    if feasible.is_empty() {
        ends.insert(placed.len());
    }
    for node in feasible {
        let name = format!("copy-{}", placed.len());
        world.add(&merged(
            pod.clone(),
            json!({"metadata": {"name": name}, "spec": {"nodeName": node}}),
        ));
        placed.push(node.into());
        explore(world, pod, placed, seen, ends);
        placed.pop();
        world.cluster.delete(&Key::new(Kind::Pod, "shop", &name));
    }
}

#[test]
fn no_order_of_placement_beats_the_bound_and_none_falls_short_without_a_warning() {
    let (mut denials, mut silences, mut unwarned) = (0, 0, Vec::new());
    for seed in seeds(120) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut objects = Vec::new();
        for at in 0..rng.usize(2..=5) {
            let zone = pick(rng, &["ZONE: a,", "ZONE: a,", "ZONE: b,", "ZONE: b,", "ZONE: c,", ""]);
            let labels = format!(
                "{zone} rack: r{}, disk: {}",
                rng.u8(..3),
                pick(rng, &["ssd", "ssd", "hdd"])
            );
            let taint = pick(rng, &["", "", "", "", TAINTED]);
            objects.push(node(
                &format!("n{at}"),
                &labels,
                &format!("status: {{allocatable: {{pods: {}}}}}, {taint}", rng.u8(1..=4)),
            ));
            if rng.u8(..12) == 0 {
                objects.push(edited(
                    &pod(&format!("nodeName: n{at}")),
                    &format!("metadata: {{name: other{at}}}"),
                ));
            }
        }
        let constraint = |rng: &mut fastrand::Rng, key| {
            let option = pick(
                rng,
                &[
                    "",
                    "",
                    "",
                    ", minDomains: 3",
                    ", nodeTaintsPolicy: Honor",
                    ", nodeAffinityPolicy: Ignore",
                ],
            );
            format!(
                "{{WEB, whenUnsatisfiable: DoNotSchedule, topologyKey: {key}, maxSkew: {}{option}}}",
                pick(rng, &[1, 1, 2])
            )
        };
        let mut constraints = ["ZONE", "HOST", "rack"].map(|key| constraint(rng, key)).to_vec();
        constraints.retain(|_| rng.bool());
        let extra = pick(
            rng,
            &[
                "".into(),
                "".into(),
                "nodeSelector: {disk: ssd}".into(),
                apart("HOST"),
                apart("rack"),
                apart("ZONE"),
            ],
        );
        let spec = format!("topologySpreadConstraints: [{}], {extra}", constraints.join(", "));

        let (mut world, mut ends) = (World::of(&objects), BTreeSet::new());
        explore(&mut world, &pod(&spec), &mut Vec::new(), &mut BTreeSet::new(), &mut ends);
        let (worst, best) = (*ends.first().unwrap() as i32, *ends.last().unwrap() as i32);
        let verdict = |count| world.create(&workload("ReplicaSet", count, &spec)).verdict;
        let case = format!("seed {seed}: {worst} to {best} of {spec} on {}", json!(objects));
        assert_ne!(verdict(best), Verdict::Never, "{case}");
        if verdict(worst + 1) == Verdict::Fits {
            unwarned.push(case);
        }
        denials += usize::from(verdict(best + 1) == Verdict::Never);
        silences += usize::from(verdict(worst) == Verdict::Fits);
    }
    let total = seeds(120).count();
    assert!(unwarned.len() <= total / PLACEMENTS_PER_UNWARNED_SHORTFALL, "{unwarned:#?}");
    // Warning about everything would pass the assertions above.
    assert!(
        denials * 10 > total * 7 && silences * 10 > total * 7,
        "{denials} and {silences} of {total}"
    );
}
