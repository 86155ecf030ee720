//! `check --all --changes`.

use serde_json::{Value, json};

use crate::command::{autoscaler, check, cpu, on, running_deployment};
use crate::support::objects::*;

fn on_one_node(parts: &[Vec<Value>]) -> Vec<Value> {
    [parts.concat(), vec![node("n", json!({}))]].concat()
}

fn changes(cluster: &[Value]) -> Value {
    check(cluster, &[], "--all --changes").json()["changes"].take()
}

#[test]
fn what_each_workload_would_get_and_reserve_is_told_before_podfit_is_installed() {
    let cluster = on_one_node(&[
        running_deployment("web", &["n", "n"], json!({})),
        running_deployment("zoo", &["n"], requesting(json!({"cpu": "1", "memory": "1Gi"}))),
        vec![deployment("default", "typo", 1, json!({"nodeSelector": {"disk": "tape"}}))],
    ]);
    let all = changes(&cluster);
    let web = &all["workloads"][1];
    assert_eq!(
        [&web["name"], &web["qosBefore"], &web["qosAfter"]],
        ["web", "BestEffort", "Burstable"]
    );
    let cpu = json!({"container": "app", "field": "requests", "resource": "cpu", "amount": "100m"});
    assert!(web["added"].as_array().unwrap().contains(&cpu), "{web}");
    assert_eq!([&all["pools"][0]["used"], &all["pools"][0]["more"]], ["1", "200m"]);

    let run = on(&cluster, "check --all --changes", &[]);
    run.mentions(&[
        "web: 2 pods, BestEffort → Burstable",
        "▒",
        "1 used + 200m more of 4",
        "1 would be denied",
    ]);
    assert_eq!((run.code, run.stdout.matches("podfit.io/qos").count()), (1, 1), "{}", run.stdout);
    assert!(!run.stdout.contains("zoo"));
}

#[test]
fn an_audited_namespace_is_taken_as_enforcing_and_a_quota_counts_only_what_is_new() {
    let audited = json!({"apiVersion": "v1", "kind": "Namespace",
        "metadata": {"name": "default", "labels": {"podfit.io/mode": "audit"}}});
    let team = quota("default", "team", json!({"requests.memory": "1Gi"}));
    let mut web = running_deployment("web", &["n", "n"], requesting(json!({"memory": "100Mi"})));
    for pod in &mut web[..2] {
        pod["spec"]["containers"].as_array_mut().unwrap().push(json!({"name": "proxy"}));
    }
    let all = changes(&on_one_node(&[web, vec![audited, team]]));
    assert_eq!([&all["quotas"][0]["used"], &all["quotas"][0]["more"]], ["200Mi", "256Mi"]);
}

#[test]
fn what_is_left_out_has_its_reason_and_one_workloads_defaults_take_room_from_the_next() {
    let target = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"averageUtilization": 70}}});
    let cluster = on_one_node(&[
        running_deployment("asleep", &["n"], json!({})),
        vec![merged(autoscaler("asleep", 2), json!({"spec": {"metrics": [target]}}))],
        running_deployment("big", &["n"], cpu("3")),
        running_deployment("first", &["n", "n"], json!({})),
        running_deployment("second", &["n"], json!({})),
    ]);
    let all = changes(&cluster);
    let reasons = [0, 2, 3].map(|at| all["workloads"][at]["leftOut"][0]["reason"].clone());
    assert_eq!(reasons, [json!("autoscaler"), Value::Null, json!("no-room")]);
    on(&cluster, "check --all --changes", &[])
        .mentions(&["requests.cpu: it would wake an autoscaler"]);
}
