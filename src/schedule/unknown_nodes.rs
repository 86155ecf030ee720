//! Whether a node of unknown shape could serve one particular pod. If so, a problem that it has
//! with the known nodes proves nothing.

use super::growth::groups::{self, Groups};
use super::growth::promise::{self, Needs, Promise, Source};
use super::growth::{HiddenGrowth, hidden};
use crate::cluster::{GrowthSign, Topology};
use crate::model::label_keys::{INSTANCE_TYPE, KARPENTER_POOL, REGION, ZONE};
use crate::model::value_set::ValueSet;
use crate::schedule::prelude::*;

const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
const COMPUTE_CLASS: &str = "cloud.google.com/compute-class";
/// GKE gives a namespace's pods the ComputeClass that one of these labels names.
const DEFAULT_COMPUTE_CLASS: [&str; 2] = [
    "cloud.google.com/default-compute-class",
    "cloud.google.com/default-compute-class-non-daemonset",
];

/// Growth that could serve this pod, beyond the pools that it is `eligible` for.
/// `is_cured` says whether the problem is gone for the same pod with fewer rules.
pub fn for_pod(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    is_cured: impl Fn(&PodInfo, &Eligible) -> Budgeted<bool>,
) -> Budgeted<Option<HiddenGrowth>> {
    let needs = Needs::of(cx, pod)?;
    let growth = (missing_node_pool(cx, &needs).map(HiddenGrowth::MissingNodePool))
        .or_else(|| hidden::for_any_pod(cx))
        .or_else(|| uses_compute_class(cx, pod, &needs).then_some(HiddenGrowth::ComputeClass))
        .or_else(|| {
            awaits_cloud_labels(cx, eligible, &needs).then_some(HiddenGrowth::Uninitialized)
        });
    if growth.is_some() || !hidden::is_automatic(cx) {
        return Ok(growth);
    }
    if has_fargate_neighbour(cx, pod)? {
        return Ok(Some(HiddenGrowth::Detected(GrowthSign::Fargate)));
    }

    let (groups, mut empty) = (Groups::of(cx), Vec::new());
    for group in &groups.hidden {
        let is_counted = eligible.pools.iter().any(|fit| std::ptr::eq(fit.pool, &group.pool));
        let met = Promise { pool: &group.pool, source: Source::Unknown }.met(cx, pod, &needs)?;
        if !is_counted && met.iter().any(|alternative| !selects_only_seen(&groups, alternative)) {
            empty.push(group.pool.name.clone());
        }
    }
    if !empty.is_empty() {
        return Ok(Some(HiddenGrowth::Groups(empty)));
    }
    if groups.seen.is_empty() {
        return Ok(None);
    }
    match in_other_zones(cx, pod, &is_cured)? {
        None => on_other_instance_types(cx, pod, &groups, &is_cured),
        growth => Ok(growth),
    }
}

fn values_of(alternative: &[Requirement], key: &str) -> ValueSet {
    ValueSet::meeting(alternative.iter().filter(|requirement| requirement.key == key))
}

/// The values of `key` in each alternative that a new node could meet only with that label.
fn required_values<'a>(needs: &'a Needs, key: &'a str) -> impl Iterator<Item = ValueSet> {
    (needs.alternatives.iter())
        .filter(|alternative| !alternative.iter().any(promise::rules_out_new_hosts))
        .map(move |alternative| values_of(alternative, key))
        .filter(|values| !values.may_be_absent())
}

/// Helm and Flux apply custom resources after workloads, so it may be about to be created.
fn missing_node_pool(cx: &Context, needs: &Needs) -> Option<Text> {
    let is_missing = |name: &&Text| !cx.cluster.holds(&Key::new(Kind::NodePool, "", name));
    required_values(needs, KARPENTER_POOL)
        .find_map(|names| names.listed()?.iter().find(is_missing).cloned())
}

/// Built-in classes need no setup, so a list of node pools does not rule them out.
fn uses_compute_class(cx: &Context, pod: &PodInfo, needs: &Needs) -> bool {
    let has_default = || {
        let namespace = cx.cluster.namespace(pod.namespace());
        DEFAULT_COMPUTE_CLASS.iter().any(|key| namespace.labels.contains(key))
    };
    groups::is_gke(cx)
        && cx.config.other_nodes_may_appear.is_none()
        && (required_values(needs, COMPUTE_CLASS).next().is_some() || has_default())
}

/// Whether the pod needs a label that the cloud controller manager has yet to give a new node.
fn awaits_cloud_labels(cx: &Context, eligible: &Eligible, needs: &Needs) -> bool {
    let topology_keys = eligible.filters.iter().filter_map(|(filter, _)| match filter {
        Filter::TopologyKey(key, _) => Some(*key),
        _ => None,
    });
    let mut keys = needs.alternatives.iter().flatten().map(|it| &it.key).chain(topology_keys);
    keys.any(|key| [ZONE, REGION, INSTANCE_TYPE].contains(&label_keys::current(key)))
        && (cx.cluster.nodes().taints())
            .any(|(taint, nodes)| taint.key == UNINITIALIZED && nodes.overlaps(&starting_nodes(cx)))
}

