//! Whether all of a workload's replicas can run together.

mod fix;
pub mod reason;

use super::pending;
use super::prelude::*;
use crate::cluster::NodeSet;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::replicas;
use crate::schedule::replicas::bound::{self, Bound, Order, Scenario};

const TOO_MANY: Rule =
    Setting::Replicas.rule("too-many-replicas", "The nodes can never hold all the replicas");
pub const SOME_WAIT: Rule =
    Setting::Replicas.rule("replicas-wait", "Only some of the replicas can be scheduled now");
const BY_LUCK: Rule = Setting::Replicas.rule(
    "replicas-depend-on-order",
    "The scheduler's order of placement decides whether all replicas fit",
);

pub struct Replicas;

impl Check for Replicas {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&TOO_MANY, &SOME_WAIT, &BY_LUCK, &pending::NEW_NODE, &pending::NOT_NOW, &pending::BY_PODS]
    }

    fn reads(&self) -> Kinds {
        NODE_KINDS | Kind::Pod
    }

    fn run<'a>(
        &self,
        scope: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        if let Some(candidate @ Candidate { update: Some(update), route, .. }) = subject.candidate()
            && let Some(eligible) = route.eligible().filter(|_| !candidate.is_daemon())
        {
            found.extend(
                find(scope.cx, candidate, update, eligible)?.map(|finding| update.adjust(finding)),
            );
        }
        Ok(())
    }
}

fn find<'a>(
    cx: &'a Context,
    candidate: &'a Candidate,
    update: &'a Update,
    eligible: &'a Eligible,
) -> Budgeted<Option<Finding<'a>>> {
    let (pod, Update { own, kept, .. }) = (candidate.pod, update);
    let (wanted, running) = (update.replicas(), kept.placed());
    let missing = wanted.saturating_sub(running);
    // Pods of an older template make way for the new ones.
    let leaving = own.filtered(|group| kept.get(group).is_none());
    let neighbours = Neighbours::AllBut(&leaving);
    if missing == 0 {
        return Ok(None);
    } else if wanted == 1 {
        return pending::find(cx, candidate, neighbours);
    }

    let now = |nodes: &NodeSet, order| {
        bound::of(
            cx,
            pod,
            eligible,
            Scenario { occupants: neighbours, helpers: neighbours, own, today: Some(nodes), order },
        )
    };
    let sure_on = |nodes: &NodeSet| Ok(now(nodes, Order::Unluckiest)?.pods);
    let open = replicas::open_today(cx, pod, eligible, neighbours, sure_on)?;
    let sure = replicas::sure_among(&open, missing, sure_on)?;
    if sure >= missing {
        return Ok(None);
    }
    let short = |rule, bound| Shortfall { rule, pod, update, eligible, bound };
    let best = replicas::ever(cx, own, kept, pod, eligible, Order::Luckiest)?;
    if let excess @ 1.. = wanted.saturating_sub(best.pods) {
        return Ok(Some(
            Finding::never(short(&TOO_MANY, best)).on_known_nodes().about(SHORTFALL, excess as f64),
        ));
    }
    Ok(Some(Finding::waits(match now(&open, Order::Luckiest)? {
        Bound { pods: 0, .. } => return pending::find(cx, candidate, neighbours),
        Bound { pods, limit } if pods >= missing => {
            short(&BY_LUCK, Bound { pods: running + sure, limit })
        }
        Bound { pods, limit } => short(&SOME_WAIT, Bound { pods: running + pods, limit }),
    })))
}

struct Shortfall<'a> {
    rule: &'static Rule,
    pod: &'a PodInfo,
    update: &'a Update<'a>,
    eligible: &'a Eligible<'a>,
    bound: Bound<'a>,
}

impl Violation for Shortfall<'_> {
    fn rule(&self) -> &'static Rule {
        self.rule
    }

    fn path(&self) -> Path {
        self.update.count_path()
    }

    fn reason(&self, cx: &Context) -> String {
        let (wanted, fit) = (self.update.replicas(), self.bound.pods);
        if *self.rule == TOO_MANY {
            format!(
                "{wanted} replicas can never run together: {}.",
                reason::why(cx, self.pod, self.eligible, &self.bound)
            )
        } else if *self.rule == SOME_WAIT {
            let why = reason::why_today(&self.bound.limit);
            format!(
                "only {fit} of {wanted} replicas can be scheduled at the moment, because of {why}."
            )
        } else {
            format!(
                "only {fit} of {wanted} replicas are sure to be scheduled: the rest depend on which \
                 nodes the scheduler picks first."
            )
        }
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        if *self.rule == TOO_MANY {
            fix::find(cx, self)
        } else if *self.rule == SOME_WAIT {
            pending::pools(self.eligible)
        } else {
            Fix::one("Keep one topology rule required, and make the others preferred.", [])
        }
    }
}
