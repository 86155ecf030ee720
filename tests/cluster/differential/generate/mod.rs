//! Random objects over a small vocabulary, so that rules collide and sizes land on their bounds.

pub mod nodes;
pub mod pods;
pub mod policies;
pub mod rules;
pub mod sizes;
pub mod workloads;

use std::ops::RangeInclusive;

use fastrand::Rng;
use serde_json::{Value, json};

pub trait Dice {
    fn percent(&mut self, chance: u8) -> bool;

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T;

    fn several<T>(
        &mut self,
        count: RangeInclusive<usize>,
        make: impl FnMut(&mut Self) -> T,
    ) -> Vec<T>;

    /// Null the rest of the time; `without_nulls` then drops the field.
    fn maybe(&mut self, chance: u8, make: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.percent(chance) { make(self) } else { Value::Null }
    }

    fn maybe_pick<T: Clone + Into<Value>>(&mut self, chance: u8, choices: &[T]) -> Value {
        self.maybe(chance, |dice| dice.pick(choices).into())
    }
}

impl Dice for Rng {
    fn percent(&mut self, chance: u8) -> bool {
        self.u8(..100) < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.usize(..choices.len())].clone()
    }

    fn several<T>(
        &mut self,
        count: RangeInclusive<usize>,
        mut make: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.usize(count)).map(|_| make(self)).collect()
    }
}

pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => {
            items.into_iter().filter(|item| !item.is_null()).map(without_nulls).collect()
        }
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, item)| !item.is_null())
            .map(|(key, item)| (key, without_nulls(item)))
            .collect(),
        other => other,
    }
}

/// The items of a list that may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn expression(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}
