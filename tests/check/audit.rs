//! `--all` and `--without-nodes`.

use serde_json::{Value, json};

use crate::command::{budget, check, running, running_set};
use crate::support::objects::*;

fn cluster(parts: &[Vec<Value>]) -> Vec<Value> {
    let nodes = ["a", "b", "c"].map(|name| node(name, json!({ZONE: name, "pool": "main"})));
    // Pods first, the order that is hardest for a reader that streams.
    [parts.concat(), nodes.into()].concat()
}

const WITHOUT_A: &str = "--all --without-nodes topology.kubernetes.io/zone=a";

#[test]
fn an_audit_finds_what_runs_but_could_not_start_again() {
    let done = merged(
        running("done", "done", "a", json!({"nodeSelector": {"x": "y"}})),
        json!({"status": {"phase": "Succeeded"}}),
    );
    let cluster = cluster(&[
        running_set("fine", &["a", "b", "c"], one_per(ZONE, "fine")),
        running_set("stale", &["a"], json!({"nodeSelector": {"pool": "old"}})),
        vec![running("solo", "solo", "b", requesting(json!({"cpu": "4"}))), done],
        vec![quota("default", "full", json!({"pods": "5"}))],
        vec![pod("lab", "stuck", requesting(json!({"cpu": "9"})))],
    ]);
    check(&cluster, &[], "--all")
        .gives(1, &["fine fits", "stale never", "solo fits", "stuck never"])
        .says("stale", &["pool=old"]);
    check(&cluster, &[], "--all -n lab").gives(1, &["stuck never"]);
}

#[test]
fn losing_a_zone_shows_what_could_no_longer_run() {
    let cluster = cluster(&[
        running_set("free", &["a"], json!({})),
        running_set("pinned", &["a"], json!({"nodeSelector": {ZONE: "a"}})),
        running_set("three", &["a", "b", "c"], one_per(ZONE, "three")),
        running_set("two", &["a", "b"], one_per(ZONE, "two")),
    ]);
    assert_eq!(check(&cluster, &[], "--all").code, 0);
    let run = check(&cluster, &[], WITHOUT_A);
    run.gives(1, &["free fits", "pinned never", "three never", "two fits"]);
    let what_if =
        ["removedNodes", "movedPods", "strandedPods"].map(|it| run.json()["whatIf"][it].clone());
    assert_eq!(what_if, [json!(["a"]), json!(4), json!(2)]);
}

#[test]
fn evicted_pods_compete_for_the_room_that_is_left() {
    let cpu = |amount| requesting(json!({"cpu": amount}));
    let cluster = cluster(&[
        running_set("left", &["a"], cpu("2")),
        running_set("right", &["a"], cpu("2")),
        vec![running("x", "x", "b", cpu("2")), running("y", "y", "c", cpu("3"))],
    ]);
    let run = check(&cluster, &[], WITHOUT_A);
    // Which of the two is chance.
    let short = run.json()["short"].as_array().unwrap().clone();
    let verdicts = ["left", "right"].map(|name| run.result(name)["verdict"].clone());
    assert!(short.len() == 1 && verdicts.contains(&json!("fits")), "{}", run.stdout);
    run.says(short[0]["name"].as_str().unwrap(), &["free cpu=2"]);
}

#[test]
fn a_pod_whose_volume_is_in_the_lost_zone_is_named() {
    let mut set = running_set("db", &["a"], json!({}));
    set[0]["spec"]["volumes"] =
        json!([{"name": "v", "persistentVolumeClaim": {"claimName": "v-db-0"}}]);
    let claim = merged(claim("default", "v-db-0", "1Gi"), json!({"spec": {"volumeName": "disk"}}));
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {"name": "disk", "labels": {ZONE: "a"}}});
    check(&cluster(&[set, vec![claim, volume]]), &[], WITHOUT_A)
        .gives(0, &["db fits", "db-0 waits"])
        .says("db-0", &["volume of claim v-db-0"]);
}

