//! New values, written as the file writes its own.

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::tree::{Body, Node};
use crate::report::yaml;

pub struct Layout<'a> {
    pub text: &'a str,
    pub is_json: bool,
    pub newline: &'static str,
    /// What a mapping and a sequence are indented by under their key.
    mapping_indent: &'a str,
    sequence_indent: &'a str,
}

impl<'a> Layout<'a> {
    pub fn of(text: &'a str, object: &Node, is_json: bool) -> Self {
        let line = text.get(object.span.start..).and_then(|it| it.split_once('\n'));
        let is_crlf = line.map_or(text.contains("\r\n"), |(line, _)| line.ends_with('\r'));
        let newline = if is_crlf { "\r\n" } else { "\n" };
        let mut layout =
            Self { text, is_json, newline, mapping_indent: "  ", sequence_indent: "  " };
        layout.mapping_indent = layout.first_indent(object, true).unwrap_or("  ");
        layout.sequence_indent =
            layout.first_indent(object, false).unwrap_or(layout.mapping_indent);
        layout
    }

    fn first_indent(&self, node: &Node, of_mapping: bool) -> Option<&'a str> {
        node.entries().iter().find_map(|entry| {
            let Body::Collection(inner) = &entry.value.body else { return None };
            let first = inner.entries.first()?.head.start;
            let is_it =
                inner.is_mapping == of_mapping && !entry.key.is_empty() && self.starts_line(first);
            let own = self.before(first).get(self.before(entry.head.start).len()..);
            own.filter(|_| is_it).or_else(|| self.first_indent(&entry.value, of_mapping))
        })
    }

    pub fn slice(&self, range: std::ops::Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    /// The text of its line before `at`.
    pub fn before(&self, at: usize) -> &'a str {
        self.slice(0..at).rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}')
    }

    pub fn starts_line(&self, at: usize) -> bool {
        self.before(at).trim().is_empty()
    }

    /// Before the line break.
    pub fn end_of_line(&self, at: usize) -> usize {
        self.slice(at..self.text.len()).find(['\r', '\n']).map_or(self.text.len(), |end| at + end)
    }

    /// The blanks that lead to the column of `at`.
    pub fn indent_of(&self, at: usize) -> String {
        self.before(at).replace(|c| c != '\t', " ")
    }

    /// For a place between brackets. With an `indent`, JSON takes several lines.
    pub fn flow(&self, key: Option<&str>, value: &Value, indent: Option<&str>) -> String {
        let written = |value: &Value| match (self.is_json, indent) {
            (false, _) => yaml::flow(value),
            (true, None) => value.to_string(),
            (true, Some(indent)) => {
                let (mut json, style) =
                    (Vec::new(), PrettyFormatter::with_indent(self.mapping_indent.as_bytes()));
                // Writing to a vector cannot fail.
                let _ = value.serialize(&mut Serializer::with_formatter(&mut json, style));
                String::from_utf8_lossy(&json).replace('\n', &format!("{}{indent}", self.newline))
            }
        };
        key.map(Value::from).iter().chain([value]).map(written).join(": ")
    }

    /// An entry of a block mapping or sequence, from the line break before it.
    pub fn block(&self, key: Option<&str>, value: &Value, indent: &str) -> String {
        let (head, value) = match key {
            Some(key) => (format!("{}:", yaml::text(key)), self.after_colon(value, indent)),
            None => {
                let inner = self.nested(value, &format!("{indent}  "));
                ("- ".into(), inner.map_or_else(|| yaml::flow(value), |it| it.trim_start().into()))
            }
        };
        format!("{}{indent}{head}{value}", self.newline)
    }

    /// The value of a key that stands at `indent`.
    pub fn after_colon(&self, value: &Value, indent: &str) -> String {
        let more = if value.is_array() { self.sequence_indent } else { self.mapping_indent };
        self.nested(value, &format!("{indent}{more}"))
            .unwrap_or_else(|| format!(" {}", yaml::flow(value)))
    }

    /// `None` for a value that needs no lines of its own.
    fn nested(&self, value: &Value, indent: &str) -> Option<String> {
        let lines: String = match value {
            Value::Array(items) => items.iter().map(|it| self.block(None, it, indent)).collect(),
            Value::Object(all) => {
                all.iter().map(|(key, it)| self.block(Some(key), it, indent)).collect()
            }
            _ => return None,
        };
        Some(lines).filter(|lines| !lines.is_empty())
    }
}
