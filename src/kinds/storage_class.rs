//! StorageClasses.

use macro_rules_attribute::apply;

use super::{Api, Stored};
use crate::model::meta::ObjectMeta;
use crate::model::wire::api_object;

pub const API: Api = Api::cluster_wide("storage.k8s.io/v1", "storageclasses");

#[apply(api_object)]
pub struct StorageClass {
    pub metadata: ObjectMeta,
}

impl Stored for StorageClass {
    type Kept = ObjectMeta;

    fn keep(self) -> ObjectMeta {
        self.metadata
    }
}
