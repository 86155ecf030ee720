use serde_json::{Value, json};

use super::APART;
use crate::diagnostic::Verdict::{Fits, Never, Waits};
use crate::engine::Decision;
use crate::model::label_keys::TEMPLATE_HASH;
use crate::testing::*;

const RESTART: &str =
    "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}";
const HOSTS: [&str; 4] = ["a", "b", "c", "d"];

/// One node in a zone of its own for each replica, and one pod on each.
fn settled(old: &Value, extra: &[Value]) -> World {
    let hosts = &HOSTS[..old["spec"]["replicas"].as_u64().unwrap() as usize];
    let nodes = hosts.iter().map(|name| node(name, &format!("ZONE: {name}"), "")).collect();
    World::of(&[nodes, running(old, hosts), extra.to_vec()].concat())
}

fn restart(old: &Value, extra: &[Value]) -> Decision {
    settled(old, extra).update(old, &edited(old, RESTART))
}

fn quota(hard: &str) -> [Value; 1] {
    [named("ResourceQuota", "team", &format!("spec: {{hard: {{{hard}}}}}"))]
}

#[test]
fn a_hang_is_advice_on_create_and_a_denial_on_the_change_that_starts_it() {
    let min_domains = "topologySpreadConstraints: [{WEB, maxSkew: 1, minDomains: 4, topologyKey: ZONE, whenUnsatisfiable: DoNotSchedule}]";
    for (spec, extra, why) in [
        (
            APART,
            &[][..],
            "this rollout would hang: all 3 eligible nodes hold an old pod that repels the new one, and maxUnavailable 25% of 3 rounds down to 0. Set maxUnavailable: 1.",
        ),
        ("containers: [{ports: [{hostPort: 80}]}]", &[], "an old pod on hostPort 80"),
        (&requesting("cpu: 3"), &[], "no room for 1 new pod beside 3 old at cpu=3"),
        (min_domains, &[], "minDomains is 4"),
        ("", &quota("pods: 3"), "3 old and 1 new pod need pods=4 while quota team allows 3"),
    ] {
        let old = workload("Deployment", 3, spec);
        let nodes =
            HOSTS[..3].iter().map(|name| node(name, &format!("ZONE: {name}"), "")).collect();
        World::of(&[nodes, extra.to_vec()].concat())
            .create(&old)
            .assert_warned(Fits, "the next rollout will hang");
        restart(&old, extra).assert_denied(why);

        for cure in [
            "rollingUpdate: {maxUnavailable: 1}",
            "rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}",
            "type: Recreate",
        ] {
            let cured = edited(&edited(&old, RESTART), &format!("spec: {{strategy: {{{cure}}}}}"));
            assert_eq!(settled(&old, extra).update(&old, &cured).denial(), None, "{spec} {cure}");
        }
    }
}

#[test]
fn old_pods_repel_even_when_the_new_template_drops_the_rule() {
    let old = workload("Deployment", 3, APART);
    settled(&old, &[])
        .update(&old, &workload("Deployment", 3, ""))
        .assert_denied("repels the new one");
}

#[test]
fn a_rollout_with_a_way_through_is_admitted() {
    restart(&workload("Deployment", 4, APART), &[]).assert_silent();
    restart(&workload("Deployment", 3, APART), &[node("spare", "", "")]).assert_silent();
    restart(&workload("Deployment", 4, ""), &quota("pods: 4")).assert_warned(Waits, "will be slow");

    let by_revision = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST, matchLabelKeys: [pod-template-hash]}]}}";
    let old = workload("Deployment", 1, by_revision);
    let mut world = settled(&old, &[]);
    let merged_rule = by_revision
        .replace("WEB", "labelSelector: {matchLabels: {app: web, pod-template-hash: v1}}");
    world.add(&merged(running(&old, &["a"])[2].clone(), json!({"spec": yaml(&merged_rule)})));
    world.update(&old, &edited(&old, RESTART)).assert_silent();
}

#[test]
fn a_rollout_that_would_hang_at_its_last_step_is_denied_too() {
    let old = workload("Deployment", 2, &requesting("cpu: 500m"));
    let larger = workload("Deployment", 2, &requesting("cpu: 1"));
    settled(&old, &quota("cpu: 2"))
        .update(&old, &larger)
        .assert_denied("1 old and 2 new pods need cpu=2500m");

    let old = workload("Deployment", 2, "");
    let stacked = World::of(
        &[vec![node("a", "", ""), node("b", "", "")], running(&old, &["a", "a"])].concat(),
    );
    stacked
        .update(&old, &workload("Deployment", 2, APART))
        .assert_denied("no place for 2 new pods beside 1 old");
}

