//! How much more a cluster can run.

mod autoscalers;
mod pools;

pub use self::autoscalers::AtMaximum;
pub use self::pools::PoolRoom;
use super::pools::from_nodes;
use super::{Manifest, Simulation, key_of};
use crate::cluster::Key;
use crate::engine::{Change, Headroom, Request};
use crate::kinds::Body;
use crate::kinds::object::Object;
use crate::model::Text;

/// As many pods as Kubernetes supports in a cluster.
pub const MAX_MORE: u64 = 150_000;

/// How many more replicas of one workload fit.
pub struct Room {
    pub key: Key,
    pub headroom: Headroom,
    /// The pools whose nodes would be full.
    pub full_pools: Vec<Text>,
}

/// The room in the whole cluster.
pub struct Overview {
    pub pools: Vec<PoolRoom>,
    pub at_maximum: AtMaximum,
}

impl Simulation<'_> {
    /// For a workload that runs. `None` if it has no replicas to count, as a DaemonSet has not.
    pub fn room_for(&self, key: &Key) -> Option<Room> {
        self.room(self.whole(key)?)
    }

    /// For a manifest, on its own, in place of the workload of that name.
    pub fn room_for_manifest(&self, Manifest { object, .. }: &Manifest) -> Option<Room> {
        self.room(&self.as_stored(object))
    }

    fn room(&self, object: &Object) -> Option<Room> {
        let key = key_of(object);
        let change = match (&object.body, self.whole(&key).map(|old| &old.body)) {
            (Body::Workload(new), Some(Body::Workload(old))) => {
                Change::Workload { kind: key.kind, new: new.clone(), old: Some(old.clone()) }
            }
            (Body::Workload(new), _) => {
                Change::Workload { kind: key.kind, new: new.clone(), old: None }
            }
            (Body::Pod(pod), _) => Change::PodManifest(pod.clone()),
            _ => return None,
        };
        let request = Request::new(key.namespace.clone(), change);
        let headroom = self.engine().headroom(&request, |running| running + MAX_MORE)?;
        let pools = from_nodes::divide(&self.context(), self.view.nodes().all());
        let full = pools.into_iter().filter(|(_, nodes)| nodes.overlaps(&headroom.full_nodes));
        Some(Room { key, full_pools: full.map(|(name, _)| name).collect(), headroom })
    }

    /// `played` hears of each node and autoscaler. With a `namespace`, only its own scale up.
    pub fn overview(&self, namespace: Option<&str>, played: &dyn Fn()) -> Overview {
        let pools = self.maintenance().pool_rooms(played);
        Overview { pools, at_maximum: self.fork().at_maximum(namespace, played) }
    }
}
