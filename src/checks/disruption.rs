//! Advice on a PodDisruptionBudget that would keep a drain from ever ending.

use super::{Budgeted, Check, Context, Finding, Fleet};
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::model::prose::counted;

pub fn advise<'a>(
    cx: &Context<'a>,
    fleet: Fleet<'a>,
    found: &mut Vec<Finding<'a>>,
) -> Budgeted<()> {
    let (pods, namespace, replicas) = (cx.cluster.pods(), fleet.pod.namespace(), fleet.replicas());
    for budget in cx.cluster.all::<PodDisruptionBudget>(namespace) {
        let Some(selector) = &budget.spec.selector else { continue };
        cx.spend(selector.weight())?;
        if !selector.matches(fleet.pod.labels()) || budget.evictions_allowed(replicas) != Some(0) {
            continue;
        }
        // Other workloads under the same budget can make up the numbers.
        let covered = cx.pods_matching(namespace, selector)?;
        let others = covered.into_iter().filter(|id| fleet.own.get(*id).is_none());
        let others: u64 = others.map(|id| pods.group(id).staying()).sum();
        if budget.evictions_allowed(replicas + others) != Some(0) {
            continue;
        }
        found.push(Finding::advice(Check::Replicas, move || {
            let rule = budget.rule();
            format!(
                "PodDisruptionBudget {} ({rule}) allows no eviction at {}, so a drain of their \
                 nodes would never end. Give the budget maxUnavailable: 1 instead.",
                budget.metadata.name,
                counted(replicas, "replica")
            )
        }));
    }
    Ok(())
}
