//! Templates whose pods another webhook, a policy or Kueue may change.

use super::*;
use crate::kinds::MUTATORS;

const PODS: &str = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}";
const TAINT: &str = "team=shop:NoSchedule";

fn tainted_node() -> Value {
    node("n", "", "spec: {taints: [{key: team, value: shop, effect: NoSchedule}]}")
}

fn tainted(objects: &[Value]) -> World {
    World::of(&[&[tainted_node()], objects].concat())
}

fn webhook(name: &str, entries: &str) -> Value {
    let webhook = edited(&yaml(&format!("name: {name}, rules: [{PODS}]")), entries);
    merged(named("MutatingWebhookConfiguration", "other", ""), json!({"webhooks": [webhook]}))
}

fn unknown_webhook() -> Value {
    webhook("add.example.com", "")
}

fn web(spec: &str) -> Value {
    workload("Deployment", 1, spec)
}

#[test]
fn a_webhook_of_unknown_effect_may_add_a_toleration_and_the_pod_is_judged_for_certain() {
    let world = tainted(&[unknown_webhook()]);
    world
        .create(&web(""))
        .assert_warned(Unknown, "unless the mutating webhook add.example.com adds a toleration: ");
    world.create(&pod("")).assert_denied(TAINT);

    let manifest = Change::PodManifest(serde_json::from_value(pod("")).unwrap());
    let decision = world.engine().decide(&Request::new("shop".into(), manifest));
    decision.assert_warned(Unknown, "add.example.com");
}

#[test]
fn a_toleration_may_open_nodes_to_more_replicas_or_a_pool_to_any() {
    let world = tainted(&[node("open", "", ""), unknown_webhook()]);
    world.create(&workload("ReplicaSet", 2, APART)).assert_warned(Unknown, "adds a toleration");
    world.create(&workload("ReplicaSet", 3, APART)).assert_denied("3 replicas");

    World::of(&[node("n", "", ""), unknown_webhook()])
        .configured(
            "nodePools: [{name: p, labels: {pool: p}, taints: [{key: p, effect: NoSchedule}]}]",
        )
        .create(&web("nodeSelector: {pool: p}"))
        .assert_warned(Unknown, "adds a toleration");
}

#[test]
fn what_no_addition_would_cure_is_still_denied() {
    let world = tainted(&[unknown_webhook()]);
    for (spec, why) in [(IMPOSSIBLE.into(), "disk=tape"), (requesting("cpu: 500"), TAINT)] {
        world.create(&web(&spec)).assert_denied(why);
    }
}

#[test]
fn a_webhook_of_unknown_effect_may_add_an_amount() {
    let range = |item: &str| named("LimitRange", "l", &format!("spec: {{limits: [{{{item}}}]}}"));
    let quota = named("ResourceQuota", "q", "spec: {hard: {limits.memory: 8Gi}}");
    for (policy, spec) in [
        (quota.clone(), String::new()),
        (range("type: Pod, min: {cpu: 500m}"), String::new()),
        (range("type: Pod, max: {ephemeral-storage: 1Gi}"), String::new()),
        (range("type: Container, maxLimitRequestRatio: {cpu: 2}"), requesting("cpu: 1")),
        (range("type: Container, default: {cpu: 1}"), requesting("cpu: 2")),
    ] {
        let disk = "status: {allocatable: {ephemeral-storage: 9Gi}}";
        let mut world = World::of(&[node("n", "", disk), policy.clone()]);
        assert!(world.create(&web(&spec)).is_denied(), "{policy}");
        world.add(&unknown_webhook());
        world.create(&web(&spec)).assert_warned(Unknown, "adds requests or limits");
    }

    let world = tainted(&[quota, unknown_webhook()]);
    world.create(&web("")).assert_warned(Unknown, "adds a toleration and requests or limits");
    world.create(&web(&requesting("memory: 9Gi"))).assert_denied("must specify limits.memory");
}

#[test]
fn an_old_problem_that_is_waived_does_not_bring_the_denial_back() {
    let range = named("LimitRange", "l", "spec: {limits: [{type: Pod, min: {cpu: 2}}]}");
    let old = web(&format!("tolerations: [{{key: team, value: shop}}], {}", requesting("cpu: 1")));
    tainted(&[range, unknown_webhook()])
        .update(&old, &web(&requesting("cpu: 1")))
        .assert_warned(Never, "adds a toleration");
}

