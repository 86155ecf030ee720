//! ResourceQuota for one object, as the built-in plugin applies it. That plugin keeps the ledger.

use smol_str::format_smolstr;

use super::{Check, Finding, PodInfo};
use crate::kinds::Kind;
use crate::kinds::resource_quota::{self, Consumer, ResourceQuota};
use crate::model::Text;
use crate::model::prose::Few;
use crate::model::quantity::Quantity;
use crate::model::resources::{CPU, MEMORY};

/// One line of one quota, with what an object asks of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    pub quota: Text,
    pub resource: Text,
    pub used: Quantity,
    pub asked: Quantity,
    pub hard: Quantity,
}

impl Charge {
    pub fn left(&self) -> Quantity {
        (self.hard - self.used).max(Quantity::ZERO)
    }

    pub fn is_too_much(&self) -> bool {
        self.asked > self.left()
    }

    pub fn problem(&self) -> Text {
        format_smolstr!("{} {}", self.quota, self.resource)
    }

    /// The finding for an object that the plugin would refuse.
    /// Controllers retry on `exceeded quota`, so only a refusal that waiting can cure says that.
    pub fn refusal<'a>(self, is_only_cause: bool) -> Finding<'a> {
        let (problem, excess) = (self.problem(), (self.asked - self.left()).to_f64());
        let finding = Finding::never(Check::Quota, move || {
            let Self { quota, resource, used, asked, hard } = &self;
            let is_amount =
                resource_quota::pod_resource(resource).is_some() || resource.ends_with(".storage");
            let raise = format!("the quota to {}", *used + *asked);
            let fix = match self.left() {
                left if is_amount && left.is_positive() => {
                    format!("Ask for {left} or less, or raise {raise}")
                }
                _ => format!("Raise {raise}"),
            };
            let start = if is_only_cause { "exceeded" } else { "over" };
            format!(
                "{start} quota: {quota}, requested: {resource}={asked}, used: {resource}={used}, \
                 limited: {resource}={hard}. {fix}."
            )
        });
        finding.about(problem, excess).resting_on(Kind::ResourceQuota)
    }
}

/// What `new` adds to each quota line. An update pays only for what it adds to `old`.
pub fn charges(quotas: &[&ResourceQuota], new: Consumer, old: Option<Consumer>) -> Vec<Charge> {
    let mut charges = Vec::new();
    for quota in quotas.iter().filter(|quota| quota.covers(new)) {
        let old = old.filter(|old| quota.covers(*old));
        for (resource, hard) in quota.settled_limits() {
            let asked =
                new.charge(resource) - old.map_or(Quantity::ZERO, |old| old.charge(resource));
            if asked.is_positive() {
                let (used, quota) =
                    (quota.status.used.amount(resource), quota.metadata.name.clone());
                charges.push(Charge { quota, resource: resource.clone(), used, asked, hard });
            }
        }
    }
    charges
}

pub fn check(
    quotas: &[&ResourceQuota],
    new: Consumer,
    old: Option<Consumer>,
    found: &mut Vec<Finding>,
) {
    let charges = charges(quotas, new, old).into_iter();
    let is_only_cause = !found.iter().any(|finding| finding.is_never() && finding.waiver.is_none());
    found.extend(charges.filter(Charge::is_too_much).map(|charge| charge.refusal(is_only_cause)));
}

/// A quota on cpu or memory needs every container to state its share.
pub fn check_stated<'a>(
    quotas: &[&'a ResourceQuota],
    pod: &'a PodInfo,
    found: &mut Vec<Finding<'a>>,
) {
    if pod.spec().has_pod_level_amounts() {
        return;
    }
    for quota in quotas.iter().filter(|quota| quota.covers(Consumer::Pod(&pod.footprint))) {
        for (name, _) in quota.settled_limits() {
            let Some((side, resource @ (CPU | MEMORY))) = resource_quota::pod_resource(name) else {
                continue;
            };
            let silent = move || {
                let containers = pod.spec().all_containers();
                containers.filter(move |c| !c.amounts(side).contains(resource)).map(|c| &c.name)
            };
            let count = silent().count();
            if count > 0 {
                let quota = &quota.metadata.name;
                let finding = Finding::never(Check::Quota, move || {
                    let (containers, field) = (Few::of(silent()), side.field());
                    format!(
                        "failed quota: {quota}: must specify {name} for: {containers}. Set \
                         resources.{field}.{resource} there."
                    )
                });
                let finding = finding.about(format_smolstr!("{quota} {name} stated"), count as f64);
                found.push(finding.resting_on(Kind::ResourceQuota).resting_on(Kind::LimitRange));
            }
        }
    }
}
