//! From findings to a decision: the mode, each rule's setting, freshness and unseen nodes.

use std::cmp::Reverse;

use super::decision::{MAX_REASON_BYTES, NOT_CHECKED};
use super::explain::Explanation;
use super::growth_words::unseen_nodes;
use super::{Decision, Diagnostic, waivers};
use crate::checks;
use crate::checks::prelude::*;
use crate::config::{Action, Mode};
use crate::model::prose::one_line;
use crate::schedule::growth::HiddenGrowth;

/// A pod with a thousand containers can break a rule a thousand times.
const MAX_SHOWN: usize = 32;
/// These can only soften a denial, so `fits` does not depend on them.
const ONLY_SOFTEN: Kinds = enumset::enum_set!(
    Kind::ConfigMap
        | Kind::Lease
        | Kind::Namespace
        | Kind::EC2NodeClass
        | Kind::MachineDeployment
        | Kind::MachineSet
        | Kind::MachinePool
);
pub const WAYS_TO_SKIP: [&str; 2] = [
    "If that is intended, annotate the pod podfit.io/placement: skip.",
    "If that is intended, ask for an exception: podfit.io/placement: skip is not allowed in this namespace.",
];

pub struct Conclusion<'a> {
    scope: &'a Scope<'a>,
    mode: Mode,
    stale: Kinds,
    /// The kinds that it took to find nothing worse.
    read: Kinds,
    /// Each with its rank: whether it refuses, and its verdict before any doubt.
    ranked: Vec<((bool, Verdict), Diagnostic)>,
    decision: Decision,
}

impl<'a> Conclusion<'a> {
    pub fn new(scope: &'a Scope, mode: Mode, doubted: Kinds) -> Self {
        Self {
            scope,
            mode,
            stale: scope.cx.cluster.stale() | doubted,
            read: Kinds::empty(),
            ranked: Vec::new(),
            decision: Decision::default(),
        }
    }

    pub fn add(&mut self, subject: &Subject, mut findings: Findings) {
        let cx = self.scope.cx;
        if !self.stale.is_empty() {
            let all = checks::ALL.iter().flat_map(|check| check.reads).collect();
            self.read |= subject.narrow(all) - ONLY_SOFTEN;
        }
        // With no replicas nothing has to run, and what would stop the first one is advice.
        if subject.update().is_some_and(|update| update.set.count == 0) {
            findings.retain(Finding::is_never);
            findings.iter_mut().for_each(|finding| {
                finding.amend(Verdict::Fits, Remark::Before("once it is scaled up".into()))
            });
        }
        findings.retain(|finding| finding.setting().action(&cx.config.checks) != Action::Off);
        findings.sort_by_key(|finding| Reverse((finding.refuses(cx), finding.verdict)));
        findings.dedup_by(|later, earlier| earlier.absorb(later));
        for finding in findings.iter().take(MAX_SHOWN) {
            if let Some((waivers::NAME_TAKEN, _)) = finding.waiver {
                self.decision.needs_fresh.extend(match subject {
                    Subject::Count { kind, .. } => Some(*kind),
                    _ => subject.update().map(|update| update.kind),
                });
            }
            let is_other = |other: &Finding| other.refuses(cx) && other.rule != finding.rule;
            let diagnostic = self.weigh(finding, findings.iter().any(is_other));
            self.ranked.extend(
                diagnostic.map(|diagnostic| ((finding.refuses(cx), finding.verdict), diagnostic)),
            );
        }
    }

    /// The figures are those of the first part that has any.
    pub fn explain(&mut self, figures: impl FnOnce() -> Option<Explanation>) {
        self.decision.explanation =
            self.decision.explanation.take().or_else(|| figures().map(Box::new));
    }

