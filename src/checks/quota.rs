//! ResourceQuota for one object, as the built-in plugin applies it. That plugin keeps the ledger.

use smol_str::format_smolstr;

use super::prelude::*;
use crate::kinds::resource_quota::{self, Consumer, ResourceQuota};

const EXCEEDED: Rule =
    Setting::Quota.rule("quota-exceeded", "One object asks for more than a quota has left");

pub struct Quotas;

impl Check for Quotas {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&EXCEEDED]
    }

    fn reads(&self) -> Kinds {
        Kind::ResourceQuota.into()
    }

    fn run<'a>(
        &self,
        scope: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let is_only_cause = !found.iter().any(Finding::is_never);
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
                    Finding::new(verdict, Exceeded { charge, subject, child, is_only_cause })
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
            Subject::Claim { new, old } => compare(
                Consumer::Claim(new.charged()),
                old.map(|old| Consumer::Claim(old.charged())),
                None,
            ),
            Subject::Service { new, old } => {
                compare(Consumer::Service(new), old.map(Consumer::Service), None)
            }
            &Subject::Count { kind, is_new } => {
                is_new.then(|| compare(Consumer::Counted(kind), None, None));
                let child = kind.api().controller.as_ref().and_then(|controller| controller.child);
                child.into_iter().for_each(|kind| compare(Consumer::Counted(kind), None, child));
            }
            Subject::Pod(_)
            | Subject::Resize { .. }
            | Subject::Binding { .. }
            | Subject::Autoscaler { .. }
            | Subject::Eviction(_)
            | Subject::Drain(_) => {}
        }
        Ok(())
    }
}

/// One line of one quota, with what an object asks of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    pub quota: Text,
    pub resource: Text,
    pub used: Quantity,
    pub asked: Quantity,
    pub hard: Quantity,
}

impl Charge {
    pub fn left(&self) -> Quantity {
        (self.hard - self.used).max(Quantity::ZERO)
    }

    pub fn is_too_much(&self) -> bool {
        self.asked > self.left()
    }

    /// The fix for a single pod that is only just too large.
    pub fn trim(&self, pod: &PodInfo) -> Option<Vec<Fix>> {
        let (side, resource) = resource_quota::pod_resource(&self.resource)?;
        let edits = super::edits::trim(pod, side, resource, self.asked - self.left())?;
        Some(Fix::one(format!("Or ask for {}.", self.left()), edits))
    }

    pub fn problem(&self) -> Text {
        format_smolstr!("{} {}", self.quota, self.resource)
    }
}

/// What `new` adds to each quota line. An update pays only for what it adds to `old`.
pub fn charges(quotas: &[&ResourceQuota], new: Consumer, old: Option<Consumer>) -> Vec<Charge> {
    let mut charges = Vec::new();
    for quota in quotas.iter().filter(|quota| quota.covers(new)) {
        let old = old.filter(|old| quota.covers(*old));
        for (resource, hard) in quota.settled_limits() {
            let asked =
                new.charge(resource) - old.map_or(Quantity::ZERO, |old| old.charge(resource));
            if asked.is_positive() {
                let (used, quota) =
                    (quota.status.used.amount(resource), quota.metadata.name.clone());
                charges.push(Charge { quota, resource: resource.clone(), used, asked, hard });
            }
        }
    }
    charges
}

struct Exceeded<'a> {
    charge: Charge,
    subject: &'a Subject<'a>,
    /// The kind that is charged, if it is one that the subject's controller makes.
    child: Option<Kind>,
    is_only_cause: bool,
}

impl Violation for Exceeded<'_> {
    fn rule(&self) -> &'static Rule {
        &EXCEEDED
    }

    fn path(&self) -> Path {
        match (self.subject.pod(), resource_quota::pod_resource(&self.charge.resource)) {
            (Some(pod), Some((side, resource))) => Path::of_largest(pod, side, resource),
            _ if self.charge.resource.ends_with(".storage") => {
                Path::new("/spec/resources/requests/storage")
            }
            _ => Path::new("/kind"),
        }
    }

    fn reason(&self, _: &Context) -> String {
        let Charge { quota, resource, used, asked, hard } = &self.charge;
        let whose = self.child.map(|child| format!("its {child} ")).unwrap_or_default();
        // Controllers retry on `exceeded quota`, so only a refusal that waiting can cure says that.
        let start = if self.is_only_cause { "exceeded" } else { "over" };
        format!(
            "{whose}{start} quota: {quota}, requested: {resource}={asked}, used: {resource}={used}, \
             limited: {resource}={hard}."
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let Charge { resource, used, asked, .. } = &self.charge;
        let is_amount =
            resource_quota::pod_resource(resource).is_some() || resource.ends_with(".storage");
        if let Some(Candidate { pod, .. }) = self.subject.candidate()
            && let Some(trimmed) = self.charge.trim(pod)
        {
            return Fix::cluster_first(format!("Raise the quota to {}.", *used + *asked), trimmed);
        }
        match (self.charge.left(), *used + *asked) {
            (left, enough) if is_amount && left.is_positive() => {
                Fix::one(format!("Raise the quota to {enough}, or ask for {left} or less."), [])
            }
            (_, enough) => Fix::one(format!("Raise the quota to {enough}."), []),
        }
    }
}
