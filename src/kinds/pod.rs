//! Pods. Their fields and semantics are the model's.

use super::prelude::*;
use crate::model::pod::Named;
pub use crate::model::pod::Pod;

pub const API: Api = Api {
    reviews: &[("", "CREATE"), ("/binding", "CREATE"), ("/resize", "UPDATE")],
    ..Api::namespaced("v1", "pods")
};

/// A pod's manual assignment to a node.
#[apply(api_object)]
pub struct Binding {
    pub metadata: ObjectMeta,
    pub target: Named,
}
