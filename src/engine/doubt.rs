//! A refusal is no proof if the real pods may differ from the predicted one.

use super::part::{Part, Prediction};
use super::{other_mutators, predict};
use crate::checks;
use crate::checks::prelude::*;
use crate::mutate::{self, Aim};

/// Checks each pod that the API server may make of a part, and returns one with its findings.
/// One that passes is preferred, with a warning about one that does not.
pub fn check_each<'a>(
    scope: &'a Scope,
    subjects: &'a [Subject],
) -> Budgeted<Option<(&'a Subject<'a>, Findings<'a>)>> {
    let (mut passed, mut failed) = (None, None);
    for subject in subjects {
        let found = checks::run(checks::ALL, scope, subject)?;
        let is_refused = found.iter().any(|finding| finding.is_refusal(scope.cx));
        let slot = if is_refused { &mut failed } else { &mut passed };
        slot.get_or_insert((subject, found));
    }
    let Some((subject, mut found)) = passed else { return Ok(failed) };
    if let Some(mut failure) =
        failed.into_iter().flat_map(|(_, found)| found).find(|finding| finding.is_refusal(scope.cx))
    {
        let doubt = match failure.rule == &checks::no_node::TAINT {
            true => "unless an admission plugin that is off by default adds a toleration",
            false => "depending on the defaults that the API server adds",
        };
        failure.amend(Verdict::Unknown, Remark::Before(doubt.into()));
        found.push(failure);
    }
    Ok(Some((subject, found)))
}

/// Turns refusals into warnings where the pods that are really created may not have the problem.
pub fn allow_for_other_pods(
    scope @ Scope { cx, .. }: &Scope,
    part: &Part,
    subject: &Subject,
    found: &mut Findings,
) -> Budgeted<()> {
    let (Part::Pod(prediction), Some(candidate)) = (part, subject.candidate()) else {
        return Ok(());
    };
    let of_claims = found.iter_mut().filter(|it| it.is_of_predicted_claim && it.refuses(cx));
    for finding in of_claims {
        let mutator = other_mutators::find(scope, Kind::PersistentVolumeClaim, None);
        doubt_if_mutated(cx, finding, mutator.as_deref(), "changes the claim");
    }
    let mut refusals = Refusals { scope, prediction, pod: candidate.pod, found };
    // A pod under review has been through every webhook, so it is known exactly.
    if candidate.is_admitted || !refusals.remain() {
        return Ok(());
    }
    if let Some(update) = candidate.update {
        if let Some(resized) = predict::as_resized(cx, candidate.pod, update)
            && refusals.are_cured_by(&resized)?
        {
            refusals.doubt(&[Remark::After(
                "But its running pods ask for less than their template, and new ones may too.",
            )]);
            return Ok(());
        }
        refusals.allow_for_tolerations_of_neighbours()?;
        refusals.allow_for_left_out_defaults(update)?;
    }
    refusals.allow_for_other_mutators()
}

/// The template's pods would be larger with the sidecars that the running ones carry.
pub fn with_sidecars<'a>(scope: &'a Scope, subject: &Subject<'a>) -> Option<Subject<'a>> {
    let (candidate, update) = subject.workload().filter(|_| !scope.quotas.is_empty())?;
    let pod = scope.cx.keep(predict::with_sidecars(scope.cx, candidate.pod, update)?);
    Some(Subject::Pod(Candidate { pod, ..candidate.clone() }))
}

/// Warns of the quotas that only the `larger` pods pass. That they get the sidecars is no proof.
pub fn allow_for_sidecars<'a>(
    scope: &'a Scope,
    larger: &'a Subject,
    found: &mut Findings<'a>,
) -> Budgeted<()> {
    if found.iter().any(|it| it.verdict != Verdict::Fits) {
        return Ok(());
    }
    let mut stalls = checks::run(checks::QUOTA_TOTALS, scope, larger)?;
    stalls.retain(|it| it.verdict != Verdict::Fits && !it.is_status_quo);
    for stall in &mut stalls {
        stall.amend(Verdict::Waits, Remark::Before("with the sidecars that its pods carry".into()));
    }
    found.extend(stalls);
    Ok(())
}

/// The findings about a predicted pod, of which some refuse it.
struct Refusals<'a, 'f> {
    scope: &'a Scope<'a>,
    prediction: &'a Prediction<'a>,
    pod: &'a PodInfo,
    found: &'a mut Findings<'f>,
}

