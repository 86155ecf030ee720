//! Many objects at once, for `podfit check`: a release, all that runs, or a drain.
//!
//! The verdicts come from [`Judge`], as the webhook's do. This module only does the part of
//! `kubectl` and the API server: it works out each request, and changes a copy of the cluster.

mod audit;
mod budgets;
mod drain;
mod release;

use std::collections::{BTreeMap, BTreeSet};

pub use self::drain::Drain;
pub use self::release::{Role, role};
use super::{Change, Decision, Judge, Request};
use crate::cluster::{Cluster, Key, Record};
use crate::config::Config;
use crate::kinds::Body;
use crate::kinds::object::Object;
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

pub struct Batch<'a> {
    config: &'a Config,
    question: Question,
    cluster: Cluster,
    /// The cluster's objects that the question needs more of than the index keeps.
    whole: BTreeMap<Key, Object>,
    drained_nodes: BTreeSet<Text>,
    evicted: BTreeSet<Key>,
    /// Those of the evicted pods that found no other node.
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
        self.decision.notes.is_empty()
    }
}

/// An object with a `generateName` goes by that prefix, which no object in a cluster is named.
pub fn key_of(object: &Object) -> Key {
    Key::new(object.kind, &object.metadata().namespace, object.metadata().shown_name())
}

impl<'a> Batch<'a> {
    pub fn new(config: &'a Config, question: Question) -> Self {
        let (cluster, whole, drained_nodes, evicted, stranded) = Default::default();
        Self { config, question, cluster, whole, drained_nodes, evicted, stranded }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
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
            || (self.question.audit && self.is_audited(&object))
            || self.may_be_drained(&object)
        {
            self.whole.insert(key, object.clone());
        }
        self.cluster.apply(object.into());
    }

    pub fn observe_unreadable(&mut self, key: Key) {
        self.cluster.apply(Record::unreadable(key));
    }

    fn judge(&self) -> Judge<'_> {
        Judge::new(&self.cluster, self.config)
    }
}

fn request(key: &Key, change: Change) -> Request {
    Request::new(key.namespace.clone(), change)
}
