//! Topology spread: which nodes count, and how many matching pods each domain holds.

use foldhash::HashMap;

use super::eligibility::Eligible;
use super::neighbours::Neighbours;
use super::selected::Selected;
use super::{Budgeted, Context, PodInfo};
use crate::cluster::{DomainId, NodeSet, Topology};
use crate::model::affinity::Spread;

pub type Counts = HashMap<DomainId, u64>;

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

    /// The matching neighbours on `nodes`. A domain without any has no entry.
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
                *counts.entry(domain).or_default() += u64::from(staying);
            }
        })?;
        Ok(counts)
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
        let is_level = counts.len() >= self.spread.domains_wanted()
            && counts.len() == self.domains_among(cx, &self.counted)?;
        let least = counts.values().copied().min().filter(|_| is_level).unwrap_or(0);
        for (domain, count) in counts {
            if count + u64::from(self.counts_itself) > least + self.spread.skew() {
                self.topology.members(*domain).remove_from(&mut passing);
            }
        }
        Ok(passing)
    }
}
