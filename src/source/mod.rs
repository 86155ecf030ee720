//! Watches and files, turned into changes to the cluster index.

pub mod events;
pub mod installed;
pub mod live;
pub mod manifest;
pub mod origin;
pub mod settings;
pub mod snapshot;

/// Decisions read it for microseconds, and a source writes it for one object at a time.
pub type SharedCluster = std::sync::Arc<parking_lot::RwLock<crate::cluster::Cluster>>;
