//! Several pods on one ReadWriteOncePod claim.

use super::prelude::*;
use super::rollout::fix::recreate;
use super::volume_words as words;
use crate::model::volume::AccessModes;
use crate::schedule::filters::volumes::ClaimName;

const SHARED: Rule =
    Setting::Replicas.rule("claim-for-one-pod", "Several replicas share a ReadWriteOncePod claim");

pub struct OnePodClaim;

impl Check for OnePodClaim {
    const RULES: &[&Rule] = &[&SHARED];
    const READS: Kinds = enum_set!(Kind::PersistentVolumeClaim);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some((candidate, update)) = subject.workload() else { return Ok(()) };
        let Route::Scheduled(eligible) = &candidate.route else { return Ok(()) };
        let pods = match update.new.is_indexed() {
            true => update.set.count,
            false if candidate.is_daemon() => eligible.nodes.len() as u64,
            false => update.replicas(),
        };
        if let Some(claim) = claim_of(scope.cx, candidate.pod).filter(|_| pods > 1) {
            // A Job's pods end, and then the next one gets the claim. Indexed ones may wait for each other.
            let may_pass =
                candidate.is_daemon() || matches!(update.kind, Kind::Job | Kind::CronJob);
            let verdict = if may_pass { Verdict::Waits } else { Verdict::Never };
            let finding = Finding::new(verdict, &SHARED, Shared { candidate, update, claim, pods });
            found.push(update.adjust(finding.about(SHORTFALL, (pods - 1) as f64)));
        }
        Ok(())
    }
}

/// The pod's first ReadWriteOncePod claim.
pub fn claim_of<'a>(cx: &Context, pod: &'a PodInfo) -> Option<&'a Text> {
    pod.spec().claim_names().find(|name| {
        let claim = cx.cluster.get::<PersistentVolumeClaim>(pod.namespace(), name);
        claim.is_some_and(|it| it.modes.includes(AccessModes::ONE_POD) && !it.is_being_deleted)
    })
}

struct Shared<'a> {
    candidate: &'a Candidate<'a>,
    update: &'a Update<'a>,
    claim: &'a Text,
    pods: u64,
}

impl Violation for Shared<'_> {
    fn path(&self) -> Path {
        words::path(self.candidate, ClaimName::Named(self.claim))
    }

    fn reason(&self, _: &Context) -> String {
        let Self { claim, pods, .. } = self;
        format!(
            "{pods} pods can never run together: claim {claim} is ReadWriteOncePod, which one pod at a time may use."
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        if self.candidate.is_daemon() {
            return Fix::one("Give each pod an ephemeral volume of its own.", []);
        }
        let recreate = self.update.rolling_bounds().map(|_| recreate());
        let strategy = if recreate.is_some() { " and the Recreate strategy" } else { "" };
        Fix::one(
            format!(
                "Use 1 replica{strategy}, or a StatefulSet's volumeClaimTemplates for a claim each."
            ),
            [self.update.count_path().set(1)].into_iter().chain(recreate),
        )
    }
}
