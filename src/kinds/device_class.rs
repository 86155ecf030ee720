//! DeviceClasses, which can supply an extended resource that no node lists.

use super::prelude::*;

pub const API: Api = Api::cluster_wide("resource.k8s.io/v1", "deviceclasses");

#[apply(api_object)]
pub struct DeviceClass {
    pub metadata: ObjectMeta,
    pub spec: DeviceClassSpec,
}

#[apply(api_object)]
pub struct DeviceClassSpec {
    pub extended_resource_name: Text,
}
