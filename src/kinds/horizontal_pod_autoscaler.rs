//! HorizontalPodAutoscalers.

use macro_rules_attribute::apply;

use super::workload::count;
use super::{Api, Kind, Stored, WRITES, Watch};
use crate::model::Text;
use crate::model::meta::{ObjectMeta, OwnerReference};
use crate::model::wire::api_object;

pub const API: Api = Api {
    watch: Watch::Optional,
    reviews: WRITES,
    ..Api::namespaced("autoscaling/v2", "horizontalpodautoscalers")
};

#[apply(api_object)]
pub struct HorizontalPodAutoscaler {
    pub metadata: ObjectMeta,
    pub spec: HorizontalPodAutoscalerSpec,
}

#[apply(api_object)]
pub struct HorizontalPodAutoscalerSpec {
    pub scale_target_ref: OwnerReference,
    pub min_replicas: Option<i32>,
    pub max_replicas: i32,
}

/// What an autoscaler of any kind may do to a workload's replicas.
#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub kind: Kind,
    pub name: Text,
    pub target: OwnerReference,
    pub min: u64,
    pub max: u64,
    pub max_field: &'static str,
}

impl Stored for HorizontalPodAutoscaler {
    /// `None` for one that KEDA makes, and its ScaledObject speaks for.
    type Kept = Option<Autoscaler>;

    fn keep(self) -> Self::Kept {
        let Self { metadata, spec } = self;
        let is_kedas = metadata.controller().and_then(Kind::of_owner) == Some(Kind::ScaledObject);
        (!is_kedas && !metadata.is_being_deleted()).then(|| Autoscaler {
            kind: Kind::HorizontalPodAutoscaler,
            name: metadata.name,
            target: spec.scale_target_ref,
            min: count(spec.min_replicas),
            max: count(Some(spec.max_replicas)),
            max_field: "maxReplicas",
        })
    }
}
