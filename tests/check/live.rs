//! `check` and `snapshot` against an API server.

use std::fs;

use serde_json::json;

use crate::command::{check_against, podfit, run};
use crate::release::two_spreads;
use crate::support::objects::*;
use crate::support::{ControlPlane, Options, Port, User, object_path, wait_for};

#[test]
fn an_unreachable_cluster_is_named_and_the_last_snapshot_stays() {
    let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve());
    let [kubeconfig, snapshot] = ["config", "cluster.json"].map(|name| folder.path().join(name));
    let server = format!("http://{}", port.address());
    let config = json!({"current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}]});
    fs::write(&kubeconfig, config.to_string()).unwrap();
    fs::write(&snapshot, "the last one").unwrap();

    check_against("--kubeconfig", &kubeconfig, &[], "--all").refused(&["cannot reach", &server]);
    check_against("--kubeconfig", &kubeconfig, &[], "--all --context prod").refused(&["prod"]);
    run(podfit("snapshot -o").arg(&snapshot).env("KUBECONFIG", &kubeconfig), "")
        .refused(&["cannot reach"]);
    assert_eq!(fs::read_to_string(&snapshot).unwrap(), "the last one");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn the_scheduler_picks_the_one_feasible_node() {
    let plane = ControlPlane::start_with(Options { scheduler: true, ..Options::api_only() });
    let (cluster, pod) = two_spreads();
    cluster.iter().for_each(|object| drop(plane.api.create(object).ok()));

    let run = check_against(
        "--kubeconfig",
        &plane.kubeconfig(User::Admin),
        std::slice::from_ref(&pod),
        "",
    );
    assert_eq!(run.result("web")["feasibleNodes"], json!(["node-y"]));
    plane.api.create(&pod).ok();
    let node = wait_for("the pod is bound", || {
        plane.api.get(&object_path(&pod)).ok()["spec"].get("nodeName").cloned()
    });
    assert_eq!(node, "node-y");
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_snapshot_gives_the_live_verdicts_and_holds_nothing_private() {
    const PRIVATE: &str = "hunter2";
    let plane = ControlPlane::start();
    let web = |image: &str| {
        let app = json!({"name": "app", "image": image, "command": [PRIVATE], "args": [PRIVATE],
            "env": [{"name": "KEY", "value": PRIVATE}], "resources": {"requests": {"cpu": 0.5}}});
        deployment(
            "default",
            "web",
            2,
            merged(one_per(HOSTNAME, "web"), json!({"containers": [app]})),
        )
    };
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"key": PRIVATE},
        "metadata": {"namespace": "default", "name": "key"}});
    let team = quota("default", "team", json!({"requests.cpu": "3"}));
    for object in [&node("a", json!({})), &node("b", json!({})), &secret, &team] {
        plane.api.create(object).ok();
    }
    crate::support::eventually("the quota is counted", || {
        plane.api.get(&object_path(&team)).ok()["status"]["used"].is_object()
    });
    // kubectl copies the whole manifest into an annotation.
    plane.kubectl().apply(&web("app:1")).ok();
    crate::support::eventually("both pods are bound", || {
        let pods = plane.api.list("/api/v1/pods");
        pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count() == 2
    });

    let (kubeconfig, snapshot) = (plane.kubeconfig(User::Admin), plane.folder().join("saved.json"));
    let saved = run(podfit("snapshot -o").arg(&snapshot).env("KUBECONFIG", &kubeconfig), "");
    assert_eq!(saved.code, 0, "{saved:?}");
    assert!(!fs::read_to_string(&snapshot).unwrap().contains(PRIVATE));

    let big = pod("default", "big", requesting(json!({"cpu": "2500m"})));
    for (release, flags, code, verdicts) in [
        (vec![web("app:1"), big], "", 1, &["web fits", "big never"][..]),
        (vec![web("app:2")], "", 1, &["web never"]),
        (vec![], "--all", 0, &["web fits"]),
        (vec![], "--without-nodes kubernetes.io/hostname=a", 1, &["web never"]),
    ] {
        let live = check_against("--kubeconfig", &kubeconfig, &release, flags);
        live.gives(code, verdicts);
        let saved = check_against("--snapshot", &snapshot, &release, flags);
        let mut json = saved.json();
        let origin = json.as_object_mut().unwrap().remove("snapshot").expect("its origin");
        assert!(origin["server"].as_str().unwrap().starts_with("127.0.0.1:"));
        json["settings"]["message"] = live.json()["settings"]["message"].take();
        assert_eq!((json, saved.code, &saved.stderr), (live.json(), live.code, &live.stderr));
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn the_context_gives_the_namespace_and_missing_permissions_are_named() {
    let plane = ControlPlane::start_with(Options::api_only());
    let kubeconfig = plane.kubeconfig(User::Podfit);
    let config = format!("config --kubeconfig {}", kubeconfig.display());
    plane.kubectl().run(&format!("{config} set-context --current --namespace shop")).ok();
    let check = || check_against("--kubeconfig", &kubeconfig, &[pod("", "p", json!({}))], "");
    let everything =
        json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}]});
    plane.api.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit", &everything).ok();
    let run = wait_for("the role has grown", || Some(check()).filter(|run| run.code != 2));
    assert_eq!(run.result("p")["namespace"], "shop");

    let rules = json!({"rules": [
        {"apiGroups": ["apps", "batch", "policy", "node.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "resource.k8s.io"],
            "resources": ["*"], "verbs": ["list"]},
        {"apiGroups": [""], "verbs": ["list"], "resources": ["namespaces", "limitranges", "services",
            "persistentvolumes", "persistentvolumeclaims", "configmaps", "replicationcontrollers"]}]});
    plane.api.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit", &rules).ok();
    // Karpenter's NodePools are refused too, but this cluster has none to miss.
    let missing = "permission is missing: list nodes, resourcequotas -n shop, pods\n";
    wait_for("the role has shrunk", || {
        Some(check()).filter(|run| run.stderr.contains("list nodes"))
    })
    .refused(&[missing]);
}
