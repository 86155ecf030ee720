//! The controllers that act on a pod's requests. A default must not change what they do.

use super::Siblings;
use super::injected::Reason;
use crate::checks::prelude::*;
use crate::model::meta::OwnerReference;

/// Kueue marks the pods that it queues with labels and a scheduling gate under this prefix.
const KUEUE_PREFIX: &str = "kueue.x-k8s.io/";
const SCHEDULERS_WITH_QUEUES: [&str; 3] = ["volcano", "yunikorn", "kai-scheduler"];

/// Who would act on a default request for `resource`, if `pod` were given one.
pub fn steered_by(cx: &Context, pod: &Pod, siblings: &Siblings, resource: &str) -> Option<Reason> {
    if is_queued(pod) {
        Some(Reason::Queue)
    } else if gets_own_machine(pod) {
        Some(Reason::MachineSize)
    } else {
        wakes_an_autoscaler(cx, pod, siblings, resource).then_some(Reason::Autoscaler)
    }
}

fn is_queued(Pod { metadata, spec, .. }: &Pod) -> bool {
    let gates = spec.scheduling_gates.iter().map(|gate| &gate.name);
    metadata.labels.keys().chain(gates).any(|name| name.starts_with(KUEUE_PREFIX))
        || SCHEDULERS_WITH_QUEUES.contains(&spec.scheduler())
}

fn gets_own_machine(Pod { metadata, spec, .. }: &Pod) -> bool {
    spec.scheduler() == "fargate-scheduler"
        || metadata.labels.contains("eks.amazonaws.com/fargate-profile")
        || spec.node_selector.get("type").is_some_and(|value| value == "virtual-kubelet")
}

/// A utilization target does nothing for as long as a container that it reads lacks the request.
fn wakes_an_autoscaler(cx: &Context, pod: &Pod, siblings: &Siblings, resource: &str) -> bool {
    let autoscalers = cx.cluster.autoscalers_even_if_paused(&pod.metadata.namespace);
    let mut asleep = autoscalers.filter(|autoscaler| {
        let mut targets = autoscaler.utilization.iter().filter(|it| it.resource == resource);
        targets.any(|target| target.containers_without_request(&pod.spec).next().is_some())
    });
    // Finding the owner's own controller unpacks a workload, and only a custom target needs that.
    let above_owner = std::cell::LazyCell::new(|| {
        let Owner { kind, name } = siblings.owner.as_ref()?;
        cx.cluster.workload(*kind, &pod.metadata.namespace, name)?.metadata.controller().cloned()
    });
    asleep.any(|autoscaler| {
        let (target, kind) = (&autoscaler.target, Kind::of_owner(&autoscaler.target));
        let is_target = |it: &OwnerReference| it.name == target.name && it.kind == target.kind;
        let is_owner =
            |it: &Owner| it.name == target.name && it.kind == kind.unwrap_or(Kind::Custom);
        siblings.owner.as_ref().is_some_and(is_owner)
            || pod.metadata.controller().is_some_and(is_target)
            || (kind.is_none() && above_owner.as_ref().is_some_and(is_target))
    })
}
