//! The nodes, divided by the values of one label.

use slab::Slab;

use super::prelude::*;

pub type DomainId = u32;

const PAGE: usize = 64;
const NO_DOMAIN: DomainId = DomainId::MAX;

#[derive(Clone, Default)]
pub struct Topology {
    labelled: Members,
    domains: Slab<(Text, Members)>,
    by_value: BTreeMap<Text, DomainId>,
    /// In pages, since a label may be on only one node.
    by_node: Vec<Option<Box<[DomainId; PAGE]>>>,
    node_count: usize,
}

impl Topology {
    pub(super) fn insert(&mut self, node: NodeId, value: &Text) {
        let new = || self.domains.insert((value.clone(), Members::default())) as DomainId;
        let domain = *self.by_value.entry(value.clone()).or_insert_with(new);
        self.domains[domain as usize].1.insert(node);
        *self.slot(node) = domain;
        self.node_count += 1;
        self.labelled.insert(node);
    }

    pub(super) fn remove(&mut self, node: NodeId) {
        let Some(domain) = self.domain_of(node) else { return };
        *self.slot(node) = NO_DOMAIN;
        self.node_count -= 1;
        self.labelled.remove(node);
        let members = &mut self.domains[domain as usize].1;
        members.remove(node);
        if members.is_empty() {
            self.by_value.remove(&self.domains.remove(domain as usize).0);
        }
    }

    fn slot(&mut self, node: NodeId) -> &mut DomainId {
        let page = node as usize / PAGE;
        self.by_node.resize(self.by_node.len().max(page + 1), None);
        &mut self.by_node[page].get_or_insert_with(|| Box::new([NO_DOMAIN; PAGE]))
            [node as usize % PAGE]
    }

    /// The nodes that have the label.
    pub fn labelled(&self) -> &Members {
        &self.labelled
    }

    pub fn domain_count(&self) -> usize {
        self.domains.len()
    }

    /// Whether no two nodes share a value, as with hostnames. Then a node stands for its domain.
    pub fn is_per_node(&self) -> bool {
        self.domains.len() == self.node_count
    }

    pub fn domain_of(&self, node: NodeId) -> Option<DomainId> {
        let page = self.by_node.get(node as usize / PAGE)?.as_ref()?;
        Some(page[node as usize % PAGE]).filter(|domain| *domain != NO_DOMAIN)
    }

    pub fn find(&self, value: &str) -> Option<DomainId> {
        self.by_value.get(value).copied()
    }

    pub fn value(&self, domain: DomainId) -> &Text {
        &self.domains[domain as usize].0
    }

    pub fn members(&self, domain: DomainId) -> &Members {
        &self.domains[domain as usize].1
    }

    /// In the order of their values.
    pub fn domains(&self) -> impl Iterator<Item = DomainId> {
        self.by_value.values().copied()
    }

    pub fn domains_in<'a>(&'a self, nodes: &'a NodeSet) -> impl Iterator<Item = DomainId> {
        self.domains().filter(|domain| self.members(*domain).overlaps(nodes))
    }
}
