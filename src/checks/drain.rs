//! What would hold a drain up.

use super::disruption;
use super::prelude::*;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::schedule::disruption::{BudgetStatus, Deadlock};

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
        if let Subject::Drain(budget) = subject {
            // A deadlock follows from the budgets alone, wherever the pods would go.
            let verdict = if budget.deadlock.is_some() { Verdict::Never } else { Verdict::Waits };
            found.push(Finding::new(verdict, &BLOCKS, *budget));
        }
        Ok(())
    }
}

/// A budget that refuses some of a drain's evictions.
#[derive(Clone, Debug)]
pub struct BlockingBudget {
    pub budget: PodDisruptionBudget,
    /// Once the drain has come to a stop.
    pub status: BudgetStatus,
    pub deadlock: Option<Deadlock>,
    /// How many pods it keeps on their nodes, and how many of those are not ready.
    pub blocked: u64,
    pub unready: u64,
    /// How many of its pods have gone, and have no successor on a node.
    pub stranded: u64,
    pub fixes: Vec<String>,
}

impl BlockingBudget {
    /// To follow the budget's name.
    pub fn cause(&self) -> String {
        let Self { budget, status, deadlock, stranded, .. } = self;
        if let Some(deadlock) = deadlock {
            return format!("{}.", disruption::why(budget, deadlock));
        }
        let allowed = status.expected.saturating_sub(status.desired_healthy);
        let why = match stranded {
            0 => format!("with {} down already", status.expected.saturating_sub(status.healthy)),
            _ => format!("and {stranded} would not start on another node"),
        };
        let pods = counted(status.expected, "pod");
        format!("({}) lets {allowed} of its {pods} be down, {why}.", budget.rule())
    }
}

impl Violation for &BlockingBudget {
    fn path(&self) -> Path {
        Path::new("/spec")
    }

    fn reason(&self, _: &Context) -> String {
        format!("would block the drain: this budget {}", self.cause())
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        self.fixes.iter().flat_map(|fix| Fix::one(fix, [])).collect()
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
