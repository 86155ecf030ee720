//! Which of a DaemonSet's nodes need no simulation, where its pods have no bearing on each other.

use super::prelude::*;
use super::simulator::Cycle;

#[derive(Default)]
pub struct DaemonNodes {
    pub doubtful: NodeSet,
    /// These are sure to take the pod, once pods of lower priority have made way.
    pub preempting: NodeSet,
}

impl DaemonNodes {
    /// Those in neither set have room as they are. `None` if only a simulation can tell.
    /// `is_served` says whether a node has a pod of the set already.
    pub fn of(
        cx: &Context,
        Cycle { state, snapshot, .. }: &Cycle,
        nodes: &[u64],
        is_served: impl Fn(u64) -> bool,
    ) -> Budgeted<Option<Self>> {
        let pod = state.pod;
        if !state.volumes.is_empty()
            || !state.devices.is_empty()
            || state.is_helped_by_other_pods()
            || terms::between_replicas(cx, pod).any(|term| term.topology_key != HOSTNAME)
        {
            return Ok(None);
        }
        cx.spend(nodes.len() * (16 + state.weight()))?;
        let (mut sorted, priority) = (Self::default(), pod.preempts_below(cx.cluster));
        for node in nodes.iter().map(|node| *node as NodeId) {
            match (state.check(snapshot, node), priority) {
                (None, _) => {}
                (Some(UnschedulableReason::Insufficient(..)), Some(priority))
                    if !is_served(node.into())
                        && lower_pods_make_room(snapshot, pod, priority, node) =>
                {
                    sorted.preempting.insert(node);
                }
                _ => sorted.doubtful.insert(node),
            }
        }
        Ok(Some(sorted))
    }
}

fn lower_pods_make_room(snapshot: &Snapshot, pod: &PodInfo, priority: i32, node: NodeId) -> bool {
    let (cluster, usage) = (snapshot.cluster, snapshot.usage(node));
    let size = cluster.nodes().allocatable(node);
    if priority > 0 && pod.demand.fits(size, &usage.requested_with_priority) {
        return true;
    }
    let (mut used, shapes) = (usage.requested.clone(), cluster.pods().shapes_on(node));
    // One pod of each shape is enough to know of, and far quicker to find than their number.
    shapes.filter(|shape| shape.priority(cluster) < priority).any(|shape| {
        used.add(&shape.traits.demand, -1);
        pod.demand.fits(size, &used)
    })
}
