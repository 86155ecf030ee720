//! The ways to show a decision.

pub mod admission;
mod escaped;
pub mod github;
pub mod json;
pub mod pools;
pub mod sarif;
pub mod text;
pub mod yaml;

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;

pub use self::escaped::{Escaped, Output};
use self::prelude::*;
use crate::cluster::Key;
use crate::diagnostic::{CheckedPatch, Fix};
use crate::simulate::Outcome;
use crate::simulate::restarts::Restarts;

/// What most formats need.
mod prelude {
    pub use std::io::{self, Write};

    pub use itertools::Itertools;

    pub use super::{Entry, Explained, Output, Report};
    pub use crate::diagnostic::{Rule, Verdict};
    pub use crate::engine::{Decision, Diagnostic};
    pub use crate::model::prose::{Few, counted, one_line};
    pub use crate::simulate::{WhatIf, why::Case};
}

/// One verdict, with the place of its manifest if it has one.
pub struct Entry {
    pub outcome: Outcome,
    pub source: Option<String>,
    /// Where the field of each finding is written.
    pub places: Vec<Place>,
}

pub struct Place {
    pub file: String,
    /// `None` in a Helm template.
    pub line: Option<usize>,
}

/// A patch that `check --fix` has applied, or could not.
pub struct Fixed {
    pub key: Key,
    pub source: String,
    pub message: String,
    pub patch: CheckedPatch,
    /// Why not, as a clause.
    pub left_alone: Option<String>,
}

/// What `podfit check` has to show. The entries are judged one by one, as they are written.
pub struct Report<'a> {
    pub what_if: &'a WhatIf,
    /// How many objects were applied for the others' sake, and not judged.
    pub applied: usize,
    /// How many objects of each kind podfit has no use for.
    pub passed_over: &'a BTreeMap<String, usize>,
    pub entries: &'a mut dyn Iterator<Item = Entry>,
    /// What is stuck now, in an audit.
    pub stuck: &'a [Case],
    pub restarts: Option<&'a Restarts>,
    pub fixed: Option<&'a [Fixed]>,
    pub taken: Option<&'a SnapshotAge>,
    pub settings: &'a SettingsUsed,
    /// Whether to show nothing but the findings.
    pub is_quiet: bool,
    pub has_node_lists: bool,
}

/// What `podfit why` has to show.
pub struct Explained<'a> {
    pub cases: &'a [Case],
    /// Whether they were asked for by name, and so need not be stuck.
    pub is_named: bool,
    /// `None` for all.
    pub namespace: Option<&'a str>,
    /// What podfit could not see, in sentences.
    pub unseen: &'a [String],
    pub taken: Option<&'a SnapshotAge>,
    /// `None` if the cluster's own webhook gave the answers.
    pub settings: Option<&'a SettingsUsed>,
}

impl Entry {
    fn findings(&self) -> impl Iterator<Item = (&Diagnostic, Option<&Place>)> {
        let findings = self.outcome.decision.diagnostics.iter().enumerate();
        findings.map(|(index, finding)| (finding, self.places.get(index)))
    }

    /// A finding that stands by itself: the object, the reason and the fix.
    fn sentence(&self, finding: &Diagnostic) -> String {
        let mut parts = vec![
            format!("{}:", one_line(&self.outcome.key.to_string(), 512)),
            finding.reason.clone(),
        ];
        parts.extend(advice(finding));
        parts.extend(finding.caveat());
        parts.join(" ")
    }
}

/// The sentences that say what to do about a finding.
fn advice(finding: &Diagnostic) -> impl Iterator<Item = String> {
    finding.fixes.iter().map(Fix::in_full).chain(finding.remarks.iter().map(ToString::to_string))
}

/// A finding's severity. SARIF and GitHub Actions differ only in their word for the `lowest`.
fn level(finding: &Diagnostic, lowest: &'static str) -> &'static str {
    match finding.verdict {
        _ if finding.denies => "error",
        verdict if verdict == Verdict::Fits || finding.is_note() => lowest,
        _ => "warning",
    }
}

/// The settings that the verdicts rest on.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SettingsUsed {
    pub source: SettingsSource,
    /// Whether podfit's mutating webhook is expected to see the pods.
    pub predicts_mutation: bool,
    pub message: String,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SettingsSource {
    File,
    Installed,
    Defaults,
}

/// When and from where the snapshot was taken.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotAge {
    taken_at: Timestamp,
    server: String,
    age_seconds: i64,
}

impl SnapshotAge {
    pub fn new(taken_at: Timestamp, server: String) -> Self {
        let age_seconds = (Timestamp::now().as_second() - taken_at.as_second()).max(0);
        Self { taken_at, server, age_seconds }
    }
}

impl fmt::Display for SnapshotAge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let units = [(24 * 60 * 60, "day"), (60 * 60, "hour"), (60, "minute")];
        let (seconds, unit) =
            units.into_iter().find(|it| self.age_seconds >= it.0).unwrap_or((1, "second"));
        let age = counted(self.age_seconds / seconds, unit);
        write!(f, "The snapshot of {} is {age} old, from {:.0}.", self.server, self.taken_at)
    }
}
