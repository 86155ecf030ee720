//! Findings as Events on the workload.

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::{deployment, requesting};
use crate::support::{Options, assert_mentions, eventually, object_path, wait_for};

fn allow_events(Stage { api, .. }: &Stage) {
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit";
    let mut rules = api.get(role).ok()["rules"].take();
    rules
        .as_array_mut()
        .unwrap()
        .push(json!({"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}));
    api.patch(role, &json!({"rules": rules})).ok();
}

#[test]
#[ignore = "needs K8S_BIN"]
fn findings_become_events_once_and_never_on_a_dry_run() {
    let stage = Stage::start_with(Options::default(), "events: true");
    let api = &stage.api;
    let on_tape =
        |name: &str| deployment("default", name, 1, json!({"nodeSelector": {"disk": "tape"}}));
    let events = |name: &str| -> Vec<Value> {
        api.list(&format!(
            "/api/v1/events?fieldSelector=source%3Dpodfit,involvedObject.name%3D{name}"
        ))
    };

    // Without the right, reviews go on and the log says why nothing is recorded.
    api.create(&on_tape("early")).denied(&["disk=tape"]);
    assert_mentions(&stage.podfit.log_with("cannot record Events"), &["forbidden"]);
    allow_events(&stage);
    let denial = wait_for("the denial is recorded", || {
        api.create(&on_tape("early"));
        std::thread::sleep(std::time::Duration::from_millis(200));
        events("early").pop()
    });
    assert_eq!([&denial["type"], &denial["reason"]], ["Warning", "NodeSelector"]);
    assert_mentions(denial["message"].as_str().unwrap(), &["denied: ", "disk=tape"]);

    api.create(&on_tape("early"));
    api.dry_run(&on_tape("tried")).denied(&["disk=tape"]);
    let big =
        |name, replicas| deployment("default", name, replicas, requesting(json!({"cpu": "3"})));
    stage.rolled_out(&api.create(&big("first", 3)).ok());
    let late = api.create(&big("late", 3)).warned(&["cpu"]);
    eventually("its pods are there", || {
        api.get(&object_path(&late)).ok()["status"]["replicas"] == 3
    });
    // Events are written in order, so this one shows that the others are done.
    api.create(&on_tape("last"));
    eventually("the last is recorded", || !events("last").is_empty());

    let waiting = events("late").iter().filter(|it| it["reason"] == "NotSchedulableNow").count();
    assert_eq!([events("tried").len(), events("early").len(), waiting], [0, 1, 1]);
    assert_mentions(
        &stage.kubectl.run("describe deployment late").ok(),
        &["NotSchedulableNow", "podfit"],
    );
    assert!(!stage.kubectl.run("get events --field-selector source=podfit").ok().contains("pod/"));
}

#[test]
#[ignore = "needs K8S_BIN"]
fn audit_mode_records_what_it_holds_back_once_for_a_workload() {
    let stage = Stage::start_with(Options::default(), "{events: true, mode: audit}");
    allow_events(&stage);
    let api = &stage.api;
    stage.rolled_out(&api.create(&deployment("default", "web", 5, json!({}))).ok());
    let limited = json!({"nodeSelector": {"disk": "tape"}, "containers": [{"name": "app", "image": "app",
        "resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}]});
    api.create(&deployment("default", "typo", 5, limited)).warned(&["disk=tape"]);
    let events = |name: &str, reason: &str| {
        let selector = format!("involvedObject.name%3D{name},reason%3D{reason}");
        api.list(&format!("/api/v1/events?fieldSelector=source%3Dpodfit,{selector}"))
    };
    eventually("the pods of both have been reviewed", || !events("typo", "AuditMode").is_empty());

    let [added] = &events("web", "AuditMode")[..] else { panic!("not exactly one Event") };
    assert_eq!([&added["type"], &added["involvedObject"]["kind"]], ["Normal", "Deployment"]);
    assert_mentions(added["message"].as_str().unwrap(), &["not adding", "requests.cpu=100m"]);
    let [denied] = &events("typo", "NodeSelector")[..] else { panic!("not exactly one Event") };
    assert_mentions(denied["message"].as_str().unwrap(), &["would be denied: "]);
    assert_mentions(&stage.podfit.log_with("would mutate"), &["Deployment/web"]);
}
