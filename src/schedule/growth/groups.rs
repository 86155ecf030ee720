//! cluster-autoscaler's groups, each with the nodes that it would copy.
//!
//! The autoscaler simulates a new node by copying a Ready, uncordoned node of the group, and adds
//! one only if a pending pod fits that copy.

use crate::cluster::{GrowthSign, Members, NodeSet};
use crate::kinds::Kind;
use crate::kinds::config_map::{self, ConfigMap, Status};
use crate::kinds::machine_deployment::MachineDeployment;
use crate::kinds::machine_pool::MachinePool;
use crate::kinds::machine_set::MachineSet;
use crate::kinds::machines::Machines;
use crate::model::label_keys::{KARPENTER_POOL, KOPS_POOL};
use crate::model::pool::NodeGroup;
use crate::schedule::Context;
use crate::schedule::eligibility::starting_nodes;

#[derive(Default)]
pub struct Groups<'a> {
    pub seen: Vec<Seen<'a>>,
    /// Those that may have no node to copy.
    pub hidden: Vec<&'a NodeGroup>,
    /// The Cluster API objects behind any of them.
    pub machines: Vec<&'a Machines>,
    /// The nodes that may belong to any group whose name does not lead to a label.
    unclaimed: Members,
    /// How many nodes have gone since the autoscaler counted them.
    gone: u64,
}

pub struct Seen<'a> {
    pub group: &'a NodeGroup,
    /// The key and value by which its nodes are known, and those nodes.
    pub label: Option<(&'a str, &'a str, &'a Members)>,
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
        // GKE invents groups, so its list of them proves nothing.
        let is_complete = |_: &&Status| cx.cluster.growth_sign(cx.now) != Some(GrowthSign::Gke);
        let mut all = Vec::new();
        for listed in statuses(cx).filter(is_complete).flat_map(|status| &status.groups) {
            // Where the status lists an object, its namespace does not matter.
            let machines = machines_named(cx, &listed.id);
            groups.machines.extend(machines);
            all.push((machines.map_or(listed, |machines| &machines.group), listed.ready));
        }
        for machines in trusted_machines(cx) {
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
        let no_models = not_copied(cx);
        for (group, ready) in all {
            let Some((key, value)) = label_of(cx, group) else {
                unlabelled.push((group, ready));
                continue;
            };
            let members = nodes.with_label(key, value);
            members.into_iter().for_each(|members| members.remove_from(&mut unclaimed));
            let has_model = |members: &&Members| {
                let present = members.count_in(nodes.all()) as u64;
                ready.min(present) > members.count_in(&no_models) as u64
            };
            match members.filter(has_model) {
                Some(members) => {
                    groups.seen.push(Seen { group, label: Some((key, value, members)) })
                }
                None => groups.hidden.push(group),
            }
        }

        // Any cordoned node, and any that has just gone, may be the one that a group counts.
        let counted = statuses(cx).map(|status| status.nodes).max().unwrap_or(0);
        let claimed = unlabelled.iter().fold(0, |sum, (_, ready)| ready.saturating_add(sum));
        groups.gone = (counted.saturating_sub(nodes.all().len() as u64))
            .max(claimed.saturating_sub(unclaimed.len() as u64));
        groups.unclaimed = Members::Many(unclaimed);
        let unsure = groups.gone.saturating_add(groups.unclaimed.count_in(&no_models) as u64);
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

    /// How many nodes the group may add. It may replace those that are not `suitable`.
    pub fn room(&self, seen: &Seen, suitable: &NodeSet) -> u64 {
        let gone = if seen.label.is_some() { 0 } else { self.gone };
        let staying = self.members(seen).count_in(suitable) as u64;
        let staying = staying.min(seen.group.nodes.saturating_sub(gone));
        seen.group.pool.max_nodes.map_or(u64::MAX, |most| most.saturating_sub(staying))
    }
}

/// The autoscaler copies no cordoned node, and none that has been Ready for less than a minute.
/// Such a node may also lack labels still.  In a cluster that is all new, age tells no node apart.
fn not_copied(cx: &Context) -> NodeSet {
    let nodes = cx.cluster.nodes();
    let mut not_copied = starting_nodes(cx);
    if nodes.all().is_within(&not_copied) {
        not_copied = nodes.none();
    }
    not_copied |= nodes.cordoned();
    not_copied
}

/// The label that only the group's nodes have, if the cluster's nodes have such labels.
pub fn label_of<'a>(cx: &Context, group: &'a NodeGroup) -> Option<(&'a str, &'a str)> {
    let (nodes, id) = (cx.cluster.nodes(), group.id.as_str());
    // What an annotation promises need not be on the nodes.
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

fn trusted_machines<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Machines> {
    trusted_namespaces(cx).flat_map(|namespace| machines_in(cx, namespace))
}
