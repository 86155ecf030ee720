//! cluster-autoscaler's status ConfigMap, which shows that it runs.

use macro_rules_attribute::apply;

use super::{Api, Stored};
use crate::model::meta::ObjectMeta;
use crate::model::wire::api_object;

pub const API: Api = Api {
    only_name: Some("cluster-autoscaler-status"),
    is_applied: false,
    ..Api::namespaced("v1", "configmaps")
};

#[apply(api_object)]
pub struct ConfigMap {
    pub metadata: ObjectMeta,
}

impl Stored for ConfigMap {
    type Kept = Self;

    fn keep(mut self) -> Self {
        self.metadata = self.metadata.name_only();
        self
    }
}
