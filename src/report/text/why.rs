//! `podfit why`: a paragraph for each stuck object, under its cause.

use super::{
    BOLD, DIM, GREEN, Line, MARGIN, WIDTH, YELLOW, colour, figures, fix, prose, section,
    subheading, wrapped,
};
use crate::kinds::Kind;
use crate::report::prelude::*;
use crate::simulate::why::{Counts, NearNode, Quote};

pub fn write(explained: &Explained, out: &mut dyn Write) -> io::Result<()> {
    let Explained { cases, is_named, namespace, .. } = explained;
    let mut paragraphs: Vec<Vec<Line>> = Vec::new();
    if *is_named {
        paragraphs.extend(cases.iter().map(|case| paragraph(case, &[], true)));
    } else {
        for (rule, group) in grouped(cases.iter(), rule) {
            let (name, summary) = rule
                .map_or(("other", "podfit found no cause of its own"), |it| (it.name, it.summary));
            paragraphs.push(vec![
                Line::new().with(BOLD, name).plain(format_args!(": {summary} ({})", group.len())),
            ]);
            // A controller that podfit does not know can leave hundreds of pods stuck for one reason.
            for (_, alike) in grouped(group.into_iter(), likeness) {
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
    paragraphs.push(remarks.flat_map(|text| wrapped(DIM, &text, MARGIN + WIDTH)).collect());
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

/// A key that groups the pods of one namespace with the same findings. Other cases stay apart.
fn likeness(case: &Case) -> (&str, Vec<&str>) {
    let reasons = case.decision.diagnostics.iter().map(|finding| finding.reason.as_str());
    match case.key.kind == Kind::Pod && !case.lacks_cause() {
        true => (&case.key.namespace, reasons.collect()),
        false => (&case.key.namespace, vec![case.key.kind.name(), &case.key.name]),
    }
}

/// The largest group first.
fn grouped<'a, K: PartialEq>(
    cases: impl Iterator<Item = &'a Case>,
    key: impl Fn(&'a Case) -> K,
) -> Vec<(K, Vec<&'a Case>)> {
    let mut groups: Vec<(K, Vec<&Case>)> = Vec::new();
    for case in cases {
        let key = key(case);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, group)) => group.push(case),
            None => groups.push((key, vec![case])),
        }
    }
    groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
    groups
}

/// `2 of 3 pods are Pending, 1 is missing`
fn state(case: &Case) -> String {
    let Counts { wanted, missing, pending, unready } = case.counts;
    if let Some((_, state)) = case.chain.iter().find(|(key, _)| *key == case.key) {
        return state.clone();
    }
    let parts = [(pending, "Pending"), (missing, "missing"), (unready, "not ready")];
    let parts: Vec<_> =
        parts.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
    match parts.is_empty() {
        true if case.is_idle => "it has no pods".into(),
        true if case.is_stuck() => "it has failed".into(),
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
        title
            .extend(prose(&format!("and so are {}", Few::of(alike.iter().map(|it| &it.key.name)))));
    }
    let mut lines: Vec<Line> = section(verdict, title).collect();
    let mut add = |style, heading, body| lines.extend(section(subheading(style, heading), body));

    let links = case.chain.iter().filter(|(key, _)| *key != case.key).map(|(key, state)| {
        let colon = if state.is_empty() { "" } else { ": " };
        Line::new().plain(format_args!("{} {}{colon}{state}", key.kind, key.name))
    });
    add(DIM, "via", links.collect());
    for finding in &decision.diagnostics {
        add(YELLOW, "cause", prose(&finding.reason));
        add(GREEN, "fix", fix(finding));
    }
    let has_answer = case.quotes.iter().any(|quote| quote.from.starts_with("podfit"));
    if case.lacks_cause() && !has_answer {
        add(YELLOW, "cause", prose("podfit found none among the rules that it checks."));
    }
    // A refused create may have a cause that podfit does not know, beside those that it does.
    for Quote { from, text } in
        case.quotes.iter().filter(|_| case.lacks_cause() || case.counts.missing > 0)
    {
        add(DIM, "says", prose(&format!("{from}: {text}")));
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
