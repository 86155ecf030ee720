use serde_json::{Value, json};

use crate::diagnostic::Verdict::{Never, Unknown, Waits};
use crate::kinds::Kind;
use crate::testing::*;

fn with(objects: &[Value]) -> World {
    World::of(
        &[
            &[node("n", "", "status: {allocatable: {cpu: 64, a.io/gpu: 8, hugepages-2Mi: 1Gi}}")],
            objects,
        ]
        .concat(),
    )
}

fn range(name: &str, item: &str) -> Value {
    named("LimitRange", name, &format!("spec: {{limits: [{{{item}}}]}}"))
}

fn quota(hard: &str, entries: &str) -> Value {
    edited(&named("ResourceQuota", "team", &format!("spec: {{hard: {{{hard}}}}}")), entries)
}

fn resources(entries: &str) -> String {
    format!("containers: [{{name: app, resources: {{{entries}}}}}]")
}

fn claim(name: &str, size: &str, spec: &str) -> Value {
    named(
        "PersistentVolumeClaim",
        name,
        &format!("spec: {{resources: {{requests: {{storage: {size}}}}}, {spec}}}"),
    )
}

#[test]
fn a_limit_range_denial_names_the_bound_and_the_fix() {
    for (item, own, message) in [
        (
            "type: Container, min: {cpu: 100m}",
            "requests: {cpu: 99m}",
            "minimum cpu usage per Container is 100m, but request is 99m (container app, LimitRange l). Set the request to 100m or more.",
        ),
        (
            "type: Container, max: {cpu: 1}",
            "limits: {cpu: 2}",
            "maximum cpu usage per Container is 1, but limit is 2 (container app, LimitRange l). Set the limit to 1 or less.",
        ),
        (
            "type: Pod, max: {cpu: 1}",
            "",
            "no limit is specified (the pod, LimitRange l). Set resources.limits.cpu to 1 or less.",
        ),
        (
            "type: Container, maxLimitRequestRatio: {cpu: 2007m}",
            "requests: {cpu: 1}, limits: {cpu: 2007m}",
            "Set the limit to 2006m or less.",
        ),
        (
            "type: Container, default: {cpu: 500m}",
            "requests: {cpu: 700m}",
            "must be less than or equal to cpu limit of 500m (the default of LimitRange l)",
        ),
    ] {
        let world = with(&[range("l", item)]);
        world.create(&pod(&resources(own))).assert_denied(message);
        world.create(&workload("Deployment", 1, &resources(own))).assert_denied(message);
    }
}

#[test]
fn every_violation_is_reported_at_once() {
    let world =
        with(&[range("l", "type: Container, max: {cpu: 1, memory: 1Gi}"), quota("pods: 0", "")]);
    let decision = world.create(&pod(&resources("limits: {cpu: 2, memory: 2Gi}")));
    ["maximum cpu usage", "maximum memory usage", "over quota: team"]
        .into_iter()
        .for_each(|part| decision.assert_denied(part));
}

#[test]
fn competing_defaults_deny_only_if_every_order_fails() {
    let world = with(&[
        range("a", "type: Container, default: {cpu: 500m}"),
        range("b", "type: Container, default: {cpu: 1}"),
    ]);
    world
        .create(&workload("Job", 1, &requesting("cpu: 700m")))
        .assert_warned(Unknown, "depending on the defaults");
    world
        .create(&workload("Job", 1, &requesting("cpu: 2")))
        .assert_denied("must be less than or equal to cpu limit");
}

