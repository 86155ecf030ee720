//! CSINodes, which say how many volumes of each driver a node can attach.

use super::prelude::*;

pub const API: Api = Api {
    watch: Watch::Optional,
    is_applied: false,
    ..Api::cluster_wide("storage.k8s.io/v1", "csinodes")
};

#[apply(api_object)]
pub struct CSINode {
    pub metadata: ObjectMeta,
    pub spec: CSINodeSpec,
}

#[apply(api_object)]
pub struct CSINodeSpec {
    pub drivers: List<Driver>,
}

#[apply(api_object)]
pub struct Driver {
    pub name: Text,
    pub allocatable: Allocatable,
}

#[apply(api_object)]
pub struct Allocatable {
    pub count: Option<u32>,
}

impl Stored for CSINode {
    /// The drivers that the node has, each with its limit.
    type Kept = Box<[(Text, u32)]>;

    fn keep(self) -> Self::Kept {
        let drivers = self.spec.drivers.0.into_iter();
        drivers.map(|it| (it.name, it.allocatable.count.unwrap_or(u32::MAX))).collect()
    }
}
