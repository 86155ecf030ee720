//! Advice on a PodDisruptionBudget that would keep a drain from ever ending.

use super::prelude::*;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::schedule::disruption::{Deadlock, lacks_scale};
use crate::schedule::selected::Selected;

const NO_EVICTION: Rule = Setting::Replicas.rule(
    "budget-allows-no-eviction",
    "A PodDisruptionBudget allows no eviction of the workload's pods",
);

pub struct Disruption;

impl Check for Disruption {
    const RULES: &[&Rule] = &[&NO_EVICTION];
    const READS: Kinds = enum_set!(Kind::PodDisruptionBudget | Kind::Pod);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some((candidate, update)) = subject.workload() else { return Ok(()) };
        let (cx, pod, mut covering) = (scope.cx, candidate.pod, Vec::new());
        let values = pod.labels().iter().map(|(_, value)| value.clone());
        for budget in cx.cluster.budgets_for_values(pod.namespace(), values) {
            cx.spend(budget.spec.selector.as_ref().map_or(1, LabelSelector::weight))?;
            covering.extend(budget.covers(pod.labels()).then_some(budget));
        }
        let deadlock = match covering[..] {
            // A drain leaves such pods alone.
            _ if candidate.is_daemon() => None,
            [] => None,
            [only] => deadlock(cx, only, pod, update)?,
            [_, other, ..] => Some(Deadlock::Overlap(other.metadata.name.clone())),
        };
        found.extend(covering.first().zip(deadlock).map(|(budget, deadlock)| {
            Finding::advice(&NO_EVICTION, Undrainable { budget, update, deadlock })
        }));
        Ok(())
    }
}

/// Once the workload has its pods, under this one budget.
fn deadlock(
    cx: &Context,
    budget: &PodDisruptionBudget,
    pod: &PodInfo,
    update: &Update,
) -> Budgeted<Option<Deadlock>> {
    let replicas = update.autoscaler.map_or(update.replicas(), |it| it.min.max(1));
    let (Some(allowed), Some(selector)) =
        (budget.evictions_allowed(replicas), &budget.spec.selector)
    else {
        return Ok(Some(Deadlock::NoRule));
    };
    if budget.counts_pods() && allowed > 0 {
        return Ok(None);
    }
    let (selected, own) =
        (Selected::of(cx, [Some(pod.namespace().as_str())], selector)?, update.owner());
    let unscalable = selected.owners(cx).chain([&own]).filter(|owner| lacks_scale(owner));
    if let Some(owner) = unscalable.min_by_key(|it| &it.name).filter(|_| !budget.counts_pods()) {
        return Ok(Some(Deadlock::NoScale(owner.clone())));
    } else if allowed > 0 || update.set.runs != Runs::Together {
        return Ok(None);
    }
    // Other workloads under the same budget can make up the numbers.
    let mut others = selected.pending_besides(cx, &update.own);
    selected.for_each_node(cx, ExistingPods::AllBut(&update.own), |placed| {
        others += u64::from(placed.staying())
    })?;
    let wants_all = budget.evictions_allowed(replicas + others) == Some(0);
    Ok(wants_all.then_some(Deadlock::NoAllowance(replicas)))
}

/// To follow the budget's name.
pub fn why(budget: &PodDisruptionBudget, deadlock: &Deadlock) -> String {
    let rule = budget.rule();
    match deadlock {
        Deadlock::Overlap(other) => {
            format!(
                "shares pods with the budget {other}, and Kubernetes evicts no pod that has two"
            )
        }
        Deadlock::NoRule => {
            "has neither minAvailable nor maxUnavailable, and so allows no eviction".into()
        }
        Deadlock::NoScale(Owner { kind, name }) => {
            format!("({rule}) cannot count its pods, since {kind} {name} has no scale")
        }
        Deadlock::NoController => {
            format!("({rule}) cannot count its pods, since they have no controller")
        }
        Deadlock::NoAllowance(pods) => {
            format!("({rule}) allows no eviction at {}", counted(*pods, "replica"))
        }
    }
}

pub fn cure(deadlock: &Deadlock) -> &'static str {
    match deadlock {
        Deadlock::Overlap(_) => "Remove one of the two, or narrow its selector.",
        Deadlock::NoRule | Deadlock::NoAllowance(_) => "Give the budget maxUnavailable: 1 instead.",
        Deadlock::NoScale(_) | Deadlock::NoController => {
            "Keep those pods out of the budget's selector, or give it a number as minAvailable."
        }
    }
}

struct Undrainable<'a> {
    budget: &'a PodDisruptionBudget,
    update: &'a Update<'a>,
    deadlock: Deadlock,
}

impl Violation for Undrainable<'_> {
    fn path(&self) -> Path {
        match self.deadlock {
            Deadlock::NoAllowance(_) => self.update.count_path(),
            _ => Path::new(self.update.set.template_path).join("metadata").join("labels"),
        }
    }

    fn reason(&self, _: &Context) -> String {
        let (name, why) = (&self.budget.metadata.name, why(self.budget, &self.deadlock));
        format!("PodDisruptionBudget {name} {why}, so a drain of their nodes would never end.")
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one(cure(&self.deadlock), [])
    }
}