#[test]
fn without_a_proof_a_hang_is_a_warning() {
    let old = workload("Deployment", 3, APART);
    let unready =
        edited(&running(&old, &["a"])[2], "status: {conditions: [{type: Ready, status: 'False'}]}");
    restart(&old, &[unready]).assert_warned(Waits, "may hang");
    let urgent = edited(&old, "spec: {template: {spec: {priorityClassName: high}}}");
    settled(&old, &[]).update(&old, &urgent).assert_warned(Waits, "may hang");

    let others = [&quota("pods: 4")[..], &[pod("")]].concat();
    restart(&workload("Deployment", 3, ""), &others).assert_warned(Waits, "others leave 3");
}

#[test]
fn a_pause_starts_nothing_until_it_ends_and_a_rollback_is_always_open() {
    let old = workload("Deployment", 3, APART);
    let (world, new) = (settled(&old, &[]), edited(&old, RESTART));
    let paused = edited(&new, "spec: {paused: true}");
    assert!(!world.update(&old, &paused).is_denied());
    world.update(&paused, &new).assert_denied("would hang");
    assert!(!world.update(&new, &old).is_denied());

    let earlier = edited(&running(&new, &[])[1], "metadata: {name: web-v0}");
    settled(&old, &[earlier]).update(&old, &new).assert_warned(Never, "this is a rollback");
}

#[test]
fn a_fix_for_the_replicas_also_leaves_room_for_their_rollout() {
    let old = workload("Deployment", 3, &requesting("cpu: 1"));
    let larger = workload("Deployment", 3, &requesting("cpu: 2"));
    settled(&old, &quota("cpu: 4"))
        .update(&old, &larger)
        .assert_denied("Raise the quota to 6 (with maxUnavailable: 1, for the rollout).");
    let fixed = edited(&larger, "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}");
    assert_eq!(settled(&old, &quota("cpu: 6")).update(&old, &fixed).denial(), None);
}

#[test]
fn unseen_nodes_do_not_hide_a_hang_on_quota() {
    let old = workload("Deployment", 3, "");
    let world = settled(&old, &quota("pods: 3")).configured("otherNodesMayAppear: true");
    world
        .update(&old, &workload("Deployment", 3, &requesting("cpu: 8")))
        .assert_denied("would hang");
}

#[test]
fn new_pods_that_get_a_default_priority_may_preempt_the_old() {
    let class = named("PriorityClass", "usual", "value: 1000, globalDefault: true");
    restart(&workload("Deployment", 3, APART), &[class]).assert_warned(Waits, "may hang");
}

#[test]
fn a_class_that_was_made_again_with_a_higher_value_may_preempt_too() {
    let old = workload("Deployment", 3, &format!("priorityClassName: web, {APART}"));
    let restart = |value: i32| {
        let mut objects =
            running(&edited(&old, "spec: {template: {spec: {priority: 10}}}"), &["a", "b", "c"]);
        objects.drain(..2);
        objects.push(named("PriorityClass", "web", &format!("value: {value}")));
        restart(&old, &objects)
    };
    restart(10).assert_denied("would hang");
    restart(11).assert_warned(Waits, "may hang");
}

#[test]
fn a_first_new_pod_that_has_no_node_today_is_warned_about() {
    let old = workload("Deployment", 3, APART);
    let cordoned = node("spare", "", "spec: {unschedulable: true}");
    restart(&old, &[cordoned]).assert_warned(Waits, "no node can take a new pod beside the old");

    let together = "affinity: {podAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}";
    let old = workload("Deployment", 1, &format!("{together}, {}", requesting("cpu: 3")));
    restart(&old, &[node("spare", "", "")]).assert_warned(Waits, "would hang");
}

/// Spread by zone and by host, each with the given `matchLabelKeys`.
fn spread_twice(replicas: usize, [zone, host]: [&str; 2], unavailable: u64) -> Value {
    let hard = "WEB, maxSkew: 1, whenUnsatisfiable: DoNotSchedule";
    let spec = format!(
        "topologySpreadConstraints: [{{{hard}, topologyKey: ZONE, matchLabelKeys: [{zone}]}}, {{{hard}, topologyKey: HOST, matchLabelKeys: [{host}]}}]"
    );
    let strategy =
        format!("spec: {{strategy: {{rollingUpdate: {{maxUnavailable: {unavailable}}}}}}}");
    edited(&workload("Deployment", replicas as i32, &spec), &strategy)
}

