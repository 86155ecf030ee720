//! The indexed state of a cluster.
//!
//! Objects shrink on arrival, and the two large kinds are indexed so that a decision costs what
//! the pod's rules touch:
//!
//! ```text
//! label key ── value ─┐                       namespace + label ─┐
//! taint ──────────────┼─> set of nodes        owner ─────────────┼─> group of like pods ─> nodes
//! size ───────────────┘                       anti-affinity ─────┘
//! ```

mod budgets;
mod by_name;
mod devices;
mod interner;
mod moves;
mod node_objects;
mod node_set;
mod node_usage;
mod nodes;
mod placed;
mod pod_labels;
mod pods;
mod postings;
mod record;
mod selector_counts;
mod shape;
mod shared;
mod table;
#[cfg(test)]
mod tests;
mod topology;
mod totals;
mod usage;
mod volumes;

use std::borrow::Cow;

use self::devices::Devices;
pub use self::devices::{Holder, Reservation};
pub use self::moves::{BoundClaim, BoundPod, Move};
pub use self::node_set::{Members, NodeId, NodeSet};
pub use self::node_usage::NodeUsage;
pub use self::nodes::{GrowthSign, Nodes, Size};
pub use self::placed::Placed;
pub use self::pods::{Group, GroupId, Matched, Pods};
use self::prelude::*;
use self::record::{Entry, PackedWorkload, Slim};
pub use self::record::{Key, Record};
pub use self::selector_counts::SelectorCounts;
pub use self::shape::{Common, Mount, Owner, Shape, State};
pub use self::topology::{DomainId, Topology};
pub use self::totals::Usage;
use self::volumes::Volumes;
use crate::kinds::device_class::DeviceClass;
use crate::kinds::digest::Digest;
use crate::kinds::horizontal_pod_autoscaler::{Autoscaler, HorizontalPodAutoscaler};
use crate::kinds::namespace::Namespace;
use crate::kinds::node_pool::NodePool;
use crate::kinds::persistent_volume_claim::Claim;
use crate::kinds::priority_class::PriorityClass;
use crate::kinds::scaled_object::ScaledObject;
use crate::kinds::storage_class::StorageClass;
use crate::kinds::workload::Workload;
use crate::kinds::{Kinds, Stored, Typed};
use crate::model::resources::DEVICE_CLASS_PREFIX;

/// What most parts of the index are built from.
mod prelude {
    pub use std::collections::{BTreeMap, BTreeSet};
    pub use std::sync::Arc;

    pub use foldhash::HashMap;
    pub use smallvec::SmallVec;

    pub use super::interner::Interner;
    pub use super::placed::{Placed, PlacedList};
    pub use super::shape::{Shape, SlimPod, State};
    pub use super::shared::{Pages, Shared};
    pub use super::table::{Keyed, Table};
    pub use super::{BoundPod, Cluster, Key, Members, NodeId, NodeSet};
    pub use crate::kinds::Kind;
    pub use crate::model::amounts::Amounts;
    pub use crate::model::prelude::*;
}

/// A clone is a view: a cluster to try changes on. It shares the pages, label topologies and
/// namespaces of the original, and copies only those that it changes.
#[derive(Clone, educe::Educe)]
#[educe(Default)]
pub struct Cluster {
    nodes: Nodes,
    pods: Pods,
    volumes: Volumes,
    devices: Devices,
    budgets: budgets::Budgets,
    /// The other kinds, each at its place in [`Kind::ALL`].
    #[educe(Default = vec![Table::default(); Kind::ALL.len()])]
    objects: Vec<Table<Entry>>,
    /// Only in a view: what forecasts have done to it.
    moves: Shared<Vec<Move>>,
    unreadable: Shared<BTreeSet<Key>>,
    stale: Kinds,
    unlisted: Kinds,
}

fn is_same<T: PartialEq + 'static>(one: &Entry, other: &Entry) -> bool {
    one.downcast_ref::<T>().is_some_and(|one| Some(one) == other.downcast_ref())
}

