//! One object from a file, and the way back from its fields to their lines.

use json_patch::jsonptr::Pointer;
use serde_value::ValueDeserializer;

use super::error::{Error, Location};
use crate::model::wire::raw_children;
use crate::source::prelude::*;

/// One object, as JSON text that breaks its lines where the file does.
#[derive(Clone, Debug)]
pub struct Document {
    /// Its own, or that of the typed List that held it.
    pub api_version: String,
    /// Its own, or the one that its typed List implies.
    pub kind: String,
    pub json: String,
    pub(super) start: Location,
    /// YAML keys that were given twice, each at its second place.
    pub(super) repeated_keys: Vec<(Location, String)>,
}

impl Document {
    pub(super) fn new(json: String, start: Location) -> Self {
        Self {
            api_version: String::new(),
            kind: String::new(),
            json,
            start,
            repeated_keys: Vec::new(),
        }
    }

    pub fn location(&self) -> Location {
        self.start.clone()
    }

    /// Where a field such as `spec.containers[0].image` is, or else its nearest parent.
    pub fn location_of(&self, path: &str) -> Location {
        let (mut value, mut path) = (self.json.as_str(), path);
        while let Some((child, rest)) = step(value, path) {
            (value, path) = (child, rest);
        }
        self.start.lines_down(lines_before(value, &self.json).0)
    }

    /// The elements of the `items` field. `None` unless that is a list or null.
    pub(super) fn items(&self) -> Option<Vec<Self>> {
        let items: Option<Vec<&RawValue>> =
            serde_json::from_str(step(&self.json, "items")?.0).ok()?;
        let (mut start, mut rest) = (self.location(), self.json.as_str());
        let locate = |item: &RawValue| {
            let (lines, from_item) = lines_before(item.get(), rest);
            (start, rest) = (start.lines_down(lines), from_item);
            Self::new(item.get().to_owned(), start.clone())
        };
        Some(items.into_iter().flatten().map(locate).collect())
    }

    pub(super) fn expect_mapping(&self, expected: &str) -> Result<(), Error> {
        let found = match self.json.trim_start().chars().next() {
            Some('{') => return Ok(()),
            Some('[') => "a list",
            // The text shows the cause, such as a `//` comment or a no-break space after a colon.
            Some('"') => &format!(
                "text that starts with {:?}",
                self.parse::<String>()?.split(' ').next().unwrap_or_default()
            ),
            _ => "a single value",
        };
        Err(Error::at(self.location(), format_args!("expected {expected}, found {found}")))
    }
}

impl Json for Document {
    type Error = Error;

    fn text(&self) -> &str {
        &self.json
    }

    /// An error names the field, its line and the cause.
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(&self.json).or_else(|_| {
            // Tracking the path is slow, so it is done only to explain a failure.
            let tree = serde_json::from_str(&self.json).map(ValueDeserializer::<Cause>::new);
            if let Ok(Err(error)) = tree.map(serde_path_to_error::deserialize::<_, T>) {
                let (path, cause) = (error.path().to_string(), error.inner());
                return Err(match error.path().iter().len() {
                    0 => Error::at(self.location(), cause),
                    _ => Error::at(self.location_of(&path), format_args!("{path}: {cause}")),
                });
            }
            // With these line breaks in front, serde_json counts lines as the file does.
            let in_place = "\n".repeat(self.start.line.saturating_sub(1)) + &self.json;
            serde_json::from_str(&in_place).map_err(|error| {
                Error::at(self.start.on_line(error.line()), format_args!("invalid JSON: {error}"))
            })
        })
    }
}

impl Location {
    /// Where the field at a JSON pointer is, or else its nearest parent, in the `json` of a
    /// [`Document`] that starts here.
    pub fn of_field(&self, json: &str, pointer: &str) -> Self {
        let mut value = json;
        for token in Pointer::parse(pointer).into_iter().flat_map(Pointer::tokens) {
            let child = raw_children(value).find(|(key, _)| key == token.encoded());
            let Some((_, child)) = child else { break };
            value = child;
        }
        // In JSON, a value may stand on the line below its key.
        let before = json.strip_suffix(lines_before(value, json).1).unwrap_or_default();
        let up_to_key = before.trim_end().strip_suffix(':').map_or(before, str::trim_end);
        self.lines_down(memchr::memchr_iter(b'\n', up_to_key.as_bytes()).count())
    }
}

/// The number of line breaks in `whole` before `part`, a slice of it, and the text from there on.
fn lines_before<'a>(part: &str, whole: &'a str) -> (usize, &'a str) {
    let offset = part.as_ptr().addr().saturating_sub(whole.as_ptr().addr());
    let (before, rest) = whole.split_at_checked(offset).unwrap_or(("", whole));
    (memchr::memchr_iter(b'\n', before.as_bytes()).count(), rest)
}

/// Follows the first step of `path` into `json`, and returns the child and the steps left.
fn step<'j, 'p>(json: &'j str, path: &'p str) -> Option<(&'j str, &'p str)> {
    if let Some(path) = path.strip_prefix('[') {
        let (index, rest) = path.split_once(']')?;
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        return Some((items.get(index.parse::<usize>().ok()?)?.get(), rest));
    }
    let path = path.strip_prefix('.').unwrap_or(path);
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    // Keys such as `nvidia.com/gpu` hold dots themselves, so the longest key that fits is taken.
    fields.iter().rev().filter(|(key, _)| !key.is_empty()).find_map(|(key, value)| {
        let rest = path.strip_prefix(key.as_str())?;
        (rest.is_empty() || rest.starts_with(['.', '['])).then_some((value.get(), rest))
    })
}

/// A serde error that suggests the name that was probably meant.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Cause(String);

impl Cause {
    fn unknown(what: &str, typed: &str, names: &[&str]) -> Self {
        Self(match closest(typed, names.iter().copied()) {
            Some(name) => format!("unknown {what}. Did you mean {name}?"),
            None => format!("unknown {what}. Use one of {}.", names.join(", ")),
        })
    }
}

impl de::Error for Cause {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self(message.to_string())
    }

    fn unknown_field(typed: &str, names: &'static [&'static str]) -> Self {
        Self::unknown("field", typed, names)
    }

    fn unknown_variant(typed: &str, names: &'static [&'static str]) -> Self {
        Self::unknown(&format!("value {typed:?}"), typed, names)
    }
}
