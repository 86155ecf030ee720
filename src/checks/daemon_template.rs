//! The DaemonSet controller picks nodes by the template, before admission adds anything to a pod.

use super::no_node::funnel;
use super::prelude::*;
use super::{edits, plan};
use crate::kinds::daemon_set;

const TOO_LATE: Rule = Setting::Placement.rule(
    "daemon-rule-comes-late",
    "A DaemonSet's pods get a selector or toleration only after their nodes are picked",
);

pub struct DaemonTemplate;

impl Check for DaemonTemplate {
    const RULES: &[&Rule] = &[&TOO_LATE];
    const READS: Kinds = enum_set!(Kind::Node | Kind::RuntimeClass);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some((candidate, update)) = subject.workload().filter(|it| it.0.is_daemon()) else {
            return Ok(());
        };
        let Some(eligible) = candidate.route.eligible() else { return Ok(()) };
        let (cx, pod, written) = (scope.cx, candidate.pod, &update.set.template.spec);
        let as_written = cx.keep(pod.edited(cx.config, |spec| {
            spec.node_selector = written.node_selector.clone();
            spec.tolerations = written
                .tolerations
                .iter()
                .cloned()
                .chain(daemon_set::tolerations(written))
                .collect();
        }));
        let (picked, meant) =
            (plan::daemon_nodes(&Eligible::of(cx, as_written)?), plan::daemon_nodes(eligible));
        let astray = picked.clone() - &meant;
        if !astray.is_empty() || (picked.is_empty() && !meant.is_empty()) {
            let missed = meant - &picked;
            found.push(Finding::waits(&TOO_LATE, TooLate { pod, as_written, astray, missed }));
        }
        Ok(())
    }
}

struct TooLate<'a> {
    pod: &'a PodInfo,
    as_written: &'a PodInfo,
    /// The nodes that get a pod which cannot run there, and those that get none.
    astray: NodeSet,
    missed: NodeSet,
}

impl TooLate<'_> {
    /// What the template lacks, in words and as an edit.
    fn lacking(&self, cx: &Context) -> Vec<(String, Edit)> {
        let selector = self.pod.spec().node_selector.iter();
        let added = selector.filter(|(key, _)| !self.as_written.spec().node_selector.contains(key));
        let labels = added.map(|(key, value)| {
            let path = Path::in_spec(self.pod, "/nodeSelector").join(key);
            (format!("the nodeSelector {key}={value}"), path.set(value))
        });
        let taints = funnel::untolerated(cx, self.as_written, &self.missed).into_iter();
        let tolerations = taints
            .map(|taint| (format!("a toleration of {taint}"), edits::tolerate(self.pod, taint)));
        labels.chain(tolerations).collect()
    }
}

impl Violation for TooLate<'_> {
    fn path(&self) -> Path {
        Path::in_spec(
            self.pod,
            if self.astray.is_empty() { "/tolerations" } else { "/nodeSelector" },
        )
    }

    fn reason(&self, cx: &Context) -> String {
        let outcomes = [(&self.astray, "a pod that stays Pending"), (&self.missed, "no pod")];
        let outcomes = outcomes.iter().filter(|it| !it.0.is_empty());
        let outcomes = outcomes
            .map(|(nodes, what)| format!("{} would get {what}", counted(nodes.len(), "node")));
        format!(
            "{}: the controller picks nodes by the template, and only admission adds {}.",
            Few::of(outcomes).joined_by(", and "),
            Few::of(self.lacking(cx).into_iter().map(|it| it.0)).joined_by(" and ")
        )
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        Safety::Addition
            .fix("Write that into the template.", self.lacking(cx).into_iter().map(|it| it.1))
    }
}
