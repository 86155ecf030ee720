//! `check --fix` and `--diff`.

use similar::TextDiff;

use super::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW, diff, prose, section, subheading};
use crate::report::Fixed;
use crate::report::escaped::is_terminal_control;
use crate::report::prelude::*;

pub(super) fn paragraphs(all: &[Fixed]) -> impl Iterator<Item = Vec<Line>> {
    all.iter().map(|Fixed { key, source, message, patch, left_alone }| {
        let (style, heading) =
            if left_alone.is_some() { (YELLOW, "by hand") } else { (GREEN, "fixed") };
        let title = Line::new().with(BOLD, key).plain("  ").with(DIM, source);
        let why = left_alone.iter().flat_map(|why| prose(&format!("Left alone, since {why}.")));
        section(Line::new().with(style.bold(), heading), [title].into_iter().chain(why).collect())
            .chain(section(subheading(GREEN, "fix"), [prose(message), diff::lines(patch)].concat()))
            .collect()
    })
}

/// A unified diff, as `patch -p0` takes it.
pub fn write_diff(file: &str, old: &str, new: &str, out: &mut Output) -> io::Result<()> {
    let diff = TextDiff::from_lines(old, new).unified_diff().to_string();
    let name = Line::new().plain(file);
    writeln!(out, "{BOLD}--- {name}\n+++ {name}{BOLD:#}")?;
    for line in diff.split_terminator('\n') {
        let style = match line.chars().next() {
            Some('-') => RED,
            Some('+') => GREEN,
            Some('@') => CYAN,
            _ => PLAIN,
        };
        let text = line.trim_end_matches('\r');
        // `##` is common in comments, and tabs in JSON. Only what could act is escaped.
        let is_inert = !text.contains(|c| is_terminal_control(c) && c != '\t')
            && !["##[", "##vso["].iter().any(|command| text.contains(command))
            && !text.trim_start().starts_with("::");
        if is_inert {
            out.verbatim(format!("{style}{text}{style:#}{}", &line[text.len()..]).as_bytes())?;
        } else {
            write!(out, "{}", Line::new().with(style, text))?;
        }
        writeln!(out)?;
    }
    Ok(())
}
