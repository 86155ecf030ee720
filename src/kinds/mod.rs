//! The kinds of object that podfit knows. Each has one file: its place in the API, the fields that
//! are read, what the index keeps of it and, for a workload, its pod sets.
//!
//! These types read API JSON leniently, and write back the slim JSON that a snapshot holds.

pub mod digest;
pub mod machines;
pub mod match_resources;
pub mod object;
#[cfg(test)]
mod tests;
pub mod workload;

use std::any::Any;
use std::sync::Arc;

use self::object::{Json, read};
use self::prelude::*;

/// What nearly every kind needs.
mod prelude {
    pub use super::workload::{Controller, IntOrPercent, PodSet, Runs, Workload};
    pub use super::{Api, Kind, Kinds, Stored, Watch};
    pub(super) use super::{WRITES, WRITES_AND_SCALE, workload};
    pub use crate::model::prelude::*;
}

pub type Kinds = enumset::EnumSet<Kind>;

/// A kind's place in the API, and what podfit does with it.
pub struct Api {
    pub version: &'static str,
    /// Tried where `version` is not served. The fields that podfit reads are the same in both.
    pub older_version: Option<&'static str>,
    pub plural: &'static str,
    pub is_namespaced: bool,
    pub watch: Watch,
    /// Whether the API server is asked for nothing but metadata.
    pub is_metadata_only: bool,
    /// The one name that matters of this kind, in any namespace.
    pub only_name: Option<&'static str>,
    /// Whether it matters beyond its own namespace, since it tells of nodes or of what they have left.
    pub matters_everywhere: bool,
    /// The subresources and operations that the webhook judges.
    pub reviews: &'static [(&'static str, &'static str)],
    /// Whether a manifest of this kind changes the verdicts of others in its release.
    pub is_applied: bool,
    pub controller: Option<Controller>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    Required,
    /// Without the right to read it, podfit goes on and skips the checks that need it.
    Optional,
    /// Only the command line reads it.
    Never,
    /// It stands for other kinds, and is not in the API.
    Abstract,
}

pub(super) const WRITES: &[(&str, &str)] = &[("", "CREATE"), ("", "UPDATE")];
pub(super) const WRITES_AND_SCALE: &[(&str, &str)] =
    &[("", "CREATE"), ("", "UPDATE"), ("/scale", "UPDATE")];

impl Api {
    pub fn versions(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.version].into_iter().chain(self.older_version)
    }

    const fn namespaced(version: &'static str, plural: &'static str) -> Self {
        Self {
            version,
            older_version: None,
            plural,
            is_namespaced: true,
            watch: Watch::Required,
            is_metadata_only: false,
            only_name: None,
            matters_everywhere: false,
            reviews: &[],
            is_applied: true,
            controller: None,
        }
    }

    const fn cluster_wide(version: &'static str, plural: &'static str) -> Self {
        Self { is_namespaced: false, ..Self::namespaced(version, plural) }
    }
}

/// A kind that the index holds by namespace and name.
pub trait Stored {
    type Kept: Any + Send + Sync;

    fn keep(self) -> Self::Kept;
}

/// Stores a kind as it is read, with nothing of its metadata but the name.
macro_rules! stored_whole {
    ($kind:ty) => {
        impl Stored for $kind {
            type Kept = Self;

            fn keep(mut self) -> Self {
                self.metadata = self.metadata.name_only();
                self
            }
        }
    };
}

pub trait Typed {
    const KIND: Kind;
}

macro_rules! kinds {
    (
        indexed { $($indexed:ident in $indexed_file:ident,)* }
        stored { $($stored:ident in $stored_file:ident $(: $store:ident)?,)* }
        workloads { $($workload:ident in $workload_file:ident,)* }
    ) => {
        kinds!(@names $($indexed $indexed_file)* $($stored $stored_file)* $($workload $workload_file)*);
        kinds!(@bodies [$($indexed $indexed_file)* $($stored $stored_file)*] [$($workload)*]);
        $($($store!($stored_file::$stored);)?)*

        impl Body {
            /// `None` for the kinds that have an index of their own, and for workloads.
            pub fn keep(self) -> Option<Arc<dyn Any + Send + Sync>> {
                match self {
                    $(Self::$stored(object) => Some(Arc::new(object.keep())),)*
                    $(Self::$indexed(_))|* | Self::Workload(_) => None,
                }
            }
        }
    };
    (@names $($kind:ident $file:ident)*) => {
        $(pub mod $file;)*

        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, enumset::EnumSetType)]
        #[derive(derive_more::Display)]
        #[enumset(no_super_impls)]
        pub enum Kind { $($kind,)* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind),)* }
            }

            pub fn api(self) -> &'static Api {
                match self { $(Self::$kind => &$file::API,)* }
            }
        }
    };
    (@bodies [$($kind:ident $file:ident)*] [$($workload:ident)*]) => {
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
        #[serde(untagged)]
        pub enum Body { $($kind(Box<$file::$kind>),)* Workload(Box<Workload>) }

        $(impl Typed for $file::$kind { const KIND: Kind = Kind::$kind; })*

        impl Body {
            fn read<J: Json + ?Sized>(kind: Kind, json: &J) -> Result<Self, J::Error> {
                match kind {
                    $(Kind::$kind => read(json).map(Self::$kind),)*
                    $(Kind::$workload)|* => read(json).map(Self::Workload),
                }
            }

            fn metadata(&self) -> &ObjectMeta {
                match self { $(Self::$kind(it) => &it.metadata,)* Self::Workload(it) => &it.metadata }
            }

            fn metadata_mut(&mut self) -> &mut ObjectMeta {
                match self { $(Self::$kind(it) => &mut it.metadata,)* Self::Workload(it) => &mut it.metadata }
            }
        }
    };
}

