//! A DaemonSet that surges needs its host port twice on each node.

use super::prelude::*;
use super::replicas::reason;

pub const SURGE: Rule = Setting::Rollout
    .rule("daemon-set-surge", "A DaemonSet's rollout surges onto its own host port");

pub struct DaemonSurge;

impl Check for DaemonSurge {
    const RULES: &[&Rule] = &[&SURGE];
    const READS: Kinds = enum_set!(Kind::Pod);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let cx = scope.cx;
        if let Some(Candidate { pod, update: Some(update), route, .. }) = subject.candidate()
            && update.kind == Kind::DaemonSet
            && route.eligible().is_some()
            && update.new.surges_on_each_node()
            && pod.spec().host_ports().next().is_some()
        {
            let mut taken =
                update.outdated.whole_groups(cx).flat_map(|it| &it.shape.traits.host_ports);
            let hangs = update.replaces_pods()
                && taken.any(|taken| pod.spec().host_ports().any(|port| port.clashes_with(taken)));
            let verdict = if hangs { Verdict::Waits } else { Verdict::Fits };
            found.push(Finding::new(verdict, &SURGE, Surge { pod, hangs }));
        }
        Ok(())
    }
}

struct Surge<'a> {
    pod: &'a PodInfo,
    hangs: bool,
}

impl Violation for Surge<'_> {
    fn path(&self) -> Path {
        Path::new("/spec/updateStrategy/rollingUpdate/maxSurge")
    }

    fn reason(&self, _: &Context) -> String {
        format!(
            "{} hang: with maxSurge, a new pod must start beside the old one, which holds hostPort {}.",
            if self.hangs { "this rollout would" } else { "the next rollout will" },
            reason::ports(self.pod)
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let unavailable = Path::new("/spec/updateStrategy/rollingUpdate/maxUnavailable");
        Fix::one("Set maxSurge: 0 and maxUnavailable: 1.", [self.path().set(0), unavailable.set(1)])
    }
}
