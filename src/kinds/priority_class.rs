use super::prelude::*;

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
