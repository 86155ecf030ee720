//! A real API server that fails: no false denial, no crash, and recovery without a restart.
//!
//! Reviews go straight to podfit, so that it can be asked while the API server is away.

use serde_json::{Value, json};

use crate::support::objects::{namespace, node, pod};
use crate::support::{
    Answer, ControlPlane, Options, Podfit, Review, User, assert_mentions, eventually, object_path,
};

const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";

/// A cluster whose nodes have `disk=hdd`, and a podfit that has begun to deny.
fn denying(nodes: usize) -> (ControlPlane, Podfit) {
    let cluster = ControlPlane::start_with(Options::api_only());
    for i in 0..nodes {
        cluster.api.create(&node(&format!("n{i}"), json!({"disk": "hdd"}))).ok();
    }
    let podfit = Podfit::on_cluster(&cluster, "{}");
    await_denial(&podfit, "tape");
    (cluster, podfit)
}

/// The answer for a pod that needs `disk`, from a podfit that must still be ready.
#[track_caller]
fn ask(podfit: &Podfit, disk: &str) -> Answer {
    assert_eq!(podfit.status("/readyz"), Some(200));
    podfit.validate(&Review::create(&pod(
        "default",
        "web",
        json!({"nodeSelector": {"disk": disk}}),
    )))
}

#[track_caller]
fn await_denial(podfit: &Podfit, disk: &str) {
    eventually("podfit denies", || ask(podfit, disk).message.contains(&format!("disk={disk}")));
}

#[track_caller]
fn assert_unknown(podfit: &Podfit, disk: &str) {
    let answer = ask(podfit, disk);
    assert!(answer.allowed && answer.verdict == "unknown", "{answer:?}");
    assert_mentions(&answer.warnings.join("\n"), &["may be out of date"]);
}

/// Gives a node `disk`. From that moment a pod that needs it is never denied, and in time it fits.
#[track_caller]
fn relabel_and_await_fit(cluster: &ControlPlane, podfit: &Podfit, disk: &str) {
    cluster.api.patch("/api/v1/nodes/n0", &json!({"metadata": {"labels": {"disk": disk}}})).ok();
    await_fit(podfit, disk);
}

/// `fits` needs every watch that it reads, and each recovers in its own time.
#[track_caller]
fn await_fit(podfit: &Podfit, disk: &str) {
    eventually("the pod fits", || {
        let answer = ask(podfit, disk);
        assert!(answer.allowed, "a false denial: {answer:?}");
        answer.verdict == "fits"
    });
}

fn await_metric(podfit: &Podfit, line: &str) {
    eventually(line, || podfit.metrics().lines().any(|shown| shown == line));
}

