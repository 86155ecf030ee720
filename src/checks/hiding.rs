//! Which finding makes which other needless. The checks themselves do not see each other.

use super::prelude::*;
use super::{claims, daemon_surge, peak, rollout, scheduling, shared_volume};
use crate::config::Action;

/// A cause, and the rules that would only say what follows from it.
type Row = (fn(&Context, &Finding) -> bool, &'static [&'static Rule]);

const TABLE: &[Row] = &[
    (|_, it| *it.rule == claims::BLIND, &[&scheduling::REPLICA_STOPS]),
    (
        |cx, it| it.is_refusal(cx) && !it.is_status_quo && it.setting() != Setting::Rollout,
        &[
            &rollout::HANGS,
            &rollout::WILL_HANG,
            &rollout::CRAWLS,
            &scheduling::REPLICA_STOPS,
            &scheduling::ROLLOUT_STOPS,
            &shared_volume::ROLLOUT,
        ],
    ),
    (|_, it| *it.rule == rollout::HANGS, &[&rollout::CRAWLS, &shared_volume::ROLLOUT]),
    (|_, it| *it.rule == rollout::WILL_HANG, &[&shared_volume::ROLLOUT]),
    (
        |_, it| *it.rule == daemon_surge::SURGE && it.verdict != Verdict::Fits,
        &[&scheduling::PARTIAL],
    ),
    (|_, it| *it.rule == scheduling::REPLICA_STOPS, &[&shared_volume::ATTACH]),
    (
        |_, it| !it.is_forecast && (it.setting() == Setting::Quota || *it.rule == rollout::HANGS),
        &[&scheduling::QUOTA_STOPS],
    ),
    // If the present number of pods already has a problem, a higher one is no news.
    (|_, it| it.verdict != Verdict::Fits && !peak::RULES.contains(&it.rule), peak::RULES),
];

/// Where the pods cannot all run anyway, playing them through shows nothing new.
fn hides_forecast(finding: &Finding, rule: &Rule) -> bool {
    let stops_pods = finding.problem == SHORTFALL || claims::UNUSABLE.contains(&finding.rule);
    !finding.is_forecast
        && (finding.rule == rule || (stops_pods && scheduling::RULES.contains(&rule)))
}

pub fn is_hidden(cx: &Context, rule: &Rule, is_forecast: bool, found: &[Finding]) -> bool {
    let mut shown = found.iter().filter(|it| it.setting().action(&cx.config.checks) != Action::Off);
    shown.any(|it| {
        (is_forecast && hides_forecast(it, rule))
            || TABLE.iter().any(|(hides, rules)| hides(cx, it) && rules.contains(&rule))
    })
}

pub fn apply(cx: &Context, found: &mut Findings) {
    let hidden = found.iter().map(|it| is_hidden(cx, it.rule, it.is_forecast, found));
    let mut hidden = hidden.collect::<Vec<_>>().into_iter();
    found.retain(|_| hidden.next() != Some(true));
}
