//! Rules that do not stop the pod, and do not do what their author thinks.

use super::eligibility::Eligible;
use super::spread::Tally;
use super::{hints, matching};
use crate::checks::{Budgeted, Check, Context, Finding, PodInfo};
use crate::model::Text;

pub fn advise<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: &Eligible,
    found: &mut Vec<Finding<'a>>,
) -> Budgeted<()> {
    let (spec, nodes) = (pod.spec(), cx.cluster.nodes());
    // Where nodes come and go, a preference that none meets today is no mistake.
    let is_fixed = !eligible.may_grow(cx);

    for term in spec.affinity.node_affinity.preferred.iter().map(|p| &p.preference) {
        let broken = term.requirements().find(|r| r.is_comparison() && r.range().is_none());
        if let Some(broken) = broken.filter(|_| eligible.nodes.len() > 1) {
            found.push(Finding::waits(Check::Placement, move || {
                format!(
                    "the preferred nodeAffinity {broken} does not compare with an integer, so the \
                     scheduler fails whenever several nodes fit. Give it one integer value."
                )
            }));
        } else if is_fixed
            && !matching::any_of(cx, std::slice::from_ref(term))?.overlaps(&eligible.nodes)
        {
            found.push(Finding::advice(Check::Placement, move || {
                let meant = term.match_expressions.iter().find_map(|requirement| {
                    let key = &requirement.key;
                    let absent =
                        requirement.values.iter().find(|v| nodes.with_label(key, v).is_none());
                    let value =
                        absent.and_then(|typed| hints::similar_value(cx, key, typed, nodes.all()));
                    value
                        .map(|value| format!(" Did you mean {key}={value}?"))
                        .or_else(|| key_hint(cx, key))
                });
                let meant = meant.unwrap_or_default();
                format!(
                    "the preferred nodeAffinity {term} matches no node that the pod can use.{meant}"
                )
            }));
        }
    }

    let affinity = &spec.affinity;
    let preferred =
        affinity.pod_affinity.preferred.iter().chain(&affinity.pod_anti_affinity.preferred);
    let keys = preferred.map(|p| ("a preferred pod term", &p.pod_affinity_term.topology_key));
    let keys = keys.chain(
        spec.required_anti_affinity().iter().map(|term| ("podAntiAffinity", &term.topology_key)),
    );
    let soft = spec.topology_spread_constraints.iter().filter(|spread| !spread.is_hard());
    for (rule, key) in keys.chain(soft.map(|s| ("topologySpreadConstraints", &s.topology_key))) {
        if is_fixed && nodes.topology(key).is_none() {
            found.push(Finding::advice(Check::Placement, move || {
                let meant = key_hint(cx, key).unwrap_or_default();
                format!("{rule} on {key} has no effect: no node has that label.{meant}")
            }));
        }
    }

    for spread in &spec.topology_spread_constraints {
        let why = match spread.counted() {
            None => "its labelSelector is missing or empty",
            Some(selector) if selector.matches(pod.labels()) => continue,
            Some(_) if !Tally::of(cx, pod, eligible, spread)?.groups.is_empty() => continue,
            Some(_) => "its labelSelector matches neither this pod nor any other",
        };
        found.push(Finding::advice(Check::Placement, move || {
            let key = &spread.topology_key;
            format!("topologySpreadConstraints on {key} spreads nothing: {why}. Select the pod's own labels.")
        }));
    }
    Ok(())
}

fn key_hint(cx: &Context, key: &Text) -> Option<String> {
    let nodes = cx.cluster.nodes();
    let meant =
        hints::similar_key(cx, key, nodes.all()).filter(|_| nodes.topology(key).is_none())?;
    Some(format!(" Did you mean {meant}?"))
}