impl<'f> Refusals<'_, 'f> {
    fn remain(&self) -> bool {
        self.found.iter().any(|finding| finding.refuses(self.scope.cx))
    }

    fn each(&mut self) -> impl Iterator<Item = &mut Finding<'f>> {
        let cx = self.scope.cx;
        self.found.iter_mut().filter(move |finding| finding.refuses(cx))
    }

    fn doubt(&mut self, remarks: &[Remark]) {
        for finding in self.each() {
            finding.verdict = Verdict::Unknown;
            finding.remarks.extend_from_slice(remarks);
        }
    }

    /// Whether the object would be admitted if its pods came out as `other`.
    fn are_cured_by(&self, other: &PodInfo) -> Budgeted<bool> {
        let cx = self.scope.cx;
        let subject = self.prediction.subject(self.scope, other)?;
        // A problem that is waived now, such as one that an update leaves as it was, stays waived.
        let is_waived = |finding: &Finding| {
            let same = || self.found.iter().filter(|it| it.problem == finding.problem);
            same().any(|it| it.is_never() && it.waiver.is_some())
                && !same().any(|it| it.refuses(cx))
        };
        let found = checks::run(checks::ALL, self.scope, &subject)?;
        let mut refusals = found.iter().filter(|it| it.is_never() && it.is_refusal(cx));
        Ok(refusals.all(|finding| finding.is_status_quo || is_waived(finding)))
    }

    fn allow_for_tolerations_of_neighbours(&mut self) -> Budgeted<()> {
        let cx = self.scope.cx;
        let added = predict::tolerations_of_neighbours(cx, self.pod)?;
        if !added.is_empty()
            && self
                .are_cured_by(&self.pod.edited(cx.config, |spec| spec.tolerations.extend(added)))?
        {
            self.doubt(&[Remark::After(
                "But other pods in the namespace carry a toleration that their template lacks, and \
                 these may get it too.",
            )]);
        }
        Ok(())
    }

    /// podfit leaves its defaults out as the nodes or a quota fill up, so later pods may still fit.
    fn allow_for_left_out_defaults(&mut self, update: &Update) -> Budgeted<()> {
        let (scope, pod) = (self.scope, self.pod);
        if self.remain()
            && let Part::Pod(leanest) = Part::of_pod_set(scope, update.clone(), Aim::Least)?
            && let Some(lean) = leanest.outcomes.first().filter(|it| it.footprint != pod.footprint)
            && self.are_cured_by(lean)?
        {
            let keeps = mutate::keeps_defaults(scope, &pod.pod);
            self.found.retain(|f| {
                !f.refuses(scope.cx) || (keeps && (f.assumes_known_nodes || f.problem == SHORTFALL))
            });
            let remark =
                "The requests here are podfit's defaults, which the template's own would replace.";
            self.each().for_each(|finding| finding.remarks.push(Remark::After(remark)));
        }
        Ok(())
    }

    fn allow_for_other_mutators(&mut self) -> Budgeted<()> {
        if !self.remain() {
            return Ok(());
        }
        let (scope, sent) = (self.scope, &self.prediction.sent);
        if self.each().all(|finding| checks::MENDABLE.contains(&finding.rule)) {
            self.doubt_if_mutated("changes that");
            return Ok(());
        }
        for (addition, other) in other_mutators::possible_results(scope, &sent.spec, self.pod) {
            if self.are_cured_by(&other)? {
                self.doubt_if_mutated(&format!("adds {addition}"));
                break;
            }
        }
        Ok(())
    }

    fn doubt_if_mutated(&mut self, cure: &str) {
        let cx = self.scope.cx;
        let mutator = other_mutators::find(self.scope, Kind::Pod, Some(self.pod.labels()));
        self.each().for_each(|finding| doubt_if_mutated(cx, finding, mutator.as_deref(), cure));
    }
}

fn doubt_if_mutated(cx: &Context, finding: &mut Finding, mutator: Option<&str>, cure: &str) {
    match mutator {
        Some(mutator) => {
            finding.amend(Verdict::Unknown, Remark::Before(format!("unless {mutator} {cure}")));
            let remark = "podfit's setting passiveWebhooks lists those that do not.";
            finding.remarks.push(Remark::After(remark));
        }
        // The denial now rests on there being none.
        None => finding.rests_on |= other_mutators::kinds_read(cx),
    }
}
