//! A lower bound on the pods that get a node, whatever the scheduler's choices.
//!
//! It spares most reviews a simulation. It may decline for any reason, and must not say yes wrongly.

use super::filters::CycleState;
use super::filters::spread::TopologySpread;
use super::prelude::*;
use crate::cluster::DomainId;

/// Whether `count` more pods are sure of a node beside all that run. With `some_leave`, that has
/// to hold while the workload's old pods go. `None` if only a simulation can tell.
pub fn all_get_a_node<'a>(
    cx: &Context<'a>,
    state: &mut CycleState<'a>,
    count: u64,
    some_leave: bool,
) -> Budgeted<Option<bool>> {
    let snapshot = &Snapshot::new(cx.cluster);
    state.volumes.prepare(cx, snapshot, 0)?;
    // No `..`, so that a new filter does not compile until its place here is decided.
    // The conditions and other pods' anti-affinity need none: the new pods do not change them.
    let CycleState {
        pod,
        nodes,
        conditions: _,
        volumes,
        affinity,
        anti_affinity: _,
        spreads,
        resources,
        devices,
    } = &*state;
    let is_feasible =
        |node: NodeId| cx.spend(state.weight()).map(|()| state.check(snapshot, node).is_none());
    let with_room = nodes.iter().filter(|node| resources.may_fit(snapshot, *node));
    if count == 1 && !some_leave {
        let mut answers = with_room.map(is_feasible);
        return answers.find(|answer| *answer != Ok(false)).unwrap_or(Ok(false)).map(Some);
    }

    let is_per_node = |key| cx.cluster.nodes().topology(key).is_none_or(|it| it.is_per_node());
    let kept_apart: Vec<_> = terms::between_replicas(cx, pod).map(|it| &it.topology_key).collect();
    let (by_node, by_zone): (Vec<_>, Vec<_>) =
        spreads.iter().partition(|spread| spread.counts.topology.is_per_node());
    if !volumes.are_all_provisioned()
        || !devices.is_empty()
        || (affinity.is_active() && (some_leave || affinity.is_first()))
        || !kept_apart.iter().all(|key| is_per_node(key))
        || by_zone.len() > 1
        || by_zone.iter().any(|zones| !zones.scope.counts_itself || !zones.has_enough_domains())
    {
        return Ok(None);
    }

    let mut needs = Needs::of(by_zone.first().copied(), count, some_leave);
    for node in with_room {
        let Some(need) = needs.around(node) else { continue };
        cx.spend(state.weight())?;
        // A zone that is ahead takes its turn later, so only the other filters decide.
        if state.check_with(&[], snapshot, node).is_none() {
            let by_skew = by_node.iter().map(|spread| spread.room(node, some_leave));
            let by_size = if kept_apart.is_empty() { resources.copies(snapshot, node) } else { 1 };
            let room = by_skew.chain([volumes.copies(snapshot, node)]).fold(by_size, u64::min);
            if needs.meet(need, room) {
                return Ok(Some(true));
            }
        }
    }
    // Without a spread or volumes, each node takes just what was counted for it.
    Ok((spreads.is_empty() && volumes.is_empty()).then_some(false))
}

/// How much more room each domain has to show. Without a spread, the cluster is one domain.
struct Needs<'s, 'a> {
    zones: Option<&'s TopologySpread<'a>>,
    left: Vec<u64>,
    unmet: usize,
}

impl<'s, 'a> Needs<'s, 'a> {
    /// A pod can always go to the emptiest domain, which holds no more than the average. So the
    /// spread stops no pod if every domain has room to rise above that.
    fn of(zones: Option<&'s TopologySpread<'a>>, count: u64, some_leave: bool) -> Self {
        let Some(spread @ TopologySpread { counts, scope, domains, .. }) = zones else {
            return Self { zones, left: vec![count], unmet: 1 };
        };
        let total = counts.iter().map(|(_, pods)| pods).sum::<u64>() + count;
        let (level, mut left) = (total.div_ceil(*domains as u64), Vec::new());
        for domain in counts.topology.domains_in(&scope.counted) {
            let staying = if some_leave { 0 } else { counts.in_domain(domain) };
            left.resize(left.len().max(domain as usize + 1), 0);
            left[domain as usize] = level.saturating_sub(staying).min(count);
        }
        Self { zones: Some(spread), unmet: left.iter().filter(|it| **it > 0).count(), left }
    }

    /// The domain of `node`, if it still needs room.
    fn around(&self, node: NodeId) -> Option<DomainId> {
        let domain = self.zones.map_or(Some(0), |zones| zones.counts.topology.domain_of(node));
        domain.filter(|domain| self.left.get(*domain as usize) > Some(&0))
    }

    /// Whether that was the last of all.
    fn meet(&mut self, domain: DomainId, room: u64) -> bool {
        let left = &mut self.left[domain as usize];
        *left = left.saturating_sub(room);
        self.unmet -= usize::from(*left == 0);
        self.unmet == 0
    }
}