kinds! {
    indexed {
        Node in node,
        Pod in pod,
        PersistentVolume in persistent_volume,
    }
    stored {
        Namespace in namespace,
        LimitRange in limit_range,
        ResourceQuota in resource_quota: stored_whole,
        PersistentVolumeClaim in persistent_volume_claim,
        Service in service: stored_whole,
        ServiceAccount in service_account,
        HorizontalPodAutoscaler in horizontal_pod_autoscaler,
        ScaledObject in scaled_object,
        ConfigMap in config_map,
        Lease in lease: stored_whole,
        PodDisruptionBudget in pod_disruption_budget,
        RuntimeClass in runtime_class: stored_whole,
        PriorityClass in priority_class: stored_whole,
        StorageClass in storage_class,
        CSIDriver in csi_driver: stored_whole,
        CSINode in csi_node,
        CSIStorageCapacity in csi_storage_capacity: stored_whole,
        DeviceClass in device_class,
        ResourceSlice in resource_slice: stored_whole,
        ResourceClaim in resource_claim,
        ResourceClaimTemplate in resource_claim_template: stored_whole,
        DeviceTaintRule in device_taint_rule: stored_whole,
        NodePool in node_pool,
        EC2NodeClass in ec2_node_class,
        MachineDeployment in machine_deployment,
        MachineSet in machine_set,
        MachinePool in machine_pool,
        MutatingWebhookConfiguration in mutating_webhook_configuration: stored_whole,
        MutatingAdmissionPolicy in mutating_admission_policy: stored_whole,
        MutatingAdmissionPolicyBinding in mutating_admission_policy_binding: stored_whole,
    }
    workloads {
        ReplicationController in replication_controller,
        Deployment in deployment,
        StatefulSet in stateful_set,
        ReplicaSet in replica_set,
        DaemonSet in daemon_set,
        Job in job,
        CronJob in cron_job,
        Custom in custom,
    }
}

/// The kinds through which others change a pod as it is created.
pub const MUTATORS: Kinds = enumset::enum_set!(
    Kind::MutatingWebhookConfiguration
        | Kind::MutatingAdmissionPolicy
        | Kind::MutatingAdmissionPolicyBinding
);

/// The kinds of which an edit can harm the workloads that run.
pub const GUARDED: Kinds = enumset::enum_set!(
    Kind::Node | Kind::ResourceQuota | Kind::LimitRange | Kind::PodDisruptionBudget
);

pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

impl Kind {
    /// The kind with this name in this API group. Other groups reuse names, such as `Job`.
    pub fn find(group: &str, name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name && kind.group() == group)
    }

    pub fn of_manifest(api_version: &str, name: &str) -> Option<Self> {
        Self::find(group_of(api_version), name)
    }

    pub fn of_resource(group: &str, plural: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.plural() == plural && kind.group() == group)
    }

    /// A reference that was written by hand may lack its `apiVersion`.
    pub fn of_owner(OwnerReference { api_version, kind, .. }: &OwnerReference) -> Option<Self> {
        let is_it = |own: &Self| {
            own.name() == kind && (api_version.is_empty() || own.group() == group_of(api_version))
        };
        Self::ALL.iter().copied().find(is_it)
    }

    pub fn group(self) -> &'static str {
        group_of(self.api().version)
    }

    pub fn plural(self) -> &'static str {
        self.api().plural
    }

    pub fn is_workload(self) -> bool {
        self.api().controller.is_some()
    }

    pub fn in_api() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kind| kind.api().watch != Watch::Abstract)
    }

    pub fn is_optional(self) -> bool {
        self.api().watch == Watch::Optional
    }

    pub fn is_watched(self) -> bool {
        matches!(self.api().watch, Watch::Required | Watch::Optional)
    }

    /// Whether the quota name `name`, such as `pods` or `count/jobs.batch`, counts this kind.
    pub fn is_counted_as(self, name: &str) -> bool {
        let counted = name.strip_prefix("count/");
        match counted.and_then(|resource| resource.split_once('.')) {
            Some((plural, group)) => plural == self.plural() && group == self.group(),
            None => counted.unwrap_or(name) == self.plural() && self.group().is_empty(),
        }
    }
}
