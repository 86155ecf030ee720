//! Whether a Deployment's rolling update can finish.

mod fix;
mod hang;

use self::hang::{Hang, Lack, Rollout};
use super::pending;
use super::prelude::*;
use super::quota::Charge;
use super::replicas::{Replicas, reason};
use crate::cluster::NodeSet;
use crate::kinds::deployment::RollingBounds;
use crate::kinds::workload::IntOrPercent;
use crate::model::amounts::Amounts;
use crate::model::label_keys::{self, domain_noun};
use crate::model::selector::LabelSelector;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::replicas;
use crate::schedule::replicas::bound::{Limit, Order};
use crate::schedule::rolling::Deadlock;
use crate::schedule::today::Today;

const HANGS: Rule =
    Setting::Rollout.rule("rollout-hangs", "No new pod could start, and no old pod may go");
const WILL_HANG: Rule = Setting::Rollout
    .rule("next-rollout-hangs", "The replicas fit exactly, so the next rollout will hang");
const CRAWLS: Rule =
    Setting::Rollout.rule("rollout-crawls", "A quota has no room for the whole surge");

const STRATEGY: &str = "/spec/strategy";

pub struct Rollouts;

impl Check for Rollouts {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&HANGS, &WILL_HANG, &CRAWLS]
    }

    fn reads(&self) -> Kinds {
        Kind::ResourceQuota | Kind::Pod
    }

    fn run<'a>(
        &self,
        scope: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let Some(Candidate { pod, update: Some(update), route, .. }) = subject.candidate() else {
            return Ok(());
        };
        // If the replicas cannot fit, that is the reason, and that their rollout would hang follows.
        let applies = !pod.pod.metadata.skips_placement()
            && !found.iter().any(|it| it.is_refusal(scope.cx) && !it.is_status_quo);
        let Some(bounds) = update.rolling_bounds().filter(|_| applies) else { return Ok(()) };
        let rollout = Rollout { scope, pod, update, eligible: route.eligible(), bounds };
        // The controller scales the old pods first, and who then gets the last place is a race.
        let old = update.old.filter(|old| old.replicas(update.kind) == update.replicas());
        let trouble = match old.filter(|_| update.replaces_pods() && !update.new.is_paused()) {
            None => foresee(&rollout)?.map(|trouble| (Verdict::Fits, trouble)),
            Some(_) if update.kept.placed() > 0 => None,
            Some(old) => match rollout.hang(rollout.bounds.unavailable)? {
                Some(hang) if update.starts_from_rest(scope.cx, old, pod) => {
                    Some((hang.verdict, Trouble::Hang(hang)))
                }
                Some(hang) => Some((Verdict::Waits, Trouble::Hang(hang))),
                None => doubt(&rollout, found)?.map(|trouble| (Verdict::Waits, trouble)),
            },
        };
        if let Some((verdict, trouble)) = trouble {
            let is_on_nodes = matches!(
                trouble,
                Trouble::ExactNodes(..) | Trouble::Hang(Hang { lack: Lack::Nodes(..), .. })
            );
            let rests_on = if is_on_nodes { NODE_KINDS } else { Kinds::empty() };
            found.push(Finding {
                rests_on,
                assumes_known_nodes: is_on_nodes,
                ..Finding::new(verdict, Stall { rollout, verdict, trouble })
            });
        }
        Ok(())
    }
}

enum Trouble<'a> {
    Hang(Hang<'a>),
    NoFirstNode(Today<'a>, &'a NodeSet),
    Deadlock(Deadlock<'a>, &'a NodeSet),
    Crawl(Charge),
    ExactQuota(Charge),
    /// The pod without the rules that hold only within one revision, and what its bound rests on.
    ExactNodes(Box<PodInfo>, &'a Eligible<'a>),
}

/// Rules on the revision's hash do not hold between old pods and new.
fn spans_revisions(selector: &Option<LabelSelector>) -> bool {
    !selector.as_ref().is_some_and(|it| it.mentions(label_keys::TEMPLATE_HASH))
}

/// A Deployment that fits exactly has no room for the pod that a rollout adds.
fn foresee<'a>(rollout: &Rollout<'a>) -> Budgeted<Option<Trouble<'a>>> {
    let Rollout { scope, pod, update, eligible, bounds } = rollout;
    if bounds.unavailable > 0 {
        return Ok(None);
    }
    if let Some(charge) =
        rollout.charges().into_iter().find(|c| c.hard.holds(c.asked) == bounds.replicas)
    {
        return Ok(Some(Trouble::ExactQuota(charge)));
    }
    let Some(eligible) = eligible else { return Ok(None) };
    let across = pod.edited(scope.cx, |spec| {
        spec.affinity
            .pod_anti_affinity
            .required
            .retain(|term| spans_revisions(&term.label_selector));
        spec.topology_spread_constraints.retain(|spread| spans_revisions(&spread.label_selector));
    });
    let most =
        replicas::ever(scope.cx, &update.own, &update.kept, &across, eligible, Order::Luckiest)?
            .pods;
    Ok((most == bounds.replicas).then(|| Trouble::ExactNodes(across.into(), eligible)))
}

