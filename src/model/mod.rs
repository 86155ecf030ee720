//! The pod, and the plain semantics of its parts: quantities, QoS, selectors and taints.

pub mod affinity;
pub mod amounts;

pub mod footprint;

pub mod label_keys;

pub mod map;
pub mod meta;
pub mod near_miss;

pub mod pod;
pub mod pool;
pub mod prose;
pub mod quantity;

pub mod message;
pub mod resources;
pub mod security;
pub mod selector;

pub mod taint;
pub mod validation;
pub mod value_set;
pub mod volume;
pub mod wire;

/// An immutable string that is cheap to clone, and inline when short.
pub type Text = smol_str::SmolStr;
