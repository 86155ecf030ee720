//! Standard output, standard error and progress.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};

use crate::report::text::{DIM, Line, RED, YELLOW};
use crate::report::{Escaped, Output};

pub fn error(message: impl Display) {
    diagnose(RED, "error:", message);
}

pub fn warning(message: impl Display) {
    diagnose(YELLOW, "warning:", message);
}

pub fn note(message: impl Display) {
    diagnose(DIM, "note:", message);
}

/// Prints `label message` to standard error.
fn diagnose(style: Style, label: &str, message: impl Display) {
    let line = Line::new().with(style.bold(), label).plain(" ").plain(message);
    complain(&format!("{line}\n"));
}

/// Prints text that is styled already to standard error.
pub fn complain(text: &str) {
    // There is nowhere left to report a failure to.
    let _ = Escaped::new(anstream::stderr()).write_all(text.as_bytes());
}

/// Writes to standard output, in colour if that is a terminal and `NO_COLOR` is not set.
/// A reader that leaves early, such as `head`, is no failure.
pub fn print(write: impl FnOnce(&mut Output) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::new(anstream::stdout().lock());
    let mut output = Output { escaped: Escaped::new(&mut out), columns: columns() };
    match write(&mut output).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// `COLUMNS`, or the terminal's width, as far as that is easy to read.
fn columns() -> usize {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let of_terminal = || Some(console::Term::stdout().size_checked()?.1.into());
    asked.or_else(of_terminal).unwrap_or(98).clamp(40, 120)
}

/// Shows `⠋ reading the cluster: 12000 objects` on a terminal's standard error until dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(activity: &'static str) -> Self {
        Self::new(activity, "{spinner} {msg}: {pos} objects")
    }

    /// With a bar, since the number of `steps` is known.
    pub fn counting(activity: &'static str, steps: usize) -> Self {
        let progress = Self::new(activity, "{spinner} {msg} {bar:30} {pos} of {len}");
        progress.0.set_length(steps as u64);
        progress
    }

    fn new(activity: &'static str, template: &str) -> Self {
        let style = ProgressStyle::with_template(template);
        let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = ProgressBar::new_spinner().with_style(style).with_message(activity);
        spinner.enable_steady_tick(Duration::from_millis(100));
        Self(spinner)
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }
}
