//! A fix for too many replicas, tried against the bound.

use serde_json::json;

use super::Shortfall;
use crate::checks::edits;
use crate::checks::prelude::*;
use crate::model::affinity::{NodePolicy, Spread, WhenUnsatisfiable};
use crate::model::pod::PodSpec;
use crate::schedule::replicas;
use crate::schedule::replicas::bound::{Holder, Limit, Order};

pub fn find(cx: &Context, Shortfall { pod, update, eligible, bound, .. }: &Shortfall) -> Vec<Fix> {
    let sure = |pod: &PodInfo, eligible: &Eligible| {
        replicas::ever(cx, &update.own, &update.kept, pod, eligible, Order::Unluckiest)
            .map_or(0, |bound| bound.pods)
    };
    let works = |edit: &dyn Fn(&mut PodSpec)| {
        let pod = pod.edited(cx, edit);
        Eligible::of(cx, &pod).is_ok_and(|eligible| sure(&pod, &eligible) >= update.replicas())
    };
    let fitting = sure(pod, eligible).max(1);
    let fewer = |or: &str| {
        Fix::one(
            format!("Use {}{or}.", counted(fitting, "replica")),
            [update.count_path().set(fitting)],
        )
    };
    match &bound.limit {
        Limit::Spread(spread, holder) => {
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
                .then(|| Fix::one(format!("Set {field}: {shown}{each}."), edits))
            };
            let honor = Some(NodePolicy::Honor);
            let taints = |on_all| {
                set("nodeTaintsPolicy", json!(honor), on_all, &|s| s.node_taints_policy = honor)
            };
            let domains = if let Holder::TooFewDomains(count) = holder {
                i32::try_from(*count).ok()
            } else {
                None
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
            .unwrap_or_else(|| match works(&soften) {
                true => fewer(&format!(
                    ", or {}",
                    edits::soften_spreads(pod, |other| other == *spread).0
                )),
                false => fewer(""),
            })
        }
        Limit::OnePerDomain(key) if works(&|pod| spread_instead(pod, key)) => {
            fewer(", or topologySpreadConstraints")
        }
        Limit::OnePerDomain(key)
            if works(&|pod| {
                pod.affinity.pod_anti_affinity.required.retain(|t| t.topology_key != **key)
            }) =>
        {
            fewer(", or make the rule preferred")
        }
        Limit::OnePerDomain(_) | Limit::Repelled(_) => fewer(""),
        Limit::HostPort | Limit::Size => Fix::cluster_first(
            "Add nodes.",
            Fix::one(
                format!("Or use {}.", counted(fitting, "replica")),
                [update.count_path().set(fitting)],
            ),
        ),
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
