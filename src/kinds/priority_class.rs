//! PriorityClasses.

use macro_rules_attribute::apply;

use super::Api;
use crate::model::Text;
use crate::model::meta::ObjectMeta;
use crate::model::wire::api_object;

pub const API: Api = Api::cluster_wide("scheduling.k8s.io/v1", "priorityclasses");

#[apply(api_object)]
pub struct PriorityClass {
    pub metadata: ObjectMeta,
    pub value: i32,
    pub global_default: bool,
    pub preemption_policy: Text,
}

impl PriorityClass {
    pub fn preempts(&self) -> bool {
        self.preemption_policy != "Never"
    }
}
