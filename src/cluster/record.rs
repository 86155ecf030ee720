//! Objects cut down to what the index keeps.
//! This is the costly half of a change, and needs no lock.

use super::nodes::SlimNode;
use super::shape::SlimPod;
use crate::model::classes::{PriorityClass, RuntimeClass};
use crate::model::digest::Digest;
use crate::model::kind::Kind;
use crate::model::limit_range::LimitRange;
use crate::model::meta::ObjectMeta;
use crate::model::object::{Body, Object};
use crate::model::pool::Pool;
use crate::model::quota::Quota;
use crate::model::selector::{NodeSelectorTerm, Operator, Requirement};
use crate::model::service::Service;
use crate::model::storage::{Claim, Volume};
use crate::model::wire::List;
use crate::model::workload::{DisruptionBudget, Workload};
use crate::model::{Text, label_keys};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub kind: Kind,
    /// Empty for a cluster-wide kind.
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        let namespace = match namespace {
            _ if !kind.is_namespaced() => "",
            "" => "default",
            named => named,
        };
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

/// Such as `Deployment shop/web`.
impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

pub struct Record {
    pub key: Key,
    pub(super) slim: Slim,
}

pub(super) enum Slim {
    Node(SlimNode),
    Pod(SlimPod),
    Namespace(ObjectMeta),
    LimitRange(Box<LimitRange>),
    Quota(Box<Quota>),
    Claim(Box<Claim>),
    Volume(Box<[Vec<NodeSelectorTerm>]>),
    Service(Box<Service>),
    Workload(PackedWorkload),
    Budget(Box<DisruptionBudget>),
    RuntimeClass(RuntimeClass),
    PriorityClass(PriorityClass),
    StorageClass(ObjectMeta),
    DeviceClass(Text),
    Pool(Pool),
    AutoscalerSign,
    Irrelevant,
    Unreadable,
}

impl Record {
    /// Stands for an object that exists, and whose content is not known.
    pub fn unreadable(key: Key) -> Self {
        Self { key, slim: Slim::Unreadable }
    }
}

impl From<Object> for Record {
    fn from(mut object: Object) -> Self {
        let kind = object.kind;
        let metadata = object.metadata_mut();
        let key = Key::new(kind, &metadata.namespace, &metadata.name);
        metadata.namespace = key.namespace.clone();
        let name_only = || ObjectMeta { name: key.name.clone(), ..ObjectMeta::default() };

        let slim = match object.body {
            Body::Node(node) => Slim::Node(SlimNode::of(&node)),
            Body::Pod(pod) => Slim::Pod(SlimPod::of(*pod)),
            Body::Bare(mut bare) => match kind {
                Kind::Namespace => {
                    bare.metadata.labels.insert(label_keys::NAMESPACE_NAME, key.name.clone());
                    Slim::Namespace(bare.metadata)
                }
                Kind::StorageClass => Slim::StorageClass(bare.metadata),
                _ if kind.only_name() == Some(&key.name) => Slim::AutoscalerSign,
                _ => Slim::Irrelevant,
            },
            Body::LimitRange(mut range) => {
                range.metadata = name_only();
                range.apply_api_defaults();
                Slim::LimitRange(range)
            }
            Body::Quota(mut quota) => {
                quota.metadata = name_only();
                Slim::Quota(quota)
            }
            Body::Claim(mut claim) => {
                claim.spec.storage_class_name = claim.class().map(Text::from);
                claim.metadata = name_only();
                Slim::Claim(claim)
            }
            Body::Volume(volume) => Slim::Volume(reach(*volume)),
            Body::Service(service) => Slim::Service(service),
            Body::Workload(workload) => Slim::Workload(PackedWorkload::of(kind, *workload)),
            Body::DisruptionBudget(mut budget) => {
                budget.metadata = name_only();
                Slim::Budget(budget)
            }
            Body::RuntimeClass(class) => Slim::RuntimeClass(*class),
            Body::PriorityClass(class) => Slim::PriorityClass(*class),
            Body::DeviceClass(class) => Slim::DeviceClass(class.spec.extended_resource_name),
            Body::NodePool(pool) => Slim::Pool(pool.to_pool()),
        };
        Self { key, slim }
    }
}

/// A volume's node affinity and zone labels, in one form.
fn reach(volume: Volume) -> Box<[Vec<NodeSelectorTerm>]> {
    const ZONE_KEYS: [&str; 4] = [
        label_keys::ZONE,
        label_keys::REGION,
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
    ];
    let term = |match_expressions| NodeSelectorTerm { match_expressions, ..Default::default() };

    let mut reach = Vec::new();
    // The scheduler ignores a volume's matchFields, so a term of nothing else takes any node.
    if let Some(required) = volume.spec.node_affinity.required
        && required.node_selector_terms.iter().all(|term| !term.match_expressions.is_empty())
    {
        let terms = required.node_selector_terms.0.into_iter();
        reach.push(terms.map(|required| term(required.match_expressions)).collect());
    }
    for key in ZONE_KEYS {
        let Some(zones) = volume.metadata.labels.get(key) else { continue };
        let within = |key| Requirement::new(key, Operator::In, zones.split("__").map(Text::from));
        let unzoned = ZONE_KEYS.map(|key| Requirement::new(key, Operator::DoesNotExist, []));
        let in_zone = [key, label_keys::current(key)].map(|key| List(vec![within(key)]));
        reach.push(in_zone.into_iter().chain([List(unzoned.into())]).map(term).collect());
    }
    reach.into()
}

/// Templates are read only for `/scale`, and take a third of the space as slim JSON.
#[derive(PartialEq, Eq)]
pub enum PackedWorkload {
    Json {
        json: Box<[u8]>,
        replicas: u64,
    },
    /// Judged through its owner.
    Owned(Option<Digest>),
}

impl PackedWorkload {
    fn of(kind: Kind, mut workload: Workload) -> Self {
        if workload.is_judged_through_owner(kind) {
            return Self::Owned(workload.revision());
        }
        (workload.metadata.labels, workload.status) = Default::default();
        let json = serde_json::to_vec(&workload).unwrap_or_default().into();
        Self::Json { json, replicas: workload.replicas(kind) }
    }

    pub fn unpack(&self) -> Option<Workload> {
        match self {
            Self::Json { json, .. } => serde_json::from_slice(json).ok(),
            Self::Owned(_) => None,
        }
    }

    pub fn revision(&self) -> Option<Digest> {
        match self {
            Self::Json { .. } => self.unpack()?.revision(),
            Self::Owned(revision) => *revision,
        }
    }
}
