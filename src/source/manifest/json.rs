//! Cuts JSON text into documents and List items. serde_json checks the syntax inside them later.
//!
//! serde_json cannot do the cutting: on a stream it reports neither where a value starts nor how
//! large it has grown, and errors and the size limit need both.

use super::input::{Input, WINDOW_BYTES};
use super::{Document, Error, MAX_DEPTH, Part, Sink};
use crate::source::prelude::*;

/// Byte order marks count as blanks, because joining files leaves them between the documents.
pub const BLANKS: [char; 5] = [' ', '\t', '\r', '\n', '\u{feff}'];

/// Whether a JSON object comes next, rather than YAML, which may start with a brace too.
pub fn comes_next(input: &mut Input) -> Result<bool, Error> {
    // Indentation matters to YAML, so nothing is consumed before the answer is known.
    let ahead = input.peek(WINDOW_BYTES)?.trim_start_matches(BLANKS);
    let first = || serde_json::Deserializer::from_str(ahead).into_iter::<IgnoredAny>().next();
    Ok(ahead.starts_with('{') && !matches!(first(), Some(Err(error)) if error.is_syntax()))
}

pub fn read_document(input: &mut Input, sink: Sink) -> Result<(), Error> {
    skip_blanks(input)?;
    let mut document = cut(input, Part::Whole)?;
    if !document.json.ends_with('[') {
        return sink(Part::Whole, document);
    }
    document.json.push_str("]}");
    sink(Part::ListHead, document)?;
    while skip_blanks(input)? == Some('{') {
        sink(Part::Item, cut(input, Part::Item)?)?;
        match skip_blanks(input)? {
            Some(',') => input.consume(1),
            Some(']') => {}
            other => return Err(unexpected(input, other, "`,` or `]` after an item")),
        }
    }
    match skip_blanks(input)? {
        Some(']') => input.consume(1),
        other => return Err(unexpected(input, other, "an object in the List's items")),
    }
    sink(Part::ListTail, cut(input, Part::ListTail)?)
}

/// Takes the text up to the end of an object. A whole document stops at the `[` of its `items`.
fn cut(input: &mut Input, part: Part) -> Result<Document, Error> {
    let (opening, mut depth) = if part == Part::ListTail { (r#"{"items":[]"#, 1) } else { ("", 0) };
    let mut document = Document::new(opening.to_owned(), input.location.clone());
    input.begin_object(document.location());
    let (mut in_string, mut escaped, mut points) = (false, false, Vec::new());
    loop {
        let ahead = input.peek(1)?;
        if ahead.is_empty() {
            // A lost quote or bracket further up is the likelier cause, and serde_json finds it.
            document.parse::<IgnoredAny>()?;
            return Err(unexpected(input, None, "the end of the object"));
        }
        let mut length = ahead.len();
        for (index, &byte) in ahead.as_bytes().iter().enumerate() {
            if in_string {
                (in_string, escaped) = (escaped || byte != b'"', !escaped && byte == b'\\');
                continue;
            }
            match byte {
                b'"' => in_string = true,
                b'.' => points.push(document.json.len() + index),
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => continue,
            }
            if depth == 0 || depth > MAX_DEPTH || (depth == 2 && byte == b'[') {
                length = index + 1;
                break;
            }
        }
        document.json.push_str(ahead.get(..length).unwrap_or_default());
        input.consume(length);
        if depth > MAX_DEPTH {
            return Err(Error::too_deep(input.location.clone()));
        }
        if depth == 0 || (part == Part::Whole && depth == 2 && opens_items(&document.json)) {
            points.iter().for_each(|at| blank_zero_fraction(&mut document.json, *at));
            return Ok(document);
        }
    }
}

/// kubectl sends `2.0` as `2`, so it suits an integer field.
fn blank_zero_fraction(json: &mut String, point: usize) {
    let fraction = json.get(point + 1..).unwrap_or_default();
    let rest = fraction.trim_start_matches('0');
    let zeros = fraction.len() - rest.len();
    if zeros > 0 && !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '.') {
        json.replace_range(point..=point + zeros, &" ".repeat(zeros + 1));
    }
}

fn opens_items(json: &str) -> bool {
    let key = json.strip_suffix('[').and_then(|json| json.trim_end().strip_suffix(':'));
    key.is_some_and(|key| key.trim_end().ends_with(r#""items""#))
}

/// Consumes blanks, and returns the character after them.
fn skip_blanks(input: &mut Input) -> Result<Option<char>, Error> {
    loop {
        let ahead = input.peek(1)?;
        let rest = ahead.trim_start_matches(BLANKS);
        let (blanks, next) = (ahead.len() - rest.len(), rest.chars().next());
        input.consume(blanks);
        if next.is_some() || blanks == 0 {
            return Ok(next);
        }
    }
}

fn unexpected(input: &Input, found: Option<char>, expected: &str) -> Error {
    let found = found.map_or("the end of the file".to_owned(), |c| format!("`{c}`"));
    let message = format_args!("invalid JSON: expected {expected}, found {found}");
    Error::at(input.location.clone(), message)
}
