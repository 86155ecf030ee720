//! Single pods: defaults, placement, bindings and modes.

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::{
    HOSTNAME, claim, container, limit_range, merged, namespace, one_per, pod, requesting,
};
use crate::support::{Options, assert_mentions, eventually};

fn tolerates(pod: &Value, key: &str, value: Option<&str>) -> bool {
    let tolerations = pod["spec"]["tolerations"].as_array().expect("tolerations");
    tolerations
        .iter()
        .any(|toleration| toleration["key"] == key && toleration["value"].as_str() == value)
}

#[test]
#[ignore = "needs K8S_BIN"]
fn pods_get_resources_and_tolerations() {
    let stage = Stage::start();
    let Stage { api, kubectl, .. } = &stage;

    let bare = kubectl.run("run bare --image=app:1 -o json").json();
    assert_eq!(
        bare["spec"]["containers"][0]["resources"],
        json!({"requests": {"cpu": "100m", "memory": "128Mi"}})
    );
    assert_eq!(bare["status"]["qosClass"], "Burstable");
    assert!(tolerates(&bare, "podfit.io/qos", Some("burstable")), "{bare}");
    assert!(!tolerates(&bare, "node.kubernetes.io/memory-pressure", None), "{bare}");
    assert_mentions(
        &bare["metadata"]["annotations"]["podfit.io/injected"].to_string(),
        &["cpu", "memory"],
    );
    stage.running(&bare);
    kubectl.run("label pod bare edited=yes").ok();

    // The toleration opens a node that is reserved for the pod's class, and only for that class.
    kubectl.run("taint node n1 podfit.io/qos=guaranteed:NoSchedule").ok();
    let limits = json!({"limits": {"cpu": "1", "memory": "1Gi"}});
    let firm = pod(
        "default",
        "firm",
        json!({"nodeSelector": {"disk": "ssd"}, "containers": [container(limits)]}),
    );
    assert_eq!(stage.running(&api.create(&firm).ok()), "n1");
    api.create(&pod("default", "loose", json!({"nodeSelector": {"disk": "ssd"}})))
        .denied(&["taint", "podfit.io/qos"]);

    let skip = json!({"metadata": {"annotations": {"podfit.io/defaults": "skip"}}});
    assert_eq!(
        api.create(&merged(pod("default", "skip", json!({})), skip)).ok()["status"]["qosClass"],
        "BestEffort"
    );

    // A quota on limits makes Kubernetes refuse a pod without them.
    stage.namespace_with_quota("capped", json!({"limits.cpu": "2", "limits.memory": "4Gi"}));
    let capped = kubectl.run("run capped -n capped --image=app:1 -o json").json();
    assert_eq!(
        capped["spec"]["containers"][0]["resources"]["limits"],
        json!({"cpu": "1", "memory": "1Gi"})
    );
}

#[test]
#[ignore = "needs K8S_BIN"]
fn impossible_pods_are_refused_and_blocked_ones_wait() {
    let stage = Stage::start();
    let Stage { api, kubectl, .. } = &stage;

    let typo = r#"run typo --image=app:1 --overrides={"spec":{"nodeSelector":{"disk":"sdd"}}}"#;
    kubectl.run(typo).denied(&["3 current nodes", "nodeSelector", "disk=sdd", "disk=ssd"]);
    assert_eq!(api.get("/api/v1/namespaces/default/pods/typo").code, 404);
    assert_eq!(
        stage.podfit.log_with("disk=sdd").lines().filter(|line| line.contains("disk=sdd")).count(),
        1
    );

    let huge = pod("default", "huge", requesting(json!({"cpu": "4001m"})));
    api.create(&huge).denied(&["cpu", "4001m"]);
    stage.running(&api.create(&pod("default", "exact", requesting(json!({"cpu": "4"})))).ok());

    let mut torn = one_per(HOSTNAME, "db");
    torn["affinity"]["podAffinity"] = torn["affinity"]["podAntiAffinity"].clone();
    api.create(&pod("default", "torn", torn)).denied(&["podAffinity", "podAntiAffinity"]);

    let unplaced = json!({"metadata": {"annotations": {"podfit.io/placement": "skip"}}});
    api.dry_run(&merged(huge.clone(), unplaced)).ok();
    api.dry_run(&merged(huge.clone(), json!({"spec": {"schedulerName": "batch"}}))).ok();
    api.dry_run(&merged(
        huge,
        json!({"spec": {"schedulingGates": [{"name": "example.com/hold"}]}}),
    ))
    .ok();

    kubectl.run("delete pod exact").ok();
    kubectl.run("cordon n1").ok();
    let patient = pod("default", "patient", json!({"nodeSelector": {"disk": "ssd"}}));
    eventually("podfit warns of the cordon", || {
        api.dry_run(&patient).warnings.concat().contains("cordon")
    });
    api.create(&patient).warned(&["cordon"]);
    kubectl.run("uncordon n1").ok();
    assert_eq!(stage.running(&patient), "n1");
}

