//! Which PodDisruptionBudgets would hold a drain up.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use super::Outcome;
use crate::admission::{Decision, Note};
use crate::checks::{Check, Verdict};
use crate::cluster::{Cluster, Key};
use crate::kinds::Kind;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::model::Text;
use crate::model::pod::Pod;
use crate::model::prose::counted;

pub struct Eviction {
    pub key: Key,
    pub pod: Box<Pod>,
}

/// A budget that covers some evicted pods, as it stands before the drain.
pub struct Guard {
    key: Key,
    budget: PodDisruptionBudget,
    evicted: Vec<Key>,
    pods: u64,
    unready: u64,
    /// Another budget that covers one of the same evicted pods.
    rival: Option<Text>,
}

pub fn guarding(cluster: &Cluster, evictions: &[Eviction]) -> Vec<Guard> {
    let mut guards = BTreeMap::new();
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
            let guard = guards
                .entry((&key.namespace, name))
                .or_insert_with(|| Guard::new(cluster, &key.namespace, budget));
            guard.evicted.push(key.clone());
            let rival = covering.iter().map(|other| &other.metadata.name).find(|n| *n != name);
            guard.rival = guard.rival.take().or(rival.cloned());
        }
    }
    guards.into_values().collect()
}

impl Guard {
    fn new(cluster: &Cluster, namespace: &str, budget: &PodDisruptionBudget) -> Self {
        let (mut pods, mut unready) = (0, 0);
        if let Some(selector) = &budget.spec.selector {
            let Ok(groups) = cluster.pods().matching::<Infallible>(namespace, selector, |_| Ok(()));
            for group in groups.into_iter().map(|id| cluster.pods().group(id)) {
                pods += group.staying();
                unready += u64::from(group.pending);
                unready += group.placed.iter().map(|on| u64::from(on.unready)).sum::<u64>();
            }
        }
        let key = Key::new(Kind::PodDisruptionBudget, namespace, &budget.metadata.name);
        Self { key, budget: budget.clone(), evicted: Vec::new(), pods, unready, rival: None }
    }

    /// `None` if the budget lets the drain through. `stranded` pods have no node to go to.
    pub fn outcome(&self, stranded: &BTreeSet<Key>) -> Option<Outcome> {
        let allowed = self.budget.evictions_allowed(self.pods)?;
        let stranded = self.evicted.iter().filter(|pod| stranded.contains(pod)).count() as u64;
        let (rule, pods) = (self.budget.rule(), counted(self.pods, "pod"));
        let lets = format!("{rule} lets {allowed} of its {pods} be down");

        let (verdict, why) = if let Some(rival) = &self.rival {
            let why = format!(
                "the budget {rival} covers the same pods, and Kubernetes evicts no pod that has \
                 two. Remove one of them."
            );
            (Verdict::Never, why)
        } else if allowed == 0 {
            let evicted = self.evicted.len();
            let why =
                format!("{lets}, and {evicted} must move. Give it maxUnavailable: 1 instead.");
            (Verdict::Never, why)
        } else if self.unready >= allowed {
            (
                Verdict::Waits,
                format!("{lets}, with {} down already. Repair those first.", self.unready),
            )
        } else if self.unready + stranded > allowed {
            let why = format!("{lets}, and {stranded} would find no other node. Add nodes first.");
            (Verdict::Waits, why)
        } else {
            return None;
        };
        let note = Note {
            check: Check::Replicas,
            verdict,
            message: format!("would block the drain: {why}"),
            denies: verdict == Verdict::Never,
            would_deny: false,
        };
        let decision = Decision { verdict, notes: vec![note], ..Decision::default() };
        Some(Outcome { key: self.key.clone(), is_update: false, decision })
    }
}