#[test]
fn a_quota_charges_only_what_it_covers_and_what_the_pod_adds() {
    let priority = |operator| {
        format!(
            "spec: {{scopeSelector: {{matchExpressions: [{{scopeName: PriorityClass, {operator}}}]}}}}"
        )
    };
    let near_other = "affinity: {podAffinity: {PREFERRED: [{podAffinityTerm: {WEB, topologyKey: HOST, namespaces: [shop]}}]}}";
    for (hard, entries, spec, is_denied) in [
        ("cpu: 2", "status: {used: {cpu: 1}}", requesting("cpu: 1"), false),
        ("cpu: 2", "status: {used: {cpu: 1}}", requesting("cpu: 1001m"), true),
        ("cpu: 2", "status: {used: {cpu: 3}}", requesting("cpu: 0"), false),
        ("cpu: 9", "status: {hard: {cpu: 1}}", requesting("cpu: 2"), false),
        ("cpu: 1", "status: {hard: {cpu: 9}}", requesting("cpu: 2"), false),
        ("cpu: 2", "", String::new(), true),
        ("cpu: 2", "", "resources: {requests: {memory: 1Mi}}".into(), false),
        ("requests.a.io/gpu: 1", "", requesting("a.io/gpu: 2"), true),
        ("a.io/gpu: 1, limits.a.io/gpu: 1", "", resources("limits: {a.io/gpu: 2}"), false),
        ("hugepages-2Mi: 2Mi", "", requesting("hugepages-2Mi: 4Mi"), true),
        ("count/pods: 0", "", String::new(), true),
        ("pods: 0", "spec: {scopes: [Terminating]}", String::new(), false),
        (
            "pods: 0",
            "spec: {scopes: [Terminating, BestEffort]}",
            "activeDeadlineSeconds: 5".into(),
            true,
        ),
        ("pods: 0", "spec: {scopes: [CrossNamespacePodAffinity]}", near_other.into(), true),
        ("pods: 0", "spec: {scopes: [NewIn2030]}", String::new(), false),
        ("pods: 0", &priority("operator: NotIn, values: [high]"), String::new(), true),
        ("pods: 0", &priority("operator: Exists"), String::new(), false),
    ] {
        assert_eq!(
            with(&[quota(hard, entries)]).create(&pod(&spec)).is_denied(),
            is_denied,
            "{hard} {entries} {spec}"
        );
    }
}

#[test]
fn a_resize_pays_for_the_difference() {
    let old = pod(&requesting("cpu: 1"));
    let world = with(&[quota("cpu: 2", ""), old.clone()]);
    let resize = |cpu| {
        let new = pod(&requesting(cpu));
        world.review(Kind::Pod, json!({"operation": "UPDATE", "subResource": "resize", "object": new, "oldObject": old}))
    };
    resize("cpu: 2").assert_silent();
    resize("cpu: 3").assert_denied("requested: cpu=2, used: cpu=1, limited: cpu=2");
    world.update(&old, &pod(&requesting("cpu: 3"))).assert_silent();
}

#[test]
fn services_are_charged_by_type_and_port() {
    let world = with(&[quota("services.nodeports: 1, services.loadbalancers: 1", "")]);
    let service =
        |spec: &str| named("Service", "s", &format!("spec: {{ports: [{{}}, {{}}], {spec}}}"));
    world.create(&service("")).assert_silent();
    world
        .create(&service("type: LoadBalancer, allocateLoadBalancerNodePorts: false"))
        .assert_silent();
    world.update(&service(""), &service("type: NodePort")).assert_denied("services.nodeports=2");
    world.update(&service("type: NodePort"), &service("type: LoadBalancer")).assert_silent();
}

#[test]
fn claims_are_checked_by_size_and_class_and_an_old_fault_blocks_no_edit() {
    let world = with(&[
        range("l", "type: PersistentVolumeClaim, max: {storage: 10Gi}"),
        quota("fast.storageclass.storage.k8s.io/requests.storage: 1Gi", ""),
    ]);
    world.create(&claim("c", "10Gi", "storageClassName: slow")).assert_silent();
    world
        .create(&claim("c", "2Gi", "storageClassName: fast"))
        .assert_denied("Raise the quota to 2Gi, or ask for 1Gi or less");
    let large = claim("c", "11Gi", "");
    world.create(&large).assert_denied("but request is 11Gi (claim c");
    world
        .update(&large, &edited(&large, "metadata: {labels: {a: b}}"))
        .assert_warned(Never, "does not make it worse");
    world.update(&large, &claim("c", "12Gi", "")).assert_denied("12Gi");
}

