//! What runs without podfit runs with it.

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::*;
use crate::support::*;

fn requests(pod: &Value) -> &Value {
    &pod["spec"]["containers"][0]["resources"]["requests"]
}

#[test]
#[ignore = "needs K8S_BIN"]
fn defaults_make_nobody_wait_and_evict_nobody_on_busy_nodes() {
    let stage = Stage::start();
    let Stage { api, podfit, .. } = &stage;
    let high = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000});
    api.create(&high).ok();
    api.create(&namespace("shop")).ok();
    for node in ["n1", "n2", "n3"] {
        let spec = merged(requesting(json!({"cpu": "3500m"})), json!({"nodeName": node}));
        stage.running(&api.create(&pod("default", node, spec)).ok());
    }

    let both = [
        deployment("shop", "low", 20, json!({})),
        deployment("shop", "high", 20, json!({"priorityClassName": "high"})),
    ];
    both.iter().for_each(|workload| assert_eq!(api.create(workload).warnings, [""; 0]));
    both.iter().for_each(|workload| stage.rolled_out(workload));
    let neighbours = api.list("/api/v1/namespaces/default/pods");
    assert_eq!(
        neighbours.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).count(),
        3
    );
    let first = api
        .list("/api/v1/namespaces/shop/pods")
        .into_iter()
        .find(|pod| requests(pod)["cpu"].is_null());
    let note = first.expect("a pod without cpu")["metadata"]["annotations"]["podfit.io/injected"]
        .to_string();
    assert_mentions(&note, &["left out requests.cpu (no-room)"]);
    assert_mentions(
        &podfit.metrics(),
        &[r#"podfit_defaults_left_out_total{field="requests",resource="cpu",reason="no-room"}"#],
    );
}

#[test]
#[ignore = "needs K8S_BIN"]
fn pods_avoid_a_node_that_is_short_of_memory() {
    let stage = Stage::start();
    let Stage { api, kubectl, .. } = &stage;
    api.create(&namespace("shop")).ok();
    kubectl.run("taint node n1 node.kubernetes.io/memory-pressure:NoSchedule").ok();
    // The kubelet has evicted its pods, so by requests the sick node is the emptiest.
    for node in ["n2", "n3"] {
        let size = requesting(json!({"cpu": "2", "memory": "8Gi"}));
        stage.running(
            &api.create(&pod("default", node, merged(size, json!({"nodeName": node})))).ok(),
        );
    }

    let web = deployment("shop", "web", 10, json!({}));
    api.create(&web).ok();
    stage.rolled_out(&web);
    let pods = api.list("/api/v1/namespaces/shop/pods");
    assert_eq!(pods.len(), 10);
    for pod in pods {
        assert_eq!(pod["status"]["qosClass"], "Burstable");
        assert_ne!(pod["spec"]["nodeName"], "n1");
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_mutated_pod_can_be_applied_replaced_and_resized_as_before() {
    let stage = Stage::start();
    let Stage { api, kubectl, .. } = &stage;
    let own = json!({"nodeName": "n1", "tolerations": [{"key": "team", "operator": "Exists"}]});
    let manifest = pod("default", "web", merged(requesting(json!({"cpu": "500m"})), own));
    kubectl.apply(&manifest).ok();
    let path = object_path(&manifest);
    let created = api.get(&path).ok();
    assert_eq!(requests(&created)["memory"], "128Mi");

    for command in ["apply -f -", "apply --server-side --force-conflicts -f -", "replace -f -"] {
        kubectl.run_with_input(command, &manifest.to_string()).ok();
        let now = api.get(&path).ok();
        assert_eq!(now["spec"]["containers"], created["spec"]["containers"], "{command}");
        for field in ["/spec/tolerations", "/metadata/annotations/podfit.io~1injected"] {
            let sorted = |pod: &Value| {
                let mut letters = pod.pointer(field).expect(field).to_string().into_bytes();
                letters.sort_unstable();
                letters
            };
            assert_eq!(sorted(&now), sorted(&created), "{command}: {field}");
        }
    }
    // What its author wrote is as immutable as ever.
    let refused = api.put(&path, &merged(manifest, json!({"spec": {"tolerations": []}})));
    assert_mentions(refused.message(), &["existing toleration can not be modified"]);

    let limit = json!([{"name": "app", "resources": {"limits": {"memory": "64Mi"}}}]);
    let resized =
        api.patch_strategic(&format!("{path}/resize"), &json!({"spec": {"containers": limit}}));
    match kubernetes_minor() {
        33.. => assert_eq!(*requests(&resized.ok()), json!({"cpu": "500m", "memory": "64Mi"})),
        _ => assert_eq!(resized.code, 404),
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_refusal_has_the_code_and_the_key_words_of_the_built_in_plugin() {
    let stage = Stage::start_with(Options::default(), "{defaults: []}");
    let api = &stage.api;
    stage.namespace_with_quota("team", json!({"requests.cpu": "1"}));
    let sized = |cpu| pod("team", "p", requesting(json!({"cpu": cpu})));
    let cases = [
        (
            sized("2"),
            "exceeded quota: budget, requested: requests.cpu=2, used: requests.cpu=0, limited: requests.cpu=1",
        ),
        (pod("team", "p", json!({})), "failed quota: budget: must specify requests.cpu for: app"),
    ];
    for (object, words) in &cases {
        eventually("podfit knows the quota", || api.dry_run(object).denial().is_some());
        let reply = api.dry_run(object);
        reply.denied(&[words]);
        assert_eq!(reply.body["reason"], "Forbidden");
    }
    api.patch(
        "/api/v1/namespaces/team",
        &json!({"metadata": {"labels": {"podfit.io/mode": "audit"}}}),
    )
    .ok();
    for (object, words) in &cases {
        let built_in = api.dry_run(object);
        assert_eq!((built_in.denial(), built_in.code), (None, 403));
        assert_mentions(built_in.message(), &[words]);
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn audit_mode_changes_nothing_and_says_what_it_would_have() {
    let stage = Stage::start_with(Options::api_only(), "{mode: audit}");
    let Stage { api, podfit, .. } = &stage;
    let impossible = pod("default", "p", json!({"nodeSelector": {"disk": "tape"}}));
    let stored =
        api.create(&impossible).warned(&["not adding", "app requests.cpu=100m", "disk=tape"]);
    assert_eq!(
        (requests(&stored), &stored["metadata"]["annotations"]),
        (&Value::Null, &Value::Null)
    );
    assert_mentions(&podfit.log_with("would deny"), &["would mutate", "requests.memory=128Mi"]);
    let metrics = podfit.metrics();
    assert_mentions(&metrics, &["podfit_withheld_total{action=\"deny\"} 1\n"]);
    assert!(
        !metrics.contains("{action=\"mutate\"} 0") && !metrics.contains("patched"),
        "{metrics}"
    );
}
