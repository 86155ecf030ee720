//! How many more replicas of a workload would run, and what ends it.

use super::part::Part;
use super::{Engine, Request, custom};
use crate::checks::no_node::funnel;
use crate::checks::plan::Plan;
use crate::checks::scheduling::reasons;
use crate::checks::{self, Candidate, Scope, Subject, workload_quota};
use crate::cluster::{Move, NodeSet};
use crate::diagnostic::{Setting, Verdict};
use crate::kinds::resource_quota::{self, Charge, Consumer};
use crate::model::Text;
use crate::schedule::filters::{Rejections, UnschedulableReason};
use crate::schedule::forecast::Stall;
use crate::schedule::{Budgeted, Context, Route};

#[derive(Default)]
pub struct Headroom {
    pub running: u64,
    /// They get a node without preempting.
    pub more: u64,
    /// `None` if all that were asked for run.
    pub limit: Option<Limit>,
    /// The most pods that the quotas allow in all.
    pub within_quotas: u64,
    /// The nodes that would lack room for the next.
    pub full_nodes: NodeSet,
    pub growth: Vec<PoolGrowth>,
    /// What one more pod asks of each quota line.
    pub charges: Vec<Charge>,
    pub moves: Vec<Move>,
}

pub struct Limit {
    /// `quota`, `resource`, `volumes`, `devices`, `rule` or `unknown`.
    pub kind: &'static str,
    /// One sentence.
    pub reason: String,
}

/// A pool that an autoscaler would grow for further pods.
pub struct PoolGrowth {
    pub pool: Text,
    pub nodes: u64,
    pub pods_per_node: u64,
}

impl Engine<'_> {
    /// Scales to what `wanted` makes of the number of pods that run. `None` for a DaemonSet, and
    /// for a workload with several templates.
    pub fn headroom(&self, request: &Request, wanted: impl Fn(u64) -> u64) -> Option<Headroom> {
        let parts = custom::parts(request);
        let request = match &parts[..] {
            [] => request,
            [(only, _)] => only,
            _ => return None,
        };
        let headroom = self.in_namespace(&request.namespace, |scope, _| {
            let cx = &Context::new(self.cluster, self.config, self.now).with_steps(usize::MAX);
            let scope = &Scope { cx, ..*scope };
            let parts = Part::predict(scope, &request.change)?;
            let Some(part) = parts.first() else { return Ok(None) };
            // Default requests stop before the nodes are full, so the last pods have the fewest.
            let leanest = part.leanest(scope)?;
            match leanest.as_ref().unwrap_or(part).subjects(scope)?.first() {
                Some(subject @ Subject::Pod(candidate)) if !candidate.is_daemon() => {
                    headroom(scope, subject, candidate, &wanted).map(Some)
                }
                _ => Ok(None),
            }
        });
        headroom.ok().flatten()
    }
}

