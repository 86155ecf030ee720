use serde_json::Value;

use crate::diagnostic::Verdict::{Unknown, Waits};
use crate::kinds::Kind;
use crate::testing::*;

const HARDENED: &str = "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
    containers: [{name: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]";

fn with(more: &[Value]) -> World {
    World::of(&[&[node("n", "", "")], more].concat())
}

fn job(spec: &str) -> Value {
    workload("Job", 1, spec)
}

fn enforcing(level: &str, version: &str) -> World {
    let labels = format!(
        "pod-security.kubernetes.io/enforce: {level}, pod-security.kubernetes.io/enforce-version: {version}"
    );
    with(&[named("Namespace", "shop", &format!("metadata: {{labels: {{{labels}}}}}"))])
}

#[test]
fn a_missing_account_is_a_warning_only_where_accounts_are_seen() {
    let mut world = with(&["default", "importer"].map(|name| named("ServiceAccount", name, "")));
    for spec in ["serviceAccountName: importer", "serviceAccountName: default", ""] {
        world.create(&job(spec)).assert_silent();
    }
    let misspelt = job("serviceAccount: improter");
    let decision = world.create(&misspelt);
    decision.assert_warned(
        Waits,
        "ServiceAccount improter exists. Create it. Or did you mean importer?",
    );
    assert!(decision.needs_fresh.contains(Kind::ServiceAccount));

    with(&[]).create(&misspelt).assert_silent();
    world.cluster.set_stale(Kind::ServiceAccount, true);
    world.create(&job("")).assert_silent();
    world.create(&misspelt).assert_warned(Unknown, "serviceaccounts may be out of date");
}

#[test]
fn pod_security_names_every_breach_and_the_level_that_would_do() {
    let host = job("hostPID: true, volumes: [{name: logs, hostPath: {path: /}}]");
    enforcing("privileged", "latest").create(&host).assert_silent();
    enforcing("baseline", "latest").create(&host).assert_warned(Waits, "refuses hostPID, a hostPath volume. Change that, or if the pod needs it, label the namespace pod-security.kubernetes.io/enforce=privileged.");
    enforcing("baseline", "latest").create(&job("")).assert_silent();
    enforcing("restricted", "latest").create(&job("")).assert_warned(Waits, "enforce=baseline.");
    enforcing("restricted", "latest").create(&job(HARDENED)).assert_silent();
}

#[test]
fn pod_security_follows_the_pinned_version() {
    let probing = job("containers: [{name: app, livenessProbe: {tcpSocket: {host: db}}}]");
    enforcing("baseline", "v1.33").create(&probing).assert_silent();
    enforcing("baseline", "v1.34")
        .create(&probing)
        .assert_warned(Waits, "a probe or hook with a host");
}

#[test]
fn a_critical_class_needs_a_quota_only_on_gke() {
    let scoped = "spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]}}";
    let gke = edited(
        &named("ResourceQuota", "gcp-critical-pods", scoped),
        "metadata: {namespace: kube-system}",
    );
    let critical = job("priorityClassName: system-node-critical");
    with(&[]).create(&critical).assert_silent();
    with(&[gke.clone(), named("ResourceQuota", "own", scoped)]).create(&critical).assert_silent();
    with(&[gke, named("ResourceQuota", "plain", "")])
        .create(&critical)
        .assert_warned(Waits, "PriorityClass In [system-node-critical]");
}

#[test]
fn a_device_toleration_is_assumed_only_where_pods_show_the_plugin() {
    const DEVICE: &str = "{key: a.io/gpu, operator: Exists, effect: NoSchedule}";
    const STOCK: &str = "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}";
    let gpu = node(
        "g",
        "",
        "spec: {taints: [{key: a.io/gpu, effect: NoSchedule}]}, status: {allocatable: {a.io/gpu: 4}}",
    );
    let size = requesting("a.io/gpu: 1");
    let beside = |tolerations: &str| {
        let other = pod(&format!("nodeName: g, tolerations: [{tolerations}], {size}"));
        World::of(&[gpu.clone(), edited(&other, "metadata: {namespace: ml}")]).create(&job(&size))
    };
    beside(&format!("{STOCK}, {DEVICE}")).assert_silent();
    beside(&format!("{DEVICE}, {STOCK}"))
        .assert_warned(Unknown, "off by default adds a toleration");
}
