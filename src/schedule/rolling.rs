//! A Deployment's rolling update, played through.
//!
//! The ReplicaSet deletes old pods without regard to their spread. So those that are left can fill
//! the only domains that another rule allows, which no bound on a single step can see.

use foldhash::HashMap;

use super::eligibility::Eligible;
use super::today::{Obstacle, Obstacles};
use super::walk::{self, Walk, scatter};
use super::{Budgeted, Context, OwnPods, PodInfo};
use crate::cluster::{GroupId, NodeId};

/// Even sound spreads have unlucky orders, which the scheduler's liking for empty nodes mostly
/// avoids. One in this many, or fewer, is rare.
const RARE: usize = 4;

/// The numbers of pods, old and new together, that the controller keeps to.
#[derive(Clone, Copy)]
pub struct Pace {
    pub fewest: u64,
    pub replicas: u64,
    pub most: u64,
}

/// The step at which a spread leaves the next pod no node.
pub struct Deadlock<'a> {
    pub olds: u64,
    pub news: u64,
    pub obstacles: Obstacles<'a>,
    pub is_rare: bool,
}

/// Where some order of deleting and placing ends. The cluster may well take another.
pub fn deadlock<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: &Eligible,
    own: &OwnPods,
    pace: Pace,
) -> Budgeted<Option<Deadlock<'a>>> {
    let turns = own.placed() as usize;
    let seeds = walk::seeds(turns);
    let is_narrow = eligible.nodes.len() < walk::AMPLE_NODES && !eligible.may_grow(cx);
    // Too few orders could not tell a rare end from a likely one.
    if !is_narrow || seeds.len() < RARE || pod.spec().hard_spreads().next().is_none() {
        return Ok(None);
    }
    let mut olds: Vec<(GroupId, NodeId)> = own
        .groups()
        .flat_map(|(group, placed)| {
            placed.iter().flat_map(move |it| (0..it.count).map(move |_| (group, it.node)))
        })
        .collect();
    olds.sort_by_key(|(_, node)| cx.cluster.nodes().name(*node));
    let start = Walk::start(cx, pod, eligible, own, olds.iter().copied())?;
    let mut stuck = Vec::new();
    for seed in seeds.clone() {
        let walk = start.fork(turns)?;
        let mut play = Play { cx, walk, pace, seed, olds: olds.clone(), news: Vec::new() };
        if play.gets_stuck(eligible)? && is_held_by_spread(&play.walk, eligible) {
            stuck.push(play);
        }
    }
    Ok(stuck.first().map(|play| Deadlock {
        olds: play.olds.len() as u64,
        news: play.news.len() as u64,
        obstacles: play.walk.today.all_obstacles(&eligible.nodes),
        is_rare: stuck.len() * RARE <= seeds.len(),
    }))
}

/// One order of events. Its choices go by the nodes' names, so that they do not depend on the
/// order in which the nodes were read.
struct Play<'a, 's> {
    cx: &'a Context<'a>,
    walk: Walk<'a, 's>,
    pace: Pace,
    seed: usize,
    olds: Vec<(GroupId, NodeId)>,
    news: Vec<NodeId>,
}

impl Play<'_, '_> {
    /// Whether it stops while old pods are left. After that, it is a question of replicas.
    fn gets_stuck(&mut self, eligible: &Eligible) -> Budgeted<bool> {
        // The first deletions wait for no new pod, so they race the scheduler.
        if self.seed.is_multiple_of(2) {
            self.scale_down(0)?;
        }
        let mut ready = 0;
        while !self.olds.is_empty() {
            self.scale_up(eligible)?;
            if self.scale_down(ready)? > 0 {
                continue;
            }
            match scatter(self.seed, ready).checked_rem(self.news.len() - ready) {
                Some(more) => ready += 1 + more,
                None => return Ok(true),
            }
        }
        Ok(false)
    }

    /// A pod is bound long before it is ready, so all that may exist are placed at once.
    fn scale_up(&mut self, eligible: &Eligible) -> Budgeted<()> {
        let wanted = self.pace.most.saturating_sub(self.olds.len() as u64).min(self.pace.replicas);
        for turn in self.news.len() as u64..wanted {
            let chance =
                |node: &NodeId| scatter(self.seed, (turn, self.cx.cluster.nodes().name(*node)));
            let Some(node) = self.walk.feasible_nodes(eligible)?.max_by_key(chance) else { break };
            self.walk.place(node)?;
            self.news.push(node);
        }
        Ok(())
    }

    /// Deletes the old pods that `ready` new ones make spare, and says how many. The ReplicaSet
    /// ranks them once, by how many of the Deployment's pods share their node.
    fn scale_down(&mut self, ready: usize) -> Budgeted<usize> {
        let kept = (self.pace.fewest as usize).saturating_sub(ready);
        let spare = self.olds.len().saturating_sub(kept);
        if spare == 0 {
            return Ok(0);
        }
        self.cx.spend(4 * (self.olds.len() + self.news.len()))?;
        let mut crowd = HashMap::<NodeId, u32>::default();
        let nodes = self.olds.iter().map(|(_, node)| node).chain(&self.news);
        nodes.for_each(|node| *crowd.entry(*node).or_default() += 1);
        let mut ranked: Vec<_> = self.olds.iter().copied().enumerate().collect();
        ranked.sort_by_cached_key(|(at, (_, node))| {
            (crowd.get(node), scatter(!self.seed, (ready, *at)))
        });
        self.olds = ranked.into_iter().map(|(_, old)| old).collect();
        self.olds.drain(kept..).try_for_each(|old| self.walk.delete(old))?;
        Ok(spare)
    }
}

/// Whether the pod would have a node but for its spread.
fn is_held_by_spread(walk: &Walk, eligible: &Eligible) -> bool {
    let mut today = walk.today.clone();
    today.obstacles.retain(|(obstacle, _)| !matches!(obstacle, Obstacle::Skew(_)));
    today.has_node(eligible)
}
