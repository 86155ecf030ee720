//! What can never be, whatever the scheduler chooses and the other pods do.
//!
//! Nothing here uses the simulator. Each answer is a bound, with nodes and pools at their best.

mod at_most;
mod capacity;
pub mod kubelet;
pub mod rollout;
mod room;

use self::at_most::Scenario;
pub use self::at_most::{Bound, Limit, LowMinimum};
use crate::schedule::prelude::*;

/// The most replicas of `pod` that could ever run together.
/// `kept` are those of the workload's `own` pods that stay.
pub fn max_replicas<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: &Eligible,
    own: &OwnPods,
    kept: &OwnPods,
) -> Budgeted<Bound<'a>> {
    let afresh = Scenario { occupants: OwnPods::NONE, helpers: ExistingPods::AllBut(kept), own };
    let mut best = at_most::of(cx, pod, eligible, afresh)?;
    // Rules bind only at scheduling, so running pods may already stand where no new one could.
    if kept.placed() > 0 {
        best.pods = best.pods.max(kept.placed() + max_beside(cx, pod, eligible, kept, own)?.pods);
    }
    Ok(best)
}

/// The most copies of `pod` that could run beside `occupants`, some of a workload's `own` pods.
fn max_beside<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: &Eligible,
    occupants: &OwnPods,
    own: &OwnPods,
) -> Budgeted<Bound<'a>> {
    at_most::of(cx, pod, eligible, Scenario { occupants, helpers: ExistingPods::ALL, own })
}
