//! Which requests a real API server sends to the chart's webhooks.
//!
//! They fail closed and their Service does not exist, so a request fails exactly when it is sent.

use serde_json::{Value, json};

use crate::helm::{EVERYTHING, Release};
use crate::support::objects::{
    claim, deployment, merged, namespace, pod, service, template, workload,
};
use crate::support::{Api, ControlPlane, Options, Reply, eventually, object_path};

/// Registers one of the two configurations.
fn register(api: &Api, kind: &str) {
    api.create(Release::render("--set webhook.failurePolicy=Fail").first(kind)).ok();
    eventually("the webhook is called", || {
        was_sent(api.dry_run(&pod("default", "probe", json!({}))))
    });
}

#[track_caller]
pub fn was_sent(reply: Reply) -> bool {
    let sent = reply.message().contains("failed calling webhook");
    assert!(sent || reply.is_ok(), "{}", reply.message());
    sent
}

fn with_metadata(object: Value, metadata: Value) -> Value {
    merged(object, json!({"metadata": metadata}))
}

fn controlled_by(kind: &str, object: Value) -> Value {
    let version = if kind == "CronJob" { "batch/v1" } else { "apps/v1" };
    let owner =
        json!({"apiVersion": version, "kind": kind, "name": "o", "uid": "1", "controller": true});
    with_metadata(object, json!({"ownerReferences": [owner]}))
}

#[test]
#[ignore = "needs K8S_BIN"]
fn the_api_server_accepts_every_option() {
    let cluster = ControlPlane::start_with(Options::api_only());
    cluster.api.create(&namespace("system")).ok();
    let mut objects = Release::render(EVERYTHING).0;
    // The Prometheus Operator's definitions are not installed.
    objects.retain(|object| object["apiVersion"] != "monitoring.coreos.com/v1");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let line = "apply --dry-run=server --validate=strict -f -";
    cluster.kubectl().run_with_input(line, &list.to_string()).ok();
}

#[test]
#[ignore = "needs K8S_BIN"]
fn only_ordinary_pods_in_covered_namespaces_are_mutated() {
    let cluster = ControlPlane::start_with(Options::api_only());
    let api = &cluster.api;
    api.create(&namespace("system")).ok();
    api.create(&with_metadata(namespace("off"), json!({"labels": {"podfit.io/mode": "off"}}))).ok();
    register(api, "MutatingWebhookConfiguration");

    for namespace in ["kube-system", "system", "off"] {
        assert!(!was_sent(api.dry_run(&pod(namespace, "web", json!({})))), "{namespace}");
    }
    let mirror = json!({"annotations": {"kubernetes.io/config.mirror": "1"}});
    let mirror = with_metadata(pod("default", "etcd", json!({"nodeName": "n1"})), mirror);
    assert!(!was_sent(api.dry_run(&mirror)));
    let network = pod("default", "cni", json!({"priorityClassName": "system-node-critical"}));
    assert!(!was_sent(api.dry_run(&network)));
    assert!(!was_sent(api.dry_run(&deployment("default", "web", 1, json!({})))));
    assert!(was_sent(api.dry_run(Release::render("").first("Pod"))), "the pod of helm test");
}

