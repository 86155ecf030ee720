//! The patch that `podfit check` offers for a denied workload must make it run.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::{
    HOSTNAME, ZONE, container, deployment, limit_range, merged, one_per, pod, requesting,
};
use crate::support::{User, eventually, object_path};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// Applies the first patch that is offered for `rule`.
#[track_caller]
fn patch(stage: &Stage, rule: &str, workload: &mut Value) {
    let file = stage.cluster.folder().join("manifest.json");
    fs::write(&file, workload.to_string()).expect("write the manifest");
    let mut check = Command::new(env!("CARGO_BIN_EXE_podfit"));
    check.args(["check", "-o", "json", "-f"]).arg(file);
    check.arg("--kubeconfig").arg(stage.cluster.kubeconfig(User::Admin));
    let report: Value =
        serde_json::from_slice(&check.output().expect("run podfit").stdout).expect("JSON");
    let findings = report["results"][0]["findings"].as_array().expect("findings");
    let fixes = findings
        .iter()
        .filter(|finding| finding["rule"] == rule)
        .flat_map(|finding| finding["fixes"].as_array().expect("fixes"));
    let patch = fixes.into_iter().find_map(|fix| fix.get("patch"));
    let patch = patch.unwrap_or_else(|| panic!("no patch for {rule} in {findings:?}"));
    let patch: json_patch::Patch = serde_json::from_value(patch.clone()).expect("a JSON patch");
    json_patch::patch(workload, &patch).expect("the patch applies");
}

