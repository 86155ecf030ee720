//! ResourceQuota for all of a workload's pods and claims together.

use super::quota::{self, Charge};
use super::{Budgeted, Check, Context, Finding, Fleet, OwnPods};
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::kinds::resource_quota::{Consumer, ResourceQuota};
use crate::kinds::{Kind, Kinds};
use crate::model::prose::counted;
use crate::model::quantity::Quantity;

/// One quota line, against the whole workload.
#[derive(Clone)]
pub struct Total {
    /// Here `used` is what others use, and `asked` all that the workload will.
    pub charge: Charge,
    per_replica: Quantity,
    /// What the workload uses now.
    own: Quantity,
    /// Whether the workload has to create anything that this line counts.
    grows: bool,
}

/// What `pods` use of one quota line, those without a node included.
pub fn usage(
    cx: &Context,
    pods: &OwnPods,
    quota: &ResourceQuota,
    resource: &str,
) -> (Quantity, u64) {
    let (mut used, mut count) = (Quantity::ZERO, 0);
    for group in pods.groups().map(|(id, _)| cx.cluster.pods().group(id)) {
        let pod = Consumer::Pod(&group.shape.traits.footprint);
        count += group.staying();
        if quota.covers(pod) {
            used += pod.charge(resource).times(group.staying());
        }
    }
    (used, count)
}

/// A claim template, with the claims that it has already made.
struct Claims<'a> {
    template: PersistentVolumeClaim,
    made: Vec<&'a PersistentVolumeClaim>,
}

fn claims<'a>(cx: &Context<'a>, fleet: Fleet, replicas: u64) -> Budgeted<Vec<Claims<'a>>> {
    let (metadata, spec) = (&fleet.workload.metadata, &fleet.workload.spec);
    let first = u64::try_from(spec.ordinals.start).unwrap_or(0);
    let is_wanted =
        |ordinal: &str| ordinal.parse().is_ok_and(|n| (first..first + replicas).contains(&n));
    let mut all = Vec::new();
    for template in &spec.volume_claim_templates {
        let prefix = format!("{}-{}-", template.metadata.name, metadata.name);
        let named = cx.cluster.with_prefix::<PersistentVolumeClaim>(&metadata.namespace, &prefix);
        let made: Vec<&PersistentVolumeClaim> =
            named.filter(|(n, _)| is_wanted(n)).map(|(_, claim)| claim).collect();
        cx.spend(1 + made.len())?;
        let mut template = template.clone();
        if template.class().is_none() {
            template.spec.storage_class_name = cx.cluster.default_storage_class().cloned();
        }
        all.push(Claims { template, made });
    }
    Ok(all)
}

/// The claim templates from which a claim still has to be made.
pub fn unmade_claims<'a>(
    cx: &Context,
    fleet: Fleet<'a>,
) -> Budgeted<Vec<&'a PersistentVolumeClaim>> {
    let made =
        claims(cx, fleet, fleet.replicas())?.into_iter().map(|claims| claims.made.len() as u64);
    let templates = fleet.workload.spec.volume_claim_templates.iter().zip(made);
    Ok(templates.filter(|(_, made)| *made < fleet.replicas()).map(|(claim, _)| claim).collect())
}

pub fn totals(
    cx: &Context,
    fleet: Fleet,
    quotas: &[&ResourceQuota],
    replicas: u64,
) -> Budgeted<Vec<Total>> {
    let mut totals = Vec::new();
    let claims = if quotas.is_empty() { Vec::new() } else { claims(cx, fleet, replicas)? };
    let existing =
        fleet.own.groups().count() + claims.iter().map(|c| 1 + c.made.len()).sum::<usize>();
    for quota in quotas {
        for (resource, hard) in quota.settled_limits() {
            cx.spend(4 * (1 + existing))?;
            let cost = |consumer| {
                if quota.covers(consumer) { consumer.charge(resource) } else { Quantity::ZERO }
            };
            let mut per_replica = cost(Consumer::Pod(&fleet.pod.footprint));
            let (mut own, _) = usage(cx, fleet.own, quota, resource);
            // Pods that stay keep the size that they were given, whatever new ones would get.
            let (kept, staying) = usage(cx, fleet.kept, quota, resource);
            let missing = replicas.saturating_sub(staying);
            let mut asked = per_replica.times(replicas).min(kept + per_replica.times(missing));
            let mut grows = missing > 0 && per_replica.is_positive();
            for Claims { template, made } in &claims {
                let each = cost(Consumer::Claim(template));
                let held: Quantity = made.iter().map(|claim| cost(Consumer::Claim(claim))).sum();
                let missing = replicas.saturating_sub(made.len() as u64);
                per_replica += each;
                own += held;
                asked += held + each.times(missing);
                grows |= missing > 0 && each.is_positive();
            }
            if asked.is_positive() || own.is_positive() {
                let used = (quota.status.used.amount(resource) - own).max(Quantity::ZERO);
                let (quota, resource) = (quota.metadata.name.clone(), resource.clone());
                let charge = Charge { quota, resource, used, asked, hard };
                totals.push(Total { charge, per_replica, own, grows });
            }
        }
    }
    Ok(totals)
}

