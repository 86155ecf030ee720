//! The PodDisruptionBudgets that hold a drain up.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Rehearsal, Stage};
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
            for budget in self.view.budgets_covering(&pod.shape) {
                let key = key_of(budget);
                let entry = match blocking.entry(key) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(BlockingBudget {
                        budget: budget.clone(),
                        status: BudgetStatus::of(cx, namespace, budget)?,
                        deadlock: None,
                        blocked: 0,
                        unready: 0,
                        stranded: 0,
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
        for pod in self.displaced.iter().filter(|pod| pod.is_stranded()) {
            for budget in self.view.budgets_covering(&pod.shape) {
                blocking.entry(key_of(budget)).and_modify(|it| it.stranded += 1);
            }
        }
        Ok(blocking)
    }
}

fn key_of(PodDisruptionBudget { metadata, .. }: &PodDisruptionBudget) -> Key {
    Key::new(Kind::PodDisruptionBudget, &metadata.namespace, &metadata.name)
}
