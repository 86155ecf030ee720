//! The cluster without some of its nodes, and their pods moved to the others.

use std::cmp::Reverse;

use super::{Observed, Outcome, Simulation, budgets, request};
use crate::cluster::{Key, View};
use crate::engine::Change;
use crate::kinds::object::Object;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::model::footprint::Footprint;
use crate::model::pod::{Condition, Pod, PodStatus};
use crate::model::resources::{CPU, MEMORY};
use crate::schedule::eligibility::Eligible;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::today::Today;
use crate::schedule::{Context, PodInfo};

/// A pod that seeks another can be placed only after it, so the unplaced get further turns.
const TURNS: usize = 4;

#[derive(Default)]
pub struct Drain {
    pub nodes: Vec<Text>,
    pub evicted: usize,
    /// How many of the evicted pods found no other node.
    pub stranded: usize,
    /// The PodDisruptionBudgets that would hold the drain up.
    pub budgets: Vec<Outcome>,
}

#[derive(Clone)]
pub struct Eviction {
    pub key: Key,
    pub pod: Box<Pod>,
}

impl Observed {
    /// Whether this is a pod on a drained node, or on one that has not been seen yet.
    pub(super) fn may_be_drained(&self, object: &Object) -> bool {
        let Body::Pod(pod) = &object.body else { return false };
        let node = &pod.spec.node_name;
        !self.question.without_nodes.is_empty()
            && !node.is_empty()
            && (self.drained_nodes.contains(node)
                || !self.cluster.holds(&Key::new(Kind::Node, "", node)))
    }
}

impl Simulation<'_> {
    /// Removes the nodes, and gives each of their pods the first other node that takes it.
    pub fn drain(&mut self) -> Drain {
        let (before, originals) = (View::over(&self.view), self.evictions());
        let mut evictions = originals.clone();
        for name in &self.observed.drained_nodes {
            self.view.delete(&Key::new(Kind::Node, "", name));
        }
        for Eviction { key, pod, .. } in &mut evictions {
            (pod.spec.node_name, pod.status) = (Text::default(), PodStatus::default());
            self.store_pod(key, pod.clone());
        }

        // Small pods fit into the gaps that large ones leave, and not the other way round.
        let mut waiting: Vec<&Eviction> = evictions.iter().collect();
        waiting.sort_by_cached_key(|eviction| {
            let requests = Footprint::of(&eviction.pod).total.requests;
            Reverse([CPU, MEMORY].map(|name| requests.amount(name)))
        });
        for _ in 0..TURNS {
            let before = waiting.len();
            waiting.retain(|eviction| !self.reschedule(eviction));
            if waiting.len() == before {
                break;
            }
        }

        for Eviction { key, pod } in &waiting {
            let mut pod = pod.clone();
            pod.status.conditions.push(Condition {
                name: "PodScheduled".into(),
                status: "False".into(),
                ..Condition::default()
            });
            self.store_pod(key, pod);
        }
        self.stranded = waiting.iter().map(|eviction| eviction.key.clone()).collect();

        let budgets = budgets::covering(&before, &originals, &self.stranded).into_iter().map(
            |(key, budget)| {
                let decision = self.engine().decide(&request(&key, Change::Drain(budget.into())));
                Outcome { key, is_update: false, decision }
            },
        );
        Drain {
            nodes: self.observed.drained_nodes.iter().cloned().collect(),
            evicted: evictions.len(),
            stranded: self.stranded.len(),
            budgets: budgets.filter(|outcome| !outcome.is_clean()).collect(),
        }
    }

    /// The pods that a drain evicts. The rest of what is on those nodes goes with them.
    fn evictions(&mut self) -> Vec<Eviction> {
        let mut evictions = Vec::new();
        for (key, object) in &self.observed.whole {
            match &object.body {
                Body::Pod(pod) if self.observed.drained_nodes.contains(&pod.spec.node_name) => {
                    match pod.is_mirror()
                        || pod.metadata.is_daemon()
                        || pod.metadata.is_being_deleted()
                        || pod.status.is_finished()
                    {
                        true => self.view.delete(key),
                        false => evictions.push(Eviction { key: key.clone(), pod: pod.clone() }),
                    }
                }
                _ => {}
            }
        }
        evictions
    }

    pub(super) fn is_gone(&self, key: &Key) -> bool {
        matches!(self.observed.whole.get(key), Some(Object { body: Body::Pod(pod), .. }) if self.observed.drained_nodes.contains(&pod.spec.node_name))
    }

    fn reschedule(&mut self, Eviction { key, pod }: &Eviction) -> bool {
        let Some(node) = self.node_for(pod) else { return false };
        let mut pod = pod.clone();
        pod.spec.node_name = node;
        self.store_pod(key, pod);
        true
    }

    fn node_for(&self, pod: &Pod) -> Option<Text> {
        let cx = Context::new(&self.view, self.config, self.engine().now);
        let mut pod = pod.clone();
        pod.spec.apply_api_defaults();
        let pod = PodInfo::new(&cx, pod);
        let eligible = Eligible::of(&cx, &pod).ok()?;
        let node = Today::of(&cx, &pod, &eligible, Neighbours::ALL).ok()?.first_node(&eligible)?;
        Some(self.view.nodes().name(node).clone())
    }

    fn store_pod(&mut self, key: &Key, pod: Box<Pod>) {
        let object = Object { kind: Kind::Pod, body: Body::Pod(pod) };
        self.evicted.insert(key.clone(), object.clone());
        self.view.apply(object.into());
    }
}
