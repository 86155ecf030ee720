//! Whether a Deployment's rolling update can finish.
//!
//! The controller keeps `replicas - maxUnavailable` pods available. So at every step of the way,
//! one more pod than that must exist at once: some old, the rest new. If some step has no room
//! whichever old pods are left, no new pod can start and no old pod may go.

use std::fmt;

use super::placement::eligibility::Eligible;
use super::placement::neighbours::Neighbours;
use super::placement::today::Today;
use super::quota::{self, Charge};
use super::replicas::bound::{Limit, Order};
use super::replicas::{self, reason};
use super::{Budgeted, Check, Context, Finding, Fleet, Verdict, workload_quota};
use crate::kinds::Kind;
use crate::kinds::deployment::RollingBounds;
use crate::kinds::resource_quota::{Consumer, ResourceQuota};
use crate::kinds::workload::IntOrPercent;
use crate::model::amounts::Amounts;
use crate::model::label_keys::{self, domain_noun};
use crate::model::prose::counted;
use crate::model::quantity::Quantity;
use crate::model::selector::LabelSelector;

/// The choices of old pods that are tried for one step. With more than this there is no proof.
const MOST_CHOICES: usize = 64;

pub struct Rollout<'a, 'b> {
    pub cx: &'a Context<'a>,
    pub fleet: Fleet<'a>,
    /// `None` where placement is not judged.
    pub eligible: Option<&'b Eligible<'a>>,
    pub quotas: &'b [&'a ResourceQuota],
    pub bounds: RollingBounds,
}

/// A step with no room.
struct Hang {
    why: String,
    /// `Never` if it is certain and only the workload's own pods are in the way.
    verdict: Verdict,
    is_quota: bool,
}

