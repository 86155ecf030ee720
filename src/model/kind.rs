//! The kinds of object that podfit knows, and sets of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

macro_rules! kinds {
    ($($kind:ident $api_version:literal $plural:literal $namespaced:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind),)* }
            }

            pub fn api_version(self) -> &'static str {
                match self { $(Self::$kind => $api_version,)* }
            }

            pub fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural,)* }
            }

            pub fn is_namespaced(self) -> bool {
                match self { $(Self::$kind => $namespaced,)* }
            }
        }
    };
}

kinds! {
    Node "v1" "nodes" false,
    Namespace "v1" "namespaces" false,
    Pod "v1" "pods" true,
    LimitRange "v1" "limitranges" true,
    ResourceQuota "v1" "resourcequotas" true,
    PersistentVolume "v1" "persistentvolumes" false,
    PersistentVolumeClaim "v1" "persistentvolumeclaims" true,
    Service "v1" "services" true,
    ConfigMap "v1" "configmaps" true,
    ReplicationController "v1" "replicationcontrollers" true,
    Deployment "apps/v1" "deployments" true,
    StatefulSet "apps/v1" "statefulsets" true,
    ReplicaSet "apps/v1" "replicasets" true,
    DaemonSet "apps/v1" "daemonsets" true,
    Job "batch/v1" "jobs" true,
    CronJob "batch/v1" "cronjobs" true,
    PodDisruptionBudget "policy/v1" "poddisruptionbudgets" true,
    RuntimeClass "node.k8s.io/v1" "runtimeclasses" false,
    PriorityClass "scheduling.k8s.io/v1" "priorityclasses" false,
    StorageClass "storage.k8s.io/v1" "storageclasses" false,
    DeviceClass "resource.k8s.io/v1" "deviceclasses" false,
    NodePool "karpenter.sh/v1" "nodepools" false,
    Lease "coordination.k8s.io/v1" "leases" true,
}

fn group_of(api_version: &str) -> &str {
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

    pub fn group(self) -> &'static str {
        group_of(self.api_version())
    }

    pub fn is_workload(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Deployment
                | StatefulSet
                | ReplicaSet
                | ReplicationController
                | DaemonSet
                | Job
                | CronJob
        )
    }

    /// Whether the webhook needs to know the existing objects of this kind.
    pub fn is_watched(self) -> bool {
        !matches!(self, Self::Service | Self::DaemonSet | Self::Job | Self::CronJob)
    }

    /// The one name that matters of this kind: these two show that cluster-autoscaler runs.
    pub fn only_name(self) -> Option<&'static str> {
        match self {
            Self::ConfigMap => Some("cluster-autoscaler-status"),
            Self::Lease => Some("cluster-autoscaler"),
            _ => None,
        }
    }

    /// Whether podfit goes on without this kind where it may not read it. Roles that were written
    /// for an earlier release do not grant it.
    pub fn is_optional(self) -> bool {
        self == Self::Lease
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

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u32);

impl Kinds {
    pub const NONE: Self = Self(0);

    pub const fn of(kinds: &[Kind]) -> Self {
        match kinds {
            [] => Self::NONE,
            [first, rest @ ..] => Self(1 << *first as u32 | Self::of(rest).0),
        }
    }

    pub fn contains(self, kind: Kind) -> bool {
        !(self & kind.into()).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn iter(self) -> impl Iterator<Item = Kind> {
        Kind::ALL.iter().copied().filter(move |kind| self.contains(*kind))
    }
}

impl From<Kind> for Kinds {
    fn from(kind: Kind) -> Self {
        Self::of(&[kind])
    }
}

impl<K: Into<Self>> BitOr<K> for Kinds {
    type Output = Self;

    fn bitor(self, other: K) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<K: Into<Self>> Sub<K> for Kinds {
    type Output = Self;

    fn sub(self, other: K) -> Self {
        Self(self.0 & !other.into().0)
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}
