//! Advice on a PodDisruptionBudget that would keep a drain from ever ending.

use super::prelude::*;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::schedule::selected::Selected;

const NO_EVICTION: Rule = Setting::Replicas.rule(
    "budget-allows-no-eviction",
    "A PodDisruptionBudget allows no eviction at the workload's replica count",
);

pub struct Disruption;

impl Check for Disruption {
    const RULES: &[&Rule] = &[&NO_EVICTION];
    const READS: Kinds = enum_set!(Kind::PodDisruptionBudget | Kind::Pod);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some((Candidate { pod, .. }, update)) = subject.workload() else { return Ok(()) };
        let cx = scope.cx;
        let replicas = update.autoscaler.map_or(update.replicas(), |it| it.min.max(1));
        let budgets = cx.cluster.all::<PodDisruptionBudget>(pod.namespace());
        for budget in budgets.filter(|_| update.set.runs == Runs::Together) {
            let Some(selector) = &budget.spec.selector else { continue };
            cx.spend(selector.weight())?;
            if !selector.matches(pod.labels()) || budget.evictions_allowed(replicas) != Some(0) {
                continue;
            }
            // Other workloads under the same budget can make up the numbers.
            let selected = Selected::of(cx, [Some(pod.namespace().as_str())], selector)?;
            let mut others = selected.pending_besides(cx, &update.own);
            selected.for_each_node(cx, ExistingPods::AllBut(&update.own), |placed| {
                others += u64::from(placed.staying())
            })?;
            if budget.evictions_allowed(replicas + others) == Some(0) {
                found.push(Finding::advice(&NO_EVICTION, Undrainable { budget, update, replicas }));
            }
        }
        Ok(())
    }
}

struct Undrainable<'a> {
    budget: &'a PodDisruptionBudget,
    update: &'a Update<'a>,
    replicas: u64,
}

impl Violation for Undrainable<'_> {
    fn path(&self) -> Path {
        self.update.count_path()
    }

    fn reason(&self, _: &Context) -> String {
        format!(
            "PodDisruptionBudget {} ({}) allows no eviction at {}, so a drain of their nodes would \
             never end.",
            self.budget.metadata.name,
            self.budget.rule(),
            counted(self.replicas, "replica")
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one("Give the budget maxUnavailable: 1 instead.", [])
    }
}
