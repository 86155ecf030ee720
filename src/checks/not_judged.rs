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
    const RULES: &[&Rule] = &[&UNKNOWN_FIELD, &NO_NODES, &LEFT_ALONE];
    const READS: Kinds = enum_set!(Kind::Node);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(Candidate { pod, route, update, .. }) = subject.candidate() else { return Ok(()) };
        let (rule, reason) = match route {
            Route::NotJudged if let Some(why) = why_left_alone(scope.cx, pod, *update) => {
                (&LEFT_ALONE, Why::LeftAlone(why))
            }
            Route::UnknownField(field) => (&UNKNOWN_FIELD, Why::UnknownField(field)),
            Route::Scheduled(eligible)
                if eligible.is_empty() && scope.cx.cluster.nodes().all().is_empty() =>
            {
                (&NO_NODES, Why::NoNodes)
            }
            _ => return Ok(()),
        };
        found.push(Finding::new(Verdict::Unknown, rule, Unjudged(pod, reason)));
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
        (spec.is_in_a_group(), "it is scheduled together with its group"),
        (
            !cx.config.scheduler_names.iter().any(|name| name == spec.scheduler()),
            "its scheduler is not among schedulerNames",
        ),
    ];
    reasons.into_iter().find_map(|(holds, why)| holds.then_some(why))
}

enum Why {
    LeftAlone(&'static str),
    UnknownField(&'static str),
    NoNodes,
}

struct Unjudged<'a>(&'a PodInfo, Why);

impl Violation for Unjudged<'_> {
    fn path(&self) -> Path {
        Path::in_spec(self.0, "")
    }

    fn reason(&self, _: &Context) -> String {
        match self.1 {
            Why::LeftAlone(why) => format!("placement was not judged: {why}."),
            Why::UnknownField(field) => {
                format!("placement was not checked: the pod has {field} that podfit does not know.")
            }
            Why::NoNodes => "placement was not checked: the cluster has no nodes.".into(),
        }
    }
}
