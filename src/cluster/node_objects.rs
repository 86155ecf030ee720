//! The objects that a node's drivers publish for it, and would publish for a copy of it.

use smol_str::format_smolstr;

use super::Record;
use super::prelude::*;
use super::record::Slim;
use crate::kinds::csi_storage_capacity::CSIStorageCapacity;
use crate::kinds::resource_slice::ResourceSlice;

impl Cluster {
    /// The attach limits, devices and local storage of a new node `name` that is like `model`.
    pub fn objects_for_copy(&self, model: &Text, name: &Text) -> Vec<Record> {
        let renamed = |old: &str| format_smolstr!("{old}-{name}");
        let limits = self.record(&Key::new(Kind::CSINode, "", model));
        let mut records = Vec::from_iter(
            limits.map(|it| Record { key: Key::new(Kind::CSINode, "", name), ..it }),
        );
        for slice in self.devices.slices_on(model) {
            let mut slice = ResourceSlice::clone(slice);
            slice.metadata.name = renamed(&slice.metadata.name);
            slice.spec.pool.name = renamed(&slice.spec.pool.name);
            slice.spec.node_name = name.clone();
            let key = Key::new(Kind::ResourceSlice, "", &slice.metadata.name);
            records.push(Record { key, slim: Slim::Other(Arc::new(slice)) });
        }
        let is_local = |it: &&CSIStorageCapacity| {
            it.node_topology.iter().flat_map(|it| it.match_labels.iter()).any(|it| it.1 == model)
        };
        for mut capacity in self.everywhere::<CSIStorageCapacity>().filter(is_local).cloned() {
            let values =
                capacity.node_topology.iter_mut().flat_map(|it| it.match_labels.values_mut());
            values.filter(|value| *value == model).for_each(|value| *value = name.clone());
            let key = Key::new(Kind::CSIStorageCapacity, "", &renamed(&capacity.metadata.name));
            records.push(Record { key, slim: Slim::Other(Arc::new(capacity)) });
        }
        records
    }
}
