//! A rolling update against the quotas. Old and new pods count together, at every step.

use super::Rollout;
use crate::checks::prelude::*;

/// A step that needs more than a quota has left.
pub struct Step {
    pub old_pods: u64,
    pub new_pods: u64,
    pub charge: Charge,
    pub need: Quantity,
}

impl Rollout<'_> {
    /// Each quota line with what the cheapest old pod costs. Its `used` is what others use.
    fn charges_with_old(&self) -> impl Iterator<Item = (Charge, Quantity)> {
        let totals = self.totals.iter().filter(|total| total.per_pod.is_positive());
        totals.filter_map(|it| {
            Some((Charge { asked: it.per_pod, ..it.charge.clone() }, it.per_old_pod?))
        })
    }

    /// With `available` pods that have to stay so. A step above `hard` comes first.
    pub fn step_beyond_quota(&self, available: u64) -> Option<Step> {
        let steps = self.charges_with_old().filter_map(|(charge, old)| {
            // The need changes steadily from step to step, so the first or the last is the worst.
            let (old_pods, new_pods) =
                if old >= charge.asked { (available, 1) } else { (1, available) };
            let need = old.times(old_pods) + charge.asked.times(new_pods);
            (available > 0 && need > charge.left()).then_some(Step {
                old_pods,
                new_pods,
                charge,
                need,
            })
        });
        steps.max_by_key(|step| step.need > step.charge.hard)
    }

    /// The line that refuses part of the surge. The ReplicaSet then backs off for longer each time.
    pub fn line_without_surge(&self) -> Option<Charge> {
        let RollingBounds { replicas, surge, .. } = self.bounds;
        let is_tight = |(charge, old): &(Charge, Quantity)| {
            surge > 0 && old.times(replicas) + charge.asked.times(surge) > charge.left()
        };
        self.charges_with_old().find(is_tight).map(|(charge, _)| charge)
    }
}
