//! `-o github`: workflow commands, which GitHub Actions shows on the lines of a pull request.

use super::level;
use super::prelude::*;
use super::text::Line;

pub fn write(report: Report, out: &mut Output) -> io::Result<()> {
    for entry in report.entries {
        for (finding, place) in entry.findings() {
            let level = level(finding, "notice");
            let at = place.map(|it| {
                let line = it.line.map(|line| format!("line={line},"));
                format!("file={},{}", property(&it.file), line.unwrap_or_default())
            });
            let title = property(&format!("podfit: {}", finding.rule.name));
            let message = data(&entry.sentence(finding));
            out.verbatim(b"::")?;
            writeln!(out, "{level} {}title={title}::{message}", at.unwrap_or_default())?;
        }
    }
    if !report.is_quiet {
        let age = report.taken.map(|taken| format!("{taken} ")).unwrap_or_default();
        out.verbatim(b"::")?;
        writeln!(out, "notice title=podfit::{}", data(&(age + &report.settings.message)))?;
    }
    Ok(())
}

/// One line, in which the runner decodes nothing.
fn data(text: &str) -> String {
    Line::new().plain(text).to_string().replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