impl<'a> Rollout<'a, '_> {
    /// For a template change. `can_prove` says that the old pods are all there, and will stay.
    pub fn check(&self, can_prove: bool) -> Budgeted<Option<Finding<'a>>> {
        let Some(hang) = self.hang(self.bounds.unavailable)? else {
            return Ok(self.cannot_start_today()?.or_else(|| self.crawl()));
        };
        let verdict = if can_prove { hang.verdict } else { Verdict::Waits };
        let (bounds, fix) = (self.bounds.clone(), self.fix()?);
        let finding = Finding::new(Check::Rollout, verdict, move || {
            let outcome = if verdict == Verdict::Never { "would" } else { "may" };
            format!("this rollout {outcome} hang: {}, and {}. {fix}", hang.why, Slack(&bounds))
        });
        let finding = if hang.is_quota {
            finding.resting_on(Kind::ResourceQuota)
        } else {
            finding.on_known_nodes()
        };
        Ok(Some(
            finding
                .resting_on(Kind::Pod)
                .resting_on(super::placement::device_kinds(self.fleet.pod)),
        ))
    }

    /// Advice for a Deployment that fits exactly, and so has no room for the pod
    /// that a rollout adds.
    pub fn foresee(&self) -> Budgeted<Option<Finding<'a>>> {
        let (cx, pod, replicas) = (self.cx, self.fleet.pod, self.bounds.replicas);
        if self.bounds.unavailable > 0 {
            return Ok(None);
        }
        let bounds = self.bounds.clone();
        let advice = |why: String| {
            Finding::advice(Check::Rollout, move || {
                format!(
                    "the next rollout will hang: {why}, and {}. Set maxUnavailable: 1.",
                    Slack(&bounds)
                )
            })
        };
        for Charge { quota, resource, asked, hard, .. } in self.charges() {
            if hard.holds(asked) == replicas {
                let fit = counted(replicas, "pod");
                return Ok(Some(advice(format!(
                    "quota {quota} ({resource}={hard}) has room for only {fit}"
                ))));
            }
        }
        let Some(eligible) = self.eligible else { return Ok(None) };
        // Rules on the revision's hash do not hold between old pods and new.
        let spans = |s: &Option<LabelSelector>| {
            !s.as_ref().is_some_and(|s| s.mentions(label_keys::TEMPLATE_HASH))
        };
        let across = pod.edited(cx, |spec| {
            spec.affinity.pod_anti_affinity.required.retain(|term| spans(&term.label_selector));
            spec.topology_spread_constraints.retain(|spread| spans(&spread.label_selector));
        });
        let bound = replicas::ever(cx, self.fleet, &across, eligible, Order::Luckiest)?;
        Ok((bound.pods == replicas)
            .then(|| advice(reason::why(cx, &across, eligible, &bound)).on_known_nodes()))
    }

    fn charges(&self) -> Vec<Charge> {
        quota::charges(self.quotas, Consumer::Pod(&self.fleet.pod.footprint), None)
    }

    /// Each quota line with what the cheapest old pod costs. Its `used` is what others use.
    fn lines(&self) -> impl Iterator<Item = (Charge, Quantity)> {
        self.charges().into_iter().filter_map(|mut charge| {
            let quota = self.quotas.iter().find(|quota| quota.metadata.name == charge.quota)?;
            let groups = self.fleet.own.groups().map(|(id, _)| self.cx.cluster.pods().group(id));
            let pods = groups
                .filter(|g| g.staying() > 0)
                .map(|g| Consumer::Pod(&g.shape.traits.footprint));
            let cost =
                |pod| if quota.covers(pod) { pod.charge(&charge.resource) } else { Quantity::ZERO };
            let old = pods.map(cost).min()?;
            charge.used = charge.used
                - workload_quota::usage(self.cx, self.fleet.own, quota, &charge.resource).0;
            Some((charge, old))
        })
    }

    /// The surest hang if `unavailable` pods may be down.
    fn hang(&self, unavailable: u64) -> Budgeted<Option<Hang>> {
        let stay = self.bounds.replicas.saturating_sub(unavailable).min(self.fleet.own.placed());
        if stay == 0 {
            return Ok(None);
        }
        let hangs = self.hangs_on_quota(stay).into_iter().chain(self.hangs_on_nodes(stay)?);
        Ok(hangs.max_by_key(|hang| (hang.verdict, hang.is_quota)))
    }

    fn hangs_on_quota(&self, stay: u64) -> Option<Hang> {
        let hangs = self.lines().filter_map(|(charge, old)| {
            // The need changes steadily from step to step, so the first or the last is the worst.
            let (olds, news) = if old >= charge.asked { (stay, 1) } else { (1, stay) };
            let need = old.times(olds) + charge.asked.times(news);
            let Charge { quota, resource, hard, .. } = &charge;
            let (verdict, room) = match charge.left() {
                _ if need > *hard => (Verdict::Never, format!("quota {quota} allows {hard}")),
                left if need > left => {
                    (Verdict::Waits, format!("others leave {left} of quota {quota}"))
                }
                _ => return None,
            };
            let why = format!(
                "{olds} old and {} need {resource}={need} while {room}",
                counted(news, "new pod")
            );
            Some(Hang { why, verdict, is_quota: true })
        });
        hangs.max_by_key(|hang| hang.verdict)
    }

    fn hangs_on_nodes(&self, stay: u64) -> Budgeted<Option<Hang>> {
        let (cx, Fleet { pod, own, .. }) = (self.cx, self.fleet);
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
                let why = self.why(eligible, &limit, olds, news);
                if is_certain && choice.is_none() {
                    return Ok(Some(Hang { why, verdict: Verdict::Never, is_quota: false }));
                }
                doubt = doubt.or(Some(Hang { why, verdict: Verdict::Waits, is_quota: false }));
            }
        }
        Ok(doubt)
    }

    fn why(&self, eligible: &Eligible, limit: &Limit, olds: u64, news: u64) -> String {
        let (cx, pod) = (self.cx, self.fleet.pod);
        let all = |count: usize, noun: &str| match count {
            1 => format!("the only eligible {noun} holds"),
            _ => format!("all {count} eligible {noun}s hold"),
        };
        let beside = format!("{} beside {olds} old", counted(news, "new pod"));
        match limit {
            Limit::Repelled(key) | Limit::OnePerDomain(key) if news == 1 => {
                let domains = all(reason::domains(cx, eligible, key).len(), domain_noun(key));
                format!("{domains} an old pod that repels the new one")
            }
            Limit::Repelled(key) | Limit::OnePerDomain(key) => {
                format!("podAntiAffinity on {key} leaves no place for {beside}")
            }
            Limit::HostPort if news == 1 => {
                format!(
                    "{} an old pod on hostPort {}",
                    all(eligible.nodes.len(), "node"),
                    reason::ports(pod)
                )
            }
            Limit::HostPort => {
                format!("hostPort {} leaves no node for {beside}", reason::ports(pod))
            }
            Limit::Spread(spread, holder) => {
                let (key, held) = (&spread.topology_key, reason::held(spread, holder));
                format!("topologySpreadConstraints on {key} leaves no place for {beside} ({held})")
            }
            Limit::Size => {
                let each = reason::scarcest(cx, pod, eligible)
                    .map(|(name, each)| format!(" at {name}={}", Amounts::to_quantity(name, each)));
                format!("the nodes have no room for {beside}{}", each.unwrap_or_default())
            }
        }
    }

    fn fix(&self) -> Budgeted<String> {
        let RollingBounds { unavailable, replicas, .. } = self.bounds;
        for more in unavailable + 1..=replicas.min(unavailable + 3) {
            if self.hang(more)?.is_none() {
                return Ok(format!("Set maxUnavailable: {more}."));
            }
        }
        Ok("Use the Recreate strategy.".into())
    }

    /// No proof: others' pods, a cordon or affinity to the old pods leave the first new one no node.
    fn cannot_start_today(&self) -> Budgeted<Option<Finding<'a>>> {
        let (cx, Fleet { pod, own, .. }) = (self.cx, self.fleet);
        let fixed = self.eligible.filter(|eligible| !eligible.may_grow(cx));
        let Some(eligible) = fixed.filter(|_| self.bounds.unavailable == 0) else {
            return Ok(None);
        };
        let today = Today::of(cx, pod, eligible, Neighbours::ALL)?;
        // If it has no node without the old pods either, the replica check says so.
        if today.has_node(eligible)
            || !Today::of(cx, pod, eligible, Neighbours::AllBut(own))?.has_node(eligible)
        {
            return Ok(None);
        }
        let (nodes, bounds) = (eligible.nodes.clone(), self.bounds.clone());
        Ok(Some(Finding::waits(Check::Rollout, move || {
            let (why, slack) = (today.describe(&nodes), Slack(&bounds));
            format!(
                "this rollout may hang: no node can take a new pod beside the old ones ({why}), \
                 and {slack}. Set maxUnavailable: 1."
            )
        })))
    }

    /// The quota refuses part of the surge, and the ReplicaSet backs off for longer each time.
    fn crawl(&self) -> Option<Finding<'a>> {
        let RollingBounds { replicas, surge, .. } = self.bounds;
        let is_tight = |(charge, old): &(Charge, Quantity)| {
            old.times(replicas) + charge.asked.times(surge) > charge.left()
        };
        let (Charge { quota, resource, .. }, _) =
            self.lines().find(is_tight).filter(|_| surge > 0)?;
        Some(Finding::waits(Check::Rollout, move || {
            format!(
                "this rollout will be slow: quota {quota} has no {resource} for a surge of {surge}, \
                 so new pods start only after retries. Set maxSurge: 0 and maxUnavailable: 1."
            )
        }))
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

/// How little `maxUnavailable` gives.
struct Slack<'a>(&'a RollingBounds);

impl fmt::Display for Slack<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let RollingBounds { replicas, unavailable, max_unavailable, .. } = self.0;
        match max_unavailable {
            IntOrPercent::Percent(share)
                if max_unavailable.rounded_down(*replicas) == Some(*unavailable) =>
            {
                write!(f, "maxUnavailable {share} of {replicas} rounds down to {unavailable}")
            }
            _ => write!(f, "maxUnavailable is {unavailable}"),
        }
    }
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
