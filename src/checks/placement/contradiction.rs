//! Rules that no node and no neighbour could ever satisfy together.

use super::wanted::Wanted;
use super::{growth, pod_affinity};
use crate::checks::{Budgeted, Check, Context, Finding, PodInfo};
use crate::kinds::Kind;
use crate::model::affinity::PodAffinityTerm;
use crate::model::label_keys::{HOSTNAME, REGION, ZONE};
use crate::model::pod::PodSpec;
use crate::model::prose::Few;
use crate::model::selector::{LabelSelector, NodeSelectorTerm, Operator, Requirement};
use crate::model::value_set::{self, ValueSet};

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

pub fn find<'a>(cx: &'a Context, pod: &'a PodInfo) -> Budgeted<Option<Finding<'a>>> {
    let finding = match among_node_rules(cx, pod.spec())? {
        None => among_pod_terms(cx, pod)?,
        found => found,
    };
    Ok(finding.map(|finding| {
        finding.reworded(|why| format!("can never be scheduled on any node: {why}"))
    }))
}

fn among_node_rules<'a>(cx: &Context, pod: &PodSpec) -> Budgeted<Option<Finding<'a>>> {
    if pod.required_nodes().is_none() {
        return Ok(None);
    }
    let mut first = None;
    for alternative in alternatives(cx, pod)? {
        match value_set::contradiction(&alternative.labels)
            .or_else(|| value_set::contradiction(&alternative.names))
        {
            Some(clash) => first = first.or(Some(clash)),
            None => return Ok(None),
        }
    }
    Ok(Some(Finding::never(Check::Placement, move || match first.as_deref() {
        None => "nodeAffinity has no term that is not empty, and an empty term matches no node. \
                 Remove the required nodeAffinity."
            .into(),
        Some(clash) => match clash.iter().find(|r| ValueSet::meeting([*r]).is_impossible()) {
            Some(alone) if alone.is_comparison() => {
                format!(
                    "nodeAffinity {alone} does not compare with an integer. Give it one integer value."
                )
            }
            Some(alone) => format!("nodeAffinity {alone} lists no value. List one."),
            None => format!(
                "the rules {} contradict each other. Remove one of them.",
                Few::of(clash).joined_by(" and ")
            ),
        },
    })))
}

fn among_pod_terms<'a>(cx: &'a Context, pod: &'a PodInfo) -> Budgeted<Option<Finding<'a>>> {
    const ONE_POD: &str = "one pod must match every required podAffinity term";
    let near = pod.spec().required_affinity();
    let never = |why: String| Ok(Some(Finding::never(Check::Placement, move || why.clone())));
    if near.is_empty() {
        return Ok(None);
    }
    if near.iter().any(|term| term.label_selector.is_none()) {
        return never(
            "a required podAffinity term has no labelSelector, so it matches no pod. Add one."
                .into(),
        );
    }
    cx.spend_on_sets(near.iter().map(PodAffinityTerm::weight).sum())?;
    cx.spend(Wanted::weight(pod, None))?;
    let wanted = Wanted::by(cx, pod);
    if let Some(clash) = value_set::contradiction(&wanted.labels) {
        let clash = Few::of(clash).joined_by(" and ");
        return never(format!("{ONE_POD}, and none can have {clash}. Keep one of them required."));
    }
    if wanted.have_no_namespace() {
        return never(format!(
            "{ONE_POD}, and the terms have no namespace in common. Keep one term required."
        ));
    }

    let nodes = cx.cluster.nodes();
    for (near, away) in near_and_away(cx, pod)? {
        let (near_key, away_key) = (&near.topology_key, &away.topology_key);
        // A host lies in one zone, and whatever makes nodes here gives each its zone.
        let is_inside = near_key == HOSTNAME
            && [ZONE, REGION].contains(&away_key.as_str())
            && !nodes.all().is_empty()
            && nodes.all().is_within(&nodes.with_key(away_key))
            && growth::pools(cx).next().is_none();
        if near_key == away_key || is_inside {
            let finding = Finding::never(Check::Placement, move || {
                format!(
                    "{}. Remove one of the two, or make it preferred.",
                    describe_torn(near, away)
                )
            });
            return Ok(Some(if is_inside { finding.resting_on(Kind::Node) } else { finding }));
        }
    }
    Ok(None)
}

pub fn describe_torn(near: &PodAffinityTerm, away: &PodAffinityTerm) -> String {
    let pods: String = near.label_selector.iter().map(LabelSelector::to_string).collect();
    format!(
        "podAffinity on {} contradicts podAntiAffinity on {} for the pods with {pods}",
        near.topology_key, away.topology_key
    )
}

/// The pairs of terms in which any pod that satisfies the affinity also trips the anti-affinity.
pub fn near_and_away<'a>(
    cx: &Context,
    pod: &'a PodInfo,
) -> Budgeted<Vec<(&'a PodAffinityTerm, &'a PodAffinityTerm)>> {
    let (near, away) = (pod.spec().required_affinity(), pod.spec().required_anti_affinity());
    // A pod that matches its own terms may be the first, and then needs no neighbour.
    if near.is_empty() || away.is_empty() || pod_affinity::may_be_first(cx, pod) {
        return Ok(Vec::new());
    }
    cx.spend(Wanted::weight(pod, None))?;
    let wanted = Wanted::by(cx, pod);
    let mut pairs = Vec::new();
    for away in away {
        cx.spend(Wanted::weight(pod, Some(away)))?;
        if wanted.are_selected_by(away) {
            pairs.extend(near.iter().map(|near| (near, away)));
        }
    }
    Ok(pairs)
}
