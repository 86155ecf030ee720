//! The scheduler's volume plugins: VolumeBinding, VolumeZone, VolumeRestrictions and NodeVolumeLimits.

mod attach;
mod claim;
mod stock;

use std::rc::Rc;

use foldhash::HashSet;

use self::attach::{Attachment, Attachments};
pub use self::claim::{ClaimName, PodClaim, Supply, Trouble};
pub use self::stock::{Stock, reach};
use super::neighbours::Neighbours;
use super::selected::Selected;
use super::{Budgeted, Context, PodInfo};
use crate::cluster::{Cluster, GroupId, Members, NodeId, NodeSet};
use crate::kinds::persistent_volume::SlimVolume;
use crate::kinds::storage_class::StorageClass;
use crate::kinds::workload::Workload;
use crate::model::Text;
use crate::model::volume::{AccessModes, InlineDisk};

/// How a volume keeps a pod off a node.
#[derive(Clone, Copy, PartialEq)]
pub enum Hindrance<'a> {
    /// The claim has a [`Trouble`], whatever the node.
    Unusable(ClaimName<'a>),
    BoundElsewhere(ClaimName<'a>, &'a SlimVolume),
    MadeElsewhere(ClaimName<'a>, &'a Text),
    WithFirstPod(ClaimName<'a>),
    OutsideTopologies(&'a StorageClass),
    NoFreeVolume(ClaimName<'a>, &'a str),
    ClaimInUse(ClaimName<'a>),
    /// The pod's volume of this name is an inline disk that another pod there has.
    DiskInUse(&'a Text),
    AttachLimit(&'a str),
}

/// Each hindrance with the nodes that are clear of it.
pub type Hindrances<'a> = Vec<(Hindrance<'a>, NodeSet)>;

/// A pod's claims and disks, and what the replicas before it have taken.
#[derive(Clone)]
pub struct PodVolumes<'a> {
    cluster: &'a Cluster,
    namespace: &'a Text,
    pub claims: Vec<PodClaim<'a>>,
    pub disks: Vec<(&'a Text, InlineDisk)>,
    stocks: Vec<Rc<Stock<'a>>>,
    /// The names of free volumes.
    taken: HashSet<&'a Text>,
    attachments: Attachments<'a>,
    /// Stands for the scheduler's choice among equal volumes.
    pub chance: usize,
}

impl<'a> PodVolumes<'a> {
    pub fn of(cx: &Context<'a>, pod: &'a PodInfo) -> Budgeted<Self> {
        let (claims, disks, stocks, taken, attachments, chance) = Default::default();
        let (cluster, namespace) = (cx.cluster, pod.namespace());
        let mut all =
            Self { cluster, namespace, claims, disks, stocks, taken, attachments, chance };
        for volume in &pod.spec().volumes {
            let claim = match (volume.claim_name(), volume.claim_template()) {
                (Some(name), _) => {
                    let name = ClaimName::Named(name);
                    if all.claims.iter().any(|known| known.name == name) {
                        continue;
                    }
                    all.named(cx, name)?
                }
                (_, Some(template)) => all.ephemeral(cx, &pod.pod, &volume.name, template)?,
                _ => {
                    all.disks.extend(volume.inline_disk().map(|disk| (&volume.name, disk)));
                    continue;
                }
            };
            all.claims.push(claim);
        }
        Ok(all)
    }

    /// Makes these the volumes of one replica of a StatefulSet.
    pub fn set_replica(
        &mut self,
        cx: &Context<'a>,
        set: &'a Workload,
        ordinal: u64,
    ) -> Budgeted<()> {
        self.claims.retain(|claim| !claim.name.is_of_replica());
        for template in &set.spec.volume_claim_templates {
            let claim = self.of_replica(cx, template, &set.metadata.name, ordinal)?;
            self.claims.push(claim);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.claims.is_empty() && self.disks.is_empty()
    }

    /// Where the volumes are, or can be.
    pub fn by_topology(&self, cx: &Context) -> Budgeted<Hindrances<'a>> {
        let (nodes, mut found) = (cx.cluster.nodes(), Hindrances::new());
        for PodClaim { name, supply, .. } in &self.claims {
            found.extend(match supply {
                Supply::Unknown => None,
                Supply::None(_) => Some((Hindrance::Unusable(*name), NodeSet::default())),
                Supply::Volume(volume) => {
                    Some((Hindrance::BoundElsewhere(*name, volume), reach(cx, volume)?.to_set()))
                }
                Supply::BeingMade(node) => Some((
                    Hindrance::MadeElsewhere(*name, node),
                    nodes.find(node).into_iter().collect(),
                )),
                Supply::WithFirstPod { nodes, .. } => {
                    Some((Hindrance::WithFirstPod(*name), nodes.to_set()))
                }
                Supply::ToBind(stock) => Some((stock.hindrance(*name), stock.nodes.clone())),
            });
        }
        Ok(found)
    }

    /// Where `neighbours` have a volume that the pod cannot share.
    pub fn by_users(&self, cx: &Context, neighbours: Neighbours) -> Budgeted<Hindrances<'a>> {
        let (pods, mut found) = (cx.cluster.pods(), Hindrances::new());
        for claim in self.claims.iter().filter(|claim| claim.modes.includes(AccessModes::ONE_POD)) {
            if !Selected::from(self.users(claim)).hosts(cx, neighbours)?.is_empty() {
                found.push((Hindrance::ClaimInUse(claim.name), NodeSet::default()));
            }
        }
        for (name, disk) in &self.disks {
            let hosts = Selected::from(pods.clashing_over(disk)).hosts(cx, neighbours)?;
            found.push((Hindrance::DiskInUse(name), cx.cluster.nodes().all().clone() - &hosts));
        }
        Ok(found)
    }

    /// The groups of pods that mount `claim`.
    pub fn users(&self, claim: &PodClaim) -> Vec<GroupId> {
        let name = claim.name.stored();
        name.map_or_else(Vec::new, |name| self.cluster.pods().using_claim(self.namespace, &name))
    }

    /// Leaves the volumes of those who are not among `neighbours` out of the nodes' counts.
    pub fn count_only(&mut self, neighbours: Neighbours) {
        if let (Neighbours::AllBut(own), false) = (neighbours, self.is_empty()) {
            self.attachments.absent = own.groups().map(|(id, _)| id).collect();
        }
    }

    /// What takes a look at the node itself: free volumes for all claims, and slots to attach them.
    pub fn refusal(&self, node: NodeId) -> Option<Hindrance<'a>> {
        if self.is_empty() {
            return None;
        }
        let full = || self.attachments.exceeded(self.cluster, node, self.wanted());
        self.bind(node).err().or_else(|| full().map(Hindrance::AttachLimit))
    }

    /// The free volume that each claim would get on `node`. The smallest claim picks first.
    fn bind(&self, node: NodeId) -> Result<Vec<(usize, &'a Text, &'a SlimVolume)>, Hindrance<'a>> {
        let stocks = self.claims.iter().enumerate().filter_map(|(at, it)| Some((at, it.stock()?)));
        let mut stocks: Vec<_> = stocks.filter(|(_, stock)| stock.has_volumes()).collect();
        stocks.sort_by_key(|(_, stock)| stock.spec.size());
        let mut bound: Vec<(usize, &Text, &SlimVolume)> = Vec::new();
        for (at, stock) in stocks {
            let is_free =
                |name: &Text| !self.taken.contains(name) && bound.iter().all(|it| it.1 != name);
            match stock.pick(node, self.chance, is_free) {
                Some((name, volume)) => bound.push((at, name, volume)),
                None if stock.is_provisioned_on(node) => {}
                None => {
                    return Err(Hindrance::NoFreeVolume(self.claims[at].name, stock.class_name));
                }
            }
        }
        Ok(bound)
    }

    fn wanted(&self) -> impl Iterator<Item = Attachment<'a>> + Clone {
        let claims = self.claims.iter().filter(|claim| !claim.driver.is_empty());
        let claims =
            claims.map(|it| Attachment::of_claim(it.driver, self.namespace, it.name.stored()));
        claims.chain(self.disks.iter().filter_map(|(_, disk)| Attachment::of_disk(disk)))
    }

    /// Takes what the pod would on `node`. A claim that the replicas share stays with its volume.
    pub fn settle(&mut self, cx: &Context, node: NodeId) -> Budgeted<()> {
        let bound = self.bind(node).unwrap_or_default();
        self.taken.extend(bound.iter().map(|(_, name, _)| *name));
        for (at, claim) in self.claims.iter_mut().enumerate() {
            let volume = bound.iter().find(|it| it.0 == at).map(|it| it.2);
            claim.driver = volume.map_or(claim.driver, |volume| &volume.driver);
            match (claim.name, volume) {
                (ClaimName::Named(_), Some(volume)) => {
                    claim.supply =
                        Supply::WithFirstPod { nodes: reach(cx, volume)?, is_assumed: false }
                }
                (ClaimName::Named(_), None) if claim.follows_first_pod() => {
                    claim.supply = Supply::WithFirstPod {
                        nodes: Members::Few([node].into_iter().collect()),
                        is_assumed: true,
                    }
                }
                _ => {}
            }
        }
        let wanted: Vec<_> = self.wanted().collect();
        self.attachments.add(node, wanted);
        Ok(())
    }

    /// Counts the volumes of a pod that is not among the neighbours, or stops counting them.
    pub fn count_pod(&mut self, group: GroupId, node: NodeId, is_there: bool) {
        let attached = attach::of_group(self.cluster, group);
        if is_there {
            self.attachments.add(node, attached)
        } else {
            self.attachments.remove(node, attached)
        }
    }
}
