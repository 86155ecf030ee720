//! What lets a rollout finish.

use super::hang::Rollout;
use super::{STRATEGY, Trouble, spans_revisions};
use crate::checks::edits::places;
use crate::checks::prelude::*;
use crate::kinds::deployment::RollingBounds;
use crate::model::affinity::Spread;
use crate::model::label_keys::TEMPLATE_HASH;
use crate::model::selector::Operator;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::spread::SpreadCounts;

pub(super) fn of(rollout: &Rollout, trouble: &Trouble) -> Vec<Fix> {
    match trouble {
        Trouble::Crawl(_) => Fix::one(
            "Set maxSurge: 0 and maxUnavailable: 1.",
            [set("maxSurge", 0), set("maxUnavailable", 1)],
        ),
        Trouble::Hang(_) => loosen_strategy(rollout),
        Trouble::Deadlock(..) => {
            spread_by_revision(rollout).unwrap_or_else(|| loosen_strategy(rollout))
        }
        Trouble::NoFirstNode(..) | Trouble::ExactQuota(_) | Trouble::ExactNodes(..) => {
            allow_unavailable(1)
        }
    }
}

fn set(field: &str, count: u64) -> Edit {
    Path::new(STRATEGY).join("rollingUpdate").join(field).set(count)
}

fn allow_unavailable(count: u64) -> Vec<Fix> {
    Fix::one(format!("Set maxUnavailable: {count}."), [set("maxUnavailable", count)])
}

fn loosen_strategy(rollout: &Rollout) -> Vec<Fix> {
    let RollingBounds { unavailable, replicas, .. } = rollout.bounds;
    let near = unavailable + 1..=replicas.min(unavailable + 3);
    let far = std::iter::successors(Some(unavailable + 4), |more| Some(more + more / 2));
    match near
        .chain(far.take_while(|more| *more < replicas).take(8))
        .find(|more| rollout.ends(*more))
    {
        Some(more) => allow_unavailable(more),
        None => Fix::one(
            "Use the Recreate strategy.",
            [Path::new(STRATEGY).set(serde_json::json!({"type": "Recreate"}))],
        ),
    }
}

/// Keeps the old pods out of the spreads' counts, which costs no availability.
fn spread_by_revision(rollout: &Rollout) -> Option<Vec<Fix>> {
    let &Rollout { scope: Scope { cx, .. }, pod, update, eligible, ref bounds } = rollout;
    let eligible = eligible?;
    // One that counts other workloads' pods would stop doing so.
    let counts_only_own = |spread: &Spread| {
        let tally = SpreadCounts::of(cx, pod, eligible, spread)?;
        let others = tally.counts(cx, Neighbours::AllBut(&update.own), &tally.counted)?;
        Budgeted::Ok(tally.counts_itself && others.iter().next().is_none())
    };
    let spreads = &pod.spec().topology_spread_constraints;
    let counting_olds = places(spreads, |spread| {
        spread.is_hard()
            && spans_revisions(&spread.label_selector)
            && counts_only_own(spread).unwrap_or(false)
    });
    let mended = pod.edited(cx, |spec| {
        for &at in &counting_olds {
            if let Some(selector) = &mut spec.topology_spread_constraints[at].label_selector {
                selector.merge_label_keys(&[TEMPLATE_HASH.into()], Operator::In, pod.labels());
            }
        }
    });
    let works = Rollout { pod: &mended, ..rollout.clone() }.ends(bounds.unavailable);

    let edits = counting_olds.iter().map(|&at| {
        let keys = spreads[at].match_label_keys.iter().map(|key| key.as_str());
        let path = Path::in_spec(pod, SPREADS).join(at).join("matchLabelKeys");
        path.set(keys.chain([TEMPLATE_HASH]).collect::<Vec<_>>())
    });
    let keys = Few::of(counting_olds.iter().rev().map(|&at| &spreads[at].topology_key));
    works.then(|| {
        Fix::one(format!("Add {TEMPLATE_HASH} to matchLabelKeys of the spread on {keys}."), edits)
    })
}
