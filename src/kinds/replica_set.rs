use super::prelude::*;

pub const API: Api = Api {
    reviews: WRITES_AND_SCALE,
    controller: Some(Controller { pod_sets: workload::replicas, labels: &[], child: None }),
    ..Api::namespaced("apps/v1", "replicasets")
};
