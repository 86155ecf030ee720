//! What is kept of a pod. The replicas of a workload differ only in name, node and state.

use std::cmp::Ordering;

use super::pod_labels::PodLabels;
use super::prelude::*;
use crate::model::affinity::PodAffinityTerm;
use crate::model::device::PodResourceClaim;
use crate::model::feature::{Feature, Features};
use crate::model::footprint::Footprint;
use crate::model::volume::{InlineDisk, Volume};

/// The workload that a pod belongs to. For a Deployment's pod that is the Deployment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub kind: Kind,
    pub name: Text,
}

impl From<&Key> for Owner {
    fn from(workload: &Key) -> Self {
        Self { kind: workload.kind, name: workload.name.clone() }
    }
}

impl Owner {
    pub fn of(pod: &ObjectMeta) -> Option<Self> {
        let controller = pod.controller()?;
        let kind = Kind::of_owner(controller)?;
        // A ReplicaSet is named after its Deployment and its pods' hash label.
        let hash = pod.labels.get(label_keys::TEMPLATE_HASH).filter(|_| kind == Kind::ReplicaSet);
        match hash.and_then(|hash| controller.name.strip_suffix(&**hash)?.strip_suffix('-')) {
            Some(name) => Some(Self { kind: Kind::Deployment, name: name.into() }),
            None => Some(Self { kind, name: controller.name.clone() }),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, derive_more::Deref)]
pub struct Shape {
    #[deref(forward)]
    pub(super) common: Arc<Common>,
    pub labels: PodLabels,
    pub owner: Option<Owner>,
    pub mounts: Box<[Mount]>,
}

/// What pods share even if each has labels, an owner and claims of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Common {
    pub namespace: Text,
    pub traits: Arc<Traits>,
    pub tolerations: Arc<[Toleration]>,
}

/// A volume that can keep other pods away.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mount {
    Claim(Text),
    /// Its class stands for it: its claim's name would give each replica a shape of its own.
    Ephemeral(Option<Text>),
    Disk(Box<InlineDisk>),
}

impl Mount {
    pub fn of(volume: &Volume) -> Option<Self> {
        match (volume.claim_name(), volume.claim_template()) {
            (Some(claim), _) => Some(Self::Claim(claim.clone())),
            (_, Some(it)) => Some(Self::Ephemeral(it.spec.class(&it.metadata).cloned())),
            _ => volume.inline_disk().map(|disk| Self::Disk(disk.into())),
        }
    }
}

/// The part of a shape that pods with different labels, and whole workloads, often share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Traits {
    pub footprint: Footprint,
    pub demand: Amounts,
    pub priority: Option<i32>,
    pub has_controller: bool,
    pub is_daemon: bool,
    pub host_ports: Box<[Port]>,
    pub resource_claims: Box<[PodResourceClaim]>,
    pub features: Features,
    /// More than its template has show that a webhook has added some.
    pub containers: usize,
    /// Required anti-affinity, which repels later pods too.
    pub anti_affinity: Box<[PodAffinityTerm]>,
    /// While the pod has no node: its scheduler, and what a kubelet would check if it were bound.
    pub unbound: Option<Box<PodSpec>>,
    pub skips_placement: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub terminating: bool,
    /// Only for a pod that is not terminating.
    pub unready: bool,
    /// It has no node, and is about to take room on one.
    pub queued: bool,
}

impl State {
    /// As a PodDisruptionBudget counts a pod that has a node.
    pub fn is_healthy(self) -> bool {
        !self.terminating && !self.unready
    }
}

#[derive(Debug)]
pub struct SlimPod {
    /// `None` once the pod has finished, and takes nothing any more.
    pub shape: Option<Shape>,
    pub node_name: Text,
    pub state: State,
    /// Empty unless it is Pending, and has preempted others there.
    pub nominated_node: Text,
}