/// The first letter of a node is its zone.
fn zoned(nodes: &[&str], hosts: &[&str], old: &Value) -> World {
    let nodes = nodes.iter().map(|name| node(name, &format!("ZONE: {}", &name[..1]), "")).collect();
    World::of(&[nodes, running(old, hosts)].concat())
}

fn restart_on(nodes: &[&str], hosts: &[&str], old: &Value) -> Decision {
    zoned(nodes, hosts, old).update(old, &edited(old, RESTART))
}

fn in_turn<'a>(nodes: &[&'a str], replicas: usize) -> Vec<&'a str> {
    nodes.iter().copied().cycle().take(replicas).collect()
}

#[test]
fn old_pods_can_fill_the_zone_of_the_only_host_that_the_new_revision_may_use() {
    let restart = |keys| {
        let old = spread_twice(5, keys, 1);
        restart_on(&["a1", "a2", "b1", "c1"], &["a1", "a2", "b1", "b1", "c1"], &old)
    };
    let mixed = restart(["", TEMPLATE_HASH]);
    mixed.assert_warned(Waits, "new pods can leave the next one no node (of 4 suitable nodes");
    mixed.assert_warned(
        Waits,
        "Add pod-template-hash to matchLabelKeys of the spread on topology.kubernetes.io/zone.",
    );
    restart([TEMPLATE_HASH; 2]).assert_silent();
}

#[test]
fn spreads_that_count_the_same_pods_roll_through_even_zones_without_a_warning() {
    let all = ["a1", "b1", "c1", "a2", "b2", "c2", "a3", "b3", "c3"];
    for nodes in [&all[..3], &all[..6], &all] {
        for replicas in 1..=24 {
            let hosts = in_turn(nodes, replicas);
            for (key, unavailable) in [("", 0), ("", 1), (TEMPLATE_HASH, 0), (TEMPLATE_HASH, 1)] {
                let old = spread_twice(replicas, [key; 2], unavailable);
                restart_on(nodes, &hosts, &old).assert_silent();
            }
        }
    }
}

#[test]
fn a_batch_of_old_pods_can_leave_from_one_node() {
    let nodes = ["a1", "b1", "c1"];
    restart_on(&nodes, &in_turn(&nodes, 20), &spread_twice(20, ["", TEMPLATE_HASH], 5))
        .assert_warned(Waits, "may hang");
}

#[test]
fn a_stall_does_not_depend_on_the_order_in_which_nodes_are_read() {
    let mut nodes = ["a1", "a2", "b1", "c1"];
    let (hosts, old) = (["a1", "a2", "b1", "b1", "c1"], spread_twice(5, ["", TEMPLATE_HASH], 1));
    let first: Vec<_> = restart_on(&nodes, &hosts, &old).warnings().collect();
    assert_eq!(first.len(), 1);
    for _ in 1..nodes.len() {
        nodes.rotate_left(1);
        assert_eq!(restart_on(&nodes, &hosts, &old).warnings().collect::<Vec<_>>(), first);
    }
}

#[test]
fn a_spread_that_counts_others_too_is_not_told_to_count_by_revision() {
    let old = spread_twice(3, ["", TEMPLATE_HASH], 0);
    let mut world = zoned(&["a1", "a2", "b1"], &["a1", "a2", "b1"], &old);
    for host in ["a1", "b1"] {
        let canary = format!("metadata: {{name: canary-{host}, labels: {{app: web}}}}");
        world.add(&edited(&pod(&format!("nodeName: {host}")), &canary));
    }
    world.update(&old, &edited(&old, RESTART)).assert_warned(Waits, "is 0. Set maxUnavailable: 1.");
}

#[test]
fn a_large_deployment_is_not_told_to_go_down_where_more_slack_will_do() {
    let names: Vec<_> = (0..12).map(|at| format!("{}{at}", ["a", "b", "c"][at % 3])).collect();
    let nodes: Vec<_> = names.iter().map(String::as_str).collect();
    let by_zone = "topologySpreadConstraints: [{WEB, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: ZONE, matchLabelKeys: [pod-template-hash]}]";
    let old = workload("Deployment", 12, &format!("{APART}, {by_zone}"));
    let old = edited(&old, "spec: {strategy: {rollingUpdate: {maxUnavailable: 0}}}");
    restart_on(&nodes, &nodes, &old).assert_denied("Set maxUnavailable:");
}
