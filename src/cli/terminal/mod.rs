//! Standard output, standard error and progress.

mod progress;

use std::{
    fmt::Display,
    io::{self, Write},
};

use anstyle::Style;

use crate::report::text::{DIM, Line, RED, YELLOW};
pub use progress::Progress;

/// Prints `error: message` to standard error.
pub fn error(message: impl Display) {
    diagnose(RED, "error:", message);
}

/// Prints `warning: message` to standard error.
pub fn warning(message: impl Display) {
    diagnose(YELLOW, "warning:", message);
}

/// Prints `note: message` to standard error.
pub fn note(message: impl Display) {
    diagnose(DIM, "note:", message);
}

fn diagnose(style: Style, label: &str, message: impl Display) {
    let line = Line::new().with(style.bold(), label).plain(" ").plain(message);
    // There is nowhere left to report a failure to.
    let _ = writeln!(anstream::stderr(), "{line}");
}

/// Writes to standard output, in colour if that is a terminal and `NO_COLOR` is not set.
/// A reader that leaves early, such as `head`, is no failure.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::new(anstream::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
