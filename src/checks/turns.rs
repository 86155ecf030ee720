//! The pods that a workload's controller will create, in its order.

use foldhash::HashSet;

use super::prelude::*;
use crate::cluster::{GroupId, NodeId, State};
use crate::model::label_keys::REVISION_HASH;
use crate::model::map::Labelled;
use crate::schedule::one_by_one::{Sequence, Turn};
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

    pub fn sequence(&self, cx: &Context, namespace: &str) -> Budgeted<Sequence<'a>> {
        if self.kind != Kind::StatefulSet {
            let turns = (0..self.missing()).map(|ordinal| Turn { ordinal, replaces: None });
            let leaving = self.own.filtered(|group| self.kept.get(group).is_none());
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
                    replaced.push(Turn { ordinal, replaces: Some((group, node)) })
                }
                Some((group, Some(_), _)) => drop(staying.insert(group)),
                _ if created.len() == MOST_TURNS => break,
                // Below the partition it gets an older template, which is not known.
                _ if !is_updated && self.starts_anew && self.old.is_some() => {}
                _ if self.missing() > 0 => created.push(Turn { ordinal, replaces: None }),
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
        self.update.is_none_or(|update| update.missing() > 0 || self.is_daemon())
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
