//! Styled text that cannot carry a manifest's control characters to the terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};

use anstyle::Style;
use itertools::Itertools;
use textwrap::{Options, WordSeparator, WordSplitter, core::Word};

use super::MARGIN;
use crate::report::Output;
use crate::report::escaped::is_terminal_control;

/// One line of output. Control characters in the text are escaped as it is added.
#[derive(Clone, Default, derive_more::Display)]
#[display("{}", text.trim_end())]
pub struct Line {
    text: String,
    width: usize,
    /// Where its further rows start, if it has to be folded.
    indent: usize,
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

    /// If the result is folded, its further rows stand under `other`.
    pub fn then(mut self, other: &Line) -> Self {
        self.text.push_str(&other.text);
        self.indent = self.width + other.indent;
        self.width += other.width;
        self
    }

    pub fn hanging(self, indent: usize) -> Self {
        Self { indent, ..self }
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

/// Breaks `text` between words, into rows of at most `columns` characters where it can.
pub fn fold(text: &str, columns: usize, indent: &str) -> Vec<String> {
    // A label key or a node name stays whole, so that it can be copied.
    let options =
        Options::new(columns).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    let options = options.word_separator(WordSeparator::Custom(words)).subsequent_indent(indent);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

/// Lists without spaces, such as a quota's, may break after a comma. The margin stays with its word.
fn words(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let pairs = text.char_indices().tuple_windows();
    let breaks =
        pairs.filter(|((at, one), (_, next))| *at > MARGIN && " ,".contains(*one) && *next != ' ');
    let starts = [0].into_iter().chain(breaks.map(|(_, (at, _))| at)).chain([text.len()]);
    Box::new(starts.tuple_windows().map(|(start, end)| Word::from(&text[start..end])))
}

impl Output<'_> {
    pub fn lines(&mut self, lines: &[Line]) -> io::Result<()> {
        let columns = self.columns;
        let rows = |line: &Line| {
            fold(&line.to_string(), columns, &" ".repeat(line.indent.min(columns / 2)))
        };
        lines.iter().flat_map(rows).try_for_each(|row| writeln!(self, "{row}"))
    }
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
