//! `-f`: manifests as one release.

use serde_json::{Value, json};

use crate::command::{budget, check, running, running_set};
use crate::support::objects::*;
use crate::support::{Podfit, Review};

fn nodes() -> Vec<Value> {
    vec![node("a", json!({"disk": "hdd"})), node("b", json!({"disk": "ssd"}))]
}

fn cpu(amount: &str) -> Value {
    requesting(json!({"cpu": amount}))
}

/// A cluster, and a pod that the scheduler can put only on node-y.
pub fn two_spreads() -> (Vec<Value>, Value) {
    let mut cluster = Vec::new();
    for (name, zone, pods) in
        [("node-a", "z1", 0), ("node-b", "z1", 3), ("node-x", "z2", 2), ("node-y", "z2", 0)]
    {
        cluster.push(node(name, json!({ZONE: zone})));
        cluster.extend((0..pods).map(|n| running("web", &format!("{name}-{n}"), name, json!({}))));
    }
    let spreads = [ZONE, HOSTNAME].map(|key| {
        json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "web"}}})
    });
    (cluster, pod("default", "web", json!({"topologySpreadConstraints": spreads})))
}

#[test]
fn feasible_nodes_meet_every_spread_rule() {
    let (cluster, pod) = two_spreads();
    assert_eq!(check(&cluster, &[pod], "").result("web")["feasibleNodes"], json!(["node-y"]));
}

#[test]
fn preferred_nodes_come_first_and_a_named_node_stands_alone() {
    let prefers_ssd = json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
        {"weight": 1, "preference": {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}}]}}});
    let pods =
        [pod("default", "keen", prefers_ssd), pod("default", "pinned", json!({"nodeName": "a"}))];
    let run = check(&nodes(), &pods, "");
    assert_eq!(run.result("keen")["feasibleNodes"], json!(["b", "a"]));
    assert_eq!(run.result("pinned")["feasibleNodes"], json!(["a"]));
}

#[test]
fn the_verdict_the_message_and_the_patch_are_the_webhooks() {
    let webhook = Podfit::on_snapshot(&nodes(), "");
    for spec in [json!({}), json!({"nodeSelector": {"disk": "sdd"}}), cpu("5")] {
        let pod = pod("default", "p", spec);
        let mutation = webhook.mutate(&Review::create(&pod));
        let answer = webhook.validate(&Review::create(&mutation.patched(&pod)));

        let run = check(&nodes(), &[pod], "--config /dev/null");
        run.gives((!answer.allowed).into(), &[&format!("p {}", answer.verdict)]);
        let result = run.result("p");
        assert_eq!(result["findings"][0]["message"].as_str().unwrap_or_default(), answer.message);
        assert_eq!(result["patch"], json!(mutation.patch));
    }
}

#[test]
fn a_limit_alone_is_also_the_request() {
    let spec = json!({"containers": [container(json!({"limits": {"cpu": 8}}))]});
    check(&nodes(), &[pod("default", "big", spec)], "")
        .gives(1, &["big never"])
        .says("big", &["cpu=8"]);
}

#[test]
fn policies_apply_wherever_they_stand_in_the_release() {
    let release = [
        deployment("default", "big", 1, cpu("2")),
        deployment("default", "lone", 1, json!({})),
        deployment("lax", "huge", 1, cpu("9")),
        limit_range("default", "size", json!([{"type": "Container", "max": {"cpu": "1"}}])),
        budget("keep", "lone", json!({"minAvailable": 1})),
        merged(namespace("lax"), json!({"metadata": {"labels": {"podfit.io/mode": "warn"}}})),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}),
        json!({"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "j"}}),
    ];
    let run = check(&nodes(), &release, "");
    run.gives(1, &["big never", "lone fits", "huge never"])
        .says("lone", &["PodDisruptionBudget keep"]);
    assert_eq!(run.result("huge")["denied"], false);
    assert_eq!(run.json()["passedOver"], json!({"Job": 1, "Secret": 1}));
}

