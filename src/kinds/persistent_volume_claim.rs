//! PersistentVolumeClaims.

use macro_rules_attribute::apply;

use super::{Api, Stored, WRITES};
use crate::model::Text;
use crate::model::meta::ObjectMeta;
use crate::model::quantity::Quantity;
use crate::model::resources::{Requirements, Resources, STORAGE};
use crate::model::wire::api_object;

pub const API: Api = Api { reviews: WRITES, ..Api::namespaced("v1", "persistentvolumeclaims") };

#[apply(api_object)]
pub struct PersistentVolumeClaim {
    pub metadata: ObjectMeta,
    pub spec: ClaimSpec,
    pub status: ClaimStatus,
}

#[apply(api_object)]
pub struct ClaimSpec {
    pub resources: Requirements,
    /// `None` takes the default class, and an empty name takes none.
    pub storage_class_name: Option<Text>,
    pub volume_attributes_class_name: Text,
    pub volume_name: Text,
}

#[apply(api_object)]
pub struct ClaimStatus {
    pub allocated_resources: Resources,
    pub current_volume_attributes_class_name: Text,
}

impl PersistentVolumeClaim {
    pub fn class(&self) -> Option<&str> {
        let annotated = self.metadata.annotations().storage_class.as_deref();
        annotated.or(self.spec.storage_class_name.as_deref())
    }

    /// The wanted and the current class, or one empty name if there is neither.
    pub fn attributes_classes(&self) -> impl Iterator<Item = &Text> {
        let wanted = &self.spec.volume_attributes_class_name;
        let current = &self.status.current_volume_attributes_class_name;
        let none = wanted.is_empty() && current.is_empty();
        [wanted, current].into_iter().filter(move |class| none || !class.is_empty())
    }

    pub fn charged_storage(&self) -> Quantity {
        let requested = self.spec.resources.requests.amount(STORAGE);
        requested.max(self.status.allocated_resources.amount(STORAGE)).rounded_to_units()
    }
}

impl Stored for PersistentVolumeClaim {
    type Kept = Self;

    fn keep(mut self) -> Self {
        self.spec.storage_class_name = self.class().map(Text::from);
        self.metadata = self.metadata.name_only();
        self
    }
}
