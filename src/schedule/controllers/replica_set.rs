//! The ReplicaSet controller.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Action, Replica, Replicas};
use crate::cluster::NodeId;

/// The real controller makes no more in one go. Here it also ends a run that has no room.
pub(super) const MAX_BURST: usize = 500;

/// Deletes all outdated pods, and then scales to `replicas`.
pub(super) fn recreate(replicas: u64, pods: &Replicas, rng: &mut fastrand::Rng) -> Vec<Action> {
    let outdated = pods.outdated.keys().copied().map(Action::DeleteOutdated);
    let surplus = surplus(&pods.current, replicas, pods, rng).into_iter().map(Action::Delete);
    outdated.chain(surplus).chain(scale_up(replicas, pods)).collect()
}

pub(super) fn scale_up(replicas: u64, pods: &Replicas) -> Vec<Action> {
    let missing = replicas.saturating_sub(pods.current.len() as u64) as usize;
    let next = pods.current.keys().next_back().map_or(0, |last| last + 1);
    let burst = MAX_BURST.saturating_sub(pods.unscheduled.len());
    (next..).take(missing.min(burst)).map(Action::Create).collect()
}

/// Those of one `revision` that go when it is scaled down to `replicas`: first the pods without
/// a node, then the unready, then those that share a node with the most of the workload's.
pub(super) fn surplus(
    revision: &BTreeMap<u64, Replica>,
    replicas: u64,
    pods: &Replicas,
    rng: &mut fastrand::Rng,
) -> Vec<u64> {
    let count = revision.len().saturating_sub(replicas as usize);
    if count == 0 {
        return Vec::new();
    }
    let mut on_node = HashMap::<Option<NodeId>, u32>::default();
    for pod in pods.current.values().chain(pods.outdated.values()) {
        *on_node.entry(pod.node).or_default() += 1;
    }
    let rank = |(index, pod): (&u64, &Replica)| {
        let crowd = Reverse(on_node.get(&pod.node));
        ((pod.node.is_some(), !pod.state.unready, crowd, rng.u32(..)), *index)
    };
    let mut ranked: Vec<_> = revision.iter().map(rank).collect();
    ranked.select_nth_unstable(count - 1);
    ranked.into_iter().take(count).map(|(_, index)| index).collect()
}
