//! `--installed` finds what the chart installs.

use std::process::Command;

use serde_json::{Value, json};

use crate::helm::Release;
use crate::support::objects::{merged, namespace, node, pod};
use crate::support::{ControlPlane, Options, User, assert_mentions};

#[test]
#[ignore = "needs K8S_BIN"]
fn check_follows_the_installed_configuration_and_exemptions() {
    let cluster = ControlPlane::start_with(Options::api_only());
    let on_tape = |namespace| pod(namespace, "web", json!({"nodeSelector": {"disk": "tape"}}));
    let pods = json!({"apiVersion": "v1", "kind": "List", "items": (["default", "lab", "kube-system"].map(on_tape))});
    std::fs::write(cluster.folder().join("pods.json"), pods.to_string()).unwrap();
    let podfit = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_podfit"));
        command.env_clear().env("KUBECONFIG", cluster.kubeconfig(User::Admin));
        command.current_dir(cluster.folder()).args(line.split_whitespace()).output().unwrap()
    };
    let fates = |flags: &str| -> Vec<String> {
        let output = podfit(&format!("check -f pods.json -o json {flags}"));
        let json: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        json["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["verdict"].as_str().unwrap(), it["denied"]))
            .collect()
    };
    let complaint = |line| String::from_utf8(podfit(line).stderr).unwrap();
    assert_mentions(&complaint("check --all --installed"), &["podfit is not installed"]);

    let release =
        Release::render("--set config.checks.placement=warn,webhook.excludedNamespaces={lab}");
    let webhooks = release.first("ValidatingWebhookConfiguration");
    for object in [
        &node("n", json!({})),
        &namespace("system"),
        &namespace("lab"),
        release.first("ConfigMap"),
        webhooks,
    ] {
        cluster.api.create(object).ok();
    }
    assert!(podfit("snapshot -o saved.json").status.success());
    assert_eq!(fates(""), ["never false"; 3]);
    for flags in ["--installed", "--installed=podfit", "--installed --snapshot saved.json"] {
        assert_eq!(fates(flags), ["never false", "unknown false", "unknown false"], "{flags}");
    }

    cluster.api.create(&merged(webhooks.clone(), json!({"metadata": {"name": "second"}}))).ok();
    assert_mentions(&complaint("check --all --installed"), &["podfit, second", "--installed=NAME"]);
}
