//! `kubectl drain` for one pod, with the controller that then makes it again.

use super::{Action, Replicas, replica_set};
use crate::schedule::prelude::*;

pub(super) fn sync(successors: u64, pods: &Replicas) -> Vec<Action> {
    match pods.outdated.keys().next() {
        Some(index) => vec![Action::EvictOutdated(*index)],
        None => replica_set::scale_up(successors, pods),
    }
}

/// Whether the Eviction API lets `pod` go.
pub fn is_allowed(cx: &Context, snapshot: &Snapshot, pod: &BoundPod) -> Budgeted<bool> {
    let budgets = snapshot.budgets_of(cx, &pod.shape)?;
    Ok(match budgets[..] {
        [(budget, status)] => {
            let is_intact = (1..=status.healthy).contains(&status.desired_healthy);
            status.disruptions_allowed() > 0
                || (pod.state.unready && (is_intact || budget.always_allows_unhealthy()))
        }
        // Kubernetes evicts no pod that has two.
        _ => budgets.is_empty(),
    })
}
