//! CSIDrivers, which say what their volumes need of a node.

use super::prelude::*;

pub const API: Api =
    Api { watch: Watch::Optional, ..Api::cluster_wide("storage.k8s.io/v1", "csidrivers") };

#[apply(api_object)]
pub struct CSIDriver {
    pub metadata: ObjectMeta,
    pub spec: DriverSpec,
}

#[apply(api_object)]
pub struct DriverSpec {
    pub attach_required: Option<bool>,
    /// Whether the scheduler has to find room in a CSIStorageCapacity.
    pub storage_capacity: bool,
    pub prevent_pod_scheduling_if_missing: bool,
}

impl CSIDriver {
    pub fn attaches(&self) -> bool {
        self.spec.attach_required.unwrap_or(true)
    }
}
