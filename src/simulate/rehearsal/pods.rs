//! The pods by name, each with what the index forgets and its successor needs.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::cluster::{Key, Shape};
use crate::config::Config;
use crate::kinds::Body;
use crate::model::Text;
use crate::model::pod::{Pod, PodSpec};
use crate::model::volume::Volume;
use crate::schedule::PodInfo;

#[derive(Default)]
pub struct NamedPods {
    /// Those without a node are under the empty name.
    by_node: HashMap<Text, Vec<NamedPod>>,
    /// Replicas have the same rules, so each set is stored once.
    rules: HashSet<Arc<Rules>>,
    /// The workloads whose template has a `nodeName`.
    pinned: HashSet<Key>,
}

#[derive(Clone)]
pub struct NamedPod {
    pub key: Key,
    pub rules: Arc<Rules>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Rules {
    pub spec: PodSpec,
    /// A DaemonSet's pod or a static one. It comes and goes with its node.
    pub belongs_to_node: bool,
    /// The Eviction API asks no budget about a pod in the phase `Pending`.
    pub is_starting: bool,
    pub has_empty_dir: bool,
}

/// A pod as a rehearsal has it.
#[derive(Clone)]
pub struct TrackedPod {
    pub key: Key,
    pub rules: Arc<Rules>,
    pub shape: Arc<Shape>,
    /// The pod itself, if it is of no workload that podfit knows.
    pub workload: Key,
    /// The node that it last had. Empty for a pod that was Pending from the start.
    pub from: Text,
    pub stage: Stage,
}

/// What has to happen next, on a pod's way to another node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Evict,
    Delete,
    Create,
    Schedule,
    /// It no longer runs, and no pod will take its place.
    Stuck(Hold),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// It can only be on the node that it had.
    Pinned,
    ToleratesOutage,
    /// A StatefulSet never has two pods of one name.
    Terminating,
    /// Its volume stays attached to the lost node.
    Attached,
}

impl NamedPods {
    pub fn observe(&mut self, key: &Key, body: &Body) {
        match body {
            Body::Pod(pod) if !pod.status.is_finished() && !pod.metadata.is_being_deleted() => {
                let mut rules = Arc::new(Rules::of(pod));
                match self.rules.get(&rules) {
                    Some(known) => rules = Arc::clone(known),
                    None => drop(self.rules.insert(Arc::clone(&rules))),
                }
                let on_node = self.by_node.entry(pod.spec.node_name.clone()).or_default();
                on_node.push(NamedPod { key: key.clone(), rules });
            }
            Body::Workload(workload) if !workload.template().spec.node_name.is_empty() => {
                self.pinned.insert(key.clone());
            }
            _ => {}
        }
    }

    pub fn on(&self, node: &str) -> &[NamedPod] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    pub fn is_pinned(&self, workload: &Key) -> bool {
        self.pinned.contains(workload)
    }
}

impl Rules {
    fn of(pod @ Pod { metadata, spec, status }: &Pod) -> Self {
        if metadata.is_daemon() || pod.is_mirror() {
            return Self { belongs_to_node: true, ..Self::default() };
        }
        let is_unnamed_disk =
            |it: &&Volume| it.claim_template().is_some() || it.inline_disk().is_some();
        let mut kept = PodSpec {
            node_selector: spec.node_selector.clone(),
            affinity: spec.affinity.clone(),
            topology_spread_constraints: spec.topology_spread_constraints.clone(),
            preemption_policy: spec.preemption_policy.clone(),
            scheduler_name: spec.scheduler_name.clone(),
            scheduling_gates: spec.scheduling_gates.clone(),
            scheduling_group: spec.scheduling_group.clone(),
            volumes: spec.volumes.iter().filter(is_unnamed_disk).cloned().collect(),
            ..PodSpec::default()
        };
        kept.apply_api_defaults();
        Self {
            spec: kept,
            belongs_to_node: false,
            is_starting: status.phase == "Pending" && !spec.node_name.is_empty(),
            has_empty_dir: spec.volumes.iter().any(|volume| volume.empty_dir.is_some()),
        }
    }
}

impl TrackedPod {
    /// A pod on `node`, or with an empty name a Pending one.
    pub fn new(key: Key, rules: &Arc<Rules>, shape: &Arc<Shape>, node: &Text) -> Self {
        Self {
            workload: shape.workload().unwrap_or_else(|| key.clone()),
            key,
            rules: Arc::clone(rules),
            shape: Arc::clone(shape),
            from: node.clone(),
            stage: if node.is_empty() { Stage::Schedule } else { Stage::Delete },
        }
    }

    pub fn info(&self, config: &Config) -> PodInfo {
        PodInfo::of_shape(config, &self.shape, self.rules.spec.clone())
    }

    pub fn at(self, stage: Stage) -> Self {
        Self { stage, ..self }
    }

    /// As `kubectl drain` takes it off its node.
    pub fn evicted(self) -> Self {
        let stage = if self.rules.is_starting { Stage::Delete } else { Stage::Evict };
        self.at(stage)
    }

    /// Whether it had a node, and its successor is waiting for one or for quota.
    pub fn is_stranded(&self) -> bool {
        matches!(self.stage, Stage::Create | Stage::Schedule) && !self.from.is_empty()
    }

    /// Whether other pods' moves could let it go on.
    pub(super) fn waits_for_others(&self) -> bool {
        let spec = &self.rules.spec;
        self.stage != Stage::Schedule
            || spec.hard_spreads().next().is_some()
            || !spec.required_affinity().is_empty()
    }
}
