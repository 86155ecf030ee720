//! How many volumes of each CSI driver a node has attached, against its CSINode's limit.

use foldhash::HashMap;

use super::claim::class_of;
use crate::cluster::{Cluster, GroupId, Mount, NodeId};
use crate::kinds::csi_node::CSINode;
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::kinds::storage_class::StorageClass;
use crate::model::Text;
use crate::model::volume::InlineDisk;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attachment<'a> {
    driver: &'a str,
    /// The namespace and name by which pods share it. An ephemeral volume has none.
    id: Option<(&'a str, Text)>,
}

impl<'a> Attachment<'a> {
    pub fn of_claim(driver: &'a str, namespace: &'a str, name: Option<Text>) -> Self {
        Self { driver, id: name.map(|name| (namespace, name)) }
    }

    pub fn of_disk(disk: &InlineDisk) -> Option<Self> {
        Some(Self { driver: disk.driver?, id: Some(("", disk.id.clone())) })
    }
}

/// What one pod of a group attaches.
pub fn of_group(cluster: &Cluster, group: GroupId) -> impl Iterator<Item = Attachment<'_>> {
    let shape = &cluster.pods().group(group).shape;
    let by_class = |written| class_of(cluster, written).1.map(StorageClass::driver);
    shape.mounts.iter().filter_map(move |mount| match mount {
        Mount::Claim(name) => {
            let claim = cluster.get::<PersistentVolumeClaim>(&shape.namespace, name)?;
            let bound = cluster.volumes().get(&claim.volume_name).map(|it| it.driver.as_str());
            let driver = bound.or_else(|| by_class(claim.class.as_ref()))?;
            Some(Attachment::of_claim(driver, &shape.namespace, Some(name.clone())))
        }
        Mount::Ephemeral(class) => Some(Attachment { driver: by_class(class.as_ref())?, id: None }),
        Mount::Disk(disk) => Attachment::of_disk(disk),
    })
}

/// How the nodes' attachments differ from those in the index.
#[derive(Clone, Default)]
pub struct Attachments<'a> {
    /// In order.
    pub absent: Vec<GroupId>,
    added: HashMap<NodeId, Vec<Attachment<'a>>>,
}

impl<'a> Attachments<'a> {
    pub fn add(&mut self, node: NodeId, more: impl IntoIterator<Item = Attachment<'a>>) {
        self.added.entry(node).or_default().extend(more);
    }

    pub fn remove(&mut self, node: NodeId, gone: impl Iterator<Item = Attachment<'a>>) {
        let added = self.added.entry(node).or_default();
        for gone in gone {
            if let Some(at) = added.iter().position(|it| *it == gone) {
                added.swap_remove(at);
            }
        }
    }

    /// The driver whose limit `wanted` would pass on `node`.
    pub fn exceeded(
        &self,
        cluster: &'a Cluster,
        node: NodeId,
        wanted: impl Iterator<Item = Attachment<'a>> + Clone,
    ) -> Option<&'a str> {
        let count = Some(wanted.clone().count()).filter(|count| *count > 0)?;
        let limits = cluster.get::<CSINode>("", cluster.nodes().name(node))?;
        let added = self.added.get(&node).map_or(&[][..], Vec::as_slice);
        let present = || {
            cluster
                .pods()
                .mounting_on(node)
                .filter(|(id, _)| self.absent.binary_search(id).is_err())
        };
        // Most nodes are far from their limits, which shows without looking any claim up.
        let mounts =
            present().map(|(id, pods)| cluster.pods().group(id).shape.mounts.len() * pods as usize);
        let most = count + added.len() + mounts.sum::<usize>();
        let mut tight = limits.iter().filter(|(_, limit)| most > *limit as usize);
        let exceeded = tight.find(|(driver, limit)| {
            let of_pods =
                present().flat_map(|(id, pods)| (0..pods).flat_map(move |_| of_group(cluster, id)));
            let mut all: Vec<_> =
                of_pods.chain(added.iter().cloned()).filter(|it| it.driver == driver).collect();
            let mut distinct = |more: &mut dyn Iterator<Item = Attachment<'a>>| {
                all.extend(more.filter(|it| it.driver == driver));
                all.sort();
                all.dedup_by(|one, other| one.id.is_some() && one == other);
                all.len()
            };
            let before = distinct(&mut std::iter::empty());
            distinct(&mut wanted.clone()) > before.max(*limit as usize)
        });
        exceeded.map(|(driver, _)| driver.as_str())
    }
}
