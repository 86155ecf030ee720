//! Single objects: pods, bindings, claims and Services.

use super::{Case, Decision, Explanation, within_reason};
use crate::checks::placement::kubelet::{self, Assigned};
use crate::checks::placement::neighbours::Neighbours;
use crate::checks::placement::{self, today};
use crate::checks::{Budgeted, Check, Finding, PodInfo, Verdict, limit_range, quota, validity};
use crate::cluster::{Key, Owner};
use crate::config::Action;
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::kinds::pod::Binding;
use crate::kinds::resource_quota::Consumer;
use crate::kinds::service::Service;
use crate::kinds::{Kind, Kinds};
use crate::model::pod::{Pod, PodSpec};
use crate::mutate::{Aim, Siblings, predict};

const POLICIES: Kinds = Kinds::of(&[Kind::LimitRange, Kind::ResourceQuota]);
pub(super) const READ_FOR_PODS: Kinds =
    Kinds::of(&[Kind::LimitRange, Kind::ResourceQuota, Kind::Node, Kind::NodePool, Kind::Pod]);

impl Case<'_> {
    pub(super) fn pod(&self, received: &Pod) -> Budgeted<Decision> {
        within_reason(&received.spec)?;
        let mut pod = received.clone();
        pod.metadata.namespace = self.around.namespace.name.clone();
        pod.spec.apply_api_defaults();
        // Behind LimitRanger, a default that is missing has been taken out by another webhook.
        let lacks_defaults = !pod.has_passed_limit_ranger()
            && self.around.ranges.iter().any(|range| range.has_defaults_for(&pod.spec));
        let outcomes = if lacks_defaults {
            let specs = predict::with_limit_range_defaults(self.cx, self.around.ranges, &pod.spec)?;
            specs
                .into_iter()
                .map(|spec| PodInfo::new(self.cx, Pod { spec, ..pod.clone() }))
                .collect()
        } else {
            vec![PodInfo::new(self.cx, pod)]
        };
        self.conclude_pod(received, &outcomes, None)
    }

    pub(super) fn pod_manifest(&self, written: &Pod) -> Budgeted<Decision> {
        within_reason(&written.spec)?;
        let siblings = Siblings::of(self.cx, &self.around.namespace.name, written);
        let outcomes =
            predict::outcomes(self.cx, &self.around, written, &siblings, Aim::MostToday)?;
        self.conclude_pod(written, &outcomes, self.missing_class(&written.spec))
    }

    fn conclude_pod(
        &self,
        sent: &Pod,
        outcomes: &[PodInfo],
        missing_class: Option<Finding>,
    ) -> Budgeted<Decision> {
        let unpaid = if self.audit { &[] } else { self.around.quotas };
        let (pod, mut found) = self.best_of(outcomes, |pod| {
            let mut found = self.policy_findings(pod);
            quota::check(unpaid, Consumer::Pod(&pod.footprint), None, &mut found);
            if missing_class.is_none() && self.judges_placement() {
                found.extend(self.placement_findings(pod)?);
            }
            Ok(found)
        })?;
        found.extend(missing_class);
        let mut decision = self.conclude(found, READ_FOR_PODS);
        decision.explanation = pod.filter(|_| self.explain).map(|pod| {
            let charges = quota::charges(unpaid, Consumer::Pod(&pod.footprint), None);
            self.explain_pod(
                sent,
                &Siblings::of(self.cx, pod.namespace(), sent),
                pod,
                Neighbours::ALL,
                charges,
            )
        });
        Ok(decision)
    }

    fn judges_placement(&self) -> bool {
        let checks = &self.cx.config.checks;
        checks.placement != Action::Off || checks.blocked_by_pods == Action::Deny
    }

    /// What the API server would refuse in this pod, however empty the quotas were.
    pub(super) fn policy_findings<'p>(&'p self, pod: &'p PodInfo) -> Vec<Finding<'p>> {
        let mut found = Vec::new();
        validity::check(pod.spec(), self.around.ranges, &mut found);
        limit_range::check_pod(pod.spec(), self.around.ranges, &mut found);
        quota::check_stated(self.around.quotas, pod, &mut found);
        found
    }

    fn placement_findings<'p>(&'p self, pod: &'p PodInfo) -> Budgeted<Vec<Finding<'p>>> {
        let mut found = Vec::new();
        if let Some(eligible) = placement::check(self.cx, pod, 1, &mut found)? {
            found.extend(today::check(self.cx, pod, eligible, Neighbours::ALL)?);
        }
        if pod.pod.metadata.is_daemon() {
            return Ok(found.into_iter().map(for_daemon).collect());
        }
        // Its controller would back off, and still be asleep when the lost nodes came back.
        let for_lack_of_nodes = found.iter_mut().filter(|f| f.is_never() && f.assumes_known_nodes);
        for finding in for_lack_of_nodes.filter(|_| !self.audit && self.is_replica(pod)) {
            finding.waiver =
                Some("its workload exists, and a Pending pod starts once a node suits it");
        }
        Ok(found)
    }

    /// Whether the pod belongs to a long-running workload that the cluster has.
    fn is_replica(&self, pod: &PodInfo) -> bool {
        Owner::of(&pod.pod.metadata).is_some_and(|Owner { kind, name }| {
            let is_job = matches!(kind, Kind::Job | Kind::CronJob);
            kind.is_workload()
                && !is_job
                && self.cx.cluster.holds(&Key::new(kind, pod.namespace(), &name))
        })
    }

    /// What the class would add is not known, so nothing can be said of placement.
    pub(super) fn missing_class<'p>(&self, pod: &'p PodSpec) -> Option<Finding<'p>> {
        let (kind, name) = predict::missing_class(self.cx, pod)?;
        Some(Finding::waits(Check::Placement, move || {
            format!("no pod can be created until the {kind} {name} exists.")
        }))
    }

    pub(super) fn resize(&self, new: &Pod, old: &Pod) -> Budgeted<Decision> {
        within_reason(&new.spec).and(within_reason(&old.spec))?;
        if new.is_mirror() || new.metadata.is_being_deleted() || new.status.is_finished() {
            return Ok(Decision::default());
        }
        let [new, old] = [new, old].map(|pod| {
            let mut pod = pod.clone();
            pod.spec.apply_api_defaults();
            PodInfo::new(self.cx, pod)
        });
        let mut found = Vec::new();
        if new.spec() != old.spec() {
            found = self.policy_findings(&new);
            waive_old_problems(&mut found, &self.policy_findings(&old));
            let quotas = if old.pod.is_resizing_several() { &[] } else { self.around.quotas };
            let [new, old] = [&new, &old].map(|pod| Consumer::Pod(&pod.footprint));
            quota::check(quotas, new, Some(old), &mut found);
        }
        Ok(self.conclude(found, POLICIES))
    }

    pub(super) fn binding(&self, binding: &Binding) -> Budgeted<Decision> {
        let name = &binding.metadata.name;
        let Some(group) = self.cx.cluster.pods().find(&self.around.namespace.name, name) else {
            let unseen =
                Decision::unknown(&format!("not checked: podfit has not seen the pod {name}."));
            return Ok(Decision { needs_fresh: Kind::Pod.into(), ..unseen });
        };
        let Some(pod) = Assigned::of_stored(&group.shape) else { return Ok(Decision::default()) };
        let found = kubelet::check(self.cx, pod, &binding.target.name, 1)?;
        let found = found.into_iter().map(|finding| finding.resting_on(Kind::Pod)).collect();
        Ok(self.conclude(found, Kinds::of(&[Kind::Node, Kind::Pod])))
    }

    pub(super) fn claim(
        &self,
        new: &PersistentVolumeClaim,
        old: Option<&PersistentVolumeClaim>,
    ) -> Decision {
        if new.metadata.is_being_deleted() {
            return Decision::default();
        }
        let (mut found, mut before) = (Vec::new(), Vec::new());
        limit_range::check_claim(new, self.around.ranges, &mut found);
        old.into_iter()
            .for_each(|old| limit_range::check_claim(old, self.around.ranges, &mut before));
        waive_old_problems(&mut found, &before);
        self.conclude_charged(found, Consumer::Claim(new), old.map(Consumer::Claim))
    }

    pub(super) fn service(&self, new: &Service, old: Option<&Service>) -> Decision {
        if new.metadata.is_being_deleted() {
            return Decision::default();
        }
        self.conclude_charged(Vec::new(), Consumer::Service(new), old.map(Consumer::Service))
    }

    fn conclude_charged(
        &self,
        mut found: Vec<Finding>,
        new: Consumer,
        old: Option<Consumer>,
    ) -> Decision {
        quota::check(self.around.quotas, new, old, &mut found);
        let explain = || {
            Box::new(Explanation {
                quota: quota::charges(self.around.quotas, new, old),
                ..Explanation::default()
            })
        };
        Decision { explanation: self.explain.then(explain), ..self.conclude(found, POLICIES) }
    }
}

/// Placement never denies a daemon: one that suits no node is normal.
pub(super) fn for_daemon(mut finding: Finding) -> Finding {
    finding.check = Check::Placement;
    if finding.is_never() { finding.with_verdict(Verdict::Waits) } else { finding }
}

/// An update is denied only for a problem that it brings or makes worse.
pub(super) fn waive_old_problems(found: &mut [Finding], before: &[Finding]) {
    let before: foldhash::HashMap<_, f64> =
        before.iter().filter(|old| old.is_never()).map(|old| (&old.problem, old.excess)).collect();
    for finding in found {
        if before.get(&finding.problem).is_some_and(|excess| finding.excess <= *excess) {
            finding.waiver = Some(NO_WORSE);
        }
    }
}

pub(super) const NO_WORSE: &str = "this update does not make it worse";
