//! Small pieces of English for messages.

use std::fmt;

use itertools::Itertools;

/// The first few items of a list: `a, b, c, d and 7 more`.
#[derive(Clone, Debug)]
pub struct Few<T> {
    shown: Vec<T>,
    more: usize,
    separator: &'static str,
}

impl<T> Few<T> {
    const SHOWN: usize = 4;

    pub fn of(items: impl IntoIterator<Item = T>) -> Self {
        let mut items = items.into_iter();
        let shown = items.by_ref().take(Self::SHOWN).collect();
        Self { shown, more: items.count(), separator: ", " }
    }

    /// Like [`Self::of`], without walking a long list to count it.
    pub fn out_of(total: usize, items: impl IntoIterator<Item = T>) -> Self {
        let few = Self::of(items.into_iter().take(Self::SHOWN));
        Self { more: total.saturating_sub(few.shown.len()), ..few }
    }

    pub fn joined_by(self, separator: &'static str) -> Self {
        Self { separator, ..self }
    }

    pub fn len(&self) -> usize {
        self.shown.len() + self.more
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: fmt::Display> fmt::Display for Few<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.shown.iter().format(self.separator))?;
        if self.more > 0 {
            write!(f, " and {} more", self.more)?;
        }
        Ok(())
    }
}

/// `1 node`, `3 nodes`.
pub fn counted<N: fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

/// The text as one printable line of at most `limit` bytes, whatever a user put into it.
pub fn one_line(text: &str, limit: usize) -> String {
    const ELLIPSIS: &str = "...";
    if text.len() <= limit && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.to_owned();
    }
    let mut line = String::new();
    for character in text.chars() {
        match character {
            ' '..='~' => line.push(character),
            // This escapes controls, line separators and direction marks, and keeps letters.
            _ => line.extend(character.escape_debug()),
        }
        if line.len() > limit {
            line.truncate(line.floor_char_boundary(limit.saturating_sub(ELLIPSIS.len())));
            return line + ELLIPSIS;
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(Few::of(1..=2).to_string(), "1, 2");
        assert_eq!(Few::of(1..=9).to_string(), "1, 2, 3, 4 and 5 more");
    }

    #[test]
    fn user_text_cannot_break_out_of_a_line() {
        assert_eq!(one_line("a\nb\x1b[2J\u{202e}é", 99), r"a\nb\u{1b}[2J\u{202e}é");
        assert_eq!(one_line("éééééé", 8), "éé...");
    }
}
