//! Whether a Deployment's rolling update could finish, if no other pods were in the way.

pub mod fix;
mod quota;

use super::prelude::*;
use super::replicas::reason;
use super::workload_quota::{self, Total};
use crate::kinds::workload::IntOrPercent;
use crate::model::label_keys::domain_noun;
use crate::schedule::proof::rollout::{self as proof, Step};
use crate::schedule::proof::{Bound, Limit};

pub const HANGS: Rule =
    Setting::Rollout.rule("rollout-hangs", "No new pod could start, and no old pod may go");
pub const WILL_HANG: Rule = Setting::Rollout
    .rule("next-rollout-hangs", "The replicas fit exactly, so the next rollout will hang");
pub const CRAWLS: Rule =
    Setting::Rollout.rule("rollout-crawls", "A quota has no room for the whole surge");

pub const STRATEGY: &str = "/spec/strategy";

pub struct Rollouts;

impl Check for Rollouts {
    const RULES: &[&Rule] = &[&HANGS, &WILL_HANG, &CRAWLS];
    const READS: Kinds = enum_set!(Kind::ResourceQuota | Kind::Pod);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some((candidate, update)) = subject.workload() else { return Ok(()) };
        let pod = candidate.pod;
        let Some(bounds) = update.rolling_bounds().filter(|_| !pod.pod.metadata.skips_placement())
        else {
            return Ok(());
        };
        let totals = workload_quota::totals(scope, update, pod, bounds.replicas)?;
        let rollout = Rollout { scope, candidate, update, bounds, totals };
        // The controller scales the old pods first, and who then gets the last place is a race.
        let old = update.old.filter(|old| old.replicas(update.kind) == update.replicas());
        let stall = match old.filter(|_| update.replaces_pods() && !update.new.is_paused()) {
            None => rollout.exact_fit()?.map(|problem| (Verdict::Fits, problem)),
            Some(_) if update.kept.placed() > 0 => None,
            Some(old) => match rollout.hang(rollout.bounds.unavailable)? {
                Some((verdict, hang)) if update.starts_from_rest(scope.cx, old, pod) => {
                    Some((verdict, hang))
                }
                Some((_, hang)) => Some((Verdict::Waits, hang)),
                None => {
                    rollout.line_without_surge().map(|line| (Verdict::Waits, Problem::Crawl(line)))
                }
            },
        };
        if let Some((verdict, problem)) = stall {
            let rule = match problem {
                Problem::NoNodes(..) | Problem::NoQuota(_) => &HANGS,
                Problem::ExactQuota(_) | Problem::ExactNodes(..) => &WILL_HANG,
                Problem::Crawl(_) => &CRAWLS,
            };
            let is_on_nodes = matches!(problem, Problem::ExactNodes(..) | Problem::NoNodes(..));
            found.push(Finding {
                rests_on: if is_on_nodes { NODE_KINDS } else { Kinds::empty() },
                assumes_known_nodes: is_on_nodes,
                ..Finding::new(verdict, rule, Stall { rollout, verdict, problem })
            });
        }
        Ok(())
    }
}

struct Rollout<'a> {
    scope: &'a Scope<'a>,
    candidate: &'a Candidate<'a>,
    update: &'a Update<'a>,
    bounds: RollingBounds,
    totals: Vec<Total>,
}

enum Problem<'a> {
    NoNodes(&'a Eligible<'a>, Step<'a>),
    NoQuota(quota::Step),
    Crawl(Charge),
    ExactQuota(Charge),
    /// With the pod, less the rules that hold only within one revision.
    ExactNodes(&'a PodInfo, &'a Eligible<'a>, Bound<'a>),
}

/// Rules on the revision's hash do not hold between old pods and new.
fn spans_revisions(selector: &Option<LabelSelector>) -> bool {
    !selector.as_ref().is_some_and(|it| it.mentions(label_keys::TEMPLATE_HASH))
}

impl<'a> Rollout<'a> {
    /// The surest hang if `unavailable` pods may be down. It is `Never` if others are not to blame.
    fn hang(&self, unavailable: u64) -> Budgeted<Option<(Verdict, Problem<'a>)>> {
        let (cx, own) = (self.scope.cx, &self.update.own);
        let available = self.bounds.replicas.saturating_sub(unavailable).min(own.placed());
        let on_quota = self.step_beyond_quota(available).map(|step| {
            let verdict =
                if step.need > step.charge.hard { Verdict::Never } else { Verdict::Waits };
            (verdict, Problem::NoQuota(step))
        });
        if available > 0
            && !matches!(on_quota, Some((Verdict::Never, _)))
            && let Some(eligible) = self.candidate.route.eligible()
            && !self.candidate.is_sure_to_run(cx, self.bounds.replicas)?
            && let Some(step) =
                proof::impossible_step(cx, self.candidate.pod, eligible, own, available)?
        {
            return Ok(Some((Verdict::Never, Problem::NoNodes(eligible, step))));
        }
        Ok(on_quota)
    }

