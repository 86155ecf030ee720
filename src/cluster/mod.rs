//! The indexed state of a cluster.
//!
//! Objects shrink on arrival, and the two large kinds are indexed so that a decision costs what
//! the pod's rules touch:
//!
//! ```text
//! label key ── value ─┐                       namespace + label ─┐
//! taint ──────────────┼─> set of nodes        owner ─────────────┼─> group of like pods ─> nodes
//! size ───────────────┘                       label repelled ────┘
//! ```

mod admitted;
mod interner;
mod node_set;
mod nodes;
mod pods;
mod record;
mod shape;
mod table;
#[cfg(test)]
mod tests;
mod topology;
mod usage;

use std::borrow::Cow;
use std::collections::BTreeSet;

use self::admitted::Admitted;
pub use self::node_set::{Members, NodeId, NodeSet};
pub use self::nodes::{GrowthSign, Nodes, Size};
pub use self::pods::{Group, GroupId, Placed, Pods};
pub use self::record::{Key, Record};
use self::record::{PackedWorkload, Slim};
pub use self::shape::{Owner, Shape};
use self::table::{Keyed, Table};
pub use self::topology::{DomainId, Topology};
use crate::model::classes::{PriorityClass, RuntimeClass};
use crate::model::digest::Digest;
use crate::model::kind::{Kind, Kinds};
use crate::model::limit_range::LimitRange;
use crate::model::meta::ObjectMeta;
use crate::model::pool::Pool;
use crate::model::quota::Quota;
use crate::model::resources::DEVICE_CLASS_PREFIX;
use crate::model::selector::NodeSelectorTerm;
use crate::model::service::Service;
use crate::model::storage::Claim;
use crate::model::workload::{DisruptionBudget, Workload};
use crate::model::{Text, label_keys};

#[derive(Default)]
pub struct Cluster {
    nodes: Nodes,
    pods: Pods,
    admitted: Admitted,
    namespaces: Table<ObjectMeta>,
    limit_ranges: Table<Box<LimitRange>>,
    quotas: Table<Box<Quota>>,
    claims: Table<Box<Claim>>,
    /// For each volume, what a node must meet to use it: every entry, by any of its terms.
    volumes: Table<Box<[Vec<NodeSelectorTerm>]>>,
    services: Table<Box<Service>>,
    workloads: foldhash::HashMap<Kind, Table<PackedWorkload>>,
    budgets: Table<Box<DisruptionBudget>>,
    runtime_classes: Table<RuntimeClass>,
    priority_classes: Table<PriorityClass>,
    storage_classes: Table<ObjectMeta>,
    /// The extended resource name that each DeviceClass supplies.
    device_classes: Table<Text>,
    pools: Table<Pool>,
    autoscaler_status: Table<()>,
    autoscaler_leases: Table<()>,
    unreadable: BTreeSet<Key>,
    stale: Kinds,
}

/// Changes.
impl Cluster {
    pub fn apply(&mut self, Record { key, slim }: Record) {
        self.unreadable.remove(&key);
        match slim {
            Slim::Node(node) => self.nodes.apply(&key.name, node),
            Slim::Pod(pod) => {
                if !self.pods.keyed().contains(&key) {
                    self.admitted.mark_seen(&key);
                }
                self.pods.apply(&key, pod, &mut self.nodes);
            }
            Slim::Namespace(namespace) => self.namespaces.put(&key, namespace),
            Slim::LimitRange(range) => self.limit_ranges.put(&key, range),
            Slim::Quota(quota) => self.quotas.put(&key, quota),
            Slim::Claim(claim) => self.claims.put(&key, claim),
            Slim::Volume(reach) => self.volumes.put(&key, reach),
            Slim::Service(service) => self.services.put(&key, service),
            Slim::Workload(packed) => self.workloads.entry(key.kind).or_default().put(&key, packed),
            Slim::Budget(budget) => self.budgets.put(&key, budget),
            Slim::RuntimeClass(class) => self.runtime_classes.put(&key, class),
            Slim::PriorityClass(class) => self.priority_classes.put(&key, class),
            Slim::StorageClass(class) => self.storage_classes.put(&key, class),
            Slim::DeviceClass(resource) => self.device_classes.put(&key, resource),
            Slim::Pool(pool) => self.pools.put(&key, pool),
            Slim::AutoscalerSign if key.kind == Kind::Lease => self.autoscaler_leases.put(&key, ()),
            Slim::AutoscalerSign => self.autoscaler_status.put(&key, ()),
            Slim::Irrelevant => {}
            Slim::Unreadable => {
                self.delete(&key);
                self.unreadable.insert(key);
            }
        }
    }

