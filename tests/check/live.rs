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

#[test]
#[ignore = "needs K8S_BIN"]
fn a_secret_that_neither_the_cluster_nor_the_release_has_is_warned_about() {
    let plane = ControlPlane::start_with(Options::api_only());
    let secret = |name| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "default", "name": name}});
    plane.api.create(&node("a", json!({}))).ok();
    plane.api.create(&secret("stored")).ok();
    let sources =
        ["stored", "released", "issued", "absent"].map(|name| json!({"secretRef": {"name": name}}));
    let volumes = json!([
        {"name": "a", "configMap": {"name": "extra", "optional": true}},
        {"name": "b", "projected": {"sources": [{"configMap": {"name": "settings"}}]}},
        {"name": "c", "configMap": {"name": "unmounted"}},
    ]);
    let mounts = ["a", "b"].map(|name| json!({"name": name, "mountPath": format!("/{name}")}));
    let app = merged(container(json!({})), json!({"envFrom": sources, "volumeMounts": mounts}));
    let issued = json!({"apiVersion": "cert-manager.io/v1", "kind": "Certificate",
        "metadata": {"name": "web"}, "spec": {"secretName": "issued"}});
    let release = [
        secret("released"),
        issued,
        deployment("default", "web", 1, json!({"containers": [app], "volumes": volumes})),
    ];
    let check = |user| check_against("--kubeconfig", &plane.kubeconfig(user), &release, "");

    let run = check(User::Admin);
    run.gives(0, &["web waits"])
        .says("web", &["Secret absent", "/envFrom/3/secretRef/name", "ConfigMap settings"]);
    assert_eq!(run.result("web")["findings"].as_array().unwrap().len(), 2);

    let rules = json!({"rules": [
        {"apiGroups": ["apps", "batch", "policy", "node.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "resource.k8s.io"],
            "resources": ["*"], "verbs": ["list"]},
        {"apiGroups": [""], "verbs": ["list"], "resources": ["configmaps"], "resourceNames": ["cluster-autoscaler-status"]},
        {"apiGroups": [""], "verbs": ["list"], "resources": ["nodes", "pods", "namespaces", "limitranges", "resourcequotas",
            "services", "persistentvolumes", "persistentvolumeclaims", "replicationcontrollers"]}]});
    plane.api.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit", &rules).ok();
    let without_the_right =
        wait_for("the role has grown", || Some(check(User::Podfit)).filter(|run| run.code != 2));
    without_the_right.gives(0, &["web fits"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_snapshot_keeps_the_cause_of_a_stuck_pod_and_not_the_text_around_it() {
    let plane = ControlPlane::start_with(Options::api_only());
    plane.api.create(&node("a", json!({}))).ok();
    let web = plane.api.create(&pod("default", "web", json!({"nodeName": "a"}))).ok();
    let waiting = json!({"name": "app", "image": "app:1", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"waiting": {"reason": "ContainerCreating", "message": "hunter2"}},
        "lastState": {"terminated": {"exitCode": 0, "message": "hunter2"}}});
    plane
        .api
        .patch(
            &format!("{}/status", object_path(&web)),
            &json!({"status": {"containerStatuses": [waiting]}}),
        )
        .ok();
    let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "default", "name": "e"},
        "type": "Warning", "reason": "FailedMount", "message": r#"with password=hunter2 : secret "db" not found"#,
        "involvedObject": {"kind": "Pod", "namespace": "default", "name": "web"}});
    plane.api.create(&event).ok();

    let (kubeconfig, snapshot) = (plane.kubeconfig(User::Admin), plane.folder().join("saved.json"));
    assert_eq!(
        run(podfit("snapshot -o").arg(&snapshot).env("KUBECONFIG", &kubeconfig), "").code,
        0
    );
    assert!(!fs::read_to_string(&snapshot).unwrap().contains("hunter2"));
    for (source, path) in [("--kubeconfig", &kubeconfig), ("--snapshot", &snapshot)] {
        run(podfit(&format!("why {source}")).arg(path), "")
            .mentions(&["configuration-missing", r#""db""#]);
    }
}
