//! Edits of Nodes, quotas, LimitRanges and budgets, in `check -f`.

use serde_json::{Value, json};

use crate::command::{budget, check, cpu, running_deployment, three_nodes};
use crate::support::objects::*;

fn cluster() -> Vec<Value> {
    let spec = merged(cpu("1"), json!({"nodeSelector": {"pool": "new"}}));
    three_nodes(&[running_deployment("web", &["c", "c"], spec)])
}

#[test]
fn a_harmful_edit_names_the_workload_and_its_harmless_twin_is_silent() {
    let node_c = |labels| node("c", merged(json!({ZONE: "c", "pool": "new"}), labels));
    let tainted = |effect: &str| {
        merged(node_c(json!({})), json!({"spec": {"taints": [{"key": "k", "effect": effect}]}}))
    };
    let team = |hard: &str| quota("default", "team", json!({"requests.cpu": hard}));
    let range = |max: &str| {
        limit_range("default", "range", json!([{"type": "Container", "max": {"cpu": max}}]))
    };
    let pdb = |available: u32| budget("pdb", "web", json!({"minAvailable": available}));
    for (harmful, harmless, rule) in [
        (node_c(json!({"pool": null})), node_c(json!({"rack": "1"})), "edit-stops-replacement"),
        (tainted("NoSchedule"), tainted("PreferNoSchedule"), "edit-stops-replacement"),
        (team("1"), team("2"), "edit-stops-replacement"),
        (range("500m"), range("2"), "edit-stops-replacement"),
        (pdb(2), pdb(1), "edit-stops-drain"),
    ] {
        let name = harmful["metadata"]["name"].as_str().unwrap().to_owned();
        check(&cluster(), &[harmful], "")
            .gives(0, &[&format!("{name} waits")])
            .says(&name, &[rule, "Deployment default/web"]);
        let run = check(&cluster(), &[harmless], "");
        assert!(run.code == 0 && !run.stdout.contains("edit-stops"), "{}", run.stdout);
    }
}

#[test]
fn a_problem_that_was_there_before_is_not_laid_at_the_edit() {
    let team = |hard: &str| quota("default", "team", json!({"requests.cpu": hard}));
    let over = [cluster(), vec![team("1")]].concat();
    check(&over, &[], "--all").says("web", &["quota team"]);
    assert!(!check(&over, &[team("1500m")], "").stdout.contains("edit-stops"));
}

#[test]
fn a_workload_under_two_budgets_gets_advice() {
    let budgets = ["one", "two"].map(|name| budget(name, "web", json!({"maxUnavailable": 1})));
    check(&three_nodes(&[budgets.into()]), &[deployment("default", "web", 2, json!({}))], "")
        .gives(0, &["web fits"])
        .says("web", &["one", "two"]);
}
