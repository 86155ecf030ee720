//! LimitRanges, and the defaults that they give containers.

use super::prelude::*;

pub const API: Api = Api::namespaced("v1", "limitranges");

#[apply(api_object)]
pub struct LimitRange {
    pub metadata: ObjectMeta,
    pub spec: LimitRangeSpec,
}

#[apply(api_object)]
pub struct LimitRangeSpec {
    pub limits: List<LimitItem>,
}

#[apply(api_enum)]
pub enum LimitType {
    Container,
    Pod,
    PersistentVolumeClaim,
    #[default]
    #[serde(other)]
    Unknown,
}

#[apply(api_object)]
pub struct LimitItem {
    #[serde(rename = "type")]
    pub applies_to: LimitType,
    pub min: Resources,
    pub max: Resources,
    pub default: Resources,
    pub default_request: Resources,
    pub max_limit_request_ratio: Resources,
}

impl LimitRange {
    pub fn items(&self, applies_to: LimitType) -> impl Iterator<Item = &LimitItem> {
        self.spec.limits.iter().filter(move |item| item.applies_to == applies_to)
    }

    /// Whether [`Self::default_containers`] would change anything.
    pub fn has_defaults_for(&self, pod: &PodSpec) -> bool {
        use crate::model::resources::Side::{Limits, Requests};
        self.items(LimitType::Container).any(|item| {
            pod.all_containers().any(|container| {
                item.default.keys().any(|name| !container.amounts(Limits).contains(name))
                    || item.default_request.keys().any(|n| !container.amounts(Requests).contains(n))
            })
        })
    }

    /// Fills absent keys only, even where that puts a limit below its request.
    pub fn default_containers(&self, pod: &mut PodSpec) {
        for item in self.items(LimitType::Container).filter(|i| !i.default_request.is_empty()) {
            for container in pod.all_containers_mut() {
                let resources = container.resources.get_or_insert_default();
                resources.limits.fill_from(&item.default);
                resources.requests.fill_from(&item.default_request);
            }
        }
    }
}

impl Stored for LimitRange {
    type Kept = Self;

    fn keep(mut self) -> Self {
        self.metadata = self.metadata.name_only();
        // The API server fills these in on storage, so a file written by hand lacks them.
        for item in self.spec.limits.iter_mut() {
            if item.applies_to == LimitType::Container {
                item.default.fill_from(&item.max);
                item.default_request.fill_from(&item.default);
                item.default_request.fill_from(&item.min);
            }
            item.default.round_to_millis();
            item.default_request.round_to_millis();
        }
        self
    }
}
