//! A refusal is no proof if the real pods may differ from the predicted one.

use super::part::Part;
use super::predict;
use crate::checks::{self, Findings, SHORTFALL, Scope, Subject};
use crate::diagnostic::{Remark, Verdict};
use crate::mutate::{self, Aim};
use crate::schedule::{Budgeted, PodInfo};

/// Checks each form that a part may take. Returns one that passes if there is one, with its findings.
pub fn check_each<'a>(
    scope: &'a Scope,
    subjects: &'a [Subject],
) -> Budgeted<Option<(&'a Subject<'a>, Findings<'a>)>> {
    let (mut passed, mut failed) = (None, None);
    for subject in subjects {
        let found = checks::run(checks::ALL, scope, subject)?;
        let slot = if found.iter().any(|finding| finding.is_refusal(scope.cx)) {
            &mut failed
        } else {
            &mut passed
        };
        slot.get_or_insert((subject, found));
    }
    let Some((subject, mut found)) = passed else { return Ok(failed) };
    if let Some(mut failure) =
        failed.into_iter().flat_map(|(_, found)| found).find(|finding| finding.is_refusal(scope.cx))
    {
        let doubt = match failure.violation.rule() == &checks::no_node::TAINT {
            true => "unless an admission plugin that is off by default adds a toleration",
            false => "depending on the defaults that the API server adds",
        };
        failure.amend(Verdict::Unknown, Remark::Before(doubt));
        found.push(failure);
    }
    Ok(Some((subject, found)))
}

/// Takes back the refusals of a template that other webhooks, or podfit's own restraint, may cure.
pub fn allow_for_other_pods(
    scope @ Scope { cx, .. }: &Scope,
    part: &Part,
    subject: &Subject,
    found: &mut Findings,
) -> Budgeted<()> {
    let (Part::Pod(prediction), Some(pod), Some(update)) = (part, subject.pod(), subject.update())
    else {
        return Ok(());
    };
    if !found.iter().any(|finding| finding.refuses(cx)) {
        return Ok(());
    }
    let passes = |pod: &PodInfo| {
        let subject = prediction.subject(scope, pod)?;
        let found = checks::run(checks::ALL, scope, &subject)?;
        Ok(!found.iter().any(|it| it.is_never() && it.is_refusal(cx) && !it.is_status_quo))
    };
    let amend = |found: &mut Findings, verdict, remark| {
        found
            .iter_mut()
            .filter(|finding| finding.refuses(cx))
            .for_each(|finding| finding.amend(verdict, Remark::After(remark)))
    };

    if predict::as_resized(cx, pod, update).as_ref().map(passes).transpose()? == Some(true) {
        amend(
            found,
            Verdict::Unknown,
            "But its running pods ask for less than their template, and new ones may too.",
        );
        return Ok(());
    }
    let tolerated = predict::tolerations_of_neighbours(cx, pod)?;
    if !tolerated.is_empty() && passes(&pod.edited(cx, |spec| spec.tolerations.extend(tolerated)))?
    {
        amend(
            found,
            Verdict::Unknown,
            "But other pods in the namespace carry a toleration that their template lacks, and \
             these may get it too.",
        );
        return Ok(());
    }
    if let Part::Pod(leanest) = Part::of_pod_set(scope, update.clone(), Aim::Least)?
        && let Some(lean) = leanest.outcomes.first().filter(|lean| lean.footprint != pod.footprint)
        && passes(lean)?
    {
        // As the nodes or a quota fill up podfit leaves its defaults out, so later pods slip in.
        let keeps = mutate::keeps_defaults(scope, &pod.pod);
        found.retain(|f| {
            !f.refuses(cx) || (keeps && (f.assumes_known_nodes || f.problem == SHORTFALL))
        });
        amend(
            found,
            Verdict::Never,
            "The requests here are podfit's defaults, which the template's own would replace.",
        );
    }
    Ok(())
}
