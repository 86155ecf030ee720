//! Pools worked out from the nodes that exist.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::format_smolstr;

use crate::checks::prelude::*;
use crate::cluster::Nodes;
use crate::model::label_keys::ZONE;
use crate::model::pool::{self};
use crate::schedule::growth::drift;

/// A label with more values than this in one pool is taken to have any.
const MAX_VALUES: usize = 8;

/// All nodes but Fargate's, of which each is made for one pod.
pub fn made_by_pools(cx: &Context) -> NodeSet {
    let nodes = cx.cluster.nodes();
    nodes
        .all()
        .filtered(|node| nodes.label(node, "eks.amazonaws.com/compute-type") != Some("fargate"))
}

/// Divides nodes by their pool labels, providers' first, and the rest by their labels and taints.
pub fn divide(cx: &Context, left: &NodeSet) -> Vec<(Text, NodeSet)> {
    let (nodes, mut left) = (cx.cluster.nodes(), left.clone());
    let mut pools = Vec::new();
    let keys = left.iter().flat_map(|node| nodes.labels(node)).map(|(key, _)| key.as_str());
    let own_keys = BTreeSet::from_iter(keys.filter(|key| key.ends_with("pool")));
    let keys = label_keys::POOLS.into_iter().chain(own_keys);
    for topology in keys.filter_map(|key| nodes.topology(key)) {
        for domain in topology.domains().filter(|domain| is_a_name(topology.value(*domain))) {
            let members = topology.members(domain).to_set() & &left;
            left -= &members;
            pools.extend((!members.is_empty()).then(|| (topology.value(domain).clone(), members)));
        }
    }
    let mut alike = BTreeMap::<_, NodeSet>::new();
    for node in left.iter() {
        let labels = nodes.labels(node).filter(|(key, value)| {
            is_described(nodes, node, key)
                && !label_keys::is_zone(key)
                && !is_own(nodes, node, key, value)
        });
        let taints = lasting_taints(cx, node).map(Taint::to_string).collect::<BTreeSet<_>>();
        alike.entry((labels.collect::<Vec<_>>(), taints)).or_default().insert(node);
    }
    for ((labels, _), members) in alike {
        let is_name = |(key, value): &&(&Text, &Text)| {
            let has_it = nodes.with_label(key, value).map_or(0, |it| it.count_in(nodes.all()));
            has_it == members.len()
                && !pool::is_provider_key(key)
                && is_a_name(value)
                && pools.iter().all(|(name, _)| name != *value)
        };
        let names = labels.iter().filter(is_name);
        let says_pool = |key: &str| key.contains("pool") || key.contains("group");
        let name = names.min_by_key(|(key, _)| !says_pool(key)).map(|(_, value)| (*value).clone());
        pools.push((name.unwrap_or_else(|| format_smolstr!("nodes-{}", pools.len() + 1)), members));
    }
    pools
}

fn is_a_name(value: &str) -> bool {
    !["", "true", "false"].contains(&value)
}

/// Leaves out deprecated twins, and what a provider changes with each upgrade or fills in by zone.
fn is_described(nodes: &Nodes, node: NodeId, key: &str) -> bool {
    let current = label_keys::current(key);
    let is_twin = current != key && nodes.label(node, current).is_some();
    let changes =
        ["version", "Version", "image", "LaunchTemplate"].iter().any(|it| key.contains(it));
    let follows_zone = label_keys::is_zone(key) && current != ZONE;
    key != HOSTNAME && !is_twin && !(pool::is_provider_key(key) && (changes || follows_zone))
}

/// Whether the label's value is this node's alone, as its name is.
fn is_own(nodes: &Nodes, node: NodeId, key: &str, value: &Text) -> bool {
    let is_unique =
        nodes.topology(key).is_some_and(|it| it.is_per_node() && it.domain_count() > MAX_VALUES);
    (is_unique || value == nodes.name(node)) && !label_keys::POOLS.contains(&key)
}

fn lasting_taints<'a>(cx: &'a Context, node: NodeId) -> impl Iterator<Item = &'a Taint> {
    cx.cluster.nodes().taints_of(node).iter().filter(|taint| !taint_passes(cx, taint))
}

/// The labels and taints that all of `members` have, and the largest of their sizes.
pub fn describe(cx: &Context, name: Text, members: &NodeSet) -> Pool {
    let nodes = cx.cluster.nodes();
    let mut pool = Pool { name, largest: drift::largest(cx, members), ..Pool::default() };
    let Some(first) = members.iter().next() else { return pool };
    for (key, value) in nodes.labels(first).filter(|(key, _)| is_described(nodes, first, key)) {
        let values = members.iter().map(|node| nodes.label(node, key).map(Text::from));
        pool.requirements.extend(values.collect::<Option<BTreeSet<_>>>().map(|values| {
            match values.len() > MAX_VALUES || is_own(nodes, first, key, value) {
                true if !label_keys::is_zone(key) => Requirement::new(key, Operator::Exists, []),
                _ => Requirement::new(key, Operator::In, values),
            }
        }));
    }
    let is_shared =
        |taint: &&Taint| members.iter().all(|node| nodes.taints_of(node).contains(taint));
    pool.taints = lasting_taints(cx, first).filter(is_shared).cloned().collect();
    pool
}

fn requirement_on<'a>(pool: &'a mut Pool, key: &str) -> Option<&'a mut Requirement> {
    pool.requirements.iter_mut().find(|requirement| label_keys::current(&requirement.key) == key)
}

pub fn add_zones(pool: &mut Pool, more: Vec<Text>) {
    if let Some(zones) = requirement_on(pool, ZONE) {
        zones.values =
            zones.values.drain(..).chain(more).collect::<BTreeSet<_>>().into_iter().collect();
    }
}

/// Lets the pool's nodes have any value for `key`. Returns those that it had.
pub fn allow_any(pool: &mut Pool, key: &str) -> Option<Vec<Text>> {
    let requirement = requirement_on(pool, key)?;
    requirement.operator = Operator::Exists;
    Some(std::mem::take(&mut requirement.values.0))
}
