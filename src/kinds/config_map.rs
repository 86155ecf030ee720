//! cluster-autoscaler's status ConfigMap, which lists its groups but says nothing of their shapes.

use jiff::Timestamp;

use super::prelude::*;
use crate::model::label_keys::{AKS_POOL, EKS_POOL, KARPENTER_POOL};

pub const NAME: &str = "cluster-autoscaler-status";

/// The autoscaler writes its status in each round, which by default is every ten seconds.
const FRESH_SECONDS: i64 = 180;

pub const API: Api = Api {
    only_name: Some(NAME),
    matters_everywhere: true,
    is_applied: false,
    ..Api::namespaced("v1", "configmaps")
};

#[apply(api_object)]
pub struct ConfigMap {
    pub metadata: ObjectMeta,
    pub data: Data,
}

#[apply(api_object)]
pub struct Data {
    /// YAML, in a string. Any other ConfigMap in a file may hold something else under this key.
    pub status: serde_json::Value,
}

#[derive(Default)]
pub struct Status {
    flaw: Option<Flaw>,
    /// In Unix seconds. Only a status that was written by hand has no time.
    updated: Option<i64>,
    /// All the cluster's nodes, as the autoscaler counted them.
    pub nodes: u64,
    pub groups: Vec<NodeGroup>,
}

/// Why a status proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// There is no status, as while the autoscaler restarts.
    Missing,
    Unreadable,
    Initializing,
    NoGroups,
    Stale,
}

impl Status {
    pub fn flaw(&self, now: i64) -> Option<Flaw> {
        let is_stale = self.updated.is_some_and(|updated| updated < now - FRESH_SECONDS);
        self.flaw.or(is_stale.then_some(Flaw::Stale))
    }
}

impl Stored for ConfigMap {
    type Kept = Status;

    fn keep(self) -> Status {
        let read = match self.data.status.as_str() {
            Some(yaml) => read(yaml, &self.metadata.annotations().autoscaler_updated),
            None => Err(Flaw::Missing),
        };
        read.unwrap_or_else(|flaw| Status { flaw: Some(flaw), ..Status::default() })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    time: String,
    autoscaler_status: String,
    cluster_wide: Section,
    node_groups: Vec<Section>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Section {
    name: String,
    health: Condition,
    scale_up: Condition,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    status: String,
    node_counts: NodeCounts,
    max_size: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeCounts {
    registered: Registered,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Registered {
    total: u64,
    ready: u64,
}

fn read(yaml: &str, annotated: &str) -> Result<Status, Flaw> {
    let written: Written = serde_saphyr::from_str(yaml).or(Err(Flaw::Unreadable))?;
    match written.autoscaler_status.as_str() {
        "Running" if written.node_groups.is_empty() => return Err(Flaw::NoGroups),
        "Running" => {}
        "Initializing" => return Err(Flaw::Initializing),
        _ => return Err(Flaw::Unreadable),
    }
    let times = [annotated, &written.time].into_iter().filter(|time| !time.is_empty());
    let times: Option<Vec<i64>> = times.map(seconds).collect();
    let groups: Option<Vec<NodeGroup>> = written.node_groups.iter().map(group).collect();
    Ok(Status {
        flaw: None,
        updated: times.ok_or(Flaw::Unreadable)?.into_iter().min(),
        nodes: written.cluster_wide.health.node_counts.registered.total,
        groups: groups.ok_or(Flaw::Unreadable)?,
    })
}

/// Reads Go's `2026-01-01 12:00:00.5 +0000 UTC`, or RFC 3339.
fn seconds(time: &str) -> Option<i64> {
    let without_zone_name = time.split_whitespace().take(3).collect::<Vec<_>>().join(" ");
    let as_go = Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", without_zone_name);
    as_go.or_else(|_| time.parse()).ok().map(Timestamp::as_second)
}

fn group(Section { name: id, health, scale_up }: &Section) -> Option<NodeGroup> {
    let Registered { total, ready } = health.node_counts.registered;
    let (max_size, label) = (health.max_size.filter(|_| !id.is_empty())?, pool_label(id));
    let name: Text = label.map_or(id.rsplit('/').next()?, |(_, name)| name).into();
    let mut requirements = vec![Requirement::new(KARPENTER_POOL, Operator::DoesNotExist, [])];
    requirements.extend(label.map(|(key, _)| Requirement::equals(key, &name)));
    let held_by = match scale_up.status.as_str() {
        _ if total >= max_size => Some("is at its maximum size"),
        "Backoff" => Some("failed to a moment ago"),
        "Unhealthy" => Some("is unhealthy"),
        _ => None,
    };
    let pool = Pool { name, requirements, max_nodes: Some(max_size), held_by, ..Pool::default() };
    Some(NodeGroup { id: id.into(), pool, nodes: total, ready })
}

/// The label of a group's nodes, for the names `eks-<pool>-<uuid>` and `aks-<pool>-<number>-vmss`.
fn pool_label(id: &str) -> Option<(&'static str, &str)> {
    if let Some(rest) = id.strip_prefix("eks-") {
        let mut parts = rest.rsplitn(6, '-');
        let is_uuid = [12, 4, 4, 4, 8].into_iter().all(|digits| {
            parts.next().is_some_and(|part| {
                part.len() == digits && part.bytes().all(|byte| byte.is_ascii_hexdigit())
            })
        });
        return parts.next().filter(|_| is_uuid).map(|pool| (EKS_POOL, pool));
    }
    let (pool, number) = id.strip_prefix("aks-")?.strip_suffix("-vmss")?.split_once('-')?;
    number.bytes().all(|byte| byte.is_ascii_digit()).then_some((AKS_POOL, pool))
}
