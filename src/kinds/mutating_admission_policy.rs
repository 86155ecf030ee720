//! MutatingAdmissionPolicies. Their expressions are never read, since those can hold private values.

use super::match_resources::MatchResources;
use super::prelude::*;

pub const API: Api = Api {
    older_version: Some("admissionregistration.k8s.io/v1beta1"),
    watch: Watch::Optional,
    ..Api::cluster_wide("admissionregistration.k8s.io/v1", "mutatingadmissionpolicies")
};

#[apply(api_object)]
pub struct MutatingAdmissionPolicy {
    pub metadata: ObjectMeta,
    pub spec: PolicySpec,
}

#[apply(api_object)]
pub struct PolicySpec {
    pub match_constraints: MatchResources,
}