    /// Whether applying `record` would change nothing. Asking needs no write lock, and it is so for
    /// most of a relist, and for heartbeats and most status updates.
    pub fn already_has(&self, Record { key, slim }: &Record) -> bool {
        match slim {
            Slim::Node(node) => self.nodes.already_has(&key.name, node),
            Slim::Pod(pod) => self.pods.already_has(key, pod, &self.nodes),
            Slim::Workload(packed) => {
                self.workloads.get(&key.kind).and_then(|all| all.get(&key.namespace, &key.name))
                    == Some(packed)
            }
            _ => false,
        }
    }

    pub fn delete(&mut self, key: &Key) {
        self.unreadable.remove(key);
        match key.kind {
            Kind::Node => self.nodes.delete(&key.name),
            Kind::Pod => self.pods.delete(key, &mut self.nodes),
            Kind::Namespace => self.namespaces.delete(key),
            Kind::LimitRange => self.limit_ranges.delete(key),
            Kind::ResourceQuota => self.quotas.delete(key),
            Kind::PersistentVolumeClaim => self.claims.delete(key),
            Kind::PersistentVolume => self.volumes.delete(key),
            Kind::Service => self.services.delete(key),
            Kind::PodDisruptionBudget => self.budgets.delete(key),
            Kind::RuntimeClass => self.runtime_classes.delete(key),
            Kind::PriorityClass => self.priority_classes.delete(key),
            Kind::StorageClass => self.storage_classes.delete(key),
            Kind::DeviceClass => self.device_classes.delete(key),
            Kind::NodePool => self.pools.delete(key),
            Kind::ConfigMap => self.autoscaler_status.delete(key),
            Kind::Lease => self.autoscaler_leases.delete(key),
            workload => self.workloads.entry(workload).or_default().delete(key),
        }
    }

    /// Records whether the objects of `kind` may have changed unseen.
    pub fn set_stale(&mut self, kind: Kind, stale: bool) {
        self.stale = if stale { self.stale | kind } else { self.stale - kind };
    }
}

/// Bookkeeping, for the sources and the metrics. Unreadable objects count as held.
impl Cluster {
    fn keyed(&self, kind: Kind) -> Option<&dyn Keyed> {
        Some(match kind {
            Kind::Node => self.nodes.keyed(),
            Kind::Pod => self.pods.keyed(),
            Kind::Namespace => &self.namespaces,
            Kind::LimitRange => &self.limit_ranges,
            Kind::ResourceQuota => &self.quotas,
            Kind::PersistentVolumeClaim => &self.claims,
            Kind::PersistentVolume => &self.volumes,
            Kind::Service => &self.services,
            Kind::PodDisruptionBudget => &self.budgets,
            Kind::RuntimeClass => &self.runtime_classes,
            Kind::PriorityClass => &self.priority_classes,
            Kind::StorageClass => &self.storage_classes,
            Kind::DeviceClass => &self.device_classes,
            Kind::NodePool => &self.pools,
            Kind::ConfigMap => &self.autoscaler_status,
            Kind::Lease => &self.autoscaler_leases,
            workload => self.workloads.get(&workload)?,
        })
    }

    pub fn unreadable(&self, kind: Kind) -> impl Iterator<Item = &Key> {
        self.unreadable.range(Key::new(kind, "", "")..).take_while(move |key| key.kind == kind)
    }

    /// The namespaces that hold an object of `kind`. That of a cluster-wide kind is empty.
    pub fn namespaces_holding(&self, kind: Kind) -> BTreeSet<Text> {
        let readable = self.keyed(kind).into_iter().flat_map(Keyed::namespaces);
        readable.chain(self.unreadable(kind).map(|key| &key.namespace)).cloned().collect()
    }

    pub fn names<'a>(&'a self, kind: Kind, namespace: &'a str) -> impl Iterator<Item = &'a str> {
        let unreadable = self.unreadable(kind).filter(move |key| key.namespace == namespace);
        let readable = self.keyed(kind).into_iter().flat_map(|table| table.names(namespace));
        readable.chain(unreadable.map(|key| key.name.as_str()))
    }

    pub fn holds(&self, key: &Key) -> bool {
        self.keyed(key.kind).is_some_and(|table| table.contains(key))
            || self.unreadable.contains(key)
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.keyed(kind).map_or(0, Keyed::len) + self.unreadable(kind).count()
    }

