//! A step of a rolling update for which the nodes have no room.
//!
//! The controller keeps `replicas - maxUnavailable` pods available. So at every step of the way,
//! one more pod than that must exist at once: some old, the rest new. If some step has no room
//! whichever old pods are left, no new pod can start and no old pod may go.

use itertools::Itertools;

use super::{Limit, max_beside};
use crate::schedule::prelude::*;

/// The choices of old pods that are tried for one step. With more than this there is no proof.
const MAX_CHOICES: usize = 64;

pub struct Step<'a> {
    pub old_pods: u64,
    pub new_pods: u64,
    pub limit: Limit<'a>,
}

/// `available` pods have to stay so, and at first they are all among the `old`.
pub fn impossible_step<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: &Eligible,
    old: &OwnPods,
    available: u64,
) -> Budgeted<Option<Step<'a>>> {
    if max_beside(cx, pod, eligible, old, old)?.pods >= available {
        return Ok(None);
    }
    let steps = if available <= 4 { (1..=available).rev().collect() } else { vec![available, 1] };
    'steps: for old_pods in steps {
        let (new_pods, mut limit) = (available + 1 - old_pods, None);
        let choices = (0..old.placed() as usize).combinations(old_pods as usize);
        for (tried, chosen) in choices.enumerate() {
            let left = old.picked(|place| chosen.binary_search(&place).is_ok());
            let bound = max_beside(cx, pod, eligible, &left, old)?;
            if bound.pods >= new_pods || tried == MAX_CHOICES {
                continue 'steps;
            }
            limit = Some(bound.limit);
        }
        if let Some(limit) = limit {
            return Ok(Some(Step { old_pods, new_pods, limit }));
        }
    }
    Ok(None)
}
