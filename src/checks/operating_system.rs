//! The scheduler ignores `spec.os`, and the kubelet of another system refuses the pod or its image.

use super::prelude::*;
use crate::model::label_keys::OS;

const OTHER_OS: Rule = Setting::Placement
    .rule("other-operating-system", "The scheduler may pick a node of another operating system");

pub struct OperatingSystem;

impl Check for OperatingSystem {
    const RULES: &[&Rule] = &[&OTHER_OS];
    const READS: Kinds = enum_set!(Kind::Node);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(candidate @ Candidate { pod, .. }) = subject.candidate() else { return Ok(()) };
        let Some(eligible) = candidate.route.eligible() else { return Ok(()) };
        let running = |os| {
            let nodes = scope.cx.cluster.nodes().with_label(OS, os);
            nodes.map_or(0, |nodes| nodes.count_in(&eligible.nodes))
        };
        let (own, other) = match pod.spec().os.name.as_str() {
            "windows" => ("windows", "linux"),
            _ => ("linux", "windows"),
        };
        let unsuited = running(other);
        // A pod that says nothing, and whose rules leave only Windows nodes, is meant for them.
        if unsuited > 0 && (!pod.spec().os.name.is_empty() || unsuited < eligible.nodes.len()) {
            let verdict = if candidate.needs_a_node() { Verdict::Waits } else { Verdict::Fits };
            let violation = OtherOs { pod, own, other, unsuited, all: eligible.nodes.len() };
            found.push(Finding::new(verdict, &OTHER_OS, violation));
        }
        Ok(())
    }
}

struct OtherOs<'a> {
    pod: &'a PodInfo,
    own: &'static str,
    other: &'static str,
    unsuited: usize,
    all: usize,
}

impl Violation for OtherOs<'_> {
    fn path(&self) -> Path {
        Path::in_spec(
            self.pod,
            if self.pod.spec().os.name.is_empty() { "/nodeSelector" } else { "/os" },
        )
    }

    fn reason(&self, _: &Context) -> String {
        let Self { own, other, unsuited, all, .. } = self;
        let fate = match self.pod.spec().os.name.is_empty() {
            true => "where a Linux image does not start".into(),
            false => format!("whose kubelet refuses os.name {own}"),
        };
        let verb = if unsuited == all { "would" } else { "may" };
        format!("{verb} land on a {other} node ({unsuited} of {all} suitable), {fate}.")
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let own = self.own;
        if self.unsuited == self.all {
            return Fix::one(format!("Add a {own} node that suits it."), []);
        }
        let edit = Path::in_spec(self.pod, "/nodeSelector").join(OS).set(own);
        Safety::Addition.fix(format!("Add the nodeSelector {OS}={own}."), [edit])
    }
}