#[test]
fn quota_use_adds_up_and_what_is_denied_uses_none() {
    let hard =
        json!({"requests.cpu": "4", "count/deployments.apps": "2", "requests.storage": "3Gi"});
    let release = [
        deployment("default", "huge", 5, cpu("1")),
        deployment("default", "first", 3, cpu("1")),
        deployment("default", "second", 2, cpu("1")),
        deployment("default", "third", 0, cpu("1")),
        claim("default", "data", "2Gi"),
        claim("default", "logs", "2Gi"),
        quota("default", "team", hard),
    ];
    check(&nodes(), &release, "")
        .gives(
            1,
            &["huge never", "first fits", "second waits", "third never", "data fits", "logs never"],
        )
        .says("second", &["others leave 1 of 4"])
        .says("third", &["count/deployments.apps"]);
}

#[test]
fn a_raised_quota_holds_at_once_and_keeps_its_usage() {
    let team = |cpu: &str| quota("default", "team", json!({"requests.cpu": cpu}));
    let status = json!({"status": {"hard": {"requests.cpu": "2"}, "used": {"requests.cpu": "2"}}});
    let cluster = [nodes(), vec![merged(team("2"), status)]].concat();
    let release = [pod("default", "one", cpu("1")), pod("default", "two", cpu("1")), team("3")];
    check(&cluster, &release, "").gives(1, &["one fits", "two never"]);
}

#[test]
fn a_pod_finds_a_claim_that_comes_after_it() {
    let volumes =
        json!({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]});
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "disk.io",
        "metadata": {"name": "disks", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}});
    let release = [pod("default", "db", volumes), claim("default", "data", "1Gi"), class];
    check(&nodes(), &release[..1], "").gives(0, &["db waits"]);
    check(&nodes(), &release[..2], "").gives(0, &["db waits", "data fits"]);
    check(&nodes(), &release, "").gives(0, &["db fits", "data fits"]);
}

#[test]
fn an_object_in_the_cluster_is_judged_as_an_update() {
    let web = |replicas| deployment("default", "web", replicas, one_per(HOSTNAME, "web"));
    let cluster = [nodes(), vec![web(4)]].concat();
    check(&nodes(), &[web(3)], "").gives(1, &["web never"]);
    check(&cluster, &[web(3)], "").gives(0, &["web never"]).says("web", &["not make it worse"]);
    check(&cluster, &[web(5)], "").gives(1, &["web never"]);
    let autoscaled = merged(web(1), json!({"spec": {"replicas": null}}));
    check(&cluster, &[autoscaled], "").says("web", &["4 replicas"]);
}

#[test]
fn what_already_runs_is_not_charged_again() {
    let set = running_set("db", &["a", "b"], cpu("1"));
    let full = quota("default", "team", json!({"requests.cpu": "3"}));
    let cluster =
        [nodes(), set.clone(), vec![full, running("solo", "solo", "a", cpu("1"))]].concat();
    let again = |solo| check(&cluster, &[set[2].clone(), pod("default", "solo", solo)], "");

    again(cpu("1")).gives(0, &["db fits", "solo fits"]);
    again(cpu("2")).gives(1, &["db fits", "solo never"]).says("solo", &["requests.cpu=1,"]);
    let moved = |disk| merged(cpu("1"), json!({"nodeSelector": {"disk": disk}}));
    again(moved("ssd")).gives(0, &["db fits", "solo fits"]);
    again(moved("sdd")).gives(1, &["db fits", "solo never"]);
}

#[test]
fn the_namespace_flag_fills_in_and_never_moves() {
    let release = [pod("", "loose", json!({})), pod("other", "set", json!({}))];
    assert_eq!(check(&nodes(), &release, "").result("loose")["namespace"], "default");
    let run = check(&[nodes(), vec![namespace("kube-system")]].concat(), &release, "-n shop");
    assert_eq!(run.result("loose")["namespace"], "shop");
    assert_eq!(run.result("set")["namespace"], "other");
    crate::support::assert_mentions(
        &run.stderr,
        &["namespace other, not shop", "shop does not exist"],
    );
}

