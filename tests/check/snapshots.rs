//! What a snapshot says that it holds, and the files that do not say.

use std::fs;

use serde_json::{Value, json};

use crate::command::{Run, check, check_against, podfit, run};
use crate::support::objects::*;
use crate::support::{ControlPlane, Options, User, assert_mentions, wait_for};

/// `podfit snapshot` of these releases wrote them, so they must never change.
const FIRST_RELEASE: &str = include_str!("../chart/released/snapshot.json");
const SECOND_RELEASE: &str = include_str!("snapshots/second-release.json");

fn check_text(snapshot: &str, release: &[Value], flags: &str) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, snapshot).unwrap();
    check_against("--snapshot", file.path(), release, flags)
}

fn account(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": namespace, "name": name}})
}

/// A pod that names an account which does not exist.
fn without_account() -> [Value; 1] {
    [pod("default", "p", json!({"serviceAccountName": "absent"}))]
}

/// A pod with a new claim of 5Gi.
fn with_claim(class: &str) -> [Value; 1] {
    let claim = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "5Gi"}}});
    let volume = json!({"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}});
    [pod("default", "p", json!({"volumes": [volume]}))]
}

#[test]
fn what_the_first_release_dropped_raises_no_alarm() {
    let label = r#""kubernetes.io/metadata.name":"shop""#;
    let enforce = r#""pod-security.kubernetes.io/enforce":"restricted""#;
    let restricted = FIRST_RELEASE.replace(label, &format!("{label},{enforce}"));
    for name in ["unrelated", "default"] {
        let more = restricted.replace("\n]}", &format!(",{}]}}", account("kube-public", name)));
        for snapshot in [&restricted, &more] {
            check_text(snapshot, &[], "--all").gives(0, &["web fits", "db fits"]);
        }
    }
    // A manifest is whole, whatever the snapshot is.
    check_text(&restricted, &[deployment("shop", "new", 1, json!({}))], "")
        .gives(0, &["new waits"])
        .says("new", &["restricted"]);

    let unchecked = check_text(FIRST_RELEASE, &with_claim("standard"), "");
    assert_mentions(&unchecked.gives(0, &["p fits"]).stderr, &["storage is only partly checked"]);
}

#[test]
fn all_that_the_second_release_kept_is_judged() {
    let audit = check_text(SECOND_RELEASE, &[], "--all");
    audit.gives(0, &["web waits"]).says("web", &["restricted"]);
    assert_eq!(audit.json()["snapshot"]["takenAt"], "2026-12-30T08:06:31Z");
    for (release, cause) in [(without_account(), "absent"), (with_claim("local"), "5Gi")] {
        let run = check_text(SECOND_RELEASE, &release, "");
        assert_eq!(run.gives(0, &["p waits"]).says("p", &[cause]).stderr, "");
    }
}

#[test]
fn an_unrelated_account_changes_no_verdict() {
    let enforcing =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    let cluster = vec![
        node("n", json!({})),
        merged(namespace("shop"), enforcing),
        deployment("shop", "web", 1, json!({})),
    ];
    let more = [cluster.clone(), vec![account("default", "unrelated")]].concat();
    for cluster in [cluster, more] {
        check(&cluster, &without_account(), "--all").gives(0, &["p fits", "web waits"]);
    }
}

#[test]
fn a_newer_format_is_refused() {
    let newer = SECOND_RELEASE.replacen(r#""takenAt""#, r#""formatVersion":999,"takenAt""#, 1);
    check_text(&newer, &[], "--all").refused(&["newer formatVersion", "Upgrade podfit"]);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_kind_without_objects_differs_from_one_that_was_not_listed() {
    let plane = ControlPlane::start_with(Options::api_only());
    plane.api.create(&node("n", json!({}))).ok();
    let saved = plane.folder().join("saved.json");
    let take = |user| {
        let taken =
            run(podfit("snapshot -o").arg(&saved).env("KUBECONFIG", plane.kubeconfig(user)), "");
        (taken.code == 0)
            .then(|| serde_json::from_slice::<Value>(&fs::read(&saved).unwrap()).unwrap())
    };
    let lists_accounts = |list: &Value| {
        list["metadata"]["kinds"].as_array().unwrap().contains(&json!("ServiceAccount"))
    };

    // No controller runs, so there is not even a default account.
    let whole = take(User::Admin).expect("a snapshot");
    assert!(whole["metadata"]["formatVersion"] == 1 && lists_accounts(&whole), "{whole}");
    check_against("--snapshot", &saved, &without_account(), "").gives(0, &["p waits"]);
    let read = plane.kubectl().run(&format!("label --local -o name -f {} a=b", saved.display()));
    assert_mentions(&read.ok(), &["node/n"]);

    let core = "nodes namespaces pods limitranges resourcequotas services configmaps \
        persistentvolumes persistentvolumeclaims replicationcontrollers";
    let groups = "apps batch policy node.k8s.io scheduling.k8s.io storage.k8s.io resource.k8s.io";
    let words = |text: &str| Value::from_iter(text.split(' '));
    let rules = json!({"rules": [{"apiGroups": [""], "resources": words(core), "verbs": ["list"]},
        {"apiGroups": words(groups), "resources": ["*"], "verbs": ["list"]}]});
    plane.api.patch("/apis/rbac.authorization.k8s.io/v1/clusterroles/podfit", &rules).ok();
    wait_for("the role has changed", || take(User::Podfit).filter(|list| !lists_accounts(list)));
    let partial = check_against("--snapshot", &saved, &without_account(), "");
    let note = &partial.gives(0, &["p fits"]).stderr;
    assert_mentions(note, &["serviceaccounts", "which the snapshot does not list"]);

    let printed = plane.kubectl().run("get nodes,namespaces,priorityclasses -o yaml").ok();
    let urgent = [pod("default", "p", json!({"priorityClassName": "absent"}))];
    check_text(&printed, &urgent, "").gives(0, &["p waits"]);
}
