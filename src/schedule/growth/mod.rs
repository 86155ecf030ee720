//! Nodes that do not exist yet. Placement, the replica bound and rollouts all see them this way.
//!
//! There are three sorts: a node that a pool describes ([`promise`]), a copy of a node in one of
//! cluster-autoscaler's [`groups`], and a node of which nothing is known ([`hidden`]).

pub mod drift;
pub mod groups;
pub mod hidden;
pub mod promise;

use std::collections::BTreeSet;

use self::groups::Groups;
pub use self::hidden::{HiddenGrowth, hidden_growth};
use self::promise::{Needs, Promise};
use crate::cluster::Nodes;
use crate::schedule::prelude::*;

/// The pools that describe their nodes, and the node groups that have a node to copy.
pub fn pools<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Pool> + use<'a> {
    let (groups, mut names) = (Groups::of(cx), BTreeSet::new());
    let promised: Vec<_> = promise::all(cx, &groups).map(|promise| promise.pool).collect();
    let copied = groups.seen.into_iter().map(|seen| &seen.group.pool);
    promised.into_iter().chain(copied).filter(move |pool| names.insert(&pool.name))
}

/// A pool that can make a node for the pod.
#[derive(Clone)]
pub struct PoolFit<'a> {
    pub pool: &'a Pool,
    /// `None` for a group that is known only by its nodes.
    promise: Option<Promise<'a>>,
    /// The pod's alternative sets of requirements that the promise can meet.
    alternatives: Vec<Vec<Requirement>>,
    /// The pool's own nodes of which a copy would suit the pod.
    template_nodes: NodeSet,
    /// How many more nodes cluster-autoscaler may add.
    room_in_group: u64,
    demand: Amounts,
    nodes: &'a Nodes,
}

/// The domains of one topology key in which a pool's nodes can serve the pod.
pub struct Reach {
    /// `None` if they cannot be listed.
    pub values: Option<BTreeSet<Text>>,
    pub may_lack_key: bool,
}

impl Reach {
    pub fn includes(&self, value: &str) -> bool {
        self.values.as_ref().is_none_or(|values| values.contains(value))
    }
}

impl PoolFit<'_> {
    /// Whether cluster-autoscaler would grow it by copying a node.
    pub fn is_copied(&self) -> bool {
        self.room_in_group > 0
    }

    /// Its nodes that exist, as far as they can be told.
    pub fn own_nodes(&self, cx: &Context) -> NodeSet {
        let mut nodes = matching::with_label(cx, label_keys::KARPENTER_POOL, &self.pool.name);
        nodes |= &self.template_nodes;
        nodes
    }

    fn is_from_cluster(&self) -> bool {
        self.promise.is_some_and(|promise| !promise.is_configured())
    }

    /// The most such pods that one new node could hold.
    pub fn pods_per_node(&self, cx: &Context) -> u64 {
        let starting = starting_nodes(cx) & &self.template_nodes;
        let sizes =
            self.nodes.sizes().filter(|(_, members)| members.overlaps(&self.template_nodes));
        let copied = sizes.map(|(size, members)| {
            let demand = binding_demand(cx, &self.demand, size, members.overlaps(&starting));
            demand.copies(&size.healed, &Amounts::NONE)
        });
        let promised =
            (!self.alternatives.is_empty()).then(|| self.pool.pods_per_node(&self.demand));
        copied.chain(promised).max().unwrap_or(0)
    }

    pub fn reach(&self, key: &str) -> Reach {
        let mut reach = self.reach_of_copies(key);
        let sets = self.promise.iter().flat_map(|promise| {
            self.alternatives.iter().map(|alternative| promise.narrowed(alternative, key))
        });
        for set in sets {
            reach.may_lack_key |= set.may_be_absent();
            reach.values = reach.values.zip(set.listed()).map(|(all, more)| &all | more);
        }
        reach
    }

    fn reach_of_copies(&self, key: &str) -> Reach {
        let may_lack_key = !self.template_nodes.is_within(&self.nodes.with_key(key));
        let Some(topology) = self.nodes.topology(key).filter(|_| !self.template_nodes.is_empty())
        else {
            return Reach { values: Some(BTreeSet::new()), may_lack_key };
        };
        // A label that differs on every node will differ on the next.
        let is_new = key == HOSTNAME
            || (topology.is_per_node() && topology.domain_count() > 1 && !label_keys::is_zone(key));
        let values =
            topology.domains_in(&self.template_nodes).map(|domain| topology.value(domain).clone());
        Reach { values: (!is_new).then(|| values.collect()), may_lack_key }
    }

    /// How many more nodes the pool may make. It may replace those that are not `suitable`.
    pub fn nodes_left(&self, cx: &Context, suitable: &NodeSet) -> u64 {
        let promised = self.promise.map_or(0, |promise| promise.nodes_left(cx, suitable));
        promised.max(self.room_in_group)
    }
}