/// Changes.
impl Cluster {
    pub fn apply(&mut self, Record { key, slim }: Record) {
        self.unreadable.remove(&key);
        match slim {
            Slim::Node(node) => self.nodes.apply(&key.name, node),
            Slim::Pod(pod) => self.pods.apply(&key, pod, &mut self.nodes),
            Slim::Volume(volume) => self.volumes.apply(&key, volume),
            Slim::Other(entry) => {
                let old = self.objects[key.kind as usize].insert(&key, Arc::clone(&entry));
                old.iter().for_each(|old| self.count_entry(old, -1));
                self.count_entry(&entry, 1);
            }
            Slim::Irrelevant => {}
            Slim::Unreadable => {
                self.delete(&key);
                self.unreadable.insert(key);
            }
        }
    }

    fn count_entry(&mut self, entry: &Entry, sign: i64) {
        self.devices.count(entry, sign);
        self.budgets.count(entry, sign);
    }

    /// Whether applying `record` would change nothing. Asking needs no write lock, and it is so for
    /// most of a relist, and for heartbeats and most status updates.
    pub fn already_has(&self, Record { key, slim }: &Record) -> bool {
        match slim {
            Slim::Node(node) => self.nodes.slim(&key.name) == Some(node),
            Slim::Pod(pod) => self.pods.already_has(key, pod, &self.nodes),
            Slim::Volume(volume) => self.volumes.get(&key.name) == Some(volume),
            Slim::Other(entry) => {
                let held = self.objects[key.kind as usize].get(&key.namespace, &key.name);
                held.is_some_and(|held| {
                    is_same::<PackedWorkload>(held, entry) || is_same::<Claim>(held, entry)
                })
            }
            Slim::Irrelevant | Slim::Unreadable => false,
        }
    }

    pub fn delete(&mut self, key: &Key) {
        self.unreadable.remove(key);
        match key.kind {
            Kind::Node => self.nodes.delete(&key.name),
            Kind::Pod => self.pods.delete(key, &mut self.nodes),
            Kind::PersistentVolume => self.volumes.delete(key),
            kind => {
                let old = self.objects[kind as usize].remove(key);
                old.iter().for_each(|old| self.count_entry(old, -1));
            }
        }
    }

    /// Records whether the objects of `kind` may have changed unseen.
    pub fn set_stale(&mut self, kind: Kind, stale: bool) {
        self.stale = if stale { self.stale | kind } else { self.stale - kind };
    }

    /// Records whether the source could not list `kind`.
    pub fn set_unlisted(&mut self, kind: Kind, unlisted: bool) {
        self.unlisted = if unlisted { self.unlisted | kind } else { self.unlisted - kind };
    }
}

/// Bookkeeping, for the sources and the metrics. Unreadable objects count as held.
impl Cluster {
    fn keyed(&self, kind: Kind) -> &dyn Keyed {
        match kind {
            Kind::Node => &self.nodes.registered,
            Kind::Pod => &self.pods.by_name,
            Kind::PersistentVolume => &self.volumes.by_name,
            kind => &self.objects[kind as usize],
        }
    }

    pub fn unreadable(&self, kind: Kind) -> impl Iterator<Item = &Key> {
        self.unreadable.range(Key::new(kind, "", "")..).take_while(move |key| key.kind == kind)
    }

    /// The namespaces that hold an object of `kind`. That of a cluster-wide kind is empty.
    pub fn namespaces_holding(&self, kind: Kind) -> BTreeSet<Text> {
        let readable = self.keyed(kind).namespaces();
        readable.chain(self.unreadable(kind).map(|key| &key.namespace)).cloned().collect()
    }

    pub fn names<'a>(&'a self, kind: Kind, namespace: &'a str) -> impl Iterator<Item = &'a str> {
        let unreadable = self.unreadable(kind).filter(move |key| key.namespace == namespace);
        let readable = self.keyed(kind).names(namespace);
        readable.chain(unreadable.map(|key| key.name.as_str()))
    }

