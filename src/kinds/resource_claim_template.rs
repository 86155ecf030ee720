//! ResourceClaimTemplates, from which each pod gets a claim of its own.

use super::prelude::*;
use crate::model::device::ResourceClaimSpec;

pub const API: Api = Api {
    watch: Watch::Optional,
    ..Api::namespaced("resource.k8s.io/v1", "resourceclaimtemplates")
};

#[apply(api_object)]
pub struct ResourceClaimTemplate {
    pub metadata: ObjectMeta,
    pub spec: ClaimTemplateSpec,
}

#[apply(api_object)]
pub struct ClaimTemplateSpec {
    pub spec: ResourceClaimSpec,
}
