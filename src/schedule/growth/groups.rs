//! cluster-autoscaler's groups, each with the nodes that it would copy.
//!
//! The autoscaler simulates a new node by copying a Ready, uncordoned node of the group, and adds
//! one only if a pending pod fits that copy.

use foldhash::HashMap;

use crate::kinds::config_map::{self, ConfigMap, Status};
use crate::kinds::machine_deployment::MachineDeployment;
use crate::kinds::machine_pool::MachinePool;
use crate::kinds::machine_set::MachineSet;
use crate::kinds::machines::Machines;
use crate::model::label_keys::{CONTROL_PLANE, GKE_POOL, INSTANCE_TYPE, KARPENTER_POOL, KOPS_POOL};
use crate::model::pool::NodeGroup;
use crate::schedule::prelude::*;

#[derive(Default)]
pub struct Groups<'a> {
    /// Those that have a node to copy.
    pub seen: Vec<Seen<'a>>,
    /// Those that may have no node to copy.
    pub hidden: Vec<&'a NodeGroup>,
    /// The Cluster API objects behind any of them.
    pub machines: Vec<&'a Machines>,
    /// The nodes that may belong to any group whose name does not lead to a label.
    unclaimed: Members,
    /// Those of them that are not control-plane nodes.
    workers: NodeSet,
    /// The node count of each group that owns some of them.
    owners: Vec<u64>,
    /// How many nodes have gone since the autoscaler counted them.
    gone: u64,
}

pub struct Seen<'a> {
    pub group: &'a NodeGroup,
    /// The key and value by which its nodes are known, and those nodes.
    pub label: Option<(&'a str, &'a str, &'a Members)>,
}

pub fn is_gke(cx: &Context) -> bool {
    cx.cluster.nodes().topology(GKE_POOL).is_some()
}

/// Where a tenant cannot forge an autoscaler's objects.
pub fn trusted_namespaces<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let listed = cx.config.autoscaler_namespaces.iter().map(|name| name.as_str());
    // Only on OpenShift is that name reserved.
    let is_openshift = cx.cluster.nodes().topology("node.openshift.io/os_id").is_some();
    let built_in = &["kube-system", "openshift-machine-api"][..1 + usize::from(is_openshift)];
    built_in.iter().copied().chain(listed.filter(|name| !built_in.contains(name)))
}

pub fn statuses<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Status> + use<'a> {
    let cluster = cx.cluster;
    trusted_namespaces(cx).filter_map(|it| cluster.get::<ConfigMap>(it, config_map::NAME))
}

impl<'a> Groups<'a> {
    pub fn of(cx: &Context<'a>) -> Self {
        let (nodes, mut groups) = (cx.cluster.nodes(), Self::default());
        // GKE makes new groups on demand, so its list of them proves nothing.
        let is_complete = |_: &&Status| !is_gke(cx);
        let mut all = Vec::new();
        for listed in statuses(cx).filter(is_complete).flat_map(|status| &status.groups) {
            // Where the status lists an object, its namespace does not matter.
            let machines = machines_named(cx, &listed.id);
            groups.machines.extend(machines);
            all.push((machines.map_or(listed, |machines| &machines.group), listed.ready));
        }
        for machines in trusted_namespaces(cx).flat_map(|namespace| machines_in(cx, namespace)) {
            if !groups.machines.iter().any(|listed| std::ptr::eq(*listed, machines)) {
                groups.machines.push(machines);
                all.push((&machines.group, machines.group.ready));
            }
        }
        all.retain(|(group, _)| group.pool.max_nodes != Some(0));
        if all.is_empty() {
            return groups;
        }

        let mut unclaimed = nodes.all().clone() - &nodes.with_key(KARPENTER_POOL);
        let mut unlabelled = Vec::new();
        let uncopied = uncopied_nodes(cx);
        for (group, ready) in all {
            let Some((key, value)) = label_of(cx, group) else {
                unlabelled.push((group, ready));
                continue;
            };
            let members = nodes.with_label(key, value);
            members.into_iter().for_each(|members| members.remove_from(&mut unclaimed));
            let has_template = |members: &&Members| {
                let present = members.count_in(nodes.all()) as u64;
                ready.min(present) > members.count_in(&uncopied) as u64
            };
            match members.filter(has_template) {
                Some(members) => {
                    groups.seen.push(Seen { group, label: Some((key, value, members)) })
                }
                None => groups.hidden.push(group),
            }
        }

        // A group's ready nodes may be the ones that are cordoned, or have gone since the count.
        let counted = statuses(cx).map(|status| status.nodes).max().unwrap_or(0);
        let claimed = unlabelled.iter().fold(0, |sum, (_, ready)| ready.saturating_add(sum));
        groups.gone = (counted.saturating_sub(nodes.all().len() as u64))
            .max(claimed.saturating_sub(unclaimed.len() as u64));
        groups.workers = unclaimed.clone() - &nodes.with_key(CONTROL_PLANE);
        groups.owners =
            unlabelled.iter().map(|(group, _)| group.nodes).filter(|it| *it > 0).collect();
        groups.unclaimed = Members::Many(unclaimed);
        let unsure = groups.gone.saturating_add(groups.unclaimed.count_in(&uncopied) as u64);
        for (group, ready) in unlabelled {
            match ready > unsure {
                true => groups.seen.push(Seen { group, label: None }),
                false => groups.hidden.push(group),
            }
        }
        groups
    }

    /// The nodes that may be the group's.
    pub fn members<'s>(&'s self, seen: &'s Seen) -> &'s Members {
        seen.label.map_or(&self.unclaimed, |(.., members)| members)
    }

