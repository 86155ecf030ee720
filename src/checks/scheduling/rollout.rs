//! A Deployment whose old and new pods would get in each other's way.

use super::reasons;
use crate::checks::plan::Outcome;
use crate::checks::prelude::*;
use crate::checks::rollout::{self, STRATEGY};
use crate::schedule::filters::UnschedulableReason;
use crate::schedule::forecast::Stall;

pub struct Hangs<'a> {
    candidate: &'a Candidate<'a>,
    outcome: Outcome<'a>,
    slack: String,
}

impl<'a> Hangs<'a> {
    pub fn of(candidate: &'a Candidate, outcome: Outcome<'a>) -> Option<Self> {
        Some(Self {
            candidate,
            outcome,
            slack: rollout::slack(&candidate.update?.rolling_bounds()?),
        })
    }
}

impl Violation for Hangs<'_> {
    fn path(&self) -> Path {
        Path::new(STRATEGY)
    }

    fn reason(&self, _: &Context) -> String {
        let Outcome { is_certain, scheduled, outdated, stall, .. } = &self.outcome;
        let (would, can) = if *is_certain { ("would", "") } else { ("may", "can ") };
        let step = match scheduled {
            0 => "no node can take a new pod beside the old ones".into(),
            new => format!(
                "{outdated} old and {} {can}leave the next one no node",
                counted(*new, "new pod")
            ),
        };
        let why = match stall {
            Some(Stall::Unschedulable(_, rejections)) => reasons::describe(rejections),
            _ => String::new(),
        };
        format!("this rollout {would} hang: {step} ({why}), and {}.", self.slack)
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        let is_by_spread = matches!(&self.outcome.stall, Some(Stall::Unschedulable(_, rejections))
            if rejections.reasons().any(|it| matches!(it, UnschedulableReason::Skew(_))));
        let by_revision =
            is_by_spread.then(|| rollout::fix::spread_by_revision(cx, self.candidate));
        by_revision
            .flatten()
            .unwrap_or_else(|| rollout::fix::loosen_strategy(cx, self.candidate, |_| true))
    }
}
