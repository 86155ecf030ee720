//! YAML in the style that kubectl prints: blocks, lists level with their key, few quotes.

use serde_json::Value;

/// `object` as an entry of a List's `items`.
pub fn item(object: &Value) -> String {
    let mut text = "- ".to_owned();
    write(object, 2, &mut text);
    text
}

/// The first line is already indented.
fn write(value: &Value, depth: usize, into: &mut String) {
    let indent = |into: &mut String, depth| into.extend(std::iter::repeat_n(' ', depth));
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (i, (key, value)) in fields.iter().enumerate() {
                indent(into, if i == 0 { 0 } else { depth });
                *into += key;
                let inner = match value {
                    Value::Object(fields) if !fields.is_empty() => Some(depth + 2),
                    Value::Array(items) if !items.is_empty() => Some(depth),
                    _ => None,
                };
                *into += if inner.is_some() { ":\n" } else { ": " };
                indent(into, inner.unwrap_or(0));
                write(value, inner.unwrap_or(0), into);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (i, item) in items.iter().enumerate() {
                indent(into, if i == 0 { 0 } else { depth });
                *into += "- ";
                write(item, depth + 2, into);
            }
        }
        Value::String(text) if is_plain(text) => into.extend([text, "\n"]),
        _ => into.extend([&value.to_string(), "\n"]),
    }
}

/// Whether it is still a string without quotes. This knows only the text that is generated here.
fn is_plain(text: &str) -> bool {
    let words = ["", "true", "false", "yes", "off", "$version$", "$ordinal$"];
    let is_time = text.ends_with('Z') && text.contains(':');
    !(is_time
        || text.parse::<f64>().is_ok()
        || words.iter().any(|it| it.eq_ignore_ascii_case(text)))
}
