//! Many objects at once, for `podfit check`: a release, all that runs, or a drain.
//!
//! The verdicts come from [`Engine`], as the webhook's do. This module only does the part of
//! `kubectl` and the API server: it works out each request, and applies it to a view of the cluster.

mod audit;
mod budgets;
mod drain;
mod patch;
mod release;

use std::collections::{BTreeMap, BTreeSet};

pub use self::drain::Drain;
pub use self::release::{Manifest, Role, role};
use crate::cluster::{Cluster, Key, Record, View};
use crate::config::Config;
use crate::engine::{Change, Decision, Engine, Request};
use crate::kinds::object::Object;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::model::selector::LabelSelector;

/// What will be asked. It is known before the cluster is read, so that little has to be kept whole.
#[derive(Default)]
pub struct Question {
    /// The objects of the release.
    pub release: BTreeSet<Key>,
    pub audit: bool,
    /// The nodes that match any of these are drained.
    pub without_nodes: Vec<LabelSelector>,
}

/// The cluster as it was read.
#[derive(Default)]
pub struct Observed {
    question: Question,
    cluster: Cluster,
    /// The objects that the question needs more of than the index keeps.
    whole: BTreeMap<Key, Object>,
    drained_nodes: BTreeSet<Text>,
}

pub struct Simulation<'a> {
    config: &'a Config,
    observed: &'a Observed,
    /// The cluster after the changes so far.
    view: View,
    /// The pods that a drain evicted, each on its new node if it found one.
    evicted: BTreeMap<Key, Object>,
    /// Those of them that found none.
    stranded: BTreeSet<Key>,
}

pub struct Outcome {
    pub key: Key,
    pub is_update: bool,
    pub decision: Decision,
}

impl Outcome {
    /// Whether there is nothing to say.
    pub fn is_clean(&self) -> bool {
        self.decision.diagnostics.is_empty()
    }
}

/// An object with a `generateName` goes by that prefix, which no object in a cluster is named.
pub fn key_of(object: &Object) -> Key {
    Key::new(object.kind, &object.metadata().namespace, object.metadata().shown_name())
}

impl Observed {
    pub fn new(question: Question) -> Self {
        Self { question, ..Self::default() }
    }

    /// Takes in an object of the cluster. Any order works; pods last takes the least memory.
    pub fn observe(&mut self, mut object: Object) {
        let key = key_of(&object);
        object.metadata_mut().namespace = key.namespace.clone();
        if let Body::Node(node) = &object.body
            && self.question.without_nodes.iter().any(|nodes| nodes.matches(&node.metadata.labels))
        {
            self.drained_nodes.insert(key.name.clone());
        }
        if self.question.release.contains(&key)
            || (self.question.audit && audit::is_audited(&self.cluster, &object))
            || self.may_be_drained(&object)
        {
            self.whole.insert(key, object.clone());
        }
        self.cluster.apply(object.into());
    }

    pub fn observe_unreadable(&mut self, key: Key) {
        self.cluster.apply(Record::unreadable(key));
    }

    pub fn observe_forbidden(&mut self, kind: Kind) {
        self.cluster.set_unlisted(kind, true);
    }

    pub fn end_snapshot(&mut self) {
        self.cluster.take_empty_kinds_as_unlisted();
    }
}

impl<'a> Simulation<'a> {
    pub fn new(config: &'a Config, observed: &'a Observed) -> Self {
        Self {
            config,
            observed,
            view: View::over(&observed.cluster),
            evicted: BTreeMap::new(),
            stranded: BTreeSet::new(),
        }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.view
    }

    /// An object of the cluster that was kept whole, unless it went with a drained node.
    fn whole(&self, key: &Key) -> Option<&Object> {
        self.evicted
            .get(key)
            .or_else(|| self.observed.whole.get(key).filter(|_| !self.is_gone(key)))
    }

    fn engine(&self) -> Engine<'_> {
        Engine::new(&self.view, self.config)
    }
}

fn request(key: &Key, change: Change) -> Request {
    Request::new(key.namespace.clone(), change)
}
