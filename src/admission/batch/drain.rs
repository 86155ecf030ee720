//! The cluster without some of its nodes, and their pods moved to the others.

use std::cmp::Reverse;

use super::budgets::{self, Eviction};
use super::{Batch, Outcome};
use crate::checks::placement::eligibility::Eligible;
use crate::checks::placement::neighbours::Neighbours;
use crate::checks::placement::today::Today;
use crate::checks::{Context, PodInfo};
use crate::cluster::Key;
use crate::kinds::object::Object;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::model::footprint::Footprint;
use crate::model::pod::{Pod, PodStatus};
use crate::model::resources::{CPU, MEMORY};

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

impl Batch<'_> {
    /// Whether this is a pod on a drained node, or on one that has not been seen yet.
    pub(super) fn may_be_drained(&self, object: &Object) -> bool {
        let Body::Pod(pod) = &object.body else { return false };
        let node = &pod.spec.node_name;
        !self.question.without_nodes.is_empty()
            && !node.is_empty()
            && (self.drained_nodes.contains(node)
                || !self.cluster.holds(&Key::new(Kind::Node, "", node)))
    }

    /// Removes the nodes, and gives each of their pods the first other node that takes it.
    pub fn drain(&mut self) -> Drain {
        let mut evictions = self.evictions();
        let guards = budgets::guarding(&self.cluster, &evictions);
        for name in &self.drained_nodes {
            self.cluster.delete(&Key::new(Kind::Node, "", name));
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
        self.evicted = evictions.iter().map(|eviction| eviction.key.clone()).collect();
        self.stranded = waiting.iter().map(|eviction| eviction.key.clone()).collect();

        Drain {
            nodes: self.drained_nodes.iter().cloned().collect(),
            evicted: evictions.len(),
            stranded: self.stranded.len(),
            budgets: guards.iter().filter_map(|guard| guard.outcome(&self.stranded)).collect(),
        }
    }

    /// The pods that a drain evicts. The rest of what is on those nodes goes with them.
    fn evictions(&mut self) -> Vec<Eviction> {
        let mut evictions = Vec::new();
        self.whole.retain(|key, object| {
            let Body::Pod(pod) = &object.body else { return true };
            if !self.drained_nodes.contains(&pod.spec.node_name) {
                return true;
            }
            let moves = !(pod.is_mirror()
                || pod.metadata.is_daemon()
                || pod.metadata.is_being_deleted()
                || pod.status.is_finished());
            match moves {
                true => evictions.push(Eviction { key: key.clone(), pod: pod.clone() }),
                false => self.cluster.delete(key),
            }
            moves
        });
        evictions
    }

    fn reschedule(&mut self, Eviction { key, pod }: &Eviction) -> bool {
        let Some(node) = self.node_for(pod) else { return false };
        let mut pod = pod.clone();
        pod.spec.node_name = node;
        self.store_pod(key, pod);
        true
    }

    fn node_for(&self, pod: &Pod) -> Option<Text> {
        let cx = Context::new(&self.cluster, self.config, self.judge().now);
        let mut pod = pod.clone();
        pod.spec.apply_api_defaults();
        let pod = PodInfo::new(&cx, pod);
        let eligible = Eligible::of(&cx, &pod).ok()?;
        let node = Today::of(&cx, &pod, &eligible, Neighbours::ALL).ok()?.first_node(&eligible)?;
        Some(self.cluster.nodes().name(node).clone())
    }

    fn store_pod(&mut self, key: &Key, pod: Box<Pod>) {
        let object = Object { kind: Kind::Pod, body: Body::Pod(pod) };
        self.whole.insert(key.clone(), object.clone());
        self.cluster.apply(object.into());
    }
}