/// What may still go wrong when every step has room.
fn doubt<'a>(rollout: &Rollout<'a>, found: &Findings) -> Budgeted<Option<Trouble<'a>>> {
    if let Some(trouble) = cannot_start_today(rollout)? {
        return Ok(Some(trouble));
    }
    // Replicas that have no room even alone would stop any order, and that has been said.
    let lacks_room = found.iter().any(|it| Replicas.rules().contains(&it.violation.rule()));
    if let Some(eligible) = rollout.eligible.filter(|_| !lacks_room)
        && let Some(deadlock) = rollout.deadlock(rollout.bounds.unavailable)?
        && !deadlock.is_rare
    {
        return Ok(Some(Trouble::Deadlock(deadlock, &eligible.nodes)));
    }
    Ok(crawl(rollout))
}

/// No proof: others' pods, a cordon or affinity to the old pods leave the first new one no node.
fn cannot_start_today<'a>(
    &Rollout { scope, pod, update, eligible, ref bounds }: &Rollout<'a>,
) -> Budgeted<Option<Trouble<'a>>> {
    let Some(eligible) =
        eligible.filter(|eligible| !eligible.may_grow(scope.cx) && bounds.unavailable == 0)
    else {
        return Ok(None);
    };
    let today = Today::of(scope.cx, pod, eligible, Neighbours::ALL)?;
    // If it has no node without the old pods either, the replica check says so.
    let is_blocked = !today.has_node(eligible)
        && Today::of(scope.cx, pod, eligible, Neighbours::AllBut(&update.own))?.has_node(eligible);
    Ok(is_blocked.then_some(Trouble::NoFirstNode(today, &eligible.nodes)))
}

/// The quota refuses part of the surge, and the ReplicaSet backs off for longer each time.
fn crawl<'a>(rollout: &Rollout) -> Option<Trouble<'a>> {
    let RollingBounds { replicas, surge, .. } = rollout.bounds;
    let is_tight = |(charge, old): &(Charge, Quantity)| {
        old.times(replicas) + charge.asked.times(surge) > charge.left()
    };
    rollout
        .charges_with_old()
        .find(is_tight)
        .filter(|_| surge > 0)
        .map(|(charge, _)| Trouble::Crawl(charge))
}

struct Stall<'a> {
    rollout: Rollout<'a>,
    verdict: Verdict,
    trouble: Trouble<'a>,
}

impl Violation for Stall<'_> {
    fn rule(&self) -> &'static Rule {
        match self.trouble {
            Trouble::Hang(_) | Trouble::NoFirstNode(..) | Trouble::Deadlock(..) => &HANGS,
            Trouble::ExactQuota(_) | Trouble::ExactNodes(..) => &WILL_HANG,
            Trouble::Crawl(_) => &CRAWLS,
        }
    }

    fn path(&self) -> Path {
        Path::new(STRATEGY)
    }

    fn reason(&self, cx: &Context) -> String {
        let Rollout {
            pod,
            update,
            bounds: RollingBounds { replicas, surge, unavailable, max_unavailable },
            ..
        } = &self.rollout;
        let why = match &self.trouble {
            Trouble::Crawl(Charge { quota, resource, .. }) => {
                return format!(
                    "this rollout will be slow: quota {quota} has no {resource} for a surge of \
                     {surge}, so new pods start only after retries."
                );
            }
            Trouble::ExactQuota(Charge { quota, resource, hard, .. }) => format!(
                "quota {quota} ({resource}={hard}) has room for only {}",
                counted(*replicas, "pod")
            ),
            Trouble::ExactNodes(across, eligible) => {
                replicas::ever(cx, &update.own, &update.kept, across, eligible, Order::Luckiest)
                    .map(|bound| reason::why(cx, across, eligible, &bound))
                    .unwrap_or_default()
            }
            Trouble::NoFirstNode(today, nodes) => format!(
                "no node can take a new pod beside the old ones ({})",
                pending::describe(today, nodes)
            ),
            Trouble::Deadlock(Deadlock { olds, news, obstacles, .. }, nodes) => format!(
                "{olds} old and {} can leave the next one no node ({})",
                counted(*news, "new pod"),
                pending::describe_obstacles(obstacles, nodes)
            ),
            Trouble::Hang(Hang { olds, news, lack: Lack::Nodes(eligible, limit), .. }) => {
                lack_of_nodes(cx, pod, eligible, limit, *olds, *news)
            }
            Trouble::Hang(Hang { olds, news, lack: Lack::Quota(charge, need), .. }) => {
                let Charge { quota, resource, hard, .. } = charge;
                let room = if need > hard {
                    format!("quota {quota} allows {hard}")
                } else {
                    format!("others leave {} of quota {quota}", charge.left())
                };
                format!(
                    "{olds} old and {} need {resource}={need} while {room}",
                    counted(*news, "new pod")
                )
            }
        };
        let outcome = match self.verdict {
            Verdict::Fits => "the next rollout will",
            Verdict::Never => "this rollout would",
            _ => "this rollout may",
        };
        let slack = match max_unavailable {
            IntOrPercent::Percent(share)
                if max_unavailable.rounded_down(*replicas) == Some(*unavailable) =>
            {
                format!("{share} of {replicas} rounds down to")
            }
            _ => "is".into(),
        };
        format!("{outcome} hang: {why}, and maxUnavailable {slack} {unavailable}.")
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        fix::of(&self.rollout, &self.trouble)
    }
}

fn lack_of_nodes(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    limit: &Limit,
    olds: u64,
    news: u64,
) -> String {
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
