//! Styled text that cannot carry a manifest's control characters to the terminal.

use std::fmt::{Display, Write};

use anstyle::Style;
use textwrap::{Options, WordSplitter};

use crate::report::escaped::is_terminal_control;

/// One line of output. Control characters in the text are escaped as it is added.
#[derive(Clone, Default, derive_more::Display)]
#[display("{}", text.trim_end())]
pub struct Line {
    text: String,
    width: usize,
}

impl Line {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn plain(self, text: impl Display) -> Self {
        self.with(Style::new(), text)
    }

    pub fn with(mut self, style: Style, text: impl Display) -> Self {
        let text = text.to_string();
        if text.is_empty() {
            return self;
        }
        let _ = write!(self.text, "{style}");
        let start = self.text.len();
        for c in text.chars() {
            match is_terminal_control(c) {
                true => self.text.extend(c.escape_default()),
                false => self.text.push(c),
            }
        }
        self.width += self.text.get(start..).map_or(0, |added| added.chars().count());
        let _ = write!(self.text, "{style:#}");
        self
    }

    pub fn then(mut self, other: &Line) -> Self {
        self.text.push_str(&other.text);
        self.width += other.width;
        self
    }

    /// Adds spaces up to `width` characters.
    pub fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width);
        self.plain(" ".repeat(missing))
    }

    pub fn width(&self) -> usize {
        self.width
    }
}

/// Breaks `text` between words, into lines of at most `width` characters where it can.
pub fn wrapped(style: Style, text: &str, width: usize) -> Vec<Line> {
    // A label key or a node name stays whole, so that it can be copied.
    let options = Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let text = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let lines = textwrap::wrap(&text, options).into_iter();
    lines.filter(|line| !line.is_empty()).map(|line| Line::new().with(style, line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\u{1b}[2J\r\n\u{9b}\u{202e}";

    #[test]
    fn text_stays_text() {
        let line = Line::new().plain(HOSTILE);
        assert_eq!(line.to_string(), r"é\u{1b}[2J\r\n\u{9b}\u{202e}");
        assert_eq!(line.width(), 28);
    }
}
