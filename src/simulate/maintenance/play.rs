//! The steps of each operation.

use std::collections::BTreeMap;
use std::sync::Arc;

use smol_str::format_smolstr;

use super::growth::Growth;
use super::remedies::{Obstacles, Remedies};
use super::{Impact, Maintenance, Operation, Target, cause};
use crate::cluster::{Key, State};
use crate::kinds::Kind;
use crate::kinds::csi_driver::CSIDriver;
use crate::kinds::node::Node;
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::model::Text;
use crate::model::affinity::NodePolicy;
use crate::model::label_keys::UNCHOSEN;
use crate::model::taint::{Effect, Taint};
use crate::model::volume::AccessModes;
use crate::simulate::rehearsal::{Hold, Rehearsal, Short, Stage, TrackedPod};

/// Words are found for no more of one outcome's workloads.
const MAX_CAUSES: usize = 50;

pub(super) struct Play<'p, 'a> {
    pub site: &'p mut Maintenance<'a>,
    pub operation: Operation,
    pub target: &'p Target,
    pub remedies: &'p Remedies,
    pub growth: Growth,
    impact: Impact,
    /// Each workload at its lowest.
    short: BTreeMap<Key, Short>,
    obstacles: Obstacles,
}

impl<'p, 'a> Play<'p, 'a> {
    /// Leaves the cluster as it was.
    pub fn run(
        site: &'p mut Maintenance<'a>,
        operation: Operation,
        target: &'p Target,
        remedies: &'p Remedies,
    ) -> (Impact, Obstacles) {
        let mark = site.rehearsal.mark();
        remedies.apply(&mut site.rehearsal);
        let mut play = Play {
            site,
            operation,
            target,
            remedies,
            growth: Growth::default(),
            impact: Impact::default(),
            short: BTreeMap::new(),
            obstacles: Obstacles::default(),
        };
        play.steps();
        play.take_stock();
        let result = play.result();
        site.rehearsal.revert(mark);
        result
    }

