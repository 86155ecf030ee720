//! Room for pods on nodes and in pools, with a cap on each domain of the topologies that matter.

use std::collections::BTreeSet;

use super::room::{ENDLESS, Room};
use crate::cluster::{DomainId, Topology};
use crate::schedule::growth::{PoolFit, Reach};
use crate::schedule::prelude::*;

pub struct Capacity<'a> {
    cx: &'a Context<'a>,
    pub room: Room,
    pools: Vec<PoolRoom<'a>>,
    pub topologies: Vec<TopologyCaps<'a>>,
}

struct PoolRoom<'a> {
    fit: &'a PoolFit<'a>,
    nodes: u64,
    per_node: u64,
}

impl PoolRoom<'_> {
    fn total(&self) -> u64 {
        self.nodes.saturating_mul(self.per_node).min(ENDLESS)
    }
}

/// A topology whose domains hold several nodes, such as zones.
pub struct TopologyCaps<'a> {
    pub key: &'a Text,
    topology: Option<&'a Topology>,
    pub domains: Vec<Domain>,
    /// The cap on a domain that no one has named yet.
    pub unnamed_cap: u64,
    /// For each pool.
    reaches: Vec<Reach>,
}

pub struct Domain {
    pub value: Text,
    /// `None` while only a pool knows it.
    pub id: Option<DomainId>,
    pub cap: u64,
}

impl<'a> TopologyCaps<'a> {
    pub fn members(&self, domain: &Domain) -> Option<&'a Members> {
        Some(self.topology?.members(domain.id?))
    }

    /// The domains that are among `nodes` or that a pool can open.
    /// `None` if there is no end to them.
    pub fn count_with_pools(&self, nodes: &NodeSet) -> Option<usize> {
        let exists = |domain: &&Domain| {
            self.members(domain).is_some_and(|members| members.overlaps(nodes))
                || self.reaches.iter().any(|reach| reach.includes(&domain.value))
        };
        let is_closed = self.reaches.iter().all(|reach| reach.values.is_some());
        is_closed.then(|| self.domains.iter().filter(exists).count())
    }

    fn keyless(&self, nodes: NodeSet) -> Members {
        Members::Many(nodes - &self.topology.map(|t| t.labelled().to_set()).unwrap_or_default())
    }
}

impl<'a> Capacity<'a> {
    pub fn new(cx: &'a Context, room: Room, pools: &'a [PoolFit<'a>], suitable: &NodeSet) -> Self {
        let pool = |fit: &'a PoolFit| PoolRoom {
            fit,
            nodes: fit.nodes_left(cx, suitable),
            per_node: fit.pods_per_node(cx),
        };
        Self { cx, room, pools: pools.iter().map(pool).collect(), topologies: Vec::new() }
    }

    /// Whether every node, present or to come, is a domain of its own under `key`.
    pub fn is_per_node(&self, key: &str) -> bool {
        self.cx.cluster.nodes().topology(key).is_none_or(Topology::is_per_node)
            && (self.pools.is_empty() || key == HOSTNAME)
    }

    pub fn new_nodes(&self) -> u64 {
        self.pools.iter().map(|pool| pool.nodes.min(ENDLESS)).sum()
    }

    /// Caps `nodes`, and each node to come.
    pub fn limit_each(&mut self, nodes: &NodeSet, most: u64) {
        self.room.limit(nodes, most);
        self.pools.iter_mut().for_each(|pool| pool.per_node = pool.per_node.min(most));
    }

    /// The place in `topologies` of the one for `key`, which starts without caps.
    pub fn caps_for(&mut self, key: &'a Text) -> Budgeted<usize> {
        if let Some(at) = self.topologies.iter().position(|caps| caps.key == key) {
            return Ok(at);
        }
        let topology = self.cx.cluster.nodes().topology(key);
        let reaches: Vec<Reach> = self.pools.iter().map(|pool| pool.fit.reach(key)).collect();
        let mut values: BTreeSet<&Text> =
            reaches.iter().flat_map(|reach| reach.values.iter().flatten()).collect();
        values.extend(topology.into_iter().flat_map(|t| t.domains().map(|domain| t.value(domain))));
        self.cx.spend_on_sets(values.len())?;
        let domain = |value: &Text| Domain {
            value: value.clone(),
            id: topology.and_then(|t| t.find(value)),
            cap: ENDLESS,
        };
        let domains = values.into_iter().map(domain).collect();
        self.topologies.push(TopologyCaps {
            key,
            topology,
            domains,
            unnamed_cap: ENDLESS,
            reaches,
        });
        Ok(self.topologies.len() - 1)
    }

    /// The most that one domain can take, under its own cap and those that cut across it.
    pub fn of_domain(&self, caps: &TopologyCaps, domain: &Domain) -> Budgeted<u64> {
        self.cx.spend_on_sets(self.room.weight() + self.pools.len())?;
        let mut on_nodes = 0;
        if let Some(members) = caps.members(domain) {
            on_nodes = self.room.total_in(members);
            let is_open = on_nodes > 0;
            for other in self.topologies.iter().filter(|other| is_open && other.key != caps.key) {
                let nodes = members.to_set();
                let mut across = self.room.total_in(&other.keyless(nodes.clone()));
                for (cap, cell) in self.cells(other, &nodes)? {
                    across += cap.min(self.room.total_in(&cell));
                }
                on_nodes = on_nodes.min(across);
            }
        }
        let pools = self.pools.iter().zip(&caps.reaches).filter(|(_, r)| r.includes(&domain.value));
        Ok(domain.cap.min(on_nodes + pools.map(|(pool, _)| pool.total()).sum::<u64>()))
    }

    /// The parts into which `caps` cuts `nodes`, each with the cap of its domain.
    fn cells(&self, caps: &TopologyCaps, nodes: &NodeSet) -> Budgeted<Vec<(u64, Members)>> {
        self.cx.spend(caps.domains.len())?;
        let domains = caps.domains.iter().filter_map(|d| Some((d.cap, caps.members(d)?)));
        let touched: Vec<_> = domains.filter(|(_, members)| members.overlaps(nodes)).collect();
        self.cx.spend_on_sets(touched.len() * (2 + self.room.weight()))?;
        Ok(touched
            .into_iter()
            .map(|(cap, members)| (cap, Members::Many(members.to_set() & nodes)))
            .collect())
    }

    /// An upper bound on the pods that all nodes and pools can take together.
    pub fn total(&self) -> Budgeted<u64> {
        let mut least = self.room.total() + self.pools.iter().map(PoolRoom::total).sum::<u64>();
        for caps in &self.topologies {
            let mut total =
                self.room.total_in(&caps.keyless(self.cx.cluster.nodes().all().clone()));
            for domain in &caps.domains {
                total += self.of_domain(caps, domain)?;
            }
            for (pool, reach) in self.pools.iter().zip(&caps.reaches) {
                if reach.may_lack_key {
                    total += pool.total();
                } else if reach.values.is_none() {
                    total += pool.total().min(pool.nodes.saturating_mul(caps.unnamed_cap));
                }
            }
            least = least.min(total);
        }
        Ok(least.min(ENDLESS))
    }
}