/// Whether a pod in its namespace waits for Fargate. That matters only where podfit sees no webhook
/// configurations, as in an older snapshot, since Fargate's own is the plainer sign.
fn has_fargate_neighbour(cx: &Context, pod: &PodInfo) -> Budgeted<bool> {
    let pods = cx.cluster.pods();
    if cx.cluster.count(Kind::MutatingWebhookConfiguration) == 0 {
        for group in pods.in_namespace(pod.namespace()) {
            cx.spend(1)?;
            let pending = pods.group(group).shape.traits.unbound.as_ref();
            if pending.is_some_and(|spec| spec.scheduler() == "fargate-scheduler") {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether the requirements name only groups that have a node to copy.
fn selects_only_seen(groups: &Groups, alternative: &[Requirement]) -> bool {
    label_keys::POOLS.iter().any(|key| {
        let set = values_of(alternative, key);
        let labels = || groups.seen.iter().filter_map(|seen| seen.label);
        let is_seen = |value: &Text| labels().any(|(k, v, _)| k == *key && v == value);
        !set.may_be_absent() && set.listed().is_some_and(|values| values.iter().all(is_seen))
    })
}

/// The autoscaler plans with a copy of a node, but the real one may come up in another zone.
fn in_other_zones(
    cx: &Context,
    pod: &PodInfo,
    is_cured: impl Fn(&PodInfo, &Eligible) -> Budgeted<bool>,
) -> Budgeted<Option<HiddenGrowth>> {
    let relaxed = pod.edited(cx.config, |spec| allow_any_value(cx, spec, label_keys::is_zone));
    if relaxed.spec() == pod.spec() {
        return Ok(None);
    }
    let eligible = Eligible::of(cx, &relaxed)?;
    let growing = eligible.pools.iter().filter(|fit| fit.is_copied());
    let names: Vec<Text> = growing.map(|fit| fit.pool.name.clone()).collect();
    Ok((!names.is_empty() && is_cured(&relaxed, &eligible)?).then_some(HiddenGrowth::Zones(names)))
}

/// A group that mixes instance types may get any other, even at its maximum, as nodes are replaced.
fn on_other_instance_types(
    cx: &Context,
    pod: &PodInfo,
    groups: &Groups,
    is_cured: impl Fn(&PodInfo, &Eligible) -> Budgeted<bool>,
) -> Budgeted<Option<HiddenGrowth>> {
    cx.spend(10 * cx.cluster.nodes().all().len())?;
    let mixed = groups.mixed(cx);
    if mixed.is_empty() {
        return Ok(None);
    }
    let varies = |key: &str| label_keys::is_zone(key) || label_keys::current(key) == INSTANCE_TYPE;
    let mut relaxed = pod.edited(cx.config, |spec| allow_any_value(cx, spec, varies));
    // A larger node has more of what the group's nodes have, and no new sort of device.
    let mixed_nodes = groups.nodes_of(&mixed);
    let sizes = || cx.cluster.nodes().sizes().filter(|(_, nodes)| nodes.overlaps(&mixed_nodes));
    relaxed.demand = Amounts::NONE;
    for (name, amount) in pod.demand.iter().filter(|(name, _)| resources::is_extended(name)) {
        if sizes().all(|(size, _)| size.healed.get(name).is_none()) {
            relaxed.demand.set(name, amount);
        }
    }
    let eligible = Eligible::of(cx, &relaxed)?;
    let serving = mixed.iter().filter(|seen| groups.members(seen).overlaps(&eligible.nodes));
    let names: Vec<Text> = serving.map(|seen| seen.group.pool.name.clone()).collect();
    Ok((!names.is_empty() && is_cured(&relaxed, &eligible)?)
        .then_some(HiddenGrowth::InstanceTypes(names)))
}

/// Rewrites the pod's rules as if each label that `varies` could have every value.
fn allow_any_value(cx: &Context, spec: &mut PodSpec, varies: impl Fn(&str) -> bool) {
    let nodes = cx.cluster.nodes();
    // A key that no node has is a typo, such as `topology.kubernetes/zone`, and its rules stay.
    let varies = |key: &str| varies(key) && nodes.topology(key).is_some();
    let affinity = &mut spec.affinity;
    spec.node_selector.retain(|key, _| !varies(key));
    spec.topology_spread_constraints.retain(|it| !(it.is_hard() && varies(&it.topology_key)));
    affinity.pod_affinity.required.retain(|term| !varies(&term.topology_key));
    // However many zones there are, pods that keep to different ones need different nodes.
    affinity.pod_anti_affinity.required.retain_mut(|term| {
        if !varies(&term.topology_key) {
            return true;
        }
        let is_everywhere = nodes.all().is_within(&nodes.with_key(&term.topology_key));
        term.topology_key = HOSTNAME.into();
        is_everywhere && nodes.topology(HOSTNAME).is_some_and(Topology::is_per_node)
    });
    let required = affinity.node_affinity.required.iter_mut();
    let terms = required.flat_map(|required| required.node_selector_terms.iter_mut());
    for requirement in terms.flat_map(|term| term.match_expressions.iter_mut()) {
        if varies(&requirement.key) && requirement.operator != Operator::DoesNotExist {
            *requirement = Requirement::new(&requirement.key, Operator::Exists, []);
        }
    }
}
