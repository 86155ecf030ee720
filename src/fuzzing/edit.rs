//! A proptest strategy for edits of a seed. JSON mostly stays JSON, so that edits reach the rules.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

const YAML_TOKEN: &str = r#"[-.0-9e"'\\{}\[\],#\n\r\t ~\x00\x{feff}é]{0,2}|: |- |\? |\n---\n|&a |\*a|<<: |!!binary |[|>]-?\n|\\ud800|9{19}|e-?99|Ei"#;
const ODD_STRING: &str = r"|-?(0|1|100|2147483647|9223372036854775807)(|%|n|Ei|e30)|é\n\x1b|a/b~c";

#[derive(Clone, Debug)]
pub enum Edit {
    /// Replaces this many bytes with the text.
    Splice(Index, usize, String),
    /// Sets a JSON value.
    Set(Index, Value),
    /// Merges in a value that some seed has under the same name.
    Borrow(Index, Index),
    /// Doubles a list, or removes a field.
    Reshape(Index, Index),
}

pub fn any_edit() -> impl Strategy<Value = Edit> {
    let at = any::<Index>;
    let numbers = vec![-1, 0, 1, 2, 3, 100, 65_536, i32::MAX.into(), i32::MIN.into(), i64::MAX];
    let value = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        select(numbers).prop_map(Value::from),
        ODD_STRING.prop_map(Value::from),
    ];
    prop_oneof![
        1 => (at(), 0..4_usize, YAML_TOKEN).prop_map(|(at, n, text)| Edit::Splice(at, n, text)),
        2 => (at(), value).prop_map(|(at, value)| Edit::Set(at, value)),
        4 => (at(), at()).prop_map(|(at, donor)| Edit::Borrow(at, donor)),
        1 => (at(), at()).prop_map(|(at, field)| Edit::Reshape(at, field)),
    ]
}

impl Edit {
    /// `donors` are the [`fields`] of the seeds. On input that is not JSON, every edit is of bytes.
    pub fn apply(&self, input: &[u8], donors: &[(String, Value)]) -> Vec<u8> {
        let places = fields(input);
        let splice = |at: &Index, removed: usize, text: &[u8]| {
            let start = at.index(input.len() + 1);
            [&input[..start], text, &input[input.len().min(start + removed)..]].concat()
        };
        let (at, mut json) = match (self, serde_json::from_slice::<Value>(input)) {
            (Self::Splice(at, removed, text), _) => return splice(at, *removed, text.as_bytes()),
            (Self::Set(at, _) | Self::Borrow(at, _) | Self::Reshape(at, _), Ok(json))
                if !places.is_empty() =>
            {
                (at, json)
            }
            (Self::Set(at, value), _) => return splice(at, 1, value.to_string().as_bytes()),
            (Self::Borrow(at, from) | Self::Reshape(at, from), _) => {
                let copied = &input[from.index(input.len() + 1)..];
                return splice(at, 0, &copied[..copied.len().min(from.index(1009) % 60)]);
            }
        };
        let pointer = &at.get(&places).0;
        let same_name =
            |(other, _): &&(String, Value)| other.rsplit('/').next() == pointer.rsplit('/').next();
        match (self, json.pointer_mut(pointer).expect("a listed place")) {
            (Self::Set(_, new), value) => *value = new.clone(),
            (Self::Borrow(_, donor), value) => {
                let named: Vec<_> = donors.iter().filter(same_name).collect();
                let new = if named.is_empty() { &json!({}) } else { &donor.get(&named).1 };
                json_patch::merge(value, new);
            }
            (_, Value::Array(items)) => items.extend(items.clone()),
            (Self::Reshape(_, field), Value::Object(fields)) if !fields.is_empty() => {
                let name = fields.keys().nth(field.index(fields.len())).cloned();
                fields.remove(&name.unwrap_or_default());
            }
            (_, value) => *value = Value::Null,
        }
        json.to_string().into()
    }
}

/// The JSON pointer and value of everything inside a JSON text.
pub fn fields(input: &[u8]) -> Vec<(String, Value)> {
    let mut found = Vec::new();
    let mut todo = vec![(String::new(), serde_json::from_slice(input).unwrap_or(Value::Null))];
    while let Some((pointer, value)) = todo.pop() {
        for (name, field) in value.as_object().into_iter().flatten() {
            let name = name.replace('~', "~0").replace('/', "~1");
            todo.push((format!("{pointer}/{name}"), field.clone()));
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            todo.push((format!("{pointer}/{index}"), item.clone()));
        }
        found.extend((!pointer.is_empty()).then_some((pointer, value)));
    }
    found
}
