//! The nodes, indexed by label, taint and size, with what their pods take.

use std::hash::Hash;

use super::interner::{Label, LabelSet};
use super::prelude::*;
use super::totals::{Totals, Usage};
use super::{NodeUsage, Topology};
use crate::kinds::node::{Node, NodeStatus};
use crate::model::amounts::FreeRoom;
use crate::model::feature::{Feature, Features};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Size {
    pub allocatable: Amounts,
    /// The same, with the devices that are unhealthy at the moment.
    pub healed: Amounts,
}

/// Something that shows that a cluster makes nodes on demand, without showing which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum GrowthSign {
    #[display("CAST AI")]
    CastAi,
    #[display("Spot Ocean")]
    SpotOcean,
    Fargate,
    #[display("virtual-kubelet")]
    VirtualKubelet,
    /// It shows only the nodes that its own pods run on, and those without their labels.
    #[display("vcluster")]
    Vcluster,
    /// A list of node pools can answer this sign, so those above must win over it.
    #[display("GKE")]
    Gke,
    /// Its nodes are there, and no NodePool of a version that podfit reads.
    Karpenter,
    /// Add-ons are applied before the workers join.
    #[display("a new cluster that has only control-plane nodes")]
    NewCluster,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlimNode {
    labels: LabelSet,
    /// Only those that block scheduling.
    pub(super) taints: Box<[Taint]>,
    soft_taints: Box<[Taint]>,
    pub(super) size: Arc<Size>,
    cordoned: bool,
    created: Option<i64>,
    sign: Option<GrowthSign>,
    kubelet_minor: Option<u16>,
    /// `None` if it declares none at all, known or not.
    features: Option<Features>,
}

impl SlimNode {
    pub fn of(node: &Node) -> Self {
        let mut devices = node.status.capacity.clone();
        devices.retain(|name, _| resources::is_extended(name));
        // The API server's default, for a snapshot that was written by hand.
        let NodeStatus { allocatable, capacity, declared_features, .. } = &node.status;
        let allocatable = if allocatable.is_empty() { capacity } else { allocatable };
        let mut healed = allocatable.clone();
        healed.raise_to(&devices);
        // A device whose driver is still being installed counts as one that is listed at zero.
        for name in node.unreported_devices() {
            healed.or_insert(&name.into(), Default::default());
        }
        let allocatable = Amounts::of(allocatable);
        let taints = |keep: fn(&Taint) -> bool| {
            node.spec.taints.iter().filter(|it| keep(it)).cloned().collect()
        };
        Self {
            labels: LabelSet::of(&node.metadata.labels),
            taints: taints(Taint::blocks_scheduling),
            soft_taints: taints(|taint| taint.effect == Effect::PreferNoSchedule),
            size: Arc::new(Size { allocatable, healed: Amounts::of(&healed) }),
            cordoned: node.spec.unschedulable,
            created: node.metadata.created(),
            sign: growth_sign(node),
            kubelet_minor: node.kubelet_minor(),
            features: (!declared_features.is_empty()).then(|| Feature::named(declared_features)),
        }
    }
}

fn growth_sign(node: &Node) -> Option<GrowthSign> {
    let taints = node.spec.taints.iter().map(|taint| (&taint.key, &taint.value));
    let marks = node.metadata.labels.iter().chain(taints);
    let signs = marks.filter_map(|(key, value)| match (key.as_str(), value.as_str()) {
        ("eks.amazonaws.com/compute-type", "fargate") => Some(GrowthSign::Fargate),
        ("karpenter.sh/nodepool" | "karpenter.sh/provisioner-name", _) => {
            Some(GrowthSign::Karpenter)
        }
        ("type", "virtual-kubelet") | ("virtual-kubelet.io/provider", _) => {
            Some(GrowthSign::VirtualKubelet)
        }
        ("vcluster.loft.sh/fake-node", _) => Some(GrowthSign::Vcluster),
        _ if key.starts_with("provisioner.cast.ai/") || key.starts_with("scheduling.cast.ai/") => {
            Some(GrowthSign::CastAi)
        }
        _ if key.starts_with("spotinst.io/") => Some(GrowthSign::SpotOcean),
        _ => key.starts_with("cloud.google.com/gke-").then_some(GrowthSign::Gke),
    });
    signs.min()
}

/// A node's name with what is known under it. Pods can arrive before their node, or outlive it.
#[derive(Clone, Default)]
struct Slot {
    name: Text,
    node: Option<SlimNode>,
    usage: NodeUsage,
    pods: i64,
}