    pub fn rehearsal(&mut self) -> &mut Rehearsal<'a> {
        &mut self.site.rehearsal
    }

    fn steps(&mut self) {
        let (operation, nodes) = (self.operation, &self.target.nodes);
        // New nodes draw the pods that were Pending anyway.
        if matches!(operation, Operation::Replace(_)) || self.remedies.adds_nodes {
            self.site.rehearsal.displaced = self.site.rehearsal.pending();
        }
        let at_once = match operation {
            Operation::Outage => return self.lose(nodes),
            Operation::Drain => nodes.len(),
            Operation::Replace(at_once) | Operation::InPlace(at_once) => at_once,
        };
        for group in nodes.chunks(at_once.max(1)) {
            if let Operation::Replace(_) = operation {
                group.iter().for_each(|node| drop(self.add_copy(node)));
                self.rehearsal().settle();
            }
            self.drain(group);
            if self.rehearsal().hangs() || operation == Operation::Drain {
                return;
            } else if let Operation::InPlace(_) = operation {
                self.take_stock();
                group.iter().for_each(|node| self.site.edit_node(node, |_| {}));
            } else {
                group.iter().for_each(|node| self.rehearsal().delete_node(node));
            }
            self.settle_and_grow();
        }
    }

    fn drain(&mut self, nodes: &[Text]) {
        for node in nodes {
            self.site.edit_node(node, Node::cordon);
            for pod in self.rehearsal().movable_on(node) {
                self.displace(pod.evicted());
            }
        }
        self.settle_and_grow();
    }

    /// The pods stay where they are as Terminating, since no kubelet confirms their end.
    fn lose(&mut self, nodes: &[Text]) {
        let mut lost = Vec::new();
        for node in nodes {
            self.site.edit_node(node, Node::make_unreachable);
            lost.extend(self.rehearsal().movable_on(node));
        }
        for pod in &lost {
            let stays = self.hold(pod);
            if stays.is_none() && self.remedies.is_out_of_service {
                self.rehearsal().editing(&pod.key).delete(&pod.key);
            } else {
                let state = State { terminating: true, ..State::default() };
                self.rehearsal().store_pod(pod, &pod.from, state);
            }
            if stays != Some(Hold::ToleratesOutage) {
                self.rehearsal().charge(&pod.shape, -1);
            }
            if self.rehearsal().is_made_again(pod) {
                let name = format_smolstr!("{}-{UNCHOSEN}", pod.key.name);
                let successor = TrackedPod { key: Key { name, ..pod.key.clone() }, ..pod.clone() };
                self.rehearsal().count(&pod.workload, -1);
                self.displace(successor.at(stays.map_or(Stage::Create, Stage::Stuck)));
            }
        }
        let rehearsal = &self.site.rehearsal;
        let is_down = |key: &&Key| key.kind != Kind::Job && rehearsal.has_no_running_pod(key);
        self.impact.interrupted = rehearsal.hit_workloads().filter(is_down).cloned().collect();
        self.settle_and_grow();
    }

    /// What keeps a pod on a lost node from being replaced.
    fn hold(&self, pod @ TrackedPod { shape, .. }: &TrackedPod) -> Option<Hold> {
        let view = &self.site.rehearsal.view;
        let mut lasting = shape.tolerations.iter().filter(|it| it.toleration_seconds.is_none());
        let is_attached = |claim: &Text| {
            let claim = view.get::<PersistentVolumeClaim>(&shape.namespace, claim);
            claim.and_then(|claim| view.volumes().get(&claim.volume_name)).is_some_and(|volume| {
                volume.modes == AccessModes::ONE_NODE
                    && view.get::<CSIDriver>("", &volume.driver).is_some_and(CSIDriver::attaches)
            })
        };
        if self.site.rehearsal.is_pinned(pod) {
            Some(Hold::Pinned)
        } else if self.remedies.is_out_of_service {
            None
        } else if lasting.any(|it| it.tolerates(&Taint::unreachable(Effect::NoExecute))) {
            Some(Hold::ToleratesOutage)
        } else if pod.workload.kind == Kind::StatefulSet {
            Some(Hold::Terminating)
        } else {
            shape.claims().any(is_attached).then_some(Hold::Attached)
        }
    }

    fn displace(&mut self, mut pod: TrackedPod) {
        if self.remedies.honor_taints.contains(&pod.workload) {
            for spread in Arc::make_mut(&mut pod.rules).spec.topology_spread_constraints.iter_mut()
            {
                spread.node_taints_policy = Some(NodePolicy::Honor);
            }
        }
        self.rehearsal().displaced.push(pod);
    }

    /// Records what is wrong at this moment, before a next step changes it.
    fn take_stock(&mut self) {
        let rehearsal = &self.site.rehearsal;
        let mut short = rehearsal.short();
        short.retain(|now| self.short.get(&now.key).is_none_or(|it| now.running < it.running));
        short.sort_by_key(Short::rank);
        if self.remedies.is_explaining {
            for short in short.iter_mut().take(MAX_CAUSES) {
                short.cause = cause::of_shortage(rehearsal, &short.key);
            }
            self.obstacles.note_pods(rehearsal);
        }
        self.short.extend(short.into_iter().map(|short| (short.key.clone(), short)));
    }

    fn result(self) -> (Impact, Obstacles) {
        let Self { site, target, growth, mut impact, short, mut obstacles, .. } = self;
        let rehearsal = &site.rehearsal;
        obstacles.budgets = rehearsal.blocking_budgets().unwrap_or_default();
        let budgets = obstacles.budgets.iter();
        impact.budgets = budgets.map(|(key, it)| (key.clone(), Some(it.cause()))).collect();
        if target.nodes.len() > 1 {
            let kept = rehearsal.displaced.iter().filter(|pod| pod.stage == Stage::Evict);
            impact.hangs_at = kept.map(|pod| pod.from.clone()).collect();
        }
        impact.interrupted.retain(|key| short.get(key).is_none_or(|it| it.running > 0));
        impact.short = short.into_values().collect();
        impact.short.sort_by_key(Short::rank);
        impact.preempted = rehearsal.tally.preempted.clone();
        impact.depends_on_order = impact.fails() && rehearsal.tally.depends_on_order;
        (impact.autoscaled, obstacles.added_by_hand) = (growth.autoscaled, growth.by_hand);
        (impact, obstacles)
    }
}
