//! GKE admits a pod of a critical priority class only where a quota has that scope.

use super::prelude::*;
use crate::kinds::resource_quota::GKE_CRITICAL_PODS;

const NEEDS_QUOTA: Rule = Setting::Quota.rule(
    "critical-priority-needs-quota",
    "GKE refuses a critical priority class without a quota for it",
);

pub struct CriticalPriority;

impl Check for CriticalPriority {
    const RULES: &[&Rule] = &[&NEEDS_QUOTA];
    const READS: Kinds = enum_set!(Kind::ResourceQuota);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(&Candidate { pod, is_admitted: false, .. }) = subject.candidate() else {
            return Ok(());
        };
        let has_its_scope = |quota: &&ResourceQuota| {
            quota
                .spec
                .scope_selector
                .match_expressions
                .iter()
                .any(|scope| scope.scope_name == "PriorityClass")
                && quota.covers(Consumer::Pod(&pod.footprint))
        };
        if matches!(
            &*pod.spec().priority_class_name,
            "system-node-critical" | "system-cluster-critical"
        ) && scope.cx.cluster.get::<ResourceQuota>("kube-system", GKE_CRITICAL_PODS).is_some()
            && !scope.quotas.iter().any(has_its_scope)
        {
            found
                .push(Finding::waits(&NEEDS_QUOTA, Uncovered(pod)).confirming(Kind::ResourceQuota));
        }
        Ok(())
    }
}

struct Uncovered<'a>(&'a PodInfo);

impl Violation for Uncovered<'_> {
    fn path(&self) -> Path {
        Path::in_spec(self.0, "/priorityClassName")
    }

    fn reason(&self, _: &Context) -> String {
        let class = &self.0.spec().priority_class_name;
        format!(
            "no pod can be created: this cluster admits {class} only in a namespace that has a quota for it."
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let class = &self.0.spec().priority_class_name;
        Fix::one(
            format!(
                "Add a ResourceQuota on pods with the scopeSelector PriorityClass In [{class}]."
            ),
            [],
        )
    }
}
