//! DeviceClasses. One can also supply an extended resource that no node lists.

use super::prelude::*;
use crate::model::device_selector::DeviceSelector;

pub const API: Api = Api::cluster_wide("resource.k8s.io/v1", "deviceclasses");

#[apply(api_object)]
pub struct DeviceClass {
    pub metadata: ObjectMeta,
    pub spec: DeviceClassSpec,
}

#[apply(api_object)]
pub struct DeviceClassSpec {
    pub selectors: List<DeviceSelector>,
    pub extended_resource_name: Text,
}

impl Stored for DeviceClass {
    type Kept = Self;

    fn keep(self) -> Self {
        self
    }
}
