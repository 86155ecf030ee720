//! A pod that was preempted, and one that waits for its victims to go.

use super::Overrides;
use super::prelude::*;
use crate::simulate::why::events::key_of;

const PREEMPTED: Rule =
    Setting::Status.rule("preempted", "A pod of higher priority took its place");
const NOMINATED: Rule = Setting::Status
    .rule("waits-for-victim", "The pod has preempted others, which are still terminating");

pub struct Preemption;

impl Family for Preemption {
    const RULES: &[&Rule] = &[&PREEMPTED, &NOMINATED];

    fn find(evidence: &Evidence) -> Option<Cause> {
        nominated(evidence).or_else(|| preempted(evidence)).map(Cause::partial)
    }
}

fn nominated(evidence: &Evidence) -> Option<Cause> {
    let node = &evidence.pending?.status.nominated_node_name;
    let mut victims = evidence.pods_on(node);
    let is_victim = |pod: &Pod| {
        let disruption = pod.status.condition("DisruptionTarget");
        disruption.is_some_and(|it| it.reason == "PreemptionByScheduler")
    };
    victims.retain(|_, pod| pod.metadata.is_being_deleted() && is_victim(pod));
    let deadlines = victims.iter().map(|(key, pod)| (*key, &pod.metadata.deletion_timestamp));
    let (slowest, deadline) = deadlines.max_by_key(|(_, deadline)| *deadline)?;
    let reason = format!(
        "it is nominated to node {node}, where it waits for the terminating {}{}.",
        Few::of(victims.keys()),
        deadline.as_ref().map(|it| format!(", until {it} at the latest")).unwrap_or_default()
    );
    let Key { namespace, name, .. } = slowest;
    let fix = format!("Wait, or cut that short: kubectl delete pod {name} -n {namespace} --now");
    Some(Cause::new(&NOMINATED, reason, fix).overriding(Overrides::All))
}

/// The victim itself is soon gone, so its event is found by the name that its successor shares.
fn preempted(evidence: &Evidence) -> Option<Cause> {
    let terminating = evidence.bound.filter(|pod| pod.metadata.is_being_deleted());
    let ObjectMeta { name, generate_name, namespace, .. } =
        &evidence.pending.or(terminating)?.metadata;
    let prefix = if generate_name.is_empty() { name } else { generate_name };
    let is_sibling =
        |rest: &str| rest.is_empty() || !(generate_name.is_empty() || rest.contains('-'));
    let events = evidence.events.of_pods(namespace, prefix).filter(|(rest, _)| is_sibling(rest));
    let events = events.flat_map(|it| it.1).filter(|event| event.reason == "Preempted");
    let event = events.max_by_key(|event| event.time())?;
    let preemptor = key_of(&event.related).map_or("a pod of higher priority".into(), |pod| {
        let group = evidence.cx.cluster.pods().find(&pod.namespace, &pod.name);
        let priority =
            group.map(|it| format!(" (priority {})", it.shape.priority(evidence.cx.cluster)));
        let whose = group.and_then(|group| group.shape.workload()).unwrap_or(pod);
        format!("{whose}{}", priority.unwrap_or_default())
    });
    let reason = format!("pod {} was preempted by {preemptor}.", event.involved_object.name);
    Some(Cause::new(&PREEMPTED, reason, "Make room for both, or give it a higher priority class."))
}
