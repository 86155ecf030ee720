//! cluster-autoscaler's Lease, which stays while it restarts.

use macro_rules_attribute::apply;

use super::{Api, Watch};
use crate::model::meta::ObjectMeta;
use crate::model::wire::api_object;

pub const NAME: &str = "cluster-autoscaler";

pub const API: Api = Api {
    watch: Watch::Optional,
    only_name: Some(NAME),
    makes_nodes: true,
    is_applied: false,
    ..Api::namespaced("coordination.k8s.io/v1", "leases")
};

#[apply(api_object)]
pub struct Lease {
    pub metadata: ObjectMeta,
}
