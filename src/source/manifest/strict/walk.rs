//! Compares a manifest with its schema, field by field.

use std::fmt::Write;

use super::schema::Schema;
use super::{Mistakes, relations, rules};
use crate::kinds::workload::IntOrPercent;
use crate::source::manifest::{Document, Error};
use crate::source::prelude::*;

/// Per object, because finding the line of each mistake costs a pass over the object.
const MAX_MISTAKES: usize = 20;

type Fields = [(&'static str, Schema)];

pub fn check(document: &Document, schema: &Schema) -> Mistakes {
    let mut walk = Walk { document, path: String::new(), found: Mistakes::default() };
    match document.parse::<Value>() {
        Ok(mut object) => {
            // The server owns the status, and one from a newer server has newer fields.
            object.as_object_mut().map(|fields| fields.remove("status"));
            walk.value(&object, schema, Place::default());
        }
        Err(error) => walk.found.errors.push(error),
    }
    for (location, key) in document.repeated_keys.iter().take(MAX_MISTAKES) {
        let message = format!("{key} is given twice, and only this one counts");
        walk.found.warnings.push(Error::at(location.clone(), message));
    }
    walk.found
}

struct Walk<'a> {
    document: &'a Document,
    path: String,
    found: Mistakes,
}

/// The API type that a value is in, and the field or map key that it is under.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    owner: &'static str,
    name: &'a str,
}

impl Walk<'_> {
    fn value(&mut self, value: &Value, schema: &Schema, place: Place) {
        match (schema, value) {
            (Schema::Any, _) | (_, Value::Null) | (Schema::Bool, Value::Bool(_)) => {}
            (Schema::IntOrString, Value::String(text)) => {
                let is_share =
                    matches!(place.owner, "RollingUpdateDeployment" | "PodDisruptionBudgetSpec");
                if is_share && IntOrPercent::Percent(text.into()).rounded_up(1).is_none() {
                    self.error(format_args!("expected a number or a percentage, found {value}"));
                }
            }
            (Schema::Integer | Schema::IntOrString, Value::Number(n)) if n.is_i64() => {
                if let Some(minimum) =
                    rules::minimum(place.name).filter(|minimum| n.as_i64() < Some(*minimum))
                {
                    self.error(format_args!("must be at least {minimum}"));
                }
            }
            (Schema::String, Value::String(text)) => self.text(text, place),
            (Schema::Quantity, Value::String(_) | Value::Number(_)) => self.quantity(value, place),
            (Schema::List(element), Value::Array(values)) => {
                for (index, value) in values.iter().enumerate() {
                    self.inside(format_args!("[{index}]"), |walk| {
                        walk.value(value, element, place)
                    });
                }
            }
            (Schema::Map(element), Value::Object(entries)) => {
                for (name, value) in entries {
                    let place = Place { name, ..place };
                    self.inside(format_args!(".{name}"), |walk| {
                        if matches!(**element, Schema::Quantity) {
                            walk.resource_name(place);
                        }
                        walk.value(value, element, place);
                    });
                }
            }
            (Schema::Struct(owner, fields), Value::Object(given)) => {
                self.fields(given, owner, fields);
            }
            _ => self.error(wrong_type(schema, value)),
        }
    }

    fn fields(
        &mut self,
        given: &serde_json::Map<String, Value>,
        owner: &'static str,
        fields: &Fields,
    ) {
        let (mut all_known, earlier_errors) = (true, self.found.errors.len());
        for (name, value) in given {
            self.inside(format_args!(".{name}"), |walk| match schema_of(name, fields) {
                Some(schema) => walk.value(value, schema, Place { owner, name }),
                // Valid in Kubernetes 1.35, but gone from the newer schema that is used here.
                None if (owner, name.as_str()) == ("PodSpec", "workloadRef") => {}
                None => {
                    all_known = false;
                    walk.unknown_field(name, owner, fields);
                }
            });
        }
        // A mistyped field is usually the missing one too, and one error is enough for it.
        if all_known {
            for name in rules::required_fields(owner) {
                if given.get(*name).is_none_or(Value::is_null) {
                    self.error(format_args!("{name} is missing"));
                }
            }
        }
        if self.found.errors.len() == earlier_errors
            && let Some((name, why)) = relations::clash(owner, given)
        {
            // Unlike a template, a pod is validated after a LimitRange has added its limits.
            let may_pass = owner == "ResourceRequirements" && self.document.kind == "Pod";
            let report = if may_pass { Self::warn } else { Self::error };
            self.inside(format_args!(".{name}"), |walk| report(walk, why));
        }
    }

    fn unknown_field(&mut self, name: &str, owner: &str, fields: &Fields) {
        if self.found.errors.len() >= MAX_MISTAKES {
            return;
        }
        let hint = if name == "nodeAntiAffinity" {
            // The nearest name, podAntiAffinity, means something else.
            " Did you mean nodeAffinity, with the operator NotIn or DoesNotExist?".to_owned()
        } else if let Some(field) = same_scheduling_phase(name, fields) {
            format!(" Did you mean {field}?")
        } else if let Some(parent) = parent_of(name, fields) {
            format!(" Does it belong under {parent}?")
        } else {
            did_you_mean(name, fields.iter().map(|(field, _)| *field)).unwrap_or_default()
        };
        self.error(format_args!("{owner} has no such field.{hint}"));
    }

    fn text(&mut self, text: &str, place: Place) {
        if let Some(known) = rules::own_values(place.name).filter(|known| !known.contains(&text)) {
            self.warn(format_args!("podfit ignores {text:?}. Use {}.", known.join(" or ")));
        }
        let Some(allowed) = rules::allowed_values(place.owner, place.name) else { return };
        if !text.is_empty() && !allowed.contains(&text) {
            let hint = did_you_mean(text, allowed.iter().copied())
                .unwrap_or_else(|| format!(" Use one of {}.", allowed.join(", ")));
            self.error(format_args!("unknown value {text:?}.{hint}"));
        }
    }

    fn resource_name(&mut self, Place { owner, name }: Place) {
        let Some(known) = rules::resource_names(owner) else { return };
        if !known.contains(&name) && !name.contains('/') && !name.contains("hugepages-") {
            // `gpu` is one letter from `cpu`, but is never a typo for it.
            let slip = did_you_mean(name, known.iter().copied()).filter(|_| !name.contains("gpu"));
            let hint = slip.unwrap_or_else(|| {
                " An extended resource needs its domain, as in nvidia.com/gpu.".to_owned()
            });
            self.error(format_args!("unknown resource.{hint}"));
        }
    }

    fn quantity(&mut self, value: &Value, place: Place) {
        match <Quantity as serde::Deserialize>::deserialize(value) {
            Err(error) => return self.error(error),
            Ok(amount) if amount < Quantity::ZERO => return self.error("must not be negative"),
            Ok(_) => {}
        }
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let (number, unit) = match text.strip_suffix('m') {
            Some("1") => ("1", "thousandth of a byte"),
            Some(number) => (number, "thousandths of a byte"),
            None if text == "1" => ("1", "byte"),
            None => (text.as_str(), "bytes"),
        };
        let Ok(amount) = number.parse::<f64>() else { return };
        // The server itself writes 1.1Gi as 1181116006400m, so large figures are left alone.
        if rules::counts_bytes(place.name) && amount > 0.0 && amount < 100_000.0 {
            self.warn(format_args!("{text} means {number} {unit}. Did you mean {number}Mi?"));
        }
    }

    fn inside(&mut self, step: impl Display, check: impl FnOnce(&mut Self)) {
        let parent = self.path.len();
        let _ = write!(self.path, "{step}");
        check(self);
        self.path.truncate(parent);
    }

    fn error(&mut self, message: impl Display) {
        if self.found.errors.len() < MAX_MISTAKES {
            self.found.errors.push(self.here(message));
        }
    }

    fn warn(&mut self, message: impl Display) {
        if self.found.warnings.len() < MAX_MISTAKES {
            self.found.warnings.push(self.here(message));
        }
    }

    fn here(&self, message: impl Display) -> Error {
        match self.path.strip_prefix('.') {
            Some(path) => {
                Error::at(self.document.location_of(path), format_args!("{path}: {message}"))
            }
            None => Error::at(self.document.location(), message),
        }
    }
}

