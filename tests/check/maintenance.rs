//! `podfit drain` and `podfit outage`.

use serde_json::{Value, json};

use crate::command::{Run, budget, cpu, on, running, running_deployment, running_set, three_nodes};
use crate::support::objects::*;

fn ask(cluster: &[Value], line: &str) -> Run {
    on(cluster, &format!("{line} -o json"), &[])
}

impl Run {
    /// Asserts each row as `outcome nodes`.
    #[track_caller]
    fn has_rows(&self, rows: &[&str]) -> &Self {
        let list = |value: &Value| value.as_array().unwrap().clone();
        let describe = |row: &Value| {
            let nodes = list(&row["targets"]).into_iter().flat_map(|it| list(&it["nodes"]));
            let nodes: Vec<_> = nodes.map(|it| it.as_str().unwrap().to_owned()).collect();
            format!("{} {}", row["outcome"].as_str().unwrap(), nodes.join(","))
        };
        let found: Vec<_> = list(&self.json()["results"]).iter().map(describe).collect();
        assert_eq!(found, rows, "{}", self.stdout);
        self
    }
}

fn spread(more: Value) -> Value {
    let spread = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}}});
    json!({"topologySpreadConstraints": [merged(spread, more)]})
}

#[test]
fn each_node_is_drained_on_its_own_and_equal_outcomes_share_a_row() {
    let cluster = three_nodes(&[
        running_deployment("ledger", &["b"], json!({})),
        vec![budget("strict", "ledger", json!({"minAvailable": 1}))],
    ]);
    let run = ask(&cluster, "drain --each");
    run.has_rows(&["hangs b", "clean a,c"]).is_short_of(1, &[]).mentions(&["maxUnavailable: 1"]);
    ask(&cluster, "drain a node/c").has_rows(&["clean a,c"]).is_short_of(0, &[]);
    let text = on(&cluster, "drain --each", &[]).stdout;
    assert!(text.starts_with("2 of 3 nodes drain cleanly.\n"), "{text}");
}

#[test]
fn a_cordoned_node_still_counts_for_a_spread() {
    let with = |more| three_nodes(&[running_deployment("web", &["a", "b", "c"], spread(more))]);
    ask(&with(json!({})), "drain a").is_short_of(1, &["web 2/3"]).mentions(&["Honor"]);
    ask(&with(json!({"nodeTaintsPolicy": "Honor"})), "drain a").is_short_of(0, &[]);
}

#[test]
fn a_successor_with_a_node_gives_the_budget_its_allowance_back() {
    let with = |size| {
        let one_at_a_time = vec![budget("pdb", "web", json!({"maxUnavailable": 1}))];
        let others = running_set("others", &["b", "c"], cpu("3"));
        three_nodes(&[running_deployment("web", &["a", "a"], cpu(size)), one_at_a_time, others])
    };
    ask(&with("1"), "drain a").has_rows(&["clean a"]);
    ask(&with("2"), "drain a").has_rows(&["hangs a"]).mentions(&["Add 1 node"]);
}

#[test]
fn the_fix_for_a_jobs_budget_lets_the_drain_through() {
    let owner = json!({"metadata": {"ownerReferences": [
        {"apiVersion": "batch/v1", "kind": "Job", "name": "etl", "controller": true}]}});
    let pods = ["a", "b"].map(|node| merged(running("etl", node, node, json!({})), owner.clone()));
    let with = |rule| three_nodes(&[pods.to_vec(), vec![budget("pdb", "etl", rule)]]);
    ask(&with(json!({"maxUnavailable": 1})), "drain a")
        .has_rows(&["hangs a"])
        .mentions(&["minAvailable: 1"]);
    ask(&with(json!({"minAvailable": 1})), "drain a").has_rows(&["clean a"]);
}

#[test]
fn it_says_what_kubectl_would_refuse_or_lose() {
    let scratch = json!({"volumes": [{"name": "tmp", "emptyDir": {}}]});
    let cluster = three_nodes(&[
        running_deployment("cache", &["a"], scratch),
        vec![running("bare", "bare", "a", json!({}))],
    ]);
    on(&cluster, "drain a", &[]).mentions(&[
        "Pod default/bare",
        "--force",
        "default/cache",
        "--delete-emptydir-data",
    ]);
}

#[test]
fn an_upgrade_by_replacement_has_room_where_one_in_place_has_none() {
    let cluster = three_nodes(&[running_deployment("web", &["a", "b", "c"], cpu("3"))]);
    ask(&cluster, "drain -l pool=old --replace").is_short_of(0, &[]);
    ask(&cluster, "drain -l pool=old --in-place").is_short_of(1, &["web 2/3"]);
    ask(&cluster, "drain -l pool=old --in-place --at-once 2").is_short_of(1, &["web 1/3"]);
}

#[test]
fn an_outage_asks_no_budget_and_replaces_no_pod_of_a_stateful_set() {
    let cluster = three_nodes(&[
        running_deployment("web", &["a"], json!({})),
        vec![budget("strict", "web", json!({"minAvailable": 1}))],
        running_set("db", &["b"], json!({})),
        running_set("queue", &["b", "c"], json!({})),
    ]);
    let lose = |zone: &str| ask(&cluster, &format!("outage -l {ZONE}={zone}"));
    lose("a").has_rows(&["restarts a"]).is_short_of(0, &[]);
    lose("b").has_rows(&["down b"]).is_short_of(1, &["db 0/1", "queue 1/2"]);
    lose("c").has_rows(&["short c"]).mentions(&["out-of-service"]);
    ask(&cluster, "outage --each pool").has_rows(&["down a,b", "short c"]);
    on(&cluster, "outage", &[]).mentions(&["1 of 3 nodes and 1 of 3 zones"]);
}

#[test]
fn the_order_of_a_snapshot_changes_no_answer() {
    let mut cluster = three_nodes(&[
        running_deployment("web", &["a", "b", "c"], merged(cpu("1"), spread(json!({})))),
        running_deployment("api", &["a", "a", "b"], cpu("1500m")),
        running_set("db", &["c"], cpu("2")),
    ]);
    let lines = ["drain --each", "drain -l pool=old --replace", "outage", "capacity"];
    let answers = lines.map(|line| ask(&cluster, line));
    cluster.reverse();
    assert_eq!(lines.map(|line| ask(&cluster, line)), answers);
}

#[test]
fn bad_input_is_refused_with_its_reason() {
    for (line, reason) in [
        ("drain", "required"),
        ("drain d", "there is no node d"),
        ("drain pool=old", "Did you mean -l pool=old?"),
        ("drain -l pool=none", "no node matches pool In [none] (nodes have pool=new, pool=old)"),
        ("drain a --each", "cannot be used with"),
        ("drain a --replace --in-place", "cannot be used with"),
        ("drain a --at-once 2", "--replace"),
        ("drain a --replace --at-once 0", "--at-once"),
        ("outage --each rack", "no node has the label rack"),
        ("outage -l pool=old --each pool", "cannot be used with"),
        ("capacity deploy/absent", "absent"),
    ] {
        ask(&three_nodes(&[]), line).refused(&[reason]);
    }
}
