//! Label keys that Kubernetes or podfit gives a meaning.

use super::near_miss;

pub const MODE: &str = "podfit.io/mode";

pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const OS: &str = "kubernetes.io/os";
pub const ARCH: &str = "kubernetes.io/arch";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub const KARPENTER_POOL: &str = "karpenter.sh/nodepool";
pub const EKS_POOL: &str = "eks.amazonaws.com/nodegroup";
pub const GKE_POOL: &str = "cloud.google.com/gke-nodepool";
pub const AKS_POOL: &str = "kubernetes.azure.com/agentpool";
pub const KOPS_POOL: &str = "kops.k8s.io/instancegroup";
/// The labels by which providers name a node's pool.
pub const POOLS: [&str; 4] = [EKS_POOL, GKE_POOL, AKS_POOL, KOPS_POOL];

pub const KUEUE_QUEUE: &str = "kueue.x-k8s.io/queue-name";

pub const TEMPLATE_HASH: &str = "pod-template-hash";
pub const REVISION_HASH: &str = "controller-revision-hash";

/// Stands for a label value that a controller has yet to choose. No real label can have it.
pub const UNCHOSEN: &str = "<new>";

/// Controllers give each pod of one workload its own value for these.
pub const PER_POD: [&str; 3] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
];

/// The key that replaced a deprecated one, or `key` itself.
pub fn current(key: &str) -> &str {
    match key {
        "failure-domain.beta.kubernetes.io/zone" => ZONE,
        "failure-domain.beta.kubernetes.io/region" => REGION,
        "beta.kubernetes.io/instance-type" => INSTANCE_TYPE,
        "beta.kubernetes.io/arch" => ARCH,
        "beta.kubernetes.io/os" => OS,
        "node-role.kubernetes.io/master" => CONTROL_PLANE,
        other => other,
    }
}

/// What people call one domain of a topology key: `node`, `zone`, `rack`.
pub fn domain_noun(key: &str) -> &str {
    if key == HOSTNAME { "node" } else { key.rsplit('/').next().unwrap_or(key) }
}

/// Clouds and CSI drivers repeat a node's zone under keys of their own.
pub fn is_zone(key: &str) -> bool {
    key.ends_with("/zone") || key.ends_with("/zone-id")
}

/// Whether `key` is a slip for the zone's or the region's.
pub fn is_misspelt_key(key: &str) -> bool {
    key.starts_with("topology.")
        && [ZONE, REGION].iter().all(|known| key != *known)
        && near_miss::closest(key, [ZONE, REGION].into_iter()).is_some()
}

/// The values that kubelets or Karpenter give the label, if there are only a few.
pub fn known_values(key: &str) -> Option<&'static [&'static str]> {
    match current(key) {
        OS => Some(&["linux", "windows"]),
        ARCH => Some(&["amd64", "arm64", "arm", "386", "ppc64le", "s390x", "riscv64", "loong64"]),
        CAPACITY_TYPE => Some(&["on-demand", "spot", "reserved"]),
        _ => None,
    }
}

/// Whether no new node will have this label.
pub fn is_impossible(key: &str, value: &str) -> bool {
    known_values(key).is_some_and(|known| {
        // A provider can register further capacity types, so only a slip is certain.
        !known.contains(&value)
            && (key != CAPACITY_TYPE || near_miss::closest(value, known.iter().copied()).is_some())
    })
}
