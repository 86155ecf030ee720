//! The StatefulSet controller.

use std::ops::Range;

use super::replica_set::MAX_BURST;
use super::{Action, Replicas};

#[derive(Clone)]
pub struct StatefulSet {
    ordinals: Range<u64>,
    is_ordered: bool,
    /// Every lower ordinal has had its pod.
    next_unseen: u64,
}

impl StatefulSet {
    pub fn new(ordinals: Range<u64>, is_ordered: bool) -> Self {
        Self { next_unseen: ordinals.start, ordinals, is_ordered }
    }

    pub fn wants(&self, ordinal: u64) -> bool {
        self.ordinals.contains(&ordinal)
    }

    /// It makes the missing pods from the lowest up, and then replaces the outdated from the top.
    pub(super) fn sync(&mut self, pods: &Replicas) -> Vec<Action> {
        let first_unready = |from: u64| {
            let firsts = [&pods.unscheduled, &pods.starting].map(|it| it.range(from..).next());
            firsts.into_iter().flatten().min().copied()
        };
        let is_missing = |ordinal: &u64| {
            !pods.current.contains_key(ordinal) && !pods.outdated.contains_key(ordinal)
        };
        let (end, at_once) = match self.is_ordered {
            true => (first_unready(0).unwrap_or(u64::MAX), 1),
            false => (u64::MAX, MAX_BURST.saturating_sub(pods.unscheduled.len())),
        };
        let mut unseen = self.next_unseen..end.min(self.ordinals.end);
        let missing = unseen.by_ref().filter(is_missing).take(at_once);
        let created: Vec<Action> = missing.map(Action::Create).collect();
        self.next_unseen = unseen.start;
        if !created.is_empty() {
            return created;
        }

        let Some(&next) = pods.outdated.keys().next_back() else { return Vec::new() };
        match first_unready(if self.is_ordered { 0 } else { next }) {
            Some(_) => Vec::new(),
            None if self.wants(next) => vec![Action::DeleteOutdated(next), Action::Create(next)],
            None => vec![Action::DeleteOutdated(next)],
        }
    }
}
