//! ResourceSlices, in which a driver publishes the devices of one of its pools.

use super::prelude::*;
use crate::model::device::Device;

pub const API: Api =
    Api { watch: Watch::Optional, ..Api::cluster_wide("resource.k8s.io/v1", "resourceslices") };

#[apply(api_object)]
pub struct ResourceSlice {
    pub metadata: ObjectMeta,
    pub spec: SliceSpec,
}

/// With neither `node_name` nor `node_selector`, it is for all nodes or leaves that to each device.
#[apply(api_object)]
pub struct SliceSpec {
    pub driver: Text,
    pub pool: SlicePool,
    pub node_name: Text,
    pub node_selector: Option<NodeSelector>,
    pub devices: List<Device>,
}

#[apply(api_object)]
pub struct SlicePool {
    pub name: Text,
    pub generation: i64,
    pub resource_slice_count: u64,
}
