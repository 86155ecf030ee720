//! Pods that leave their nodes, played through the simulator on a view that can be put back.
//!
//! The simulator knows no pod by name and cannot change a node. This does both, so that drains,
//! outages and node what-ifs are short lists of steps.

mod batch;
mod budgets;
mod pods;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use self::pods::NamedPod;
pub use self::pods::{Hold, NamedPods, Stage, TrackedPod};
use crate::cluster::{Cluster, Key, Owner, Record, Shape, State};
use crate::config::Config;
use crate::kinds::node::Node;
use crate::kinds::object::Object;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::schedule::Context;

/// Each template in a simulator counts every move, so many pods are played in batches.
const MAX_BATCH: usize = 128;

pub struct Rehearsal<'a> {
    pub view: Cluster,
    /// The pods that have yet to get to another node.
    pub displaced: Vec<TrackedPod>,
    pub tally: Tally,
    /// About how many pods the whole question moves. The more, the less effort each is given.
    pub load: u64,
    /// Whether a pod without a controller is taken to be made again.
    pub replaces_bare_pods: bool,
    config: &'a Config,
    now: i64,
    named: &'a NamedPods,
    /// The pods that have come to each node. Some may have left again.
    arrived: HashMap<Text, Vec<NamedPod>>,
    undo: Vec<Undo>,
}

/// What has happened to the workloads since the last mark.
#[derive(Default)]
pub struct Tally {
    /// How many more pods each has on healthy nodes.
    gained: BTreeMap<Key, i64>,
    /// How many pods each has lost to others, and one of those others.
    pub preempted: BTreeMap<Key, u64>,
    pub preemptors: BTreeMap<Key, Key>,
    /// Whether other orders of events would have ended better.
    pub depends_on_order: bool,
}

/// A workload that would be left with fewer pods than it has and wants.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Short {
    pub key: Key,
    pub wanted: u64,
    pub running: u64,
    pub cause: Option<String>,
}

impl Short {
    /// The worst first: by the share of its pods that run, and then by how many it lacks.
    pub fn rank(&self) -> impl Ord + use<> {
        (1000 * self.running / self.wanted.max(1), Reverse(self.wanted - self.running))
    }
}

enum Undo {
    Restore(Box<Record>),
    Delete(Key),
    Arrival(Text),
}

#[derive(Clone, Copy)]
pub struct Mark(usize);

/// The view.
impl<'a> Rehearsal<'a> {
    pub fn new(view: Cluster, config: &'a Config, named: &'a NamedPods) -> Self {
        Self {
            view,
            displaced: Vec::new(),
            tally: Tally::default(),
            load: 0,
            replaces_bare_pods: false,
            config,
            now: jiff::Timestamp::now().as_second(),
            named,
            arrived: HashMap::default(),
            undo: Vec::new(),
        }
    }

    /// Without a budget of work, since no review is waiting.
    pub fn context(&self) -> Context<'_> {
        Context::new(&self.view, self.config, self.now).with_steps(usize::MAX)
    }

    /// Starts afresh from the view as it is.
    pub fn mark(&mut self) -> Mark {
        (self.displaced, self.tally) = (Vec::new(), Tally::default());
        Mark(self.undo.len())
    }

    pub fn revert(&mut self, Mark(kept): Mark) {
        for undo in self.undo.drain(kept..).rev() {
            match undo {
                Undo::Restore(record) => self.view.apply(*record),
                Undo::Delete(key) => self.view.delete(&key),
                Undo::Arrival(node) => drop(self.arrived.get_mut(&node).and_then(Vec::pop)),
            }
        }
        self.view.forget_moves();
    }

    /// The view, to change the object with this key and no other.
    pub fn editing(&mut self, key: &Key) -> &mut Cluster {
        let saved = self.view.record(key).map(|record| Undo::Restore(record.into()));
        self.undo.push(saved.unwrap_or_else(|| Undo::Delete(key.clone())));
        &mut self.view
    }

    pub fn store(&mut self, record: Record) {
        self.editing(&record.key.clone()).apply(record);
    }

    pub fn store_node(&mut self, node: Node) {
        self.store(Object { kind: Kind::Node, body: Body::Node(node.into()) }.into());
    }

    /// What is still on the node goes with it.
    pub fn delete_node(&mut self, name: &Text) {
        for pod in self.pods_on(name) {
            self.editing(&pod.key).delete(&pod.key);
            if !pod.rules.belongs_to_node {
                self.count(&pod.workload, -1);
                self.displaced.push(pod.at(Stage::Stuck(Hold::Pinned)));
            }
        }
        let key = Key::new(Kind::Node, "", name);
        self.editing(&key).delete(&key);
    }

    /// Puts the pod on `node`, or with an empty name leaves it Pending.
    pub fn store_pod(&mut self, pod: &TrackedPod, node: &Text, state: State) {
        self.store(Record::of_pod(pod.key.clone(), &pod.shape, node.clone(), state));
        if !node.is_empty() && !state.terminating {
            let named = NamedPod { key: pod.key.clone(), rules: Arc::clone(&pod.rules) };
            self.arrived.entry(node.clone()).or_default().push(named);
            self.undo.push(Undo::Arrival(node.clone()));
        }
    }

    /// Charges `pods` such pods to their quotas. A negative number frees what they took.
    pub fn charge(&mut self, pod: &Shape, pods: i64) {
        let names = self.view.names(Kind::ResourceQuota, &pod.namespace);
        for key in names.map(|it| Key::new(Kind::ResourceQuota, &pod.namespace, it)).collect_vec() {
            self.editing(&key).charge_quota(&key, pod, pods);
        }
    }

    pub fn count(&mut self, workload: &Key, pods: i64) {
        *self.tally.gained.entry(workload.clone()).or_default() += pods;
    }
}

