//! What lets a rollout finish.

use super::{STRATEGY, spans_revisions};
use crate::checks::edits::places;
use crate::checks::plan::Plan;
use crate::checks::prelude::*;
use crate::model::label_keys::TEMPLATE_HASH;
use crate::schedule::filters::spread::SpreadScope;

pub(super) fn replace_in_place() -> Vec<Fix> {
    Safety::Addition.fix(
        "Set maxSurge: 0 and maxUnavailable: 1.",
        [set("maxSurge", 0), set("maxUnavailable", 1)],
    )
}

fn set(field: &str, count: u64) -> Edit {
    Path::new(STRATEGY).join("rollingUpdate").join(field).set(count)
}

pub(super) fn allow_unavailable(count: u64) -> Vec<Fix> {
    Safety::Addition.fix(format!("Set maxUnavailable: {count}."), [set("maxUnavailable", count)])
}

/// Whether the strategy stops nothing. A shortfall of the replicas themselves is not its fault.
fn ends(cx: &Context, candidate: &Candidate, unavailable: u64) -> bool {
    let may_grow = candidate.route.eligible().is_none_or(|eligible| eligible.may_grow(cx));
    let Ok(Some(mut plan)) = Plan::new(cx, candidate, candidate.replicas()) else {
        return may_grow;
    };
    may_grow || plan.allowing_unavailable(unavailable).run().is_ok_and(|end| end.outdated == 0)
}

/// The lowest `maxUnavailable` that `is_possible` allows, and with which the rollout would end.
pub fn loosen_strategy(
    cx: &Context,
    candidate: &Candidate,
    is_possible: impl Fn(u64) -> bool,
) -> Vec<Fix> {
    let bounds = candidate.update.and_then(Update::rolling_bounds);
    let (unavailable, replicas) = (bounds.map_or(0, |it| it.unavailable), candidate.replicas());
    let near = unavailable + 1..=replicas.min(unavailable + 3);
    let far = std::iter::successors(Some(unavailable + 4), |more| Some(more + more / 2));
    let mut tried = near.chain(far.take_while(|more| *more < replicas).take(8));
    match tried.find(|more| is_possible(*more) && ends(cx, candidate, *more)) {
        Some(more) => allow_unavailable(more),
        None => Fix::one("Use the Recreate strategy.", [recreate()]),
    }
}

pub fn recreate() -> Edit {
    Path::new(STRATEGY).set(serde_json::json!({"type": "Recreate"}))
}

/// Keeps the old pods out of the spreads' counts, which costs no availability.
pub fn spread_by_revision(cx: &Context, candidate: &Candidate) -> Option<Vec<Fix>> {
    let (pod, update, eligible) = (candidate.pod, candidate.update?, candidate.route.eligible()?);
    // One that counts other workloads' pods would stop doing so.
    let counts_only_own = |spread: &Spread| {
        let scope = SpreadScope::of(cx, pod, eligible, spread)?;
        let others = scope.counts(cx, ExistingPods::AllBut(&update.own), &scope.counted)?;
        Budgeted::Ok(scope.counts_itself && others.iter().next().is_none())
    };
    let spreads = &pod.spec().topology_spread_constraints;
    let counting_olds = places(spreads, |spread| {
        spread.is_hard()
            && spans_revisions(&spread.label_selector)
            && counts_only_own(spread).unwrap_or(false)
    });
    let mended = pod.edited(cx.config, |spec| {
        for &at in &counting_olds {
            if let Some(selector) = &mut spec.topology_spread_constraints[at].label_selector {
                selector.merge_label_keys(&[TEMPLATE_HASH.into()], Operator::In, pod.labels());
            }
        }
    });
    let works = !counting_olds.is_empty()
        && ends(cx, &candidate.with_pod(cx, mended).ok()?, update.rolling_bounds()?.unavailable);

    let edits = counting_olds.iter().map(|&at| {
        let keys = spreads[at].match_label_keys.iter().map(|key| key.as_str());
        let path = Path::in_spec(pod, SPREADS).join(at).join("matchLabelKeys");
        path.set(keys.chain([TEMPLATE_HASH]).collect::<Vec<_>>())
    });
    let keys = Few::of(counting_olds.iter().rev().map(|&at| &spreads[at].topology_key));
    works.then(|| {
        Safety::Correction
            .fix(format!("Add {TEMPLATE_HASH} to matchLabelKeys of the spread on {keys}."), edits)
    })
}
