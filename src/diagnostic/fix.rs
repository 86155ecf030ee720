//! Places in a manifest, and edits to them.

use std::fmt::Display;

use itertools::Itertools;
use json_patch::jsonptr::Token;
use serde_json::Value;

use crate::model::quantity::Quantity;
use crate::model::resources::Side;
use crate::schedule::PodInfo;

/// A JSON pointer into an object as it is written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(pub String);

impl Path {
    pub fn new(pointer: &str) -> Self {
        Self(pointer.to_owned())
    }

    /// A field of the pod's spec, wherever the pod's template is.
    pub fn in_spec(pod: &PodInfo, pointer: &str) -> Self {
        Self(format!("{}/spec{pointer}", pod.template_path))
    }

    /// The container at this place in [`PodSpec::all_containers`].
    pub fn of_container(pod: &PodInfo, container: usize) -> Self {
        match container.checked_sub(pod.spec().containers.len()) {
            None => Self::in_spec(pod, "/containers").join(container),
            Some(at) => Self::in_spec(pod, "/initContainers").join(at),
        }
    }

    pub fn of_resources(pod: &PodInfo, container: usize) -> Self {
        Self::of_container(pod, container).join("resources")
    }

    /// The amount of the container that has most of a resource, or the pod's own if it has one.
    pub fn of_largest(pod: &PodInfo, side: Side, resource: &str) -> Self {
        match &pod.spec().resources {
            Some(own) if own.side(side).contains(resource) => Self::in_spec(pod, "/resources"),
            _ => Self::of_resources(pod, largest_container(pod, side, resource).0),
        }
        .amount(side, resource)
    }

    pub fn join(&self, token: impl Display) -> Self {
        Self(format!("{}/{}", self.0, Token::new(token.to_string()).encoded()))
    }

    pub fn amount(&self, side: Side, resource: &str) -> Self {
        self.join(side.field()).join(resource)
    }

    pub fn set(self, value: impl serde::Serialize) -> Edit {
        Edit::Set(self, serde_json::to_value(value).unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Set(Path, Value),
    /// Sets the field only if the manifest has it.
    Replace(Path, Value),
    Remove(Path),
    Append(Path, Value),
    /// Appends `item` to `list`, with its `field` set to what the manifest has at `from`.
    AppendCopy {
        list: Path,
        item: Value,
        field: &'static str,
        from: Path,
    },
}

/// The place of the first container that has most of a resource, and how much it has.
pub fn largest_container(pod: &PodInfo, side: Side, resource: &str) -> (usize, Quantity) {
    let amounts = pod.spec().all_containers().map(|c| c.amounts(side).amount(resource));
    amounts.enumerate().min_by_key(|(_, amount)| std::cmp::Reverse(*amount)).unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    /// One sentence.
    pub message: String,
    /// What its first choice changes in the manifest. None if the cure lies elsewhere.
    pub edits: Vec<Edit>,
    pub safety: Safety,
    /// Set once the edited manifest has been judged again, and was better.
    pub patch: Option<CheckedPatch>,
}

/// Whether a fix keeps its author's purpose, so that `check --fix` may apply it unasked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    /// It gives something up, such as replicas, room or a rule, or it is a guess.
    Unsafe,
    /// It sets what the author has left open, and is unsafe where they have not.
    Addition,
    /// It corrects a slip.
    Correction,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CheckedPatch {
    pub operations: json_patch::Patch,
    /// What each operation removes or replaces.
    pub removed: Vec<Option<Value>>,
    /// The sentences of further fixes that this one made necessary, and includes.
    pub also: Vec<String>,
    pub is_unsafe: bool,
    /// What the patched object would be admitted with, as a warning that it did not have.
    pub leaves: Option<String>,
}

impl Fix {
    /// With the sentences of the fixes that its patch includes, and what that leaves.
    pub fn in_full(&self) -> String {
        let Some(CheckedPatch { also, leaves, .. }) = &self.patch else {
            return self.message.clone();
        };
        let leaves = leaves.as_ref().map(|warning| format!("It is then admitted, but: {warning}"));
        [&self.message].into_iter().chain(also).chain(&leaves).join(" ")
    }

    /// The cure that lies with the cluster, and then what the author can do instead.
    pub fn cluster_first(cure: impl Into<String>, instead: Vec<Self>) -> Vec<Self> {
        [Self::one(cure, []), instead].concat()
    }

    /// The usual result of [`super::Violation::fixes`].
    pub fn one(message: impl Into<String>, edits: impl IntoIterator<Item = Edit>) -> Vec<Self> {
        Safety::Unsafe.fix(message, edits)
    }
}

impl Safety {
    pub fn fix(
        self,
        message: impl Into<String>,
        edits: impl IntoIterator<Item = Edit>,
    ) -> Vec<Fix> {
        let (message, edits) = (message.into(), edits.into_iter().collect());
        vec![Fix { message, edits, safety: self, patch: None }]
    }
}
