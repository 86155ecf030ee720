//! What the API server demands beyond the types, for the fields that a verdict depends on.

/// The fields that an API type cannot do without.
pub fn required_fields(owner: &str) -> &'static [&'static str] {
    match owner {
        "Pod"
        | "Deployment"
        | "StatefulSet"
        | "ReplicaSet"
        | "ReplicationController"
        | "DaemonSet"
        | "Job"
        | "CronJob"
        | "PodTemplateSpec"
        | "JobTemplateSpec" => &["spec"],
        "DeploymentSpec" | "StatefulSetSpec" | "ReplicaSetSpec" | "DaemonSetSpec" => {
            &["selector", "template"]
        }
        "JobSpec" | "ReplicationControllerSpec" => &["template"],
        "CronJobSpec" => &["jobTemplate"],
        "PodSpec" => &["containers"],
        "Container" => &["name"],
        "NodeSelector" => &["nodeSelectorTerms"],
        "NodeSelectorRequirement" | "LabelSelectorRequirement" => &["key", "operator"],
        "PodAffinityTerm" => &["topologyKey"],
        "WeightedPodAffinityTerm" => &["weight", "podAffinityTerm"],
        "PreferredSchedulingTerm" => &["weight"],
        "TopologySpreadConstraint" => &["maxSkew", "topologyKey", "whenUnsatisfiable"],
        "LimitRangeItem" => &["type"],
        _ => &[],
    }
}

/// The values that a text field may have, if they are a fixed set.
pub fn allowed_values(owner: &str, field: &str) -> Option<&'static [&'static str]> {
    Some(match (owner, field) {
        ("NodeSelectorRequirement", "operator") => {
            &["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
        }
        ("LabelSelectorRequirement" | "ScopedResourceSelectorRequirement", "operator") => {
            &["In", "NotIn", "Exists", "DoesNotExist"]
        }
        ("Toleration", "operator") => &["Equal", "Exists", "Gt", "Lt"],
        ("Toleration" | "Taint", "effect") => &["NoSchedule", "PreferNoSchedule", "NoExecute"],
        ("TopologySpreadConstraint", "whenUnsatisfiable") => &["DoNotSchedule", "ScheduleAnyway"],
        ("TopologySpreadConstraint", "nodeAffinityPolicy" | "nodeTaintsPolicy") => {
            &["Honor", "Ignore"]
        }
        ("Container" | "PodSpec", "restartPolicy") => &["Always", "OnFailure", "Never"],
        ("ContainerPort" | "ServicePort", "protocol") => &["TCP", "UDP", "SCTP"],
        ("DeploymentStrategy", "type") => &["RollingUpdate", "Recreate"],
        ("ServiceSpec", "type") => &["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"],
        ("LimitRangeItem", "type") => &["Container", "Pod", "PersistentVolumeClaim"],
        ("ResourceQuotaSpec", "scopes") | ("ScopedResourceSelectorRequirement", "scopeName") => &[
            "Terminating",
            "NotTerminating",
            "BestEffort",
            "NotBestEffort",
            "PriorityClass",
            "CrossNamespacePodAffinity",
            "VolumeAttributesClass",
        ],
        _ => return None,
    })
}

/// The values that mean something in podfit's own labels and annotations.
pub fn own_values(key: &str) -> Option<&'static [&'static str]> {
    match key {
        crate::model::label_keys::MODE => Some(&["enforce", "warn", "audit", "off"]),
        "podfit.io/placement" | "podfit.io/defaults" => Some(&["skip"]),
        _ => None,
    }
}

/// The smallest number that a field may have.
pub fn minimum(field: &str) -> Option<i64> {
    match field {
        "replicas" | "parallelism" | "completions" => Some(0),
        "maxSurge" | "maxUnavailable" | "minAvailable" => Some(0),
        "maxSkew" | "minDomains" | "weight" => Some(1),
        _ => None,
    }
}

/// The built-in resource names that an API type's maps of quantities take, if they are fixed.
/// Huge pages and names with a domain, such as `nvidia.com/gpu`, are allowed besides.
pub fn resource_names(owner: &str) -> Option<&'static [&'static str]> {
    Some(match owner {
        "ResourceRequirements" | "PodSpec" | "Overhead" => &["cpu", "memory", "ephemeral-storage"],
        "VolumeResourceRequirements" => &["storage"],
        "LimitRangeItem" => &["cpu", "memory", "ephemeral-storage", "storage"],
        "ResourceQuotaSpec" => &[
            "cpu",
            "memory",
            "ephemeral-storage",
            "requests.cpu",
            "requests.memory",
            "requests.ephemeral-storage",
            "requests.storage",
            "limits.cpu",
            "limits.memory",
            "limits.ephemeral-storage",
            "pods",
            "services",
            "services.loadbalancers",
            "services.nodeports",
            "persistentvolumeclaims",
            "replicationcontrollers",
            "resourcequotas",
            "configmaps",
            "secrets",
        ],
        _ => return None,
    })
}

/// Whether a quantity under this name is a number of bytes.
pub fn counts_bytes(name: &str) -> bool {
    name.ends_with("memory")
        || name.ends_with("storage")
        || name.contains("hugepages-")
        || name == "sizeLimit"
}
