//! Nodes that are down, and pods that stay Terminating.

use super::Overrides;
use super::prelude::*;
use crate::model::label_keys::ZONE;
use crate::model::taint::EVICTION_KEYS;
use crate::simulate::why::room;

/// Its reason names only the nodes, so that all the workloads which they hold up share it.
pub const DOWN: Rule =
    Setting::Status.rule("node-down", "The pod's node is unreachable or not ready");
const TERMINATING: Rule =
    Setting::Status.rule("pod-terminating", "The controller waits for a pod that is being deleted");

pub struct Nodes;

impl Family for Nodes {
    const RULES: &[&Rule] = &[&DOWN, &TERMINATING];

    fn find(evidence: &Evidence) -> Option<Cause> {
        on_a_lost_node(evidence)
            .or_else(|| fits_a_lost_node(evidence))
            .or_else(|| terminating(evidence))
    }
}

/// `unreachable` or `not-ready`, as the node's taint has it.
fn trouble<'a>(cx: &Context<'a>, node: NodeId) -> Option<&'a str> {
    let mut taints = cx.cluster.nodes().taints_of(node).iter();
    taints.find(|it| EVICTION_KEYS.contains(&&*it.key))?.key.rsplit('/').next()
}

fn down(cx: &Context, node: NodeId, note: String) -> Option<Cause> {
    let (nodes, state) = (cx.cluster.nodes(), trouble(cx, node)?);
    let zone = nodes.label(node, ZONE);
    let alike =
        nodes.all().filtered(|it| nodes.label(it, ZONE) == zone && trouble(cx, it) == Some(state));
    let place = zone.map(|zone| format!(" in {zone}")).unwrap_or_default();
    let state = state.replace('-', " ");
    let reason = match alike.len() {
        1 => format!("node {}{place} is {state}.", nodes.name(node)),
        count => {
            let names = nodes.by_name().filter(|it| alike.contains(*it)).map(|it| nodes.name(it));
            format!("{count} nodes{place} are {state}: {}.", Few::out_of(count, names))
        }
    };
    let fix = "Bring the node back. Or, once it is known to be off, taint it \
        node.kubernetes.io/out-of-service:NoExecute, which ends its pods and detaches their volumes.";
    Some(Cause { note: Some(note), ..Cause::new(&DOWN, reason, fix) })
}

fn on_a_lost_node(evidence @ Evidence { cx, .. }: &Evidence) -> Option<Cause> {
    evidence.pods.iter().filter(|pod| !pod.status.is_finished()).find_map(|pod| {
        let (name, node) = (&pod.metadata.name, &pod.spec.node_name);
        let id = cx.cluster.nodes().find(node)?;
        if !pod.metadata.is_being_deleted() {
            return down(cx, id, format!("Pod {name} is on {node}."));
        }
        let note = format!(
            "Pod {name} stays Terminating until the kubelet of {node} confirms its end, and is not replaced before."
        );
        let overrides = if evidence.pending.is_none() { Overrides::All } else { Overrides::Nothing };
        Some(down(cx, id, note)?.overriding(overrides))
    })
}

fn fits_a_lost_node(Evidence { cx, pending, .. }: &Evidence) -> Option<Cause> {
    let nodes = cx.cluster.nodes();
    nodes.taints().find(|(taint, _)| EVICTION_KEYS.contains(&&*taint.key))?;
    let mut pod = (*pending)?.clone();
    pod.spec.tolerations.extend(EVICTION_KEYS.map(|key| Toleration::exists(key, Effect::Any)));
    let feasible = room::feasible_nodes(cx, &pod).ok()?;
    let node = nodes.by_name().find(|node| feasible.contains(*node))?;
    let note = format!("Pod {} would fit on {}.", pod.metadata.name, nodes.name(node));
    feasible.iter().all(|it| trouble(cx, it).is_some()).then(|| down(cx, node, note))?
}

fn terminating(Evidence { cx, pods, pending, .. }: &Evidence) -> Option<Cause> {
    let ObjectMeta { name, namespace, deletion_timestamp, .. } =
        &pods.iter().find(|pod| pod.metadata.is_being_deleted())?.metadata;
    let deadline = deletion_timestamp.as_ref()?;
    let cause = match deadline.parse().is_ok_and(|it: jiff::Timestamp| it.as_second() > cx.now) {
        true => Cause::new(
            &TERMINATING,
            format!("pod {name} is being deleted, and has until {deadline} to stop."),
            "Wait for it.",
        ),
        false => Cause::new(
            &TERMINATING,
            format!("pod {name} is being deleted, and should have gone at {deadline}."),
            format!(
                "Look at its finalizers, and at its kubelet's log: kubectl get pod {name} -n {namespace} -o yaml"
            ),
        ),
    };
    Some(cause.overriding(if pending.is_none() { Overrides::All } else { Overrides::Nothing }))
}
