//! What a YAML scalar means to kubectl, which follows YAML 1.1.

use std::borrow::Cow;

use granit_parser::{ScalarStyle, Tag};

/// The JSON for a null, a boolean or a number. `None` for a string.
pub fn literal(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Option<Cow<'static, str>> {
    let is_typed = match tag {
        Some(tag) => tag.core_suffix().is_some_and(|suffix| suffix != "str"),
        None => style == ScalarStyle::Plain,
    };
    Some(Cow::Borrowed(match text {
        _ if !is_typed => return None,
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => "true",
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => "false",
        "false" | "False" | "FALSE" => "false",
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            return number(&text.replace('_', "")).map(Cow::Owned);
        }
        _ => return None,
    }))
}

fn number(text: &str) -> Option<String> {
    if let Some(integer) = integer(text) {
        return Some(integer.to_string());
    }
    let float: f64 = text.parse().ok().filter(|float: &f64| float.is_finite())?;
    // As in Go, 1.0 and 1e3 come out as integers, so they suit integer fields.
    Some(if float.abs() < 1e21 { float.to_string() } else { format!("{float:e}") })
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}
