//! RuntimeClasses, which add overhead and scheduling rules to a pod.

use macro_rules_attribute::apply;

use super::Api;
use crate::model::map::Labels;
use crate::model::meta::ObjectMeta;
use crate::model::resources::Resources;
use crate::model::taint::Toleration;
use crate::model::wire::{List, api_object};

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
