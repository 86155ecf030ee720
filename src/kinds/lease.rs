//! cluster-autoscaler's Lease, which stays while it restarts.

use super::prelude::*;

pub const NAME: &str = "cluster-autoscaler";

pub const API: Api = Api {
    watch: Watch::Optional,
    only_name: Some(NAME),
    matters_everywhere: true,
    is_applied: false,
    ..Api::namespaced("coordination.k8s.io/v1", "leases")
};

#[apply(api_object)]
pub struct Lease {
    pub metadata: ObjectMeta,
}