    pub fn nodes_of(&self, groups: &[&Seen]) -> NodeSet {
        let mut nodes = NodeSet::default();
        groups.iter().for_each(|seen| self.members(seen).add_to(&mut nodes));
        nodes
    }

    /// How many unsuitable nodes a group without a label may have beside its `suitable` ones.
    /// A group's nodes are taken to be alike, so it is zero if whole groups, and the nodes outside
    /// all groups, can add up to the unsuitable ones.
    pub fn unsuitable_within_groups(&self, suitable: &NodeSet) -> u64 {
        let unsuitable = (self.workers.clone() - suitable).len() as u64;
        let outside =
            self.owners.iter().fold(self.workers.len() as u64, |left, it| left.saturating_sub(*it));
        // Bit n is set if some of the groups have n nodes together.
        let shifted = |bits: u128, by: u64| bits.unbounded_shl(by.try_into().unwrap_or(u32::MAX));
        let sums = self.owners.iter().fold(1, |sums, nodes| sums | shifted(sums, *nodes));
        let mut owned = unsuitable.saturating_sub(outside)..=unsuitable.min(127);
        if owned.any(|count| sums & shifted(1, count) != 0) { 0 } else { unsuitable }
    }

    /// How many nodes the group may add. It may replace those that are not `suitable`.
    pub fn room(&self, seen: &Seen, suitable: &NodeSet, unsuitable_within: u64) -> u64 {
        let replaced =
            if seen.label.is_some() { 0 } else { self.gone.saturating_add(unsuitable_within) };
        let staying = self.members(seen).count_in(suitable) as u64;
        let staying = staying.min(seen.group.nodes.saturating_sub(replaced));
        seen.group.pool.max_nodes.map_or(u64::MAX, |max| max.saturating_sub(staying))
    }

    /// The groups that show more than one instance type, and so may have others too.
    pub fn mixed(&self, cx: &Context) -> Vec<&Seen<'a>> {
        let counts = nodes_per_type(cx, &self.workers);
        let is_mixed = |seen: &&Seen| match seen.label {
            Some((.., members)) => nodes_per_type(cx, &members.to_set()).len() > 1,
            // There are too many types for one to each group, or too few nodes of any for this one.
            None => {
                let nodes = seen.group.ready.saturating_sub(self.gone);
                counts.len() > self.owners.len()
                    || (counts.len() > 1 && counts.iter().all(|count| *count < nodes))
            }
        };
        self.seen.iter().filter(is_mixed).collect()
    }
}

/// How many of `members` there are of each instance type. Sizes stand in where no label names it.
pub fn nodes_per_type(cx: &Context, members: &NodeSet) -> Vec<u64> {
    let (nodes, mut counts) = (cx.cluster.nodes(), HashMap::<_, u64>::default());
    for node in members.iter() {
        let (name, size) = (nodes.label(node, INSTANCE_TYPE), nodes.allocatable(node));
        // Nodes of one type differ a little in memory, so it is rounded to GiB.
        let memory = size.get(MEMORY).filter(|_| name.is_none()).map(|it| (it + (1 << 29)) >> 30);
        // A node that has only just registered may have no size yet.
        if let Some(cpu @ 1..) = size.get(CPU) {
            *counts.entry((name, cpu, memory)).or_default() += 1;
        }
    }
    counts.into_values().collect()
}

/// The autoscaler copies no cordoned node, and none that has been Ready for less than a minute.
/// A starting node may also still lack labels. If all nodes are new, their age is ignored.
fn uncopied_nodes(cx: &Context) -> NodeSet {
    let nodes = cx.cluster.nodes();
    let mut uncopied = starting_nodes(cx);
    if nodes.all().is_within(&uncopied) {
        uncopied = nodes.none();
    }
    uncopied |= nodes.cordoned();
    uncopied
}

/// The label that only the group's nodes have, if the cluster's nodes have such labels.
pub fn label_of<'a>(cx: &Context, group: &'a NodeGroup) -> Option<(&'a str, &'a str)> {
    let (nodes, id) = (cx.cluster.nodes(), group.id.as_str());
    // A Cluster API group (its id has a `/`) lists labels that its nodes need not have.
    if let Some((key, value)) = group.pool.own_label().filter(|_| !id.contains('/')) {
        return nodes.topology(key).map(|_| (key.as_str(), value.as_str()));
    }
    // kops names a group `<instance group>.<cluster>`, and both parts may have dots.
    let mut names = id.rmatch_indices('.').filter_map(|(at, _)| id.get(..at));
    names.find(|name| nodes.with_label(KOPS_POOL, name).is_some()).map(|name| (KOPS_POOL, name))
}

/// The object for an id such as `MachineDeployment/default/workers`.
fn machines_named<'a>(cx: &Context<'a>, id: &str) -> Option<&'a Machines> {
    let (kind, rest) = id.split_once('/')?;
    let (namespace, name) = rest.split_once('/')?;
    let kept = match Kind::find(Kind::MachineSet.group(), kind)? {
        Kind::MachineDeployment => cx.cluster.get::<MachineDeployment>(namespace, name),
        Kind::MachinePool => cx.cluster.get::<MachinePool>(namespace, name),
        _ => cx.cluster.get::<MachineSet>(namespace, name),
    };
    kept?.as_ref()
}

/// The autoscaled Cluster API objects in a namespace.
pub fn machines_in<'a>(
    cx: &Context<'a>,
    namespace: &str,
) -> impl Iterator<Item = &'a Machines> + use<'a> {
    let cluster = cx.cluster;
    let sets = cluster.all::<MachineSet>(namespace).chain(cluster.all::<MachinePool>(namespace));
    cluster.all::<MachineDeployment>(namespace).chain(sets).flatten()
}
