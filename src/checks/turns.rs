//! The pods that a workload's controller will create, in its order.

use foldhash::HashSet;

use super::prelude::*;
use crate::cluster::{GroupId, NodeId, NodeSet, State};
use crate::model::label_keys::REVISION_HASH;
use crate::model::map::Labelled;
use crate::schedule::OwnPods;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::one_by_one::{Sequence, Turn};
use crate::schedule::today::Today;
use crate::schedule::volumes::PodVolumes;

/// Later ones are left to the replica bound.
const MOST_TURNS: usize = 1_000;

impl<'a> Update<'a> {
    /// How many pods of the template have yet to find a node.
    pub fn missing(&self) -> u64 {
        self.replicas().saturating_sub(self.kept.placed())
    }

    pub fn replica_name(&self, ordinal: u64) -> String {
        format!("{}-{ordinal}", self.new.metadata.shown_name())
    }

    pub fn ordinals(&self) -> std::ops::Range<u64> {
        self.new.first_ordinal()..self.new.first_ordinal() + self.replicas()
    }

    /// Whether a StatefulSet's new template is for none of its pods yet.
    pub fn is_staged(&self) -> bool {
        self.old.is_some()
            && self.starts_anew
            && self.new.first_updated_ordinal() >= self.ordinals().end
    }

    /// The StatefulSet's pod of this ordinal, unless it is on its way out.
    pub fn replica(
        &self,
        cx: &Context,
        namespace: &str,
        ordinal: u64,
    ) -> Option<(GroupId, Option<NodeId>, State)> {
        let pod = cx.cluster.pods().locate(namespace, &self.replica_name(ordinal));
        pod.filter(|(group, _, state)| !state.terminating && self.own.get(*group).is_some())
    }

    /// A DaemonSet's pods, on the nodes that would take one if it came first.
    pub fn daemon_sequence(
        &self,
        cx: &Context,
        pod: &PodInfo,
        eligible: &Eligible,
    ) -> Budgeted<Sequence<'a>> {
        let leaving = self.leaving();
        let served: NodeSet =
            self.kept.groups().flat_map(|(_, placed)| placed).map(|it| it.node).collect();
        let today = Today::of(cx, pod, eligible, Neighbours::AllBut(&leaving))?;
        let nodes = today.feasible_nodes(eligible).filter(|node| !served.contains(*node));
        let turns =
            nodes.map(|node| Turn { ordinal: node.into(), node: Some(node), replaces: None });
        Ok(Sequence { turns: turns.take(MOST_TURNS).collect(), leaving, set: None })
    }

    /// The pods of an older template.
    pub fn leaving(&self) -> OwnPods {
        self.own.filtered(|group| self.kept.get(group).is_none())
    }

    pub fn sequence(&self, cx: &Context, namespace: &str) -> Budgeted<Sequence<'a>> {
        if self.kind != Kind::StatefulSet {
            let turns = (0..self.missing()).map(|ordinal| Turn { ordinal, ..Turn::default() });
            let leaving = self.leaving();
            return Ok(Sequence { turns: turns.take(MOST_TURNS).collect(), leaving, set: None });
        }
        // Without a new template, the last rollout may still be going, or a lower partition resume it.
        let wanted = self
            .old
            .map(|old| &*old.status.update_revision)
            .filter(|it| !it.is_empty() && !self.new.updates_on_delete());
        let is_outdated = |group| match self.starts_anew {
            true => self.kept.get(group).is_none(),
            false => wanted
                .zip(cx.cluster.pods().group(group).shape.labels.label(REVISION_HASH))
                .is_some_and(|(wanted, own)| wanted != own),
        };
        let (mut created, mut replaced, mut staying) = (Vec::new(), Vec::new(), HashSet::default());
        for ordinal in self.ordinals() {
            cx.spend(24)?;
            let is_updated = ordinal >= self.new.first_updated_ordinal();
            match self.replica(cx, namespace, ordinal) {
                Some((group, Some(node), _)) if is_updated && is_outdated(group) => {
                    replaced.push(Turn { ordinal, node: None, replaces: Some((group, node)) })
                }
                Some((group, Some(_), _)) => drop(staying.insert(group)),
                _ if created.len() == MOST_TURNS => break,
                // Below the partition it gets an older template, for which this one stands in.
                _ if self.missing() > 0 => created.push(Turn { ordinal, ..Turn::default() }),
                _ => {}
            }
        }
        let mut turns = created;
        turns.extend(replaced.into_iter().rev());
        staying.extend(
            turns.drain(MOST_TURNS.min(turns.len())..).filter_map(|turn| Some(turn.replaces?.0)),
        );
        let leaving = self.own.filtered(|group| !staying.contains(&group));
        Ok(Sequence { turns, leaving, set: Some(self.new) })
    }
}

impl<'a> Candidate<'a> {
    /// Whether any such pod has yet to find a node.
    pub fn needs_a_node(&self) -> bool {
        let daemons = || self.route.eligible().map_or(0, |eligible| eligible.nodes.len() as u64);
        self.update.is_none_or(|update| {
            update.kept.placed() < if self.is_daemon() { daemons() } else { update.replicas() }
        })
    }

    /// The volumes of the next pod that the controller will create.
    pub fn next_volumes(&self, cx: &Context<'a>) -> Budgeted<PodVolumes<'a>> {
        let mut volumes = PodVolumes::of(cx, self.pod)?;
        if let Some(update) =
            self.update.filter(|it| !it.new.spec.volume_claim_templates.is_empty())
        {
            let next =
                update.sequence(cx, self.pod.namespace())?.turns.first().map(|it| it.ordinal);
            volumes.set_replica(cx, update.new, next.unwrap_or(update.ordinals().end - 1))?;
        }
        Ok(volumes)
    }
}
