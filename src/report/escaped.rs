//! The last step of all output, which keeps users' text from acting on a terminal or a CI runner.

use std::io::{self, Write};

/// What the commands write their reports to.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct Output<'a> {
    #[deref]
    #[deref_mut]
    pub escaped: Escaped<&'a mut dyn Write>,
    /// Lines of text are folded to this width.
    pub columns: usize,
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.escaped.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.escaped.flush()
    }
}

/// Writes these characters as `\uXXXX`, which in a JSON or YAML string still means the same:
///
/// - a colon that starts a line, since GitHub Actions obeys `::error::` there, also after blanks;
/// - a `#` after a `#`, since runners obey `##[error]` and `##vso[` anywhere in a line;
/// - control characters, other than line breaks and colours.
///
/// Each write must hold whole characters, as those of `write!` and serde_json do.
pub struct Escaped<W> {
    inner: W,
    /// The last printable ASCII character of the current line.
    previous: Option<char>,
}

impl<W: Write> Escaped<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, previous: None }
    }

    /// Writes podfit's own text as it is.
    pub fn verbatim(&mut self, text: &[u8]) -> io::Result<()> {
        self.inner.write_all(text)
    }

    fn must_escape(&self, character: char) -> bool {
        match character {
            '\n' => false,
            ':' => self.previous.is_none(),
            '#' => self.previous == Some('#'),
            other => is_terminal_control(other),
        }
    }
}

impl<W: Write> Write for Escaped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(bytes);
        let (mut written, mut colour_end) = (0, 0);
        for (at, character) in text.char_indices() {
            if character == '\x1b' {
                colour_end = at + colour_length(&text[at..]).unwrap_or(0);
            }
            if at < colour_end {
                continue;
            }
            if self.must_escape(character) {
                write!(self.inner, "{}\\u{:04x}", &text[written..at], u32::from(character))?;
                written = at + character.len_utf8();
            }
            match character {
                '\n' => self.previous = None,
                '!'..='~' => self.previous = Some(character),
                // A space between two `#` makes them harmless.
                ' ' if self.previous.is_some() => self.previous = Some(' '),
                _ => {}
            }
        }
        self.inner.write_all(text[written..].as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// The length of the colour code, such as `ESC[1;31m`, that `text` starts with.
fn colour_length(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("\x1b[")?.trim_start_matches(|c| matches!(c, '0'..='9' | ';'));
    Some(text.len() - rest.strip_prefix('m')?.len())
}

/// Control characters, line separators, and the marks that reorder text.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(pieces: &[&str]) -> String {
        let mut out = Escaped::new(Vec::new());
        pieces.iter().for_each(|piece| out.write_all(piece.as_bytes()).unwrap());
        String::from_utf8(out.inner).unwrap()
    }

    #[test]
    fn no_line_becomes_a_command() {
        for (pieces, expected) in [
            (&["::error::a\n  ::b"][..], "\\u003a:error::a\n  \\u003a:b"),
            (&["\u{a0}\u{3000} ", ":", ":error::"], "\u{a0}\u{3000} \\u003a:error::"),
            (&["  \x1b[1;31m::error::"], "  \x1b[1;31m\\u003a:error::"),
            (&["a\r::error::"], r"a\u000d::error::"),
            (&["a ##[error] ###vso[b]"], r"a #\u0023[error] #\u0023\u0023vso[b]"),
            (&["#\x1b[0m", "#[error]"], "#\x1b[0m\\u0023[error]"),
            (&["\x1b##[error]m"], r"\u001b#\u0023[error]m"),
            (&["# # a: fd00::1 █"], "# # a: fd00::1 █"),
        ] {
            assert_eq!(written(pieces), expected);
        }
    }

    #[test]
    fn json_means_the_same() {
        let text = "é\\##[a]\n::b\x1b[0m\u{9b}\u{202e}";
        let json = written(&[&serde_json::to_string(text).unwrap()]);
        assert!(!json.contains(is_terminal_control) && !json.contains("##"), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
