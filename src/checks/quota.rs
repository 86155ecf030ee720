//! ResourceQuota for one object, as the built-in plugin applies it. That plugin keeps the ledger.

use super::prelude::*;
use super::quota_words::{self, amounts, listed, raise};
use super::workload_quota;
use crate::kinds::resource_quota::charges;

const EXCEEDED: Rule =
    Setting::Quota.rule("quota-exceeded", "One object asks for more than a quota has left");

pub struct Quotas;

impl Check for Quotas {
    const RULES: &[&Rule] = &[&EXCEEDED];
    const READS: Kinds = enum_set!(Kind::ResourceQuota);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let mut compare = |new, old, child: Option<Kind>| {
            for charge in charges(scope.quotas, new, old).into_iter().filter(Charge::is_too_much) {
                // The controller tries again, once an old child has been cleaned up.
                let verdict = if child.is_some() && charge.hard.is_positive() {
                    Verdict::Waits
                } else {
                    Verdict::Never
                };
                let (problem, excess) = (charge.problem(), (charge.asked - charge.left()).to_f64());
                found.push(
                    Finding::new(
                        verdict,
                        &EXCEEDED,
                        Exceeded { lines: vec![charge], subject, child },
                    )
                    .about(problem, excess),
                );
            }
        };
        match subject {
            Subject::Pod(Candidate { pod, update: None, .. }) if !scope.is_running => {
                compare(Consumer::Pod(&pod.footprint), None, None)
            }
            Subject::Resize { new, old } if !old.pod.is_resizing_several() => {
                compare(Consumer::Pod(&new.footprint), Some(Consumer::Pod(&old.footprint)), None)
            }
            &Subject::Count { kind, is_new } => {
                is_new.then(|| compare(Consumer::Counted(kind), None, None));
                let child = kind.api().controller.as_ref().and_then(|controller| controller.child);
                child.into_iter().for_each(|kind| compare(Consumer::Counted(kind), None, child));
            }
            _ if let Some((new, old)) = subject.claim_or_service() => compare(new, old, None),
            _ => {}
        }
        if let Some(candidate @ Candidate { update: None, .. }) = subject.candidate()
            && !scope.quotas.is_empty()
        {
            for (path, claim) in workload_quota::unmade_claims(scope, candidate)? {
                let charges = charges(scope.quotas, Consumer::Claim(claim.charged()), None);
                found.extend(charges.into_iter().find(Charge::is_too_much).map(|charge| {
                    let verdict =
                        if charge.asked > charge.hard { Verdict::Never } else { Verdict::Waits };
                    let violation = Ephemeral { path, volume: claim.metadata.name, charge };
                    Finding {
                        is_of_predicted_claim: true,
                        ..Finding::new(verdict, &EXCEEDED, violation)
                    }
                }));
            }
        }
        Ok(())
    }
}

struct Exceeded<'a> {
    lines: Vec<Charge>,
    subject: &'a Subject<'a>,
    /// The kind that is charged, if it is one that the subject's controller makes.
    child: Option<Kind>,
}

impl Violation for Exceeded<'_> {
    fn path(&self) -> Path {
        let name = self.lines.first().map_or("", |line| &line.resource);
        match (self.subject.pod(), resource_quota::pod_resource(name)) {
            (Some(pod), Some((side, resource))) => Path::of_largest(pod, side, resource),
            _ if name.ends_with(".storage") => Path::new("/spec/resources/requests/storage"),
            _ => Path::new("/kind"),
        }
    }

    fn reason(&self, _: &Context) -> String {
        let (lines, whose) = (&self.lines, self.child.map(|child| format!("its {child} ")));
        format!(
            "{}exceeded quota: {}, requested: {}, used: {}, limited: {}.",
            whose.unwrap_or_default(),
            quota_words::name(lines),
            listed(lines, |line| line.asked),
            listed(lines, |line| line.used),
            listed(lines, |line| line.hard)
        )
    }

    /// Controllers retry on `exceeded quota`, so only a refusal that waiting can cure says that.
    fn reason_beside_other_refusals(&self, cx: &Context) -> String {
        self.reason(cx).replacen("exceeded quota", "over quota", 1)
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let can_shrink = |line @ Charge { resource, .. }: &Charge| {
            let is_amount =
                resource_quota::pod_resource(resource).is_some() || resource.ends_with(".storage");
            is_amount && line.left().is_positive()
        };
        let (lines, raise) = (&self.lines, raise(&self.lines));
        match self.subject.candidate().and_then(|it| quota_words::trim(lines, it.pod)) {
            Some(trimmed) => Fix::cluster_first(format!("{raise}."), trimmed),
            None if lines.iter().all(can_shrink) => Fix::one(
                format!("{raise}, or ask for {} or less.", amounts(lines, Charge::left)),
                [],
            ),
            None => Fix::one(format!("{raise}."), []),
        }
    }

    fn quota_lines(&mut self) -> Option<&mut Vec<Charge>> {
        Some(&mut self.lines)
    }
}

/// The pod would be admitted, and then wait for a claim that the quota refuses.
struct Ephemeral {
    path: Path,
    volume: Text,
    charge: Charge,
}

impl Violation for Ephemeral {
    fn path(&self) -> Path {
        self.path.clone()
    }

    fn reason(&self, _: &Context) -> String {
        let Charge { quota, resource, asked, hard, .. } = &self.charge;
        format!(
            "ephemeral volume {} exceeded quota: {quota}: its claim needs {resource}={asked}, and {} of {hard} is left.",
            self.volume,
            self.charge.left()
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one(format!("{}.", raise(std::slice::from_ref(&self.charge))), [])
    }
}
