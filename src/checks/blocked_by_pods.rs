//! With `blockedByPods: deny`, a single pod whose affinity or spread fails on every node today.

use super::prelude::*;
use super::scheduling::{BY_PODS, Pending};
use crate::config::Action;
use crate::schedule::filters::CycleState;

pub struct BlockedByPods;

impl Check for BlockedByPods {
    const RULES: &[&Rule] = &[&BY_PODS];
    const READS: Kinds = enum_set!(NODE_KINDS | Kind::Pod | Kind::Namespace);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let cx = scope.cx;
        if cx.config.checks.blocked_by_pods == Action::Deny
            && let Some(candidate @ Candidate { pod, update: None, .. }) = subject.candidate()
            && let Some(eligible) = candidate.route.eligible()
            && pod.preempts_below(cx.cluster).is_none()
            && !cx.cluster.moved_pods().any(|moved| terms::concern(cx, pod, moved))
        {
            let state = CycleState::new(cx, pod, eligible, candidate.owner().as_ref())?;
            cx.spend(eligible.nodes.len() * state.weight())?;
            let rejections = state.rejections(&Snapshot::new(cx.cluster), &eligible.nodes);
            let pending = Pending::new(cx, candidate, eligible, rejections);
            found.extend(
                (*pending.rule() == BY_PODS)
                    .then(|| Finding::waits(&BY_PODS, pending).on_known_nodes()),
            );
        }
        Ok(())
    }
}
