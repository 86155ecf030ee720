//! The words in which nearly every rule about pods and nodes is written.

pub use super::eligibility::{Eligible, Filter};
pub use super::filters::{Rejections, UnschedulableReason};
pub use super::snapshot::Snapshot;
pub use super::transient::{binding_demand, starting_nodes, taint_passes};
pub use super::{Budgeted, Context, ExistingPods, OwnPods, PodInfo, Route, matching, terms};
pub use crate::cluster::{BoundPod, Key, Members, NodeId, NodeSet, Owner};
pub use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
pub use crate::kinds::storage_class::StorageClass;
pub use crate::kinds::{Kind, Kinds};
pub use crate::model::Text;
pub use crate::model::affinity::{PodAffinityTerm, Spread};
pub use crate::model::amounts::Amounts;
pub use crate::model::label_keys::{self, HOSTNAME};
pub use crate::model::pod::{Container, Pod, PodSpec};
pub use crate::model::pool::Pool;
pub use crate::model::quantity::Quantity;
pub use crate::model::resources::{self, CPU, MEMORY, PODS, Requirements, Resources, Side};
pub use crate::model::selector::{
    LabelSelector, NodeSelector, NodeSelectorTerm, Operator, Requirement,
};
pub use crate::model::taint::{Effect, Taint, Toleration};
