//! Some replicas would run, and the next would not.

use super::{BY_LUCK, REPLICA_STOPS, ROLLOUT_STOPS, SOME_WAIT, reasons};
use crate::checks::plan::Outcome;
use crate::checks::prelude::*;
use crate::schedule::filters::volumes::VolumeConflict;

pub struct Shortfall<'a> {
    pub pod: &'a PodInfo,
    pub update: &'a Update<'a>,
    pub eligible: &'a Eligible<'a>,
    pub outcome: Outcome<'a>,
    /// The pod that finds no node.
    pub index: u64,
    pub rejections: Rejections<'a>,
    /// Whether a StatefulSet has deleted its predecessor.
    pub is_replaced: bool,
}

impl Shortfall<'_> {
    pub fn rule(&self) -> &'static Rule {
        let has_volumes = reasons::volume_conflicts(&self.rejections).next().is_some();
        match self.update.kind {
            _ if self.is_replaced => &ROLLOUT_STOPS,
            _ if has_volumes => &REPLICA_STOPS,
            _ if !self.outcome.is_certain => &BY_LUCK,
            Kind::StatefulSet if self.update.new.starts_in_order() => &REPLICA_STOPS,
            _ => &SOME_WAIT,
        }
    }
}

impl Violation for Shortfall<'_> {
    fn path(&self) -> Path {
        if self.is_replaced {
            Path::new(self.update.set.template_path)
        } else {
            self.update.count_path()
        }
    }

    fn reason(&self, _: &Context) -> String {
        let Self { update, outcome, rejections, .. } = self;
        let is_assumed = |it| matches!(it, VolumeConflict::WithFirstPod { is_assumed: true, .. });
        let is_certain =
            outcome.is_certain && !reasons::volume_conflicts(rejections).any(is_assumed);
        let (would, can) = if is_certain { ("would", "can") } else { ("may", "may") };
        let (name, is_set) = (update.replica_name(self.index), update.kind == Kind::StatefulSet);
        let running = outcome.scheduled + if is_set { outcome.outdated } else { 0 };
        let running = running.min(update.replicas() - 1);
        let only = format!("only {running} of {} replicas {can} be scheduled", update.replicas());
        let what = if self.is_replaced {
            let when =
                if update.new.updates_on_delete() { "once its pods are deleted: " } else { "" };
            format!("{when}this rollout {would} stop at {name}, and leave it Pending")
        } else if is_set && update.new.starts_in_order() && self.index > update.new.first_ordinal()
        {
            format!("{only} at the moment, and the start {would} stop at {name}")
        } else if is_set && *self.rule() == REPLICA_STOPS {
            format!("replica {name} {would} stay Pending")
        } else if outcome.is_certain {
            format!("{only} at the moment, and for the next")
        } else {
            format!("{only}, depending on which nodes the scheduler picks first, and for the next")
        };
        format!("{what}: {}.", reasons::describe(rejections))
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        let between_pods = self.rejections.reasons().filter(|reason| reason.is_other_pods());
        if *self.rule() == BY_LUCK && between_pods.count() > 1 {
            return Fix::one("Keep one topology rule required, and make the others preferred.", []);
        }
        reasons::cure_for_held_spread(cx, self.pod, &self.rejections)
            .unwrap_or_else(|| reasons::cures(&self.rejections, self.eligible))
    }
}

/// The totals fit the quota, and yet the old and new pods together do not.
pub struct Refused<'a> {
    pub update: &'a Update<'a>,
    pub charge: Charge,
}

impl Violation for Refused<'_> {
    fn path(&self) -> Path {
        self.update.count_path()
    }

    fn reason(&self, _: &Context) -> String {
        let Charge { quota, resource, asked, hard, .. } = &self.charge;
        let left = self.charge.left();
        format!(
            "waits for room in quota {quota}: a new pod needs {resource}={asked} when {left} of {hard} is left."
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one(format!("Raise the quota to at least {}.", self.charge.enough()), [])
    }
}
