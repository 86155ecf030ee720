//! ResourceQuotas: whom they cover, and what each object costs under each name.

use super::persistent_volume_claim::Charged;
use super::prelude::*;
use super::service::Service;
use crate::model::footprint::{Footprint, Qos};
use crate::model::resources::EPHEMERAL_STORAGE;

pub const API: Api = Api::namespaced("v1", "resourcequotas");

/// In `kube-system`, it shows that the critical priority classes need a quota.
pub const GKE_CRITICAL_PODS: &str = "gcp-critical-pods";

#[apply(api_object)]
pub struct ResourceQuota {
    pub metadata: ObjectMeta,
    pub spec: QuotaSpec,
    pub status: QuotaStatus,
}

#[apply(api_object)]
pub struct QuotaSpec {
    pub hard: Resources,
    pub scopes: List<Text>,
    pub scope_selector: ScopeSelector,
}

#[apply(api_object)]
pub struct ScopeSelector {
    pub match_expressions: List<Scope>,
}

#[apply(api_object)]
pub struct Scope {
    pub scope_name: Text,
    pub operator: Operator,
    pub values: List<Text>,
}

#[apply(api_object)]
pub struct QuotaStatus {
    pub hard: Resources,
    pub used: Resources,
    /// What would be used once all of the release that is being checked ran.
    #[serde(skip)]
    pub wanted: Resources,
}

/// Something that a quota charges for.
#[derive(Clone, Copy, Debug)]
pub enum Consumer<'a> {
    Pod(&'a Footprint),
    Claim(Charged<'a>),
    Service(&'a Service),
    /// An object that is only counted.
    Counted(Kind),
}

impl ResourceQuota {
    pub fn has_status(&self) -> bool {
        !self.status.hard.is_empty()
    }

    /// The limits that hold both now and once the status has caught up with the spec.
    pub fn settled_limits(&self) -> impl Iterator<Item = (&Text, Quantity)> {
        self.status
            .hard
            .iter()
            .filter_map(|(name, enforced)| Some((name, *enforced.max(self.spec.hard.get(name)?))))
    }

    pub fn charge(&self, resource: &Text, asked: Quantity, hard: Quantity) -> Charge {
        let [used, wanted] = [&self.status.used, &self.status.wanted].map(|it| it.amount(resource));
        Charge {
            quota: self.metadata.name.clone(),
            resource: resource.clone(),
            used,
            asked,
            hard,
            wanted,
        }
    }

    pub fn covers(&self, consumer: Consumer) -> bool {
        let mut selected = self.spec.scope_selector.match_expressions.iter();
        self.spec.scopes.iter().all(|name| consumer.is_in(name, Operator::Exists, &[]))
            && selected
                .all(|scope| consumer.is_in(&scope.scope_name, scope.operator, &scope.values))
    }
}

/// The side and resource that a quota name sums over pods, such as `limits.cpu`.
pub fn pod_resource(name: &str) -> Option<(Side, &str)> {
    let is_compute = |name| [CPU, MEMORY, EPHEMERAL_STORAGE].contains(&name);
    if let Some(resource) = name.strip_prefix("limits.") {
        return is_compute(resource).then_some((Side::Limits, resource));
    }
    let prefixed = name.strip_prefix("requests.");
    let resource = prefixed.unwrap_or(name);
    let is_summed = is_compute(resource)
        || resources::is_hugepages(resource)
        || (prefixed.is_some() && resources::is_extended(resource));
    is_summed.then_some((Side::Requests, resource))
}

impl Consumer<'_> {
    fn is_in(self, scope: &str, operator: Operator, values: &[Text]) -> bool {
        let class_matches = |class: &str| {
            let class = Some(class).filter(|class| !class.is_empty());
            Requirement::new("", operator, values.iter().cloned()).admits(class)
        };
        match (self, scope) {
            (Self::Pod(pod), "Terminating") => pod.has_deadline,
            (Self::Pod(pod), "NotTerminating") => !pod.has_deadline,
            (Self::Pod(pod), "BestEffort") => pod.qos == Qos::BestEffort,
            (Self::Pod(pod), "NotBestEffort") => pod.qos != Qos::BestEffort,
            (Self::Pod(pod), "CrossNamespacePodAffinity") => pod.has_cross_namespace_affinity,
            (Self::Pod(pod), "PriorityClass") => class_matches(&pod.priority_class),
            (Self::Claim(claim), "VolumeAttributesClass") => {
                claim.attributes_classes().any(class_matches)
            }
            _ => false,
        }
    }

    fn kind(self) -> Kind {
        match self {
            Self::Pod(_) => Kind::Pod,
            Self::Claim(_) => Kind::PersistentVolumeClaim,
            Self::Service(_) => Kind::Service,
            Self::Counted(kind) => kind,
        }
    }

    /// What this costs under the quota name `name`, scopes aside.
    pub fn charge(self, name: &str) -> Quantity {
        let count = |count: usize| Quantity::ONE.times(count as u64);
        if self.kind().is_counted_as(name) {
            return Quantity::ONE;
        }
        match self {
            Self::Pod(pod) => pod_resource(name)
                .map_or(Quantity::ZERO, |(side, resource)| pod.total.side(side).amount(resource)),
            Self::Claim(claim) => {
                let (class, name) = match name.split_once(".storageclass.storage.k8s.io/") {
                    Some((class, name)) => (Some(class), name),
                    None => (None, name),
                };
                match name {
                    _ if class.is_some() && class != claim.class => Quantity::ZERO,
                    "persistentvolumeclaims" => Quantity::ONE,
                    "requests.storage" => claim.storage,
                    _ => Quantity::ZERO,
                }
            }
            Self::Service(service) => match name {
                "services.loadbalancers" => count(service.is_load_balancer().into()),
                "services.nodeports" => count(service.node_ports()),
                _ => Quantity::ZERO,
            },
            Self::Counted(_) => Quantity::ZERO,
        }
    }
}

/// One line of one quota, with what an object asks of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    pub quota: Text,
    pub resource: Text,
    pub used: Quantity,
    pub asked: Quantity,
    pub hard: Quantity,
    /// As in [`QuotaStatus`].
    pub wanted: Quantity,
}

impl Charge {
    pub fn left(&self) -> Quantity {
        (self.hard - self.used).max(Quantity::ZERO)
    }

    /// The `hard` that would do, also for the rest of the release.
    pub fn enough(&self) -> Quantity {
        (self.used + self.asked).max(self.wanted)
    }

    pub fn is_too_much(&self) -> bool {
        self.asked > self.left()
    }

    pub fn problem(&self) -> Text {
        smol_str::format_smolstr!("{} {}", self.quota, self.resource)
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
                charges.push(quota.charge(resource, asked, hard));
            }
        }
    }
    charges
}