#[test]
fn a_drain_strands_the_replica_whose_volume_stays_behind() {
    let drained = |zones: [&str; 2]| {
        let mut objects = running_set("db", &["b", "a"], json!({}));
        let template =
            merged(claim("default", "v", "1Gi"), json!({"metadata": {"namespace": null}}));
        objects[2]["spec"]["volumeClaimTemplates"] = json!([template]);
        for (ordinal, zone) in zones.into_iter().enumerate() {
            let name = format!("v-db-{ordinal}");
            objects[ordinal]["spec"]["volumes"] =
                json!([{"name": "v", "persistentVolumeClaim": {"claimName": name}}]);
            objects.push(merged(
                claim("default", &name, "1Gi"),
                json!({"spec": {"volumeName": name}, "status": {"phase": "Bound"}}),
            ));
            objects.push(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name, "labels": {ZONE: zone}}}));
        }
        check(&cluster(&[objects]), &[], WITHOUT_A)
    };
    drained(["b", "a"])
        .gives(0, &["db waits"])
        .says("db", &["stop at db-1", "volume of claim v-db-1"]);
    drained(["b", "a__c"]).gives(0, &["db fits"]);
}

#[test]
fn budgets_that_would_block_the_drain_are_named() {
    let drained = |pods: Vec<Value>, rules: &[Value]| {
        let budgets =
            ["pdb", "pdb2"].iter().zip(rules).map(|(n, rule)| budget(n, "db", rule.clone()));
        check(&cluster(&[pods, budgets.collect()]), &[], WITHOUT_A)
    };
    let set = |nodes: &[&str]| running_set("db", nodes, json!({}));
    let one_down = [json!({"maxUnavailable": 1})];

    drained(set(&["a", "a", "b"]), &one_down).gives(0, &["db fits"]);
    drained(set(&["b", "c"]), &[json!({"minAvailable": 2})]).gives(0, &["db fits"]);
    drained(set(&["a", "b"]), &[json!({"minAvailable": "51%"})])
        .gives(1, &["db fits", "pdb never"])
        .says("pdb", &["would block the drain", "minAvailable 51%"]);
    drained(set(&["a", "b"]), &[one_down.clone(), one_down.clone()].concat())
        .gives(1, &["db fits", "pdb never", "pdb2 never"]);

    let mut ailing = set(&["a", "b"]);
    ailing[1]["status"] = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    drained(ailing, &one_down).gives(0, &["db fits", "pdb waits"]).says("pdb", &["1 down already"]);

    let pinned = |nodes: &[&str]| running_set("db", nodes, json!({"nodeSelector": {ZONE: "a"}}));
    drained(pinned(&["a"]), &one_down).gives(1, &["db never"]);
    drained(pinned(&["a", "a"]), &one_down).says("pdb", &["1 would not start on another node"]);
}

#[test]
fn manifests_are_judged_without_the_nodes_too() {
    let web = [deployment("default", "web", 3, one_per(ZONE, "web"))];
    check(&cluster(&[]), &web, "").gives(0, &["web fits"]);
    check(&cluster(&[]), &web, "--without-nodes kubernetes.io/hostname=a").gives(1, &["web never"]);
}

#[test]
fn a_selector_that_matches_no_node_is_an_error() {
    check(&cluster(&[]), &[], "--without-nodes pool=mian")
        .refused(&["no node matches", "pool=main"]);
}

#[test]
fn an_evicted_pod_without_a_controller_is_pointed_out() {
    let pods = ["a", "b"].map(|node| running("solo", node, node, json!({})));
    let run = check(&cluster(&[pods.into()]), &[], WITHOUT_A);
    run.gives(0, &["a fits", "b fits"]).says("a", &["no controller"]);
    assert_eq!(run.result("b")["findings"], json!([]));
}

#[test]
fn an_audit_lists_ten_nodes_beside_their_count_unless_all_are_asked_for() {
    let mut cluster = Vec::from_iter((0..12).map(|at| node(&format!("n{at}"), json!({}))));
    let web = [deployment("default", "web", 1, json!({}))];
    cluster.extend(web.clone());
    for (input, flags, listed) in
        [(&[][..], "--all", 10), (&[], "--all --all-nodes", 12), (&web, "", 12)]
    {
        let result = check(&cluster, input, flags).result("web").clone();
        assert_eq!(result["feasibleNodes"].as_array().unwrap().len(), listed, "{flags}");
        assert_eq!(result["feasibleNodeCount"], 12);
    }
}
