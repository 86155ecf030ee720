//! The pods, in groups of one shape, indexed by label, owner and whom they repel.

use std::hash::BuildHasher;

use super::Nodes;
use super::pod_labels::Layout;
use super::postings::Postings;
use super::prelude::*;
use super::selector_counts::{CountedSelectors, SelectorCounts};
use super::shape::{Common, Owner, Traits};

pub type GroupId = u32;

/// A selector that has to be compared with more groups than this gets a [`SelectorCounts`].
/// The unit tests, whose clusters are small, take both ways.
const MAX_COMPARED: usize = if cfg!(test) { 2 } else { 1024 };

#[derive(Clone)]
pub struct Group {
    pub shape: Arc<Shape>,
    pub placed: PlacedList,
    /// Pods without a node.
    pub pending: u32,
}

/// The pods that a selector matches.
pub enum Matched {
    Groups(Vec<GroupId>),
    Counted(Arc<SelectorCounts>),
}

impl Group {
    pub fn on(&self, node: NodeId) -> Option<&Placed> {
        self.placed
            .binary_search_by_key(&node, |placed| placed.node)
            .ok()
            .map(|at| &self.placed[at])
    }

    /// Those that have a node, one by one.
    pub fn bound(&self) -> impl Iterator<Item = BoundPod> {
        self.placed.iter().flat_map(|placed| placed.pods(&self.shape))
    }

