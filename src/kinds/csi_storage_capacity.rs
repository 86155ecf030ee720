//! CSIStorageCapacities, in which a driver says how large a volume it can make where.

use super::prelude::*;

pub const API: Api = Api {
    watch: Watch::Optional,
    matters_everywhere: true,
    ..Api::namespaced("storage.k8s.io/v1", "csistoragecapacities")
};

#[apply(api_object)]
pub struct CSIStorageCapacity {
    pub metadata: ObjectMeta,
    pub storage_class_name: Text,
    /// `None` matches no node.
    pub node_topology: Option<LabelSelector>,
    pub capacity: Option<Quantity>,
    pub maximum_volume_size: Option<Quantity>,
}

impl CSIStorageCapacity {
    pub fn holds(&self, size: Quantity) -> bool {
        self.maximum_volume_size.or(self.capacity) >= Some(size)
    }
}
