//! `podfit why`: a paragraph for each stuck object, under its cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{
    BOLD, DIM, GREEN, Line, YELLOW, colour, figures, fix, prose, section, styled, subheading,
};
use crate::cluster::Key;
use crate::kinds::Kind;
use crate::report::prelude::*;
use crate::simulate::why::causes::node;
use crate::simulate::why::{Counts, NearNode};

pub fn write(explained: &Explained, out: &mut Output) -> io::Result<()> {
    let Explained { cases, is_named, namespace, .. } = explained;
    let mut paragraphs: Vec<Vec<Line>> = Vec::new();
    if *is_named {
        paragraphs.extend(cases.iter().map(|case| paragraph(case, &[], true)));
    } else {
        for group in grouped(cases.iter(), |case| rule(case).map(|rule| rule.name)) {
            let (name, summary) = (group.first().and_then(|case| rule(case)))
                .map_or(("other", "Only what Kubernetes says is known"), |it| {
                    (it.name, it.summary)
                });
            paragraphs.push(vec![
                Line::new().with(BOLD, name).plain(format_args!(": {summary} ({})", group.len())),
            ]);
            // A controller that podfit does not know can leave hundreds of pods stuck for one reason.
            for alike in grouped(group.into_iter(), likeness) {
                paragraphs.extend(
                    alike
                        .split_first()
                        .map(|(first, rest)| paragraph(first, rest, cases.len() == 1)),
                );
            }
        }
        let place =
            namespace.map_or("any namespace".into(), |name| format!("the namespace {name}"));
        paragraphs.push(vec![match cases.len() {
            0 => Line::new().with(GREEN, format_args!("Nothing is stuck in {place}.")),
            count => Line::new().with(BOLD, format_args!("{count} stuck.")),
        }]);
    }
    let remarks = (explained.unseen.iter().cloned())
        .chain(explained.settings.filter(|_| !cases.is_empty()).map(|it| it.message.clone()))
        .chain(explained.taken.map(ToString::to_string));
    paragraphs.push(remarks.flat_map(|text| styled(DIM, &text)).collect());
    super::write_paragraphs(paragraphs, out)
}

/// One line for each, for `check --all`.
pub fn summary(cases: &[Case]) -> Vec<Line> {
    let line = |case: &Case| {
        let cause = rule(case).map(|rule| format!(" ({})", rule.name)).unwrap_or_default();
        Line::new().plain(format_args!("  {}: {}", case.key, state(case))).with(DIM, cause)
    };
    let title = Line::new().with(YELLOW.bold(), "Stuck now").plain(", as podfit why explains:");
    [title].into_iter().chain(cases.iter().map(line)).collect()
}

fn rule(case: &Case) -> Option<&'static Rule> {
    case.decision.diagnostics.first().map(|finding| finding.rule)
}

/// Cases share an entry if the same nodes are down for them, or if they are pods of one namespace
/// with the same findings.
fn likeness(case: &Case) -> (&str, Vec<&str>) {
    let reasons = case.decision.diagnostics.iter().map(|finding| finding.reason.as_str());
    match rule(case) {
        Some(rule) if *rule == node::DOWN => ("", reasons.take(1).collect()),
        Some(_) if case.key.kind == Kind::Pod => (&case.key.namespace, reasons.collect()),
        _ => (&case.key.namespace, vec![case.key.kind.name(), &case.key.name]),
    }
}

/// The largest group first, and then in the order of their first cases.
fn grouped<'a, K: Ord>(
    cases: impl Iterator<Item = &'a Case>,
    key: impl Fn(&'a Case) -> K,
) -> Vec<Vec<&'a Case>> {
    let mut groups = BTreeMap::<K, (usize, Vec<&Case>)>::new();
    for (at, case) in cases.enumerate() {
        groups.entry(key(case)).or_insert((at, Vec::new())).1.push(case);
    }
    let sorted = groups.into_values().sorted_by_key(|(first, all)| (Reverse(all.len()), *first));
    sorted.map(|(_, all)| all).collect()
}

/// `2 of 3 pods are Pending, 1 is missing`
fn state(case: &Case) -> String {
    let Counts { wanted, missing, pending, unready, resizing } = case.counts;
    if let Some((_, state)) = case.chain.iter().find(|(key, _)| *key == case.key) {
        return state.clone();
    }
    let parts = [
        (pending, "Pending"),
        (missing, "missing"),
        (unready, "not ready"),
        (resizing, "not resized"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
    match parts.is_empty() {
        true if case.is_idle => "it has no pods".into(),
        true if case.is_stuck() => "no pod runs".into(),
        true if case.key.kind == Kind::Pod => "not stuck".into(),
        true => format!("{} wanted, none stuck", counted(wanted, "pod")),
        false => format!("{} wanted, {}", counted(wanted, "pod"), parts.join(", ")),
    }
}

fn paragraph(case: &Case, alike: &[&Case], has_figures: bool) -> Vec<Line> {
    let Case { decision, .. } = case;
    let verdict = Line::new().with(colour(decision.verdict).bold(), decision.verdict.name());
    let mut title =
        vec![Line::new().with(BOLD, &case.key).plain(format_args!(": {}", state(case)))];
    if !alike.is_empty() {
        let name =
            |key: &Key| match key.kind == case.key.kind && key.namespace == case.key.namespace {
                true => key.name.to_string(),
                false => key.to_string(),
            };
        title.extend(prose(&format!(
            "and so are {}",
            Few::of(alike.iter().map(|it| name(&it.key)))
        )));
    }
    let mut lines: Vec<Line> = section(verdict, title).collect();
    let mut add = |style, heading, body| lines.extend(section(subheading(style, heading), body));

    let links = case.chain.iter().filter(|(key, _)| *key != case.key).map(|(key, state)| {
        let colon = if state.is_empty() { "" } else { ": " };
        let (kind, name) = key.shown();
        Line::new().plain(format_args!("{kind} {name}{colon}{state}"))
    });
    add(DIM, "via", links.collect());
    for finding in &decision.diagnostics {
        add(YELLOW, "cause", prose(&finding.reason));
        add(GREEN, "fix", fix(finding));
    }
    let has_no_finding = case.is_stuck() && decision.diagnostics.is_empty();
    if has_no_finding && case.quotes.is_empty() {
        add(
            YELLOW,
            "cause",
            prose("podfit found none, and Kubernetes names none. It may only need time."),
        );
    }
    // A refused create may have a cause that podfit does not know, beside those that it does.
    for quote in &case.quotes {
        if has_no_finding || case.counts.missing > 0 || quote.is_from_the_webhook {
            add(DIM, "says", prose(&format!("{}: {}", quote.from, quote.text())));
        }
    }
    add(DIM, "note", prose(&case.notes.join(" ")));
    if has_figures {
        let telling = figures::of(decision)
            .into_iter()
            .filter(|(heading, _)| ["nodes", "spread", "quota"].contains(heading));
        telling.for_each(|(heading, figure)| add(DIM, heading, figure));
    }
    let nearest = case.nearest.iter().take(if has_figures { usize::MAX } else { 1 });
    add(DIM, "nearest", nearest.flat_map(near_node).collect());
    lines
}

fn near_node(node: &NearNode) -> Vec<Line> {
    let takers = node.takers.iter().map(|(key, amount)| format!("{key} ({amount})")).join(", ");
    let taken = if takers.is_empty() { takers } else { format!(", taken by {takers}") };
    prose(&format!("{} lacks {}{taken}", node.name, node.lacking()))
}
