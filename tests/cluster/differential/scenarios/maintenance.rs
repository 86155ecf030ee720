//! The changes that `podfit drain`, `podfit outage` and `podfit capacity` forecast.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::objects::Objects;
use super::scenario::Selector;

#[derive(Clone, Serialize, Deserialize)]
pub enum Maintenance {
    /// The nodes stay, cordoned.
    Drain(Targets),
    /// Drains the nodes in name order, so many at once.
    Upgrade {
        pool: Selector,
        strategy: Strategy,
        at_once: usize,
    },
    Outage(Selector),
    /// Adds replicas until one does not run.
    Capacity {
        kind: String,
        name: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Targets {
    Named(Vec<String>),
    Selected(Selector),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Strategy {
    /// A copy is added before the drain, and the node is deleted after it.
    Replace,
    /// The node is uncordoned after the drain.
    InPlace,
}

impl Maintenance {
    pub const KINDS: [&str; 5] = ["drain", "replace", "in-place", "outage", "capacity"];

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Drain(_) => "drain",
            Self::Upgrade { strategy: Strategy::Replace, .. } => "replace",
            Self::Upgrade { strategy: Strategy::InPlace, .. } => "in-place",
            Self::Outage(_) => "outage",
            Self::Capacity { .. } => "capacity",
        }
    }

    /// The nodes that it is about, in name order.
    pub fn nodes(&self, objects: &Objects) -> Vec<Value> {
        match self {
            Self::Drain(Targets::Named(names)) => {
                names.iter().filter_map(|name| objects.get("Node", name)).cloned().collect()
            }
            Self::Drain(Targets::Selected(selector))
            | Self::Upgrade { pool: selector, .. }
            | Self::Outage(selector) => selector.nodes(objects),
            Self::Capacity { .. } => Vec::new(),
        }
    }

    /// How podfit is asked about it.
    pub fn command(&self, namespace: &str) -> String {
        match self {
            Self::Drain(Targets::Named(names)) => format!("drain {}", names.join(" ")),
            Self::Drain(Targets::Selected(selector)) => format!("drain -l {selector}"),
            Self::Upgrade { pool, at_once: 1, .. } => format!("drain -l {pool} --{}", self.kind()),
            Self::Upgrade { pool, at_once, .. } => {
                format!("drain -l {pool} --{} --at-once {at_once}", self.kind())
            }
            Self::Outage(selector) => format!("outage -l {selector}"),
            Self::Capacity { kind, name } => {
                format!("capacity {}/{name} -n {namespace}", kind.to_lowercase())
            }
        }
    }
}