    /// A Deployment that fits exactly has no room for the pod that its next rollout adds.
    fn exact_fit(&self) -> Budgeted<Option<Problem<'a>>> {
        let (cx, RollingBounds { replicas, unavailable, .. }) = (self.scope.cx, &self.bounds);
        if *unavailable > 0 {
            return Ok(None);
        } else if let Some(line) = self
            .candidate
            .charges(self.scope.quotas)
            .into_iter()
            .find(|it| it.hard.holds(it.asked) == *replicas)
        {
            return Ok(Some(Problem::ExactQuota(line)));
        }
        let Some(eligible) = self.candidate.route.eligible() else { return Ok(None) };
        let across = cx.keep(self.candidate.pod.edited(cx.config, |spec| {
            let anti_affinity = &mut spec.affinity.pod_anti_affinity.required;
            anti_affinity.retain(|term| spans_revisions(&term.label_selector));
            spec.topology_spread_constraints
                .retain(|spread| spans_revisions(&spread.label_selector));
        }));
        let bound = self.update.max_replicas(cx, across, eligible)?;
        Ok((bound.pods == *replicas).then_some(Problem::ExactNodes(across, eligible, bound)))
    }
}

struct Stall<'a> {
    rollout: Rollout<'a>,
    verdict: Verdict,
    problem: Problem<'a>,
}

impl Violation for Stall<'_> {
    fn path(&self) -> Path {
        Path::new(STRATEGY)
    }

    fn reason(&self, cx: &Context) -> String {
        let Rollout { candidate, bounds: bounds @ RollingBounds { replicas, surge, .. }, .. } =
            &self.rollout;
        let why = match &self.problem {
            Problem::Crawl(Charge { quota, resource, .. }) => {
                return format!(
                    "this rollout will be slow: quota {quota} has no {resource} for a surge of \
                     {surge}, so new pods start only after retries."
                );
            }
            Problem::ExactQuota(Charge { quota, resource, hard, .. }) => format!(
                "quota {quota} ({resource}={hard}) has room for only {}",
                counted(*replicas, "pod")
            ),
            Problem::ExactNodes(pod, eligible, bound) => reason::why(cx, pod, eligible, bound),
            Problem::NoNodes(eligible, step) => lack_of_nodes(cx, candidate.pod, eligible, step),
            Problem::NoQuota(quota::Step { old_pods, new_pods, charge, need }) => {
                let Charge { quota, resource, hard, .. } = charge;
                let room = match need > hard {
                    true => format!("quota {quota} allows {hard}"),
                    false => format!("others leave {} of quota {quota}", charge.left()),
                };
                let new_pods = counted(*new_pods, "new pod");
                format!("{old_pods} old and {new_pods} need {resource}={need} while {room}")
            }
        };
        let outcome = match self.verdict {
            Verdict::Fits => "the next rollout will",
            Verdict::Never => "this rollout would",
            _ => "this rollout may",
        };
        format!("{outcome} hang: {why}, and {}.", slack(bounds))
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        let is_possible = |unavailable| matches!(self.rollout.hang(unavailable), Ok(None));
        match self.problem {
            Problem::Crawl(_) => fix::replace_in_place(),
            Problem::ExactQuota(_) | Problem::ExactNodes(..) => fix::allow_unavailable(1),
            Problem::NoNodes(..) | Problem::NoQuota(_) => {
                fix::loosen_strategy(cx, self.rollout.candidate, is_possible)
            }
        }
    }
}

/// `maxUnavailable 25% of 3 rounds down to 0`
pub fn slack(
    RollingBounds { replicas, unavailable, max_unavailable, .. }: &RollingBounds,
) -> String {
    match max_unavailable {
        IntOrPercent::Percent(share)
            if max_unavailable.rounded_down(*replicas) == Some(*unavailable) =>
        {
            format!("maxUnavailable {share} of {replicas} rounds down to {unavailable}")
        }
        _ => format!("maxUnavailable is {unavailable}"),
    }
}

fn lack_of_nodes(cx: &Context, pod: &PodInfo, eligible: &Eligible, step: &Step) -> String {
    let &Step { old_pods, new_pods, ref limit } = step;
    let all = |count: usize, noun: &str| match count {
        1 => format!("the only eligible {noun} holds"),
        _ => format!("all {count} eligible {noun}s hold"),
    };
    let beside = format!("{} beside {old_pods} old", counted(new_pods, "new pod"));
    match limit {
        Limit::AntiAffinity(key) | Limit::OnePerDomain(key) if new_pods == 1 => {
            let domains = all(reason::domains(cx, eligible, key).len(), domain_noun(key));
            format!("{domains} an old pod that repels the new one")
        }
        Limit::AntiAffinity(key) | Limit::OnePerDomain(key) => {
            format!("podAntiAffinity on {key} leaves no place for {beside}")
        }
        Limit::HostPort if new_pods == 1 => {
            format!(
                "{} an old pod on hostPort {}",
                all(eligible.nodes.len(), "node"),
                reason::ports(pod)
            )
        }
        Limit::HostPort => {
            format!("hostPort {} leaves no node for {beside}", reason::ports(pod))
        }
        Limit::Spread(spread, cause) => {
            let (key, held) = (&spread.topology_key, reason::held(spread, cause));
            format!("topologySpreadConstraints on {key} leaves no place for {beside} ({held})")
        }
        Limit::Size => {
            let each = reason::scarcest(cx, pod, eligible)
                .map(|(name, each)| format!(" at {name}={}", Amounts::to_quantity(name, each)));
            format!("the nodes have no room for {beside}{}", each.unwrap_or_default())
        }
    }
}
