//! How many pods each domain of one topology key holds.

use std::sync::LazyLock;

use crate::cluster::{DomainId, NodeId, NodeSet, Nodes, Topology};

#[derive(Clone)]
pub struct DomainCounts<'a> {
    pub topology: &'a Topology,
    pods: Vec<u32>,
}

impl<'a> DomainCounts<'a> {
    pub fn new(nodes: &'a Nodes, key: &str) -> Self {
        static NO_NODE_HAS_IT: LazyLock<Topology> = LazyLock::new(Topology::default);
        Self { topology: nodes.topology(key).unwrap_or_else(|| &NO_NODE_HAS_IT), pods: Vec::new() }
    }

    /// Adds to the domain of `node`, and says whether it is in one.
    pub fn add(&mut self, node: NodeId, pods: i64) -> bool {
        let Some(domain) = self.topology.domain_of(node) else { return false };
        let at = domain as usize;
        if at >= self.pods.len() {
            self.pods.resize(at + 1, 0);
        }
        self.pods[at] = self.pods[at].saturating_add_signed(pods as i32);
        true
    }

    pub fn in_domain(&self, domain: DomainId) -> u64 {
        self.pods.get(domain as usize).map_or(0, |pods| u64::from(*pods))
    }

    /// The pods in the domain of `node`. A node without the key has none.
    pub fn around(&self, node: NodeId) -> u64 {
        self.topology.domain_of(node).map_or(0, |domain| self.in_domain(domain))
    }

    /// The domains that hold any, each with its count.
    pub fn iter(&self) -> impl Iterator<Item = (DomainId, u64)> {
        (0..).zip(self.pods.iter().map(|pods| u64::from(*pods))).filter(|(_, pods)| *pods > 0)
    }

    /// The nodes of the domains that hold any.
    pub fn occupied_nodes(&self) -> NodeSet {
        let mut nodes = NodeSet::default();
        self.iter().for_each(|(domain, _)| self.topology.members(domain).add_to(&mut nodes));
        nodes
    }

    /// The work of one pass, for the budget.
    pub fn weight(&self) -> usize {
        self.pods.len() / 4
    }
}
