//! A denial's last sentence is its fix. Doing just what it says must make the workload run.

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::{
    HOSTNAME, ZONE, container, deployment, limit_range, merged, one_per, requesting,
};
use crate::support::{eventually, object_path};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Applies the first choice that the last sentence of `reason` offers.
/// The values come from the sentence.
fn follow(reason: &str, workload: &mut Value) {
    let reason = reason.split(" If that is intended").next().expect("a reason");
    let fix = reason.rsplit(". ").next().expect("a sentence").trim_end_matches(['.', '?']);
    let first_choice = fix.split(", or ").next().expect("a choice");
    let number = |text: &str| json!(text.parse::<u32>().expect("a number"));
    let spec = &mut workload["spec"];
    let pod = &mut spec["template"]["spec"];
    match *first_choice.split([' ', '=']).collect::<Vec<_>>() {
        ["Did", "you", "mean", "topologyKey", key] => {
            pod["topologySpreadConstraints"][0]["topologyKey"] = json!(key)
        }
        ["Did", "you", "mean", key, value] => pod["nodeSelector"] = json!({key: value}),
        ["Add", "a", "toleration", "for", key, rest] => {
            let (value, effect) = rest.split_once(':').expect("value:effect");
            pod["tolerations"] = json!([{"key": key, "value": value, "effect": effect}]);
        }
        ["Lower", "the", "pod's", "cpu", "request", "to", amount]
        | ["Lower", "the", "request", "to", amount] => {
            pod["containers"][0]["resources"]["requests"]["cpu"] = json!(amount);
        }
        ["Set", "the", "limit", "to", amount, "or", "less"] => {
            pod["containers"][0]["resources"]["limits"]["cpu"] = json!(amount);
        }
        ["Remove", "one", "of", "the", "two"] => pod["affinity"]["podAffinity"] = Value::Null,
        ["Set", "minDomains:", count] => {
            pod["topologySpreadConstraints"][0]["minDomains"] = number(count)
        }
        ["Set", policy @ ("nodeTaintsPolicy:" | "nodeAffinityPolicy:"), value] => {
            pod["topologySpreadConstraints"][0][policy.trim_end_matches(':')] = json!(value);
        }
        ["Use", count, "replica" | "replicas"] => spec["replicas"] = number(count),
        ["Set", "maxUnavailable:", count] => {
            spec["strategy"]["rollingUpdate"]["maxUnavailable"] = number(count)
        }
        _ => panic!("no way to follow {fix:?} in: {reason}"),
    }
}

/// Asserts the denial, follows its fix, sees the workload run and removes it.
#[track_caller]
fn mend(stage: &Stage, mut workload: Value, facts: &[&str]) {
    eventually("podfit denies it", || !stage.api.dry_run(&workload).is_ok());
    follow(stage.api.create(&workload).denied(facts), &mut workload);
    stage.api.create(&workload).ok();
    stage.rolled_out(&workload);
    stage.clear(&workload);
}

fn web(replicas: u32, spec: Value) -> Value {
    deployment("default", "web", replicas, spec)
}

fn spread(key: &str, settings: Value) -> Value {
    let constraint = json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}}});
    json!({"topologySpreadConstraints": [merged(constraint, settings)]})
}

fn on_port_80() -> Value {
    json!({"containers": [merged(container(json!({})), json!({"ports": [{"containerPort": 80, "hostPort": 80}]}))]})
}

