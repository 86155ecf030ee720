//! The rules. Each reads the cluster and a pod or workload, and returns findings.

mod context;
pub mod disruption;
mod finding;
pub mod limit_range;
pub mod placement;
pub mod quota;
pub mod replicas;
pub mod rollout;
mod subject;
pub mod validity;
pub mod workload_quota;

pub use context::{Budgeted, Context, Exhausted};
pub use finding::{Check, Finding, Verdict};
pub use subject::{Fleet, OwnPods, PodInfo};
