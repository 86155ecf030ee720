//! Required pod affinity and anti-affinity against the pods that are there.

use std::collections::BTreeSet;

use super::neighbours::Neighbours;
use super::selected::Selected;
use super::{Budgeted, Context, PodInfo};
use crate::cluster::{Common, NodeSet};
use crate::model::Text;
use crate::model::affinity::PodAffinityTerm;
use crate::model::map::Labelled;
use crate::model::selector::LabelSelector;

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

pub fn selects_itself(cx: &Context, pod: &PodInfo, term: &PodAffinityTerm) -> bool {
    selects(cx, term, pod.namespace(), pod.namespace(), pod.labels())
}

/// Whether the pod matches all its own affinity terms, and so can start the group that it seeks.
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

/// Every node that shares a domain of `key` with one of `hosts`.
pub fn around(cx: &Context, key: &str, hosts: NodeSet) -> NodeSet {
    cx.cluster.nodes().topology(key).map(|topology| topology.around(hosts)).unwrap_or_default()
}

/// The nodes that satisfy the pod's affinity. `None` if it has none, or is the first of its group.
pub fn satisfying(
    cx: &Context,
    pod: &PodInfo,
    neighbours: Neighbours,
) -> Budgeted<Option<NodeSet>> {
    let terms = pod.spec().required_affinity();
    if terms.is_empty() {
        return Ok(None);
    }
    let hosts = selected(cx, pod, terms)?.hosts(cx, neighbours)?;
    let (mut passing, mut any_counts) = (cx.cluster.nodes().all().clone(), false);
    for term in terms {
        cx.spend(8 + hosts.len())?;
        let around = around(cx, &term.topology_key, hosts.clone());
        any_counts |= !around.is_empty();
        passing &= &around;
    }
    Ok((any_counts || !may_be_first(cx, pod)).then_some(passing))
}

/// Neighbours that keep the pod out of their domain of one key.
pub struct Repulsion<'a> {
    pub key: &'a Text,
    pub hosts: NodeSet,
    /// Whether the rule is the pod's own, or theirs.
    pub is_own: bool,
}

impl Repulsion<'_> {
    pub fn blocked(&self, cx: &Context) -> NodeSet {
        around(cx, self.key, self.hosts.clone())
    }
}

pub fn repulsions<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
    neighbours: Neighbours,
) -> Budgeted<Vec<Repulsion<'a>>> {
    let mut all: Vec<Repulsion> = Vec::new();
    if neighbours.is_none() {
        return Ok(all);
    }
    let mut add = |key, is_own, node| {
        let at = all.iter().position(|known| known.key == key && known.is_own == is_own);
        let at = at.unwrap_or_else(|| {
            all.push(Repulsion { key, hosts: cx.cluster.nodes().none(), is_own });
            all.len() - 1
        });
        all[at].hosts.insert(node);
    };
    for term in pod.spec().required_anti_affinity() {
        let selected = selected(cx, pod, std::slice::from_ref(term))?;
        selected.for_each_node(cx, neighbours, |node, _| add(&term.topology_key, true, node))?;
    }
    // Pods that are a group each still share their terms, and mostly follow each other.
    let (mut last, mut keys) = (None, Vec::new());
    for id in cx.cluster.pods().may_repel(pod.namespace(), pod.labels()) {
        let common: &Common = &cx.cluster.pods().group(id).shape;
        if last.replace(common).is_none_or(|last| !std::ptr::eq(last, common)) {
            let terms = common.traits.anti_affinity.iter();
            cx.spend(terms.clone().map(PodAffinityTerm::weight).sum())?;
            keys = terms
                .filter(|term| selects(cx, term, &common.namespace, pod.namespace(), pod.labels()))
                .map(|term| &term.topology_key)
                .collect();
        }
        let placed = neighbours.placed(cx, id);
        cx.spend(1 + keys.len() * (keys.len() + placed.len()))?;
        keys.iter().for_each(|key| placed.iter().for_each(|placed| add(key, false, placed.node)));
    }
    all.iter_mut().for_each(|repulsion| repulsion.hosts &= cx.cluster.nodes().all());
    all.retain(|repulsion| !repulsion.hosts.is_empty());
    Ok(all)
}
