//! The API server refuses a pod that names a class or an account which does not exist.

use super::prelude::*;
use crate::model::near_miss::closest;

const CLASS: Rule = Setting::Placement
    .rule("class-missing", "The PriorityClass or RuntimeClass does not exist yet");
const ACCOUNT: Rule =
    Setting::Placement.rule("service-account-missing", "The ServiceAccount does not exist yet");

pub struct MissingObject;

impl Check for MissingObject {
    const RULES: &[&Rule] = &[&CLASS, &ACCOUNT];
    const READS: Kinds = enum_set!(Kind::PriorityClass | Kind::RuntimeClass | Kind::ServiceAccount);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(candidate @ &Candidate { pod, missing_class, is_admitted: false, .. }) =
            subject.candidate()
        else {
            return Ok(());
        };
        if let Some((kind, name)) = missing_class {
            // Without its class, the template can place no replica at all.
            let finding = Finding::waits(&CLASS, Missing { pod, kind, name }).confirming(kind);
            found.push(finding.about(SHORTFALL, candidate.replicas() as f64));
        }
        let (cluster, kind) = (scope.cx.cluster, Kind::ServiceAccount);
        if let Some(name) = pod.spec().named_account()
            && !cluster.unlisted().contains(kind)
            && !cluster.holds(&Key::new(kind, pod.namespace(), name))
        {
            found.push(Finding::waits(&ACCOUNT, Missing { pod, kind, name }).confirming(kind));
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
    fn path(&self) -> Path {
        let field = match self.kind {
            Kind::RuntimeClass => "/runtimeClassName",
            Kind::PriorityClass => "/priorityClassName",
            _ if self.pod.spec().service_account_name.is_empty() => "/serviceAccount",
            _ => "/serviceAccountName",
        };
        Path::in_spec(self.pod, field)
    }

    fn reason(&self, _: &Context) -> String {
        format!("no pod can be created until the {} {} exists.", self.kind, self.name)
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        let Key { namespace, .. } = Key::new(self.kind, self.pod.namespace(), "");
        let meant = closest(self.name, cx.cluster.names(self.kind, &namespace).take(256));
        let meant = meant
            .map(|meant| Fix::one(format!("Or did you mean {meant}?"), [self.path().set(meant)]));
        Fix::cluster_first("Create it.", meant.unwrap_or_default())
    }
}