fn headroom<'a>(
    scope @ Scope { cx, quotas, .. }: &'a Scope,
    subject: &'a Subject,
    candidate @ Candidate { pod, update, .. }: &'a Candidate,
    wanted: impl Fn(u64) -> u64,
) -> Budgeted<Headroom> {
    let running = update.map_or(0, |update| update.own.placed());
    let (wanted, mut headroom) = (wanted(running), Headroom { running, ..Headroom::default() });
    if let Some(refusal) = checks::run(checks::POD_POLICY, scope, subject)?.first() {
        let limit = Limit { kind: "rule", reason: refusal.violation.reason(cx) };
        return Ok(Headroom { limit: Some(limit), ..headroom });
    }

    let of_devices = checks::run(checks::DEVICES, scope, subject)?;
    if let Some(finding) = of_devices.iter().find(|it| it.setting() != Setting::Quota) {
        let kind = if finding.verdict == Verdict::Unknown { "unknown" } else { "devices" };
        let limit = Limit { kind, reason: finding.violation.reason(cx) };
        return Ok(Headroom { limit: Some(limit), ..headroom });
    }

    headroom.charges = resource_quota::charges(quotas, Consumer::Pod(&pod.footprint), None);
    // With its claims, which the simulator does not charge.
    let lines: Vec<Charge> = match update {
        Some(update) => {
            let totals = workload_quota::totals(scope, update, pod, wanted)?.into_iter();
            totals.map(|total| Charge { asked: total.per_replica, ..total.charge }).collect()
        }
        None => headroom.charges.clone(),
    };
    let pods = |line: &Charge| line.left().holds(line.asked);
    let tightest = lines.iter().filter(|line| line.asked.is_positive()).min_by_key(|it| pods(it));
    headroom.within_quotas = tightest.map_or(u64::MAX, pods);
    let tightest = tightest.filter(|line| pods(line) < wanted);
    headroom.limit = tightest.map(|line @ Charge { quota, resource, asked, hard, .. }| {
        let reason = format!(
            "quota {quota} has {resource} for {} at {asked} each, since others leave {} of {hard}.",
            pods(line),
            line.left()
        );
        Limit { kind: "quota", reason }
    });

    let replicas = wanted.min(headroom.within_quotas);
    let Some(mut plan) = Plan::new(cx, candidate, replicas)? else {
        return Ok(Headroom { limit: Some(no_node(cx, candidate)), ..headroom });
    };
    let outcome = plan.recreating().never_preempting().run()?;
    headroom.more = outcome.scheduled.saturating_sub(running);
    if replicas > running {
        headroom.moves = outcome.moves;
    }
    if let Some(Stall::Unschedulable(_, rejections)) = &outcome.stall {
        headroom.end_at(cx, candidate, rejections);
    }
    Ok(headroom)
}

impl Headroom {
    fn end_at(&mut self, cx: &Context, candidate: &Candidate, rejections: &Rejections) {
        for (reason, nodes) in rejections.iter() {
            if let UnschedulableReason::Insufficient(..) = reason {
                self.full_nodes |= nodes;
            }
        }
        let lacks_devices =
            rejections.reasons().any(|it| matches!(it, UnschedulableReason::Devices(_)));
        let kind = match reasons::volume_conflicts(rejections).next() {
            Some(_) => "volumes",
            None if lacks_devices => "devices",
            None if self.full_nodes.is_empty() => "rule",
            None => "resource",
        };
        self.limit = Some(match rejections.node_count() {
            0 => no_node(cx, candidate),
            _ => Limit { kind, reason: format!("{}.", reasons::describe(rejections)) },
        });
        let Some(eligible) =
            candidate.route.eligible().filter(|_| kind != "volumes" && kind != "devices")
        else {
            return;
        };
        let needs_own_node = rejections.reasons().any(|reason| {
            matches!(
                reason,
                UnschedulableReason::AntiAffinity { .. } | UnschedulableReason::HostPort(_)
            )
        });
        let growing = eligible.pools.iter().filter(|fit| fit.pool.held_by.is_none());
        self.growth.extend(growing.map(|fit| PoolGrowth {
            pool: fit.pool.name.clone(),
            nodes: fit.nodes_left(cx, &eligible.nodes),
            pods_per_node: if needs_own_node { 1 } else { fit.pods_per_node(cx).max(1) },
        }));
        self.growth.retain(|growth| growth.nodes > 0);
    }
}

fn no_node(cx: &Context, Candidate { pod, route, missing_class, .. }: &Candidate) -> Limit {
    let reason = match (route, missing_class) {
        (_, Some((kind, name))) => format!("the {kind} {name} does not exist."),
        (Route::Scheduled(eligible), _) => {
            let why = funnel::describe(cx, pod, eligible).map(|why| format!(": {why}"));
            format!("no node suits it{}.", why.unwrap_or_default())
        }
        (Route::Assigned(node), _) => format!("node {node} is not registered."),
        (Route::Contradiction(_), _) => "its rules contradict each other.".into(),
        (Route::NotJudged | Route::UnknownField(_), _) => {
            return Limit {
                kind: "unknown",
                reason: "podfit does not judge its placement.".into(),
            };
        }
    };
    Limit { kind: "rule", reason }
}
