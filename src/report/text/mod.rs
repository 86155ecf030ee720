//! `-o text`: a paragraph for each object, and a line of totals.

pub mod capacity;
mod chart;
mod diff;
mod figures;
pub mod fixed;
mod line;
pub mod maintenance;
mod restarts;
mod what_if;
pub mod why;

use std::collections::BTreeMap;

use anstyle::{AnsiColor, Style};

pub use self::line::{Line, fold};

use self::figures::Tolerations;
use super::advice;
use super::prelude::*;
use crate::kinds::GUARDED;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// The width of the column of verdicts and headings.
const MARGIN: usize = 10;

pub fn write(report: Report, out: &mut Output) -> io::Result<()> {
    let mut paragraph = |lines: Vec<Line>| out.lines(&lines).and_then(|()| writeln!(out));
    report.fixed.iter().flat_map(|it| fixed::paragraphs(it)).try_for_each(&mut paragraph)?;
    report.restarts.into_iter().flat_map(restarts::paragraphs).try_for_each(&mut paragraph)?;
    if !report.what_if.steps.is_empty() {
        paragraph(what_if::steps(report.what_if))?;
        paragraph(what_if::changes(report.what_if))?;
    }
    let (mut verdicts, mut denied) = (BTreeMap::new(), 0);
    let (mut applied, mut tolerations) = (report.applied, Tolerations::default());
    for entry in report.entries {
        applied -= usize::from(entry.source.is_some() && GUARDED.contains(entry.outcome.key.kind));
        *verdicts.entry(entry.outcome.decision.verdict).or_default() += 1;
        denied += usize::from(entry.outcome.decision.is_denied());
        // Of what already runs, only the problems are worth reading.
        if (entry.source.is_some() && !report.is_quiet) || !entry.outcome.is_clean() {
            paragraph(object(&entry, report.is_quiet))?;
            let figures = entry.outcome.decision.explanation.iter();
            figures.filter(|it| !it.is_withheld).for_each(|it| tolerations.note(&it.mutation));
        }
    }
    if !report.stuck.is_empty() {
        paragraph(why::summary(report.stuck))?;
    }
    if report.is_quiet {
        return Ok(());
    }
    let mut lines = totals(&verdicts, denied, applied, report.passed_over);
    lines.extend(tolerations.lines().into_iter().filter(|_| report.restarts.is_none()));
    lines.extend(styled(DIM, &report.settings.message));
    lines.extend(report.taken.map(|taken| Line::new().with(DIM, taken)));
    out.lines(&lines)
}

/// With an empty line between those that have any.
fn write_paragraphs(mut paragraphs: Vec<Vec<Line>>, out: &mut Output) -> io::Result<()> {
    paragraphs.retain(|lines| !lines.is_empty());
    out.lines(&paragraphs.join(&Line::new()))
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

/// A line, or none for no text.
fn styled(style: Style, text: &str) -> Vec<Line> {
    let text = Some(text.trim()).filter(|text| !text.is_empty());
    text.map(|text| Line::new().with(style, text)).into_iter().collect()
}

fn prose(text: &str) -> Vec<Line> {
    styled(PLAIN, text)
}

fn subheading(style: Style, text: &str) -> Line {
    Line::new().plain("  ").with(style, text)
}

fn object(Entry { outcome, source, .. }: &Entry, is_quiet: bool) -> Vec<Line> {
    let decision = &outcome.decision;
    let mut title = Line::new().with(BOLD, &outcome.key);
    if outcome.is_update {
        title = title.plain(" (update)");
    }
    if let Some(source) = source {
        title = title.plain("  ").with(DIM, source);
    }
    let verdict = Line::new().with(colour(decision.verdict).bold(), decision.verdict.name());
    let mut lines: Vec<Line> = section(verdict, vec![title]).collect();

    lines.extend(decision.diagnostics.iter().flat_map(diagnostic));
    if outcome.is_clean() && decision.verdict == Verdict::Unknown {
        lines.extend(section(Line::new(), prose("podfit is off in this namespace.")));
    }
    for (heading, figure) in figures::of(decision).into_iter().filter(|_| !is_quiet) {
        lines.extend(section(subheading(DIM, heading), figure));
    }
    lines
}

fn diagnostic(diagnostic: &Diagnostic) -> Vec<Line> {
    let heading = match diagnostic.verdict {
        _ if diagnostic.denies => subheading(RED, "denied"),
        _ if diagnostic.is_note() => subheading(DIM, "note"),
        Verdict::Fits => subheading(CYAN, "advice"),
        _ => subheading(YELLOW, "warning"),
    };
    let by_mode =
        diagnostic.would_deny.then(|| "(Admitted because podfit is set to warn.)".to_owned());
    let reason =
        format!("{} {}", diagnostic.reason, by_mode.or(diagnostic.caveat()).unwrap_or_default());
    section(heading, prose(&reason))
        .chain(section(subheading(GREEN, "fix"), fix(diagnostic)))
        .collect()
}

fn fix(diagnostic: &Diagnostic) -> Vec<Line> {
    let mut lines = styled(BOLD, &advice(diagnostic).join(" "));
    if let Some(patch) = diagnostic.fixes.iter().find_map(|fix| fix.patch.as_ref()) {
        lines.extend(diff::lines(patch));
    }
    lines
}

fn totals(
    verdicts: &BTreeMap<Verdict, usize>,
    denied: usize,
    applied: usize,
    passed_over: &BTreeMap<String, usize>,
) -> Vec<Line> {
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
    if applied > 0 {
        others.push(format!("{} applied first.", counted(applied, "other object")));
    }
    if !passed_over.is_empty() {
        let count: usize = passed_over.values().sum();
        others.push(format!("{count} passed over: {}.", Few::of(passed_over.keys())));
    }
    lines.extend(styled(DIM, &others.join(" ")));
    lines
}