fn schema_of<'a>(name: &str, fields: &'a Fields) -> Option<&'a Schema> {
    fields.iter().find(|(field, _)| *field == name).map(|(_, schema)| schema)
}

/// Finds the field for a long affinity name with a whole word wrong, which edit distance misses.
fn same_scheduling_phase(name: &str, fields: &Fields) -> Option<&'static str> {
    let (phase, _) = name.split_once("During")?;
    fields
        .iter()
        .map(|(field, _)| *field)
        .find(|field| field.split_once("During").is_some_and(|(own, _)| own == phase))
}

/// For a field that is indented too little: the nearest nested type that has it, if only one does.
fn parent_of(name: &str, fields: &Fields) -> Option<String> {
    const LEVELS: usize = 3;
    let mut level = vec![(String::new(), fields)];
    for _ in 0..LEVELS {
        level = level.iter().flat_map(|(path, fields)| children(path, fields)).collect();
        let mut parents = level.iter().filter(|(_, fields)| schema_of(name, fields).is_some());
        if let Some((path, _)) = parents.next() {
            return parents.next().is_none().then(|| path.trim_start_matches('.').to_owned());
        }
    }
    None
}

fn children<'a>(path: &str, fields: &'a Fields) -> impl Iterator<Item = (String, &'a Fields)> {
    fields.iter().filter_map(move |(field, schema)| match (*field, schema) {
        // These hold so many field names that a match in them would be a coincidence.
        ("status" | "ephemeralContainers" | "initContainers" | "volumes", _) => None,
        (_, Schema::Struct(_, fields)) => Some((format!("{path}.{field}"), fields.as_slice())),
        (_, Schema::List(element)) => match &**element {
            Schema::Struct(_, fields) => Some((format!("{path}.{field}[]"), fields.as_slice())),
            _ => None,
        },
        _ => None,
    })
}

fn did_you_mean<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    closest(typed, names).map(|name| format!(" Did you mean {name}?"))
}

fn wrong_type(schema: &Schema, value: &Value) -> String {
    let expected = match schema {
        Schema::Bool => "true or false",
        Schema::Integer => "a whole number",
        Schema::IntOrString => "a whole number or text",
        Schema::String => "text",
        Schema::Quantity => "a quantity such as 500m or 2Gi",
        Schema::List(_) => "a list",
        Schema::Any | Schema::Map(_) | Schema::Struct(..) => "a mapping",
    };
    let found = match (schema, value) {
        (Schema::List(_), Value::Object(_)) => "a mapping. Is a dash missing?".to_owned(),
        (Schema::String, Value::Bool(_) | Value::Number(_)) => {
            format!("{value}. Put it in quotes.")
        }
        (_, Value::Object(_)) => "a mapping".to_owned(),
        (_, Value::Array(_)) => "a list".to_owned(),
        _ => value.to_string(),
    };
    format!("expected {expected}, found {found}")
}
