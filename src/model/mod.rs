//! The pod, and the plain semantics of its parts: quantities, QoS, selectors and taints.

pub mod affinity;
pub mod amounts;
pub mod device;
pub mod device_selector;
pub mod event;
pub mod feature;
pub mod footprint;
pub mod label_keys;
pub mod map;
pub mod message;
pub mod meta;
pub mod near_miss;
pub mod pod;
pub mod pool;
pub mod prose;
pub mod quantity;
pub mod resources;
pub mod security;
pub mod selector;
pub mod status;
pub mod taint;
pub mod validation;
pub mod value_set;
pub mod volume;
pub mod wire;

/// The words in which API objects are described.
pub mod prelude {
    pub use std::fmt;

    pub(crate) use macro_rules_attribute::apply;
    pub use serde::de::{self, DeserializeOwned, Visitor};
    pub use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub use super::map::{Labelled, Labels, Map};
    pub use super::meta::{ObjectMeta, OwnerReference};
    pub use super::pod::{Condition, Pod, PodSpec, Port};
    pub use super::pool::{NodeGroup, Pool};
    pub use super::quantity::Quantity;
    pub use super::resources::{self, CPU, MEMORY, Requirements, Resources, STORAGE, Side};
    pub use super::selector::{LabelSelector, NodeSelector, Operator, Requirement};
    pub use super::taint::{Effect, Taint, Toleration};
    pub use super::wire::{self, List};
    pub(crate) use super::wire::{api_enum, api_object};
    pub use super::{Text, label_keys, validation};
}

/// An immutable string that is cheap to clone, and inline when short.
pub type Text = smol_str::SmolStr;
