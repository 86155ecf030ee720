//! Values written as YAML.

use itertools::Itertools;
use serde_json::Value;

/// Quoted, unless every YAML reader takes it for a string as it is.
pub fn text(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_amount = ["m", "k", "M", "G", "Ki", "Mi", "Gi", "Ti"].contains(&unit);
    let is_plain = (is_amount || text.starts_with(|first: char| first.is_ascii_alphabetic()))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !WORDS.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain { text.to_owned() } else { Value::from(text).to_string() }
}

/// On one line.
pub fn flow(value: &Value) -> String {
    match value {
        Value::String(string) => text(string),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).format(", ")),
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}: {}", text(key), flow(value)));
            format!("{{{}}}", fields.format(", "))
        }
        other => other.to_string(),
    }
}
