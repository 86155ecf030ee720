use super::prelude::*;
use crate::model::volume::{AccessModes, ClaimSpec};

pub const API: Api = Api { reviews: WRITES, ..Api::namespaced("v1", "persistentvolumeclaims") };

#[apply(api_object)]
pub struct PersistentVolumeClaim {
    pub metadata: ObjectMeta,
    pub spec: ClaimSpec,
    pub status: ClaimStatus,
}

#[apply(api_object)]
pub struct ClaimStatus {
    pub phase: Text,
    pub allocated_resources: Resources,
    pub current_volume_attributes_class_name: Text,
}

/// What the index keeps. Nearly every claim is bound, and then needs few fields.
#[derive(PartialEq)]
pub struct Claim {
    pub class: Option<Text>,
    pub volume_name: Box<str>,
    pub modes: AccessModes,
    pub is_lost: bool,
    pub is_being_deleted: bool,
    /// Whether a pod owns it, as an ephemeral volume's.
    pub is_ephemeral: bool,
    pub unbound: Option<Box<Unbound>>,
    storage: Quantity,
    attributes_classes: Option<Box<[Text; 2]>>,
}

#[derive(PartialEq)]
pub struct Unbound {
    pub spec: ClaimSpec,
    /// Where the scheduler has asked for its volume to be made.
    pub selected_node: Text,
    /// In Unix seconds. `None` for a manifest.
    pub pending_since: Option<i64>,
}

/// A claim as a quota sees it.
#[derive(Clone, Copy, Debug)]
pub struct Charged<'a> {
    pub class: Option<&'a str>,
    pub storage: Quantity,
    /// The wanted and the current one.
    attributes_classes: [&'a str; 2],
}

impl Charged<'_> {
    /// One empty name if it has none.
    pub fn attributes_classes(&self) -> impl Iterator<Item = &str> {
        let none = self.attributes_classes == ["", ""];
        self.attributes_classes.into_iter().filter(move |class| none || !class.is_empty())
    }
}

impl PersistentVolumeClaim {
    pub fn class(&self) -> Option<&str> {
        self.spec.class(&self.metadata).map(Text::as_str)
    }

    pub fn charged(&self) -> Charged<'_> {
        let Self { spec, status, .. } = self;
        Charged {
            class: self.class(),
            storage: spec.size().max(status.allocated_resources.amount(STORAGE)).rounded_to_units(),
            attributes_classes: [
                &spec.volume_attributes_class_name,
                &status.current_volume_attributes_class_name,
            ],
        }
    }
}

impl Claim {
    pub fn charged(&self) -> Charged<'_> {
        let classes = self.attributes_classes.as_deref();
        Charged {
            class: self.class.as_deref(),
            storage: self.storage,
            attributes_classes: classes.map_or(["", ""], |both| both.each_ref().map(Text::as_str)),
        }
    }
}

impl Stored for PersistentVolumeClaim {
    type Kept = Claim;

    fn keep(self) -> Claim {
        let (Self { metadata, spec, status }, charged) = (&self, self.charged());
        let is_unbound = matches!(status.phase.as_str(), "Pending" | "");
        let unbound = || Unbound {
            spec: spec.clone(),
            selected_node: metadata.annotations().selected_node.clone(),
            pending_since: (status.phase == "Pending").then(|| metadata.created().unwrap_or(0)),
        };
        Claim {
            class: spec.class(metadata).cloned(),
            volume_name: spec.volume_name.as_str().into(),
            modes: spec.modes(),
            is_lost: status.phase == "Lost",
            is_being_deleted: metadata.is_being_deleted(),
            is_ephemeral: metadata.controller().is_some_and(|owner| owner.kind == "Pod"),
            unbound: is_unbound.then(|| unbound().into()),
            storage: charged.storage,
            attributes_classes: (charged.attributes_classes != ["", ""])
                .then(|| charged.attributes_classes.map(Text::from).into()),
        }
    }
}
