//! `-o text`: a paragraph for each object, and a line of totals.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::Style;

use super::release::Release;
use super::{Entry, Report, figures};
use crate::admission::Note;
use crate::admission::batch::Drain;
use crate::checks::Verdict;
use crate::cli::terminal::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW, wrapped};
use crate::model::prose::{Few, counted};

/// The width of the column of verdicts and headings, and of the text beside it.
const MARGIN: usize = 10;
pub const WIDTH: usize = 88;

pub fn write(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let mut paragraph = |lines: Vec<Line>| {
        lines.iter().try_for_each(|line| writeln!(out, "{line}")).and_then(|()| writeln!(out))
    };
    if !report.drain.nodes.is_empty() {
        paragraph(drain(report.drain))?;
    }
    let (mut verdicts, mut denied) = (BTreeMap::new(), 0);
    for entry in report.entries {
        *verdicts.entry(entry.outcome.decision.verdict).or_default() += 1;
        denied += usize::from(entry.outcome.decision.is_denied());
        // Of what already runs, only the problems are worth reading.
        if entry.location.is_some() || !entry.outcome.is_clean() {
            paragraph(object(&entry))?;
        }
    }
    totals(&verdicts, denied, report.release).iter().try_for_each(|line| writeln!(out, "{line}"))
}

fn colour(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Fits => GREEN,
        Verdict::Waits => YELLOW,
        Verdict::Unknown => CYAN,
        Verdict::Never => RED,
    }
}

/// Puts `heading` in the margin of the first of `lines`.
fn section(heading: Line, lines: Vec<Line>) -> impl Iterator<Item = Line> {
    let mut heading = Some(heading);
    lines.into_iter().map(move |line| heading.take().unwrap_or_default().padded(MARGIN).then(&line))
}

fn subheading(style: Style, text: &str) -> Line {
    Line::new().plain("  ").with(style, text)
}

fn object(Entry { outcome, location }: &Entry) -> Vec<Line> {
    let decision = &outcome.decision;
    let mut title = Line::new().with(BOLD, &outcome.key);
    if outcome.is_update {
        title = title.plain(" (update)");
    }
    if let Some(location) = location {
        title = title.plain("  ").with(DIM, location);
    }
    let verdict = Line::new().with(colour(decision.verdict).bold(), decision.verdict.name());
    let mut lines: Vec<Line> = section(verdict, vec![title]).collect();

    lines.extend(decision.notes.iter().flat_map(note));
    if outcome.is_clean() && decision.verdict == Verdict::Unknown {
        lines.extend(section(
            Line::new(),
            wrapped(PLAIN, "podfit is off in this namespace.", WIDTH),
        ));
    }
    for (heading, figure) in figures::of(decision) {
        lines.extend(section(subheading(DIM, heading), figure));
    }
    lines
}

/// A message is one sentence of reason, what to do about it, and perhaps why it is admitted.
fn note(note: &Note) -> Vec<Line> {
    let heading = match note.verdict {
        _ if note.denies => subheading(RED, "denied"),
        Verdict::Fits => subheading(CYAN, "advice"),
        _ => subheading(YELLOW, "warning"),
    };
    let caveat_at = note.message.rfind("(Admitted because").unwrap_or(note.message.len());
    let (message, caveat) = note.message.split_at(caveat_at);
    let (reason, fix) = split_fix(message);
    let caveat = if note.would_deny { "(Admitted because podfit is set to warn.)" } else { caveat };
    let reason = wrapped(PLAIN, &format!("{reason} {caveat}"), WIDTH);
    let mut lines: Vec<Line> = section(heading, reason).collect();
    lines.extend(section(subheading(GREEN, "fix"), wrapped(BOLD, fix, WIDTH)));
    lines
}

fn split_fix(message: &str) -> (&str, &str) {
    let halves = message.match_indices(". ").filter_map(|(at, _)| message.split_at_checked(at + 2));
    let mut sentences =
        halves.filter(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_uppercase()));
    sentences.next().unwrap_or((message, ""))
}

fn drain(drain: &Drain) -> Vec<Line> {
    let nodes = format!("{}: {}", counted(drain.nodes.len(), "node"), Few::of(&drain.nodes));
    let pods = Line::new().plain(format_args!("{} to move, ", counted(drain.evicted, "pod")));
    let pods = match drain.stranded {
        0 => pods.with(GREEN, "none left without a node"),
        stranded => pods.with(YELLOW, format_args!("{stranded} left without a node")),
    };
    section(Line::new().with(BOLD, "without"), vec![Line::new().plain(nodes), pods]).collect()
}

fn totals(verdicts: &BTreeMap<Verdict, usize>, denied: usize, release: &Release) -> Vec<Line> {
    let mut line =
        Line::new().with(BOLD, format_args!("{} judged", verdicts.values().sum::<usize>()));
    for (index, (verdict, count)) in verdicts.iter().enumerate() {
        line = line.plain(if index == 0 { ": " } else { ", " });
        line = line.with(colour(*verdict), format_args!("{count} {}", verdict.name()));
    }
    let mut lines = vec![match denied {
        0 => line.plain(". Nothing would be denied."),
        _ => line.plain(". ").with(RED.bold(), format_args!("{denied} would be denied.")),
    }];

    let mut others = Vec::new();
    if release.applied() > 0 {
        others.push(format!("{} applied first.", counted(release.applied(), "other object")));
    }
    if !release.passed_over.is_empty() {
        let count: usize = release.passed_over.values().sum();
        others.push(format!("{count} passed over: {}.", Few::of(release.passed_over.keys())));
    }
    lines.extend(wrapped(DIM, &others.join(" "), MARGIN + WIDTH));
    lines
}
