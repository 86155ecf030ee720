//! Object metadata, and the labels and annotations that podfit reads.

use super::prelude::*;

#[apply(api_object)]
pub struct ObjectMeta {
    pub name: Text,
    pub generate_name: Text,
    pub namespace: Text,
    pub labels: Labels,
    pub annotations: Option<Box<Annotations>>,
    pub owner_references: List<OwnerReference>,
    pub creation_timestamp: Option<Text>,
    pub deletion_timestamp: Option<Text>,
}

/// Reads only the `metadata` of an object, as a `T`.
#[derive(serde::Deserialize)]
pub struct PartialObject<T> {
    pub metadata: T,
}

/// Only these are kept: the rest can be large, and private.
#[apply(api_object)]
pub struct Annotations {
    #[serde(rename = "podfit.io/placement")]
    pub placement: Text,
    #[serde(rename = "podfit.io/defaults")]
    pub defaults: Text,
    #[serde(rename = "podfit.io/injected")]
    pub injected: Text,
    #[serde(rename = "podfit.io/template-digest")]
    pub template_digest: Text,
    #[serde(rename = "kubectl.kubernetes.io/restartedAt")]
    pub restarted_at: Text,
    #[serde(rename = "autoscaling.keda.sh/paused")]
    pub keda_paused: Text,
    #[serde(rename = "autoscaling.keda.sh/paused-replicas")]
    pub keda_paused_replicas: Text,
    #[serde(rename = "kueue.x-k8s.io/pod-suspending-parent")]
    pub kueue_parent: Text,
    pub vpa_updates: Text,
    #[serde(rename = "helm.sh/hook")]
    pub helm_hook: Text,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<Text>,
    #[serde(rename = "kubernetes.io/limit-ranger")]
    pub limit_ranger: Text,
    #[serde(rename = "scheduler.alpha.kubernetes.io/defaultTolerations")]
    pub default_tolerations: Text,
    #[serde(rename = "scheduler.alpha.kubernetes.io/tolerationsWhitelist")]
    pub allowed_tolerations: Text,
    #[serde(rename = "scheduler.alpha.kubernetes.io/node-selector")]
    pub node_selector: Text,
    #[serde(rename = "openshift.io/node-selector")]
    pub openshift_node_selector: Text,
    #[serde(rename = "cluster-autoscaler.kubernetes.io/last-updated")]
    pub autoscaler_updated: Text,
    #[serde(rename = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size")]
    pub max_size: Text,
    #[serde(rename = "capacity.cluster-autoscaler.kubernetes.io/cpu")]
    pub node_cpu: Text,
    #[serde(rename = "capacity.cluster-autoscaler.kubernetes.io/memory")]
    pub node_memory: Text,
    #[serde(rename = "capacity.cluster-autoscaler.kubernetes.io/labels")]
    pub node_labels: Text,
    #[serde(rename = "capacity.cluster-autoscaler.kubernetes.io/taints")]
    pub node_taints: Text,
    #[serde(rename = "volume.beta.kubernetes.io/storage-class")]
    pub storage_class: Option<Text>,
    #[serde(rename = "storageclass.kubernetes.io/is-default-class")]
    pub is_default_class: Text,
    #[serde(rename = "storageclass.beta.kubernetes.io/is-default-class")]
    pub is_beta_default_class: Text,
    #[serde(rename = "volume.kubernetes.io/selected-node")]
    pub selected_node: Text,
}

#[apply(api_object)]
pub struct OwnerReference {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub controller: bool,
}

impl ObjectMeta {
    pub fn annotations(&self) -> &Annotations {
        static NONE: std::sync::LazyLock<Annotations> = std::sync::LazyLock::new(Default::default);
        self.annotations.as_deref().unwrap_or_else(|| &NONE)
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// Whether a DaemonSet, also one of another API group, has made this pod for one node.
    pub fn is_daemon(&self) -> bool {
        self.controller().is_some_and(|owner| owner.kind == "DaemonSet")
    }

    pub fn name_only(self) -> Self {
        Self { name: self.name, ..Self::default() }
    }

    pub fn is_being_deleted(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Whether Kueue holds it back, and then adds the selector and tolerations of a flavor.
    pub fn is_queued_by_kueue(&self) -> bool {
        self.kueue_queue().is_some() || !self.annotations().kueue_parent.is_empty()
    }

    pub fn kueue_queue(&self) -> Option<&Text> {
        self.labels.get(label_keys::KUEUE_QUEUE)
    }

    pub fn skips_placement(&self) -> bool {
        self.annotations().placement == "skip"
    }

    pub fn skips_defaults(&self) -> bool {
        self.annotations().defaults == "skip"
    }

    /// The creation time in Unix seconds.
    pub fn created(&self) -> Option<i64> {
        let time: jiff::Timestamp = self.creation_timestamp.as_ref()?.parse().ok()?;
        Some(time.as_second())
    }

    /// The name, or the prefix from which one will be generated.
    pub fn shown_name(&self) -> &Text {
        if self.name.is_empty() { &self.generate_name } else { &self.name }
    }
}
