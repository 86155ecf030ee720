//! Namespaces.

use macro_rules_attribute::apply;

use super::{Api, Stored};
use crate::model::label_keys;
use crate::model::meta::ObjectMeta;
use crate::model::wire::api_object;

pub const API: Api = Api::cluster_wide("v1", "namespaces");

#[apply(api_object)]
pub struct Namespace {
    pub metadata: ObjectMeta,
}

impl Stored for Namespace {
    type Kept = ObjectMeta;

    fn keep(mut self) -> ObjectMeta {
        self.metadata.labels.insert(label_keys::NAMESPACE_NAME, self.metadata.name.clone());
        self.metadata
    }
}