/// The pools that can add a node for the pod. `suitable` are the nodes that pass all its filters,
/// and `filters` has the nodes that pass each one but node affinity.
pub fn suitable_pools<'a, 'f>(
    cx: &Context<'a>,
    pod: &PodInfo,
    filters: impl Iterator<Item = &'f NodeSet>,
    suitable: &NodeSet,
) -> Budgeted<Vec<PoolFit<'a>>> {
    let (groups, mut fits) = (Groups::of(cx), Vec::<PoolFit>::new());
    if groups.seen.is_empty() && promise::all(cx, &groups).next().is_none() {
        return Ok(fits);
    }
    let (nodes, needs) = (cx.cluster.nodes(), Needs::of(cx, pod)?);
    let copyable =
        filters.fold(copies_meeting_affinity(cx, &needs)?, |left, passing| left & passing);
    let fit = |pool, members: Option<&Members>| PoolFit {
        pool,
        promise: None,
        alternatives: Vec::new(),
        template_nodes: (members.filter(|members| members.overlaps(&copyable)))
            .map_or_else(NodeSet::default, |members| members.to_set() & &copyable),
        room_in_group: 0,
        demand: needs.demand.clone(),
        nodes,
    };

    cx.spend_on_sets(2 * groups.seen.len())?;
    let unsuitable_within = groups.unsuitable_within_groups(suitable);
    for seen in &groups.seen {
        let fit = fit(&seen.group.pool, Some(groups.members(seen)));
        let room_in_group = groups.room(seen, suitable, unsuitable_within);
        if room_in_group > 0 && !fit.template_nodes.is_empty() {
            fits.push(PoolFit { room_in_group, ..fit });
        }
    }
    for promise in promise::all(cx, &groups) {
        // The configuration can be out of date, so such a pool may also add copies of its nodes.
        let members = drift::members(cx, promise.pool).filter(|_| promise.is_configured());
        let alternatives = promise.met(cx, pod, &needs)?;
        let mut new =
            PoolFit { promise: Some(promise), alternatives, ..fit(promise.pool, members) };
        if new.alternatives.is_empty() && new.template_nodes.is_empty() {
            continue;
        }
        // The status, an object and the configuration may all name one pool. It counts once.
        match fits.iter_mut().find(|known| known.pool.name == new.pool.name) {
            Some(known)
                if known.promise.is_none()
                    && !matches!(promise.source, promise::Source::Karpenter(_)) =>
            {
                new.template_nodes |= &known.template_nodes;
                *known = PoolFit { room_in_group: known.room_in_group, ..new };
            }
            Some(known) if promise.is_configured() && known.is_from_cluster() => {}
            _ => fits.push(new),
        }
    }
    Ok(fits)
}

/// The nodes that would meet the pod's node affinity under a new hostname.
fn copies_meeting_affinity(cx: &Context, needs: &Needs) -> Budgeted<NodeSet> {
    let mut copyable = cx.cluster.nodes().none();
    for alternative in &needs.alternatives {
        if !alternative.iter().any(promise::rules_out_new_hosts) {
            let mut meeting = cx.cluster.nodes().all().clone();
            for requirement in alternative.iter().filter(|r| r.key != HOSTNAME) {
                meeting &= &matching::meeting(cx, requirement)?;
            }
            copyable |= &meeting;
        }
    }
    Ok(copyable)
}
