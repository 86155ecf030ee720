//! Rules for some pods, containers and namespaces.

use serde_json::{Value, json};

use super::{mutate, range, world};
use crate::testing::*;

const WITH_PROXY: &str = "initContainers: [{name: proxy, restartPolicy: Always}]";
const RULES: &str = "defaults: [\
    {containerNames: [proxy], requests: {cpu: 10m}, limits: {cpu: 50m}, injectLimits: always}, \
    {podSelector: {matchLabels: {tier: none}}}, \
    {podSelector: {matchLabels: {tier: batch}}, requests: {cpu: 1}}, \
    {requests: {cpu: 100m}}]";

/// Those of the app and of its sidecar.
fn resources(objects: &[Value], config: &str, tier: &str) -> [Value; 2] {
    let pod = edited(&pod(WITH_PROXY), &format!("metadata: {{labels: {{tier: {tier}}}}}"));
    let world = world(objects, config);
    let (patched, _) = mutate(&world, &pod);
    assert_eq!(mutate(&world, &patched).1, 0, "a second call adds nothing");
    ["containers", "initContainers"].map(|list| patched["spec"][list][0]["resources"].clone())
}

#[test]
fn each_container_follows_the_first_rule_that_matches_it() {
    let proxy = yaml("requests: {cpu: 10m}, limits: {cpu: 50m}");
    assert_eq!(resources(&[], RULES, "web"), [yaml("requests: {cpu: 100m}"), proxy.clone()]);
    assert_eq!(resources(&[], RULES, "batch"), [yaml("requests: {cpu: '1'}"), proxy.clone()]);
    let [app, sidecar] = resources(&[], RULES, "none");
    assert_eq!((&app["requests"], sidecar), (&Value::Null, proxy));
}

#[test]
fn only_containers_with_a_rule_make_up_a_pods_minimum() {
    let config = "defaults: [{containerNames: [proxy], requests: {cpu: 10m}}]";
    let [_, proxy] = resources(&[range("type: Pod, min: {cpu: 300m}")], config, "web");
    assert_eq!(proxy, yaml("requests: {cpu: 300m}"));
}

#[test]
fn a_pod_is_left_to_wait_only_if_all_its_rules_say_so() {
    let full = edited(
        &pod("nodeName: 'n'"),
        &format!("metadata: {{name: big}}, spec: {{{}}}", requesting("cpu: 4")),
    );
    let app_request = |proxy: &str| {
        let config = format!(
            "defaults: [{{containerNames: [proxy], {proxy}}}, {{requests: {{cpu: 1}}, whenFull: keep}}]"
        );
        resources(std::slice::from_ref(&full), &config, "web")[0]["requests"]["cpu"].clone()
    };
    assert_eq!(app_request("requests: {cpu: 10m}, whenFull: keep"), "1");
    assert_eq!(app_request("requests: {}"), "1");
    assert_eq!(app_request("requests: {cpu: 10m}"), Value::Null);
}

#[test]
fn tolerations_can_be_kept_to_some_namespaces() {
    let reserved = node(
        "n",
        "",
        "spec: {taints: [{key: podfit.io/qos, value: burstable, effect: NoSchedule}]}",
    );
    let only_in = |name: &str| {
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        world(
            std::slice::from_ref(&reserved),
            &format!("tolerations: {{namespaceSelector: {selector}}}"),
        )
    };
    let spec = requesting("cpu: 1");
    assert!(mutate(&only_in("shop"), &pod(&spec)).0["spec"]["tolerations"].is_array());
    assert!(mutate(&only_in("blog"), &pod(&spec)).0["spec"]["tolerations"].is_null());
    only_in("shop").create(&workload("Deployment", 1, &spec)).assert_silent();
    only_in("blog").create(&workload("Deployment", 1, &spec)).assert_denied("podfit.io/qos");
}
