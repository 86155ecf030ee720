//! MutatingAdmissionPolicyBindings. A policy does nothing until one names it.

use super::match_resources::MatchResources;
use super::mutating_admission_policy;
use super::prelude::*;

pub const API: Api =
    Api { plural: "mutatingadmissionpolicybindings", ..mutating_admission_policy::API };

#[apply(api_object)]
pub struct MutatingAdmissionPolicyBinding {
    pub metadata: ObjectMeta,
    pub spec: BindingSpec,
}

#[apply(api_object)]
pub struct BindingSpec {
    pub policy_name: Text,
    pub match_resources: MatchResources,
}
