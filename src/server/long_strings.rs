//! Taking overlong strings out of JSON before it is parsed.
//!
//! A string that is read gets copied, and quoted in errors at up to six times its size. No field
//! that podfit reads is long in a valid object.

/// In bytes of JSON. A label's key, the longest name in Kubernetes, has 317.
pub const MAX_STRING_BYTES: usize = 8 << 10;

/// `json` with `stand_in` between the quotes of each overlong string. `None` if it has none.
pub fn replaced(json: &str, stand_in: &str) -> Option<String> {
    if json.len() <= MAX_STRING_BYTES {
        return None;
    }
    let (mut shortened, mut copied) = (String::new(), 0);
    let (mut opened, mut escaped) = (None, None);
    let marks = memchr::memchr2_iter(b'"', b'\\', json.as_bytes());
    // The end of the text also ends a string that was never closed.
    for at in marks.chain([json.len()]) {
        match (json.as_bytes().get(at), opened) {
            (Some(_), _) if escaped == Some(at) => {}
            (Some(b'\\'), _) => escaped = Some(at + 1),
            (_, None) => opened = Some(at + 1),
            (_, Some(start)) => {
                if at - start > MAX_STRING_BYTES {
                    shortened.extend([json.get(copied..start)?, stand_in]);
                    copied = at;
                }
                opened = None;
            }
        }
    }
    let rest = json.get(copied..)?;
    (copied > 0).then(|| shortened + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_overlong_strings_are_replaced() {
        let (longest, quotes) = ("a".repeat(MAX_STRING_BYTES), "\"\\".repeat(MAX_STRING_BYTES));
        assert_eq!(replaced(&json!([longest, "\\", longest]).to_string(), "-"), None);
        let json = json!(["\\", {&quotes: "é\""}, longest + "a", 1]).to_string();
        assert_eq!(replaced(&json, "-").unwrap(), r#"["\\",{"-":"é\""},"-",1]"#);
    }

    #[test]
    fn a_string_that_is_never_closed_stays_open() {
        let json = format!("[\"{}\\", "a".repeat(MAX_STRING_BYTES));
        assert_eq!(replaced(&json, "-").unwrap(), "[\"-");
    }
}
