//! The ways to show a decision.

pub mod admission;
pub mod json;
pub mod pools;
pub mod text;

use std::collections::BTreeMap;

use crate::simulate::{Outcome, WhatIf};

/// One verdict, with the place of its manifest if it has one.
pub struct Entry {
    pub outcome: Outcome,
    pub source: Option<String>,
}

/// What `podfit check` has to show. The entries are judged one by one, as they are written.
pub struct Report<'a> {
    pub what_if: &'a WhatIf,
    /// How many objects were applied for the others' sake, and not judged.
    pub applied: usize,
    /// How many objects of each kind podfit has no use for.
    pub passed_over: &'a BTreeMap<String, usize>,
    pub entries: &'a mut dyn Iterator<Item = Entry>,
}