#[test]
#[ignore = "needs K8S_BIN"]
fn the_api_server_hangs_and_is_then_killed_and_restarted() {
    let (mut cluster, podfit) = denying(1);
    cluster.pause_api_server();
    assert_unknown(&podfit, "tape");
    // Defaults need no confirmation, also in a namespace that podfit cannot look up.
    assert!(!podfit.mutate(&Review::create(&pod("unseen", "web", json!({})))).patch.is_empty());
    cluster.resume_api_server();
    relabel_and_await_fit(&cluster, &podfit, "ssd");
    await_denial(&podfit, "tape");

    cluster.kill_api_server();
    assert_unknown(&podfit, "tape");
    await_metric(&podfit, r#"podfit_watch_healthy{kind="Node"} 0"#);
    assert_unknown(&podfit, "tape");
    cluster.restart_api_server();
    relabel_and_await_fit(&cluster, &podfit, "nvme");
    await_denial(&podfit, "ssd");

    eventually("the log tells of the recovery", || {
        podfit.log().contains(r#"watching again kind="nodes""#)
    });
    // One line for each way in which the outage showed, and one for its end.
    assert!(podfit.log().matches(r#"kind="nodes""#).count() <= 5, "{}", podfit.log());
}

#[test]
#[ignore = "needs K8S_BIN"]
fn the_list_after_an_expired_watch_drops_what_was_deleted_in_the_gap() {
    let (mut cluster, mut podfit) = denying(2);
    relabel_and_await_fit(&cluster, &podfit, "ssd");

    podfit.process.signal("STOP");
    let seen = cluster.api.get("/api/v1/nodes").ok()["metadata"]["resourceVersion"].clone();
    cluster.api.create(&namespace("later")).ok();
    // A new API server remembers no earlier change.
    cluster.restart_api_server();
    cluster.api.delete("/api/v1/nodes/n0").ok();
    cluster.api.create(&node("n2", json!({"disk": "tape"}))).ok();
    let watch = format!(
        "/api/v1/nodes?watch=true&timeoutSeconds=1&resourceVersion={}",
        seen.as_str().unwrap()
    );
    eventually("the version has expired", || cluster.api.get(&watch).body["object"]["code"] == 410);
    podfit.process.signal("CONT");

    eventually("the deleted node is gone", || {
        let answer = ask(&podfit, "tape");
        assert!(answer.allowed, "a false denial: {answer:?}");
        !ask(&podfit, "ssd").allowed
    });
    await_fit(&podfit, "tape");
    await_metric(&podfit, r#"podfit_index_objects{kind="Node"} 2"#);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn rights_are_taken_away_and_given_back() {
    let (mut cluster, podfit) = denying(1);
    let mut binding = cluster.api.get(&format!("{BINDINGS}/podfit")).ok();
    binding["metadata"] = json!({"name": "podfit"});
    cluster.api.delete(&format!("{BINDINGS}/podfit")).ok();
    let as_podfit = cluster.api.impersonating("podfit");
    eventually("the rights are gone", || as_podfit.get("/api/v1/nodes").code == 403);
    // Open watches go on, but nothing can be confirmed.
    assert_unknown(&podfit, "tape");

    cluster.restart_api_server();
    let kubeconfig = cluster.kubeconfig(User::Podfit);
    let latecomer = Podfit::spawn(["--kubeconfig", kubeconfig.to_str().unwrap()], "{}");
    for replica in [&podfit, &latecomer] {
        eventually("the log names the cause", || {
            replica
                .log()
                .lines()
                .any(|line| line.contains("permission is missing: nodes is forbidden"))
        });
    }
    eventually("the new replica answers", || latecomer.status("/healthz") == Some(200));
    assert_eq!(latecomer.status("/readyz"), Some(503));
    assert_unknown(&podfit, "tape");

    cluster.api.create(&binding).ok();
    relabel_and_await_fit(&cluster, &podfit, "ssd");
    await_denial(&podfit, "tape");
    await_denial(&latecomer.ready(), "tape");
}

#[test]
#[ignore = "needs K8S_BIN"]
fn an_optional_kind_that_may_not_be_listed_is_absent_until_it_may() {
    const ROLE: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit";
    const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    let cluster = ControlPlane::start_with(Options::api_only());
    let (api, as_podfit) = (&cluster.api, cluster.api.impersonating("podfit"));
    api.create(&node("n0", json!({"disk": "hdd"}))).ok();
    let holder =
        json!({"holderIdentity": "a", "renewTime": format!("{:.6}", jiff::Timestamp::now())});
    api.post(LEASES, &json!({"metadata": {"name": "cluster-autoscaler"}, "spec": holder})).ok();
    let rules = api.get(ROLE).ok()["rules"].take();
    let is_kept = |rule: &&serde_json::Value| rule["resources"] != json!(["leases"]);
    let without_leases: Vec<_> = rules.as_array().unwrap().iter().filter(is_kept).collect();
    api.patch(ROLE, &json!({"rules": without_leases})).ok();
    eventually("the right is gone", || {
        as_podfit.get(&format!("{LEASES}/cluster-autoscaler")).code == 403
    });

    let podfit = Podfit::on_cluster(&cluster, "{}");
    for disk in ["tape", "paper", "last"] {
        ask(&podfit, disk).denied(&[disk]);
    }
    await_metric(&podfit, r#"podfit_watch_healthy{kind="Lease"} 1"#);
    let log = podfit.log_with("disk=last");
    assert_eq!(log.matches(r#"kind="leases""#).count(), 1, "{log}");

    api.patch(ROLE, &json!({"rules": rules})).ok();
    eventually("the right is back", || {
        as_podfit.get(&format!("{LEASES}/cluster-autoscaler")).is_ok()
    });
    assert!(ask(&podfit, "tape").allowed);
    await_metric(&podfit, r#"podfit_index_objects{kind="Lease"} 1"#);
}

fn node_pool(name: &str, requirements: Value) -> Value {
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {"template": {"spec": {"requirements": requirements}}}})
}

#[test]
#[ignore = "needs K8S_BIN"]
fn an_unreadable_node_pool_stops_denials_until_it_is_mended() {
    let (cluster, podfit) = denying(1);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "nodepools.karpenter.sh"},
        "spec": {"group": "karpenter.sh", "scope": "Cluster", "names": {"kind": "NodePool", "plural": "nodepools"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}});
    cluster.api.create(&definition).ok();
    eventually("the kind is served", || {
        cluster.api.create(&node_pool("odd", json!("s3cr3t"))).is_ok()
    });
    assert_unknown(&podfit, "tape");
    await_metric(&podfit, r#"podfit_unreadable_objects{kind="NodePool"} 1"#);
    assert_mentions(&podfit.log_with("cannot read an object"), &[r#"name="odd""#]);
    assert!(!podfit.log().contains("s3cr3t"));
    // Nor does it keep a new replica from getting ready.
    assert_unknown(&Podfit::on_cluster(&cluster, "{}"), "tape");

    let mended = node_pool("odd", json!([{"key": "disk", "operator": "In", "values": ["tape"]}]));
    cluster.api.patch("/apis/karpenter.sh/v1/nodepools/odd", &mended).ok();
    assert!(ask(&podfit, "tape").allowed);
    await_denial(&podfit, "paper");
    assert_eq!(ask(&podfit, "tape").verdict, "waits");

    cluster.api.delete(&object_path(&definition)).ok();
    await_denial(&podfit, "tape");
}

#[test]
#[ignore = "needs K8S_BIN"]
fn denials_are_confirmed_among_many_nodes() {
    let (mut cluster, podfit) = denying(260);
    for round in 0..100 {
        relabel_and_await_fit(&cluster, &podfit, &format!("d{round}"));
    }
    for round in 0..20 {
        let name = format!("new{round}");
        cluster.api.create(&node(&name, json!({"disk": name}))).ok();
        assert!(ask(&podfit, &name).allowed, "a false denial in round {round}");
    }
    await_denial(&podfit, "d0");

    cluster.pause_api_server();
    assert_unknown(&podfit, "tape");
    cluster.resume_api_server();
    cluster.restart_api_server();
    relabel_and_await_fit(&cluster, &podfit, "tape");
    await_denial(&podfit, "d99");
}
