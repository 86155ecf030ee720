//! An autoscaler's utilization target is a share of a request, and does nothing without one.

use super::prelude::*;
use crate::kinds::horizontal_pod_autoscaler::Utilization;

const NO_REQUEST: Rule = Setting::Replicas.rule(
    "autoscaler-without-request",
    "A container lacks the request that its autoscaler's utilization target divides by",
);

pub struct UtilizationTargets;

impl Check for UtilizationTargets {
    const RULES: &[&Rule] = &[&NO_REQUEST];
    const READS: Kinds = enum_set!(Kind::HorizontalPodAutoscaler | Kind::ScaledObject);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some((candidate, update, applied)) = subject.scaled() else { return Ok(()) };
        let Some(autoscaler) = applied.or(update.autoscaler).filter(|it| !it.is_paused()) else {
            return Ok(());
        };
        let spec = without_podfit(scope, update);
        for target in autoscaler.utilization.iter().filter(|target| !target.is_implied) {
            let containers: Vec<Text> =
                target.containers_without_request(&spec).map(|it| it.name.clone()).collect();
            if !containers.is_empty() && !is_demanded(scope, candidate, target, &containers)? {
                let (pod, is_applied) = (candidate.pod, applied.is_some());
                let asleep = Asleep { pod, autoscaler, is_applied, target, containers };
                found.push(Finding::advice(&NO_REQUEST, asleep));
            }
        }
        Ok(())
    }
}

/// The template with the requests that Kubernetes itself fills in.
fn without_podfit(scope: &Scope, update: &Update) -> PodSpec {
    let mut spec = update.set.template.spec.clone();
    spec.apply_api_defaults();
    scope.ranges.iter().for_each(|range| range.default_containers(&mut spec));
    spec
}

/// Whether a quota or LimitRange refuses the pod without the request. Then podfit adds it after all.
fn is_demanded(
    scope: &Scope,
    candidate: &Candidate,
    target: &Utilization,
    containers: &[Text],
) -> Budgeted<bool> {
    let pod = &candidate.pod.edited(scope.cx.config, |spec| {
        let lacking = spec.all_containers_mut().filter(|it| containers.contains(&it.name));
        for resources in lacking.filter_map(|container| container.resources.as_mut()) {
            resources.requests.retain(|name, _| *name != target.resource);
            resources.limits.retain(|name, _| *name != target.resource);
        }
    });
    let subject = Subject::Pod(Candidate { pod, route: Route::NotJudged, ..candidate.clone() });
    Ok(!super::run(super::POD_POLICY, scope, &subject)?.is_empty())
}

struct Asleep<'a> {
    pod: &'a PodInfo,
    autoscaler: &'a Autoscaler,
    /// Whether the autoscaler is the object that is judged.
    is_applied: bool,
    target: &'a Utilization,
    containers: Vec<Text>,
}

impl Violation for Asleep<'_> {
    fn path(&self) -> Path {
        if self.is_applied {
            return Path::new("/spec/scaleTargetRef");
        }
        let first =
            self.pod.spec().all_containers().position(|it| self.containers.contains(&it.name));
        Path::of_resources(self.pod, first.unwrap_or(0))
            .amount(Side::Requests, &self.target.resource)
    }

    fn reason(&self, _: &Context) -> String {
        let (Autoscaler { kind, name, .. }, resource) = (self.autoscaler, &self.target.resource);
        format!(
            "{kind} {name} cannot scale on {resource}: its target is a share of the request, and \
             no {resource} request is set for: {}.",
            Few::of(self.containers.iter())
        )
    }

    /// There is no edit, since the amount decides how many replicas run.
    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let (target, resource) = (&self.autoscaler.target, &self.target.resource);
        Fix::one(
            format!(
                "Set resources.requests.{resource} in {} {} to what one replica normally uses.",
                target.kind, target.name
            ),
            [],
        )
    }
}
