//! Checks that rest on the simulator. They can warn, and have no way to deny.

use super::prelude::*;

pub const TOO_LARGE: Rule = Setting::Replicas.rule(
    "forecast-too-large",
    "Playing the change through needs more work than one decision may take",
);

pub trait Forecaster: Sync {
    const RULES: &[&Rule];

    fn reads() -> Kinds;

    fn forecast<'a>(scope: &'a Scope, subject: &'a Subject) -> Budgeted<Vec<Warning<'a>>>;
}

/// A finding whose verdict is not `never`.
pub struct Warning<'a>(Finding<'a>);

impl<'a> Warning<'a> {
    pub fn waits(violation: impl Violation + 'a) -> Self {
        Self(Finding::waits(violation))
    }

    pub fn advice(violation: impl Violation + 'a) -> Self {
        Self(Finding::advice(violation))
    }

    pub fn on_known_nodes(self) -> Self {
        Self(self.0.on_known_nodes())
    }
}

impl<F: Forecaster> Check for F {
    fn rules(&self) -> &'static [&'static Rule] {
        F::RULES
    }

    fn reads(&self) -> Kinds {
        F::reads()
    }

    fn is_forecast(&self) -> bool {
        true
    }

    fn run<'a>(
        &self,
        scope: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let warnings = scope.cx.forecasting(|| F::forecast(scope, subject));
        let warnings =
            warnings.unwrap_or_else(|_| vec![Warning(Finding::new(Verdict::Unknown, TooLarge))]);
        found.extend(warnings.into_iter().map(|it| Finding { is_forecast: true, ..it.0 }));
        Ok(())
    }
}

struct TooLarge;

impl Violation for TooLarge {
    fn rule(&self) -> &'static Rule {
        &TOO_LARGE
    }

    fn path(&self) -> Path {
        Path::new("/spec")
    }

    fn reason(&self, _: &Context) -> String {
        "not fully checked: whether its pods get a node now takes more work than one decision may."
            .into()
    }
}
