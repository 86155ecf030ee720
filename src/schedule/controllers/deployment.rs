//! The Deployment controller's rolling update.

use super::{Action, Replicas, replica_set};

#[derive(Clone, Copy)]
pub struct Deployment {
    pub replicas: u64,
    pub max_surge: u64,
    pub max_unavailable: u64,
}

impl Deployment {
    /// It scales the new ReplicaSet up if it can, and only otherwise the old ones down.
    pub(super) fn sync(&self, pods: &Replicas, rng: &mut fastrand::Rng) -> Vec<Action> {
        let Self { replicas, max_surge, max_unavailable } = *self;
        let room = (replicas + max_surge).saturating_sub(pods.outdated.len() as u64);
        let created = replica_set::scale_up(room.min(replicas), pods);
        if !created.is_empty() {
            return created;
        }
        let still_needed = replicas.saturating_sub(max_unavailable + pods.ready());
        let outdated = replica_set::surplus(&pods.outdated, still_needed, pods, rng).into_iter();
        let surplus = replica_set::surplus(&pods.current, replicas, pods, rng).into_iter();
        surplus.map(Action::Delete).chain(outdated.map(Action::DeleteOutdated)).collect()
    }
}
