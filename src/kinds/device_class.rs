//! DeviceClasses, which can supply an extended resource that no node lists.

use macro_rules_attribute::apply;

use super::Api;
use crate::model::Text;
use crate::model::meta::ObjectMeta;
use crate::model::wire::api_object;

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
