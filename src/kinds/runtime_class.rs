//! RuntimeClasses, which add overhead and scheduling rules to a pod.

use super::prelude::*;

pub const API: Api = Api::cluster_wide("node.k8s.io/v1", "runtimeclasses");

#[apply(api_object)]
pub struct RuntimeClass {
    pub metadata: ObjectMeta,
    pub overhead: Overhead,
    pub scheduling: Scheduling,
}

#[apply(api_object)]
pub struct Overhead {
    pub pod_fixed: Resources,
}

#[apply(api_object)]
pub struct Scheduling {
    pub node_selector: Labels,
    pub tolerations: List<Toleration>,
}