#[test]
fn a_pending_pod_that_is_applied_again_is_explained_and_not_denied() {
    let stuck = vec![pod("default", "stuck", cpu("9"))];
    check(&[nodes(), stuck.clone()].concat(), &stuck, "").gives(0, &["stuck never"]);
}

#[test]
fn a_pending_pod_whose_manifest_was_mended_is_judged_anew() {
    let stuck = pod("default", "p", json!({"nodeSelector": {"disk": "tape"}}));
    check(&[nodes(), vec![stuck]].concat(), &[pod("default", "p", json!({}))], "")
        .gives(0, &["p fits"]);

    let taints = json!({"spec": {"taints": [{"key": "t", "effect": "NoSchedule"}]}});
    let cluster = [merged(node("a", json!({})), taints), pod("default", "p", json!({}))];
    let tolerant = pod("default", "p", json!({"tolerations": [{"key": "t"}]}));
    check(&cluster, &[tolerant], "").gives(0, &["p fits"]);
}

#[test]
fn a_pod_that_needs_an_optional_plugins_toleration_gets_a_warning() {
    let gpu = json!({"spec": {"taints": [{"key": "a.io/gpu", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"a.io/gpu": "1"}}});
    let spec = json!({"containers": [container(json!({"limits": {"a.io/gpu": 1}}))]});
    check(&[merged(node("a", json!({})), gpu)], &[pod("default", "p", spec)], "")
        .gives(0, &["p unknown"])
        .says("p", &["Add a toleration for a.io/gpu"]);
}

#[test]
fn a_null_entry_is_no_entry() {
    let mut web = pod("default", "web", cpu("1"));
    web["spec"]["nodeSelector"] = json!({"pool": null});
    web["spec"]["containers"][0]["resources"]["limits"] = json!({"cpu": null});
    check(&nodes(), &[web], "").gives(0, &["web fits"]);
}

#[test]
fn a_snapshots_node_label_without_a_value_is_empty() {
    let mut worker = node("a", json!({}));
    worker["metadata"]["labels"]["worker"] = Value::Null;
    let web = pod("default", "web", json!({"nodeSelector": {"worker": ""}}));
    check(&[worker], &[web], "").gives(0, &["web fits"]);
}

#[test]
fn replicas_that_a_quota_refuses_use_none_of_it_and_scaling_to_zero_frees_it() {
    let team = quota("default", "team", json!({"requests.cpu": "4"}));
    let release = [
        deployment("default", "first", 1, cpu("1")),
        deployment("default", "second", 2, cpu("2")),
        pod("default", "last", cpu("1")),
        team.clone(),
    ];
    check(&nodes(), &release, "").gives(0, &["first fits", "second waits", "last fits"]);

    let set = running_set("db", &["a", "b"], cpu("2"));
    let parked = merged(set[2].clone(), json!({"spec": {"replicas": 0}}));
    check(&[nodes(), set, vec![team]].concat(), &[parked, pod("default", "job", cpu("1"))], "")
        .gives(0, &["db fits", "job fits"]);
}

#[test]
fn a_pause_lasts_until_a_manifest_ends_it() {
    let web = |spec, paused: Value| {
        merged(deployment("default", "web", 1, spec), json!({"spec": {"paused": paused}}))
    };
    let cluster = [nodes(), vec![web(json!({}), json!(true))]].concat();
    check(&cluster, &[web(cpu("9"), Value::Null)], "").says("web", &["is paused"]);
    check(&cluster, &[web(cpu("9"), json!(false))], "").gives(1, &["web never"]);
}

#[test]
fn a_helm_hook_is_made_anew() {
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"},
        "spec": {"template": template("migrate", cpu("9"))}});
    let hook =
        merged(job.clone(), json!({"metadata": {"annotations": {"helm.sh/hook": "pre-upgrade"}}}));
    let cluster = [nodes(), vec![job.clone()]].concat();
    check(&cluster, &[job], "").gives(0, &["migrate never"]);
    check(&cluster, &[hook], "").gives(1, &["migrate never"]);
}
