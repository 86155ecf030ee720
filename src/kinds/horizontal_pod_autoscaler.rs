use super::prelude::*;
use super::workload::count;
use crate::model::pod::Container;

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
    pub metrics: List<Metric>,
    /// In place of `metrics`, in a manifest of `autoscaling/v1`.
    #[serde(rename = "targetCPUUtilizationPercentage")]
    pub target_cpu_utilization_percentage: Option<i32>,
}

#[apply(api_object)]
pub struct Metric {
    pub resource: ResourceMetric,
    pub container_resource: ResourceMetric,
}

#[apply(api_object)]
pub struct ResourceMetric {
    pub name: Text,
    pub container: Text,
    pub target: MetricTarget,
}

#[apply(api_object)]
pub struct MetricTarget {
    pub average_utilization: Option<i32>,
}

/// A target that is a share of what the pods request.
#[derive(Clone, Debug, Default)]
pub struct Utilization {
    pub resource: Text,
    /// Empty for the whole pod.
    pub container: Text,
    /// Whether it is only what the API server gives an autoscaler that lists no metric.
    pub is_implied: bool,
}

impl Utilization {
    /// While there is one, the target cannot be computed.
    pub fn containers_without_request<'a>(
        &self,
        pod: &'a PodSpec,
    ) -> impl Iterator<Item = &'a Container> {
        let has_pod_level =
            pod.resources.as_ref().is_some_and(|it| it.requests.contains(&self.resource));
        let is_read = move |container: &&Container| match self.container.as_str() {
            "" => !has_pod_level,
            name => container.name == name,
        };
        let read = pod.lasting_containers().filter(is_read);
        read.filter(|container| !container.amounts(Side::Requests).contains(&self.resource))
    }
}

impl HorizontalPodAutoscalerSpec {
    fn utilization(&self) -> Vec<Utilization> {
        if self.metrics.is_empty() {
            let is_implied = self.target_cpu_utilization_percentage.is_none();
            return vec![Utilization { resource: CPU.into(), is_implied, ..Default::default() }];
        }
        let metrics = self.metrics.iter().flat_map(|it| [&it.resource, &it.container_resource]);
        let shares = metrics.filter(|metric| metric.target.average_utilization.is_some());
        shares
            .map(|metric| Utilization {
                resource: metric.name.clone(),
                container: metric.container.clone(),
                is_implied: false,
            })
            .collect()
    }
}

/// What an autoscaler of any kind may do to a workload's replicas.
#[derive(Clone, Debug)]
pub struct Autoscaler {
    pub kind: Kind,
    pub name: Text,
    pub target: OwnerReference,
    pub min: u64,
    /// Zero while it is paused.
    pub max: u64,
    pub max_field: &'static str,
    pub utilization: Vec<Utilization>,
}

impl Autoscaler {
    pub fn is_paused(&self) -> bool {
        self.max == 0
    }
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
            utilization: spec.utilization(),
            target: spec.scale_target_ref,
            min: count(spec.min_replicas),
            max: count(Some(spec.max_replicas)),
            max_field: "maxReplicas",
        })
    }
}