    /// The pods that are not on their way out, with a node or without.
    pub fn staying(&self) -> u64 {
        self.placed.iter().map(Placed::staying).chain([self.pending]).map(u64::from).sum()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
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
    /// A label's value, under any key and in any namespace. A Job's pod has each of its own twice.
    Value(&'a str),
    Owner(&'a str, Option<&'a Owner>),
    /// Groups whose anti-affinity may select a pod in this namespace (or any) with
    /// this label (or any).
    AntiAffinity(Option<&'a str>, Option<(&'a str, &'a str)>),
    Claim(&'a str, &'a str),
}

#[derive(Clone, Default)]
pub struct Pods {
    /// `None` for a finished pod.
    pub(super) by_name: Table<Option<Entry>>,
    groups: Pages<Group>,
    postings: Postings,
    by_node: Postings,
    /// The Pending pods that have preempted others, each with the name of the node where it did.
    nominated: Shared<BTreeMap<Key, Text>>,
    counted: CountedSelectors,
    /// How many pods of each priority have a node.
    bound_by_priority: Shared<BTreeMap<i32, u64>>,
    hasher: foldhash::quality::RandomState,
    labels: Interner<Layout>,
    common: Interner<Common>,
    traits: Interner<Traits>,
    tolerations: Interner<[Toleration]>,
}

/// Changes.
impl Pods {
    pub(super) fn apply(&mut self, key: &Key, pod: SlimPod, nodes: &mut Nodes) {
        self.nominate(key, pod.nominated_node);
        // Entering before leaving keeps the group alive through an update.
        let entry = pod.shape.map(|shape| self.enter(shape, &pod.node_name, pod.state, nodes));
        if let Some(old) = self.by_name.insert(key, entry).flatten() {
            self.leave(old, nodes);
        }
    }

    pub(super) fn already_has(&self, key: &Key, pod: &SlimPod, nodes: &Nodes) -> bool {
        match (self.by_name.get(&key.namespace, &key.name), &pod.shape) {
            (Some(Some(entry)), Some(shape)) => {
                entry.state == pod.state
                    && self.nominated.get(key).map_or("", Text::as_str) == pod.nominated_node
                    && entry.node.map_or("", |node| nodes.name(node)) == pod.node_name
                    && *self.group(entry.group).shape == *shape
            }
            (held, shape) => matches!((held, shape), (Some(None), None)),
        }
    }

    pub(super) fn slim(&self, key: &Key, nodes: &Nodes) -> Option<SlimPod> {
        let entry = *self.by_name.get(&key.namespace, &key.name)?;
        Some(SlimPod {
            shape: entry.map(|entry| Shape::clone(&self.group(entry.group).shape)),
            node_name: entry
                .and_then(|it| it.node)
                .map(|it| nodes.name(it).clone())
                .unwrap_or_default(),
            state: entry.map(|entry| entry.state).unwrap_or_default(),
            nominated_node: self.nominated.get(key).cloned().unwrap_or_default(),
        })
    }

    fn nominate(&mut self, key: &Key, node: Text) {
        if !node.is_empty() {
            self.nominated.insert(key.clone(), node);
        } else if self.nominated.contains_key(key) {
            self.nominated.remove(key);
        }
    }

    pub(super) fn delete(&mut self, key: &Key, nodes: &mut Nodes) {
        self.nominate(key, Text::default());
        if let Some(old) = self.by_name.remove(key).flatten() {
            self.leave(old, nodes);
        }
    }

    fn enter(&mut self, shape: Shape, node_name: &Text, state: State, nodes: &mut Nodes) -> Entry {
        let known =
            self.posted(&Posting::Shape(&shape)).iter().find(|id| *self.group(**id).shape == shape);
        let id = known.copied().unwrap_or_else(|| self.add_group(shape));
        let group = &mut self.groups[id];
        let node = (!node_name.is_empty()).then(|| nodes.add_pod(node_name, &group.shape));
        self.counted.tally(&group.shape, node, state, 1);
        let Some(node) = node else {
            group.pending += 1;
            return Entry { group: id, node: None, state };
        };
        Placed::one(node, state).add_to(&mut group.placed, 1);
        *self.bound_by_priority.entry(group.shape.traits.priority.unwrap_or(0)).or_default() += 1;
        self.by_node.add(node, id);
        Entry { group: id, node: Some(node), state }
    }

    fn leave(&mut self, entry: Entry, nodes: &mut Nodes) {
        let group = &mut self.groups[entry.group];
        self.counted.tally(&group.shape, entry.node, entry.state, -1);
        if let Some(node) = entry.node {
            Placed::one(node, entry.state).add_to(&mut group.placed, -1);
            nodes.remove_pod(node, &group.shape);
            let priority = group.shape.traits.priority.unwrap_or(0);
            match self.bound_by_priority.get_mut(&priority) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.bound_by_priority.remove(&priority)),
            }
            if group.on(node).is_none() {
                self.by_node.remove(node, entry.group);
            }
        } else {
            group.pending -= 1;
        }
        let group = self.group(entry.group);
        if group.pending == 0 && group.placed.is_empty() {
            self.remove_group(entry.group);
        }
    }

    fn add_group(&mut self, mut shape: Shape) -> GroupId {
        shape.labels.share(&mut self.labels);
        let common = Arc::make_mut(&mut shape.common);
        self.traits.share(&mut common.traits);
        self.tolerations.share(&mut common.tolerations);
        self.common.share(&mut shape.common);
        let shape = Arc::new(shape);
        let group = Group { shape: Arc::clone(&shape), placed: SmallVec::new(), pending: 0 };
        let id = self.groups.insert(group);
        self.postings_of(&shape).into_iter().for_each(|posting| self.postings.add(posting, id));
        id
    }

    fn remove_group(&mut self, id: GroupId) {
        let shape = self.groups.remove(id).shape;
        self.postings_of(&shape).into_iter().for_each(|posting| self.postings.remove(posting, id));
    }

    fn postings_of(&self, shape: &Shape) -> Vec<u32> {
        /// A term with more pairs of namespace and value is posted under "any".
        const MAX_LISTED: usize = 16;

        let namespace = &shape.namespace;
        let mut postings = vec![
            Posting::Shape(shape),
            Posting::Namespace(namespace),
            Posting::Owner(namespace, shape.owner.as_ref()),
        ];
        postings.extend(shape.labels.iter().map(|(_, value)| Posting::Value(value)));
        postings.extend(shape.claims().map(|claim| Posting::Claim(namespace, claim)));
        if shape.traits.footprint.total.requests.keys().any(|name| resources::is_extended(name)) {
            postings.push(Posting::WithDevices);
        }
        for term in &shape.traits.anti_affinity {
            let Some(selector) = &term.label_selector else { continue };
            let namespaces: Vec<Option<&str>> = match term.listed_namespaces(namespace) {
                listed if term.namespace_selector.is_none() && listed.len() <= MAX_LISTED => {
                    listed.iter().map(|name| Some(name.as_str())).collect()
                }
                _ => vec![None],
            };
            let labels: Vec<Option<(&str, &str)>> =
                match selector.anchors().find(|(_, values)| values.len() <= MAX_LISTED) {
                    Some((key, values)) => values.iter().map(|v| Some((&**key, &**v))).collect(),
                    None => vec![None],
                };
            for namespace in namespaces {
                postings
                    .extend(labels.iter().map(|label| Posting::AntiAffinity(namespace, *label)));
            }
        }
        postings.iter().map(|posting| self.hasher.hash_one(posting) as u32).collect()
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

    pub fn lowest_bound_priority(&self) -> Option<i32> {
        self.bound_by_priority.keys().next().copied()
    }

    fn posted(&self, posting: &Posting) -> &[GroupId] {
        self.postings.get(self.hasher.hash_one(posting) as u32)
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

    pub fn of_workload(&self, workload: &Key) -> Vec<&Group> {
        let owner = Owner::from(workload);
        self.owned_by(&workload.namespace, Some(&owner)).map(|id| self.group(id)).collect()
    }

    pub fn using_claim(&self, namespace: &str, claim: &str) -> Vec<GroupId> {
        let posted = self.posted(&Posting::Claim(namespace, claim)).iter().copied();
        posted.filter(|id| self.group(*id).shape.uses_claim(namespace, claim)).collect()
    }

    pub fn on_node(&self, node: NodeId) -> impl Iterator<Item = BoundPod> {
        let groups = self.by_node.get(node).iter().map(|id| self.group(*id));
        groups.filter_map(move |group| Some(group.on(node)?.pods(&group.shape))).flatten()
    }

    pub fn shapes_on(&self, node: NodeId) -> impl Iterator<Item = &Shape> {
        self.by_node.get(node).iter().map(|id| &*self.group(*id).shape)
    }

    /// Each as if it were on the node that it is nominated to.
    pub fn nominated<'a>(&'a self, nodes: &'a Nodes) -> impl Iterator<Item = BoundPod> {
        self.nominated.iter().filter_map(|(key, node)| {
            let shape = Arc::clone(&self.find(&key.namespace, &key.name)?.shape);
            Some(BoundPod { shape, node: nodes.find(node)?, state: State::default() })
        })
    }

    /// The pods whose names start with `prefix`: the rest of the name, and what [`Self::locate`] gives.
    pub fn with_prefix<'a, 'p>(
        &'a self,
        namespace: &str,
        prefix: &'p str,
    ) -> impl Iterator<Item = (&'a str, GroupId, Option<NodeId>, State)> + use<'a, 'p> {
        let named = self.by_name.with_prefix(namespace, prefix);
        named.filter_map(|(rest, entry)| entry.map(|it| (rest, it.group, it.node, it.state)))
    }

    /// The names of the pods that are like `pod`. Most are named after their owner, so those come first.
    pub fn names_of<'a>(&'a self, pod: &'a BoundPod) -> impl Iterator<Item = String> {
        let prefixes = pod.shape.owner.iter().map(|owner| owner.name.as_str()).chain([""]);
        prefixes.flat_map(move |prefix| {
            let alike = self.with_prefix(&pod.shape.namespace, prefix).filter(
                |&(_, group, node, state)| {
                    node == Some(pod.node)
                        && state == pod.state
                        && self.group(group).shape == pod.shape
                },
            );
            alike.map(move |(rest, ..)| format!("{prefix}{rest}"))
        })
    }

    /// The groups that `selector` matches in `namespace`, or in all.
    /// `pay` hears how many have to be compared, and can call the search off.
    pub fn matching<E>(
        &self,
        namespace: Option<&str>,
        selector: &LabelSelector,
        pay: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<Vec<GroupId>, E> {
        let mut groups = distinct(self.candidates(namespace, selector).concat());
        pay(groups.len())?;
        groups.retain(|id| {
            let shape = &self.group(*id).shape;
            namespace.is_none_or(|name| shape.namespace == name) && selector.matches(&shape.labels)
        });
        Ok(groups)
    }

    /// Like [`Self::matching`], for when it only matters where the pods are.
    pub fn counted<E>(
        &self,
        namespace: Option<&str>,
        selector: &LabelSelector,
        pay: impl FnOnce(usize) -> Result<(), E>,
    ) -> Result<Matched, E> {
        let candidates = self.candidates(namespace, selector);
        if candidates.iter().map(|list| list.len()).sum::<usize>() <= MAX_COMPARED {
            return self.matching(namespace, selector, pay).map(Matched::Groups);
        } else if let Some(counts) = self.counted.find(namespace, selector) {
            return pay(0).map(|()| Matched::Counted(counts));
        }
        let candidates = distinct(candidates.concat());
        pay(candidates.len())?;
        let counts = SelectorCounts::take(
            namespace,
            selector,
            candidates.into_iter().map(|id| self.group(id)),
        );
        Ok(Matched::Counted(self.counted.keep(counts)))
    }

    /// The shortest lists that hold every match: those of a label that it needs, or of its namespace.
    fn candidates(
        &self,
        namespace: Option<&str>,
        selector: &LabelSelector,
    ) -> SmallVec<[&[GroupId]; 2]> {
        let by_label = selector
            .anchors()
            .map(|(_, values)| values.iter().map(|it| self.posted(&Posting::Value(it))).collect());
        let of_namespace = |name: &str| self.posted(&Posting::Namespace(name));
        let lists = by_label.chain(namespace.map(|name| smallvec::smallvec![of_namespace(name)]));
        let shortest = lists.min_by_key(|lists: &SmallVec<[&[GroupId]; 2]>| {
            lists.iter().map(|list| list.len()).sum::<usize>()
        });
        shortest.unwrap_or_else(|| self.namespaces().map(|name| of_namespace(name)).collect())
    }

    /// The groups whose anti-affinity may select a pod with this namespace and these labels.
    pub fn with_anti_affinity_to(&self, namespace: &str, labels: &Labels) -> Vec<GroupId> {
        let mut groups = Vec::new();
        for namespace in [Some(namespace), None] {
            for label in labels.iter().map(|(k, v)| Some((k.as_str(), v.as_str()))).chain([None]) {
                groups.extend_from_slice(self.posted(&Posting::AntiAffinity(namespace, label)));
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
