//! The pods, in groups of one shape, indexed by label, owner and whom they repel.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;

use smallvec::SmallVec;

use super::interner::{Interner, Label};
use super::shape::{Mount, Owner, Shape, SlimPod, State, Traits};
use super::shared::{Pages, Shared};
use super::table::{Keyed, Table};
use super::{Key, NodeId, Nodes};
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::map::Labels;
use crate::model::resources;
use crate::model::selector::LabelSelector;
use crate::model::taint::Toleration;
use crate::model::volume::InlineDisk;

pub type GroupId = u32;

/// A view copies only the shards of the postings that it changes.
const SHARDS: usize = 32;

#[derive(Clone)]
pub struct Group {
    pub shape: Arc<Shape>,
    /// In the order of the nodes, which may not be registered.
    pub placed: SmallVec<[Placed; 1]>,
    /// Pods without a node.
    pub pending: u32,
    /// Those of `pending` that the scheduler is about to place.
    pub queued: u32,
}

/// The pods of one group on one node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placed {
    pub node: NodeId,
    pub count: u32,
    /// Of `count`.
    pub terminating: u32,
    /// Of those that stay.
    pub unready: u32,
}

impl Placed {
    pub fn staying(&self) -> u32 {
        self.count - self.terminating
    }

    fn tally(&mut self, state: State, step: i32) {
        self.count = self.count.wrapping_add_signed(step);
        if state.terminating {
            self.terminating = self.terminating.wrapping_add_signed(step);
        } else if state.unready {
            self.unready = self.unready.wrapping_add_signed(step);
        }
    }
}

impl Group {
    pub fn on(&self, node: NodeId) -> Option<&Placed> {
        self.placed
            .binary_search_by_key(&node, |placed| placed.node)
            .ok()
            .map(|at| &self.placed[at])
    }

    /// The pods that are not on their way out, with a node or without.
    pub fn staying(&self) -> u64 {
        self.placed.iter().map(Placed::staying).chain([self.pending]).map(u64::from).sum()
    }
}

#[derive(Clone, Copy)]
struct Entry {
    group: GroupId,
    node: Option<NodeId>,
    state: State,
}

