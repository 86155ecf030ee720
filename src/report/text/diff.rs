//! A fix's patch, as a small diff.

use itertools::Itertools;
use json_patch::PatchOperation;
use serde_json::Value;

use super::{DIM, GREEN, Line, RED};
use crate::diagnostic::CheckedPatch;

pub fn lines(patch: &CheckedPatch) -> Vec<Line> {
    let (mut lines, mut place) = (Vec::new(), None);
    for (operation, removed) in patch.operations.iter().zip(&patch.removed) {
        let Some((parent, key)) = operation.path().split_back() else { continue };
        if place.replace(parent) != Some(parent) {
            let steps: Vec<_> = parent.tokens().map(|token| token.decoded().into_owned()).collect();
            lines.push(Line::new().with(DIM, format_args!("  {}:", steps.join("."))));
        }
        let label =
            if key.to_index().is_ok() { "-".to_owned() } else { format!("{}:", key.decoded()) };
        let added = match operation {
            PatchOperation::Add(add) => Some(&add.value),
            PatchOperation::Replace(replace) => Some(&replace.value),
            _ => None,
        };
        for (sign, style, value) in [('-', RED, removed.as_ref()), ('+', GREEN, added)] {
            lines.extend(value.map(|value| {
                Line::new().with(style, format_args!("{sign}   {label} {}", flow(value)))
            }));
        }
    }
    lines
}

/// YAML's flow style, with quotes on text that could be read as something else.
fn flow(value: &Value) -> String {
    let is_plain = |text: &str| {
        text.chars().all(|c| c.is_ascii_alphanumeric() || "./-_".contains(c))
            && text.ends_with(|c: char| c.is_ascii_alphanumeric())
            && text.contains(|c: char| c.is_ascii_alphabetic() && !"eE".contains(c))
            && !["true", "false", "yes", "no", "on", "off", "y", "n", "null"]
                .contains(&&*text.to_lowercase())
    };
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{key}: {}", flow(value)));
            format!("{{{}}}", fields.format(", "))
        }
        other => other.to_string(),
    }
}
