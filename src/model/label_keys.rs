//! Label keys that Kubernetes or podfit gives a meaning.

pub const MODE: &str = "podfit.io/mode";

pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const OS: &str = "kubernetes.io/os";
pub const ARCH: &str = "kubernetes.io/arch";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

pub const TEMPLATE_HASH: &str = "pod-template-hash";
pub const REVISION_HASH: &str = "controller-revision-hash";

/// Stands for a label value that a controller has yet to choose. No real label can have it.
pub const UNCHOSEN: &str = "<new>";

/// Marks a pod that exists only in a view. No real label can have this key.
pub const PLANNED: &str = "<planned>";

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
