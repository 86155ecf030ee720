//! Rules that no node and no neighbour could ever satisfy together.

use super::affinity_targets::{AffinityTargets, conflicting_terms};
use super::growth;
use super::matching::{Alternative, alternatives};
use super::prelude::*;
use crate::model::label_keys::{REGION, ZONE};
use crate::model::value_set;

#[derive(Clone)]
pub enum Contradiction<'a> {
    /// Every node affinity term is empty.
    EmptyTerms,
    /// No node can have labels that meet all of these.
    NodeLabels(Vec<Requirement>),
    /// A pod affinity term has no selector.
    NoSelector,
    /// One pod must match every pod affinity term, and none can meet all of these.
    PodLabels(Vec<Requirement>),
    NoCommonNamespace,
    /// The pods that the first term seeks, the second keeps away.
    Terms(&'a PodAffinityTerm, &'a PodAffinityTerm),
}

pub fn find<'a>(
    cx: &Context,
    pod: &'a PodInfo,
    eligible: &NodeSet,
) -> Budgeted<Option<Contradiction<'a>>> {
    // A node that meets the node rules shows that they can be met.
    match if eligible.is_empty() { among_node_rules(cx, pod.spec())? } else { None } {
        None => among_pod_terms(cx, pod),
        found => Ok(found),
    }
}

fn among_node_rules<'a>(cx: &Context, pod: &PodSpec) -> Budgeted<Option<Contradiction<'a>>> {
    if pod.required_nodes().is_none() {
        return Ok(None);
    }
    let mut first = None;
    for Alternative { labels, names } in alternatives(cx, pod)? {
        match value_set::contradiction(&labels).or_else(|| value_set::contradiction(&names)) {
            Some(clash) => first = first.or(Some(clash)),
            None => return Ok(None),
        }
    }
    Ok(Some(first.map_or(Contradiction::EmptyTerms, Contradiction::NodeLabels)))
}

fn among_pod_terms<'a>(cx: &Context, pod: &'a PodInfo) -> Budgeted<Option<Contradiction<'a>>> {
    let terms = pod.spec().required_affinity();
    if terms.is_empty() {
        return Ok(None);
    }
    if terms.iter().any(|term| term.label_selector.is_none()) {
        return Ok(Some(Contradiction::NoSelector));
    }
    cx.spend_on_sets(terms.iter().map(PodAffinityTerm::weight).sum())?;
    cx.spend(AffinityTargets::weight(pod, None))?;
    let targets = AffinityTargets::by(cx, pod);
    if let Some(clash) = value_set::contradiction(&targets.labels) {
        return Ok(Some(Contradiction::PodLabels(clash)));
    }
    if targets.have_no_namespace() {
        return Ok(Some(Contradiction::NoCommonNamespace));
    }
    let nodes = cx.cluster.nodes();
    // A host lies in one zone, and whatever makes nodes here gives each its zone.
    let is_inside = |inner: &Text, outer: &Text| {
        inner == HOSTNAME
            && [ZONE, REGION].contains(&outer.as_str())
            && !nodes.all().is_empty()
            && nodes.all().is_within(&nodes.with_key(outer))
            && growth::pools(cx).next().is_none()
    };
    let mut pairs = conflicting_terms(cx, pod)?.into_iter();
    let pair = pairs.find(|(a, b)| {
        a.topology_key == b.topology_key || is_inside(&a.topology_key, &b.topology_key)
    });
    Ok(pair.map(|(affinity, anti_affinity)| Contradiction::Terms(affinity, anti_affinity)))
}
