//! Whether a node of a shape not yet seen could prove a finding wrong.

use super::prelude::*;
use crate::schedule::growth::{self, HiddenGrowth};
use crate::schedule::unknown_nodes;

pub fn find(cx: &Context, subject: &Subject, finding: &Finding) -> Budgeted<Option<HiddenGrowth>> {
    // A wait stays a wait, whatever may appear.
    let only_waits =
        finding.verdict == Verdict::Waits && finding.setting() != Setting::BlockedByPods;
    if !finding.assumes_known_nodes || only_waits {
        return Ok(None);
    }
    let Some(Candidate { pod, route: Route::Scheduled(eligible), update, .. }) =
        subject.candidate()
    else {
        return Ok(growth::hidden_growth(cx));
    };
    unknown_nodes::for_pod(cx, pod, eligible, |pod, eligible| {
        let Some(update) = update.filter(|_| finding.setting() == Setting::Replicas) else {
            return Ok(true);
        };
        Ok(update.max_replicas(cx, pod, eligible)?.pods >= update.replicas())
    })
}
