//! A DaemonSet wants a pod on each of its nodes, so one node that refuses it is enough.

use super::pending;
use super::prelude::*;
use super::replicas::reason;
use crate::cluster::NodeSet;
use crate::kinds::priority_class::PriorityClass;
use crate::kinds::workload::Runs;
use crate::model::amounts::Amounts;
use crate::schedule::OwnPods;
use crate::schedule::eligibility::Filter;
use crate::schedule::neighbours::{Load, Neighbours};
use crate::schedule::today::{Obstacle, Today};

const PARTIAL: Rule = Setting::Replicas
    .rule("daemon-set-partial", "A DaemonSet's pod cannot start on some of its nodes");
const SURGE: Rule = Setting::Rollout
    .rule("daemon-set-surge", "A DaemonSet's rollout surges onto its own host port");

pub struct DaemonSets;

impl Check for DaemonSets {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&PARTIAL, &SURGE]
    }

    fn reads(&self) -> Kinds {
        Kind::Node | Kind::Pod | Kind::PriorityClass
    }

    fn run<'a>(
        &self,
        Scope { cx, .. }: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let Some(Candidate { pod, update: Some(update), route, .. }) = subject.candidate() else {
            return Ok(());
        };
        let Some(eligible) = route.eligible().filter(|_| update.set.runs == Runs::OnEachNode)
        else {
            return Ok(());
        };
        // The controller makes a pod for each of these, whatever their size.
        let nodes = eligible.selected.clone() - &eligible.tainted - &eligible.briefly_tainted;
        let surge = update.new.spec.update_strategy.rolling_update.max_surge.as_ref();
        let surges = surge.and_then(|surge| surge.rounded_up(100)) > Some(0)
            && update.new.spec.update_strategy.name != "OnDelete";
        let mut waits_for_old = surges && update.replaces_pods();
        if surges && pod.spec().host_ports().next().is_some() {
            let beside_old = Load::of(cx, pod, Neighbours::Only(&update.own))?;
            let hangs = waits_for_old
                && beside_old.adjusted_nodes().any(|node| !beside_old.has_free_ports(node));
            found.push(Finding::new(
                if hangs { Verdict::Waits } else { Verdict::Fits },
                Surge { pod, hangs },
            ));
            waits_for_old &= !hangs;
        }
        let mut refusals = refusals(cx, pod, update, eligible, &nodes, waits_for_old)?;
        // A claim that no node can use has a finding of its own.
        refusals.retain(|(cause, closed)| {
            !matches!(cause, Cause::Today(Obstacle::Volume(_)))
                || closed.len() < nodes.len()
                || found.is_empty()
        });
        if !refusals.is_empty() {
            found.push(Finding::waits(Partial { pod, nodes: nodes.len(), refusals }));
        }
        Ok(())
    }
}

enum Cause<'a> {
    TooSmall(&'a str, i64),
    Today(Obstacle<'a>),
}

/// Each cause with those of `nodes` that it is the first to close.
fn refusals<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    update: &Update,
    eligible: &'a Eligible,
    nodes: &NodeSet,
    waits_for_old: bool,
) -> Budgeted<Vec<(Cause<'a>, NodeSet)>> {
    let mut left = nodes.clone();
    update.kept.groups().flat_map(|(_, placed)| placed).for_each(|placed| left.remove(placed.node));
    cx.spend(left.len() * (2 + pod.demand.iter().count()))?;
    let sizes = eligible.filters.iter().filter_map(|(filter, passing)| match *filter {
        Filter::Size(name, wanted) => Some((Cause::TooSmall(name, wanted), passing.clone())),
        _ => None,
    });
    let closed = |leaving: &OwnPods| {
        let obstacles =
            Today::of(cx, pod, eligible, Neighbours::AllBut(leaving))?.all_obstacles(&left);
        let causes =
            sizes.clone().chain(obstacles.into_iter().map(|(it, clear)| (Cause::Today(it), clear)));
        let mut left = left.clone();
        let closed = causes.map(|(cause, clear)| {
            let closed = left.clone() - &clear;
            left &= &clear;
            (cause, closed)
        });
        Ok(closed.filter(|(_, closed)| !closed.is_empty()).collect::<Vec<_>>())
    };
    let leaving = if waits_for_old { OwnPods::NONE } else { &update.own };
    let refusals = closed(leaving)?;
    let class = cx.cluster.get::<PriorityClass>("", &pod.spec().priority_class_name);
    match class.filter(|class| class.preempts() && !refusals.is_empty()) {
        Some(class) => closed(&leaving.with_lower_priority(cx, class.value)?),
        None => Ok(refusals),
    }
}

struct Partial<'a> {
    pod: &'a PodInfo,
    nodes: usize,
    refusals: Vec<(Cause<'a>, NodeSet)>,
}

impl Violation for Partial<'_> {
    fn rule(&self) -> &'static Rule {
        &PARTIAL
    }

    fn path(&self) -> Path {
        Path::in_spec(self.pod, "")
    }

    fn reason(&self, cx: &Context) -> String {
        let causes = self.refusals.iter().map(|(cause, nodes)| {
            let cause = match *cause {
                Cause::TooSmall(name, wanted) => {
                    format!("too small a size for {name}={}", Amounts::to_quantity(name, wanted))
                }
                Cause::Today(obstacle) => pending::name(obstacle),
            };
            let names = nodes.iter().map(|node| cx.cluster.nodes().name(node));
            format!("{cause} on {}", Few::out_of(nodes.len(), names))
        });
        let closed: usize = self.refusals.iter().map(|(_, nodes)| nodes.len()).sum();
        format!(
            "its pod cannot start on {closed} of its {}: {}.",
            counted(self.nodes, "node"),
            causes.collect::<Vec<_>>().join("; ")
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let cure = match self.refusals.first() {
            Some((Cause::TooSmall(..), _)) => {
                "Use larger nodes there, or keep it off them with node affinity."
            }
            Some((Cause::Today(Obstacle::HostPort { .. }), _)) => {
                "Use another port, or remove the pods that hold this one."
            }
            Some((Cause::Today(Obstacle::Full(..)), _)) => {
                "Make room there, or give it a priority class that may preempt."
            }
            _ => "Clear that, or keep it off those nodes with node affinity.",
        };
        Fix::one(cure, [])
    }
}

struct Surge<'a> {
    pod: &'a PodInfo,
    hangs: bool,
}

impl Violation for Surge<'_> {
    fn rule(&self) -> &'static Rule {
        &SURGE
    }

    fn path(&self) -> Path {
        Path::new("/spec/updateStrategy/rollingUpdate/maxSurge")
    }

    fn reason(&self, _: &Context) -> String {
        format!(
            "{} hang: with maxSurge, a new pod must start beside the old one, which holds hostPort {}.",
            if self.hangs { "this rollout would" } else { "the next rollout will" },
            reason::ports(self.pod)
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let unavailable = Path::new("/spec/updateStrategy/rollingUpdate/maxUnavailable");
        Fix::one("Set maxSurge: 0 and maxUnavailable: 1.", [self.path().set(0), unavailable.set(1)])
    }
}
