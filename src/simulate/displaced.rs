//! The pods that changed nodes lose, and the Pending ones, each with where it ends.

use itertools::Itertools;

use super::rehearsal::{Rehearsal, Stage};
use super::{Outcome, Simulation, WhatIf, audit, request};
use crate::checks::prelude::*;
use crate::engine::Change;
use crate::kinds::Body;
use crate::kinds::object::Object;
use crate::model::pod::{Condition, PodStatus};
use crate::schedule;

/// Why a pod needs a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Displacement {
    Pending,
    Drained,
    /// By a `NoExecute` taint, which asks no PodDisruptionBudget.
    Tainted,
    /// It may stay, but its successor cannot come back to the same place.
    Restarted,
}

#[derive(Clone)]
pub struct Displaced {
    pub why: Displacement,
    /// On its new node, if it found one.
    pub pod: Object,
    pub is_stranded: bool,
}

impl Simulation<'_> {
    /// The pods that need another node, once the nodes have been changed. Those that nothing makes
    /// again go with a removed node.
    pub(super) fn displace_pods(&mut self) {
        let observed = self.observed;
        for (key, object) in observed.whole.of_kind(Kind::Pod) {
            let Body::Pod(pod) = &object.body else { continue };
            let is_replaced = !(pod.is_mirror()
                || pod.metadata.is_daemon()
                || pod.metadata.is_being_deleted()
                || pod.status.is_finished());
            match self.displacement(pod) {
                Some(why) if is_replaced => {
                    self.displaced.insert(
                        key.clone(),
                        Displaced { why, pod: object.clone(), is_stranded: false },
                    );
                    if why == Displacement::Pending {
                        self.settle(key);
                    }
                }
                Some(Displacement::Drained) => self.remove_pod_for_good(key),
                _ => {}
            }
        }
    }

    fn displacement(&self, pod: &Pod) -> Option<Displacement> {
        let (name, before) = (&pod.spec.node_name, &self.observed.cluster);
        if name.is_empty() {
            let is_waiting = schedule::is_scheduled(self.config, &pod.spec);
            return is_waiting.then_some(Displacement::Pending);
        } else if self.removed.contains(name) {
            return Some(Displacement::Drained);
        }
        let (old, new) = (before.nodes(), self.view.nodes());
        let (was, is) = (old.find(name)?, new.find(name)?);
        let evicts = |taint: &Taint| {
            let mut lasting =
                pod.spec.tolerations.iter().filter(|it| it.toleration_seconds.is_none());
            taint.effect == Effect::NoExecute
                && !old.taints_of(was).contains(taint)
                && !lasting.any(|toleration| toleration.tolerates(taint))
        };
        if new.taints_of(is).iter().any(evicts) {
            return Some(Displacement::Tainted);
        }
        let is_unchanged =
            old.taints_of(was) == new.taints_of(is) && old.labels(was).eq(new.labels(is));
        if is_unchanged || audit::owner(pod).is_none() {
            return None;
        }
        let apart = pod.spec.required_anti_affinity().iter().map(|term| &term.topology_key);
        let changes_domain = pod
            .spec
            .needed_keys()
            .chain(apart)
            .any(|key| old.label(was, key) != new.label(is, key));
        let is_barred =
            || !self.suited(&self.view, pod).contains(is) && self.suited(before, pod).contains(was);
        (changes_domain || is_barred()).then_some(Displacement::Restarted)
    }

    /// Drains and removes the nodes that go, and finds a node for each displaced pod.
    pub(super) fn move_pods(&mut self, what_if: &mut WhatIf) {
        let mut rehearsal =
            Rehearsal::new(self.view.clone(), self.config, &self.observed.named_pods);
        rehearsal.replaces_bare_pods = true;
        rehearsal.load = self.displaced.len() as u64;
        let nodes = self.displaced.values().filter_map(|it| match &it.pod.body {
            Body::Pod(pod) => Some(&pod.spec.node_name),
            _ => None,
        });
        let mut restarted = Vec::new();
        for pod in nodes.unique().flat_map(|node| rehearsal.movable_on(node)).collect_vec() {
            match self.displaced.get(&pod.key).map(|it| it.why) {
                Some(Displacement::Drained) => rehearsal.displaced.push(pod.evicted()),
                Some(Displacement::Pending | Displacement::Tainted) => {
                    rehearsal.displaced.push(pod)
                }
                Some(Displacement::Restarted) => restarted.push(pod),
                None => {}
            }
        }
        rehearsal.settle();
        what_if.budgets = self.judge_budgets(&rehearsal);

        // What a budget has kept goes with its node, and a spread may now let a stranded pod through.
        let kept = rehearsal.displaced.iter_mut().filter(|pod| pod.stage == Stage::Evict);
        kept.for_each(|pod| pod.stage = Stage::Delete);
        self.removed.iter().for_each(|name| rehearsal.view.delete(&Key::new(Kind::Node, "", name)));
        rehearsal.settle();
        self.removed.iter().for_each(|name| rehearsal.delete_node(name));
        (what_if.short, what_if.preempted) = (rehearsal.short(), rehearsal.tally.preempted.clone());

        rehearsal.displaced = restarted;
        rehearsal.settle();
        self.view = rehearsal.view;
        self.displaced.keys().cloned().collect_vec().iter().for_each(|key| self.settle(key));
    }

    /// Those that hold the drain up, with the fixes that `podfit drain` would give.
    fn judge_budgets(&self, rehearsal: &Rehearsal) -> Vec<Outcome> {
        let blocking = rehearsal.blocking_budgets().unwrap_or_default();
        if blocking.is_empty() {
            return Vec::new();
        }
        let cures = self.maintenance().cures_for_drain(self.removed.iter().cloned().collect());
        let outcomes = blocking.into_iter().map(|(key, mut budget)| {
            let owner = cures.iter().any(|it| it.budget.as_ref() == Some(&key)).then_some(&key);
            let own = cures.iter().filter(|cure| cure.budget.as_ref() == owner);
            budget.fixes = own.map(|cure| cure.text.clone()).collect();
            let decision = self.engine().decide(&request(&key, Change::Drain(budget.into())));
            Outcome::new(key, false, decision)
        });
        outcomes.collect()
    }

    /// Gives the whole pod the place that it has in the view.
    fn settle(&mut self, key: &Key) {
        let Some(Displaced { pod: object, is_stranded, .. }) = self.displaced.get_mut(key) else {
            return;
        };
        let Body::Pod(pod) = &mut object.body else { return };
        let place = self.view.pods().locate(&key.namespace, &key.name).map(|(_, node, _)| node);
        *is_stranded = place.flatten().is_none();
        (pod.spec.node_name, pod.status) = match place {
            Some(Some(node)) => (self.view.nodes().name(node).clone(), PodStatus::default()),
            Some(None) => (Text::default(), unschedulable()),
            None => return self.remove_pod_for_good(key),
        };
        self.view.apply(object.clone().into());
    }

    pub(super) fn remove_pod_for_good(&mut self, key: &Key) {
        self.view.delete(key);
        self.gone.insert(key.clone());
    }
}

fn unschedulable() -> PodStatus {
    let refusal =
        Condition { name: "PodScheduled".into(), status: "False".into(), ..Condition::default() };
    PodStatus { conditions: [refusal].into_iter().collect(), ..PodStatus::default() }
}