/// A way to look groups up. Only its hash is stored, so whatever it finds is checked again.
#[derive(Hash)]
enum Posting<'a> {
    Shape(&'a Shape),
    Namespace(&'a str),
    /// Groups that request an extended resource.
    WithDevices,
    Label(&'a str, &'a str, &'a str),
    Owner(&'a str, Option<&'a Owner>),
    /// Groups whose anti-affinity may select a pod in this namespace (or any) with
    /// this label (or any).
    Repels(Option<&'a str>, Option<(&'a str, &'a str)>),
    Claim(&'a str, &'a str),
    Disk(&'a str),
    /// Groups that mount something on this node.
    Mounting(NodeId),
}

#[derive(Clone, Default)]
pub struct Pods {
    /// `None` for a finished pod.
    by_name: Table<Option<Entry>>,
    groups: Pages<Group>,
    /// Each list is sorted.
    postings: [Shared<HashMap<u64, SmallVec<[GroupId; 4]>>>; SHARDS],
    /// How many pods of each size the scheduler is about to place.
    queued: Shared<HashMap<Amounts, u64>>,
    pub queued_for_particular_nodes: u64,
    hasher: foldhash::quality::RandomState,
    labels: Interner<Label>,
    traits: Interner<Traits>,
    tolerations: Interner<[Toleration]>,
}

/// Changes.
impl Pods {
    pub(super) fn apply(&mut self, key: &Key, pod: SlimPod, nodes: &mut Nodes) {
        // Entering before leaving keeps the group alive through an update.
        let entry = pod.shape.map(|shape| self.enter(shape, &pod.node_name, pod.state, nodes));
        if let Some(old) = self.by_name.replace(key, entry).flatten() {
            self.leave(old, nodes);
        }
    }

    pub(super) fn already_has(&self, key: &Key, pod: &SlimPod, nodes: &Nodes) -> bool {
        match (self.by_name.get(&key.namespace, &key.name), &pod.shape) {
            (Some(Some(entry)), Some(shape)) => {
                entry.state == pod.state
                    && entry.node.map_or("", |node| nodes.name(node)) == pod.node_name
                    && *self.group(entry.group).shape == *shape
            }
            (held, shape) => matches!((held, shape), (Some(None), None)),
        }
    }

    pub(super) fn delete(&mut self, key: &Key, nodes: &mut Nodes) {
        if let Some(old) = self.by_name.take(key).flatten() {
            self.leave(old, nodes);
        }
    }

    fn enter(&mut self, shape: Shape, node_name: &Text, state: State, nodes: &mut Nodes) -> Entry {
        let known =
            self.posted(&Posting::Shape(&shape)).iter().find(|id| *self.group(**id).shape == shape);
        let id = known.copied().unwrap_or_else(|| self.add_group(shape));
        let group = &mut self.groups[id];
        if node_name.is_empty() {
            group.pending += 1;
            if state.queued {
                group.queued += 1;
                self.queued_for_particular_nodes +=
                    u64::from(group.shape.traits.needs_particular_nodes);
                *self.queued.entry(group.shape.traits.demand.clone()).or_default() += 1;
            }
            return Entry { group: id, node: None, state };
        }
        let node = nodes.add_pod(node_name, &group.shape.traits);
        let at = group.placed.binary_search_by_key(&node, |p| p.node).unwrap_or_else(|at| {
            group.placed.insert(at, Placed { node, ..Placed::default() });
            at
        });
        group.placed[at].tally(state, 1);
        if !group.shape.mounts.is_empty() {
            self.post(self.hasher.hash_one(Posting::Mounting(node)), id);
        }
        Entry { group: id, node: Some(node), state }
    }

    fn leave(&mut self, entry: Entry, nodes: &mut Nodes) {
        let group = &mut self.groups[entry.group];
        if let Some(node) = entry.node {
            if let Ok(at) = group.placed.binary_search_by_key(&node, |placed| placed.node) {
                group.placed[at].tally(entry.state, -1);
                if group.placed[at].count == 0 {
                    group.placed.remove(at);
                }
            }
            nodes.remove_pod(node, &group.shape.traits);
            if !group.shape.mounts.is_empty() && group.on(node).is_none() {
                self.unpost(self.hasher.hash_one(Posting::Mounting(node)), entry.group);
            }
        } else {
            group.pending -= 1;
            if entry.state.queued {
                group.queued -= 1;
                self.queued_for_particular_nodes -=
                    u64::from(group.shape.traits.needs_particular_nodes);
                let demand = &group.shape.traits.demand;
                match self.queued.get_mut(demand) {
                    Some(count @ 2..) => *count -= 1,
                    _ => drop(self.queued.remove(demand)),
                }
            }
        }
        let group = self.group(entry.group);
        if group.pending == 0 && group.placed.is_empty() {
            self.remove_group(entry.group);
        }
    }

    fn add_group(&mut self, mut shape: Shape) -> GroupId {
        shape.labels.share(&mut self.labels);
        self.traits.share(&mut shape.traits);
        self.tolerations.share(&mut shape.tolerations);
        let shape = Arc::new(shape);
        let group =
            Group { shape: Arc::clone(&shape), placed: SmallVec::new(), pending: 0, queued: 0 };
        let id = self.groups.insert(group);
        self.postings_of(&shape).into_iter().for_each(|posting| self.post(posting, id));
        id
    }

    fn remove_group(&mut self, id: GroupId) {
        let shape = self.groups.remove(id).shape;
        self.postings_of(&shape).into_iter().for_each(|posting| self.unpost(posting, id));
    }

    fn post(&mut self, posting: u64, id: GroupId) {
        let groups = self.postings[posting as usize % SHARDS].entry(posting).or_default();
        if let Err(at) = groups.binary_search(&id) {
            groups.insert(at, id);
        }
    }

    fn unpost(&mut self, posting: u64, id: GroupId) {
        let shard = &mut *self.postings[posting as usize % SHARDS];
        let Some(groups) = shard.get_mut(&posting) else { return };
        if let Ok(at) = groups.binary_search(&id) {
            groups.remove(at);
        }
        if groups.is_empty() {
            shard.remove(&posting);
        }
    }

    fn postings_of(&self, shape: &Shape) -> Vec<u64> {
        /// A term with more pairs of namespace and value is posted under "any".
        const MOST_LISTED: usize = 16;

        let namespace = &shape.namespace;
        let mut postings = vec![
            Posting::Shape(shape),
            Posting::Namespace(namespace),
            Posting::Owner(namespace, shape.owner.as_ref()),
        ];
        postings
            .extend(shape.labels.iter().map(|(key, value)| Posting::Label(namespace, key, value)));
        postings.extend(shape.mounts.iter().filter_map(|mount| match mount {
            Mount::Claim(claim) => Some(Posting::Claim(namespace, claim)),
            Mount::Disk(disk) => Some(Posting::Disk(&disk.id)),
            Mount::Ephemeral(_) => None,
        }));
        if shape.traits.footprint.total.requests.keys().any(|name| resources::is_extended(name)) {
            postings.push(Posting::WithDevices);
        }
        for term in &shape.traits.anti_affinity {
            let Some(selector) = &term.label_selector else { continue };
            let namespaces: Vec<Option<&str>> = match term.listed_namespaces(namespace) {
                listed if term.namespace_selector.is_none() && listed.len() <= MOST_LISTED => {
                    listed.iter().map(|name| Some(name.as_str())).collect()
                }
                _ => vec![None],
            };
            let labels: Vec<Option<(&str, &str)>> =
                match selector.anchors().find(|(_, values)| values.len() <= MOST_LISTED) {
                    Some((key, values)) => values.iter().map(|v| Some((&**key, &**v))).collect(),
                    None => vec![None],
                };
            for namespace in namespaces {
                postings.extend(labels.iter().map(|label| Posting::Repels(namespace, *label)));
            }
        }
        postings.iter().map(|posting| self.hasher.hash_one(posting)).collect()
    }

    pub(super) fn keyed(&self) -> &dyn Keyed {
        &self.by_name
    }
}

/// Queries. An id must come from this same state of the index.
impl Pods {
    pub fn group(&self, id: GroupId) -> &Group {
        &self.groups[id]
    }

    pub fn find(&self, namespace: &str, name: &str) -> Option<&Group> {
        self.by_name.get(namespace, name)?.map(|entry| self.group(entry.group))
    }

    /// A pod's group, its node if it has one, and its state.
    pub fn locate(&self, namespace: &str, name: &str) -> Option<(GroupId, Option<NodeId>, State)> {
        self.by_name.get(namespace, name)?.map(|entry| (entry.group, entry.node, entry.state))
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Text> {
        self.by_name.namespaces()
    }

    pub fn queued(&self) -> impl ExactSizeIterator<Item = (&Amounts, u64)> {
        self.queued.iter().map(|(demand, count)| (demand, *count))
    }

    fn posted(&self, posting: &Posting) -> &[GroupId] {
        let posting = self.hasher.hash_one(posting);
        self.postings[posting as usize % SHARDS].get(&posting).map_or(&[], SmallVec::as_slice)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = GroupId> {
        let posted = self.posted(&Posting::Namespace(namespace)).iter().copied();
        posted.filter(move |id| self.group(*id).shape.namespace == namespace)
    }

    pub fn with_devices(&self) -> impl Iterator<Item = &Shape> {
        self.posted(&Posting::WithDevices).iter().map(|id| &*self.group(*id).shape)
    }

    /// The groups of a workload, or with `None` those of no workload.
    pub fn owned_by(
        &self,
        namespace: &str,
        owner: Option<&Owner>,
    ) -> impl Iterator<Item = GroupId> {
        self.posted(&Posting::Owner(namespace, owner)).iter().copied().filter(move |id| {
            let shape = &self.group(*id).shape;
            shape.namespace == namespace && shape.owner.as_ref() == owner
        })
    }

    pub fn using_claim(&self, namespace: &str, claim: &str) -> Vec<GroupId> {
        let uses = |id: &GroupId| {
            let shape = &self.group(*id).shape;
            shape.namespace == namespace
                && shape.mounts.iter().any(|it| matches!(it, Mount::Claim(name) if name == claim))
        };
        self.posted(&Posting::Claim(namespace, claim)).iter().copied().filter(uses).collect()
    }

    /// The groups that may not share a node with a user of `disk`.
    pub fn clashing_over(&self, disk: &InlineDisk) -> Vec<GroupId> {
        let clashes = |id: &GroupId| {
            let mut mounts = self.group(*id).shape.mounts.iter();
            mounts.any(|it| matches!(it, Mount::Disk(other) if other.clashes_with(disk)))
        };
        self.posted(&Posting::Disk(&disk.id)).iter().copied().filter(clashes).collect()
    }

    /// The groups that have a [`Mount`] on `node`, each with its pods there.
    pub fn mounting_on(&self, node: NodeId) -> impl Iterator<Item = (GroupId, u32)> {
        let posted = self.posted(&Posting::Mounting(node)).iter();
        posted.filter_map(move |id| Some((*id, self.group(*id).on(node)?.count)))
    }

    /// The groups in `namespace` that `selector` matches.
    /// `pay` hears how many have to be compared, and can call the search off.
    pub fn matching<E>(
        &self,
        namespace: &str,
        selector: &LabelSelector,
        pay: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<Vec<GroupId>, E> {
        let mut groups = self.candidates(namespace, selector);
        pay(groups.len())?;
        groups.retain(|id| {
            let shape = &self.group(*id).shape;
            shape.namespace == namespace && selector.matches(&shape.labels)
        });
        Ok(groups)
    }

    /// The groups that are posted under the selector's rarest label.
    fn candidates(&self, namespace: &str, selector: &LabelSelector) -> Vec<GroupId> {
        let mut rarest: SmallVec<[&[GroupId]; 2]> = SmallVec::new();
        let mut fewest = usize::MAX;
        for (key, values) in selector.anchors() {
            let lists =
                values.iter().map(|value| self.posted(&Posting::Label(namespace, key, value)));
            let lists: SmallVec<[&[GroupId]; 2]> = lists.collect();
            let count = lists.iter().map(|list| list.len()).sum();
            if count < fewest {
                (rarest, fewest) = (lists, count);
            }
        }
        if fewest == usize::MAX {
            rarest.push(self.posted(&Posting::Namespace(namespace)));
        }
        distinct(rarest.concat())
    }

    /// The groups whose anti-affinity may select a pod with this namespace and these labels.
    pub fn may_repel(&self, namespace: &str, labels: &Labels) -> Vec<GroupId> {
        let mut groups = Vec::new();
        for namespace in [Some(namespace), None] {
            for label in labels.iter().map(|(k, v)| Some((k.as_str(), v.as_str()))).chain([None]) {
                groups.extend_from_slice(self.posted(&Posting::Repels(namespace, label)));
            }
        }
        distinct(groups)
    }
}

fn distinct(mut groups: Vec<GroupId>) -> Vec<GroupId> {
    groups.sort_unstable();
    groups.dedup();
    groups
}
