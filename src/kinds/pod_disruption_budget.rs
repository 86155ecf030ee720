use super::prelude::*;

pub const API: Api = Api::namespaced("policy/v1", "poddisruptionbudgets");

#[apply(api_object)]
pub struct PodDisruptionBudget {
    pub metadata: ObjectMeta,
    pub spec: PodDisruptionBudgetSpec,
}

#[apply(api_object)]
pub struct PodDisruptionBudgetSpec {
    pub selector: Option<LabelSelector>,
    pub min_available: Option<IntOrPercent>,
    pub max_unavailable: Option<IntOrPercent>,
    pub unhealthy_pod_eviction_policy: Text,
}

impl Stored for PodDisruptionBudget {
    type Kept = Self;

    /// With its namespace, since budgets are also found through their pods' labels.
    fn keep(self) -> Self {
        let namespace = self.metadata.namespace.clone();
        Self { metadata: ObjectMeta { namespace, ..self.metadata.name_only() }, ..self }
    }
}

impl PodDisruptionBudget {
    pub fn key(&self) -> [&Text; 2] {
        [&self.metadata.namespace, &self.metadata.name]
    }

    /// Such as `minAvailable 2`.
    pub fn rule(&self) -> String {
        match (&self.spec.max_unavailable, &self.spec.min_available) {
            (Some(share), _) => format!("maxUnavailable {share}"),
            (None, share) => share.iter().map(|share| format!("minAvailable {share}")).collect(),
        }
    }

    pub fn covers(&self, pod: &impl Labelled) -> bool {
        self.spec.selector.as_ref().is_some_and(|selector| selector.matches(pod))
    }

    /// Whether it expects the pods that match, and not as many as their controllers want.
    pub fn counts_pods(&self) -> bool {
        matches!(self.spec.min_available, Some(IntOrPercent::Count(_)))
    }

    pub fn always_allows_unhealthy(&self) -> bool {
        self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
    }

    /// How many of `pods` healthy pods may be evicted at once.
    pub fn evictions_allowed(&self, pods: u64) -> Option<u64> {
        match (&self.spec.max_unavailable, &self.spec.min_available) {
            (Some(unavailable), _) => unavailable.rounded_up(pods),
            (None, Some(available)) => Some(pods.saturating_sub(available.rounded_up(pods)?)),
            (None, None) => None,
        }
    }
}
