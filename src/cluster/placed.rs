//! Where some pods are.

use super::prelude::*;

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
        Self { node, count: 1, terminating: terminating.into(), unready: unready.into() }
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

    /// Adds these to `list`, or with a negative `sign` takes them out.
    pub fn add_to(&self, list: &mut PlacedList, sign: i32) {
        let at = list.binary_search_by_key(&self.node, |placed| placed.node).unwrap_or_else(|at| {
            list.insert(at, Self::default());
            at
        });
        list[at].add(self, sign);
        if list[at].count == 0 {
            list.remove(at);
        }
    }

    /// One by one, given their shape.
    pub fn pods(self, shape: &Arc<Shape>) -> impl Iterator<Item = BoundPod> {
        (0..self.count).map(move |at| {
            let (unready, terminating) = (at < self.unready, at >= self.staying());
            let state = State { terminating, unready, queued: false };
            BoundPod { shape: Arc::clone(shape), node: self.node, state }
        })
    }
}
