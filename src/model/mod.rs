//! The parts of Kubernetes objects that decide whether a pod can run, and their plain semantics.
//!
//! Types here read API JSON leniently (unknown fields and enum values pass), keep only what a
//! check needs, and write back the same slim JSON, which is what a snapshot holds.

pub mod affinity;
pub mod amounts;
pub mod classes;
pub mod digest;
pub mod footprint;
pub mod karpenter;
pub mod kind;
pub mod label_keys;
pub mod limit_range;
pub mod map;
pub mod meta;
pub mod near_miss;
pub mod node;
pub mod object;
pub mod pod;
pub mod pool;
pub mod prose;
pub mod quantity;
pub mod quota;
pub mod resources;
pub mod selector;
pub mod service;
pub mod storage;
pub mod taint;
pub mod validation;
pub mod value_set;
pub mod wire;
pub mod workload;

/// An immutable string that is cheap to clone, and inline when short.
pub type Text = smol_str::SmolStr;
