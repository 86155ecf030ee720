//! The signs that a cluster can add nodes of unknown shape.

use super::groups::{self, Groups, trusted_namespaces};
use crate::cluster::GrowthSign;
use crate::kinds::config_map::{self, ConfigMap, Flaw};
use crate::kinds::{lease, machines};
use crate::schedule::prelude::*;

/// EKS registers this webhook configuration for Fargate profiles, and Fargate's log router is set up
/// in this namespace.
const FARGATE_OBJECTS: [(Kind, &str); 2] = [
    (Kind::MutatingWebhookConfiguration, "0500-amazon-eks-fargate-mutation.amazonaws.com"),
    (Kind::Namespace, "aws-observability"),
];

/// Why nodes of unknown shape may appear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HiddenGrowth {
    Configured,
    Detected(GrowthSign),
    /// cluster-autoscaler runs, and its status does not show which groups it has.
    Status(Flaw),
    /// An autoscaler's objects lie in a namespace where a tenant could have forged them.
    Untrusted,
    /// The cluster has this kind of node group, and podfit cannot read them.
    Unread(Kind),
    /// These groups have no node to copy.
    Groups(Vec<Text>),
    /// These groups may have zones in which they have no node yet.
    Zones(Vec<Text>),
    /// These groups mix instance types, and may have larger ones than their nodes show.
    InstanceTypes(Vec<Text>),
    /// The pod selects a NodePool of this name, which does not exist yet.
    MissingNodePool(Text),
    /// The pod uses a ComputeClass, for which GKE makes nodes outside the node pools.
    ComputeClass,
    /// A node has joined, and still lacks the labels of its zone, region and instance type.
    Uninitialized,
}

/// Whether the configuration leaves it to the cluster to show what may appear.
pub fn is_automatic(Context { config, .. }: &Context) -> bool {
    config.other_nodes_may_appear.is_none() && config.node_pools.is_empty()
}

/// Growth that could serve some pod.
pub fn hidden_growth(cx: &Context) -> Option<HiddenGrowth> {
    for_any_pod(cx).or_else(|| {
        let hidden = is_automatic(cx).then(|| Groups::of(cx).hidden)?;
        let names: Vec<_> = hidden.iter().map(|group| group.pool.name.clone()).collect();
        (!names.is_empty()).then_some(HiddenGrowth::Groups(names))
    })
}

/// Growth that could serve any pod.
pub fn for_any_pod(cx: &Context) -> Option<HiddenGrowth> {
    match cx.config.other_nodes_may_appear {
        Some(true) => Some(HiddenGrowth::Configured),
        _ => is_automatic(cx).then(|| detected(cx)).flatten(),
    }
}

/// What the cluster shows of growth that could serve any pod, whatever the configuration says.
pub fn detected(cx: &Context) -> Option<HiddenGrowth> {
    let Context { cluster, now, .. } = cx;
    let flaw = |namespace| {
        let holds = |kind, name| cluster.holds(&Key::new(kind, namespace, name));
        match cluster.get::<ConfigMap>(namespace, config_map::NAME) {
            Some(status) => status.flaw(*now),
            None if holds(Kind::ConfigMap, config_map::NAME) => Some(Flaw::Unreadable),
            None => holds(Kind::Lease, lease::NAME).then_some(Flaw::Missing),
        }
    };
    let is_unread = |kind: &Kind| {
        cluster.unlisted().contains(*kind)
            || cluster
                .unreadable(*kind)
                .any(|key| trusted_namespaces(cx).any(|it| key.namespace == it))
    };
    let is_there = |(kind, name): &(Kind, &str)| cluster.holds(&Key::new(*kind, "", name));
    (cluster.growth_sign(*now))
        .or_else(|| FARGATE_OBJECTS.iter().any(is_there).then_some(GrowthSign::Fargate))
        .map(HiddenGrowth::Detected)
        .or_else(|| trusted_namespaces(cx).find_map(flaw).map(HiddenGrowth::Status))
        .or_else(|| machines::KINDS.iter().find(is_unread).map(HiddenGrowth::Unread))
        .or_else(|| untrusted_namespace(cx).map(|_| HiddenGrowth::Untrusted))
}

/// A namespace that is not trusted, and has an autoscaler's objects that no trusted status lists.
pub fn untrusted_namespace(cx: &Context) -> Option<Text> {
    let untrusted = |kind| {
        let holding = cx.cluster.namespaces_holding(kind).into_iter();
        holding.filter(|namespace| !trusted_namespaces(cx).any(|it| namespace == it))
    };
    let listed = std::cell::LazyCell::new(|| Groups::of(cx).machines);
    let has_unlisted_group = |namespace: &Text| {
        groups::machines_in(cx, namespace)
            .filter(|object| object.group.pool.max_nodes != Some(0))
            .any(|object| !listed.iter().any(|it| std::ptr::eq(*it, object)))
    };
    let with_groups = machines::KINDS.iter().flat_map(untrusted).filter(has_unlisted_group);
    [Kind::ConfigMap, Kind::Lease].into_iter().flat_map(untrusted).chain(with_groups).next()
}