#[derive(Clone, Default)]
pub struct Nodes {
    slots: Pages<Slot>,
    /// Apart from the slots, since a search for room reads every node's and little else.
    free_room: Shared<Vec<FreeRoom>>,
    slot_by_name: Shared<HashMap<Text, NodeId>>,
    pub(super) registered: Table<NodeId>,
    all: NodeSet,
    cordoned: NodeSet,
    by_label: Shared<BTreeMap<Text, Shared<Topology>>>,
    by_taint: Shared<HashMap<Taint, Members>>,
    by_size: Shared<HashMap<Arc<Size>, Members>>,
    by_creation: Shared<BTreeSet<(i64, NodeId)>>,
    by_sign: Shared<BTreeSet<(GrowthSign, NodeId)>>,
    by_kubelet_minor: Shared<BTreeSet<(u16, NodeId)>>,
    totals: Shared<Totals>,
    labels: Interner<Label>,
}

/// Changes.
impl Nodes {
    pub(super) fn apply(&mut self, name: &Text, mut node: SlimNode) {
        let id = self.slot_for(name);

        self.unindex(id);
        node.labels.share(&mut self.labels);
        for (key, value) in node.labels.iter() {
            self.by_label.entry(key.clone()).or_default().insert(id, value);
        }
        for taint in &node.taints {
            self.by_taint.entry(taint.clone()).or_default().insert(id);
        }
        let same_size = self.by_size.entry(Arc::clone(&node.size));
        node.size = Arc::clone(same_size.key());
        same_size.or_default().insert(id);
        if node.cordoned {
            self.cordoned.insert(id);
        }
        self.by_creation.extend(node.created.map(|created| (created, id)));
        self.by_sign.extend(node.sign.map(|sign| (sign, id)));
        self.by_kubelet_minor.extend(node.kubelet_minor.map(|minor| (minor, id)));
        self.totals.count_node(id, &node, &self.slots[id].usage.requested, 1);
        self.all.insert(id);
        self.registered.insert(&Key::new(Kind::Node, "", name), id);
        self.slots[id].node = Some(node);
        self.note_free_room(id);
    }

    pub(super) fn slim(&self, name: &str) -> Option<&SlimNode> {
        self.slots[self.find(name)?].node.as_ref()
    }

    pub(super) fn delete(&mut self, name: &Text) {
        if let Some(id) = self.find(name) {
            self.unindex(id);
            self.registered.remove(&Key::new(Kind::Node, "", name));
            self.release(id);
        }
    }

    fn unindex(&mut self, id: NodeId) {
        let Some(node) = self.slots[id].node.take() else { return };
        for (key, _) in node.labels.iter() {
            if let Some(topology) = self.by_label.get_mut(key) {
                topology.remove(id);
                if topology.domain_count() == 0 {
                    self.by_label.remove(key);
                }
            }
        }
        node.taints.iter().for_each(|taint| leave(&mut self.by_taint, taint, id));
        leave(&mut self.by_size, &node.size, id);
        if let Some(created) = node.created {
            self.by_creation.remove(&(created, id));
        }
        if let Some(sign) = node.sign {
            self.by_sign.remove(&(sign, id));
        }
        if let Some(minor) = node.kubelet_minor {
            self.by_kubelet_minor.remove(&(minor, id));
        }
        self.totals.count_node(id, &node, &self.slots[id].usage.requested, -1);
        self.cordoned.remove(id);
        self.all.remove(id);
    }

    pub(super) fn add_pod(&mut self, node_name: &Text, pod: &Shape) -> NodeId {
        let id = self.slot_for(node_name);
        self.count_pod(id, pod, 1);
        id
    }

    pub(super) fn remove_pod(&mut self, id: NodeId, pod: &Shape) {
        self.count_pod(id, pod, -1);
        self.release(id);
    }

    fn count_pod(&mut self, id: NodeId, pod: &Shape, sign: i64) {
        let slot = &mut self.slots[id];
        slot.usage.update(pod, sign);
        slot.pods += sign;
        if let Some(node) = &slot.node {
            self.totals.count_pod(&node.taints, &pod.traits.demand, sign);
            self.note_free_room(id);
        }
    }

    fn note_free_room(&mut self, id: NodeId) {
        let (room, all) = (FreeRoom::of(self.allocatable(id), self.used(id)), &mut *self.free_room);
        all.resize(all.len().max(id as usize + 1), FreeRoom::default());
        all[id as usize] = room;
    }

    fn slot_for(&mut self, name: &Text) -> NodeId {
        self.slot_by_name.get(name).copied().unwrap_or_else(|| {
            let id = self.slots.insert(Slot { name: name.clone(), ..Slot::default() });
            self.slot_by_name.insert(name.clone(), id);
            id
        })
    }

    fn release(&mut self, id: NodeId) {
        if self.slots[id].node.is_none() && self.slots[id].pods == 0 {
            self.slot_by_name.remove(&self.slots.remove(id).name);
        }
    }
}