/// The pods.
impl Rehearsal<'_> {
    /// In the order of their names. With an empty name, the Pending ones.
    pub fn pods_on(&self, node: &Text) -> Vec<TrackedPod> {
        let named = self.arrived.get(node).into_iter().flatten().chain(self.named.on(node));
        let tracked = named.filter_map(|NamedPod { key, rules }| {
            let (group, on, state) = self.view.pods().locate(&key.namespace, &key.name)?;
            let shape = &self.view.pods().group(group).shape;
            let is_there = on.map_or("", |on| self.view.nodes().name(on)) == node;
            (is_there && !state.terminating)
                .then(|| TrackedPod::new(key.clone(), rules, shape, node))
        });
        tracked.sorted_by(|a, b| a.key.cmp(&b.key)).dedup_by(|a, b| a.key == b.key).collect()
    }

    /// Those that could run on another node.
    pub fn movable_on(&self, node: &Text) -> Vec<TrackedPod> {
        let mut pods = self.pods_on(node);
        pods.retain(|pod| !pod.rules.belongs_to_node);
        pods
    }

    /// Those that wait for a scheduler whose rules podfit knows.
    pub fn pending(&self) -> Vec<TrackedPod> {
        let mut pods = self.movable_on(&Text::default());
        pods.retain(|pod| crate::schedule::is_scheduled(self.config, &pod.rules.spec));
        pods
    }

    pub fn is_pinned(&self, pod: &TrackedPod) -> bool {
        self.named.is_pinned(&pod.workload)
    }

    /// Runs the controllers and the scheduler until no displaced pod gets any further.
    pub fn settle(&mut self) {
        let mut is_retry = false;
        loop {
            let is_due = |pod: &mut TrackedPod| {
                !matches!(pod.stage, Stage::Stuck(_)) && (!is_retry || pod.waits_for_others())
            };
            let mut due = self.displaced.extract_if(.., is_due).collect_vec();
            due.sort_by_cached_key(|pod| {
                (Reverse(pod.shape.priority(&self.view)), pod.workload.clone(), pod.key.clone())
            });
            let before = self.undo.len();
            due.chunks(MAX_BATCH).for_each(|pods| self.play(pods));
            if self.undo.len() == before {
                return;
            }
            is_retry = true;
        }
    }

    /// Whether a budget keeps some pod on its node.
    pub fn hangs(&self) -> bool {
        self.displaced.iter().any(|pod| pod.stage == Stage::Evict)
    }

    /// Those that have had a pod taken away or been given one.
    pub fn hit_workloads(&self) -> impl Iterator<Item = &Key> {
        self.tally.gained.keys()
    }

    pub fn has_no_running_pod(&self, workload: &Key) -> bool {
        let (pods, owner) = (self.view.pods(), Owner::from(workload));
        let mut groups = pods.owned_by(&workload.namespace, Some(&owner)).map(|id| pods.group(id));
        groups.all(|group| group.placed.iter().all(|it| it.staying() == 0))
    }

    /// How many pods the workload has on healthy nodes.
    fn running(&self, workload: &Key) -> u64 {
        let groups = self.view.pods().of_workload(workload);
        groups.iter().flat_map(|group| &group.placed).map(|it| u64::from(it.staying())).sum()
    }

    pub fn short(&self) -> Vec<Short> {
        let losing = self.tally.gained.iter().filter(|(_, gained)| **gained < 0);
        let short = losing.filter_map(|(key, gained)| {
            let running = if key.kind == Kind::Pod { 0 } else { self.running(key) };
            let replicas = self.view.replicas(&key.namespace, &key.into());
            let wanted = replicas
                .filter(|_| key.kind != Kind::DaemonSet)
                .unwrap_or(running + gained.unsigned_abs());
            (running < wanted).then(|| Short { key: key.clone(), wanted, running, cause: None })
        });
        short.collect()
    }
}
