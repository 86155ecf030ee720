//! One pod at a time: scores, preemption and nominations.

use super::*;

/// The node, and the owners of the victims.
fn selected(objects: &[Value], spec: &str) -> Option<(String, Vec<String>)> {
    let world = World::of(objects);
    let cx = context(&world);
    let mut simulator = Simulator::new(&cx);
    let pod = first_pod(&mut simulator, &pod(spec));
    let (node, victims) = simulator.select_node(pod).unwrap()?;
    assert_eq!(simulator.snapshot().log(), [], "a dry run leaves no move behind");
    let owners = victims.iter().map(|it| it.shape.owner.as_ref().unwrap().name.to_string());
    Some((world.cluster.nodes().name(node).to_string(), owners.collect()))
}

fn choice(node: &str, victims: &[&str]) -> Option<(String, Vec<String>)> {
    Some((node.into(), victims.iter().map(ToString::to_string).collect()))
}

#[test]
fn the_emptiest_node_wins_unless_a_preference_outweighs_it() {
    let busy = on("a", "other", "other", &cpus(2, 0));
    let cluster = [node("a", "disk: ssd", ""), node("b", "", ""), busy.clone()];
    assert_eq!(selected(&cluster, &cpus(1, 0)), choice("b", &[]));

    let ssd = "{weight: 1, preference: {matchExpressions: [{key: disk, operator: Exists}]}}";
    let prefers = format!("affinity: {{nodeAffinity: {{PREFERRED: [{ssd}]}}}}");
    assert_eq!(selected(&cluster, &prefers), choice("a", &[]));

    let term = "{labelSelector: {matchLabels: {app: other}}, topologyKey: HOST}";
    let near = format!(
        "affinity: {{podAffinity: {{PREFERRED: [{{weight: 1, podAffinityTerm: {term}}}]}}}}"
    );
    assert_eq!(selected(&cluster, &near), choice("a", &[]));

    let shunned = node("b", "", "spec: {taints: [{key: old, effect: PreferNoSchedule}]}");
    assert_eq!(selected(&[node("a", "", ""), shunned, busy], ""), choice("a", &[]));
}

#[test]
fn replicas_are_spread_softly_by_default() {
    let others = [on("a", "sibling", "web", ""), on("b", "other", "other", &cpus(1, 0))];
    assert_eq!(selected(&[&nodes(&["a", "b"]), &others[..]].concat(), ""), choice("b", &[]));
}

#[test]
fn preemption_takes_the_fewest_and_least_important_pods() {
    let mut cluster = nodes(&["a", "b"]);
    cluster.extend([
        on("a", "mid", "mid", &cpus(4, 50)),
        on("b", "low", "low", &cpus(2, 1)),
        on("b", "lowest", "lowest", &cpus(2, 0)),
    ]);
    assert_eq!(selected(&cluster, &cpus(2, 100)), choice("b", &["lowest"]));
    assert_eq!(selected(&cluster, &cpus(3, 100)), choice("b", &["low", "lowest"]));
    assert_eq!(selected(&cluster, &cpus(3, 1)), None, "an equal priority is safe");
    assert_eq!(selected(&cluster, &format!("preemptionPolicy: Never, {}", cpus(2, 100))), None);
}

#[test]
fn a_budget_steers_preemption_and_does_not_stop_it() {
    let mut cluster = nodes(&["a", "b"]);
    cluster.extend([on("a", "mid", "mid", &cpus(4, 50)), on("b", "low", "low", &cpus(4, 1))]);
    cluster.push(budget("low", "minAvailable: 1"));
    assert_eq!(selected(&cluster, &cpus(2, 100)), choice("a", &["mid"]));
    assert_eq!(selected(&cluster, &cpus(2, 10)), choice("b", &["low"]));
}

#[test]
fn preemption_cures_anti_affinity_but_no_cordon_and_no_affinity_to_the_victim() {
    let low = on("a", "low", "web", &cpus(4, 0));
    let (open, cordoned) = (node("a", "", ""), node("a", "", "spec: {unschedulable: true}"));
    assert_eq!(
        selected(&[open.clone(), low.clone()], &format!("priority: 9, {APART}")),
        choice("a", &["web"])
    );
    assert_eq!(selected(&[cordoned, low], &cpus(1, 9)), None);
    let near = "affinity: {podAffinity: {REQUIRED: [{labelSelector: {matchLabels: {app: db}}, topologyKey: HOST}]}}";
    assert_eq!(
        selected(&[open, on("a", "db", "db", &cpus(4, 0))], &format!("{near}, {}", cpus(1, 9))),
        None
    );
}

#[test]
fn a_nominated_pod_keeps_its_room_against_all_but_more_important_ones() {
    let nominated = edited(&on("", "vip", "vip", &cpus(4, 50)), "status: {nominatedNodeName: a}");
    let cluster = [node("a", "", ""), nominated];
    assert_eq!(selected(&cluster, &cpus(1, 50)), None);
    assert_eq!(selected(&cluster, &cpus(1, 51)), choice("a", &[]));
}
