//! Configured pools that no longer resemble their nodes.

use super::groups::Groups;
use super::promise;
use crate::schedule::prelude::*;

/// What a node of the pool contradicts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Drift {
    Label(Requirement),
    MissingTaint(Taint),
    /// A node has this much of a resource, which is more than the pool allows.
    Larger(String, Quantity),
    /// It has this many nodes, which is more than its maximum.
    TooMany(u64),
}

/// The pool's nodes, if a label shows which they are.
pub fn members<'a>(cx: &Context<'a>, pool: &Pool) -> Option<&'a Members> {
    let (key, value) = pool.own_label()?;
    cx.cluster.nodes().with_label(key, value)
}

pub(super) fn too_many(cx: &Context, pool: &Pool) -> Option<u64> {
    let count = members(cx, pool)?.count_in(cx.cluster.nodes().all()) as u64;
    (count > pool.max_nodes?).then_some(count)
}

/// The largest amount of each resource on these nodes.
pub fn largest(cx: &Context, members: &NodeSet) -> Resources {
    let mut largest = Resources::default();
    for (size, _) in cx.cluster.nodes().sizes().filter(|(_, sized)| sized.overlaps(members)) {
        let amounts = size.healed.iter().map(|(name, has)| (name, Amounts::to_quantity(name, has)));
        largest.raise_to(&amounts.collect());
    }
    largest
}

/// The first way in which the pool's nodes differ from its entry.
pub fn of(cx: &Context, pool: &Pool) -> Option<Drift> {
    let nodes = cx.cluster.nodes();
    let all = members(cx, pool)?.to_set();
    // Entries can share a provider's label, and divide its nodes between them.
    let shares = |other: &&Pool| other.own_label() == pool.own_label();
    if pool.max_nodes == Some(0) || cx.config.node_pools.iter().filter(shares).nth(1).is_some() {
        return None;
    }
    // Nodes get some labels only once they run.
    let settled = all.clone() - &starting_nodes(cx);
    let is_unmet =
        |r: &&Requirement| matching::meeting(cx, r).is_ok_and(|it| !settled.is_within(&it));
    let is_missing = |taint: &&Taint| {
        taint.blocks_scheduling()
            && !taint_passes(cx, taint)
            && settled.iter().any(|node| !nodes.taints_of(node).contains(taint))
    };
    // Nodes of one type differ a little in memory and disk.
    let is_larger = |(name, has): &(&Text, &Quantity)| match pool.largest.get(name) {
        Some(allowed) => has.times(20) > allowed.times(21),
        None => pool.lists_all_devices && resources::is_extended(name),
    };
    let largest = largest(cx, &all);
    (pool.requirements.iter().find(is_unmet).cloned().map(Drift::Label))
        .or_else(|| pool.taints.iter().find(is_missing).cloned().map(Drift::MissingTaint))
        .or_else(|| {
            largest.iter().find(is_larger).map(|(name, has)| Drift::Larger(name.to_string(), *has))
        })
        .or_else(|| too_many(cx, pool).map(Drift::TooMany))
}

/// Each configured pool that has drifted. Those that an object in the cluster describes are skipped.
pub fn all<'a>(cx: &Context<'a>) -> impl Iterator<Item = (&'a Pool, Drift)> {
    let groups = Groups::of(cx);
    let live = promise::all(cx, &groups).filter(|promise| !promise.is_configured());
    let live: Vec<_> = live.map(|promise| &promise.pool.name).collect();
    let pools = cx.config.node_pools.iter().filter(move |pool| !live.contains(&&pool.name));
    pools.filter_map(|pool| Some((pool, of(cx, pool)?)))
}
