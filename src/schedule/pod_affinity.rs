//! Required pod affinity and anti-affinity against the pods that are there.

use std::collections::BTreeSet;

use super::neighbours::Neighbours;
use super::{Budgeted, Context, PodInfo};
use crate::cluster::{GroupId, NodeSet};
use crate::model::Text;
use crate::model::affinity::PodAffinityTerm;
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

pub fn selects_itself(cx: &Context, pod: &PodInfo, term: &PodAffinityTerm) -> bool {
    selects(cx, term, pod.namespace(), pod.namespace(), pod.labels())
}

/// Whether the pod matches all its own affinity terms, and so can start the group that it seeks.
pub fn may_be_first(cx: &Context, pod: &PodInfo) -> bool {
    pod.spec().required_affinity().iter().all(|term| selects_itself(cx, pod, term))
}

pub fn selected_groups(
    cx: &Context,
    pod: &PodInfo,
    term: &PodAffinityTerm,
) -> Budgeted<Vec<GroupId>> {
    let (pods, own) = (cx.cluster.pods(), pod.namespace());
    let Some(selector) = &term.label_selector else { return Ok(Vec::new()) };
    let mut namespaces: BTreeSet<&Text> = term.listed_namespaces(own).iter().collect();
    if let Some(wanted) = &term.namespace_selector {
        for name in pods.namespaces() {
            cx.spend_on_sets(wanted.weight())?;
            if wanted.is_empty() || wanted.matches(&cx.cluster.namespace(name).labels) {
                namespaces.insert(name);
            }
        }
    }
    let mut groups = Vec::new();
    for namespace in namespaces {
        groups.extend(cx.pods_matching(namespace, selector)?);
    }
    Ok(groups)
}

/// The registered nodes on which `groups` have one of the neighbours.
pub fn hosts(cx: &Context, groups: &[GroupId], neighbours: Neighbours) -> Budgeted<NodeSet> {
    let mut hosts = cx.cluster.nodes().none();
    for placed in groups.iter().map(|group| neighbours.placed(cx, *group)) {
        cx.spend(1 + placed.len())?;
        placed.iter().for_each(|placed| hosts.insert(placed.node));
    }
    Ok(hosts & cx.cluster.nodes().all())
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
    let Some((first, rest)) = terms.split_first() else { return Ok(None) };
    let mut groups = selected_groups(cx, pod, first)?;
    cx.spend(groups.len() * rest.iter().map(PodAffinityTerm::weight).sum::<usize>())?;
    groups.retain(|id| {
        let shape = &cx.cluster.pods().group(*id).shape;
        rest.iter().all(|term| selects(cx, term, pod.namespace(), &shape.namespace, &shape.labels))
    });

    let hosts = hosts(cx, &groups, neighbours)?;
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
    let mut add = |key, is_own, groups: &[GroupId]| {
        cx.spend_on_sets(2 + all.len())?;
        let hosts = hosts(cx, groups, neighbours)?;
        match all.iter_mut().find(|known| known.key == key && known.is_own == is_own) {
            Some(known) => known.hosts |= &hosts,
            None if hosts.is_empty() => {}
            None => all.push(Repulsion { key, hosts, is_own }),
        }
        Ok(())
    };
    for term in pod.spec().required_anti_affinity() {
        add(&term.topology_key, true, &selected_groups(cx, pod, term)?)?;
    }
    for id in cx.cluster.pods().may_repel(pod.namespace(), pod.labels()) {
        let shape = &cx.cluster.pods().group(id).shape;
        for term in &shape.traits.anti_affinity {
            cx.spend(term.weight())?;
            if selects(cx, term, &shape.namespace, pod.namespace(), pod.labels()) {
                add(&term.topology_key, false, &[id])?;
            }
        }
    }
    Ok(all)
}
