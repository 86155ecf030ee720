//! Reading API JSON the way Go does, within a bound on memory.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use derive_more::{Deref, DerefMut, IntoIterator};
use json_patch::jsonptr::Token;
use serde::Serialize;
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// Makes a struct an API object: camelCase fields, each of which may be absent or null.
macro_rules! api_object {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident { $($(#[$field_attribute:meta])* pub $field:ident: $type:ty,)* }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        pub struct $name {
            $(
                $(#[$field_attribute])*
                #[serde(
                    deserialize_with = "crate::model::wire::or_default",
                    skip_serializing_if = "crate::model::wire::is_default"
                )]
                pub $field: $type,
            )*
        }
    };
}

/// Makes an enum an API enum. It needs a `#[default]` variant.
macro_rules! api_enum {
    ($item:item) => {
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
        )]
        $item
    };
}

pub(crate) use {api_enum, api_object};

pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Reads an API enum from a name. `None` if that gives `unknown`, its catch-all.
pub fn named<T: de::DeserializeOwned + PartialEq>(name: &str, unknown: T) -> Option<T> {
    let name = de::value::StrDeserializer::<de::value::Error>::new(name);
    T::deserialize(name).ok().filter(|value| *value != unknown)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The fields of an object or the items of a list, each under its token in a pointer.
pub fn raw_children(json: &str) -> impl Iterator<Item = (String, &str)> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
    let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
    let fields =
        fields.into_iter().map(|(key, value)| (Token::new(key).encoded().to_owned(), value.get()));
    fields.chain(items.into_iter().enumerate().map(|(at, item)| (at.to_string(), item.get())))
}

/// Three bytes of JSON (`{},`) become a struct of hundreds, so a limit on bytes is not enough.
const MAX_ENTRIES: usize = 50_000;

thread_local! {
    // serde has no way to hand state down to derived implementations.
    static ENTRIES_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs `read` with a cap on the list items and map entries that it may keep.
pub fn bounded<T>(read: impl FnOnce() -> T) -> T {
    let outer = ENTRIES_LEFT.replace(Some(MAX_ENTRIES));
    let result = read();
    ENTRIES_LEFT.set(outer);
    result
}

pub(super) fn count_entry<E: de::Error>() -> Result<(), E> {
    match ENTRIES_LEFT.get() {
        Some(0) => Err(E::custom(format_args!("more than {MAX_ENTRIES} entries"))),
        left => {
            ENTRIES_LEFT.set(left.map(|left| left - 1));
            Ok(())
        }
    }
}

/// A JSON array whose items count towards the cap of [`bounded`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deref, DerefMut, IntoIterator, Serialize)]
#[into_iterator(ref)]
#[serde(transparent)]
pub struct List<T>(pub Vec<T>);

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = List<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<List<T>, A::Error> {
                let mut items = Vec::new();
                while let Some(item) = seq.next_element()? {
                    count_entry()?;
                    items.push(item);
                }
                Ok(List(items))
            }
        }

        deserializer.deserialize_seq(Items(PhantomData))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::pod::Pod;

    #[test]
    fn null_and_unknown_fields_are_read_as_absent() {
        let json = r#"{"metadata": null, "spec": {"containers": null, "newIn2030": [1]}}"#;
        assert_eq!(serde_json::from_str::<Pod>(json).unwrap(), Pod::default());
    }

    #[test]
    fn entries_are_capped_across_nested_lists() {
        let container = format!(r#"{{"ports": [{}]}}"#, ["{}"; 1000].join(","));
        let json = format!(r#"{{"spec": {{"containers": [{}]}}}}"#, vec![container; 60].join(","));
        let error = bounded(|| serde_json::from_str::<Pod>(&json)).unwrap_err();
        assert!(error.to_string().contains("more than 50000 entries"), "{error}");
    }
}
