//! Topology spread: which nodes count, and how many matching pods each domain holds.

use std::collections::BTreeMap;

use super::eligibility::Eligible;
use super::neighbours::Neighbours;
use super::selected::Selected;
use super::{Budgeted, Context, PodInfo};
use crate::cluster::{DomainId, NodeSet, Topology};
use crate::model::affinity::Spread;

/// The matching pods of each domain.
#[derive(Clone, Default)]
pub struct Counts(Vec<u64>);

impl Counts {
    pub fn of(&self, domain: DomainId) -> u64 {
        self.0.get(domain as usize).copied().unwrap_or(0)
    }

    pub fn add(&mut self, domain: DomainId, pods: i64) {
        let at = domain as usize;
        if at >= self.0.len() {
            self.0.resize(at + 1, 0);
        }
        self.0[at] = self.0[at].saturating_add_signed(pods);
    }

    /// The domains that have any.
    pub fn iter(&self) -> impl Iterator<Item = (DomainId, u64)> {
        (0..).zip(self.0.iter().copied()).filter(|(_, count)| *count > 0)
    }

    /// The work of one pass, for the budget.
    pub fn weight(&self) -> usize {
        self.0.len() / 4
    }
}

/// One constraint, on the nodes as they are.
pub struct SpreadCounts<'a> {
    pub spread: &'a Spread,
    pub topology: &'a Topology,
    /// The nodes that count at the moment.
    pub counted: NodeSet,
    /// The same, once passing taints have passed.
    pub counted_later: NodeSet,
    pub selected: Selected,
    pub counts_itself: bool,
}

impl<'a> SpreadCounts<'a> {
    pub fn of(
        cx: &Context<'a>,
        pod: &PodInfo,
        eligible: &Eligible,
        spread: &'a Spread,
    ) -> Budgeted<Self> {
        static UNLABELLED: std::sync::LazyLock<Topology> =
            std::sync::LazyLock::new(Topology::default);
        let nodes = cx.cluster.nodes();
        let topology = nodes.topology(&spread.topology_key).unwrap_or_else(|| &UNLABELLED);

        let mut counted_later =
            if spread.honors_affinity() { &eligible.selected } else { nodes.all() }.clone();
        for key in pod.spec().hard_spreads().chain([spread]).map(|spread| &spread.topology_key) {
            cx.spend_on_sets(2)?;
            counted_later &= &nodes.with_key(key);
        }
        let mut counted = counted_later.clone();
        if spread.honors_taints() {
            counted_later -= &eligible.tainted;
            counted = counted_later.clone() - &eligible.briefly_tainted;
        }

        let selected = spread
            .counted()
            .map(|selector| Selected::of(cx, [Some(pod.namespace().as_str())], selector));
        let selected = selected.transpose()?.unwrap_or_default();
        let counts_itself = spread.counted().is_some_and(|selector| selector.matches(pod.labels()));
        Ok(Self { spread, topology, counted, counted_later, selected, counts_itself })
    }

    /// The matching neighbours on `nodes`.
    pub fn counts(
        &self,
        cx: &Context,
        neighbours: Neighbours,
        nodes: &NodeSet,
    ) -> Budgeted<Counts> {
        let mut counts = Counts::default();
        self.selected.for_each_node(cx, neighbours, |node, staying| {
            if staying > 0
                && nodes.contains(node)
                && let Some(domain) = self.topology.domain_of(node)
            {
                counts.add(domain, staying.into());
            }
        })?;
        Ok(counts)
    }

    /// The nodes, by the number of pods in their domain. There are few such numbers.
    pub fn nodes_by_count(&self, counts: &Counts) -> BTreeMap<u64, NodeSet> {
        let mut nodes = BTreeMap::new();
        for (domain, count) in counts.iter() {
            self.topology
                .members(domain)
                .add_to(nodes.entry(count).or_insert_with(|| self.counted.emptied()));
        }
        nodes
    }

    pub fn domains_among(&self, cx: &Context, nodes: &NodeSet) -> Budgeted<usize> {
        if self.topology.is_per_node() {
            return Ok(nodes.len());
        }
        cx.spend(self.topology.domain_count())?;
        Ok(self.topology.domains_in(nodes).count())
    }

    /// The nodes on which one more pod keeps the skew within bounds.
    pub fn passing(&self, cx: &Context, neighbours: Neighbours) -> Budgeted<NodeSet> {
        self.passing_with(cx, &self.counts(cx, neighbours, &self.counted)?)
    }

    pub fn passing_with(&self, cx: &Context, counts: &Counts) -> Budgeted<NodeSet> {
        let mut passing = self.topology.labelled().to_set();
        let (filled, least) = counts
            .iter()
            .fold((0, u64::MAX), |(filled, least), (_, count)| (filled + 1, least.min(count)));
        let is_level = filled >= self.spread.domains_wanted().max(1)
            && filled == self.domains_among(cx, &self.counted)?;
        let least = if is_level { least } else { 0 };
        for (domain, count) in counts.iter() {
            if count + u64::from(self.counts_itself) > least + self.spread.skew() {
                self.topology.members(domain).remove_from(&mut passing);
            }
        }
        Ok(passing)
    }
}
