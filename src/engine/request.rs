//! What the engine is asked about.

use super::Edit;
use crate::checks::drain::BlockingBudget;
use crate::checks::prelude::*;
use crate::kinds::pod::Binding;
use crate::kinds::service::Service;

/// Something that is about to happen in a namespace.
#[derive(Clone, Debug)]
pub struct Request {
    pub namespace: Text,
    pub change: Change,
    pub sender: Sender,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    Anyone,
    /// It changes only the number of replicas.
    Autoscaler,
    /// Flux or Argo CD, trying every object before they apply any.
    SyncDryRun,
}

impl Request {
    pub fn new(namespace: Text, change: Change) -> Self {
        Self { namespace, change, sender: Sender::Anyone }
    }
}

#[derive(Clone, Debug)]
pub enum Change {
    /// A new pod, as a validating webhook sees it.
    Pod(Box<Pod>),
    /// A new pod as it is written, before the API server and podfit have added anything.
    PodManifest(Box<Pod>),
    Resize {
        new: Box<Pod>,
        old: Box<Pod>,
    },
    Binding(Box<Binding>),
    Claim {
        new: Box<PersistentVolumeClaim>,
        old: Option<Box<PersistentVolumeClaim>>,
    },
    Service {
        new: Box<Service>,
        old: Option<Box<Service>>,
    },
    /// Each workload needs its template's digest, which
    /// [`crate::kinds::object::Object::read`] records.
    Workload {
        kind: Kind,
        new: Box<Workload>,
        old: Option<Box<Workload>>,
    },
    Scale {
        kind: Kind,
        name: Text,
        from: i32,
        to: i32,
    },
    /// The index supplies the target.
    Autoscaler {
        new: Box<Autoscaler>,
        target: Option<(Kind, Box<Workload>)>,
    },
    /// A running pod that a drain evicts.
    Eviction(Box<Pod>),
    Drain(Box<BlockingBudget>),
    /// An admin's change to what the workloads run under.
    Edit(Box<Edit>),
}
