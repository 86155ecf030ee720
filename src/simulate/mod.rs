//! Many objects at once, for `podfit check`: a release, all that runs, or a change to the nodes.
//!
//! The verdicts come from [`Engine`], as the webhook's do. This module only does the part of
//! `kubectl` and the API server: it works out each request, and applies it to a view of the cluster.

mod apply;
mod audit;
pub mod capacity;
mod displaced;
pub mod maintenance;
mod nodes;
mod patch;
pub mod pools;
pub mod references;
mod rehearsal;
mod release;
pub mod restarts;
mod what_if;
mod whole;
pub mod why;

use std::collections::{BTreeMap, BTreeSet};

use self::displaced::Displaced;
pub use self::nodes::{NodeAction, NodeChange};
use self::rehearsal::NamedPods;
pub use self::rehearsal::Short;
pub use self::release::{Manifest, Role, Turns, role};
pub use self::what_if::{MAX_ADDED_NODES, Shift, WhatIf};
use self::whole::WholeObjects;
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::config::Config;
use crate::engine::{Change, Decision, Engine, NodeList, Request};
use crate::kinds::Body;
use crate::kinds::node::Node;
use crate::kinds::object::Object;
use crate::model::event::Event;

/// What will be asked. It is known before the cluster is read, so that little has to be kept whole.
#[derive(Default)]
pub struct Question {
    /// The objects of the release.
    pub release: BTreeSet<Key>,
    pub audit: bool,
    /// Whether to tell what is stuck now.
    pub why: bool,
    pub node_changes: Vec<NodeChange>,
    /// Whether any node may be drained or lost.
    pub moves_pods: bool,
    /// Whether to tell what an enforcing podfit would change.
    pub restarts: bool,
}

/// The cluster as it was read.
#[derive(Default)]
pub struct Observed {
    question: Question,
    pub cluster: Cluster,
    /// Those of a snapshot, if the question is why.
    events: why::Events,
    whole: WholeObjects,
    selected_nodes: BTreeMap<Text, Node>,
    named_pods: NamedPods,
    running_pods: restarts::RunningPods,
}

pub struct Simulation<'a> {
    pub node_list: NodeList,
    config: &'a Config,
    observed: &'a Observed,
    /// The cluster after the changes so far.
    view: Cluster,
    removed: BTreeSet<Text>,
    /// The pods that needed a node after the nodes were changed.
    displaced: BTreeMap<Key, Displaced>,
    /// The pods that went with their node or its label, and that nothing replaces.
    gone: BTreeSet<Key>,
    /// The advice that each object had before the nodes were changed, by the name of its rule.
    old_advice: BTreeSet<(Key, &'static str)>,
}

pub struct Outcome {
    pub key: Key,
    pub is_update: bool,
    pub decision: Decision,
    /// The workloads that would lose pods to it, each with how many.
    pub preempted: BTreeMap<Key, u64>,
}

impl Outcome {
    fn new(key: Key, is_update: bool, decision: Decision) -> Self {
        Self { key, is_update, decision, preempted: BTreeMap::new() }
    }

    /// Whether there is nothing to say.
    pub fn is_clean(&self) -> bool {
        self.decision.diagnostics.is_empty()
    }
}

/// An object with a `generateName` goes by that prefix, which no object in a cluster is named.
pub fn key_of(object: &Object) -> Key {
    let (namespace, name) = (&object.metadata().namespace, object.metadata().shown_name());
    match &object.body {
        Body::Workload(workload) => Key::new(object.kind, namespace, &workload.key_name()),
        _ => Key::new(object.kind, namespace, name),
    }
}

impl Observed {
    pub fn new(question: Question) -> Self {
        Self { question, ..Self::default() }
    }

    pub fn observe_event(&mut self, event: Event) {
        if self.question.why {
            self.events.add(event);
        }
    }

    /// Takes in an object of the cluster. Any order works; pods last takes the least memory.
    pub fn observe(&mut self, mut object: Object) {
        let key = key_of(&object);
        object.metadata_mut().namespace = key.namespace.clone();
        if let Body::Node(node) = &object.body
            && (self.question.moves_pods
                || self
                    .question
                    .node_changes
                    .iter()
                    .any(|it| it.nodes.matches(&node.metadata.labels)))
        {
            self.selected_nodes.insert(key.name.clone(), Node::clone(node));
        }
        if self.question.moves_pods || !self.question.node_changes.is_empty() {
            self.named_pods.observe(&key, &object.body);
        }
        if self.question.restarts {
            self.running_pods.observe(&key, &object.body);
        }
        if self.question.release.contains(&key)
            || (self.question.audit && audit::may_need_verdict(&self.cluster, &object))
            || (object.kind == Kind::DaemonSet && !self.question.node_changes.is_empty())
            || (self.question.why && why::is_kept(&self.cluster, &object))
            || self.may_be_moved(&object)
        {
            self.whole.insert(key, &object);
        }
        self.cluster.apply(object.into());
    }
}

impl<'a> Simulation<'a> {
    pub fn new(config: &'a Config, observed: &'a Observed) -> Self {
        Self {
            config,
            observed,
            view: observed.cluster.clone(),
            node_list: NodeList::None,
            removed: BTreeSet::new(),
            displaced: BTreeMap::new(),
            gone: BTreeSet::new(),
            old_advice: BTreeSet::new(),
        }
    }

    /// A copy to try things on.
    fn fork(&self) -> Self {
        let (removed, displaced, gone) =
            (self.removed.clone(), self.displaced.clone(), self.gone.clone());
        Self {
            view: self.view.clone(),
            removed,
            displaced,
            gone,
            old_advice: BTreeSet::new(),
            ..*self
        }
    }

    pub fn events(&self) -> &'a why::Events {
        &self.observed.events
    }

    pub fn cluster(&self) -> &Cluster {
        &self.view
    }

    /// An object of the cluster that was kept whole, unless it went with a drained node.
    fn whole(&self, key: &Key) -> Option<&Object> {
        let displaced = self.displaced.get(key).map(|it| &it.pod);
        displaced.or_else(|| self.observed.whole.get(key)).filter(|_| !self.gone.contains(key))
    }

    fn context(&self) -> Context<'_> {
        Context::new(&self.view, self.config, self.engine().now)
    }

    fn engine(&self) -> Engine<'_> {
        Engine {
            node_list: self.node_list,
            is_what_if: !self.observed.question.node_changes.is_empty(),
            is_enforcing: self.observed.question.restarts,
            may_name_other_namespaces: true,
            ..Engine::new(&self.view, self.config)
        }
    }
}

fn request(key: &Key, change: Change) -> Request {
    Request::new(key.namespace.clone(), change)
}
