//! Any object that podfit knows, read from JSON by its kind.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::classes::{DeviceClass, PriorityClass, RuntimeClass};
use super::karpenter::NodePool;
use super::kind::Kind;
use super::limit_range::LimitRange;
use super::meta::{Bare, ObjectMeta};
use super::node::Node;
use super::pod::Pod;
use super::quota::Quota;
use super::service::Service;
use super::storage::{Claim, Volume};
use super::wire;
use super::workload::{DisruptionBudget, Workload};

/// JSON text that can explain, in its own terms, why it is not what was expected.
pub trait Json {
    type Error;

    fn text(&self) -> &str;
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Self::Error>;
}

impl Json for str {
    type Error = serde_json::Error;

    fn text(&self) -> &str {
        self
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self)
    }
}

/// Reads a `T`, within the bound on entries.
pub fn read<T: DeserializeOwned, J: Json + ?Sized>(json: &J) -> Result<T, J::Error> {
    wire::bounded(|| json.parse())
}

macro_rules! objects {
    ($($($kind:ident)|+ => $variant:ident($type:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize)]
        #[serde(untagged)]
        pub enum Body {
            $($variant(Box<$type>),)*
        }

        impl Body {
            fn read<J: Json + ?Sized>(kind: Kind, json: &J) -> Result<Self, J::Error> {
                match kind { $($(Kind::$kind)|+ => read(json).map(Self::$variant),)* }
            }
        }

        impl Object {
            pub fn metadata(&self) -> &ObjectMeta {
                match &self.body { $(Body::$variant(object) => &object.metadata,)* }
            }

            pub fn metadata_mut(&mut self) -> &mut ObjectMeta {
                match &mut self.body { $(Body::$variant(object) => &mut object.metadata,)* }
            }
        }
    };
}

objects! {
    Node => Node(Node),
    Namespace | ConfigMap | Lease | StorageClass => Bare(Bare),
    Pod => Pod(Pod),
    LimitRange => LimitRange(LimitRange),
    ResourceQuota => Quota(Quota),
    PersistentVolume => Volume(Volume),
    PersistentVolumeClaim => Claim(Claim),
    Service => Service(Service),
    Deployment | StatefulSet | ReplicaSet | ReplicationController | DaemonSet | Job | CronJob
        => Workload(Workload),
    PodDisruptionBudget => DisruptionBudget(DisruptionBudget),
    RuntimeClass => RuntimeClass(RuntimeClass),
    PriorityClass => PriorityClass(PriorityClass),
    DeviceClass => DeviceClass(DeviceClass),
    NodePool => NodePool(NodePool),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub kind: Kind,
    pub body: Body,
}

impl Object {
    /// Reads an object that the cluster holds, or a manifest.
    pub fn read<J: Json + ?Sized>(kind: Kind, json: &J) -> Result<Self, J::Error> {
        let mut body = Body::read(kind, json)?;
        // A snapshot has no whole templates, and brings their digests instead.
        if let Body::Workload(workload) = &mut body
            && workload.revision().is_none()
        {
            workload.record_digest(json.text());
        }
        Ok(Self { kind, body })
    }
}

/// The slim form, which [`Object::read`] reads back unchanged.
impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Typed<'a> {
            api_version: &'a str,
            kind: &'a str,
            #[serde(flatten)]
            body: &'a Body,
        }

        let (api_version, kind) = (self.kind.api_version(), self.kind.name());
        Typed { api_version, kind, body: &self.body }.serialize(serializer)
    }
}
