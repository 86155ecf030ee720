//! Node selectors, answered from the label index.

use super::prelude::*;
use crate::model::label_keys::OS;

pub fn with_label(cx: &Context, key: &str, value: &str) -> NodeSet {
    cx.cluster.nodes().with_label(key, value).map(|members| members.to_set()).unwrap_or_default()
}

pub fn meeting(cx: &Context, requirement: &Requirement) -> Budgeted<NodeSet> {
    let nodes = cx.cluster.nodes();
    let mut named = nodes.none();
    cx.spend_on_sets(1 + requirement.values.len())?;
    if let Some(topology) = nodes.topology(&requirement.key) {
        match requirement.operator {
            Operator::Exists | Operator::DoesNotExist => topology.labelled().add_to(&mut named),
            Operator::In | Operator::NotIn => {
                let domains = requirement.values.iter().filter_map(|value| topology.find(value));
                domains.for_each(|domain| topology.members(domain).add_to(&mut named));
            }
            _ => {
                cx.spend_on_sets(topology.domain_count())?;
                let domains =
                    topology.domains().filter(|d| requirement.admits(Some(topology.value(*d))));
                domains.for_each(|domain| topology.members(domain).add_to(&mut named));
            }
        }
    }
    Ok(if requirement.admits(None) { nodes.all().clone() - &named } else { named })
}

/// For a `matchFields` entry, which is on the node's name.
pub fn meeting_field(cx: &Context, requirement: &Requirement) -> Budgeted<NodeSet> {
    let nodes = cx.cluster.nodes();
    cx.spend_on_sets(1 + requirement.values.len())?;
    let named: NodeSet = requirement.values.iter().filter_map(|name| nodes.find(name)).collect();
    Ok(if requirement.operator == Operator::NotIn { nodes.all().clone() - &named } else { named })
}

/// Each requirement of a term, with the nodes that meet it.
pub fn by_requirement<'a>(
    cx: &Context,
    term: &'a NodeSelectorTerm,
) -> impl Iterator<Item = Budgeted<(&'a Requirement, NodeSet)>> {
    let labels = term.match_expressions.iter().map(|r| Ok((r, meeting(cx, r)?)));
    labels.chain(term.match_fields.iter().map(|r| Ok((r, meeting_field(cx, r)?))))
}

pub fn any_of(cx: &Context, terms: &[NodeSelectorTerm]) -> Budgeted<NodeSet> {
    let mut any = cx.cluster.nodes().none();
    for term in terms.iter().filter(|term| !term.is_empty()) {
        let mut all = cx.cluster.nodes().all().clone();
        for meeting in by_requirement(cx, term) {
            all &= &meeting?.1;
        }
        any |= &all;
    }
    Ok(any)
}

/// The same for one node, which needs no work on whole sets.
pub fn selects_node(cx: &Context, selector: &NodeSelector, node: NodeId) -> bool {
    let nodes = cx.cluster.nodes();
    selector.node_selector_terms.iter().any(|term| {
        !term.is_empty()
            && term.match_expressions.iter().all(|it| it.admits(nodes.label(node, &it.key)))
            && term.match_fields.iter().all(|it| it.admits(Some(nodes.name(node))))
    })
}

/// One node affinity term, with all else that the pod asks of a node's labels.
pub struct Alternative {
    pub labels: Vec<Requirement>,
    pub names: Vec<Requirement>,
}

pub fn alternatives(cx: &Context, pod: &PodSpec) -> Budgeted<Vec<Alternative>> {
    let selected = pod.node_selector.iter().map(|(key, value)| Requirement::equals(key, value));
    let needed = pod.needed_keys().map(|key| Requirement::new(key, Operator::Exists, []));
    let shared: Vec<Requirement> = selected.chain(needed).collect();
    let Some(required) = pod.required_nodes() else {
        return Ok(vec![Alternative { labels: shared, names: Vec::new() }]);
    };
    let alternative = |term: &NodeSelectorTerm| {
        cx.spend_on_sets(
            shared.len() + term.requirements().map(|r| 1 + r.values.len()).sum::<usize>(),
        )?;
        Ok(Alternative {
            labels: [&shared[..], &term.match_expressions].concat(),
            names: term.match_fields.to_vec(),
        })
    };
    required.node_selector_terms.iter().filter(|term| !term.is_empty()).map(alternative).collect()
}

/// Whether the pod asks for Linux or Windows, in a cluster whose nodes all run the other.
pub fn is_for_absent_os(cx: &Context, pod: &PodSpec) -> Budgeted<bool> {
    let nodes = cx.cluster.nodes();
    let is_absent = |os: &Text| {
        ["linux", "windows"].contains(&os.as_str())
            && nodes.with_label(OS, os).is_none_or(|members| members.is_empty())
    };
    let asks_for_it = |r: &Requirement| {
        label_keys::current(&r.key) == OS
            && r.operator == Operator::In
            && r.values.iter().all(is_absent)
    };
    let alternatives = alternatives(cx, pod)?;
    Ok(!nodes.with_key(OS).is_empty()
        && !alternatives.is_empty()
        && alternatives.iter().all(|it| it.labels.iter().any(asks_for_it)))
}
