use super::prelude::*;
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
    /// Whether a StatefulSet waits for each pod to be ready before it goes on.
    pub fn starts_in_order(&self) -> bool {
        self.spec.pod_management_policy != "Parallel"
    }

    pub fn first_ordinal(&self) -> u64 {
        u64::try_from(self.spec.ordinals.start).unwrap_or(0)
    }

    /// The claims that a StatefulSet makes for one of its pods.
    pub fn claim_names(&self, ordinal: u64) -> impl Iterator<Item = Text> {
        let (templates, set) = (self.spec.volume_claim_templates.iter(), &self.metadata.name);
        templates.map(move |it| smol_str::format_smolstr!("{}-{set}-{ordinal}", it.metadata.name))
    }

    pub fn updates_on_delete(&self) -> bool {
        self.spec.update_strategy.name == "OnDelete"
    }

    /// The lowest ordinal that gets a new template.
    pub fn first_updated_ordinal(&self) -> u64 {
        self.first_ordinal()
            + u64::try_from(self.spec.update_strategy.rolling_update.partition).unwrap_or(0)
    }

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
        self.updates_on_delete() || self.first_updated_ordinal() > self.first_ordinal()
    }
}
