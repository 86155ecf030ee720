//! The API server refuses a pod that names a class which does not exist.

use super::prelude::*;

const MISSING: Rule = Setting::Placement
    .rule("class-missing", "The PriorityClass or RuntimeClass does not exist yet");

pub struct MissingClass;

impl Check for MissingClass {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&MISSING]
    }

    fn reads(&self) -> Kinds {
        Kinds::of(&[Kind::PriorityClass, Kind::RuntimeClass])
    }

    fn run<'a>(
        &self,
        _: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        if let Some(&Candidate { pod, missing_class: Some((kind, name)), .. }) = subject.candidate()
        {
            // Without its class, the template can place no replica at all.
            let replicas = subject.update().map_or(1, Update::replicas);
            found.push(
                Finding::waits(Missing { pod, kind, name }).about(SHORTFALL, replicas as f64),
            );
        }
        Ok(())
    }
}

struct Missing<'a> {
    pod: &'a PodInfo,
    kind: Kind,
    name: &'a Text,
}

impl Violation for Missing<'_> {
    fn rule(&self) -> &'static Rule {
        &MISSING
    }

    fn path(&self) -> Path {
        Path::in_spec(
            self.pod,
            if self.kind == Kind::RuntimeClass {
                "/runtimeClassName"
            } else {
                "/priorityClassName"
            },
        )
    }

    fn reason(&self, _: &Context) -> String {
        format!("no pod can be created until the {} {} exists.", self.kind, self.name)
    }
}