/// Asserts the denial, applies its patch, sees the workload run and removes it.
#[track_caller]
fn mend(stage: &Stage, rule: &str, mut workload: Value, facts: &[&str]) {
    eventually("podfit denies it", || !stage.api.dry_run(&workload).is_ok());
    stage.api.create(&workload).denied(facts);
    patch(stage, rule, &mut workload);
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
        "node-selector",
        web(1, json!({"nodeSelector": {"disk": "sdd"}})),
        &["disk=sdd", "Did you mean disk=ssd?"],
    );
    mend(
        stage,
        "node-selector",
        web(1, json!({"nodeSelector": {"dsk": "ssd"}})),
        &["dsk=ssd", "Did you mean disk=ssd?"],
    );
    mend(
        stage,
        "request-too-large",
        web(1, requesting(json!({"cpu": "500"}))),
        &["Did you mean cpu=500m?"],
    );
    mend(
        stage,
        "request-too-large",
        web(1, requesting(json!({"cpu": "4200m"}))),
        &["Add a node", "request to 4"],
    );
    let on_tape = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "disk", "operator": "In", "values": ["tape"]}]}]});
    mend(
        stage,
        "node-affinity",
        web(1, json!({"affinity": {"nodeAffinity": {REQUIRED: on_tape}}})),
        &["Add a node", "remove disk In [tape]"],
    );
    mend(
        stage,
        "topology-key",
        web(2, spread("topology.kubernetes.io/zones", json!({}))),
        &["zones", "Did you mean"],
    );

    mend(
        stage,
        "too-many-replicas",
        web(3, one_per(ZONE, "web")),
        &["3 replicas", "2 zones (a, b)", "Use 2 replicas"],
    );
    mend(
        stage,
        "too-many-replicas",
        web(9, requesting(json!({"cpu": "1500m"}))),
        &["9 replicas", "cpu=1500m", "use 6 replicas"],
    );
    mend(stage, "too-many-replicas", web(4, on_port_80()), &["hostPort 80", "use 3 replicas"]);
    mend(
        stage,
        "too-many-replicas",
        web(4, spread(ZONE, json!({"minDomains": 3}))),
        &["minDomains is 3", "minDomains: 2"],
    );
    let in_zone_a = merged(
        spread(ZONE, json!({"nodeAffinityPolicy": "Ignore"})),
        json!({"nodeSelector": {ZONE: "a"}}),
    );
    mend(stage, "too-many-replicas", web(3, in_zone_a), &["zone b", "nodeAffinityPolicy: Honor"]);

    stage.kubectl.run("taint node n3 dedicated=db:NoSchedule").ok();
    mend(
        stage,
        "too-many-replicas",
        web(3, spread(ZONE, json!({}))),
        &["zone b", "nodeTaintsPolicy: Honor"],
    );
    mend(
        stage,
        "untolerated-taint",
        web(1, json!({"nodeSelector": {ZONE: "b"}})),
        &["taint dedicated=db:NoSchedule"],
    );

    stage.api.create(&pod("default", "db", json!({}))).ok();
    let near_db = json!({"affinity": {"podAffinity": {REQUIRED: one_per(HOSTNAME, "db")["affinity"]["podAntiAffinity"][REQUIRED]}}});
    let mut torn = web(1, merged(one_per(HOSTNAME, "db"), near_db));
    stage.running(&pod("default", "db", json!({})));
    stage.api.create(&torn).denied(&["podAffinity", "contradicts"]);
    patch(stage, "contradictory-pod-rules", &mut torn);
    stage.api.create(&torn).ok();
    stage.rolled_out(&torn);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn fixes_for_limit_range_and_quota_work() {
    let stage = &Stage::start();
    stage.namespace_with_quota("team", json!({"requests.cpu": "2"}));
    let limits = json!([{"type": "Container", "max": {"cpu": "2"}, "min": {"memory": "16Mi"}, "default": {"cpu": "500m"}, "maxLimitRequestRatio": {"cpu": "4"}}]);
    stage.api.create(&limit_range("team", "bounds", limits)).ok();
    let sized = |replicas, resources| {
        deployment("team", "web", replicas, json!({"containers": [container(resources)]}))
    };

    mend(
        stage,
        "limit-range-max",
        sized(1, json!({"requests": {"cpu": "1"}, "limits": {"cpu": "3"}})),
        &["bounds", "maximum cpu usage per Container is 2"],
    );
    mend(
        stage,
        "limit-range-ratio",
        sized(1, json!({"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}})),
        &["bounds", "ratio per Container is 4"],
    );
    mend(
        stage,
        "request-above-limit",
        sized(1, json!({"requests": {"cpu": "700m"}})),
        &["cpu=700m", "500m", "default of LimitRange bounds"],
    );
    mend(
        stage,
        "quota-too-small",
        sized(5, json!({})),
        &["budget", "requests.cpu=2500m", "use 4 replicas"],
    );

    mend(
        stage,
        "limit-range-min",
        sized(1, json!({"requests": {"cpu": "100m", "memory": "1Mi"}, "limits": {"cpu": "100m"}})),
        &["minimum memory"],
    );

    // The other choice is not an edit of the workload.
    let web = sized(5, json!({}));
    let refusal = stage.api.create(&web);
    let (_, amount) =
        refusal.denied(&["budget"]).split_once("Raise the quota to ").expect("a quota to raise to");
    let hard = json!({"spec": {"hard": {"requests.cpu": amount.split('.').next()}}});
    stage.api.patch("/api/v1/namespaces/team/resourcequotas/budget", &hard).ok();
    stage.api.create(&web).ok();
    stage.rolled_out(&web);

    stage.namespace_with_quota("strict", json!({"requests.cpu": "2", "limits.cpu": "4"}));
    let skip = json!({"spec": {"template": {"metadata": {"annotations": {"podfit.io/defaults": "skip"}}}}});
    let no_limit = deployment("strict", "web", 1, requesting(json!({"cpu": "1"})));
    mend(stage, "quota-must-specify", merged(no_limit, skip), &["must specify", "limits.cpu"]);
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
        stage.api.put(&path, &workload).denied(&["would hang", obstacle]);
        patch(stage, "rollout-hangs", &mut workload);
        stage.api.put(&path, &workload).ok();
        stage.rolled_out(&workload);
        stage.clear(&workload);
    }
}

/// The first new pod must go to zone b. The second may not share its host, and zone a stays full.
#[test]
#[ignore = "needs K8S_BIN"]
fn counting_by_revision_frees_a_rollout_that_two_spreads_stop() {
    let stage = &Stage::start();
    let spreads = [
        spread(HOSTNAME, json!({"matchLabelKeys": ["pod-template-hash"]})),
        spread(ZONE, json!({})),
    ]
    .map(|mut spec| spec["topologySpreadConstraints"][0].take());
    let mut workload = web(3, json!({"topologySpreadConstraints": spreads}));
    let path = object_path(&workload);
    stage.api.create(&workload).ok();
    stage.rolled_out(&workload);

    workload["spec"]["template"]["spec"]["containers"][0]["image"] = json!("app:2");
    let mut mended = workload.clone();
    patch(stage, "rollout-hangs", &mut mended);
    eventually("podfit knows that the pods run", || {
        !stage.api.put(&format!("{path}?dryRun=All"), &workload).warnings.is_empty()
    });
    stage.api.put(&path, &workload).warned(&[
        "would hang",
        "2 old and 1 new pod",
        "matchLabelKeys",
    ]);
    eventually("the second new pod finds no node", || {
        let pods = stage.api.list("/api/v1/namespaces/default/pods");
        let on_nodes = |image| {
            let is_it = |pod: &&Value| pod["spec"]["containers"][0]["image"] == image;
            pods.iter().filter(is_it).filter(|pod| pod["spec"]["nodeName"].is_string()).count()
        };
        (pods.len(), on_nodes("app:2")) == (4, 1)
            && pods.iter().any(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
    });

    stage.api.put(&path, &mended).ok();
    stage.rolled_out(&mended);
}