#[test]
fn only_a_webhook_that_would_get_the_pods_counts() {
    let rule = |from: &str, to: &str| format!("rules: [{}]", PODS.replace(from, to));
    for (entries, matches) in [
        (rule("[pods]", "['*']"), true),
        (rule("[pods]", "['*/*']"), true),
        (rule("[pods]", "['pods/*']"), true),
        (rule("[CREATE]", "['*']"), true),
        (rule("[pods]", "[pods/binding, deployments]"), false),
        (rule("[pods]", "['*'], scope: Cluster"), false),
        (rule("[CREATE]", "[UPDATE]"), false),
        (rule("['']", "[metrics.k8s.io]"), false),
        ("rules: []".into(), false),
        ("objectSelector: {matchLabels: {app: web}}".into(), true),
        ("objectSelector: {matchLabels: {app: db}}".into(), false),
        (
            "objectSelector: {matchExpressions: [{key: pod-template-hash, operator: Exists}]}"
                .into(),
            true,
        ),
        ("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}".into(), true),
        ("namespaceSelector: {matchLabels: {inject: enabled}}".into(), false),
    ] {
        let decision = tainted(&[webhook("add.example.com", &entries)]).create(&web(""));
        assert_eq!(decision.is_denied(), !matches, "{entries}");
    }
}

#[test]
fn podfit_and_passive_webhooks_leave_the_denial() {
    for name in [
        "mutate.podfit.io",
        "test.mutate.podfit.io",
        "rev.namespace.sidecar-injector.istio.io",
        "iam-for-pods.amazonaws.com",
    ] {
        tainted(&[webhook(name, "")]).create(&web("")).assert_denied(TAINT);
    }
    for (listed, is_passive) in [
        ("add.example.com", true),
        ("*.example.com", true),
        ("other", true),
        ("example.com", false),
    ] {
        let world = tainted(&[unknown_webhook()]);
        let world = world.configured(&format!("passiveWebhooks: ['{listed}']"));
        assert_eq!(world.create(&web("")).is_denied(), is_passive, "{listed}");
    }
}

#[test]
fn a_policy_counts_where_a_binding_applies_it() {
    let policy = |more: &str| {
        let spec = format!("spec: {{matchConstraints: {{resourceRules: [{PODS}], {more}}}}}");
        named("MutatingAdmissionPolicy", "add", &spec)
    };
    let binding = |resources: &str| {
        let spec = format!("spec: {{policyName: add, matchResources: {{{resources}}}}}");
        named("MutatingAdmissionPolicyBinding", "b", &spec)
    };
    let excluded = format!("excludeResourceRules: [{PODS}]");
    let one_excluded = excluded.replace("[pods]", "[pods], resourceNames: [db-0]");
    for objects in [[policy(""), binding("")], [policy(&one_excluded), binding("")]] {
        let world = tainted(&objects);
        world
            .create(&web(""))
            .assert_warned(Unknown, "unless the MutatingAdmissionPolicy add adds");
        world.configured("passiveWebhooks: [add]").create(&web("")).assert_denied(TAINT);
    }
    for objects in [
        vec![policy("")],
        vec![binding("")],
        vec![policy(&excluded), binding("")],
        vec![policy(""), binding("objectSelector: {matchLabels: {app: db}}")],
    ] {
        tainted(&objects).create(&web("")).assert_denied(TAINT);
    }
}

#[test]
fn a_denial_that_a_webhook_could_cure_rests_on_there_being_none() {
    let mut world = tainted(&[]);
    let needs = world.create(&web("")).needs_fresh & MUTATORS;
    assert_eq!(needs, MUTATORS - Kind::MutatingAdmissionPolicy);
    world.add(&named("MutatingAdmissionPolicyBinding", "b", "spec: {policyName: later}"));
    assert_eq!(world.create(&web("")).needs_fresh & MUTATORS, MUTATORS);

    world.cluster.set_stale(Kind::MutatingAdmissionPolicy, true);
    world.create(&web("")).assert_warned(Unknown, "mutatingadmissionpolicies may be out of date");
    world.create(&web(IMPOSSIBLE)).assert_denied("disk=tape");

    let mut world = tainted(&[]);
    world.cluster.set_unlisted(Kind::MutatingWebhookConfiguration, true);
    world.create(&web("")).assert_warned(Unknown, "which podfit may not list");
    world.create(&web(IMPOSSIBLE)).assert_denied("disk=tape");
}

#[test]
fn neither_a_webhooks_address_nor_a_policys_expressions_are_kept() {
    let address = "clientConfig: {url: 'https://a.example/s3cret', service: {path: /s3cret}}";
    let applied =
        "metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: s3cret}}";
    let mutations = "spec: {mutations: [{jsonPatch: {expression: s3cret}}]}";
    for written in [
        edited(&webhook("add.example.com", address), applied),
        named("MutatingAdmissionPolicy", "add", mutations),
    ] {
        let kept = serde_json::to_string(&object(&written)).unwrap();
        assert!(kept.contains("add") && !kept.contains("s3cret"), "{kept}");
    }
}

#[test]
fn kueue_chooses_the_nodes_of_a_template_that_it_has_marked() {
    let marked = "spec: {template: {metadata: {annotations: {kueue.x-k8s.io/pod-suspending-parent: deployment}}}}";
    tainted(&[]).create(&edited(&web(""), marked)).assert_not_judged();
}
