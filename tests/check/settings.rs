//! Which settings the commands use, and whether they expect podfit to mutate pods.

use std::fs;

use serde_json::{Value, json};

use crate::command::{Run, check, check_against, list, podfit, run};
use crate::support::objects::*;
use crate::support::{ControlPlane, Options, User, assert_mentions, webhook_configurations};

/// Quotas that refuse a pod without a cpu request.
fn cluster() -> Vec<Value> {
    let demanding = |namespace| quota(namespace, "team", json!({"requests.cpu": "4"}));
    vec![node("n", json!({})), demanding("default"), demanding("kube-system")]
}

/// Workloads that run only if podfit gives their pods a request.
fn release() -> [Value; 2] {
    [("default", "web"), ("kube-system", "dns")]
        .map(|(namespace, name)| deployment(namespace, name, 2, json!({})))
}

#[track_caller]
fn assert_settings(run: &Run, source: &str, predicts_mutation: bool, facts: &[&str]) {
    let settings = &run.json()["settings"];
    assert_eq!(settings["source"], source, "{settings}");
    assert_eq!(settings["predictsMutation"], predicts_mutation, "{settings}");
    assert_mentions(settings["message"].as_str().unwrap(), facts);
}

#[test]
fn with_no_sign_of_the_webhook_nothing_is_added_to_pods() {
    let alone = check(&cluster(), &release(), "");
    alone.gives(1, &["web never", "dns never"]).says("web", &["requests.cpu"]);
    assert_eq!(alone.result("web")["patch"], json!([]));
    assert_settings(&alone, "defaults", false, &["records no installed podfit"]);

    let configured = check(&cluster(), &release(), "--config examples/config.yaml");
    configured.gives(0, &["web fits", "dns fits"]);
    assert_settings(&configured, "file", true, &["examples/config.yaml"]);
}

#[test]
fn every_command_and_format_says_which_settings_it_used() {
    for command in
        ["check -A", "why -A", "why -o json", "pools", "check -A -o sarif", "check -A -o github"]
    {
        let said = |flags| {
            run(&mut podfit(&format!("{command} --snapshot examples/running.yaml {flags}")), "")
                .stdout
        };
        assert_mentions(&said(""), &["Settings: the defaults, since the snapshot records no"]);
        assert_mentions(&said("--config examples/config.yaml"), &["Settings: those of examples/"]);
    }
}

#[test]
fn a_recorded_installation_mutates_only_its_own_namespaces() {
    let exempt = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]});
    let snapshot = |config: &str| {
        let installed =
            json!({"config": config, "namespaceSelector": {"matchExpressions": [exempt]}});
        let head =
            json!({"takenAt": "2026-01-01T00:00:00Z", "server": "prod", "installed": installed});
        format!(
            r#"{{"apiVersion":"v1","kind":"List","metadata":{head},"items":{}}}"#,
            json!(cluster())
        )
    };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("app.json"), list(&release())).unwrap();
    let check = |config, flags| {
        let line = format!("check -o json -f app.json --snapshot /dev/stdin {flags}");
        run(podfit(&line).current_dir(&folder), snapshot(config))
    };

    let config = "defaults: [{requests: {cpu: 70m}}]";
    let found = check(config, "");
    assert_settings(found.gives(1, &["web fits", "dns never"]), "installed", true, &[]);
    assert_mentions(&found.result("web")["patch"].to_string(), &["70m"]);
    assert_eq!(found.result("dns")["patch"], json!([]));
    check(config, "--installed").gives(0, &["web fits", "dns unknown"]);

    // A newer podfit may have settings that this one does not know.
    assert_settings(&check("newKey: 1", ""), "defaults", true, &["not known", "newKey"]);
    check("newKey: 1", "--installed").refused(&["--installed", "newKey"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn an_installation_is_found_by_its_webhooks_names_and_its_address_is_never_shown() {
    const SECRET: &str = "hunter2";
    let plane = ControlPlane::start_with(Options::api_only());
    cluster().iter().for_each(|object| drop(plane.api.create(object).ok()));
    let (admin, saved) = (plane.kubeconfig(User::Admin), plane.folder().join("saved.json"));
    let expect = |verdict: &str, source, predicts_mutation, facts: &[&str]| {
        let taken = run(podfit("snapshot -o").arg(&saved).env("KUBECONFIG", &admin), "");
        assert_eq!(taken.code, 0, "{taken:?}");
        let live = check_against("--kubeconfig", &admin, &release()[..1], "");
        let offline = check_against("--snapshot", &saved, &release()[..1], "");
        assert_settings(&live, source, predicts_mutation, facts);
        assert_settings(&offline, source, predicts_mutation, &[]);
        assert_eq!(live.result("web")["verdict"], verdict);
        assert_eq!(live.result("web"), offline.result("web"));
        let all = format!("{taken:?} {live:?} {offline:?} {}", fs::read_to_string(&saved).unwrap());
        assert!(!all.contains(SECRET), "{all}");
    };
    expect("never", "defaults", false, &["not installed"]);
    run(podfit("snapshot --installed").env("KUBECONFIG", &admin), "").refused(&["not installed"]);

    let [mutating, validating] =
        webhook_configurations(&format!("https://127.0.0.1:1/{SECRET}"), "");
    plane.api.create(&validating).ok();
    expect("never", "defaults", false, &["registered by URL"]);
    plane.api.create(&mutating).ok();
    expect("fits", "defaults", true, &["registered by URL"]);
    check_against("--kubeconfig", &admin, &release()[..1], "--installed").gives(0, &["web fits"]);

    let service =
        json!({"service": {"namespace": "default", "name": "hook", "path": format!("/{SECRET}")}});
    let mut by_service = merged(mutating, json!({"metadata": {"name": "second"}}));
    by_service["webhooks"][0]["clientConfig"] = service;
    plane.api.create(&by_service).ok();
    expect("fits", "defaults", true, &["podfit, second", "--installed=NAME"]);
    plane.kubectl().run("delete mutatingwebhookconfiguration podfit").ok();
    expect("fits", "defaults", true, &["no ConfigMap default/hook"]);
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"namespace": "default", "name": "hook"}, "data": {"config.yaml": "defaults: []"}});
    plane.api.create(&settings).ok();
    expect("never", "installed", true, &[]);
}
