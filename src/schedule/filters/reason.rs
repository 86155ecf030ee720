//! Why a node does not take a pod at the moment.

use smol_str::ToSmolStr;

use super::devices::DeviceConflict;
use super::volumes::VolumeConflict;
use crate::model::feature::Feature;
use crate::schedule::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum UnschedulableReason<'a> {
    Cordon,
    Taint(&'a Taint),
    /// The node does not declare it.
    Feature(Feature),
    Volume(VolumeConflict<'a>),
    Affinity,
    /// The term is the pod's own, or that of a pod which is there.
    AntiAffinity {
        key: &'a Text,
        is_own: bool,
    },
    Skew(&'a Spread),
    HostPort(i32),
    /// A resource, with how much of it the pod requests.
    Insufficient(&'a str, i64),
    Devices(DeviceConflict<'a>),
}

impl UnschedulableReason<'_> {
    /// Whether it is a rule between pods.
    pub fn is_other_pods(self) -> bool {
        matches!(self, Self::Affinity | Self::AntiAffinity { .. } | Self::Skew(_))
    }

    /// Whether taking pods off the node could cure it.
    pub fn may_yield_to_preemption(self) -> bool {
        match self {
            Self::Cordon | Self::Taint(_) | Self::Affinity => false,
            Self::Feature(_) | Self::Devices(_) => false,
            Self::Volume(conflict) => conflict.is_other_pods(),
            Self::AntiAffinity { .. } | Self::Skew(_) => true,
            Self::HostPort(_) | Self::Insufficient(..) => true,
        }
    }

    /// The order in which the filters run, and then one that does not depend on the nodes'.
    fn rank(&self) -> (u8, Text) {
        match *self {
            Self::Cordon => (0, Text::default()),
            Self::Taint(taint) => (1, taint.to_smolstr()),
            Self::Feature(feature) => (1, feature.to_smolstr()),
            Self::Volume(conflict) => {
                (if conflict.is_other_pods() { 7 } else { 2 }, conflict.name())
            }
            Self::Affinity => (3, Text::default()),
            Self::AntiAffinity { key, is_own } => (if is_own { 4 } else { 5 }, key.clone()),
            Self::Skew(spread) => (6, spread.topology_key.clone()),
            Self::HostPort(port) => (8, port.to_smolstr()),
            Self::Insufficient(resource, _) => (9, resource.into()),
            Self::Devices(DeviceConflict::Lacking { some_are_taken, .. }) => {
                (10 + u8::from(some_are_taken), Text::default())
            }
            Self::Devices(_) => (12, Text::default()),
        }
    }
}

/// Each reason with the nodes that it is the first to rule out.
#[derive(Clone, Default)]
pub struct Rejections<'a>(Vec<(UnschedulableReason<'a>, NodeSet)>);

impl<'a> FromIterator<(UnschedulableReason<'a>, NodeId)> for Rejections<'a> {
    fn from_iter<I: IntoIterator<Item = (UnschedulableReason<'a>, NodeId)>>(all: I) -> Self {
        let mut rejections = Self::default();
        all.into_iter().for_each(|(reason, node)| rejections.nodes_of(&reason).insert(node));
        rejections
    }
}

impl<'a> Rejections<'a> {
    pub fn merge(&mut self, other: Self) {
        for (reason, nodes) in other.0 {
            *self.nodes_of(&reason) |= &nodes;
        }
    }

    #[inline]
    fn nodes_of(&mut self, reason: &UnschedulableReason<'a>) -> &mut NodeSet {
        let at = self.0.iter().position(|(known, _)| known == reason).unwrap_or_else(|| {
            let at = self.0.partition_point(|(known, _)| known.rank() <= reason.rank());
            self.0.insert(at, (*reason, NodeSet::default()));
            at
        });
        &mut self.0[at].1
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (UnschedulableReason<'a>, &NodeSet)> {
        self.0.iter().map(|(reason, nodes)| (*reason, nodes))
    }

    pub fn reasons(&self) -> impl DoubleEndedIterator<Item = UnschedulableReason<'a>> {
        self.0.iter().map(|(reason, _)| *reason)
    }

    pub fn node_count(&self) -> usize {
        self.0.iter().map(|(_, nodes)| nodes.len()).sum()
    }
}
