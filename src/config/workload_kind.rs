//! A custom workload kind, described by JSON pointers.

use std::sync::LazyLock;

use crate::model::prelude::*;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a workload kind")]
pub struct WorkloadKind {
    pub group: Text,
    pub kind: Text,
    /// The chart needs it, to have the objects sent to the webhook.
    #[serde(default)]
    pub plural: Text,
    pub pod_sets: Vec<PodSetPointers>,
    pub suspend: Option<Pointer>,
    /// The value of `spec.managedBy` that names the kind's own controller.
    #[serde(default)]
    pub controller: Text,
    /// The label in which the controller gives each pod the object's name.
    pub name_label: Option<Text>,
    /// Whether that label has a dash and more after the name.
    #[serde(default)]
    pub extends_name: bool,
    /// Whether the controller adds nothing that could help a pod fit. Only then may podfit deny.
    #[serde(default)]
    pub uses_template_as_written: bool,
}

/// Each `*` in `template` stands for every item, and in the other pointers for the same one.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a pod set")]
pub struct PodSetPointers {
    pub template: Pointer,
    pub default_template: Option<Pointer>,
    /// The number of pods is their product.
    #[serde(default)]
    pub count: Vec<Factor>,
    pub suspend: Option<Pointer>,
    /// If this is set in the object, the pods start after others have ended.
    pub starts_later: Option<Pointer>,
    #[serde(default)]
    pub takes_turns: bool,
    /// What the controller adds to the template's. A value that starts with a slash is a pointer to it.
    #[serde(default)]
    pub labels: Labels,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a factor, such as {at: /spec/replicas}")]
pub struct Factor {
    pub at: Pointer,
    pub default: Option<u64>,
    pub min: Option<Pointer>,
    pub max: Option<Pointer>,
    #[serde(default)]
    pub minus: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Pointer(pub String);

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match json_patch::jsonptr::Pointer::parse(&text) {
            Ok(pointer) if !pointer.is_root() => Ok(Self(text)),
            _ => Err(format!("{text:?} is not a JSON pointer, such as /spec/template")),
        }
    }
}

impl WorkloadKind {
    pub fn shipped() -> &'static [Self] {
        static SHIPPED: LazyLock<Vec<WorkloadKind>> = LazyLock::new(|| {
            serde_json::from_str(include_str!("workload_kinds.json")).unwrap_or_default()
        });
        &SHIPPED
    }
}