    pub fn stale(&self) -> Kinds {
        self.stale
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

    pub fn admitted(&self) -> &Admitted {
        &self.admitted
    }

    /// A namespace that is not known has only the label that every namespace has.
    pub fn namespace(&self, name: &Text) -> Cow<'_, ObjectMeta> {
        let unknown = || ObjectMeta {
            name: name.clone(),
            labels: [(label_keys::NAMESPACE_NAME, name.clone())].into_iter().collect(),
            ..ObjectMeta::default()
        };
        self.namespaces.get("", name).map_or_else(|| Cow::Owned(unknown()), Cow::Borrowed)
    }

    pub fn limit_ranges(&self, namespace: &str) -> Vec<&LimitRange> {
        self.limit_ranges.values(namespace).map(Box::as_ref).collect()
    }

    pub fn quotas(&self, namespace: &str) -> Vec<&Quota> {
        self.quotas.values(namespace).map(Box::as_ref).collect()
    }

    pub fn budgets(&self, namespace: &str) -> impl Iterator<Item = &DisruptionBudget> {
        self.budgets.values(namespace).map(Box::as_ref)
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Claim> {
        self.claims.get(namespace, name).map(Box::as_ref)
    }

    /// The claims whose names start with `prefix`, each with the rest of its name.
    pub fn claims_named<'a>(
        &'a self,
        namespace: &str,
        prefix: &str,
    ) -> impl Iterator<Item = (&'a str, &'a Claim)> {
        self.claims.with_prefix(namespace, prefix).map(|(rest, claim)| (rest, claim.as_ref()))
    }

    pub fn volume_reach(&self, name: &str) -> &[Vec<NodeSelectorTerm>] {
        self.volumes.get("", name).map_or(&[], Box::as_ref)
    }

    /// `None` also for one that is judged through its owner, whose template is not kept.
    pub fn workload(&self, kind: Kind, namespace: &str, name: &str) -> Option<Workload> {
        self.workloads.get(&kind)?.get(namespace, name)?.unpack()
    }

    pub fn replicas(&self, namespace: &str, owner: &Owner) -> Option<u64> {
        match self.workloads.get(&owner.kind)?.get(namespace, &owner.name)? {
            PackedWorkload::Json { replicas, .. } => Some(*replicas),
            PackedWorkload::Owned(_) => None,
        }
    }

    /// The revisions that a Deployment remembers or would adopt, each with its `pod-template-hash`.
    pub fn revisions(&self, namespace: &str, deployment: &str) -> Vec<(Text, Digest)> {
        let prefix = format!("{deployment}-");
        let sets = self.workloads.get(&Kind::ReplicaSet).into_iter();
        sets.flat_map(|sets| sets.with_prefix(namespace, &prefix))
            .filter(|(hash, _)| !hash.contains('-'))
            .filter_map(|(hash, set)| Some((hash.into(), set.revision()?)))
            .collect()
    }

    pub fn runtime_class(&self, name: &str) -> Option<&RuntimeClass> {
        self.runtime_classes.get("", name)
    }

    pub fn priority_classes(&self) -> impl Iterator<Item = &PriorityClass> {
        self.priority_classes.values("")
    }

    /// The newest of the classes marked as default.
    pub fn default_storage_class(&self) -> Option<&Text> {
        let classes = self.storage_classes.values("");
        let defaults = classes.filter(|class| class.annotations().is_default_class == "true");
        defaults.min_by_key(|class| std::cmp::Reverse(class.created())).map(|class| &class.name)
    }

    /// Whether a DeviceClass can supply this extended resource, which nodes then need not list.
    pub fn device_class_supplies(&self, resource: &str) -> bool {
        resource.starts_with(DEVICE_CLASS_PREFIX)
            || self.device_classes.values("").any(|supplied| supplied == resource)
    }

    pub fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.values("")
    }

    /// The namespaces that hold cluster-autoscaler's status ConfigMap or its Lease.
    pub fn autoscaler_namespaces(&self) -> impl Iterator<Item = &Text> {
        self.autoscaler_status.namespaces().chain(self.autoscaler_leases.namespaces())
    }

    /// What the nodes show of others, of unknown shape, that may appear.
    pub fn growth_sign(&self, now: i64) -> Option<GrowthSign> {
        const JOINING_SECONDS: i64 = 30 * 60;
        let is_hidden = |sign: &GrowthSign| *sign != GrowthSign::Karpenter || self.pools.len() == 0;
        let awaits_workers = || {
            let created = self.namespaces.get("", "kube-system").and_then(ObjectMeta::created);
            created.is_none_or(|created| created >= now - JOINING_SECONDS)
                && self.nodes.are_control_plane_since(now - JOINING_SECONDS)
        };
        let sign = self.nodes.growth_sign().filter(is_hidden);
        sign.or_else(|| awaits_workers().then_some(GrowthSign::NewCluster))
    }
}