fn leave<K: Eq + Hash>(index: &mut HashMap<K, Members>, key: &K, id: NodeId) {
    if let Some(members) = index.get_mut(key) {
        members.remove(id);
        if members.is_empty() {
            index.remove(key);
        }
    }
}

/// Queries. An id must come from this same state of the index.
impl Nodes {
    pub fn all(&self) -> &NodeSet {
        &self.all
    }

    pub fn none(&self) -> NodeSet {
        self.all.emptied()
    }

    pub fn cordoned(&self) -> &NodeSet {
        &self.cordoned
    }

    /// The registered node with this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.slot_by_name.get(name).copied().filter(|id| self.all.contains(*id))
    }

    pub fn name(&self, id: NodeId) -> &Text {
        &self.slots[id].name
    }

    pub fn label(&self, id: NodeId, key: &str) -> Option<&str> {
        self.slots[id].node.as_ref()?.labels.label(key)
    }

    pub fn labels(&self, id: NodeId) -> impl Iterator<Item = (&Text, &Text)> {
        self.slots[id].node.iter().flat_map(|node| node.labels.iter())
    }

    pub fn taints_of(&self, id: NodeId) -> &[Taint] {
        self.slots[id].node.as_ref().map_or(&[], |node| &node.taints)
    }

    /// Those with the effect `PreferNoSchedule`.
    pub fn soft_taints_of(&self, id: NodeId) -> &[Taint] {
        self.slots[id].node.as_ref().map_or(&[], |node| &node.soft_taints)
    }

    pub fn declared_features(&self, id: NodeId) -> Option<Features> {
        self.slots[id].node.as_ref()?.features
    }

    pub fn size(&self, id: NodeId) -> &Size {
        static NONE: Size = Size { allocatable: Amounts::NONE, healed: Amounts::NONE };
        self.slots[id].node.as_ref().map_or(&NONE, |node| &node.size)
    }

    pub fn allocatable(&self, id: NodeId) -> &Amounts {
        &self.size(id).allocatable
    }

    pub fn usage(&self, id: NodeId) -> &NodeUsage {
        &self.slots[id].usage
    }

    pub fn used(&self, id: NodeId) -> &Amounts {
        &self.usage(id).requested
    }

    pub fn free_room(&self, id: NodeId) -> FreeRoom {
        self.free_room.get(id as usize).copied().unwrap_or_default()
    }

    /// What `nodes` have and use together.
    pub fn total_usage(&self, nodes: &NodeSet) -> Usage {
        self.totals.sum(nodes, |id| (self.allocatable(id), self.used(id)))
    }

    pub fn by_name(&self) -> impl Iterator<Item = NodeId> {
        self.registered.values("").copied()
    }

    /// The index's own copy of `key`, if some node has that label.
    pub fn label_key(&self, key: &str) -> Option<&Text> {
        self.by_label.get_key_value(key).map(|(key, _)| key)
    }

    pub fn topology(&self, key: &str) -> Option<&Topology> {
        self.by_label.get(key).map(|topology| &**topology)
    }

    pub fn with_key(&self, key: &str) -> NodeSet {
        self.topology(key).map(|topology| topology.labelled().to_set()).unwrap_or_default()
    }

    pub fn with_label(&self, key: &str, value: &str) -> Option<&Members> {
        let topology = self.topology(key)?;
        Some(topology.members(topology.find(value)?))
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &Text> {
        self.by_label.keys()
    }

    pub fn taints(&self) -> impl ExactSizeIterator<Item = (&Taint, &Members)> {
        self.by_taint.iter()
    }

    pub fn sizes(&self) -> impl ExactSizeIterator<Item = (&Size, &Members)> {
        self.by_size.iter().map(|(size, members)| (size.as_ref(), members))
    }

    pub fn created_since(&self, time: i64) -> impl Iterator<Item = NodeId> {
        self.by_creation.range((time, 0)..).map(|(_, id)| *id)
    }

    /// The API server is at least this version, and at most three newer.
    pub fn newest_kubelet_minor(&self) -> Option<u16> {
        self.by_kubelet_minor.last().map(|(minor, _)| *minor)
    }

    /// Whether there are nodes, all of the control plane and none older than `time`.
    pub(super) fn are_control_plane_since(&self, time: i64) -> bool {
        let is_control_plane = |id| {
            let labels = self.labels(id).map(|(key, _)| key);
            let mut keys = labels.chain(self.taints_of(id).iter().map(|taint| &taint.key));
            keys.any(|key| label_keys::current(key) == label_keys::CONTROL_PLANE)
        };
        self.by_creation.first().is_some_and(|(oldest, _)| *oldest >= time)
            && self.by_creation.len() == self.all.len()
            && self.all.iter().all(is_control_plane)
    }

    pub(super) fn growth_sign(&self) -> Option<GrowthSign> {
        self.by_sign.first().map(|(sign, _)| *sign)
    }
}
