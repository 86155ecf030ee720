//! `podfit capacity`.

use serde_json::{Value, json};

use crate::command::{autoscaler, cpu, on, running_deployment, three_nodes};
use crate::support::objects::*;

/// How many more fit, and the kind of limit that ends it.
fn room(cluster: &[Value], what: &str, input: &[Value]) -> (Value, Value) {
    let run = on(cluster, &format!("capacity -o json {what}"), input);
    assert_eq!(run.code, 0, "{run:?}");
    (run.json()["more"].clone(), run.json()["results"][0]["limit"]["kind"].clone())
}

#[test]
fn replicas_end_at_a_resource_a_rule_or_a_quota() {
    let web = |spec| running_deployment("web", &["a"], spec);
    let team = vec![quota("default", "team", json!({"requests.cpu": "5"}))];
    for (parts, more, limit) in [
        (vec![web(cpu("1500m"))], 5, "resource"),
        (vec![web(one_per(ZONE, "web"))], 2, "rule"),
        (vec![web(cpu("1500m")), team], 2, "quota"),
    ] {
        assert_eq!(room(&three_nodes(&parts), "deploy/web", &[]), (json!(more), json!(limit)));
    }
}

#[test]
fn a_manifest_is_counted_without_preempting() {
    let urgent = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
        "metadata": {"name": "urgent"}, "value": 1000});
    let cluster = three_nodes(&[running_deployment("low", &["a", "b"], cpu("3")), vec![urgent]]);
    let spec = merged(cpu("2"), json!({"priorityClassName": "urgent"}));
    assert_eq!(room(&cluster, "-f -", &[deployment("default", "new", 1, spec)]).0, 2);
}

#[test]
fn each_pool_has_its_room_its_largest_pod_and_its_spare_nodes() {
    let cluster = three_nodes(&[
        running_deployment("web", &["a", "b"], cpu("1")),
        running_deployment(
            "db",
            &["c"],
            merged(cpu("2"), json!({"nodeSelector": {"pool": "new"}})),
        ),
    ]);
    let pools = on(&cluster, "capacity -o json", &[]).json()["results"].take();
    let figures = |pool: &Value| {
        json!([
            pool["pool"],
            pool["free"]["cpu"],
            pool["largestPods"][0]["cpu"],
            pool["removableNodes"]
        ])
    };
    assert_eq!(figures(&pools[0]), json!(["new", "2", "2", []]));
    assert_eq!(figures(&pools[1]), json!(["old", "6", "3", ["a", "b"]]));
}

#[test]
fn autoscalers_that_each_fit_a_quota_may_not_fit_it_together() {
    let with = |hard: &str| {
        let scaled = ["api", "web"].map(|name| running_deployment(name, &["a"], cpu("1")));
        let limits = vec![
            autoscaler("api", 4),
            autoscaler("web", 4),
            quota("default", "team", json!({"requests.cpu": hard})),
        ];
        three_nodes(&[scaled.concat(), limits])
    };
    let run = on(&with("6"), "capacity -o json", &[]);
    assert_eq!(run.is_short_of(1, &["web 2/4"]).json()["quotas"][0]["needed"], "8");
    on(&with("8"), "capacity -o json", &[]).is_short_of(0, &[]);
}

#[test]
fn devices_count_in_capacity_in_a_drain_and_on_a_copied_node() {
    let object = |kind: &str, name: &str, fields: Value| {
        let head = json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"namespace": "default", "name": name}});
        merged(head, fields)
    };
    let slice = |node: &str, devices| {
        let spec = json!({"driver": "gpu.io", "nodeName": node, "pool": {"name": node}, "devices": devices});
        object("ResourceSlice", node, json!({"spec": spec}))
    };
    let wants =
        json!({"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpus"}}]}});
    let held = |pod: &str, device: &str| {
        let results = json!([{"driver": "gpu.io", "pool": "a", "device": device}]);
        let owner = json!([{"kind": "Pod", "name": pod, "controller": true}]);
        let fields = json!({"metadata": {"ownerReferences": owner}, "status": {"allocation": {"devices": {"results": results}}}});
        object("ResourceClaim", pod, fields)
    };
    let spec = json!({"resourceClaims": [{"name": "c", "resourceClaimTemplateName": "one"}]});
    let cluster = three_nodes(&[
        running_deployment("train", &["a", "a"], spec),
        vec![slice("a", json!([{"name": "x"}, {"name": "y"}])), slice("b", json!([{"name": "x"}]))],
        vec![object("DeviceClass", "gpus", json!({})), held("train-0", "x"), held("train-1", "y")],
        vec![object("ResourceClaimTemplate", "one", json!({"spec": {"spec": wants}}))],
    ]);
    let ask = |line: &str| on(&cluster, &format!("{line} -o json"), &[]);
    let room = ask("capacity deploy/train").json();
    assert_eq!(
        (&room["more"], &room["results"][0]["limit"]["kind"]),
        (&json!(1), &json!("devices"))
    );
    ask("drain a").is_short_of(1, &["train 1/2"]).mentions(&["devices"]);
    ask("drain a --replace").is_short_of(0, &[]);
}

#[test]
fn a_pool_label_holds_nodes_together_whatever_their_racks() {
    let in_rack = |(at, pool)| {
        let labels = json!({"example.com/node-pool": pool, "rack": format!("r{}", at % 2)});
        node(&format!("n{at}"), labels)
    };
    let nodes = Vec::from_iter(["web", "web", "data", "data"].into_iter().enumerate().map(in_rack));
    on(&nodes, "capacity", &[]).mentions(&["4 nodes in 2 pools", "web: 2 nodes", "data: 2 nodes"]);
}
