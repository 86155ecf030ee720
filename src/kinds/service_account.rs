//! ServiceAccounts, of which only the names are read.

use super::prelude::*;

pub const API: Api = Api {
    watch: Watch::Optional,
    is_metadata_only: true,
    ..Api::namespaced("v1", "serviceaccounts")
};

#[apply(api_object)]
pub struct ServiceAccount {
    pub metadata: ObjectMeta,
}

impl Stored for ServiceAccount {
    type Kept = ();

    fn keep(self) {}
}
