use super::prelude::*;

pub const API: Api = Api::cluster_wide("v1", "nodes");

#[apply(api_object)]
pub struct Node {
    pub metadata: ObjectMeta,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[apply(api_object)]
pub struct NodeSpec {
    pub taints: List<Taint>,
    pub unschedulable: bool,
}

#[apply(api_object)]
pub struct NodeStatus {
    pub allocatable: Resources,
    pub capacity: Resources,
    pub node_info: NodeInfo,
    pub declared_features: List<Text>,
}

#[apply(api_object)]
pub struct NodeInfo {
    pub kubelet_version: Text,
}

/// Labels by which a cloud or node-feature-discovery says that a node has an NVIDIA GPU.
const NVIDIA_LABELS: [&str; 4] = [
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "kubernetes.azure.com/accelerator",
    "feature.node.kubernetes.io/pci-10de.present",
];

impl Node {
    /// With the taint that the node lifecycle controller adds.
    pub fn cordon(&mut self) {
        self.spec.unschedulable = true;
        self.taint(Taint::cordon());
    }

    pub fn make_unreachable(&mut self) {
        self.taint(Taint::unreachable(Effect::NoSchedule));
        self.taint(Taint::unreachable(Effect::NoExecute));
    }

    fn taint(&mut self, taint: Taint) {
        if !self.spec.taints.contains(&taint) {
            self.spec.taints.push(taint);
        }
    }

    /// 34, for `v1.34.3-gke.1`.
    pub fn kubelet_minor(&self) -> Option<u16> {
        self.status.node_info.kubelet_version.split('.').nth(1)?.parse().ok()
    }

    /// The extended resources that the node's labels announce, as `nvidia.com/gpu.present` does,
    /// and of whose vendor it reports nothing yet.
    pub fn unreported_devices(&self) -> impl Iterator<Item = &str> {
        let labels = self.metadata.labels.iter().filter(|(_, value)| *value != "false");
        let announced = labels.filter_map(|(key, _)| match key.as_str() {
            key if NVIDIA_LABELS.contains(&key) => Some("nvidia.com/gpu"),
            key => key.strip_suffix(".present").or_else(|| key.strip_suffix(".deploy.driver")),
        });
        announced.filter(|name| {
            let vendor = name.split_inclusive('/').next().unwrap_or(name);
            let mut reported = self.status.capacity.keys().chain(self.status.allocatable.keys());
            resources::is_extended(name) && !reported.any(|listed| listed.starts_with(vendor))
        })
    }
}
