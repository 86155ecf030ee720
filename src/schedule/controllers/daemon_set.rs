//! The DaemonSet controller. It rolls all nodes at once here, so that every one in trouble shows.

use super::{Action, Replicas};

#[derive(Clone)]
pub struct DaemonSet {
    /// The nodes that it has yet to make a pod for.
    pub nodes: Vec<u64>,
    /// Whether an old pod stays until the new one beside it is ready.
    pub surges: bool,
}

impl DaemonSet {
    pub(super) fn sync(&mut self, pods: &Replicas) -> Vec<Action> {
        let missing = self.nodes.drain(..).filter(|node| !pods.current.contains_key(node));
        let created: Vec<Action> = missing.map(Action::Create).collect();
        if self.surges && !created.is_empty() {
            return created;
        }
        let may_go =
            |node: &u64| !self.surges || !pods.current.contains_key(node) || pods.is_ready(*node);
        let deleted = pods.outdated.keys().copied().filter(may_go).map(Action::DeleteOutdated);
        deleted.chain(created).collect()
    }
}
