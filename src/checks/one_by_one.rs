//! The replica at which a start or a StatefulSet's rollout would stop.

use super::prelude::*;
use super::volume_words::VOLUME_KINDS;
use super::{claims, one_pod_claim, pending, replicas};
use crate::diagnostic::Remark;
use crate::schedule::one_by_one::{Sequence, Stop};
use crate::schedule::volumes::PodVolumes;

pub const START: Rule = Setting::Replicas.rule(
    "replica-finds-no-node",
    "Placed one by one, with their volumes, the replicas run out of nodes",
);
const ROLLOUT: Rule = Setting::Rollout
    .rule("rollout-stops", "A StatefulSet would delete a pod whose successor finds no node");
const HELD_UP: Rule = Setting::Rollout.rule(
    "waits-for-unready-pod",
    "An OrderedReady StatefulSet does nothing while one of its pods is not ready",
);

pub struct OneByOne;

impl Check for OneByOne {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&START, &ROLLOUT, &HELD_UP]
    }

    fn reads(&self) -> Kinds {
        NODE_KINDS | Kind::Pod | (VOLUME_KINDS - Kind::CSIDriver)
    }

    fn run<'a>(
        &self,
        Scope { cx, .. }: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let Some(candidate @ &Candidate { pod, update: Some(update), .. }) = subject.candidate()
        else {
            return Ok(());
        };
        let Some(eligible) = candidate.route.eligible() else {
            return Ok(());
        };
        // The replica bound has counted these, and cannot name the pod or what is in its way.
        let vague = found.iter().position(|it| *it.violation.rule() == replicas::SOME_WAIT);
        let is_explained = found.iter().any(|it| explains(it, pod));
        if !is_explained
            && let Some(sequence) = sequence(cx, candidate, update, eligible, vague.is_some())?
            && !sequence.turns.is_empty()
        {
            match (sequence.stop(cx, pod, eligible)?, vague) {
                (Some(stop), _)
                    if stop.turn.replaces.is_some() && update.new.updates_on_delete() =>
                {
                    let mut advice = Finding::advice(Stopped { update, eligible, stop });
                    advice.remarks.push(Remark::Before("once its pods are deleted"));
                    found.push(advice);
                }
                (Some(stop), Some(at)) => {
                    found[at] = Finding::waits(Stopped { update, eligible, stop })
                }
                (Some(stop), None) => {
                    found.push(Finding::waits(Stopped { update, eligible, stop }))
                }
                // Of replicas that seek each other, the bound has assumed the worst.
                (None, Some(at)) if !pod.spec().required_affinity().is_empty() => {
                    found[at]
                        .remarks
                        .push(Remark::Before("if the first pod picks the smallest domain"));
                }
                (None, _) => {}
            }
        }
        if update.kind == Kind::StatefulSet {
            found.extend(held_up(cx, pod, update).map(Finding::waits));
        }
        Ok(())
    }
}

/// Whether an earlier check has said why some replica does not run, as well as a walk could.
fn explains(finding: &Finding, pod: &PodInfo) -> bool {
    match finding.violation.rule() {
        // Of a spread, the bound can say which domain holds it back.
        rule if *rule == replicas::SOME_WAIT => pod.spec().hard_spreads().next().is_some(),
        rule => {
            finding.is_never()
                || [
                    claims::Claims.rules(),
                    one_pod_claim::OnePodClaim.rules(),
                    replicas::Replicas.rules(),
                ]
                .iter()
                .any(|rules| rules.contains(&rule))
        }
    }
}

/// `None` where a walk would show nothing that the other checks do not.
fn sequence<'a>(
    cx: &Context,
    candidate: &Candidate,
    update: &Update<'a>,
    eligible: &Eligible,
    some_wait: bool,
) -> Budgeted<Option<Sequence<'a>>> {
    let (pod, is_set) = (candidate.pod, update.kind == Kind::StatefulSet);
    let volumes = PodVolumes::of(cx, pod)?;
    if candidate.is_daemon() {
        let competes = volumes.claims.iter().any(|claim| claim.stock().is_some());
        return competes.then(|| update.daemon_sequence(cx, pod, eligible)).transpose();
    }
    let has_own_turns =
        is_set && !(update.own.is_empty() && update.new.spec.volume_claim_templates.is_empty());
    let is_in_order =
        (is_set && update.new.starts_in_order()) || !pod.spec().required_affinity().is_empty();
    let is_useful = has_own_turns
        || (some_wait && is_in_order)
        || (update.missing() > 1 && !volumes.is_empty());
    is_useful.then(|| update.sequence(cx, pod.namespace())).transpose()
}

/// The controller waits for such a pod even if the new template is what would mend it.
fn held_up<'a>(cx: &Context, pod: &PodInfo, update: &'a Update) -> Option<HeldUp<'a>> {
    let old = update.old?;
    let rolls =
        update.starts_anew && !update.new.updates_on_delete() && update.new.starts_in_order();
    let grows = update.grows() && old.starts_in_order();
    let mut ordinals =
        update.ordinals().take(if rolls || grows { update.own.groups().count() } else { 0 });
    ordinals.find_map(|ordinal| {
        let (_, node, state) = update.replica(cx, pod.namespace(), ordinal)?;
        let is_stuck = if node.is_some() { state.unready } else { rolls && !state.queued };
        is_stuck.then_some(HeldUp { update, ordinal, has_node: node.is_some(), rolls })
    })
}

struct Stopped<'a> {
    update: &'a Update<'a>,
    eligible: &'a Eligible<'a>,
    stop: Stop<'a>,
}

impl Violation for Stopped<'_> {
    fn rule(&self) -> &'static Rule {
        if self.stop.turn.replaces.is_some() { &ROLLOUT } else { &START }
    }

    fn path(&self) -> Path {
        match self.stop.turn.replaces {
            Some(_) => Path::new(self.update.set.template_path),
            None => self.update.count_path(),
        }
    }

    fn reason(&self, _: &Context) -> String {
        let Self { update, eligible, stop: Stop { turn, done, obstacles, is_by_luck } } = self;
        let (name, wanted) = (update.replica_name(turn.ordinal), update.replicas());
        let (would, can) = if *is_by_luck { ("may", "are sure to") } else { ("would", "can") };
        let placed = update.kept.placed() + *done as u64;
        let only = format!("only {placed} of {wanted} replicas {can} be scheduled at the moment");
        let what = if turn.replaces.is_some() {
            format!("this rollout {would} stop at {name}, and leave it Pending")
        } else if turn.node.is_some() {
            format!("only {placed} of its pods {can} be scheduled at the moment, and for the next")
        } else if update.kind != Kind::StatefulSet {
            format!("{only}, and for the next")
        } else if update.new.starts_in_order() && placed > 0 {
            format!("{only}, and the start {would} stop at {name}")
        } else {
            format!("replica {name} {would} stay Pending")
        };
        format!("{what}: {}.", pending::describe_obstacles(obstacles, &turn.nodes(eligible)))
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        pending::cures(&self.stop.obstacles, self.eligible)
    }
}

struct HeldUp<'a> {
    update: &'a Update<'a>,
    ordinal: u64,
    has_node: bool,
    rolls: bool,
}

impl Violation for HeldUp<'_> {
    fn rule(&self) -> &'static Rule {
        &HELD_UP
    }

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
