//! The disruption controller.

use foldhash::HashMap;

use super::prelude::*;
use crate::cluster::{Group, Shape};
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
        let groups = selected_groups(cx, namespace, budget)?;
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

/// Why a budget would refuse an eviction even if all its pods were healthy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deadlock {
    /// This other budget covers the pod too.
    Overlap(Text),
    /// It has neither `minAvailable` nor `maxUnavailable`.
    NoRule,
    /// It asks for the scale of a controller that has none.
    NoScale(Owner),
    NoController,
    /// It wants every one of so many pods.
    NoAllowance(u64),
}

impl Deadlock {
    /// For a `pod` that `budget` covers.
    pub fn of(cx: &Context, budget: &PodDisruptionBudget, pod: &Shape) -> Budgeted<Option<Self>> {
        let mut others = cx.cluster.budgets_covering(pod).into_iter();
        let name = &budget.metadata.name;
        if let Some(other) = others.find(|it| it.metadata.name != *name) {
            return Ok(Some(Self::Overlap(other.metadata.name.clone())));
        }
        let groups = selected_groups(cx, &pod.namespace, budget)?;
        let expected = match scale_of_controllers(cx, &pod.namespace, &groups) {
            // The pods that are yet to be made will count too.
            scale if budget.counts_pods() => {
                scale.unwrap_or(0).max(groups.iter().map(|group| group.staying()).sum())
            }
            _ if budget.evictions_allowed(1).is_none() => return Ok(Some(Self::NoRule)),
            Err(owner) => return Ok(Some(Self::NoScale(owner.clone()))),
            Ok(0) if !pod.traits.has_controller => return Ok(Some(Self::NoController)),
            Ok(scale) => scale,
        };
        Ok((budget.evictions_allowed(expected) == Some(0)).then_some(Self::NoAllowance(expected)))
    }
}

fn selected_groups<'a>(
    cx: &Context<'a>,
    namespace: &str,
    budget: &PodDisruptionBudget,
) -> Budgeted<Vec<&'a Group>> {
    let Some(selector) = &budget.spec.selector else { return Ok(Vec::new()) };
    let ids = cx.pods_matching(namespace, selector)?;
    Ok(ids.into_iter().map(|id| cx.cluster.pods().group(id)).collect())
}

pub fn lacks_scale(owner: &Owner) -> bool {
    matches!(owner.kind, Kind::Job | Kind::CronJob | Kind::DaemonSet)
}

/// One that has no `scale` subresource fails the whole budget.
fn scale_of_controllers<'a>(
    cx: &Context,
    namespace: &str,
    groups: &[&'a Group],
) -> Result<u64, &'a Owner> {
    let owners = groups.iter().filter_map(|group| group.shape.owner.as_ref());
    if let Some(owner) = owners.filter(|it| lacks_scale(it)).min_by_key(|it| &it.name) {
        return Err(owner);
    }
    let mut pods_by_owner = HashMap::<_, u64>::default();
    for group in groups.iter().filter(|group| group.shape.traits.has_controller) {
        *pods_by_owner.entry(group.shape.owner.as_ref()).or_default() += group.staying();
    }
    // A controller that podfit does not know is taken to have all its pods.
    let scale = |(owner, pods): (Option<&Owner>, u64)| {
        owner.and_then(|owner| cx.cluster.replicas(namespace, owner)).unwrap_or(pods)
    };
    Ok(pods_by_owner.into_iter().map(scale).sum())
}
