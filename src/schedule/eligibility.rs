//! The rules that would still hold if every node were empty, healthy and uncordoned.

use super::affinity_targets;
use super::growth::{self, PoolFit};
use crate::schedule::prelude::*;

#[derive(Clone, Copy)]
pub enum Filter<'a> {
    Label(&'a Text, &'a Text),
    NodeAffinity(&'a NodeSelector),
    /// A label that the named field needs on the node.
    TopologyKey(&'a Text, &'static str),
    ConflictingTerms(&'a PodAffinityTerm, &'a PodAffinityTerm),
    Taints,
    Size(&'a str, i64),
}

/// The nodes, and the nodes that can appear, on which a pod could ever run.
#[derive(Clone)]
pub struct Eligible<'a> {
    pub nodes: NodeSet,
    pub pools: Vec<PoolFit<'a>>,
    /// Each rule with the nodes that pass it, in the order in which they are best explained.
    pub filters: Vec<(Filter<'a>, NodeSet)>,
    /// The nodes that the nodeSelector and node affinity select.
    pub selected: NodeSet,
    /// The nodes with an untolerated taint that lasts, and those with one that passes.
    pub tainted: NodeSet,
    pub briefly_tainted: NodeSet,
}

impl<'a> Eligible<'a> {
    pub fn of(cx: &'a Context, pod: &'a PodInfo) -> Budgeted<Self> {
        let (nodes, spec) = (cx.cluster.nodes(), pod.spec());
        let mut filters = Vec::new();
        for (key, value) in spec.node_selector.iter() {
            filters.push((Filter::Label(key, value), matching::with_label(cx, key, value)));
        }
        if let Some(required) = spec.required_nodes() {
            let passing = matching::any_of(cx, &required.node_selector_terms)?;
            filters.push((Filter::NodeAffinity(required), passing));
        }
        let passing_all = |filters: &[(Filter, NodeSet)]| {
            filters.iter().fold(nodes.all().clone(), |left, (_, passing)| left & passing)
        };
        let selected = passing_all(&filters);

        let affinity =
            spec.required_affinity().iter().map(|term| (&term.topology_key, "podAffinity"));
        let spread = spec.hard_spreads().map(|s| (&s.topology_key, "topologySpreadConstraints"));
        for (key, field) in affinity.chain(spread) {
            filters.push((Filter::TopologyKey(key, field), nodes.with_key(key)));
        }
        for (affinity, anti_affinity) in affinity_targets::conflicting_terms(cx, pod)? {
            let passing = with_room_between(cx, affinity, anti_affinity)?;
            filters.push((Filter::ConflictingTerms(affinity, anti_affinity), passing));
        }

        let (mut tainted, mut briefly_tainted) = (nodes.none(), nodes.none());
        cx.spend(nodes.taints().len() * (8 + spec.tolerations.len()))?;
        for (taint, members) in nodes.taints() {
            if !taint.is_tolerated_by(&spec.tolerations) {
                let passes = taint_passes(cx, taint);
                members.add_to(if passes { &mut briefly_tainted } else { &mut tainted });
            }
        }
        // Messages follow this order. Devices come before taints, so that the fix can say "tolerate
        // the GPU nodes". Sizes come last, so that they are those of nodes that the pod may use.
        let (devices, sizes) = size_filters(cx, pod)?.into_iter().partition::<Vec<_>, _>(
            |(rule, _)| matches!(rule, Filter::Size(name, _) if resources::is_extended(name)),
        );
        filters.extend(devices);
        filters.push((Filter::Taints, nodes.all().clone() - &tainted));
        filters.extend(sizes);

        cx.spend_on_sets(filters.len())?;
        let nodes = passing_all(&filters);
        let others = filters.iter().filter(|(it, _)| !matches!(it, Filter::NodeAffinity(_)));
        let pools = growth::suitable_pools(cx, pod, others.map(|(_, passing)| passing), &nodes)?;
        Ok(Self { nodes, pools, filters, selected, tainted, briefly_tainted })
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.pools.is_empty()
    }

    /// The filters that remove a node, each with the nodes that are left before it and after it.
    pub fn funnel(&self, cx: &Context) -> impl Iterator<Item = (Filter<'a>, NodeSet, NodeSet)> {
        let mut left = cx.cluster.nodes().all().clone();
        self.filters.iter().filter_map(move |(filter, passing)| {
            let before = (!left.is_within(passing)).then(|| left.clone())?;
            left &= passing;
            Some((*filter, before, left.clone()))
        })
    }

    /// Whether a node that suits the pod may yet be added.
    pub fn may_grow(&self, cx: &Context) -> bool {
        !self.pools.is_empty() || growth::hidden_growth(cx).is_some()
    }

    /// The same without the pools that are at their limits, or otherwise held.
    pub fn may_grow_now(&self, cx: &Context) -> bool {
        self.pools.iter().any(|fit| fit.pool.held_by.is_none())
            || growth::hidden_growth(cx).is_some()
    }
}

/// A filter for each resource of which some node has too little.
fn size_filters<'a>(cx: &Context, pod: &'a PodInfo) -> Budgeted<Vec<(Filter<'a>, NodeSet)>> {
    let nodes = cx.cluster.nodes();
    let mut short: Vec<(&str, i64, NodeSet)> = Vec::new();
    let mut starting = None;
    cx.spend(nodes.sizes().len() * pod.demand.iter().count())?;
    for (size, members) in
        nodes.sizes().filter(|(size, _)| !pod.demand.fits(&size.healed, &Amounts::NONE))
    {
        let [on_old, on_starting] =
            [false, true].map(|new| binding_demand(cx, &pod.demand, size, new));
        for (at, (name, wanted)) in pod.demand.iter().enumerate() {
            if short.len() == at {
                short.push((name, wanted, NodeSet::default()));
            }
            let lacks =
                |demand: &Amounts| demand.get(name) > Some(size.healed.get(name).unwrap_or(0));
            if lacks(&on_starting) {
                members.add_to(&mut short[at].2);
            } else if lacks(&on_old) {
                short[at].2 |=
                    &(members.to_set() - &*starting.get_or_insert_with(|| starting_nodes(cx)));
            }
        }
    }
    let short = short.into_iter().filter(|(.., short)| !short.is_empty());
    Ok(short
        .map(|(name, wanted, short)| (Filter::Size(name, wanted), nodes.all().clone() - &short))
        .collect())
}

/// The nodes on which the pod could meet both terms, if the pods that they select were well placed.
fn with_room_between(
    cx: &Context,
    affinity: &PodAffinityTerm,
    anti_affinity: &PodAffinityTerm,
) -> Budgeted<NodeSet> {
    let nodes = cx.cluster.nodes();
    let mut passing = nodes.all().clone();
    // A pool may add a node to the domain, on which the neighbour is far enough away.
    if affinity.topology_key != HOSTNAME && growth::pools(cx).next().is_some() {
        return Ok(passing);
    }
    let (Some(affinity), Some(anti_affinity)) =
        (nodes.topology(&affinity.topology_key), nodes.topology(&anti_affinity.topology_key))
    else {
        return Ok(passing);
    };
    if affinity.is_per_node() {
        return Ok(passing - &anti_affinity.labelled().to_set());
    }
    cx.spend_on_sets(4 * affinity.domain_count())?;
    for domain in affinity.domains().map(|domain| affinity.members(domain).to_set()) {
        let around = domain.iter().next().and_then(|node| anti_affinity.domain_of(node));
        if around
            .is_some_and(|around| anti_affinity.members(around).count_in(&domain) == domain.len())
        {
            passing -= &domain;
        }
    }
    Ok(passing)
}
