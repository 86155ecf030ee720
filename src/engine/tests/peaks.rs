use serde_json::Value;

use crate::diagnostic::Verdict::{Fits, Waits};
use crate::testing::*;

fn web() -> Value {
    workload("StatefulSet", 1, &requesting("cpu: 1"))
}

fn hpa(min: u32, max: u32) -> Value {
    named(
        "HorizontalPodAutoscaler",
        "auto",
        &format!(
            "spec: {{minReplicas: {min}, maxReplicas: {max}, scaleTargetRef: {{kind: StatefulSet, name: web}}}}"
        ),
    )
}

fn with(more: &[Value]) -> World {
    World::of(&[&[node("n", "", "")], more].concat())
}

#[test]
fn a_maximum_out_of_reach_is_advice_from_either_side() {
    let advice = "HorizontalPodAutoscaler auto cannot reach maxReplicas: 5: at cpu=1 each, there is room for 4 on 1 suitable node. Add nodes. Or set maxReplicas: 4.";
    with(&[hpa(1, 5)]).create(&web()).assert_warned(Fits, advice);
    with(&[web()]).create(&hpa(1, 5)).assert_warned(Fits, advice);
    with(&[web()]).create(&hpa(1, 4)).assert_silent();
    with(&[]).create(&hpa(1, 5)).assert_silent();
    with(&[web()]).configured("otherNodesMayAppear: true").create(&hpa(1, 5)).assert_silent();
    let quota = named("ResourceQuota", "team", "spec: {hard: {pods: 3}}");
    with(&[web(), quota])
        .create(&hpa(1, 4))
        .assert_warned(Fits, "quota team has pods for 3. Raise the quota to 4.");
}

#[test]
fn a_scaled_object_speaks_for_its_hpa_unless_it_is_paused() {
    let keda = named(
        "ScaledObject",
        "queue",
        "spec: {maxReplicaCount: 100, scaleTargetRef: {kind: StatefulSet, name: web}}",
    );
    let owned = edited(
        &hpa(1, 100),
        "metadata: {ownerReferences: [{kind: ScaledObject, name: queue, controller: true}]}",
    );
    with(&[keda.clone(), owned.clone()])
        .create(&web())
        .assert_warned(Fits, "ScaledObject queue cannot reach maxReplicaCount: 100");
    let paused = edited(&keda, "metadata: {annotations: {autoscaling.keda.sh/paused: 'true'}}");
    with(&[paused, owned]).create(&web()).assert_silent();
}

#[test]
fn the_minimum_stands_for_the_replicas_under_a_disruption_budget() {
    let budget = named(
        "PodDisruptionBudget",
        "web",
        "spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}",
    );
    with(&[budget.clone(), hpa(2, 4)]).create(&web()).assert_silent();
    with(&[budget, hpa(1, 4)])
        .create(&edited(&web(), "spec: {replicas: 3}"))
        .assert_warned(Fits, "no eviction at 1 replica");
}

#[test]
fn only_an_indexed_job_needs_all_its_pods_at_once() {
    let job = edited(
        &workload("Job", 1, &requesting("cpu: 1")),
        "spec: {parallelism: 5, completions: 5}",
    );
    with(&[]).create(&job).assert_silent();
    let indexed = edited(&job, "spec: {completionMode: Indexed}");
    with(&[]).create(&indexed).assert_warned(
        Waits,
        "the 5 pods of this Indexed Job cannot all run at once: at cpu=1 each, there is room for 4",
    );
    let four = edited(&indexed, "spec: {completions: 4}");
    with(&[]).create(&four).assert_silent();
    with(&[pod(&format!("nodeName: n, {}", requesting("cpu: 1")))])
        .create(&four)
        .assert_warned(Waits, "3 get a node at the moment");
}