#[test]
#[ignore = "needs K8S_BIN"]
fn what_podfit_judges_is_sent_and_needless_calls_are_not() {
    let cluster = ControlPlane::start_with(Options::api_only());
    let api = &cluster.api;
    let web = api.create(&deployment("default", "web", 1, json!({}))).ok();
    let held = json!({"finalizers": ["example.com/hold"]});
    let dying = api.create(&with_metadata(claim("default", "dying", "1Gi"), held)).ok();
    api.delete(&object_path(&dying)).ok();
    let pending = api.create(&pod("default", "pending", json!({}))).ok();
    register(api, "ValidatingWebhookConfiguration");

    let replica_set = workload("ReplicaSet", "default", "set", 1, json!({}));
    let job = json!({"apiVersion": "batch/v1", "kind": "Job",
        "metadata": {"namespace": "default", "name": "job"},
        "spec": {"template": template("job", json!({"restartPolicy": "Never"}))}});
    for (object, sent) in [
        (deployment("default", "new", 1, json!({})), true),
        (workload("StatefulSet", "default", "db", 1, json!({})), true),
        (service("default", "web", "ClusterIP", 1), true),
        (claim("default", "data", "1Gi"), true),
        (replica_set.clone(), true),
        (controlled_by("Rollout", replica_set.clone()), true),
        (controlled_by("Deployment", replica_set), false),
        (job.clone(), true),
        (controlled_by("CronJob", job), false),
        (deployment("kube-system", "dns", 1, json!({})), false),
    ] {
        assert_eq!(was_sent(api.dry_run(&object)), sent, "{object}");
    }

    let scale = format!("{}/scale", object_path(&web));
    assert!(was_sent(api.patch(&scale, &json!({"spec": {"replicas": 2}}))));
    let release = json!({"metadata": {"finalizers": null}});
    assert!(!was_sent(api.patch(&object_path(&dying), &release)));

    let path = format!("{}/binding", object_path(&pending));
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "pending"},
        "target": {"kind": "Node", "name": "n1"}});
    assert!(was_sent(api.post(&path, &binding)));
    assert!(!was_sent(api.impersonating("system:kube-scheduler").post(&path, &binding)));
}

#[test]
#[ignore = "needs K8S_BIN"]
fn aks_leaves_the_selectors_alone_and_they_spare_kube_system_whatever_the_values() {
    let name = "kubernetes.io/metadata.name";
    let only_kube_system = json!({"matchLabels": {name: "kube-system"},
        "matchExpressions": [{"key": name, "operator": "In", "values": ["kube-system"]}]});
    for flags in [
        "",
        EVERYTHING,
        "--set webhook.excludedNamespaces={shop}",
        "--set webhook.excludedNamespaces=null --set webhook.annotations=null",
        &format!("--set-json webhook.namespaceSelector={only_kube_system}"),
    ] {
        for configuration in Release::render(flags).configurations() {
            let annotations = &configuration["metadata"]["annotations"];
            assert_eq!(annotations["admissions.enforcer/disabled"], "true", "{flags}");
            for webhook in configuration["webhooks"].as_array().unwrap() {
                let selector = &webhook["namespaceSelector"];
                let excludes = |term: &Value| {
                    let values = term["values"].as_array();
                    (term["key"] == name && term["operator"] == "NotIn")
                        && values.is_some_and(|values| values.contains(&json!("kube-system")))
                };
                let terms = selector["matchExpressions"].as_array();
                let is_spared = terms.is_some_and(|terms| terms.iter().any(excludes));
                assert!(is_spared || selector["matchLabels"][name] == "system", "{flags}");
            }
        }
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_pods_update_is_sent_only_if_it_changes_what_podfit_added() {
    let cluster = ControlPlane::start_with(Options::api_only());
    let api = &cluster.api;
    let noted = json!({"annotations": {"podfit.io/injected": "toleration a"}});
    let [plain, mutated] = [
        pod("default", "plain", json!({})),
        with_metadata(pod("default", "mutated", json!({})), noted),
    ]
    .map(|pod| format!("{}?dryRun=All", object_path(&api.create(&pod).ok())));
    let mut configuration = Release::render("--set webhook.failurePolicy=Fail")
        .first("MutatingWebhookConfiguration")
        .clone();
    let policy = &mut configuration["webhooks"][1]["failurePolicy"];
    assert_eq!(std::mem::replace(policy, json!("Fail")), "Ignore");
    api.create(&configuration).ok();

    let tolerant = json!({"spec": {"tolerations": [{"key": "b", "operator": "Exists"}]}});
    eventually("the webhook is called", || was_sent(api.patch(&mutated, &tolerant)));
    assert!(!was_sent(api.patch(&plain, &tolerant)));
    assert!(!was_sent(api.patch(&mutated, &json!({"metadata": {"labels": {"a": "b"}}}))));
}
