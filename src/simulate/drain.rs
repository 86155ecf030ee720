//! The pods that changed nodes lose, and the Pending ones, each given the first node that takes it.

use std::cmp::Reverse;

use super::{Outcome, Simulation, audit, budgets, request};
use crate::cluster::{Cluster, Key};
use crate::engine::Change;
use crate::kinds::object::Object;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::model::footprint::Footprint;
use crate::model::pod::{Condition, Pod, PodStatus};
use crate::model::resources::{CPU, MEMORY};
use crate::model::taint::{Effect, Taint};
use crate::schedule::eligibility::Eligible;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::today::Today;
use crate::schedule::{self, PodInfo};

/// A pod that seeks another can be placed only after it, so the unplaced get further turns.
const TURNS: usize = 4;

/// Why a pod needs a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Pending,
    Drained,
    /// By a `NoExecute` taint, which asks no PodDisruptionBudget.
    Evicted,
    /// It may stay, but its successor cannot come back to the same place.
    Restarted,
}

#[derive(Clone)]
pub struct Move {
    pub cause: Cause,
    /// On its new node, if it found one.
    pub pod: Object,
    pub is_stranded: bool,
}

impl Simulation<'_> {
    /// Call it once the nodes have been changed.
    pub(super) fn move_pods(&mut self) {
        let observed = self.observed;
        let mut waiting = Vec::new();
        for (key, object) in &observed.whole {
            let Body::Pod(pod) = &object.body else { continue };
            let is_replaced = !(pod.is_mirror()
                || pod.metadata.is_daemon()
                || pod.metadata.is_being_deleted()
                || pod.status.is_finished());
            match self.cause(pod) {
                Some(cause) if is_replaced => waiting.push((key, cause, pod.clone())),
                Some(Cause::Drained) => self.remove_pod_for_good(key),
                _ => {}
            }
        }
        for (key, cause, pod) in &mut waiting {
            let refusal = Condition {
                name: "PodScheduled".into(),
                status: "False".into(),
                ..Condition::default()
            };
            let conditions = [refusal].into_iter().collect();
            pod.spec.node_name = Text::default();
            pod.status = PodStatus { conditions, ..PodStatus::default() };
            self.store_pod(key, *cause, pod.clone());
        }

        // Nodes are added before others are drained, so the Pending pods get them first.
        // Small pods fit into the gaps that large ones leave, and not the other way round.
        waiting.sort_by_cached_key(|(_, cause, pod)| {
            let requests = Footprint::of(pod).total.requests;
            (*cause != Cause::Pending, Reverse([CPU, MEMORY].map(|name| requests.amount(name))))
        });
        for _ in 0..TURNS {
            let before = waiting.len();
            waiting.retain(|(key, cause, pod)| {
                let Some(node) = self.node_for(pod) else { return true };
                let mut pod = pod.clone();
                (pod.spec.node_name, pod.status) = (node, PodStatus::default());
                self.store_pod(key, *cause, pod);
                false
            });
            if waiting.len() == before {
                break;
            }
        }
    }

    fn cause(&self, pod: &Pod) -> Option<Cause> {
        let (name, before) = (&pod.spec.node_name, &self.observed.cluster);
        if name.is_empty() {
            let cx = self.context();
            let is_waiting = schedule::is_scheduled(&cx, &PodInfo::new(&cx, pod.clone()));
            return is_waiting.then_some(Cause::Pending);
        } else if self.removed.contains(name) {
            return Some(Cause::Drained);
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
            return Some(Cause::Evicted);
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
        (changes_domain || is_barred()).then_some(Cause::Restarted)
    }

    /// The PodDisruptionBudgets that would hold the drain up.
    pub(super) fn blocking_budgets(&self, before: &Cluster) -> Vec<Outcome> {
        let drained = self.moved.iter().filter(|(_, it)| it.cause == Cause::Drained);
        let evictions = drained.filter_map(|(key, it)| match &self.observed.whole.get(key)?.body {
            Body::Pod(pod) => Some((&**pod, it.is_stranded)),
            _ => None,
        });
        let outcomes = budgets::covering(before, evictions).into_iter().map(|(key, budget)| {
            let decision = self.engine().decide(&request(&key, Change::Drain(budget.into())));
            Outcome { key, is_update: false, decision }
        });
        outcomes.filter(|outcome| !outcome.is_clean()).collect()
    }

    fn node_for(&self, pod: &Pod) -> Option<Text> {
        let cx = self.context();
        let mut pod = pod.clone();
        pod.spec.apply_api_defaults();
        let pod = PodInfo::new(&cx, pod);
        let eligible = Eligible::of(&cx, &pod).ok()?;
        let node = Today::of(&cx, &pod, &eligible, Neighbours::ALL).ok()?.first_node(&eligible)?;
        Some(self.view.nodes().name(node).clone())
    }

    fn store_pod(&mut self, key: &Key, cause: Cause, pod: Box<Pod>) {
        let is_stranded = pod.spec.node_name.is_empty();
        let pod = Object { kind: Kind::Pod, body: Body::Pod(pod) };
        self.view.apply(pod.clone().into());
        self.moved.insert(key.clone(), Move { cause, pod, is_stranded });
    }

    pub(super) fn remove_pod_for_good(&mut self, key: &Key) {
        self.view.delete(key);
        self.gone.insert(key.clone());
    }
}
