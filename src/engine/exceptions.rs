//! The operator's exceptions, which turn a denial into a warning until their date.

use super::{Change, Decision, Engine, Request};
use crate::checks;
use crate::checks::prelude::*;
use crate::config::Exception;
use crate::model::near_miss::closest;

/// The other rules say what Kubernetes refuses by itself, so a warning would only hide the cause.
fn can_be_waived(rule: &Rule) -> bool {
    matches!(
        rule.setting,
        Setting::Placement | Setting::Replicas | Setting::Rollout | Setting::BlockedByPods
    )
}

/// The field by which an exception could never apply, and why.
pub fn check_exception(exception: &Exception) -> Result<(), (&'static str, String)> {
    exception.kind.as_deref().map_or(Ok(()), check_kind).map_err(|why| ("kind", why))?;
    exception.rule.as_deref().map_or(Ok(()), check_rule).map_err(|why| ("rule", why))
}

/// Any kind may own pods, so only what looks like a slip is refused.
fn check_kind(name: &str) -> Result<(), String> {
    let known = || Kind::ALL.iter().map(|kind| kind.name());
    match closest(name, known().filter(|kind| name.get(..3) == kind.get(..3))) {
        _ if known().any(|kind| kind.eq_ignore_ascii_case(name)) => Ok(()),
        Some(meant) => Err(format!("there is no kind {name:?}. Did you mean {meant}?")),
        None if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric()) => Ok(()),
        None => Err(format!("{name:?} is not a kind, such as Deployment")),
    }
}

fn check_rule(name: &str) -> Result<(), String> {
    let rules = || checks::ALL.iter().flat_map(|check| check.rules);
    match rules().find(|rule| rule.name == name) {
        Some(rule) if can_be_waived(rule) => Ok(()),
        Some(_) => Err(format!("{name} cannot be waived: Kubernetes itself refuses that")),
        None => Err(match closest(name, rules().map(|rule| rule.name)) {
            Some(meant) => format!("there is no rule {name:?}. Did you mean {meant}?"),
            None => format!("there is no rule {name:?}. Each finding names its own in -o json"),
        }),
    }
}

impl Engine<'_> {
    pub(super) fn apply_exceptions(&self, request: &Request, decision: &mut Decision) {
        let all = self.config.exceptions.iter();
        let mut own: Vec<&Exception> = all.filter(|it| it.namespace == request.namespace).collect();
        if own.is_empty() || !(decision.is_denied() || decision.would_deny()) {
            return;
        }
        let names = self.names(request);
        own.retain(|it| {
            let is_kind =
                |kind: &Text| it.kind.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(kind));
            names.iter().any(|(kind, name)| *name == it.name && is_kind(kind))
        });
        own.sort_by_key(|it| it.has_expired(self.now));

        let was_denied = decision.is_denied();
        let refusals = decision.diagnostics.iter_mut().filter(|it| it.denies || it.would_deny);
        for refusal in refusals.filter(|it| can_be_waived(it.rule)) {
            let covers =
                |it: &&&Exception| it.rule.as_ref().is_none_or(|rule| rule == refusal.rule.name);
            let Some(exception @ Exception { until, reason, .. }) = own.iter().find(covers) else {
                continue;
            };
            if exception.has_expired(self.now) {
                refusal.reason +=
                    &format!(" Its exception has expired: it held until {}.", until.written);
            } else {
                refusal.admitted_because =
                    Some(format!("of an exception until {}: {reason}", until.written));
                (refusal.denies, refusal.would_deny) = (false, false);
                refusal.remarks.retain(|remark| !super::conclude::WAYS_TO_SKIP.contains(remark));
            }
        }
        if was_denied && !decision.is_denied() {
            decision.needs_fresh = Kinds::empty();
        }
    }

    /// The kind and name of the object, and of each workload that it belongs to.
    fn names(&self, Request { namespace, change, .. }: &Request) -> Vec<(Text, Text)> {
        let named = |kind: Kind, name: &Text| (Text::new_static(kind.name()), name.clone());
        let controller =
            |of: &ObjectMeta| of.controller().map(|it| (it.kind.clone(), it.name.clone()));
        let (own, metadata) = match change {
            Change::Pod(pod)
            | Change::PodManifest(pod)
            | Change::Eviction(pod)
            | Change::Resize { new: pod, .. } => {
                (named(Kind::Pod, pod.metadata.shown_name()), Some(&pod.metadata))
            }
            Change::Workload { kind, new, .. } => {
                let kind = new.custom.as_ref().map_or(kind.name().into(), |it| it.kind.clone());
                ((kind, new.metadata.shown_name().clone()), Some(&new.metadata))
            }
            Change::Scale { kind, name, .. } => (named(*kind, name), None),
            Change::Binding(binding) => (named(Kind::Pod, &binding.metadata.name), None),
            _ => return Vec::new(),
        };
        let stored = || self.cluster.pods().find(namespace, &own.1)?.shape.owner.clone();
        let owner = metadata.map_or_else(stored, Owner::of);

        let mut names = vec![own];
        names.extend(metadata.and_then(controller));
        if let Some(Owner { kind, name }) = owner {
            names.push(named(kind, &name));
            let workload = self.cluster.workload(kind, namespace, &name);
            names.extend(workload.and_then(|workload| controller(&workload.metadata)));
            // Jobs are not watched. A CronJob names its own after the minute at which they are due.
            let is_minute = |(_, end): &(&str, &str)| end.len() == 8 && end.parse::<u32>().is_ok();
            let schedule = name.rsplit_once('-').filter(is_minute).filter(|_| kind == Kind::Job);
            names.extend(schedule.map(|(name, _)| named(Kind::CronJob, &name.into())));
        }
        names
    }
}
