//! The disruption controller.

use foldhash::HashMap;

use super::prelude::*;
use crate::cluster::Group;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;

/// A PodDisruptionBudget's status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BudgetStatus {
    pub expected: u64,
    pub desired_healthy: u64,
    pub healthy: u64,
}

impl BudgetStatus {
    /// As the index has the cluster, before any move.
    pub fn of(cx: &Context, namespace: &str, budget: &PodDisruptionBudget) -> Budgeted<Self> {
        let Some(selector) = &budget.spec.selector else { return Ok(Self::default()) };
        let ids = cx.pods_matching(namespace, selector)?;
        let groups: Vec<&Group> = ids.into_iter().map(|id| cx.cluster.pods().group(id)).collect();
        let placed = groups.iter().flat_map(|group| &group.placed);
        let healthy = placed.map(|it| u64::from(it.staying() - it.unready)).sum();
        let expected = match budget.counts_pods() {
            true => groups.iter().map(|group| group.staying()).sum(),
            false => scale_of_controllers(cx, namespace, &groups).unwrap_or(0),
        };
        Ok(match budget.evictions_allowed(expected) {
            Some(allowed) => {
                Self { expected, desired_healthy: expected.saturating_sub(allowed), healthy }
            }
            None => Self { healthy, ..Self::default() },
        })
    }

    /// Counts a pod of the budget's namespace that has come to a node, or with a `sign` of -1 left it.
    pub fn update(&mut self, budget: &PodDisruptionBudget, moved: &BoundPod, sign: i64) {
        if moved.state.is_healthy() && budget.covers(&moved.shape.labels) {
            self.healthy = self.healthy.saturating_add_signed(sign);
        }
    }

    pub fn disruptions_allowed(self) -> u64 {
        if self.expected == 0 { 0 } else { self.healthy.saturating_sub(self.desired_healthy) }
    }
}

/// `None` if one of them has no `scale` subresource, which fails the whole budget.
fn scale_of_controllers(cx: &Context, namespace: &str, groups: &[&Group]) -> Option<u64> {
    let mut pods_by_owner = HashMap::<_, u64>::default();
    for group in groups.iter().filter(|group| group.shape.traits.has_controller) {
        *pods_by_owner.entry(group.shape.owner.as_ref()).or_default() += group.staying();
    }
    let scales = pods_by_owner.into_iter().map(|(owner, pods)| match owner {
        Some(owner) if matches!(owner.kind, Kind::Job | Kind::DaemonSet) => None,
        // A controller that podfit does not know is taken to have all its pods.
        _ => Some(owner.and_then(|owner| cx.cluster.replicas(namespace, owner)).unwrap_or(pods)),
    });
    scales.sum()
}
