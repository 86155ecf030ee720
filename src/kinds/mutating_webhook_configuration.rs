//! MutatingWebhookConfigurations. `clientConfig` is never read, since a URL or path can be a secret.

use super::match_resources::{Creation, Rule};
use super::prelude::*;

pub const API: Api = Api {
    watch: Watch::Optional,
    ..Api::cluster_wide("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations")
};

#[apply(api_object)]
pub struct MutatingWebhookConfiguration {
    pub metadata: ObjectMeta,
    pub webhooks: List<Webhook>,
}

#[apply(api_object)]
pub struct Webhook {
    pub name: Text,
    pub rules: List<Rule>,
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
}

impl Webhook {
    /// Its `matchConditions` are CEL, which podfit does not evaluate. They are taken to hold.
    pub fn may_match(&self, new: &Creation) -> bool {
        self.rules.iter().any(|rule| rule.covers(new))
            && new.may_meet(&self.namespace_selector, &self.object_selector)
    }
}