    pub fn holds(&self, key: &Key) -> bool {
        self.keyed(key.kind).contains(key) || self.unreadable.contains(key)
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.keyed(kind).len() + self.unreadable(kind).count()
    }

    pub fn stale(&self) -> Kinds {
        self.stale
    }

    /// The kinds whose objects may exist unseen, so that their absence shows nothing.
    pub fn unlisted(&self) -> Kinds {
        self.unlisted
    }

    /// The kinds of which an object that matters in `namespace` could not be read.
    pub fn incomplete(&self, namespace: &str) -> Kinds {
        let matters = |key: &&Key| match key.kind {
            Kind::Namespace => key.name == namespace,
            _ => key.namespace.is_empty() || key.namespace == namespace,
        };
        self.unreadable.iter().filter(matters).map(|key| key.kind).collect()
    }
}

/// What the checks ask.
impl Cluster {
    pub fn nodes(&self) -> &Nodes {
        &self.nodes
    }

    pub fn pods(&self) -> &Pods {
        &self.pods
    }

    pub fn volumes(&self) -> &Volumes {
        &self.volumes
    }

    pub fn devices(&self) -> &Devices {
        &self.devices
    }

    /// A namespace that is not known has only the label that every namespace has.
    pub fn namespace(&self, name: &Text) -> Cow<'_, ObjectMeta> {
        let unknown = || ObjectMeta {
            name: name.clone(),
            labels: [(label_keys::NAMESPACE_NAME, name.clone())].into_iter().collect(),
            ..ObjectMeta::default()
        };
        self.get::<Namespace>("", name).map_or_else(|| Cow::Owned(unknown()), Cow::Borrowed)
    }

    /// What is kept of an object. The namespace of a cluster-wide kind is empty.
    pub fn get<K: Stored + Typed>(&self, namespace: &str, name: &str) -> Option<&K::Kept> {
        self.objects[K::KIND as usize].get(namespace, name)?.downcast_ref()
    }

    /// In the order of their names.
    pub fn all<K: Stored + Typed>(
        &self,
        namespace: &str,
    ) -> impl Iterator<Item = &K::Kept> + use<'_, K> {
        self.objects[K::KIND as usize].values(namespace).filter_map(|entry| entry.downcast_ref())
    }

    /// Those of all namespaces, in no order.
    pub fn everywhere<K: Stored + Typed>(&self) -> impl Iterator<Item = &K::Kept> {
        self.keyed(K::KIND).namespaces().flat_map(|namespace| self.all::<K>(namespace))
    }

    /// The objects whose names start with `prefix`, each with the rest of its name.
    pub fn with_prefix<'a, 'p, K: Stored + Typed>(
        &'a self,
        namespace: &str,
        prefix: &'p str,
    ) -> impl Iterator<Item = (&'a str, &'a K::Kept)> + use<'a, 'p, K> {
        self.objects[K::KIND as usize]
            .with_prefix(namespace, prefix)
            .filter_map(|(rest, entry)| Some((rest, entry.downcast_ref()?)))
    }

    fn packed(&self, kind: Kind, namespace: &str, name: &str) -> Option<&PackedWorkload> {
        self.objects[kind as usize].get(namespace, name)?.downcast_ref()
    }

    /// `None` also for one that is judged through its owner, whose template is not kept.
    pub fn workload(&self, kind: Kind, namespace: &str, name: &str) -> Option<Workload> {
        self.packed(kind, namespace, name)?.unpack()
    }

    pub fn cron_job_of<'a>(&self, namespace: &str, job: &'a str) -> Option<&'a str> {
        let is_scheduled = matches!(
            self.packed(Kind::Job, namespace, job)?,
            PackedWorkload::Job { is_scheduled: true, .. }
        );
        Some(job.rsplit_once('-').filter(|_| is_scheduled)?.0)
    }

    /// How many pods a workload runs at once.
    pub fn replicas(&self, namespace: &str, owner: &Owner) -> Option<u64> {
        match self.packed(owner.kind, namespace, &owner.name)? {
            PackedWorkload::Json { replicas, .. } | PackedWorkload::Job { replicas, .. } => {
                Some(*replicas)
            }
            PackedWorkload::Owned(_) => None,
        }
    }

    /// The revisions that a Deployment remembers or would adopt, each with its `pod-template-hash`.
    pub fn revisions(&self, namespace: &str, deployment: &str) -> Vec<(Text, Digest)> {
        let prefix = format!("{deployment}-");
        self.objects[Kind::ReplicaSet as usize]
            .with_prefix(namespace, &prefix)
            .filter(|(hash, _)| !hash.contains('-'))
            .filter_map(|(hash, set)| {
                Some((hash.into(), set.downcast_ref::<PackedWorkload>()?.revision()?))
            })
            .collect()
    }

    /// A pod's priority. The API server writes it into each pod, and a template has only the class.
    pub fn priority(&self, written: Option<i32>, class: &str) -> i32 {
        let built_in = || match class {
            "system-node-critical" => 2_000_001_000,
            "system-cluster-critical" => 2_000_000_000,
            _ => 0,
        };
        let of_class = || self.get::<PriorityClass>("", class).map(|class| class.value);
        written.or_else(of_class).unwrap_or_else(built_in)
    }

    /// The newest of the classes marked as default.
    pub fn default_storage_class(&self) -> Option<&Text> {
        let defaults = self.all::<StorageClass>("").filter(|class| class.is_default());
        let newest = defaults.min_by_key(|class| std::cmp::Reverse(class.metadata.created()));
        newest.map(|class| &class.metadata.name)
    }

    /// Whether a DeviceClass can supply this extended resource, which nodes then need not list.
    pub fn device_class_supplies(&self, resource: &str) -> bool {
        resource.starts_with(DEVICE_CLASS_PREFIX) || self.device_class_for(resource).is_some()
    }

    /// The newest of the classes that supply this extended resource.
    pub fn device_class_for(&self, resource: &str) -> Option<&DeviceClass> {
        if let Some(name) = resource.strip_prefix(DEVICE_CLASS_PREFIX) {
            return self.get::<DeviceClass>("", name);
        }
        let all =
            self.all::<DeviceClass>("").filter(|it| it.spec.extended_resource_name == resource);
        all.min_by_key(|class| std::cmp::Reverse(class.metadata.created()))
    }

    pub fn autoscalers(&self, namespace: &str) -> impl Iterator<Item = &Autoscaler> + use<'_> {
        self.autoscalers_even_if_paused(namespace).filter(|autoscaler| !autoscaler.is_paused())
    }

    pub fn autoscalers_even_if_paused(
        &self,
        namespace: &str,
    ) -> impl Iterator<Item = &Autoscaler> + use<'_> {
        self.all::<ScaledObject>(namespace)
            .chain(self.all::<HorizontalPodAutoscaler>(namespace))
            .flatten()
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.all::<NodePool>("")
    }

    /// What the nodes show of others, of unknown shape, that may appear.
    pub fn growth_sign(&self, now: i64) -> Option<GrowthSign> {
        const JOINING_SECONDS: i64 = 30 * 60;
        let is_hidden =
            |sign: &GrowthSign| *sign != GrowthSign::Karpenter || self.pools().next().is_none();
        let awaits_workers = || {
            let created = self.get::<Namespace>("", "kube-system").and_then(ObjectMeta::created);
            created.is_none_or(|created| created >= now - JOINING_SECONDS)
                && self.nodes.are_control_plane_since(now - JOINING_SECONDS)
        };
        let sign = self.nodes.growth_sign().filter(is_hidden);
        sign.or_else(|| awaits_workers().then_some(GrowthSign::NewCluster))
    }
}
