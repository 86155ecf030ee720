//! Topology spread: which nodes count, and how many matching pods each domain holds.

use crate::schedule::domain_counts::DomainCounts;
use crate::schedule::prelude::*;
use crate::schedule::selected::Selected;

/// The nodes and pods that one constraint looks at.
pub struct SpreadScope<'a> {
    pub spread: &'a Spread,
    /// The nodes that count at the moment.
    pub counted: NodeSet,
    /// The same, once passing taints have passed.
    pub counted_later: NodeSet,
    pub selected: Selected,
    pub counts_itself: bool,
}

impl<'a> SpreadScope<'a> {
    pub fn of(
        cx: &Context,
        pod: &PodInfo,
        eligible: &Eligible,
        spread: &'a Spread,
    ) -> Budgeted<Self> {
        let nodes = cx.cluster.nodes();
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
        Ok(Self { spread, counted, counted_later, selected, counts_itself })
    }

    /// The matching pods on `nodes`. Terminating ones do not count.
    pub fn counts<'c>(
        &self,
        cx: &Context<'c>,
        existing: ExistingPods,
        nodes: &NodeSet,
    ) -> Budgeted<DomainCounts<'c>> {
        let mut counts = DomainCounts::new(cx.cluster.nodes(), &self.spread.topology_key);
        self.selected.for_each_node(cx, existing, |placed| {
            if nodes.contains(placed.node) {
                counts.add(placed.node, placed.staying().into());
            }
        })?;
        Ok(counts)
    }
}

pub struct TopologySpread<'a> {
    pub scope: SpreadScope<'a>,
    namespace: &'a Text,
    pub counts: DomainCounts<'a>,
    /// How many domains count.
    pub domains: usize,
    /// The pods in the emptiest of them, and how many are as empty.
    minimum: u64,
    at_minimum: usize,
}

impl<'a> TopologySpread<'a> {
    pub fn new(
        cx: &Context<'a>,
        pod: &'a PodInfo,
        eligible: &Eligible,
        spread: &'a Spread,
    ) -> Budgeted<Self> {
        let scope = SpreadScope::of(cx, pod, eligible, spread)?;
        let counts = scope.counts(cx, ExistingPods::ALL, &scope.counted)?;
        let domains = if counts.topology.is_per_node() {
            scope.counted.len()
        } else {
            cx.spend(counts.topology.domain_count())?;
            counts.topology.domains_in(&scope.counted).count()
        };
        let namespace = pod.namespace();
        let mut filter = Self { scope, namespace, counts, domains, minimum: 0, at_minimum: 0 };
        filter.find_minimum();
        Ok(filter)
    }

    fn find_minimum(&mut self) {
        let counts = || self.counts.iter().map(|(_, pods)| pods);
        (self.minimum, self.at_minimum) = match self.domains.saturating_sub(counts().count()) {
            0 => {
                let minimum = counts().min().unwrap_or(0);
                (minimum, counts().filter(|pods| *pods == minimum).count())
            }
            empty => (0, empty),
        };
    }

    pub fn update(&mut self, BoundPod { shape, node, state }: &BoundPod, sign: i64) {
        let SpreadScope { spread, counted, .. } = &self.scope;
        let counts = !state.terminating
            && counted.contains(*node)
            && terms::spreads_from(self.namespace, spread, shape)
            && terms::holds_for(&spread.label_selector, shape);
        if !counts {
            return;
        }
        let before = self.counts.around(*node);
        self.counts.add(*node, sign);
        let after = self.counts.around(*node);
        if after < self.minimum {
            (self.minimum, self.at_minimum) = (after, 1);
        } else if after == self.minimum {
            self.at_minimum += 1;
        } else if before == self.minimum {
            self.at_minimum = self.at_minimum.saturating_sub(1);
            if self.at_minimum == 0 {
                self.find_minimum();
            }
        }
    }

    pub fn has_enough_domains(&self) -> bool {
        self.domains >= self.scope.spread.domains_wanted()
    }

    /// How many more matching pods the domain of `node` can take before another has to catch up.
    /// With `some_leave`, the emptiest domain may get emptier.
    pub fn room(&self, node: NodeId, some_leave: bool) -> u64 {
        let SpreadScope { spread, counts_itself, .. } = self.scope;
        let minimum = if self.has_enough_domains() && !some_leave { self.minimum } else { 0 };
        match (minimum + spread.skew()).checked_sub(self.counts.around(node)) {
            Some(room) if counts_itself => room,
            Some(_) => u64::MAX,
            None => 0,
        }
    }

    pub fn check(&self, node: NodeId) -> Option<UnschedulableReason<'a>> {
        (self.room(node, false) == 0).then_some(UnschedulableReason::Skew(self.scope.spread))
    }
}
