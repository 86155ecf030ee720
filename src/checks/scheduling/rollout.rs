//! A Deployment whose old and new pods would get in each other's way.

use super::reasons;
use crate::checks::plan::Outcome;
use crate::checks::prelude::*;
use crate::checks::rollout::{self, STRATEGY};

pub struct Hangs<'a> {
    pub candidate: &'a Candidate<'a>,
    pub bounds: RollingBounds,
    pub outcome: Outcome<'a>,
    pub rejections: Rejections<'a>,
}

impl Violation for Hangs<'_> {
    fn path(&self) -> Path {
        Path::new(STRATEGY)
    }

    fn reason(&self, _: &Context) -> String {
        let Outcome { is_certain, scheduled, outdated, .. } = &self.outcome;
        let (would, can) = if *is_certain { ("would", "") } else { ("may", "can ") };
        let step = match scheduled {
            0 => "no node can take a new pod beside the old ones".into(),
            new => format!(
                "{outdated} old and {} {can}leave the next one no node",
                counted(*new, "new pod")
            ),
        };
        let why = reasons::describe(&self.rejections);
        format!("this rollout {would} hang: {step} ({why}), and {}.", rollout::slack(&self.bounds))
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        if self.rejections.reasons().any(|it| matches!(it, UnschedulableReason::Skew(_)))
            && let Some(fixes) = rollout::fix::spread_by_revision(cx, self.candidate)
        {
            return fixes;
        }
        rollout::fix::loosen_strategy(cx, self.candidate, |_| true)
    }
}