#[test]
#[ignore = "needs K8S_BIN"]
fn manual_placement_is_judged_by_the_kubelets_rules() {
    let stage = Stage::start_with(Options::api_only(), "{}");
    let Stage { api, kubectl, .. } = &stage;
    let binding = |pod: &str, node: &str| {
        json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"namespace": "default", "name": pod},
            "target": {"kind": "Node", "name": node}})
    };
    let bind = |pod: &str, node| {
        api.post(&format!("/api/v1/namespaces/default/pods/{pod}/binding"), &binding(pod, node))
    };
    let on_ssd = |name| pod("default", name, json!({"nodeSelector": {"disk": "ssd"}}));

    let manual = api.create(&on_ssd("manual")).ok();
    bind("manual", "n2").denied(&["n2", "disk=ssd"]);
    api.create(&binding("manual", "n3")).denied(&["n3", "disk=ssd"]);
    // The kubelet minds neither a cordon nor a NoSchedule taint.
    api.create(&on_ssd("by-scheduler")).ok();
    api.create(&on_ssd("early")).ok();
    kubectl.run("cordon n1").ok();
    kubectl.run("taint node n1 dedicated=db:NoSchedule").ok();
    bind("manual", "n1").ok();
    assert_eq!(stage.running(&manual), "n1");
    bind("early", "n9").warned(&["n9"]);

    let path = "/api/v1/namespaces/default/pods/by-scheduler/binding";
    api.impersonating("system:kube-scheduler").post(path, &binding("by-scheduler", "n2")).ok();

    let pinned = |node| merged(on_ssd("pinned"), json!({"spec": {"nodeName": node}}));
    api.dry_run(&pinned("n1")).ok();
    api.dry_run(&pinned("n2")).denied(&["n2", "disk=ssd"]);
    api.dry_run(&pinned("n9")).warned(&["n9"]);
    kubectl.run("taint node n1 hw=arm:NoExecute").ok();
    eventually("podfit sees the taint", || !api.dry_run(&pinned("n1")).is_ok());
    api.dry_run(&pinned("n1")).denied(&["n1", "hw=arm"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn the_namespace_label_overrides_the_mode() {
    let stage = Stage::start_with(Options::api_only(), "{}");
    let Stage { api, kubectl, podfit, .. } = &stage;
    api.create(&namespace("team")).ok();
    let typo = pod("team", "typo", json!({"nodeSelector": {"disk": "sdd"}}));
    api.dry_run(&typo).denied(&["disk=sdd"]);

    kubectl.run("label namespace team podfit.io/mode=warn").ok();
    api.dry_run(&typo).warned(&["disk=sdd"]);

    kubectl.run("label namespace team podfit.io/mode=off --overwrite").ok();
    eventually("podfit leaves the pod alone", || {
        let reply = api.dry_run(&typo);
        reply.warnings.is_empty() && reply.ok()["status"]["qosClass"] == "BestEffort"
    });

    podfit.reconfigure("mode: warn");
    let elsewhere = merged(typo.clone(), json!({"metadata": {"namespace": "default"}}));
    eventually("the new mode is in force", || api.dry_run(&elsewhere).is_ok());
    api.dry_run(&elsewhere).warned(&["disk=sdd"]);

    kubectl.run("label namespace team podfit.io/mode=enforce --overwrite").ok();
    eventually("the namespace enforces", || !api.dry_run(&typo).is_ok());
    api.dry_run(&typo).denied(&["disk=sdd"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn podfit_can_stand_in_for_limit_ranger() {
    let stage = Stage::start_with(
        Options { disabled_plugins: &["LimitRanger"], ..Options::api_only() },
        "{}",
    );
    let api = &stage.api;
    let limits = json!([
        {"type": "Container", "min": {"memory": "64Mi"}, "max": {"cpu": "2"},
            "default": {"cpu": "500m"}, "defaultRequest": {"cpu": "200m"}},
        {"type": "PersistentVolumeClaim", "max": {"storage": "5Gi"}},
    ]);
    api.create(&limit_range("default", "bounds", limits)).ok();

    let expected =
        json!({"requests": {"cpu": "200m", "memory": "64Mi"}, "limits": {"cpu": "500m"}});
    eventually("podfit applies the LimitRange's defaults", || {
        api.dry_run(&pod("default", "bare", json!({}))).ok()["spec"]["containers"][0]["resources"]
            == expected
    });
    let outside = container(json!({"requests": {"memory": "32Mi"}, "limits": {"cpu": "3"}}));
    api.create(&pod("default", "outside", json!({"containers": [outside]})))
        .denied(&["bounds", "cpu", "3", "32Mi", "64Mi"]);
    api.create(&claim("default", "big", "6Gi")).denied(&["bounds", "6Gi", "5Gi"]);
}
