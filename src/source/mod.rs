//! Watches and files, turned into changes to the cluster index.

pub mod events;
pub mod installed;
pub mod live;
pub mod manifest;
pub mod settings;
pub mod snapshot;

use self::prelude::*;
use crate::cluster::Cluster;
use crate::model::event::Event;

/// What most sources need.
mod prelude {
    pub use std::collections::BTreeMap;
    pub use std::fmt::Display;
    pub use std::io::Read;
    pub use std::path::{Path, PathBuf};
    pub use std::sync::Arc;
    pub use std::time::Duration;

    pub use serde::de::IgnoredAny;
    pub use serde_json::{Value, value::RawValue};

    pub use super::{Listed, SharedCluster};
    pub use crate::cluster::{Key, Record};
    pub use crate::kinds::{Kind, Kinds, object::Json, object::Object};
    pub use crate::model::{meta::PartialObject, near_miss::closest, prelude::*};
}

/// Decisions read it for microseconds, and a source writes it for one object at a time.
pub type SharedCluster = std::sync::Arc<parking_lot::RwLock<Cluster>>;

/// What one reading of a cluster or a snapshot gives, piece by piece.
pub enum Listed {
    Object(Object),
    Unreadable(Key, serde_json::Error),
    /// A kind that was not listed in full, for example for lack of permission.
    Skipped(Kind),
    /// Only from a snapshot.
    Event(Box<Event>),
}

impl Listed {
    pub fn apply_to(self, cluster: &mut Cluster) {
        match self {
            Self::Object(object) => cluster.apply(object.into()),
            Self::Unreadable(key, _) => cluster.apply(Record::unreadable(key)),
            Self::Skipped(kind) => cluster.set_unlisted(kind, true),
            Self::Event(_) => {}
        }
    }
}
