//! Whether all of a workload's replicas could ever run together.

mod fix;
pub mod reason;

use super::prelude::*;
use crate::schedule::proof::Bound;

const TOO_MANY: Rule =
    Setting::Replicas.rule("too-many-replicas", "The nodes can never hold all the replicas");

pub struct Replicas;

impl Check for Replicas {
    const RULES: &[&Rule] = &[&TOO_MANY];
    const READS: Kinds = enum_set!(NODE_KINDS | Kind::Pod);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        if let Some((candidate, update)) = subject.workload()
            && let Some(eligible) = candidate.route.eligible().filter(|_| !candidate.is_daemon())
            && update.replicas() > update.kept.placed().max(1)
            && !candidate.is_sure_to_run(scope.cx, update.replicas())?
        {
            let bound = update.max_replicas(scope.cx, candidate.pod, eligible)?;
            if let excess @ 1.. = update.replicas().saturating_sub(bound.pods) {
                let finding =
                    Finding::never(&TOO_MANY, TooMany { candidate, update, eligible, bound });
                found.push(update.adjust(finding.on_known_nodes().about(SHORTFALL, excess as f64)));
            }
        }
        Ok(())
    }
}

struct TooMany<'a> {
    candidate: &'a Candidate<'a>,
    update: &'a Update<'a>,
    eligible: &'a Eligible<'a>,
    bound: Bound<'a>,
}

impl Violation for TooMany<'_> {
    fn path(&self) -> Path {
        self.update.count_path()
    }

    fn reason(&self, cx: &Context) -> String {
        let why = reason::why(cx, self.candidate.pod, self.eligible, &self.bound);
        format!("{} replicas can never run together: {why}.", self.update.replicas())
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        fix::find(cx, self)
    }
}