impl SlimPod {
    pub fn of(mut pod: Pod) -> Self {
        pod.spec.apply_api_defaults();
        let state = State {
            terminating: pod.metadata.is_being_deleted(),
            unready: pod.status.is_unready() && !pod.metadata.is_being_deleted(),
            queued: pod.is_queued(),
        };
        let shape = (!pod.status.is_finished()).then(|| Shape::of(&pod, Footprint::of(&pod)));
        let is_waiting = state.queued && !state.terminating;
        let nominated_node =
            if is_waiting { pod.status.nominated_node_name } else { Text::default() };
        Self { shape, node_name: pod.spec.node_name, state, nominated_node }
    }
}

impl Shape {
    /// For a pod that does not exist yet, and so lacks what its controller and the API server add.
    pub fn predicted(pod: &Pod, footprint: Footprint, priority: i32, owner: Option<Owner>) -> Self {
        let mut shape = Self::of(pod, footprint);
        let traits = Arc::make_mut(&mut Arc::make_mut(&mut shape.common).traits);
        traits.priority = Some(priority);
        traits.has_controller |= owner.as_ref().is_some_and(|owner| owner.kind != Kind::Pod);
        traits.is_daemon |= owner.as_ref().is_some_and(|owner| owner.kind == Kind::DaemonSet);
        Self { owner, ..shape }
    }

    /// `None` if the pod is of no workload that podfit knows.
    pub fn workload(&self) -> Option<Key> {
        let owner = self.owner.as_ref().filter(|owner| owner.kind.is_workload())?;
        Some(Key::new(owner.kind, &self.namespace, &owner.name))
    }

    pub fn with_claims(&self, claims: impl Iterator<Item = Text>) -> Self {
        let mounts = self.mounts.iter().cloned().chain(claims.map(Mount::Claim)).collect();
        Self { mounts, ..self.clone() }
    }

    pub fn claims(&self) -> impl Iterator<Item = &Text> {
        self.mounts
            .iter()
            .filter_map(|it| if let Mount::Claim(name) = it { Some(name) } else { None })
    }

    pub fn uses_claim(&self, namespace: &str, name: &str) -> bool {
        self.namespace == namespace && self.claims().any(|claim| claim == name)
    }

    pub fn priority(&self, cluster: &Cluster) -> i32 {
        cluster.priority(self.traits.priority, &self.traits.footprint.priority_class)
    }

    /// An order that does not depend on the one in which the pods were read.
    pub fn cmp_by_name(&self, other: &Self) -> Ordering {
        let [own, others] = [self, other].map(|it| {
            (&it.namespace, it.owner.as_ref().map(|owner| &owner.name), it.traits.demand.compute())
        });
        own.cmp(&others).then_with(|| self.labels.iter().cmp(other.labels.iter()))
    }

    fn of(Pod { metadata, spec, .. }: &Pod, footprint: Footprint) -> Self {
        let unbound = (spec.node_name.is_empty() && !metadata.is_daemon()).then(|| {
            let mut kept = Box::<PodSpec>::default();
            kept.node_selector = spec.node_selector.clone();
            kept.affinity.node_affinity.required = spec.required_nodes().cloned();
            kept.os = spec.os.clone();
            kept.scheduler_name = spec.scheduler_name.clone();
            kept
        });
        let common = Common {
            namespace: metadata.namespace.clone(),
            tolerations: spec.tolerations.as_slice().into(),
            traits: Arc::new(Traits {
                demand: Amounts::demand(&footprint.total.requests),
                footprint,
                priority: spec.priority,
                has_controller: metadata.controller().is_some(),
                is_daemon: metadata.is_daemon(),
                host_ports: spec.host_ports().cloned().collect(),
                resource_claims: spec.resource_claims.as_slice().into(),
                features: Feature::needed_by(spec),
                containers: spec.lasting_containers().count(),
                anti_affinity: spec.required_anti_affinity().into(),
                unbound,
                skips_placement: metadata.skips_placement(),
            }),
        };
        Self {
            common: common.into(),
            labels: PodLabels::of(&metadata.labels),
            owner: Owner::of(metadata),
            mounts: spec.volumes.iter().filter_map(Mount::of).collect(),
        }
    }
}