/// `expected` is how many pods the workload will try to run, if that is more than it must.
pub fn check<'a>(
    cx: &Context,
    fleet: Fleet<'a>,
    quotas: &[&ResourceQuota],
    expected: u64,
    found: &mut Vec<Finding<'a>>,
) -> Budgeted<()> {
    let replicas = fleet.replicas();
    let needed = totals(cx, fleet, quotas, replicas)?;
    // The fix has to satisfy every line, not only the one that it stands beside.
    let affordable = needed.iter().map(|t| t.charge.left().holds(t.per_replica)).min().unwrap_or(0);
    let mut rests_on = Kinds::of(&[Kind::ResourceQuota, Kind::LimitRange, Kind::PriorityClass]);
    if !fleet.workload.spec.volume_claim_templates.is_empty() {
        rests_on = rests_on | Kind::PersistentVolumeClaim | Kind::StorageClass;
    }

    let before = found.len();
    for total in needed.iter().filter(|t| t.grows && t.charge.asked > t.charge.hard).cloned() {
        let (problem, excess) =
            (total.charge.problem(), (total.charge.asked - total.charge.hard).to_f64());
        let waiver = (total.charge.asked <= total.own).then_some("it already uses that much");
        let mut finding = Finding::never(Check::Quota, move || {
            let Charge { quota, hard, .. } = &total.charge;
            let (need, fix) = (total.need(replicas), total.fix(replicas, affordable));
            format!(
                "exceeded quota: can never fit quota {quota}: {need}, and the quota allows {hard}. {fix}"
            )
        });
        finding.waiver = waiver;
        found.push(finding.about(problem, excess).resting_on(rests_on));
    }
    if found.len() > before {
        return Ok(());
    }

    let wanted = if expected > replicas { totals(cx, fleet, quotas, expected)? } else { needed };
    for total in wanted.into_iter().filter(|total| total.grows && total.charge.is_too_much()) {
        found.push(Finding::waits(Check::Quota, move || {
            let Charge { quota, hard, .. } = &total.charge;
            let (need, left) = (total.need(expected.max(replicas)), total.charge.left());
            let fix = total.fix(replicas, affordable);
            format!(
                "waits for room in quota {quota}: {need}, and others leave {left} of {hard}. {fix}"
            )
        }));
    }
    Ok(())
}

impl Total {
    fn need(&self, replicas: u64) -> String {
        let Charge { resource, asked, .. } = &self.charge;
        match replicas {
            1 => format!("one pod needs {resource}={asked}"),
            _ => format!("{replicas} replicas need {resource}={asked} ({} each)", self.per_replica),
        }
    }

    fn fix(&self, replicas: u64, affordable: u64) -> String {
        let enough = self.charge.used + self.charge.asked;
        if (1..replicas).contains(&affordable) {
            format!("Use {}, or raise the quota to {enough}.", counted(affordable, "replica"))
        } else {
            format!("Raise the quota to {enough}.")
        }
    }
}

/// Object counts: the workload's own on creation, and that of the object that its controller makes.
pub fn check_counts(kind: Kind, is_new: bool, quotas: &[&ResourceQuota], found: &mut Vec<Finding>) {
    if is_new {
        quota::check(quotas, Consumer::Counted(kind), None, found);
    }
    let child = match kind {
        Kind::Deployment => Kind::ReplicaSet,
        Kind::CronJob => Kind::Job,
        _ => return,
    };
    for charge in quota::charges(quotas, Consumer::Counted(child), None) {
        if charge.is_too_much() {
            let verdict = if charge.hard.is_positive() {
                super::Verdict::Waits
            } else {
                super::Verdict::Never
            };
            let finding = charge.refusal(true).with_verdict(verdict);
            found.push(finding.reworded(move |refusal| format!("its {child} {refusal}")));
        }
    }
}
