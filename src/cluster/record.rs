//! Objects cut down to what the index keeps.
//! This is the costly half of a change, and needs no lock.

use std::any::Any;

use super::nodes::SlimNode;
use super::prelude::*;
use crate::kinds::Body;
use crate::kinds::digest::Digest;
use crate::kinds::object::Object;
use crate::kinds::persistent_volume::SlimVolume;
use crate::kinds::workload::Workload;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    /// Empty for a cluster-wide kind.
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        let namespace = match namespace {
            _ if !kind.api().is_namespaced => "",
            "" => "default",
            named => named,
        };
        Self { kind, namespace: namespace.into(), name: name.into() }
    }

    /// The kind and the name, as users know them. A custom workload's name starts with its kind.
    pub fn shown(&self) -> (&str, &str) {
        self.name
            .split_once('/')
            .filter(|_| self.kind == Kind::Custom)
            .unwrap_or((self.kind.name(), &self.name))
    }
}

/// Such as `Deployment shop/web`.
impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        let (kind, name) = self.shown();
        write!(f, "{kind} {}{slash}{name}", self.namespace)
    }
}

pub struct Record {
    pub key: Key,
    pub(super) slim: Slim,
}

pub(super) enum Slim {
    Node(SlimNode),
    Pod(SlimPod),
    Volume(Arc<SlimVolume>),
    Other(Entry),
    Irrelevant,
    Unreadable,
}

/// What is kept of an object that is not a node, a pod or a volume: a [`PackedWorkload`], or its
/// kind's [`crate::kinds::Stored::Kept`].
pub(super) type Entry = Arc<dyn Any + Send + Sync>;

impl Record {
    /// Stands for an object that exists, and whose content is not known.
    pub fn unreadable(key: Key) -> Self {
        Self { key, slim: Slim::Unreadable }
    }

    /// A pod like one of the index. With an empty `node_name` it is Pending.
    pub fn of_pod(key: Key, shape: &Shape, node_name: Text, state: State) -> Self {
        let (shape, nominated_node) = (Some(shape.clone()), Text::default());
        Self { key, slim: Slim::Pod(SlimPod { shape, node_name, state, nominated_node }) }
    }
}

impl Cluster {
    /// What would put the object back as it is now.
    pub fn record(&self, key: &Key) -> Option<Record> {
        let slim = match key.kind {
            Kind::Node => Slim::Node(self.nodes.slim(&key.name)?.clone()),
            Kind::Pod => Slim::Pod(self.pods.slim(key, &self.nodes)?),
            Kind::PersistentVolume => {
                Slim::Volume(self.volumes.by_name.get("", &key.name)?.clone())
            }
            kind => {
                Slim::Other(self.objects[kind as usize].get(&key.namespace, &key.name)?.clone())
            }
        };
        Some(Record { key: key.clone(), slim })
    }
}

impl From<Object> for Record {
    fn from(mut object: Object) -> Self {
        let kind = object.kind;
        let metadata = object.metadata_mut();
        let key = Key::new(kind, &metadata.namespace, &metadata.name);
        metadata.namespace = key.namespace.clone();
        let slim = match object.body {
            _ if kind.api().only_name.is_some_and(|name| name != key.name) => Slim::Irrelevant,
            Body::Node(node) => Slim::Node(SlimNode::of(&node)),
            Body::Pod(pod) => Slim::Pod(SlimPod::of(*pod)),
            Body::PersistentVolume(volume) => Slim::Volume(SlimVolume::of(&volume).into()),
            Body::Workload(workload) => Slim::Other(Arc::new(PackedWorkload::of(kind, *workload))),
            other => other.keep().map_or(Slim::Irrelevant, Slim::Other),
        };
        Self { key, slim }
    }
}

/// Templates are read only for `/scale`, and take a third of the space as slim JSON.
#[derive(Clone, PartialEq, Eq)]
pub enum PackedWorkload {
    Json {
        json: Arc<[u8]>,
        replicas: u64,
    },
    /// Nothing scales a Job, and there may be one for each pod, so its template is not kept.
    Job {
        replicas: u64,
        /// Whether a CronJob has made it, and so has named it after itself and the time.
        is_scheduled: bool,
    },
    /// Judged through its owner.
    Owned(Option<Digest>),
}

impl PackedWorkload {
    fn of(kind: Kind, mut workload: Workload) -> Self {
        if kind == Kind::Job {
            let (owner, stem) =
                (workload.metadata.controller(), workload.metadata.name.rsplit_once('-'));
            let is_scheduled = owner
                .zip(stem)
                .is_some_and(|(it, (stem, _))| it.kind == "CronJob" && it.name == stem);
            return Self::Job { replicas: workload.pods_left_at_once(), is_scheduled };
        } else if workload.is_judged_through_owner(kind) {
            return Self::Owned(workload.revision());
        }
        (workload.metadata.labels, workload.status) = Default::default();
        let json = serde_json::to_vec(&workload).unwrap_or_default().into();
        Self::Json { json, replicas: workload.replicas(kind) }
    }

    pub fn unpack(&self) -> Option<Workload> {
        match self {
            Self::Json { json, .. } => serde_json::from_slice(json).ok(),
            Self::Job { .. } | Self::Owned(_) => None,
        }
    }

    pub fn revision(&self) -> Option<Digest> {
        match self {
            Self::Json { .. } => self.unpack()?.revision(),
            Self::Job { .. } => None,
            Self::Owned(revision) => *revision,
        }
    }
}
