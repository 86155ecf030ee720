//! The slices by node and by pool, and the devices that claims have taken.

use std::any::Any;
use std::hash::Hash;

use super::prelude::*;
use super::record::Entry;
use crate::kinds::resource_claim::SlimClaim;
use crate::kinds::resource_slice::{ResourceSlice, SliceSpec};
use crate::model::device::{Allocation, DeviceId};

type Lists<K, T> = Shared<HashMap<K, Vec<Arc<T>>>>;

#[derive(Clone, Default)]
pub struct Devices {
    /// Those that name no node are under the empty name.
    slices_by_node: Lists<Text, ResourceSlice>,
    slices_by_pool: Lists<[Text; 2], ResourceSlice>,
    /// By namespace and name.
    allocations_by_pod: Lists<[Text; 2], Allocation>,
    users: Shared<HashMap<DeviceId, i64>>,
}

/// One pod's use of the devices of one claim. They are free again when no pod uses them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    pub holder: Holder,
    pub allocation: Arc<Allocation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// A claim that pods name, or a pod of the cluster with claims of its own.
    Object(Key),
    /// A simulated pod, on the node with this name.
    Simulated(Arc<Shape>, Text),
}

impl Devices {
    /// Counts a slice or a claim in, or with a `sign` of -1 out. Other objects change nothing.
    pub(super) fn count(&mut self, entry: &Entry, sign: i64) {
        let any: &dyn Any = &**entry;
        if let Some(SlimClaim { namespace, pod, allocation: Some(allocation), users, .. }) =
            any.downcast_ref()
        {
            for id in &allocation.devices {
                let count = self.users.entry(id.clone()).or_default();
                *count += sign * users;
                if *count == 0 {
                    self.users.remove(id);
                }
            }
            if let Some(pod) = pod {
                list(
                    &mut self.allocations_by_pod,
                    [namespace.clone(), pod.clone()],
                    allocation,
                    sign,
                );
            }
        } else if let Ok(slice) = Arc::clone(entry).downcast::<ResourceSlice>() {
            list(&mut self.slices_by_pool, pool_of(&slice.spec), &slice, sign);
            let node = &slice.spec.node_name;
            list(&mut self.slices_by_node, node.clone(), &slice, sign);
            if let Some(slices) = self.slices_by_node.get_mut(node) {
                slices.sort_by(|one, other| one.metadata.name.cmp(&other.metadata.name));
            }
        }
    }

    /// With an empty name, the slices that are not for one node.
    pub fn slices_on(&self, node: &str) -> &[Arc<ResourceSlice>] {
        self.slices_by_node.get(node).map_or(&[], Vec::as_slice)
    }

    /// The slices of the same driver and pool, in any generation.
    pub fn pool(&self, slice: &SliceSpec) -> &[Arc<ResourceSlice>] {
        self.slices_by_pool.get(&pool_of(slice)).map_or(&[], Vec::as_slice)
    }

    pub fn users(&self, device: &DeviceId) -> i64 {
        self.users.get(device).copied().unwrap_or(0)
    }

    /// What the pod has got through claims of its own.
    pub fn allocations_of(&self, pod: &Key) -> &[Arc<Allocation>] {
        let key = [pod.namespace.clone(), pod.name.clone()];
        self.allocations_by_pod.get(&key).map_or(&[], Vec::as_slice)
    }
}

fn pool_of(slice: &SliceSpec) -> [Text; 2] {
    [slice.driver.clone(), slice.pool.name.clone()]
}

fn list<K: Clone + Eq + Hash, T>(lists: &mut Lists<K, T>, key: K, item: &Arc<T>, sign: i64) {
    let items = lists.entry(key.clone()).or_default();
    if sign > 0 {
        items.push(Arc::clone(item));
    } else {
        items.retain(|other| !Arc::ptr_eq(other, item));
    }
    if items.is_empty() {
        lists.remove(&key);
    }
}
