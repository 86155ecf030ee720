//! The pods that would have to make way.

use super::PREEMPTS;
use crate::checks::forecast::Warning;
use crate::checks::plan::Outcome;
use crate::checks::prelude::*;

pub fn of<'a>(
    scope: &'a Scope,
    candidate: &'a Candidate,
    end: &Outcome,
    sampled_from: Option<usize>,
) -> Option<Warning<'a>> {
    let (pod, victims, lost) = (candidate.pod, end.victims.clone(), end.lost_victims);
    (!victims.is_empty())
        .then(|| Warning::waits(&PREEMPTS, Preempts { scope, pod, victims, lost, sampled_from }))
}

struct Preempts<'a> {
    scope: &'a Scope<'a>,
    pod: &'a PodInfo,
    victims: Vec<BoundPod>,
    lost: usize,
    /// On so many nodes, of which only a few were played.
    sampled_from: Option<usize>,
}

impl Violation for Preempts<'_> {
    fn path(&self) -> Path {
        Path::in_spec(self.pod, "/priorityClassName")
    }

    fn reason(&self, cx: &Context) -> String {
        let may_name = |pod: &&BoundPod| {
            self.scope.may_name_other_namespaces || pod.shape.namespace == *self.pod.namespace()
        };
        let (named, others): (Vec<_>, Vec<_>) = self.victims.iter().partition(may_name);
        let named =
            cx.cluster.count_by_workload(named).into_iter().map(|(key, pods)| match key.kind {
                Kind::Pod => key.to_string(),
                _ => format!("{pods} of {key}"),
            });
        let others = (!others.is_empty()).then(|| format!("{} in other namespaces", others.len()));
        let (count, whose) = (counted(self.victims.len(), "pod"), Few::of(named.chain(others)));
        if let Some(nodes) = self.sampled_from {
            return format!(
                "would run only by preempting pods of lower priority, on {nodes} nodes or more. Among them: {whose}."
            );
        }
        let fate = match self.lost {
            0 => "All would start again on other nodes".into(),
            lost => format!("{lost} would not start again"),
        };
        format!("would run only by preempting {count} of lower priority: {whose}. {fate}.")
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one("To spare them, add a node first.", [])
    }
}
