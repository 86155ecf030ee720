//! What the controllers and the scheduler would make of a pod or workload today.

mod daemons;
mod pending;
mod preemption;
pub mod reasons;
mod replicas;
mod rollout;

use self::pending::OnOwnNode;
pub use self::pending::Pending;
use self::replicas::Shortfall;
use super::assigned_node::NOT_YET;
use super::forecast::{self, Forecaster, Warning};
use super::plan::{Outcome, Plan};
use super::prelude::*;
use super::rollout::HANGS;
use super::volume_words::VOLUME_KINDS;
use crate::schedule::filters::devices::claims::DEVICE_KINDS;
use crate::schedule::forecast::Stall;

pub const NEW_NODE: Rule =
    Setting::Placement.rule("waits-for-node", "Only a node that a pool can add suits the pod");
const NOT_NOW: Rule = Setting::Placement.rule(
    "not-schedulable-now",
    "Every suitable node is full, cordoned or otherwise closed for now",
);
pub const BY_PODS: Rule = Setting::BlockedByPods.rule(
    "blocked-by-pods",
    "Affinity or spread fails on every suitable node because of today's pods",
);
const BESIDE_DAEMONS: Rule = Setting::Placement
    .rule("no-room-beside-daemons", "The pod fits a node only without that node's DaemonSet pods");
const PREEMPTS: Rule =
    Setting::Placement.rule("preempts", "It would run only by preempting pods of lower priority");
const SOME_WAIT: Rule =
    Setting::Replicas.rule("replicas-wait", "Only some of the replicas can be scheduled now");
const BY_LUCK: Rule = Setting::Replicas.rule(
    "replicas-depend-on-order",
    "The scheduler's order of placement decides whether all replicas fit",
);
pub const REPLICA_STOPS: Rule = Setting::Replicas.rule(
    "replica-finds-no-node",
    "Placed one by one, with their volumes, the replicas run out of nodes",
);
pub const ROLLOUT_STOPS: Rule = Setting::Rollout
    .rule("rollout-stops", "A StatefulSet would delete a pod whose successor finds no node");
pub const QUOTA_STOPS: Rule =
    Setting::Quota.rule("quota-refuses-pod", "A quota would refuse one of the workload's new pods");
pub const PARTIAL: Rule = Setting::Replicas
    .rule("daemon-set-partial", "A DaemonSet's pod cannot start on some of its nodes");

pub const RULES: &[&Rule] = &[
    &NEW_NODE,
    &NOT_NOW,
    &BY_PODS,
    &BESIDE_DAEMONS,
    &PREEMPTS,
    &SOME_WAIT,
    &BY_LUCK,
    &REPLICA_STOPS,
    &ROLLOUT_STOPS,
    &QUOTA_STOPS,
    &PARTIAL,
    &NOT_YET,
    &HANGS,
    &forecast::TOO_LARGE,
];

pub struct Scheduling;

impl Forecaster for Scheduling {
    const RULES: &[&Rule] = RULES;
    const READS: Kinds = enum_set!(
        NODE_KINDS
            | VOLUME_KINDS
            | DEVICE_KINDS
            | Kind::Pod
            | Kind::Namespace
            | Kind::PriorityClass
    );

    fn forecast<'a>(scope: &'a Scope, subject: &'a Subject) -> Budgeted<Vec<Warning<'a>>> {
        let (cx, Subject::Pod(candidate) | Subject::Binding(candidate)) = (scope.cx, subject)
        else {
            return Ok(Vec::new());
        };
        let replicas = candidate.pods_to_play(cx);
        if candidate.is_sure_to_run(cx, replicas)? {
            return Ok(Vec::new());
        }
        let Some(mut plan) = Plan::new(cx, candidate, replicas)? else { return Ok(Vec::new()) };
        let sampled_from = plan.skip_sure_nodes()?;
        let outcome = plan.run()?;
        let preempts = preemption::of(scope, candidate, &outcome, sampled_from);
        let stalled = match candidate.update.and_then(Update::rolling_bounds) {
            Some(bounds) if outcome.outdated > 0 && outcome.stall.is_some() => {
                stalled_rollout(cx, candidate, bounds, plan, outcome)?
            }
            _ => stalled(cx, candidate, outcome),
        };
        Ok(stalled.into_iter().chain(preempts).collect())
    }
}

/// The strategy is to blame only if the replicas would run without their predecessors.
fn stalled_rollout<'a>(
    cx: &'a Context,
    candidate: &'a Candidate,
    bounds: RollingBounds,
    mut plan: Plan<'a>,
    outcome: Outcome<'a>,
) -> Budgeted<Option<Warning<'a>>> {
    let all_at_once = plan.recreating().run()?;
    let gets_a_node = candidate.route.eligible().is_some_and(|eligible| eligible.may_grow_now(cx));
    Ok(match outcome.stall {
        _ if all_at_once.stall.is_some() && (all_at_once.is_certain || !outcome.is_certain) => {
            stalled(cx, candidate, all_at_once)
        }
        Some(Stall::Unschedulable(..)) if gets_a_node => None,
        Some(Stall::Unschedulable(_, rejections)) => {
            let outcome = Outcome { stall: None, ..outcome };
            Some(Warning::waits(&HANGS, rollout::Hangs { candidate, bounds, outcome, rejections }))
        }
        _ => stalled(cx, candidate, outcome),
    })
}

fn stalled<'a>(
    cx: &'a Context,
    candidate: &'a Candidate,
    mut outcome: Outcome<'a>,
) -> Option<Warning<'a>> {
    let is_enough = !candidate.is_daemon() && outcome.scheduled >= candidate.replicas();
    let (index, rejections) = match outcome.stall.take().filter(|_| !is_enough)? {
        Stall::Unschedulable(index, rejections) => (index, rejections),
        Stall::Quota(charge) => {
            return Some(Warning::waits(
                &QUOTA_STOPS,
                replicas::Refused { update: candidate.update?, charge },
            ));
        }
    };
    if let Route::Assigned(node) = candidate.route {
        let (scheduled, reason) = (outcome.scheduled, rejections.reasons().next()?);
        return Some(Warning::waits(&NOT_YET, OnOwnNode { candidate, node, scheduled, reason }));
    }
    let eligible = candidate.route.eligible()?;
    let pending = |rejections| {
        let pending = Pending::new(cx, candidate, eligible, rejections);
        Warning::waits(pending.rule(), pending)
    };
    let Some(update) = candidate.update.filter(|_| !eligible.nodes.is_empty()) else {
        return Some(pending(rejections));
    };
    let is_replaced = update.kind == Kind::StatefulSet && outcome.was_replacing;
    let is_any_pod = outcome.newly_scheduled == 0 && outcome.is_certain && !is_replaced;
    Some(if candidate.is_daemon() {
        Warning::waits(
            &PARTIAL,
            daemons::Partial {
                pod: candidate.pod,
                eligible,
                rejections,
                is_certain: outcome.is_certain,
            },
        )
    } else if is_any_pod
        && !reasons::volume_conflicts(&rejections)
            .filter_map(|it| it.claim())
            .any(|it| it.is_of_replica())
    {
        pending(rejections)
    } else {
        let pod = candidate.pod;
        let shortfall =
            Shortfall { pod, update, eligible, index, rejections, outcome, is_replaced };
        if is_replaced && update.new.updates_on_delete() {
            Warning::advice(shortfall.rule(), shortfall)
        } else {
            Warning::waits(shortfall.rule(), shortfall)
        }
    })
}
