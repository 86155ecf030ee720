//! How many more pods each node can take, kept as one set of nodes for each count.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::cluster::NodeUsage;
use crate::schedule::prelude::*;

/// More than any workload can ask for, and small enough to add up.
pub const ENDLESS: u64 = 1 << 32;

/// A node without room is in no tier.
#[derive(Default)]
pub struct Room {
    tiers: BTreeMap<u64, NodeSet>,
}

impl Room {
    /// On `open` nodes that are healthy, and have only `usage` taken. The cost follows the distinct sizes.
    pub fn at_best(
        cx: &Context,
        pod: &PodInfo,
        open: &NodeSet,
        usage: &HashMap<NodeId, NodeUsage>,
    ) -> Budgeted<Self> {
        let nodes = cx.cluster.nodes();
        let mut room = Self::default();
        cx.spend_on_sets(nodes.sizes().len())?;
        for (size, members) in nodes.sizes().filter(|(_, members)| members.overlaps(open)) {
            let count =
                binding_demand(cx, &pod.demand, size, false).copies(&size.healed, &Amounts::NONE);
            if count > 0 {
                members.add_to(room.tier(count, open));
            }
        }
        room.tiers.values_mut().for_each(|tier| *tier &= open);

        let starting = starting_nodes(cx) & open;
        let mut special = if pod.demand.has_uncommon() {
            starting.clone()
        } else {
            starting.clone() - &room.nodes()
        };
        usage.keys().filter(|node| open.contains(**node)).for_each(|node| special.insert(*node));
        cx.spend_on_sets(special.len())?;
        room.tiers.values_mut().for_each(|tier| *tier -= &special);
        for (node, size) in special.iter().map(|node| (node, nodes.size(node))) {
            let demand = binding_demand(cx, &pod.demand, size, starting.contains(node));
            let used = usage.get(&node).map(|it| &it.requested);
            if let count @ 1.. = demand.copies(&size.healed, used.unwrap_or(&Amounts::NONE)) {
                room.tier(count, open).insert(node);
            }
        }
        Ok(room)
    }

    fn tier(&mut self, count: u64, sized_like: &NodeSet) -> &mut NodeSet {
        self.tiers.entry(count.min(ENDLESS)).or_insert_with(|| sized_like.emptied())
    }

    /// The work of one pass over the tiers, for the budget.
    pub fn weight(&self) -> usize {
        1 + self.tiers.len()
    }

    pub fn nodes(&self) -> NodeSet {
        let mut nodes = NodeSet::default();
        self.tiers.values().for_each(|tier| nodes |= tier);
        nodes
    }

    /// The room on the fullest of `nodes`.
    pub fn least(&self, nodes: &NodeSet) -> u64 {
        if !nodes.is_within(&self.nodes()) {
            return 0;
        }
        self.tiers
            .iter()
            .find(|(_, tier)| tier.overlaps(nodes))
            .map_or(ENDLESS, |(count, _)| *count)
    }

    /// A node whose room is [`Self::least`].
    pub fn fullest(&self, nodes: &NodeSet) -> Option<NodeId> {
        let full = nodes.clone() - &self.nodes();
        let tiers = self.tiers.values().map(|tier| tier.clone() & nodes);
        [full].into_iter().chain(tiers).find_map(|nodes| nodes.iter().next())
    }

    pub fn total(&self) -> u64 {
        self.tiers.iter().map(|(count, tier)| count * tier.len() as u64).sum()
    }

    pub fn total_in(&self, members: &Members) -> u64 {
        self.tiers.iter().map(|(count, tier)| count * members.count_in(tier) as u64).sum()
    }

    pub fn limit(&mut self, nodes: &NodeSet, most: u64) {
        let mut lowered = nodes.emptied();
        for (_, tier) in self.tiers.range_mut(most.saturating_add(1)..) {
            lowered |= &(tier.clone() & nodes);
            *tier -= nodes;
        }
        self.tiers.retain(|_, tier| !tier.is_empty());
        if most > 0 && !lowered.is_empty() {
            *self.tier(most, nodes) |= &lowered;
        }
    }
}