#[test]
fn a_workload_is_denied_above_the_quota_and_waits_above_what_others_leave() {
    let world = with(&[quota("cpu: 4", ""), pod(&requesting("cpu: 1"))]);
    let create = |kind, count| world.create(&workload(kind, count, &requesting("cpu: 1")));
    create("StatefulSet", 3).assert_silent();
    create("StatefulSet", 4).assert_warned(Waits, "others leave 3 of 4");
    create("StatefulSet", 5).assert_denied("5 replicas need cpu=5 (1 each), and the quota allows 4. Raise the quota to 6. Or use 3 replicas.");
    world
        .create(&edited(&workload("Job", 1, &requesting("cpu: 1")), "spec: {parallelism: 9}"))
        .assert_silent();
}

#[test]
fn a_workloads_own_pods_and_claims_count_once() {
    let old = workload("Deployment", 3, &requesting("cpu: 1"));
    let world = with(&[vec![quota("cpu: 4", "")], running(&old, &["n", "n", "n"])].concat());
    world.update(&old, &edited(&old, "spec: {replicas: 4}")).assert_silent();

    let set = |count| {
        merged(
            workload("StatefulSet", count, ""),
            json!({"spec": {"volumeClaimTemplates": [claim("data", "4Gi", "")]}}),
        )
    };
    let default = named(
        "StorageClass",
        "fast",
        "metadata: {annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}",
    );
    let limit = quota("fast.storageclass.storage.k8s.io/requests.storage: 9Gi", "");
    with(&[limit.clone(), default.clone()]).create(&set(3)).assert_denied("requests.storage=12Gi");
    with(&[limit, default, claim("data-web-0", "1Gi", "storageClassName: fast")])
        .create(&set(3))
        .assert_silent();
    with(&[range("l", "type: PersistentVolumeClaim, max: {storage: 1Gi}")])
        .create(&set(1))
        .assert_denied("claim data");
}

#[test]
fn object_counts_cover_the_workload_and_what_its_controller_makes() {
    let deployment = workload("Deployment", 1, "");
    let world = with(&[quota("count/deployments.apps: 1", ""), deployment.clone()]);
    world
        .create(&edited(&deployment, "metadata: {name: other}"))
        .assert_denied("count/deployments.apps=1");
    world.update(&deployment, &edited(&deployment, "spec: {replicas: 2}")).assert_silent();
    with(&[quota("count/replicasets.apps: 0", "")])
        .create(&deployment)
        .assert_denied("its ReplicaSet exceeded quota");
}

#[test]
fn podfits_own_defaults_never_cost_a_workload_its_admission() {
    let world = with(&[quota("pods: 2", "spec: {scopes: [NotBestEffort]}")]).configured("");
    world.create(&workload("StatefulSet", 5, "")).assert_silent();
}

#[test]
fn a_quota_gets_one_cause_and_one_fix_for_all_its_lines() {
    let quota = named("ResourceQuota", "q", "spec: {hard: {cpu: 1, memory: 1Gi}}");
    let world = World::of(&[node("n", "", ""), quota]).configured("defaults: []");
    for (object, words) in [
        (pod(""), "must specify cpu for: app; memory for: app."),
        (
            pod(&requesting("cpu: 3, memory: 3Gi")),
            "requested: cpu=3,memory=3Gi, used: cpu=0,memory=0",
        ),
        (
            workload("ReplicaSet", 2, &requesting("cpu: 1, memory: 1Gi")),
            "Raise the quota to cpu=2,memory=2Gi. Or use 1 replica.",
        ),
    ] {
        let decision = world.create(&object);
        decision.assert_denied(words);
        assert_eq!(decision.diagnostics.len(), 1);
    }
}