#[test]
#[ignore = "needs K8S_BIN"]
fn fixes_for_placement_and_replicas_work() {
    let stage = &Stage::start();
    mend(
        stage,
        web(1, json!({"nodeSelector": {"disk": "sdd"}})),
        &["disk=sdd", "Did you mean disk=ssd?"],
    );
    mend(
        stage,
        web(1, json!({"nodeSelector": {"dsk": "ssd"}})),
        &["dsk=ssd", "Did you mean disk=ssd?"],
    );
    mend(stage, web(1, requesting(json!({"cpu": "6"}))), &["cpu=6", "request to 4"]);
    mend(
        stage,
        web(2, spread("topology.kubernetes.io/zones", json!({}))),
        &["zones", "Did you mean"],
    );
    let near_db = json!({"affinity": {"podAffinity": {REQUIRED: one_per(HOSTNAME, "db")["affinity"]["podAntiAffinity"][REQUIRED]}}});
    mend(stage, web(1, merged(one_per(HOSTNAME, "db"), near_db)), &["podAffinity", "contradicts"]);

    mend(stage, web(3, one_per(ZONE, "web")), &["3 replicas", "2 zones (a, b)", "Use 2 replicas"]);
    mend(
        stage,
        web(9, requesting(json!({"cpu": "1500m"}))),
        &["9 replicas", "cpu=1500m", "Use 6 replicas"],
    );
    mend(stage, web(4, on_port_80()), &["hostPort 80", "Use 3 replicas"]);
    mend(
        stage,
        web(4, spread(ZONE, json!({"minDomains": 3}))),
        &["minDomains is 3", "minDomains: 2"],
    );
    let in_zone_a = merged(
        spread(ZONE, json!({"nodeAffinityPolicy": "Ignore"})),
        json!({"nodeSelector": {ZONE: "a"}}),
    );
    mend(stage, web(3, in_zone_a), &["zone b", "nodeAffinityPolicy: Honor"]);

    stage.kubectl.run("taint node n3 dedicated=db:NoSchedule").ok();
    mend(stage, web(3, spread(ZONE, json!({}))), &["zone b", "nodeTaintsPolicy: Honor"]);
    mend(stage, web(1, json!({"nodeSelector": {ZONE: "b"}})), &["taint dedicated=db:NoSchedule"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn fixes_for_limit_range_and_quota_work() {
    let stage = &Stage::start();
    stage.namespace_with_quota("team", json!({"requests.cpu": "2"}));
    let limits = json!([{"type": "Container", "max": {"cpu": "2"}, "default": {"cpu": "500m"}, "maxLimitRequestRatio": {"cpu": "4"}}]);
    stage.api.create(&limit_range("team", "bounds", limits)).ok();
    let sized = |replicas, resources| {
        deployment("team", "web", replicas, json!({"containers": [container(resources)]}))
    };

    mend(
        stage,
        sized(1, json!({"requests": {"cpu": "1"}, "limits": {"cpu": "3"}})),
        &["bounds", "maximum cpu usage per Container is 2"],
    );
    mend(
        stage,
        sized(1, json!({"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}})),
        &["bounds", "ratio per Container is 4"],
    );
    mend(
        stage,
        sized(1, json!({"requests": {"cpu": "700m"}})),
        &["cpu=700m", "500m", "default of LimitRange bounds"],
    );
    mend(stage, sized(5, json!({})), &["budget", "requests.cpu=2500m", "Use 4 replicas"]);

    // The other choice is not an edit of the workload.
    let web = sized(5, json!({}));
    let refusal = stage.api.create(&web);
    let (_, amount) =
        refusal.denied(&["budget"]).split_once("raise the quota to ").expect("a quota to raise to");
    let hard = json!({"spec": {"hard": {"requests.cpu": amount.trim_end_matches('.')}}});
    stage.api.patch("/api/v1/namespaces/team/resourcequotas/budget", &hard).ok();
    stage.api.create(&web).ok();
    stage.rolled_out(&web);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn fixes_for_rollouts_work() {
    let stage = &Stage::start();
    stage.namespace_with_quota("team", json!({"pods": "2"}));
    for (mut workload, obstacle) in [
        (web(3, one_per(HOSTNAME, "web")), "repels"),
        (web(3, on_port_80()), "hostPort 80"),
        (web(3, requesting(json!({"cpu": "3"}))), "cpu=3"),
        (web(2, spread(ZONE, json!({"minDomains": 3}))), "minDomains"),
        (deployment("team", "web", 2, json!({})), "quota budget"),
    ] {
        let path = object_path(&workload);
        stage.api.create(&workload).warned(&["next rollout", "maxUnavailable: 1"]);
        stage.rolled_out(&workload);
        workload["spec"]["template"]["spec"]["containers"][0]["image"] = json!("app:2");
        eventually("podfit knows that the pods run", || {
            !stage.api.put(&format!("{path}?dryRun=All"), &workload).is_ok()
        });
        follow(stage.api.put(&path, &workload).denied(&["would hang", obstacle]), &mut workload);
        stage.api.put(&path, &workload).ok();
        stage.rolled_out(&workload);
        stage.clear(&workload);
    }
}
