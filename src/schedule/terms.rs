//! Which pods a pod affinity term or a spread selects.

use std::collections::BTreeSet;

use super::prelude::*;
use super::selected::Selected;
use crate::cluster::Shape;
use crate::model::label_keys::{PER_POD, UNCHOSEN};
use crate::model::map::Labelled;

/// Whether `term`, on a pod in `own`, selects a pod in `namespace` with `labels`.
pub fn selects(
    cx: &Context,
    term: &PodAffinityTerm,
    own: &Text,
    namespace: &Text,
    labels: &impl Labelled,
) -> bool {
    term.selects(labels)
        && (term.listed_namespaces(own).contains(namespace)
            || term.namespace_selector.as_ref().is_some_and(|selector| {
                selector.is_empty() || selector.matches(&cx.cluster.namespace(namespace).labels)
            }))
}

/// Whether `term`, which is `pod`'s, selects `other`.
pub fn selects_pod(cx: &Context, pod: &PodInfo, term: &PodAffinityTerm, other: &Shape) -> bool {
    selects(cx, term, pod.namespace(), &other.namespace, &other.labels)
}

/// Whether `spread`, on a pod in `namespace`, counts `other`.
pub fn spreads_from(namespace: &Text, spread: &Spread, other: &Shape) -> bool {
    other.namespace == *namespace && spread.counted().is_some_and(|it| it.matches(&other.labels))
}

/// Whether it may matter to the rules between the two where `other` is.
pub fn concern(cx: &Context, pod: &PodInfo, other: &Shape) -> bool {
    !other.traits.anti_affinity.is_empty()
        || pod.spec().pod_terms().any(|term| selects_pod(cx, pod, term, other))
        || pod.spec().hard_spreads().any(|spread| spreads_from(pod.namespace(), spread, other))
}

/// Replicas differ in the values of some labels, so a rule on one may not hold between them.
pub fn varies_by_replica(selector: &Option<LabelSelector>) -> bool {
    selector.iter().any(|selector| {
        let expressions = selector.match_expressions.iter().filter(|it| !it.values.is_empty());
        let mut keys = selector.match_labels.keys().chain(expressions.map(|it| &it.key));
        keys.any(|key| PER_POD.contains(&key.as_str()))
    })
}

/// Whether a rule can be held against `other`. Simulated replicas share one stand-in for the labels
/// in which real ones differ, so a rule on such a label would match them all.
pub fn holds_for(selector: &Option<LabelSelector>, other: &Shape) -> bool {
    !(varies_by_replica(selector)
        && PER_POD.iter().any(|key| other.labels.label(key) == Some(UNCHOSEN)))
}

/// The anti-affinity terms that keep the pod's own replicas apart.
pub fn between_replicas<'a>(
    cx: &Context,
    pod: &'a PodInfo,
) -> impl Iterator<Item = &'a PodAffinityTerm> {
    let terms = pod.spec().required_anti_affinity().iter();
    terms.filter(|term| selects_itself(cx, pod, term) && !varies_by_replica(&term.label_selector))
}

pub fn selects_itself(cx: &Context, pod: &PodInfo, term: &PodAffinityTerm) -> bool {
    selects(cx, term, pod.namespace(), pod.namespace(), pod.labels())
}

/// Whether the pod matches all its own affinity terms, and so needs no other pod to be near.
pub fn may_be_first(cx: &Context, pod: &PodInfo) -> bool {
    pod.spec().required_affinity().iter().all(|term| selects_itself(cx, pod, term))
}

/// The namespaces in which `term` looks. `None` stands for all.
fn namespaces<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
    term: &'a PodAffinityTerm,
) -> Budgeted<BTreeSet<Option<&'a str>>> {
    let mut namespaces: BTreeSet<_> =
        term.listed_namespaces(pod.namespace()).iter().map(|name| Some(name.as_str())).collect();
    match &term.namespace_selector {
        Some(wanted) if wanted.is_empty() => namespaces = [None].into(),
        Some(wanted) => {
            for name in cx.cluster.pods().namespaces() {
                cx.spend_on_sets(wanted.weight())?;
                if wanted.matches(&cx.cluster.namespace(name).labels) {
                    namespaces.insert(Some(name));
                }
            }
        }
        None => {}
    }
    Ok(namespaces)
}

/// The pods that every one of `terms` selects.
pub fn selected(cx: &Context, pod: &PodInfo, terms: &[PodAffinityTerm]) -> Budgeted<Selected> {
    let (mut selector, mut common) = (LabelSelector::default(), None::<BTreeSet<_>>);
    for term in terms {
        let Some(own) = &term.label_selector else { return Ok(Selected::default()) };
        cx.spend(own.weight())?;
        selector.match_expressions.extend(own.requirements());
        let own = namespaces(cx, pod, term)?;
        common = Some(match common {
            Some(common) if own.contains(&None) => common,
            Some(common) if !common.contains(&None) => &common & &own,
            _ => own,
        });
    }
    Selected::of(cx, common.unwrap_or_default(), &selector)
}
