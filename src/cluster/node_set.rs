//! Sets of nodes. At 5,000 nodes a set is 79 words, so combining two takes nanoseconds.

use std::ops::{BitAnd, BitAndAssign, BitOrAssign, Sub, SubAssign};

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;

/// A node's place in the index. It is reused once the node and its pods are gone.
pub type NodeId = u32;

#[derive(Clone, Debug, Default)]
pub struct NodeSet(FixedBitSet);

impl NodeSet {
    pub fn insert(&mut self, node: NodeId) {
        self.0.grow_and_insert(node as usize);
    }

    pub fn remove(&mut self, node: NodeId) {
        if self.contains(node) {
            self.0.remove(node as usize);
        }
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.0.contains(node as usize)
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.0.ones().map(|node| node as NodeId)
    }

    /// An empty set that already has room for every node of this one.
    pub fn emptied(&self) -> Self {
        Self(FixedBitSet::with_capacity(self.0.len()))
    }

    pub fn filtered(&self, mut keep: impl FnMut(NodeId) -> bool) -> Self {
        let mut kept = self.emptied();
        self.iter().filter(|node| keep(*node)).for_each(|node| kept.insert(node));
        kept
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::default();
        nodes.into_iter().for_each(|node| set.insert(node));
        set
    }
}

impl BitAndAssign<&Self> for NodeSet {
    fn bitand_assign(&mut self, other: &Self) {
        self.0.intersect_with(&other.0);
    }
}

impl BitOrAssign<&Self> for NodeSet {
    fn bitor_assign(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }
}

impl SubAssign<&Self> for NodeSet {
    fn sub_assign(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }
}

impl BitAnd<&Self> for NodeSet {
    type Output = Self;

    fn bitand(mut self, other: &Self) -> Self {
        self &= other;
        self
    }
}

impl Sub<&Self> for NodeSet {
    type Output = Self;

    fn sub(mut self, other: &Self) -> Self {
        self -= other;
        self
    }
}

/// The nodes that share a label, taint or size. Most such sets hold one node, and need no bitset.
#[derive(Clone, Debug, educe::Educe)]
#[educe(Default)]
pub enum Members {
    #[educe(Default)]
    Few(SmallVec<[NodeId; 4]>),
    Many(NodeSet),
}

impl Members {
    const MAX_LISTED: usize = 16;

    pub fn insert(&mut self, node: NodeId) {
        match self {
            Self::Few(nodes) if nodes.contains(&node) => {}
            Self::Few(nodes) if nodes.len() < Self::MAX_LISTED => nodes.push(node),
            Self::Few(nodes) => *self = Self::Many(nodes.iter().copied().chain([node]).collect()),
            Self::Many(nodes) => nodes.insert(node),
        }
    }

    pub fn remove(&mut self, node: NodeId) {
        match self {
            Self::Few(nodes) => nodes.retain(|listed| *listed != node),
            Self::Many(nodes) => nodes.remove(node),
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Few(nodes) => nodes.is_empty(),
            Self::Many(nodes) => nodes.is_empty(),
        }
    }

    pub fn contains(&self, node: NodeId) -> bool {
        match self {
            Self::Few(nodes) => nodes.contains(&node),
            Self::Many(nodes) => nodes.contains(node),
        }
    }

    pub fn add_to(&self, set: &mut NodeSet) {
        match self {
            Self::Few(nodes) => nodes.iter().for_each(|node| set.insert(*node)),
            Self::Many(nodes) => *set |= nodes,
        }
    }

    pub fn remove_from(&self, set: &mut NodeSet) {
        match self {
            Self::Few(nodes) => nodes.iter().for_each(|node| set.remove(*node)),
            Self::Many(nodes) => *set -= nodes,
        }
    }

    pub fn overlaps(&self, set: &NodeSet) -> bool {
        match self {
            Self::Few(nodes) => nodes.iter().any(|node| set.contains(*node)),
            Self::Many(nodes) => nodes.overlaps(set),
        }
    }

    pub fn count_in(&self, set: &NodeSet) -> usize {
        match self {
            Self::Few(nodes) => nodes.iter().filter(|node| set.contains(**node)).count(),
            Self::Many(nodes) => nodes.0.intersection_count(&set.0),
        }
    }

    pub fn to_set(&self) -> NodeSet {
        let mut set = NodeSet::default();
        self.add_to(&mut set);
        set
    }
}
