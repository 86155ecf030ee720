//! StatefulSets.

use super::workload::{self, Controller, Workload};
use super::{Api, WRITES_AND_SCALE};
use crate::model::label_keys::{PER_POD, REVISION_HASH};

pub const API: Api = Api {
    reviews: WRITES_AND_SCALE,
    controller: Some(Controller {
        pod_sets: workload::replicas,
        labels: &[REVISION_HASH, PER_POD[0], PER_POD[1]],
        child: None,
    }),
    ..Api::namespaced("apps/v1", "statefulsets")
};

impl Workload {
    /// Whether a StatefulSet's pods have yet to get, or to become ready with, its last template.
    pub fn is_between_revisions(&self) -> bool {
        let (status, replicas) = (&self.status, self.spec.replicas.unwrap_or(1));
        let due = replicas.saturating_sub(self.spec.update_strategy.rolling_update.partition);
        // With OnDelete or a partition, the two revisions stay apart for good.
        status.current_revision != status.update_revision
            && (status.updated_replicas < due || status.ready_replicas < replicas)
    }

    /// Whether a StatefulSet leaves some pods on their old template.
    pub fn updates_only_some_pods(&self) -> bool {
        let strategy = &self.spec.update_strategy;
        strategy.name == "OnDelete" || strategy.rolling_update.partition > 0
    }
}