    /// `None` for advice that a new node could make pointless, or a warning that a late watch could.
    fn weigh(&mut self, finding: &Finding, has_other_refusals: bool) -> Option<Diagnostic> {
        let Scope { cx, namespace, .. } = self.scope;
        if !(finding.confirms & self.stale).is_empty() {
            return None;
        }
        self.decision.needs_fresh |= finding.confirms;
        let denies = finding.refuses(cx) && self.mode == Mode::Enforce;
        // The namespace's label decides whether a refusal is a denial.
        let mut rests_on =
            if denies { finding.rests_on | Kind::Namespace } else { finding.rests_on };
        // A node class can only take zones from a pool, so one that is yet to be seen does no harm.
        if cx.cluster.count(Kind::EC2NodeClass) == 0 {
            rests_on -= Kind::EC2NodeClass;
        }
        let doubts = rests_on & (self.stale | cx.cluster.incomplete(&namespace.name));
        let doubt = match &finding.unseen {
            Some(_) if finding.verdict == Verdict::Fits => return None,
            Some(growth) if finding.is_never() => Some(unseen_nodes(growth)),
            _ => (!doubts.is_empty() && (denies || finding.is_never())).then(|| not_fresh(doubts)),
        };
        let mut diagnostic = in_words(cx, finding, has_other_refusals);
        let [annotate, ask] = WAYS_TO_SKIP;
        let may_skip = cx.config.allows_skip(&namespace.name);
        if doubt.is_some() {
            (diagnostic.verdict, diagnostic.admitted_because) = (Verdict::Unknown, doubt);
            // The pod waits for it, as for any other object that it names.
            if let Some(HiddenGrowth::MissingNodePool(_)) = finding.unseen {
                diagnostic.verdict = Verdict::Waits;
                diagnostic.remarks.extend(may_skip.then_some(annotate));
            }
        } else if let Some((_, because)) = finding.waiver {
            diagnostic.admitted_because = finding.is_never().then(|| because.to_owned());
        } else {
            (diagnostic.denies, diagnostic.would_deny) = (denies, !denies && finding.is_never());
            if finding.is_never()
                && finding.assumes_known_nodes
                && finding.setting() != Setting::Rollout
            {
                diagnostic.remarks.push(if may_skip { annotate } else { ask });
            }
        }
        if diagnostic.denies {
            self.decision.needs_fresh |= rests_on;
        }
        Some(diagnostic)
    }

    pub fn decision(mut self) -> Decision {
        self.ranked.sort_by_key(|(rank, _)| Reverse(*rank));
        let shown = &mut self.decision.diagnostics;
        for (_, new) in self.ranked.into_iter().take(MAX_SHOWN) {
            if !shown.iter().any(|known| known.reason == new.reason && known.fixes == new.fixes) {
                shown.push(new);
            }
        }
        let unsure = self.read & self.stale;
        let admits = |it: &Diagnostic| it.verdict < Verdict::Unknown && !it.denies;
        if !unsure.is_empty() && shown.iter().all(admits) {
            let reason = format!("not fully checked: {}.", not_fresh(unsure));
            shown.push(Diagnostic::new(&NOT_CHECKED, Verdict::Unknown, &reason));
        }
        self.decision.verdict =
            shown.iter().map(|diagnostic| diagnostic.verdict).max().unwrap_or(Verdict::Fits);
        self.decision
    }
}

fn in_words(cx: &Context, finding: &Finding, has_other_refusals: bool) -> Diagnostic {
    let Finding { violation, verdict, remarks, .. } = finding;
    let mut reason = match has_other_refusals {
        true => violation.reason_beside_other_refusals(cx),
        false => violation.reason(cx),
    };
    let (mut fixes, mut after) = (violation.fixes(cx), Vec::new());
    for remark in remarks {
        match remark {
            Remark::Before(words) => reason = format!("{words}: {reason}"),
            Remark::After(sentence) => after.push(*sentence),
            Remark::FixNeedsMaxUnavailable => fixes.iter_mut().for_each(allow_one_unavailable),
        }
    }
    fixes.iter_mut().for_each(|fix| fix.message = one_line(&fix.message, MAX_REASON_BYTES / 2));
    Diagnostic {
        path: violation.path(),
        fixes,
        remarks: after,
        ..Diagnostic::new(finding.rule, *verdict, &reason)
    }
}

fn allow_one_unavailable(Fix { message, edits, safety, .. }: &mut Fix) {
    *safety = Safety::Unsafe;
    *message =
        format!("{} (with maxUnavailable: 1, for the rollout).", message.trim_end_matches('.'));
    if !edits.is_empty() {
        edits.push(Path::new("/spec/strategy/rollingUpdate/maxUnavailable").set(1));
    }
}

fn not_fresh(kinds: Kinds) -> String {
    format!("podfit's view of {} may be out of date", Few::of(kinds.iter().map(Kind::plural)))
}
