//! From findings to an answer: the mode, each check's setting, freshness and unseen nodes.

use super::{Case, Explanation};
use crate::checks::placement::growth;
use crate::checks::{Check, Finding, Verdict};
use crate::config::{Action, Mode};
use crate::kinds::{Kind, Kinds};
use crate::model::prose::{Few, one_line};

/// A pod with a thousand containers can break a rule a thousand times.
const MOST_NOTES: usize = 32;
const LONGEST_NOTE: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// The true verdict, whatever the mode makes of it.
    pub verdict: Verdict,
    /// The worst first.
    pub notes: Vec<Note>,
    /// The kinds that a live server must confirm before it sends this.
    pub needs_fresh: Kinds,
    pub explanation: Option<Box<Explanation>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub check: Check,
    pub verdict: Verdict,
    /// One printable line.
    pub message: String,
    /// Otherwise it is a warning.
    pub denies: bool,
    /// Only the mode, or its check's setting, keeps it from denying.
    pub would_deny: bool,
}

impl Default for Decision {
    fn default() -> Self {
        Self {
            verdict: Verdict::Fits,
            notes: Vec::new(),
            needs_fresh: Kinds::NONE,
            explanation: None,
        }
    }
}

impl Decision {
    /// For a namespace in which podfit is off, and has not looked.
    pub fn exempt() -> Self {
        Self { verdict: Verdict::Unknown, ..Self::default() }
    }

    pub fn unknown(why: &str) -> Self {
        let message = one_line(why, LONGEST_NOTE);
        let note = Note {
            check: Check::Review,
            verdict: Verdict::Unknown,
            message,
            denies: false,
            would_deny: false,
        };
        Self { notes: vec![note], ..Self::exempt() }
    }

    pub fn advice(what: &str) -> Self {
        let mut decision = Self { verdict: Verdict::Fits, ..Self::unknown(what) };
        decision.notes.iter_mut().for_each(|note| note.verdict = Verdict::Fits);
        decision
    }

    pub fn is_denied(&self) -> bool {
        self.notes.iter().any(|note| note.denies)
    }

    pub fn denial(&self) -> Option<String> {
        let reasons =
            self.notes.iter().filter(|note| note.denies).map(|note| note.message.as_str());
        self.is_denied().then(|| reasons.collect::<Vec<_>>().join(" Also, "))
    }

    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().filter(|note| !note.denies).map(|note| note.message.as_str())
    }
}

impl Case<'_> {
    fn action(&self, finding: &Finding) -> Action {
        finding.check.action(&self.cx.config.checks)
    }

    /// Whether a finding counts against the object, before the mode and freshness have their say.
    pub(super) fn refuses(&self, finding: &Finding) -> bool {
        let is_refusal = finding.is_never() || finding.check == Check::BlockedByPods;
        let is_provisional =
            || finding.assumes_known_nodes && growth::hidden_growth(self.cx).is_some();
        is_refusal
            && finding.waiver.is_none()
            && self.action(finding) == Action::Deny
            && !is_provisional()
    }

    /// `read` are the kinds that it took to find nothing worse.
    pub(super) fn conclude(&self, mut findings: Vec<Finding>, read: Kinds) -> Decision {
        let cluster = self.cx.cluster;
        findings.retain(|finding| self.action(finding) != Action::Off);
        findings.sort_by_key(|finding| std::cmp::Reverse((self.refuses(finding), finding.verdict)));
        let mut decision = Decision::default();
        let stale = cluster.stale() | self.doubted;

        for finding in findings.iter().take(MOST_NOTES) {
            let (mut verdict, mut denies) =
                (finding.verdict, self.refuses(finding) && self.mode == Mode::Enforce);
            // The namespace's label decides whether a refusal is a denial.
            let rests_on =
                if denies { finding.rests_on | Kind::Namespace } else { finding.rests_on };
            let doubts = rests_on & (stale | cluster.incomplete(&self.around.namespace.name));
            let growth = growth::hidden_growth(self.cx).filter(|_| finding.assumes_known_nodes);
            let caveat = match (growth, finding.waiver) {
                (Some(_), _) if verdict == Verdict::Fits => continue,
                (Some(growth), _) if finding.is_never() => {
                    (verdict, denies) = (Verdict::Unknown, false);
                    Some(growth.to_string())
                }
                _ if !doubts.is_empty() && (denies || finding.is_never()) => {
                    (verdict, denies) = (Verdict::Unknown, false);
                    Some(not_fresh(doubts))
                }
                (_, Some(waiver)) if finding.is_never() => Some(waiver.to_owned()),
                _ => None,
            };
            let mut message = one_line(&finding.message(), LONGEST_NOTE);
            let may_know_more = finding.assumes_known_nodes
                && matches!(finding.check, Check::Placement | Check::Replicas);
            if may_know_more && verdict == Verdict::Never && finding.waiver.is_none() {
                message += " If that is intended, annotate the pod podfit.io/placement: skip.";
            }
            message.extend(caveat.map(|caveat| format!(" (Admitted because {caveat}.)")));
            if denies {
                decision.needs_fresh = decision.needs_fresh | rests_on;
            }
            if !decision.notes.iter().any(|note| note.message == message) {
                let would_deny = !denies && verdict == Verdict::Never && finding.waiver.is_none();
                decision.notes.push(Note {
                    check: finding.check,
                    verdict,
                    message,
                    denies,
                    would_deny,
                });
            }
        }

        let worst =
            |notes: &[Note]| notes.iter().map(|note| note.verdict).max().unwrap_or(Verdict::Fits);
        if worst(&decision.notes) < Verdict::Unknown
            && !decision.is_denied()
            && !(read & stale).is_empty()
        {
            decision.notes.extend(
                Decision::unknown(&format!("not fully checked: {}.", not_fresh(read & stale)))
                    .notes,
            );
        }
        decision.verdict = worst(&decision.notes);
        decision
    }
}

fn not_fresh(kinds: Kinds) -> String {
    format!("podfit's view of {} may be out of date", Few::of(kinds.iter().map(Kind::plural)))
}
