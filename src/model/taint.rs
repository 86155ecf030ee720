use super::prelude::*;

pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
pub const MEMORY_PRESSURE: &str = "node.kubernetes.io/memory-pressure";
/// Kubernetes lets every pod tolerate these for five minutes.
pub const EVICTION_KEYS: [&str; 2] =
    ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// Prefixes of the taints that nodes get while they start, drain or are unwell.
const PASSING: [&str; 24] = [
    "node.kubernetes.io/unreachable",
    UNSCHEDULABLE,
    MEMORY_PRESSURE,
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/",
    "node.cluster.x-k8s.io/uninitialized",
    "readiness.k8s.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "ignore-taint.cluster-autoscaler.kubernetes.io/",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "karpenter.sh/unregistered",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
    "NodeWithImpairedVolumes",
    "remediator.kubernetes.azure.com/",
    "medik8s.io/",
    "node.cilium.io/",
];

#[apply(api_enum)]
pub enum Effect {
    /// In a toleration, every effect.
    #[default]
    #[serde(rename = "")]
    Any,
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
    #[serde(other)]
    Unknown,
}

#[apply(api_object)]
pub struct Taint {
    pub key: Text,
    pub value: Text,
    pub effect: Effect,
}

impl Taint {
    /// The taint that stands for `spec.unschedulable`.
    pub fn cordon() -> Self {
        Self { key: Text::new_static(UNSCHEDULABLE), effect: Effect::NoSchedule, ..Self::default() }
    }

    pub fn unreachable(effect: Effect) -> Self {
        Self { key: Text::new_static("node.kubernetes.io/unreachable"), effect, ..Self::default() }
    }

    pub fn blocks_scheduling(&self) -> bool {
        matches!(self.effect, Effect::NoSchedule | Effect::NoExecute)
    }

    pub fn is_known_to_pass(&self) -> bool {
        // Kubernetes, CSI drivers, Istio and Gardener all have such a key.
        let says_not_ready = ["not-ready", "notready", "NotReady", "not_ready"];
        says_not_ready.iter().any(|words| self.key.contains(words))
            || PASSING.iter().any(|prefix| self.key.starts_with(prefix))
    }

    pub fn is_tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        tolerations.iter().any(|toleration| toleration.tolerates(self))
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}", self.key, self.value)?;
        if self.effect == Effect::Any { Ok(()) } else { write!(f, ":{:?}", self.effect) }
    }
}

#[apply(api_enum)]
pub enum TolerationOperator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    Gt,
    Lt,
    #[serde(other)]
    Unknown,
}

#[apply(api_object)]
pub struct Toleration {
    pub key: Text,
    pub operator: TolerationOperator,
    pub value: Text,
    pub effect: Effect,
    pub toleration_seconds: Option<i64>,
}

impl Toleration {
    pub fn exists(key: &str, effect: Effect) -> Self {
        Self { key: key.into(), operator: TolerationOperator::Exists, effect, ..Self::default() }
    }

    /// What the DefaultTolerationSeconds plugin adds for one of [`EVICTION_KEYS`].
    pub fn stock(key: &str) -> Self {
        Self { toleration_seconds: Some(300), ..Self::exists(key, Effect::NoExecute) }
    }

    /// An operator or effect from a newer Kubernetes gets the benefit of the doubt.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        let numbers = || taint.value.parse::<i64>().ok().zip(self.value.parse::<i64>().ok());
        (self.key.is_empty() || self.key == taint.key)
            && (matches!(self.effect, Effect::Any | Effect::Unknown) || self.effect == taint.effect)
            && match self.operator {
                TolerationOperator::Equal => self.value == taint.value,
                TolerationOperator::Exists | TolerationOperator::Unknown => true,
                TolerationOperator::Gt => numbers().is_some_and(|(taint, own)| taint > own),
                TolerationOperator::Lt => numbers().is_some_and(|(taint, own)| taint < own),
            }
    }

    /// Whether this tolerates every taint that `other` does, for however long.
    pub fn covers(&self, other: &Self) -> bool {
        (self.key.is_empty() || self.key == other.key)
            && (self.effect == Effect::Any || self.effect == other.effect)
            && (self.operator == TolerationOperator::Exists
                || (self.operator == other.operator && self.value == other.value))
    }
}

impl fmt::Display for Toleration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Taint { key: self.key.clone(), value: self.value.clone(), effect: self.effect }.fmt(f)?;
        self.toleration_seconds.map_or(Ok(()), |seconds| write!(f, " for {seconds}s"))
    }
}
