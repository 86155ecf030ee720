//! Placement that podfit cannot judge.

use super::prelude::*;

const UNKNOWN_FIELD: Rule =
    Setting::Placement.rule("unknown-field", "A placement field has a value of a newer Kubernetes");
const NO_NODES: Rule = Setting::Placement.rule("no-nodes", "The cluster has no nodes");

pub struct NotJudged;

impl Check for NotJudged {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&UNKNOWN_FIELD, &NO_NODES]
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
        let Some(Candidate { pod, route, .. }) = subject.candidate() else { return Ok(()) };
        let field = match route {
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
