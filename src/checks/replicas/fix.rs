//! A fix for too many replicas, tried against the bound.

use serde_json::json;

use super::TooMany;
use crate::checks::edits;
use crate::checks::plan::Plan;
use crate::checks::prelude::*;
use crate::model::affinity::{NodePolicy, WhenUnsatisfiable};
use crate::schedule::forecast::Stall;
use crate::schedule::proof::{Limit, LowMinimum};

/// How many replicas to advise. Where several topology rules meet, the scheduler can get stuck
/// before the bound, so they are played through.
fn fitting(cx: &Context, candidate: &Candidate, update: &Update) -> Budgeted<u64> {
    let Some(eligible) = candidate.route.eligible() else { return Ok(0) };
    let (spec, bound) = (candidate.pod.spec(), update.max_replicas(cx, candidate.pod, eligible)?);
    let most = bound.pods.min(update.replicas());
    if spec.needed_keys().count() + spec.required_anti_affinity().len() < 2 || eligible.may_grow(cx)
    {
        return Ok(most);
    }
    let Some(mut plan) = Plan::new(cx, candidate, most)? else { return Ok(most) };
    let end = plan.recreating().run()?;
    // Cordons and full nodes pass, and are not the rules' fault.
    let is_by_rules = |it: &Rejections| it.reasons().all(UnschedulableReason::is_other_pods);
    let is_stuck = matches!(&end.stall, Some(Stall::Unschedulable(_, it)) if is_by_rules(it));
    Ok(if is_stuck { end.scheduled } else { most })
}

pub fn find(cx: &Context, &TooMany { candidate, update, ref bound, .. }: &TooMany) -> Vec<Fix> {
    let pod = candidate.pod;
    let works = |edit: &dyn Fn(&mut PodSpec)| {
        let edited = candidate.with_pod(cx, pod.edited(cx.config, edit));
        edited.and_then(|edited| fitting(cx, &edited, update)) == Ok(update.replicas())
    };
    let fitting = fitting(cx, candidate, update).unwrap_or(bound.pods).max(1);
    let (replicas, scale_down) =
        (counted(fitting, "replica"), || [update.count_path().set(fitting)]);
    // The other way out, as it follows "or" and as a sentence of its own, with its edits.
    let fewer = |other: Option<(&str, &str, Vec<Edit>)>| match (update.may_use_fewer, other) {
        (true, Some((or, ..))) => Fix::one(format!("Use {replicas}, or {or}."), scale_down()),
        (true, None) => Fix::one(format!("Use {replicas}."), scale_down()),
        (false, Some((_, sentence, edits))) => Fix::one(sentence, edits),
        (false, None) => Fix::one("Add nodes where the rule allows more pods.", []),
    };
    match &bound.limit {
        Limit::Spread(spread, cause) => {
            // Sets one field of this constraint, or of all, if that lets every replica run.
            let set = |field: &str,
                       value: serde_json::Value,
                       on_all: bool,
                       edit: &dyn Fn(&mut Spread)| {
                let places = edits::places(&pod.spec().topology_spread_constraints, |other| {
                    on_all || other == *spread
                });
                let edits = places
                    .iter()
                    .map(|at| Path::in_spec(pod, SPREADS).join(at).join(field).set(&value));
                let (shown, each) = (
                    value.as_str().map_or(value.to_string(), str::to_owned),
                    if on_all { " on each constraint" } else { "" },
                );
                works(&|pod| {
                    places.iter().for_each(|at| edit(&mut pod.topology_spread_constraints[*at]))
                })
                .then(|| Safety::Addition.fix(format!("Set {field}: {shown}{each}."), edits))
            };
            let honor = Some(NodePolicy::Honor);
            let taints = |on_all| {
                set("nodeTaintsPolicy", json!(honor), on_all, &|s| s.node_taints_policy = honor)
            };
            let domains = match cause {
                LowMinimum::TooFewDomains(count) => i32::try_from(*count).ok(),
                _ => None,
            };
            let soften = |pod: &mut PodSpec| {
                pod.topology_spread_constraints
                    .iter_mut()
                    .filter(|s| s == spread)
                    .for_each(|s| s.when_unsatisfiable = WhenUnsatisfiable::ScheduleAnyway)
            };
            (domains.and_then(|_| {
                set("minDomains", json!(domains), false, &|s| s.min_domains = domains)
            }))
            .or_else(|| taints(false))
            .or_else(|| {
                set("nodeAffinityPolicy", json!(honor), false, &|s| s.node_affinity_policy = honor)
            })
            .or_else(|| taints(true))
            .unwrap_or_else(|| {
                let (words, edits) = edits::soften_spreads(pod, |other| other == *spread);
                fewer(works(&soften).then_some((&words, &format!("Use {words}."), edits)))
            })
        }
        Limit::OnePerDomain(key) if works(&|pod| spread_instead(pod, key)) => {
            fewer(Some(("topologySpreadConstraints", "Use topologySpreadConstraints.", Vec::new())))
        }
        Limit::OnePerDomain(key)
            if works(&|pod| {
                pod.affinity.pod_anti_affinity.required.retain(|t| t.topology_key != **key)
            }) =>
        {
            let edits = edits::prefer_anti_affinity(pod, |term| term.topology_key == **key);
            fewer(Some(("make the rule preferred", "Make the rule preferred.", edits)))
        }
        Limit::OnePerDomain(_) | Limit::AntiAffinity(_) => fewer(None),
        Limit::HostPort | Limit::Size => Fix::cluster_first("Add nodes.", update.or_fewer(fitting)),
    }
}

fn spread_instead(pod: &mut PodSpec, key: &Text) {
    let terms =
        pod.affinity.pod_anti_affinity.required.extract_if(.., |term| term.topology_key == *key);
    let spreads = terms.map(|term| Spread {
        max_skew: 1,
        topology_key: term.topology_key,
        when_unsatisfiable: WhenUnsatisfiable::DoNotSchedule,
        label_selector: term.label_selector,
        ..Spread::default()
    });
    pod.topology_spread_constraints.extend(spreads);
}
