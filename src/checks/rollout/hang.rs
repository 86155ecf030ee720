//! The search for a step of a rolling update that has no room.
//!
//! The controller keeps `replicas - maxUnavailable` pods available. So at every step of the way,
//! one more pod than that must exist at once: some old, the rest new. If some step has no room
//! whichever old pods are left, no new pod can start and no old pod may go.

use crate::checks::prelude::*;
use crate::checks::quota::{self, Charge};
use crate::checks::workload_quota;
use crate::kinds::deployment::RollingBounds;
use crate::kinds::resource_quota::Consumer;
use crate::schedule::replicas;
use crate::schedule::replicas::bound::Limit;
use crate::schedule::rolling::{self, Deadlock, Pace};

/// The choices of old pods that are tried for one step. With more than this there is no proof.
const MOST_CHOICES: usize = 64;

#[derive(Clone)]
pub struct Rollout<'a> {
    pub scope: &'a Scope<'a>,
    pub pod: &'a PodInfo,
    pub update: &'a Update<'a>,
    /// `None` where placement is not judged.
    pub eligible: Option<&'a Eligible<'a>>,
    pub bounds: RollingBounds,
}

/// A step with no room for this many old and new pods.
pub struct Hang<'a> {
    pub olds: u64,
    pub news: u64,
    pub lack: Lack<'a>,
    /// `Never` if it is certain and only the workload's own pods are in the way.
    pub verdict: Verdict,
}

pub enum Lack<'a> {
    /// With what the step needs of it.
    Quota(Charge, Quantity),
    Nodes(&'a Eligible<'a>, Limit<'a>),
}

impl<'a> Rollout<'a> {
    pub fn charges(&self) -> Vec<Charge> {
        quota::charges(self.scope.quotas, Consumer::Pod(&self.pod.footprint), None)
    }

    /// Each quota line with what the cheapest old pod costs. Its `used` is what others use.
    pub fn charges_with_old(&self) -> impl Iterator<Item = (Charge, Quantity)> {
        self.charges().into_iter().filter_map(|mut charge| {
            let quota =
                self.scope.quotas.iter().find(|quota| quota.metadata.name == charge.quota)?;
            let groups =
                self.update.own.groups().map(|(id, _)| self.scope.cx.cluster.pods().group(id));
            let pods = groups
                .filter(|g| g.staying() > 0)
                .map(|g| Consumer::Pod(&g.shape.traits.footprint));
            let cost =
                |pod| if quota.covers(pod) { pod.charge(&charge.resource) } else { Quantity::ZERO };
            let old = pods.map(cost).min()?;
            charge.used = charge.used
                - workload_quota::usage(self.scope.cx, &self.update.own, quota, &charge.resource).0;
            Some((charge, old))
        })
    }

    /// The surest hang if `unavailable` pods may be down.
    pub fn hang(&self, unavailable: u64) -> Budgeted<Option<Hang<'a>>> {
        let stay = self.staying(unavailable);
        if stay == 0 {
            return Ok(None);
        }
        let hangs = self.hangs_on_quota(stay).into_iter().chain(self.hangs_on_nodes(stay)?);
        Ok(hangs.max_by_key(|hang| (hang.verdict, matches!(hang.lack, Lack::Quota(..)))))
    }

    /// Where the order of old and new pods may lead if `unavailable` pods may be down.
    pub fn deadlock(&self, unavailable: u64) -> Budgeted<Option<Deadlock<'a>>> {
        let Some(eligible) = self.eligible else { return Ok(None) };
        let RollingBounds { replicas, surge, .. } = self.bounds;
        let pace = Pace { fewest: self.staying(unavailable), replicas, most: replicas + surge };
        rolling::deadlock(self.scope.cx, self.pod, eligible, &self.update.own, pace)
    }

    /// Whether nothing is known to stop it if `unavailable` pods may be down.
    pub fn ends(&self, unavailable: u64) -> bool {
        matches!(self.hang(unavailable), Ok(None)) && matches!(self.deadlock(unavailable), Ok(None))
    }

    fn staying(&self, unavailable: u64) -> u64 {
        self.bounds.replicas.saturating_sub(unavailable).min(self.update.own.placed())
    }

    fn hangs_on_quota(&self, stay: u64) -> Option<Hang<'a>> {
        let hangs = self.charges_with_old().filter_map(|(charge, old)| {
            // The need changes steadily from step to step, so the first or the last is the worst.
            let (olds, news) = if old >= charge.asked { (stay, 1) } else { (1, stay) };
            let need = old.times(olds) + charge.asked.times(news);
            let verdict = if need > charge.hard { Verdict::Never } else { Verdict::Waits };
            (need > charge.left()).then_some(Hang {
                olds,
                news,
                lack: Lack::Quota(charge, need),
                verdict,
            })
        });
        hangs.max_by_key(|hang| hang.verdict)
    }

    fn hangs_on_nodes(&self, stay: u64) -> Budgeted<Option<Hang<'a>>> {
        let (cx, pod, own) = (self.scope.cx, self.pod, &self.update.own);
        let Some(eligible) = self.eligible else { return Ok(None) };
        if replicas::beside(cx, pod, eligible, own, own)?.pods >= stay {
            return Ok(None);
        }
        let mut doubt = None;
        let steps: Vec<u64> = if stay <= 4 { (1..=stay).rev().collect() } else { vec![stay, 1] };
        for olds in steps {
            let news = stay + 1 - olds;
            let (mut blocked, mut is_certain) = (None, true);
            let mut choice = Some((0..olds as usize).collect::<Vec<usize>>());
            for _ in 0..MOST_CHOICES {
                let Some(chosen) = choice.take() else { break };
                cx.spend(own.placed() as usize)?;
                let left = own.picked(|place| chosen.binary_search(&place).is_ok());
                let bound = replicas::beside(cx, pod, eligible, &left, own)?;
                if bound.pods < news {
                    blocked = Some(bound.limit);
                } else {
                    is_certain = false;
                }
                // One way through is enough, unless there are so few that all can be tried.
                if is_certain || stay <= 4 {
                    choice = next_choice(chosen, own.placed() as usize);
                }
            }
            if let Some(limit) = blocked {
                let hang = Hang {
                    olds,
                    news,
                    lack: Lack::Nodes(eligible, limit),
                    verdict: Verdict::Waits,
                };
                if is_certain && choice.is_none() {
                    return Ok(Some(Hang { verdict: Verdict::Never, ..hang }));
                }
                doubt = doubt.or(Some(hang));
            }
        }
        Ok(doubt)
    }
}

/// The next set of places below `count`, in dictionary order.
fn next_choice(mut chosen: Vec<usize>, count: usize) -> Option<Vec<usize>> {
    let size = chosen.len();
    let at = (0..size).rfind(|at| chosen[*at] + size - at < count)?;
    let first = chosen[at] + 1;
    chosen.splice(at.., first..first + size - at);
    Some(chosen)
}

#[cfg(test)]
mod tests {
    use super::next_choice;

    #[test]
    fn every_choice_comes_up_once() {
        let all: Vec<_> =
            std::iter::successors(Some(vec![0, 1]), |c| next_choice(c.clone(), 4)).collect();
        assert_eq!(all, [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]]);
    }
}
