//! How many volumes of each CSI driver a node has attached, against its CSINode's limit.

use super::claim::class_of;
use crate::cluster::{Cluster, Mount, Shape};
use crate::kinds::csi_driver::CSIDriver;
use crate::kinds::csi_node::CSINode;
use crate::model::volume::InlineDisk;
use crate::schedule::prelude::*;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attachment {
    driver: Text,
    /// The namespace and name by which pods share it. An ephemeral volume has none.
    id: Option<(Text, Text)>,
}

impl Attachment {
    /// `None` unless a CSI driver serves the claim.
    pub fn of_claim(driver: &str, namespace: &Text, name: Option<Text>) -> Option<Self> {
        let id = name.map(|name| (namespace.clone(), name));
        (!driver.is_empty()).then(|| Self { driver: driver.into(), id })
    }

    pub fn of_disk(disk: &InlineDisk) -> Option<Self> {
        Self::of_claim(disk.driver?, &Text::default(), Some(disk.id.clone()))
    }

    fn of_mount(snapshot: &Snapshot, pod: &Shape, mount: &Mount) -> Option<Self> {
        let (cluster, namespace) = (snapshot.cluster, &pod.namespace);
        let by_class = |written| class_of(cluster, written).1.map(StorageClass::driver);
        match mount {
            Mount::Claim(name) => {
                let simulated = snapshot.bound_claim(namespace, name).map(|it| &*it.driver);
                let driver = simulated.or_else(|| {
                    let claim = cluster.get::<PersistentVolumeClaim>(namespace, name)?;
                    let volume = cluster.volumes().get(&claim.volume_name);
                    volume.map(|it| &*it.driver).or_else(|| by_class(claim.class.as_ref()))
                });
                Self::of_claim(driver?, namespace, Some(name.clone()))
            }
            Mount::Ephemeral(class) => Self::of_claim(by_class(class.as_ref())?, namespace, None),
            Mount::Disk(disk) => Self::of_disk(disk),
        }
    }
}

/// A driver of `wanted` that asks to be on a node before its pods are, and is not on `node`.
pub fn missing_driver<'a>(
    cluster: &'a Cluster,
    node: NodeId,
    wanted: &[Attachment],
) -> Option<&'a str> {
    let is_there = |driver: &Text| {
        let present = cluster.get::<CSINode>("", cluster.nodes().name(node));
        present.is_some_and(|all| all.iter().any(|(name, _)| name == driver))
            || cluster.unlisted().contains(Kind::CSINode)
    };
    let drivers = wanted.iter().filter_map(|it| cluster.get::<CSIDriver>("", &it.driver));
    let required = drivers.filter(|driver| driver.spec.prevent_pod_scheduling_if_missing);
    required.map(|driver| &driver.metadata.name).find(|name| !is_there(name)).map(Text::as_str)
}

/// The driver whose limit `wanted` would pass on `node`.
pub fn exceeded_limit<'a>(
    snapshot: &Snapshot<'a>,
    node: NodeId,
    wanted: &[Attachment],
) -> Option<&'a str> {
    if wanted.is_empty() {
        return None;
    }
    let cluster = snapshot.cluster;
    let limits = cluster.get::<CSINode>("", cluster.nodes().name(node))?;
    // Most nodes are far from their limits, which shows without looking any claim up.
    let at_most = snapshot.usage(node).mounts + wanted.len() as i64;
    let mut tight = limits.iter().filter(|(_, limit)| at_most > i64::from(*limit));
    let exceeded = tight.find(|(driver, limit)| {
        let pods = snapshot.pods_on(node);
        let attached = pods.iter().flat_map(|pod| {
            pod.shape.mounts.iter().filter_map(|it| Attachment::of_mount(snapshot, &pod.shape, it))
        });
        let mut all: Vec<Attachment> = attached.collect();
        let before = count_distinct(&mut all, driver);
        all.extend_from_slice(wanted);
        count_distinct(&mut all, driver) > before.max(*limit as usize)
    });
    exceeded.map(|(driver, _)| driver.as_str())
}

/// For pods with `each` new volumes, as if all the node's volumes were of its tightest driver.
pub fn sure_room(snapshot: &Snapshot, node: NodeId, each: usize) -> u64 {
    let cluster = snapshot.cluster;
    let limits =
        (each > 0).then(|| cluster.get::<CSINode>("", cluster.nodes().name(node))).flatten();
    let tightest = limits.and_then(|all| all.iter().map(|(_, limit)| i64::from(*limit)).min());
    tightest
        .map_or(u64::MAX, |limit| (limit - snapshot.usage(node).mounts).max(0) as u64 / each as u64)
}

fn count_distinct(all: &mut Vec<Attachment>, driver: &str) -> usize {
    all.retain(|it| it.driver == driver);
    all.sort();
    all.dedup_by(|one, other| one.id.is_some() && one == other);
    all.len()
}
