//! Where a mistake is, and what it is.

use parking_lot::Mutex;

use super::templates::Templates;
use super::{MAX_DEPTH, MAX_OBJECT_BYTES};
use crate::source::prelude::*;

pub const STDIN: &str = "stdin";

/// A file, and a line in it.
#[derive(Clone, Debug)]
pub struct Location {
    pub file: Arc<str>,
    /// Counted from 1; 0 means the file as a whole.
    pub line: usize,
    /// The Helm templates that the file has named so far.
    pub(super) templates: Arc<Mutex<Templates>>,
}

impl Location {
    pub fn file(name: &str) -> Self {
        Self { file: name.into(), line: 0, templates: Arc::default() }
    }

    pub(super) fn on_line(&self, line: usize) -> Self {
        Self { line, ..self.clone() }
    }

    /// The Helm template that gave this line. Which of its own lines did cannot be known.
    pub fn template(&self) -> Option<Arc<str>> {
        self.templates.lock().find(self.line)
    }

    pub(super) fn lines_down(&self, lines: usize) -> Self {
        self.on_line(self.line + lines)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, line) = (escaped(&self.file), self.line);
        match self.template() {
            Some(name) => write!(f, "{} ({file}:{line})", escaped(&name)),
            None if line == 0 => f.write_str(&file),
            None => write!(f, "{file}:{line}"),
        }
    }
}

/// Input that cannot be used. It displays as one line: `file:line: cause`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{location}: {}", escaped(.message))]
pub struct Error {
    location: Location,
    message: String,
}

impl Error {
    pub fn at(location: Location, message: impl fmt::Display) -> Self {
        Self { location, message: shortened(message.to_string()) }
    }

    pub(super) fn too_large(location: Location) -> Self {
        let limit = MAX_OBJECT_BYTES >> 20;
        Self::at(location, format_args!("this object is larger than the limit of {limit} MiB"))
    }

    pub(super) fn too_deep(location: Location) -> Self {
        Self::at(location, format_args!("nested deeper than the limit of {MAX_DEPTH} levels"))
    }
}

/// Cuts the middle out of a message that quotes a huge value, and keeps the field and the cause.
fn shortened(mut message: String) -> String {
    const KEPT_AT_EACH_END: usize = 400;
    if message.len() > 2 * KEPT_AT_EACH_END {
        let from = message.floor_char_boundary(KEPT_AT_EACH_END);
        let to = message.ceil_char_boundary(message.len() - KEPT_AT_EACH_END);
        message.replace_range(from..to, "…");
    }
    message
}

fn escaped(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}
