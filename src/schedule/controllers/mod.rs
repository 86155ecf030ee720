//! kube-controller-manager: which pods each workload creates and deletes next.

mod daemon_set;
mod deployment;
pub mod eviction;
mod replica_set;
mod stateful_set;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::daemon_set::DaemonSet;
pub use self::deployment::Deployment;
pub use self::stateful_set::StatefulSet;
use crate::cluster::{BoundPod, NodeId, Shape, State};

#[derive(Clone)]
pub enum Controller {
    /// Keeps this many pods. A Job does the same, as far as a forecast looks.
    ReplicaSet(u64),
    Deployment(Deployment),
    StatefulSet(StatefulSet),
    DaemonSet(DaemonSet),
    /// Evicts its pod, and then makes this many.
    Eviction(u64),
}

/// The number is the pod's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create(u64),
    Delete(u64),
    DeleteOutdated(u64),
    EvictOutdated(u64),
}

impl Controller {
    pub fn sync(&mut self, pods: &Replicas, rng: &mut fastrand::Rng) -> Vec<Action> {
        match self {
            Self::ReplicaSet(replicas) => replica_set::recreate(*replicas, pods, rng),
            Self::Deployment(deployment) => deployment.sync(pods, rng),
            Self::StatefulSet(set) => set.sync(pods),
            Self::DaemonSet(set) => set.sync(pods),
            Self::Eviction(successors) => eviction::sync(*successors, pods),
        }
    }
}

#[derive(Clone)]
pub struct Replica {
    pub shape: Arc<Shape>,
    pub node: Option<NodeId>,
    pub state: State,
}

impl Replica {
    pub fn pending(shape: Arc<Shape>) -> Self {
        Self { shape, node: None, state: State::default() }
    }

    pub fn bound(&self) -> Option<BoundPod> {
        Some(BoundPod { shape: Arc::clone(&self.shape), node: self.node?, state: self.state })
    }
}

impl From<BoundPod> for Replica {
    fn from(BoundPod { shape, node, state }: BoundPod) -> Self {
        Self { shape, node: Some(node), state }
    }
}

/// A workload's pods, by index: an ordinal, a DaemonSet's node, or else just a number.
#[derive(Clone, Default)]
pub struct Replicas {
    /// Those of the template that is wanted. The three sets below are among them.
    pub current: BTreeMap<u64, Replica>,
    pub outdated: BTreeMap<u64, Replica>,
    /// The controller asks for them, and no quota has let them in yet.
    pub uncreated: BTreeSet<u64>,
    /// They have no node, whether created or not.
    pub unscheduled: BTreeSet<u64>,
    /// They have a node, and are about to be ready.
    pub starting: BTreeSet<u64>,
}

impl Replicas {
    /// Adds a pod that exists.
    pub fn insert(&mut self, index: u64, pod: Replica) {
        self.unscheduled.extend(pod.node.is_none().then_some(index));
        self.current.insert(index, pod);
    }

    pub fn scheduled(&self) -> u64 {
        (self.current.len() - self.unscheduled.len()) as u64
    }

    pub fn ready(&self) -> u64 {
        self.scheduled() - self.starting.len() as u64
    }

    fn is_ready(&self, index: u64) -> bool {
        self.current.contains_key(&index)
            && !self.unscheduled.contains(&index)
            && !self.starting.contains(&index)
    }
}
