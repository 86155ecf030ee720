//! Checks that rest on the simulator. They can warn, and have no way to deny.

use super::prelude::*;

pub const TOO_LARGE: Rule = Setting::Replicas.rule(
    "forecast-too-large",
    "Playing the change through needs more work than one decision may take",
);

pub trait Forecaster {
    const RULES: &[&Rule];
    const READS: Kinds;

    fn forecast<'a>(scope: &'a Scope, subject: &'a Subject) -> Budgeted<Vec<Warning<'a>>>;
}

/// A finding whose verdict is not `never`.
pub struct Warning<'a>(Finding<'a>);

impl<'a> Warning<'a> {
    pub fn waits(rule: &'static Rule, violation: impl Violation + 'a) -> Self {
        Self(Finding::waits(rule, violation))
    }

    pub fn advice(rule: &'static Rule, violation: impl Violation + 'a) -> Self {
        Self(Finding::advice(rule, violation))
    }

    pub fn on_known_nodes(self) -> Self {
        Self(self.0.on_known_nodes())
    }
}

impl<F: Forecaster> Check for F {
    const RULES: &[&Rule] = F::RULES;
    const READS: Kinds = F::READS;
    const IS_FORECAST: bool = true;

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let too_large = |_| vec![Warning(Finding::new(Verdict::Unknown, &TOO_LARGE, TooLarge))];
        let warnings =
            scope.cx.forecasting(|| F::forecast(scope, subject)).unwrap_or_else(too_large);
        found.extend(warnings.into_iter().map(|it| Finding { is_forecast: true, ..it.0 }));
        Ok(())
    }
}

struct TooLarge;

impl Violation for TooLarge {
    fn path(&self) -> Path {
        Path::new("/spec")
    }

    fn reason(&self, _: &Context) -> String {
        "not fully checked: whether its pods get a node now takes more work than one decision may."
            .into()
    }
}
