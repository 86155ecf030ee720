//! Placement that podfit cannot judge.

use super::prelude::*;

const UNKNOWN_FIELD: Rule =
    Setting::Placement.rule("unknown-field", "A placement field has a value of a newer Kubernetes");
const NO_NODES: Rule = Setting::Placement.rule("no-nodes", "The cluster has no nodes");

pub const LEFT_ALONE: Rule = Setting::Placement.rule(
    "placement-not-judged",
    "Why podfit leaves the pod's placement alone. It is not sent as a warning",
);

pub struct NotJudged;

impl Check for NotJudged {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&UNKNOWN_FIELD, &NO_NODES, &LEFT_ALONE]
    }

    fn reads(&self) -> Kinds {
        Kind::Node.into()
    }

    fn run<'a>(
        &self,
        scope: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let Some(Candidate { pod, route, update, .. }) = subject.candidate() else { return Ok(()) };
        let field = match route {
            Route::NotJudged => {
                let why = why_left_alone(scope.cx, pod, *update);
                found.extend(why.map(|why| Finding::new(Verdict::Unknown, LeftAlone { pod, why })));
                return Ok(());
            }
            Route::UnknownField(field) => Some(*field),
            Route::Scheduled(eligible)
                if eligible.is_empty() && scope.cx.cluster.nodes().all().is_empty() =>
            {
                None
            }
            _ => return Ok(()),
        };
        found.push(Finding::new(Verdict::Unknown, Unjudged { pod, field }));
        Ok(())
    }
}

fn why_left_alone(cx: &Context, pod: &PodInfo, update: Option<&Update>) -> Option<&'static str> {
    let (metadata, spec) = (&pod.pod.metadata, pod.spec());
    let is_queued = metadata.is_queued_by_kueue()
        || update.is_some_and(|it| it.new.metadata.is_queued_by_kueue());
    let reasons = [
        (metadata.skips_placement(), "it is annotated podfit.io/placement: skip"),
        (is_queued, "Kueue will choose its nodes"),
        (update.is_some_and(|it| it.new.is_suspended()), "it is suspended"),
        (!spec.scheduling_gates.is_empty(), "it has a scheduling gate"),
        (
            !cx.config.scheduler_names.iter().any(|name| name == spec.scheduler()),
            "its scheduler is not among schedulerNames",
        ),
    ];
    reasons.into_iter().find_map(|(holds, why)| holds.then_some(why))
}

struct LeftAlone<'a> {
    pod: &'a PodInfo,
    why: &'static str,
}

impl Violation for LeftAlone<'_> {
    fn rule(&self) -> &'static Rule {
        &LEFT_ALONE
    }

    fn path(&self) -> Path {
        Path::in_spec(self.pod, "")
    }

    fn reason(&self, _: &Context) -> String {
        format!("placement was not judged: {}.", self.why)
    }
}

struct Unjudged<'a> {
    pod: &'a PodInfo,
    field: Option<&'static str>,
}

impl Violation for Unjudged<'_> {
    fn rule(&self) -> &'static Rule {
        if self.field.is_some() { &UNKNOWN_FIELD } else { &NO_NODES }
    }

    fn path(&self) -> Path {
        Path::in_spec(self.pod, "")
    }

    fn reason(&self, _: &Context) -> String {
        match self.field {
            Some(field) => {
                format!("placement was not checked: the pod has {field} that podfit does not know.")
            }
            None => "placement was not checked: the cluster has no nodes.".into(),
        }
    }
}
