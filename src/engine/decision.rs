//! The engine's answer.

use itertools::Itertools;

use super::explain::Explanation;
use crate::checks::not_judged;
use crate::checks::prelude::*;
use crate::model::prose::one_line;

/// Longer messages are cut: they quote what users wrote.
pub(super) const MAX_REASON_BYTES: usize = 1024;

pub const NOT_CHECKED: Rule = Setting::Review.rule(
    "not-checked",
    "podfit could not read or judge the object, or its view may be out of date",
);
pub const NOT_JUDGED: Rule = Setting::Review
    .rule("not-judged", "Why podfit leaves the object alone. It is not sent as a warning");
pub const AUDIT: Rule =
    Setting::Review.rule("audit-mode", "What a pod would have got outside audit mode");

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// The true verdict, whatever the mode makes of it.
    pub verdict: Verdict,
    /// The worst first.
    pub diagnostics: Vec<Diagnostic>,
    /// The kinds that a live server must confirm before it sends this.
    pub needs_fresh: Kinds,
    pub explanation: Option<Box<Explanation>>,
}

/// A finding in words, each part of them one printable line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub rule: &'static Rule,
    pub verdict: Verdict,
    pub path: Path,
    pub reason: String,
    pub fixes: Vec<Fix>,
    pub remarks: Vec<&'static str>,
    /// Why it does not deny, to follow "Admitted because".
    pub admitted_because: Option<String>,
    /// Otherwise it is a warning.
    pub denies: bool,
    /// Only the mode, or its rule's setting, keeps it from denying.
    pub would_deny: bool,
}

impl Diagnostic {
    pub fn new(rule: &'static Rule, verdict: Verdict, reason: &str) -> Self {
        Self {
            rule,
            verdict,
            path: Path::default(),
            reason: one_line(reason, MAX_REASON_BYTES),
            fixes: Vec::new(),
            remarks: Vec::new(),
            admitted_because: None,
            denies: false,
            would_deny: false,
        }
    }

    /// Whether it only says why there is no verdict, of something that is as it should be.
    pub fn is_note(&self) -> bool {
        *self.rule == NOT_JUDGED || *self.rule == not_judged::LEFT_ALONE
    }

    /// The sentences between the reason and the caveat.
    pub fn advice(&self) -> impl Iterator<Item = &str> {
        self.fixes.iter().map(|fix| fix.message.as_str()).chain(self.remarks.iter().copied())
    }

    pub fn caveat(&self) -> Option<String> {
        self.admitted_because.as_ref().map(|why| format!("(Admitted because {why}.)"))
    }

    pub fn message(&self) -> String {
        let caveat = self.caveat();
        [self.reason.as_str()].into_iter().chain(self.advice()).chain(caveat.as_deref()).join(" ")
    }
}

impl Decision {
    /// For a namespace in which podfit is off, and has not looked.
    pub fn exempt() -> Self {
        Self { verdict: Verdict::Unknown, ..Self::default() }
    }

    pub fn unknown(why: &str) -> Self {
        Self {
            diagnostics: vec![Diagnostic::new(&NOT_CHECKED, Verdict::Unknown, why)],
            ..Self::exempt()
        }
    }

    pub fn not_judged(why: &str) -> Self {
        let note = Diagnostic::new(&NOT_JUDGED, Verdict::Unknown, &format!("not judged: {why}."));
        Self { diagnostics: vec![note], ..Self::exempt() }
    }

    /// Adds the decision on a further part of the object. The figures stay those of the first.
    pub(super) fn absorb(&mut self, other: Self) {
        self.verdict = self.verdict.max(other.verdict);
        self.needs_fresh |= other.needs_fresh;
        self.diagnostics.extend(other.diagnostics);
        match (&mut self.explanation, other.explanation) {
            (Some(first), Some(last)) if !last.quota.is_empty() => first.quota = last.quota,
            (first, last) => *first = first.take().or(last),
        }
    }

    pub fn audited(what: &str) -> Self {
        Self { diagnostics: vec![Diagnostic::new(&AUDIT, Verdict::Fits, what)], ..Self::default() }
    }

    pub fn is_denied(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.denies)
    }

    pub fn would_deny(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.would_deny)
    }

    pub fn denial(&self) -> Option<String> {
        let mut reasons =
            self.diagnostics.iter().filter(|diagnostic| diagnostic.denies).map(Diagnostic::message);
        self.is_denied().then(|| reasons.join(" Also, "))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.diagnostics
            .iter()
            .filter(|diagnostic| !diagnostic.denies && !diagnostic.is_note())
            .map(Diagnostic::message)
    }
}
