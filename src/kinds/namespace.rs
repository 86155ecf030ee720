use super::prelude::*;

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
