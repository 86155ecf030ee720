//! `kubectl drain` for one pod, with the controller that then makes it again.

use super::{Action, Replicas, replica_set};
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::schedule::prelude::*;

pub(super) fn sync(pods: &Replicas) -> Vec<Action> {
    match pods.outdated.keys().next() {
        Some(index) => vec![Action::EvictOutdated(*index)],
        None => replica_set::scale_up(1, pods),
    }
}

/// The budgets for which the Eviction API refuses to evict `pod`. None if it may go.
pub fn refusing_budgets<'a>(
    cx: &Context,
    snapshot: &Snapshot<'a>,
    pod: &BoundPod,
) -> Budgeted<Vec<(Text, &'a PodDisruptionBudget)>> {
    let namespace = &pod.shape.namespace;
    let budgets = snapshot.budgets_of(cx, &pod.shape)?;
    let may_go = match budgets[..] {
        [(budget, status)] => {
            let is_intact = (1..=status.healthy).contains(&status.desired_healthy);
            status.disruptions_allowed() > 0
                || (pod.state.unready && (is_intact || budget.always_allows_unhealthy()))
        }
        // Kubernetes evicts no pod that has two.
        _ => budgets.is_empty(),
    };
    Ok(budgets.into_iter().filter(|_| !may_go).map(|(it, _)| (namespace.clone(), it)).collect())
}
