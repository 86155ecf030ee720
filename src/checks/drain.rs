//! What would hold a drain up.

use super::prelude::*;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;

const BLOCKS: Rule =
    Setting::Replicas.rule("budget-blocks-drain", "A PodDisruptionBudget would stop the drain");
const NO_CONTROLLER: Rule =
    Setting::Placement.rule("no-controller", "A drain would evict a pod that nothing makes again");

pub struct Drains;

impl Check for Drains {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&BLOCKS, &NO_CONTROLLER]
    }

    fn reads(&self) -> Kinds {
        Kind::PodDisruptionBudget | Kind::Pod
    }

    fn run<'a>(
        &self,
        _: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        if let Subject::Eviction(pod) = subject
            && pod.metadata.controller().is_none()
        {
            found.push(Finding::advice(NoController));
        }
        if let Subject::Drain(drain) = subject
            && let Some(allowed) = drain.budget.evictions_allowed(drain.pods)
        {
            let blocked = Blocked { drain, allowed };
            if drain.rival.is_some() || allowed == 0 {
                found.push(Finding::never(blocked));
            } else if drain.unready >= allowed || drain.unready + drain.stranded > allowed {
                found.push(Finding::waits(blocked));
            }
        }
        Ok(())
    }
}

/// A budget that covers some evicted pods, as it stands before the drain.
#[derive(Clone, Debug, Default)]
pub struct BudgetInDrain {
    pub budget: PodDisruptionBudget,
    pub pods: u64,
    pub unready: u64,
    pub evicted: u64,
    /// Those of the evicted pods that find no other node.
    pub stranded: u64,
    /// Another budget that covers one of the same evicted pods.
    pub rival: Option<Text>,
}

struct Blocked<'a> {
    drain: &'a BudgetInDrain,
    allowed: u64,
}

impl Blocked<'_> {
    /// The cause and its cure.
    fn words(&self) -> (String, &'static str) {
        let (BudgetInDrain { budget, pods, unready, evicted, stranded, rival }, allowed) =
            (self.drain, self.allowed);
        let lets =
            format!("{} lets {allowed} of its {} be down", budget.rule(), counted(*pods, "pod"));
        match rival {
            Some(rival) => (
                format!(
                    "the budget {rival} covers the same pods, and Kubernetes evicts no pod that has two"
                ),
                "Remove one of them.",
            ),
            None if allowed == 0 => {
                (format!("{lets}, and {evicted} must move"), "Give it maxUnavailable: 1 instead.")
            }
            None if *unready >= allowed => {
                (format!("{lets}, with {unready} down already"), "Repair those first.")
            }
            None => {
                (format!("{lets}, and {stranded} would find no other node"), "Add nodes first.")
            }
        }
    }
}

impl Violation for Blocked<'_> {
    fn rule(&self) -> &'static Rule {
        &BLOCKS
    }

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
    fn rule(&self) -> &'static Rule {
        &NO_CONTROLLER
    }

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
