//! ResourceClaims: what pods ask of devices, and which devices are taken.

use std::sync::Arc;

use super::prelude::*;
use crate::model::device::{Allocation, DeviceClaim, DeviceId, ResourceClaimSpec};
use crate::model::volume::Unread;

pub const API: Api = Api {
    watch: Watch::Optional,
    matters_everywhere: true,
    ..Api::namespaced("resource.k8s.io/v1", "resourceclaims")
};

#[apply(api_object)]
pub struct ResourceClaim {
    pub metadata: ObjectMeta,
    pub spec: ResourceClaimSpec,
    pub status: ResourceClaimStatus,
}

#[apply(api_object)]
pub struct ResourceClaimStatus {
    pub allocation: Option<AllocationResult>,
    pub reserved_for: List<Unread>,
}

#[apply(api_object)]
pub struct AllocationResult {
    pub devices: DeviceResults,
    pub node_selector: Option<NodeSelector>,
}

#[apply(api_object)]
pub struct DeviceResults {
    pub results: List<DeviceResult>,
}

#[apply(api_object)]
pub struct DeviceResult {
    pub driver: Text,
    pub pool: Text,
    pub device: Text,
    pub admin_access: bool,
}

pub struct SlimClaim {
    pub namespace: Text,
    /// The pod that it was made for.
    pub pod: Option<Text>,
    /// Empty in a pod's own claim, which no other pod can name.
    pub wants: DeviceClaim,
    pub allocation: Option<Arc<Allocation>>,
    /// How many pods keep it allocated.
    pub users: i64,
    pub is_being_deleted: bool,
}

impl Stored for ResourceClaim {
    type Kept = SlimClaim;

    fn keep(self) -> SlimClaim {
        let Self { metadata, spec, status } = self;
        let pod = metadata.controller().filter(|it| it.kind == "Pod").map(|it| it.name.clone());
        let allocation = status.allocation.map(|AllocationResult { devices, node_selector }| {
            let exclusive = devices.results.0.into_iter().filter(|it| !it.admin_access);
            let id = |DeviceResult { driver, pool, device, .. }| DeviceId { driver, pool, device };
            Arc::new(Allocation { devices: exclusive.map(id).collect(), nodes: node_selector })
        });
        SlimClaim {
            wants: if pod.is_some() { DeviceClaim::default() } else { spec.devices },
            pod,
            allocation,
            users: status.reserved_for.len().max(1) as i64,
            is_being_deleted: metadata.is_being_deleted(),
            namespace: metadata.namespace,
        }
    }
}
