//! Which checks apply to the replicas of one predicted pod.

use super::Case;
use super::objects::for_daemon;
use super::update::Update;
use crate::checks::placement::eligibility::Eligible;
use crate::checks::rollout::Rollout;
use crate::checks::{
    Budgeted, Check, Finding, PodInfo, Verdict, disruption, limit_range, placement, replicas,
    workload_quota,
};
use crate::kinds::Kind;

impl Case<'_> {
    pub(super) fn fleet_findings<'p>(
        &'p self,
        update: &'p Update,
        pod: &'p PodInfo,
    ) -> Budgeted<Vec<Finding<'p>>> {
        let (cx, fleet, quotas) = (self.cx, update.fleet(pod), self.around.quotas);
        let mut found = self.policy_findings(pod);
        for claim in workload_quota::unmade_claims(cx, fleet)? {
            limit_range::check_claim(claim, self.around.ranges, &mut found);
        }
        let mut placed: Vec<Finding> = self.missing_class(pod.spec()).into_iter().collect();
        let is_placed = placed.is_empty() && !update.new.is_suspended();
        let eligible = if is_placed {
            placement::check(cx, pod, fleet.replicas().max(1), &mut placed)?
        } else {
            None
        };

        if update.kind == Kind::DaemonSet {
            let nodes = eligible.map_or(1, |eligible| eligible.nodes.len() as u64);
            workload_quota::check(cx, fleet, quotas, nodes, &mut found)?;
            if placed.iter().any(Finding::is_never) {
                found
                    .iter_mut()
                    .for_each(|finding| finding.waiver = Some("the DaemonSet suits no node"));
            }
            found.extend(placed.into_iter().map(for_daemon));
            return Ok(found);
        }
        found.extend(placed);

        let mut together = Vec::new();
        workload_quota::check(cx, fleet, quotas, fleet.replicas(), &mut together)?;
        let rollout = self.rollout(update, pod, eligible.as_ref())?;
        together.extend(
            eligible.map(|eligible| replicas::check(cx, fleet, eligible)).transpose()?.flatten(),
        );
        found.extend(together.into_iter().map(|finding| for_update(update, finding)));
        // That the replicas cannot fit is the reason, and that their rollout would hang follows.
        if !found.iter().any(|finding| self.refuses(finding)) {
            found.extend(rollout);
        }
        if !matches!(update.kind, Kind::Job | Kind::CronJob) {
            disruption::advise(cx, fleet, &mut found)?;
        }
        Ok(found)
    }

    fn rollout<'p>(
        &'p self,
        update: &'p Update,
        pod: &'p PodInfo,
        eligible: Option<&Eligible<'p>>,
    ) -> Budgeted<Option<Finding<'p>>> {
        let applies = update.kind == Kind::Deployment && !pod.pod.metadata.skips_placement();
        let Some(bounds) = update.new.rolling_bounds(update.replicas()).filter(|_| applies) else {
            return Ok(None);
        };
        let rollout = Rollout {
            cx: self.cx,
            fleet: update.fleet(pod),
            eligible,
            quotas: self.around.quotas,
            bounds,
        };
        // The controller scales the old pods first, and who then gets the last place is a race.
        let old = update.old.filter(|old| old.replicas(update.kind) == update.replicas());
        match old.filter(|_| update.replaces_pods() && !update.new.is_paused()) {
            None => rollout.foresee(),
            Some(_) if update.kept.placed() > 0 => Ok(None),
            Some(old) => rollout.check(update.starts_from_rest(self.cx, old, pod)),
        }
    }
}

/// Adjusts a finding on all the replicas together to how this workload replaces its pods.
fn for_update<'p>(update: &Update, mut finding: Finding<'p>) -> Finding<'p> {
    if finding.check == Check::BlockedByPods {
        finding.waiver = Some("only pods are refused for that");
    }
    if !finding.is_never() || !update.replaces_pods() {
        return finding;
    }
    // Pods that keep their old template may be smaller, or stand where this one cannot.
    if update.new.updates_only_some_pods() {
        return finding.with_verdict(Verdict::Waits);
    }
    // The fix makes the replicas fit exactly, and that leaves their rollout no room.
    let bounds =
        update.new.rolling_bounds(update.replicas()).filter(|_| update.kind == Kind::Deployment);
    if bounds
        .is_some_and(|bounds| bounds.surge > 0 && bounds.max_unavailable.rounded_down(1) == Some(0))
    {
        return finding.reworded(|why| {
            format!("{} (with maxUnavailable: 1, for the rollout).", why.trim_end_matches('.'))
        });
    }
    finding
}
