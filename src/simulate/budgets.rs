//! The PodDisruptionBudgets that a drain has to get past.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use super::drain::Eviction;
use crate::checks::drain::BudgetInDrain;
use crate::cluster::{Cluster, Key};
use crate::kinds::Kind;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;

/// Each budget that covers an evicted pod. `cluster` is as it was before the drain.
pub fn covering(
    cluster: &Cluster,
    evictions: &[Eviction],
    stranded: &BTreeSet<Key>,
) -> BTreeMap<Key, BudgetInDrain> {
    let mut all = BTreeMap::new();
    // Evicting a pod that is not ready takes nothing from a budget.
    for Eviction { key, pod } in
        evictions.iter().filter(|eviction| !eviction.pod.status.is_unready())
    {
        let covers = |budget: &&PodDisruptionBudget| {
            budget.spec.selector.as_ref().is_some_and(|pods| pods.matches(&pod.metadata.labels))
        };
        let covering: Vec<_> =
            cluster.all::<PodDisruptionBudget>(&key.namespace).filter(covers).collect();
        for budget in &covering {
            let name = &budget.metadata.name;
            let entry = all.entry(Key::new(Kind::PodDisruptionBudget, &key.namespace, name));
            let drain = entry.or_insert_with(|| before_drain(cluster, &key.namespace, budget));
            drain.evicted += 1;
            drain.stranded += u64::from(stranded.contains(key));
            let rival =
                covering.iter().map(|other| &other.metadata.name).find(|other| *other != name);
            drain.rival = drain.rival.take().or(rival.cloned());
        }
    }
    all
}

fn before_drain(cluster: &Cluster, namespace: &str, budget: &PodDisruptionBudget) -> BudgetInDrain {
    let mut drain = BudgetInDrain { budget: budget.clone(), ..BudgetInDrain::default() };
    if let Some(selector) = &budget.spec.selector {
        let Ok(groups) = cluster.pods().matching::<Infallible>(namespace, selector, |_| Ok(()));
        for group in groups.into_iter().map(|id| cluster.pods().group(id)) {
            drain.pods += group.staying();
            drain.unready += group
                .placed
                .iter()
                .map(|on| on.unready)
                .chain([group.pending])
                .map(u64::from)
                .sum::<u64>();
        }
    }
    drain
}
