//! A Deployment's rolling update, played through.
//!
//! The ReplicaSet deletes old pods without regard to their spread. So those that are left can fill
//! the only domains that another rule allows, which no bound on a single step can see.

use foldhash::HashMap;

use super::eligibility::Eligible;
use super::today::{self, Obstacle, Obstacles};
use super::walk::{self, Walk, scatter};
use super::{Budgeted, Context, OwnPods, PodInfo};
use crate::cluster::{GroupId, NodeId, NodeSet};

/// Even sound spreads have a few unlucky orders. One in this many, or fewer, is rare.
const RARE: usize = 8;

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
    let is_narrow = eligible.nodes.len() < walk::AMPLE_NODES && !eligible.may_grow(cx);
    if !is_narrow || turns > walk::MOST_TURNS || pod.spec().hard_spreads().next().is_none() {
        return Ok(None);
    }
    let olds: Vec<(GroupId, NodeId)> = own
        .groups()
        .flat_map(|(group, placed)| {
            placed.iter().flat_map(move |it| (0..it.count).map(move |_| (group, it.node)))
        })
        .collect();
    let start = Walk::start(cx, pod, eligible, own, olds.iter().copied())?;
    let (seeds, mut stuck) = (walk::seeds(turns), Vec::new());
    for seed in seeds.clone() {
        let mut walk = start.fork(turns)?;
        if let Some(step) = run(cx, &mut walk, &eligible.nodes, olds.clone(), pace, seed)?
            && is_held_by_spread(&walk, &eligible.nodes)
        {
            stuck.push((step, walk));
        }
    }
    Ok(stuck.first().map(|&((olds, news), ref walk)| Deadlock {
        olds,
        news,
        obstacles: walk.today.all_obstacles(&eligible.nodes),
        is_rare: stuck.len() * RARE <= seeds.len(),
    }))
}

/// How many old and new pods there are when the next finds no node. Once the last old pod is gone,
/// the rest is a question of replicas.
fn run(
    cx: &Context,
    walk: &mut Walk,
    nodes: &NodeSet,
    mut olds: Vec<(GroupId, NodeId)>,
    pace: Pace,
    seed: usize,
) -> Budgeted<Option<(u64, u64)>> {
    let mut crowd = HashMap::<NodeId, u32>::default();
    olds.iter().for_each(|(_, node)| *crowd.entry(*node).or_default() += 1);
    let mut news = 0;
    loop {
        cx.spend(olds.len())?;
        let count = olds.len() as u64 + news;
        let chance = scatter(seed, news << 32 | count);
        // First goes a pod on the node that has most of the Deployment's pods, old and new.
        let rank = |at: &usize| (crowd.get(&olds[*at].1), scatter(chance, *at as u64));
        let Some(next) = (0..olds.len()).max_by_key(rank) else { return Ok(None) };
        // Where the scheduler and the controller can both act, either may be first.
        let may_delete = count > pace.fewest;
        let adds =
            !may_delete || (count < pace.most && news < pace.replicas && chance.is_multiple_of(2));
        if adds && let Some(node) = walk.add(nodes, chance / 2)? {
            *crowd.entry(node).or_default() += 1;
            news += 1;
        } else if may_delete {
            let old = olds.swap_remove(next);
            crowd.entry(old.1).and_modify(|pods| *pods -= 1);
            walk.delete(old)?;
        } else {
            return Ok(Some((olds.len() as u64, news)));
        }
    }
}

/// Whether the pod would have a node but for its spread.
fn is_held_by_spread(walk: &Walk, nodes: &NodeSet) -> bool {
    let mut others = walk.today.obstacles.clone();
    others.retain(|(obstacle, _)| !matches!(obstacle, Obstacle::Skew(_)));
    today::clear_of(&others, nodes).iter().any(|node| walk.today.takes(node))
}
