//! Where some pods are.

use smallvec::SmallVec;

use super::NodeId;
use super::shape::State;

/// In the order of the nodes, which may not be registered.
pub type PlacedList = SmallVec<[Placed; 1]>;

/// The pods on one node.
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
    pub(super) fn one(node: NodeId, State { terminating, unready, .. }: State) -> Self {
        Self {
            node,
            count: 1,
            terminating: terminating.into(),
            unready: (unready && !terminating).into(),
        }
    }

    pub fn staying(&self) -> u32 {
        self.count - self.terminating
    }

    pub(super) fn add(&mut self, other: &Self, sign: i32) {
        let sum =
            |own: u32, other: u32| own.wrapping_add_signed(sign.wrapping_mul(other.cast_signed()));
        *self = Self {
            node: other.node,
            count: sum(self.count, other.count),
            terminating: sum(self.terminating, other.terminating),
            unready: sum(self.unready, other.unready),
        };
    }
}

/// Adds `pods` to `list`, or with a negative `sign` takes them out.
pub fn tally(list: &mut PlacedList, pods: &Placed, sign: i32) {
    let at = list.binary_search_by_key(&pods.node, |placed| placed.node).unwrap_or_else(|at| {
        list.insert(at, Placed::default());
        at
    });
    list[at].add(pods, sign);
    if list[at].count == 0 {
        list.remove(at);
    }
}
