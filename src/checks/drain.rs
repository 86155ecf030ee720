//! What would hold a drain up.

use super::prelude::*;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::schedule::disruption::BudgetStatus;

const BLOCKS: Rule =
    Setting::Replicas.rule("budget-blocks-drain", "A PodDisruptionBudget would stop the drain");
const NO_CONTROLLER: Rule =
    Setting::Placement.rule("no-controller", "A drain would evict a pod that nothing makes again");

pub struct Drains;

impl Check for Drains {
    const RULES: &[&Rule] = &[&BLOCKS, &NO_CONTROLLER];
    const READS: Kinds = enum_set!(Kind::PodDisruptionBudget | Kind::Pod);

    fn run<'a>(_: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        if let Subject::Eviction(pod) = subject
            && pod.metadata.controller().is_none()
        {
            found.push(Finding::advice(&NO_CONTROLLER, NoController));
        }
        if let Subject::Drain(drain @ BudgetInDrain { status, rival, .. }) = subject {
            // These follow from the budgets alone, wherever the pods would go.
            let is_for_good = rival.is_some() || status.expected == status.desired_healthy;
            let verdict = if is_for_good { Verdict::Never } else { Verdict::Waits };
            found.push(Finding::new(verdict, &BLOCKS, Blocked(drain)));
        }
        Ok(())
    }
}

/// A budget that refuses some of a drain's evictions.
#[derive(Clone, Debug)]
pub struct BudgetInDrain {
    pub budget: PodDisruptionBudget,
    /// Before the drain.
    pub status: BudgetStatus,
    /// How many pods it keeps on their nodes.
    pub blocked: u64,
    /// Another budget that covers one of them.
    pub rival: Option<Text>,
}

struct Blocked<'a>(&'a BudgetInDrain);

impl Blocked<'_> {
    /// The cause and its cure.
    fn words(&self) -> (String, &'static str) {
        let BudgetInDrain { budget, status, blocked, rival } = self.0;
        let (allowed, pods) =
            (status.expected - status.desired_healthy, counted(status.expected, "pod"));
        let lets = format!("{} lets {allowed} of its {pods} be down", budget.rule());
        match (rival, status.disruptions_allowed()) {
            (Some(rival), _) => (
                format!(
                    "the budget {rival} covers the same pods, and Kubernetes evicts no pod that has two"
                ),
                "Remove one of them.",
            ),
            _ if status.expected == 0 => (
                "it cannot tell how many pods to expect, and so allows no eviction".into(),
                "Give it a number as minAvailable.",
            ),
            _ if allowed == 0 => {
                (format!("{lets}, and {blocked} must move"), "Give it maxUnavailable: 1 instead.")
            }
            (_, 0) => {
                let down = status.expected.saturating_sub(status.healthy);
                (format!("{lets}, with {down} down already"), "Repair those first.")
            }
            (_, stranded) => {
                (format!("{lets}, and {stranded} would find no other node"), "Add nodes first.")
            }
        }
    }
}

impl Violation for Blocked<'_> {
    fn path(&self) -> Path {
        Path::new("/spec")
    }

    fn reason(&self, _: &Context) -> String {
        format!("would block the drain: {}.", self.words().0)
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one(self.words().1, [])
    }
}

struct NoController;

impl Violation for NoController {
    fn path(&self) -> Path {
        Path::new("/metadata")
    }

    fn reason(&self, _: &Context) -> String {
        "no controller would make this pod again, so kubectl drain stops at it.".into()
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one("Give it a Deployment, or drain with --force and create it anew.", [])
    }
}
