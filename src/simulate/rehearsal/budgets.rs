//! The PodDisruptionBudgets that hold a drain up.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Rehearsal, Stage, TrackedPod};
use crate::checks::drain::BlockingBudget;
use crate::cluster::Key;
use crate::kinds::Kind;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::schedule::Budgeted;
use crate::schedule::disruption::{BudgetStatus, Deadlock};

impl Rehearsal<'_> {
    pub fn blocking_budgets(&self) -> Budgeted<BTreeMap<Key, BlockingBudget>> {
        let (cx, mut blocking) = (&self.context(), BTreeMap::new());
        for pod in self.displaced.iter().filter(|pod| pod.stage == Stage::Evict) {
            let Key { namespace, name, .. } = &pod.key;
            let state = self.view.pods().locate(namespace, name).map(|(.., state)| state);
            let budgets = self.view.all::<PodDisruptionBudget>(namespace);
            for budget in budgets.filter(|budget| budget.covers(&pod.shape.labels)) {
                let is_its_own = |it: &&TrackedPod| {
                    it.key.namespace == *namespace && budget.covers(&it.shape.labels)
                };
                let stranded = self.displaced.iter().filter(|it| it.is_stranded());
                let key = Key::new(Kind::PodDisruptionBudget, namespace, &budget.metadata.name);
                let entry = match blocking.entry(key) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(BlockingBudget {
                        budget: budget.clone(),
                        status: BudgetStatus::of(cx, namespace, budget)?,
                        deadlock: None,
                        blocked: 0,
                        unready: 0,
                        stranded: stranded.filter(is_its_own).count() as u64,
                        fixes: Vec::new(),
                    }),
                };
                if entry.deadlock.is_none() {
                    entry.deadlock = Deadlock::of(cx, budget, &pod.shape)?;
                }
                entry.blocked += 1;
                entry.unready += u64::from(state.is_some_and(|state| state.unready));
            }
        }
        Ok(blocking)
    }
}
