use super::workload::{self, Controller};
use super::{Api, WRITES_AND_SCALE};

pub const API: Api = Api {
    reviews: WRITES_AND_SCALE,
    controller: Some(Controller { pod_sets: workload::replicas, labels: &[], child: None }),
    ..Api::namespaced("apps/v1", "replicasets")
};
