//! Resizes that a kubelet has not granted, and the room that the scheduler holds for them.

use super::prelude::*;
use super::quoting;
use crate::model::footprint::Footprint;

const PENDING: Rule = Setting::Status
    .rule("resize-pending", "The kubelet has deferred a resize, or found it infeasible");
const HOLDS_ROOM: Rule = Setting::Status
    .rule("resize-holds-room", "Another pod's deferred resize holds the room that the pod needs");

pub struct Resizes;

impl Family for Resizes {
    const RULES: &[&Rule] = &[&PENDING, &HOLDS_ROOM];

    fn find(evidence: &Evidence) -> Option<Cause> {
        own(evidence).or_else(|| of_a_neighbour(evidence)).map(Cause::partial)
    }
}

fn own(evidence: &Evidence) -> Option<Cause> {
    let (pod, resize) =
        evidence.pods.iter().find_map(|it| Some((it, it.status.pending_resize()?)))?;
    let (name, node, why) = (&pod.metadata.name, &pod.spec.node_name, quoting(&resize.message.0));
    Some(match resize.reason.as_str() {
        "Infeasible" => Cause::new(
            &PENDING,
            format!("node {node} can never grant the resize of pod {name}{why}"),
            "Resize it back, or make the pod anew with the new size on a larger node.",
        ),
        _ => Cause::new(
            &PENDING,
            format!("the resize of pod {name} is deferred until node {node} has room{why}"),
            format!(
                "Free room on {node}, or resize it back: until then no new pod gets what it asks for."
            ),
        ),
    })
}

fn of_a_neighbour(evidence: &Evidence) -> Option<Cause> {
    evidence.case.nearest.iter().find_map(|node| {
        evidence.pods_on(&node.name).into_iter().find_map(|(key, pod)| {
            pod.status.pending_resize()?;
            let held = Footprint::of(pod).total.requests;
            let granted = Footprint::without_pending_resize(pod).total.requests;
            let (resource, extra) = node.lacks.iter().find_map(|(resource, _)| {
                let extra = held.amount(resource) - granted.amount(resource);
                extra.is_positive().then_some((resource, extra))
            })?;
            let reason = format!(
                "the deferred resize of {key} holds {resource}={extra} on node {}, which it has not got.",
                node.name
            );
            Some(Cause::new(&HOLDS_ROOM, reason, "Resize that pod back, or move it to a node with room."))
        })
    })
}
