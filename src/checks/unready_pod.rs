//! An OrderedReady StatefulSet waits for an unready pod, even if the change is what would mend it.

use super::existing_pods::ExistingPod;
use super::prelude::*;

const HELD_UP: Rule = Setting::Rollout.rule(
    "waits-for-unready-pod",
    "An OrderedReady StatefulSet does nothing while one of its pods is not ready",
);

pub struct UnreadyPod;

impl Check for UnreadyPod {
    const RULES: &[&Rule] = &[&HELD_UP];
    const READS: Kinds = enum_set!(Kind::Pod);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(update @ Update { kind: Kind::StatefulSet, old: Some(old), new, .. }) =
            subject.update()
        else {
            return Ok(());
        };
        let rolls = update.starts_rollout && !new.updates_on_delete() && new.starts_in_order();
        let grows = update.grows() && old.starts_in_order();
        if rolls || grows {
            let held_up = |ExistingPod { replica, ordinal, .. }| {
                let (has_node, state) = (replica.node.is_some(), replica.state);
                let is_stuck = if has_node { state.unready } else { rolls && !state.queued };
                let ordinal = ordinal.filter(|it| update.ordinals().contains(it))?;
                (is_stuck && !state.terminating).then_some(HeldUp {
                    update,
                    ordinal,
                    has_node,
                    rolls,
                })
            };
            let pods = update.existing_pods(scope.cx, &scope.namespace.name)?;
            found.extend(pods.into_iter().find_map(held_up).map(|it| Finding::waits(&HELD_UP, it)));
        }
        Ok(())
    }
}

struct HeldUp<'a> {
    update: &'a Update<'a>,
    ordinal: u64,
    has_node: bool,
    rolls: bool,
}

impl Violation for HeldUp<'_> {
    fn path(&self) -> Path {
        Path::new("/spec/podManagementPolicy")
    }

    fn reason(&self, _: &Context) -> String {
        let (name, state) = (
            self.update.replica_name(self.ordinal),
            if self.has_node { "not ready" } else { "Pending" },
        );
        let (what, verb) = if self.rolls {
            ("this rollout waits", "replaces")
        } else {
            ("the new replicas wait", "adds")
        };
        format!(
            "{what} for {name}: it is {state}, and until it is ready OrderedReady {verb} no pod."
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let name = self.update.replica_name(self.ordinal);
        match self.rolls && self.ordinal >= self.update.new.first_updated_ordinal() {
            true => Fix::one(format!("If this change mends it, delete pod {name} afterwards."), []),
            false => Fix::one(format!("Repair {name} first."), []),
        }
    }
}
