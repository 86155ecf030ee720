//! The PodDisruptionBudgets that a drain has to get past.

use std::collections::BTreeMap;
use std::convert::Infallible;

use crate::checks::drain::BudgetInDrain;
use crate::cluster::{Cluster, Key};
use crate::kinds::Kind;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::model::pod::Pod;

/// Each budget that covers an evicted pod, which comes with whether it is stranded.
/// `cluster` is as it was before the drain.
pub fn covering<'a>(
    cluster: &Cluster,
    evictions: impl Iterator<Item = (&'a Pod, bool)>,
) -> BTreeMap<Key, BudgetInDrain> {
    let mut all = BTreeMap::new();
    // Evicting a pod that is not ready takes nothing from a budget.
    for (pod, is_stranded) in evictions.filter(|(pod, _)| !pod.status.is_unready()) {
        let namespace = &pod.metadata.namespace;
        let covers = |budget: &&PodDisruptionBudget| {
            budget.spec.selector.as_ref().is_some_and(|pods| pods.matches(&pod.metadata.labels))
        };
        let covering: Vec<_> =
            cluster.all::<PodDisruptionBudget>(namespace).filter(covers).collect();
        for budget in &covering {
            let name = &budget.metadata.name;
            let entry = all.entry(Key::new(Kind::PodDisruptionBudget, namespace, name));
            let drain = entry.or_insert_with(|| before_drain(cluster, namespace, budget));
            drain.evicted += 1;
            drain.stranded += u64::from(is_stranded);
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
        let Ok(groups) =
            cluster.pods().matching::<Infallible>(Some(namespace), selector, |_| Ok(()));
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
