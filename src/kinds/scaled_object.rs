//! KEDA's ScaledObjects.

use macro_rules_attribute::apply;

use super::horizontal_pod_autoscaler::Autoscaler;
use super::workload::count;
use super::{Api, Kind, Stored, WRITES, Watch};
use crate::model::meta::{ObjectMeta, OwnerReference};
use crate::model::wire::api_object;

pub const API: Api = Api {
    watch: Watch::Optional,
    reviews: WRITES,
    ..Api::namespaced("keda.sh/v1alpha1", "scaledobjects")
};

#[apply(api_object)]
pub struct ScaledObject {
    pub metadata: ObjectMeta,
    pub spec: ScaledObjectSpec,
}

#[apply(api_object)]
pub struct ScaledObjectSpec {
    pub scale_target_ref: OwnerReference,
    pub min_replica_count: Option<i32>,
    pub max_replica_count: Option<i32>,
}

impl Stored for ScaledObject {
    /// `None` while it is paused.
    type Kept = Option<Autoscaler>;

    fn keep(self) -> Self::Kept {
        let Self { metadata, mut spec } = self;
        if spec.scale_target_ref.kind.is_empty() {
            spec.scale_target_ref.kind = Kind::Deployment.name().into();
        }
        let annotations = metadata.annotations();
        let is_paused =
            annotations.keda_paused == "true" || !annotations.keda_paused_replicas.is_empty();
        (!is_paused && !metadata.is_being_deleted()).then(|| Autoscaler {
            kind: Kind::ScaledObject,
            name: metadata.name,
            target: spec.scale_target_ref,
            min: count(spec.min_replica_count),
            // KEDA's default of 100 is nobody's plan.
            max: count(spec.max_replica_count.or(spec.min_replica_count)),
            max_field: "maxReplicaCount",
        })
    }
}
