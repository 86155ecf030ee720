//! KEDA's ScaledObjects.

use super::horizontal_pod_autoscaler::{Autoscaler, Utilization};
use super::prelude::*;
use super::workload::count;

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
    pub triggers: List<Trigger>,
}

#[apply(api_object)]
pub struct Trigger {
    #[serde(rename = "type")]
    pub scaler: Text,
    pub metric_type: Text,
    pub metadata: TriggerMetadata,
}

#[apply(api_object)]
pub struct TriggerMetadata {
    /// The deprecated place of `metricType`.
    #[serde(rename = "type")]
    pub metric_type: Text,
    pub container_name: Text,
}

impl Trigger {
    fn utilization(&self) -> Option<Utilization> {
        let is_share =
            self.metric_type == "Utilization" || self.metadata.metric_type == "Utilization";
        (is_share && [CPU, MEMORY].contains(&self.scaler.as_str())).then(|| Utilization {
            resource: self.scaler.clone(),
            container: self.metadata.container_name.clone(),
            is_implied: false,
        })
    }
}

impl Stored for ScaledObject {
    /// `None` while it is being deleted.
    type Kept = Option<Autoscaler>;

    fn keep(self) -> Self::Kept {
        let Self { metadata, mut spec } = self;
        if spec.scale_target_ref.kind.is_empty() {
            spec.scale_target_ref.kind = Kind::Deployment.name().into();
        }
        let annotations = metadata.annotations();
        let is_paused =
            annotations.keda_paused == "true" || !annotations.keda_paused_replicas.is_empty();
        // KEDA's default of 100 is nobody's plan.
        let max = count(spec.max_replica_count.or(spec.min_replica_count)).max(1);
        (!metadata.is_being_deleted()).then(|| Autoscaler {
            kind: Kind::ScaledObject,
            name: metadata.name,
            target: spec.scale_target_ref,
            min: count(spec.min_replica_count),
            max: if is_paused { 0 } else { max },
            max_field: "maxReplicaCount",
            utilization: spec.triggers.iter().filter_map(Trigger::utilization).collect(),
        })
    }
}
