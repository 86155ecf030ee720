//! DeviceTaintRules, which taint devices from outside their slices.

use super::prelude::*;
use crate::model::device::DeviceId;

pub const API: Api = Api {
    watch: Watch::Optional,
    older_version: Some("resource.k8s.io/v1beta2"),
    ..Api::cluster_wide("resource.k8s.io/v1", "devicetaintrules")
};

#[apply(api_object)]
pub struct DeviceTaintRule {
    pub metadata: ObjectMeta,
    pub spec: TaintRuleSpec,
}

#[apply(api_object)]
pub struct TaintRuleSpec {
    /// An empty field matches any device, and `None` matches none.
    pub device_selector: Option<DeviceId>,
    pub taint: Taint,
}

impl DeviceTaintRule {
    pub fn selects(&self, id: &DeviceId) -> bool {
        self.spec.device_selector.as_ref().is_some_and(|DeviceId { driver, pool, device }| {
            let fields = [(driver, &id.driver), (pool, &id.pool), (device, &id.device)];
            fields.iter().all(|(wanted, own)| wanted.is_empty() || wanted == own)
        })
    }
}
