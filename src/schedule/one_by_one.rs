//! Replicas placed one after the other, where the replica bound is blind: each may have its own
//! volumes, and a StatefulSet's old pods leave one at a time.

use super::eligibility::Eligible;
use super::today::Obstacles;
use super::volumes::Supply;
use super::walk::{self, Walk, scatter};
use super::{Budgeted, Context, OwnPods, PodInfo};
use crate::cluster::{GroupId, NodeId, NodeSet};
use crate::kinds::workload::Workload;

/// One pod that the controller will create.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    pub ordinal: u64,
    /// The node of a DaemonSet's pod.
    pub node: Option<NodeId>,
    /// The pod that it deletes first.
    pub replaces: Option<(GroupId, NodeId)>,
}

impl Turn {
    /// The nodes that the pod could ever have.
    pub fn nodes(self, eligible: &Eligible) -> NodeSet {
        self.node.map_or_else(|| eligible.nodes.clone(), |node| NodeSet::from_iter([node]))
    }
}

pub struct Sequence<'a> {
    /// Those that replace a pod come last.
    pub turns: Vec<Turn>,
    /// The workload's pods that do not stay.
    pub leaving: OwnPods,
    /// The StatefulSet, if it is one.
    pub set: Option<&'a Workload>,
}

pub struct Stop<'a> {
    pub turn: Turn,
    /// How many turns went well before it.
    pub done: usize,
    pub obstacles: Obstacles<'a>,
    /// Whether other choices of nodes may lead to the end.
    pub is_by_luck: bool,
}

impl<'a> Sequence<'a> {
    /// The first pod that would find no node.
    pub fn stop(
        &self,
        cx: &'a Context,
        pod: &'a PodInfo,
        eligible: &Eligible,
    ) -> Budgeted<Option<Stop<'a>>> {
        let olds = self.turns.iter().filter_map(|turn| turn.replaces);
        let start = Walk::start(cx, pod, eligible, &self.leaving, olds)?;
        let (mut furthest, mut can_end) = (None::<(Walk, Turn, usize)>, false);
        for seed in walk::seeds(self.turns.len()) {
            let mut walk = start.fork(self.turns.len())?;
            let stop = self.run(cx, &mut walk, eligible, seed)?;
            let is_settled = !(walk.replicas_differ && walk.was_narrow) || self.turns.len() == 1;
            match stop {
                Some((turn, done)) if furthest.as_ref().is_none_or(|known| known.2 < done) => {
                    furthest = Some((walk, turn, done))
                }
                Some(_) => {}
                None => can_end = true,
            }
            if is_settled || (can_end && furthest.is_some()) {
                break;
            }
        }
        Ok(furthest.map(|(walk, turn, done)| Stop {
            turn,
            done,
            obstacles: walk.today.all_obstacles(&turn.nodes(eligible)),
            is_by_luck: can_end
                || walk.today.volumes.claims.iter().any(|claim| {
                    matches!(claim.supply, Supply::WithFirstPod { is_assumed: true, .. })
                }),
        }))
    }

    /// The turn that finds no node, with its place.
    fn run(
        &self,
        cx: &'a Context,
        walk: &mut Walk<'a, '_>,
        eligible: &Eligible,
        seed: usize,
    ) -> Budgeted<Option<(Turn, usize)>> {
        let mut turns = self.turns.clone();
        if seed > 0 && !self.set.is_some_and(Workload::starts_in_order) {
            let created = turns.partition_point(|turn| turn.replaces.is_none());
            turns[..created].sort_by_key(|turn| scatter(seed, !turn.ordinal));
        }
        for (done, turn) in turns.into_iter().enumerate() {
            turn.replaces.map_or(Ok(()), |old| walk.delete(old))?;
            self.set.map_or(Ok(()), |set| walk.today.volumes.set_replica(cx, set, turn.ordinal))?;
            walk.replicas_differ |=
                walk.today.volumes.claims.iter().any(|claim| match &claim.supply {
                    Supply::ToBind(stock) => stock.has_volumes(),
                    _ => claim.exists && claim.name.is_of_replica(),
                });
            walk.today.volumes.chance = scatter(!seed, turn.ordinal);
            if walk.add(&turn.nodes(eligible), scatter(seed, turn.ordinal))?.is_none() {
                return Ok(Some((turn, done)));
            }
        }
        Ok(None)
    }
}
