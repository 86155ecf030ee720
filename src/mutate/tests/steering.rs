use super::*;
use crate::diagnostic::Verdict::Fits;

const BOTH: &str = "requests: {cpu: 100m, memory: 128Mi}";
const MEMORY_ONLY: &str = "requests: {memory: 128Mi}";
const CPU_SHARE: &str = "resource: {name: cpu, target: {averageUtilization: 70}}";

fn hpa(target: &str, metric: &str) -> Value {
    let spec = format!("maxReplicas: 3, scaleTargetRef: {{{target}}}, metrics: [{{{metric}}}]");
    named("HorizontalPodAutoscaler", "auto", &format!("spec: {{{spec}}}"))
}

fn web_hpa(metric: &str) -> Value {
    hpa("kind: Deployment, name: web", metric)
}

fn keda(trigger: &str) -> Value {
    let spec = format!("spec: {{scaleTargetRef: {{name: web}}, triggers: [{{{trigger}}}]}}");
    named("ScaledObject", "auto", &spec)
}

fn owned_by(owner: &str, object: &Value) -> Value {
    edited(object, &format!("metadata: {{ownerReferences: [{{{owner}, controller: true}}]}}"))
}

/// A pod of the Deployment `web`.
fn replica(spec: &str) -> Value {
    let pod = edited(&pod(spec), "metadata: {labels: {pod-template-hash: v1}}");
    owned_by("kind: ReplicaSet, name: web-v1", &pod)
}

fn resources(objects: &[Value], pod: &Value, container: usize) -> Value {
    mutate(&world(objects, ""), pod).0["spec"]["containers"][container]["resources"].clone()
}

#[test]
fn a_request_that_an_autoscaler_would_divide_by_is_left_out() {
    let paused = "metadata: {annotations: {autoscaling.keda.sh/paused: 'true'}}";
    for (autoscaler, expected) in [
        (web_hpa(CPU_SHARE), MEMORY_ONLY),
        (
            web_hpa("resource: {name: memory, target: {averageUtilization: 70}}"),
            "requests: {cpu: 100m}",
        ),
        (web_hpa("resource: {name: cpu, target: {averageValue: 1}}"), BOTH),
        (web_hpa("external: {}"), BOTH),
        (edited(&web_hpa(""), "spec: {metrics: []}"), MEMORY_ONLY),
        (hpa("kind: Deployment, name: other", CPU_SHARE), BOTH),
        (hpa("kind: StatefulSet, name: web", CPU_SHARE), BOTH),
        (keda("type: cpu, metricType: Utilization"), MEMORY_ONLY),
        (keda("type: cpu, metadata: {type: Utilization}"), MEMORY_ONLY),
        (edited(&keda("type: cpu, metricType: Utilization"), paused), MEMORY_ONLY),
        (keda("type: cpu, metricType: AverageValue"), BOTH),
        (keda("type: kafka"), BOTH),
    ] {
        let got = resources(std::slice::from_ref(&autoscaler), &replica(""), 0);
        assert_eq!(got, yaml(expected), "{autoscaler}");
    }
    let keeping =
        world(&[web_hpa(CPU_SHARE)], "defaults: [{requests: {cpu: 100m}, whenFull: keep}]");
    assert_eq!(note(&keeping, &replica("")).matches("requests.cpu (autoscaler)").count(), 1);
}

#[test]
fn only_the_containers_that_an_autoscaler_reads_matter() {
    let pod = replica("containers: [{name: app, resources: {requests: {cpu: 1}}}, {name: proxy}]");
    let reading = |name: &str| {
        web_hpa(&format!(
            "containerResource: {{name: cpu, container: {name}, target: {{averageUtilization: 70}}}}"
        ))
    };
    assert_eq!(resources(&[reading("app")], &pod, 1), yaml(BOTH));
    assert_eq!(resources(&[reading("proxy")], &pod, 1), yaml(MEMORY_ONLY));
    assert_eq!(resources(&[web_hpa(CPU_SHARE)], &pod, 1), yaml(MEMORY_ONLY));
}

#[test]
fn an_autoscaler_of_a_custom_kind_is_found_through_the_owners() {
    let rollout = "apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: shop";
    let objects = [hpa(rollout, CPU_SHARE), owned_by(rollout, &workload("ReplicaSet", 1, ""))];
    for owner in [rollout, "kind: ReplicaSet, name: web"] {
        assert_eq!(resources(&objects, &owned_by(owner, &pod("")), 0), yaml(MEMORY_ONLY));
    }
    assert_eq!(resources(&objects, &pod(""), 0), yaml(BOTH));
}

#[test]
fn what_a_quota_demands_is_added_whoever_reads_it() {
    let objects = [web_hpa(CPU_SHARE), quota("hard: {requests.cpu: 9}")];
    assert_eq!(resources(&objects, &replica(""), 0), yaml(BOTH));
    world(&objects, "").create(&workload("Deployment", 1, "")).assert_silent();
}

#[test]
fn a_pod_that_is_queued_or_gets_a_machine_of_its_own_keeps_its_size() {
    for (mark, reason) in [
        ("metadata: {labels: {kueue.x-k8s.io/queue-name: gpu}}", "queue"),
        ("metadata: {labels: {kueue.x-k8s.io/podset: main}}", "queue"),
        ("spec: {schedulingGates: [{name: kueue.x-k8s.io/admission}]}", "queue"),
        ("spec: {schedulerName: volcano}", "queue"),
        ("spec: {schedulerName: fargate-scheduler}", "machine-size"),
        ("metadata: {labels: {eks.amazonaws.com/fargate-profile: shop}}", "machine-size"),
        ("spec: {nodeSelector: {type: virtual-kubelet}}", "machine-size"),
    ] {
        // The other webhook may also mark the pod only after podfit's first call.
        for pod in [pod(""), mutate(&world(&[], ""), &pod("")).0].map(|pod| edited(&pod, mark)) {
            assert_eq!(resources(&[], &pod, 0)["requests"]["cpu"], Value::Null, "{pod}");
            let note = note(&world(&[], ""), &pod);
            assert!(note.contains(&format!("left out requests.memory ({reason})")), "{note}");
        }
    }
}

#[test]
fn an_autoscaler_that_cannot_work_is_advice_from_either_side() {
    let advice = "HorizontalPodAutoscaler auto cannot scale on cpu: its target is a share of the \
        request, and no cpu request is set for: app. Set resources.requests.cpu in Deployment web";
    let (hpa, web) = (web_hpa(CPU_SHARE), workload("Deployment", 1, ""));
    let with =
        |objects: &[&Value]| world(&objects.iter().copied().cloned().collect::<Vec<_>>(), "");
    with(&[&hpa]).create(&web).assert_warned(Fits, advice);
    with(&[&web]).create(&hpa).assert_warned(Fits, advice);
    let trigger = keda("type: memory, metricType: Utilization");
    with(&[&web]).create(&trigger).assert_warned(Fits, "ScaledObject auto cannot scale on memory");

    for stated in [
        &requesting("cpu: 1"),
        "containers: [{name: app, resources: {limits: {cpu: 1}}}]",
        "resources: {requests: {cpu: 1}}",
        &format!("{}, initContainers: [{{name: setup}}]", requesting("cpu: 1")),
    ] {
        with(&[&hpa]).create(&workload("Deployment", 1, stated)).assert_silent();
    }
    with(&[&hpa, &range("type: Container, defaultRequest: {cpu: 1}")]).create(&web).assert_silent();
}
