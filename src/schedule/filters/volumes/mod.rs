//! The scheduler's volume plugins: VolumeBinding, VolumeZone, VolumeRestrictions and NodeVolumeLimits.

mod attach;
mod candidates;
mod claim;
mod conflict;

use self::attach::Attachment;
pub use self::candidates::{CandidateVolumes, reach};
pub use self::claim::{ClaimProblem, ClaimVolume, PodClaim, PodClaims};
pub use self::conflict::{ClaimName, VolumeConflict};
use crate::cluster::{BoundClaim, Mount};
use crate::kinds::persistent_volume::SlimVolume;
use crate::model::volume::{AccessModes, InlineDisk};
use crate::schedule::prelude::*;

/// Each replica may have claims of its own, so [`Self::prepare`] comes before each pod's checks.
pub struct Volumes<'a> {
    pub claims: PodClaims<'a>,
    disks: Vec<(&'a Text, InlineDisk)>,
    /// The nodes that can use each claim.
    reaches: Vec<(VolumeConflict<'a>, Members)>,
    /// The claims that have yet to get a volume, the smallest first.
    unbound: Vec<PodClaim<'a>>,
    /// The ReadWriteOncePod claims, each with its stored name and the pods that use it.
    exclusive: Vec<(ClaimName<'a>, Text, i64)>,
    attachments: Vec<Attachment>,
    /// Stands for the scheduler's choice among equal volumes.
    chance: usize,
}

type FreeVolume<'a> = (&'a Text, &'a SlimVolume);

impl<'a> Volumes<'a> {
    pub fn new(cx: &'a Context, pod: &'a PodInfo) -> Budgeted<Self> {
        let volumes = pod.spec().volumes.iter();
        Ok(Self {
            claims: PodClaims::of(cx, pod)?,
            disks: volumes.filter_map(|it| Some((&it.name, it.inline_disk()?))).collect(),
            reaches: Vec::new(),
            unbound: Vec::new(),
            exclusive: Vec::new(),
            attachments: Vec::new(),
            chance: 0,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.claims.all.is_empty() && self.disks.is_empty()
    }

    /// Whether each pod gets new volumes of its own, so that only a node's attach limits are shared.
    pub fn are_all_provisioned(&self) -> bool {
        let is_new = |claim: &PodClaim| {
            !claim.exists && claim.candidates().is_some_and(|it| !it.has_volumes())
        };
        self.disks.is_empty() && self.claims.all.iter().all(is_new)
    }

    /// At least so many such pods stay within the attach limits of `node`.
    pub fn copies(&self, snapshot: &Snapshot, node: NodeId) -> u64 {
        attach::sure_room(snapshot, node, self.attachments.len())
    }

    pub fn weight(&self) -> usize {
        16 * (self.claims.all.len() + self.disks.len())
    }

    /// Looks the claims up in `snapshot`, where earlier pods may have had them bound.
    pub fn prepare(&mut self, cx: &Context, snapshot: &Snapshot, chance: usize) -> Budgeted<()> {
        let namespace = self.claims.namespace;
        self.chance = chance;
        self.reaches.clear();
        self.unbound.clear();
        self.exclusive.clear();
        self.attachments = self.disks.iter().filter_map(|it| Attachment::of_disk(&it.1)).collect();
        for claim in &self.claims.all {
            let stored = claim.name.stored();
            let bound = stored.as_ref().and_then(|name| snapshot.bound_claim(namespace, name));
            self.reaches.extend(match bound {
                Some(bound) => reach_of_bound(cx, claim.name, bound)?,
                None => claim.reach(cx)?,
            });
            if bound.is_none() && claim.candidates().is_some() {
                self.unbound.push(claim.clone());
            }
            let driver = bound.map_or(claim.driver, |bound| &bound.driver);
            self.attachments.extend(Attachment::of_claim(driver, namespace, stored.clone()));
            if let Some(name) = stored.filter(|_| claim.modes.includes(AccessModes::ONE_POD)) {
                cx.spend(snapshot.log().len())?;
                let users = snapshot.users_of_claim(namespace, &name);
                self.exclusive.push((claim.name, name, users));
            }
        }
        self.unbound.sort_by_key(|claim| claim.candidates().map(|it| it.spec.size()));
        Ok(())
    }

    pub fn update(&mut self, moved: &BoundPod, sign: i64) {
        for (_, name, users) in &mut self.exclusive {
            *users += sign * i64::from(moved.shape.uses_claim(self.claims.namespace, name));
        }
    }

    /// Whether the volumes are, or can be made, where `node` can use them.
    pub fn check_reach(&self, node: NodeId) -> Option<VolumeConflict<'a>> {
        self.reaches.iter().find(|(_, nodes)| !nodes.contains(node)).map(|(conflict, _)| *conflict)
    }

    /// Whether other pods have taken what the pod needs on `node`.
    pub fn check_use(&self, snapshot: &Snapshot<'a>, node: NodeId) -> Option<VolumeConflict<'a>> {
        if self.is_empty() && self.attachments.is_empty() {
            return None;
        } else if let Some((claim, ..)) = self.exclusive.iter().find(|(.., users)| *users > 0) {
            return Some(VolumeConflict::ClaimInUse(*claim));
        }
        for (name, disk) in &self.disks {
            let clashes = |it: &Mount| matches!(it, Mount::Disk(other) if other.clashes_with(disk));
            if snapshot.pods_on(node).iter().any(|pod| pod.shape.mounts.iter().any(clashes)) {
                return Some(VolumeConflict::DiskInUse(name));
            }
        }
        if let Some(driver) = attach::missing_driver(snapshot.cluster, node, &self.attachments) {
            return Some(VolumeConflict::DriverMissing(driver));
        }
        let exceeded = || attach::exceeded_limit(snapshot, node, &self.attachments);
        self.pick(snapshot, node).err().or_else(|| exceeded().map(VolumeConflict::AttachLimit))
    }

    /// The free volume that each unbound claim would get on `node`. `None` where one is provisioned.
    fn pick(
        &self,
        snapshot: &Snapshot,
        node: NodeId,
    ) -> Result<Vec<Option<FreeVolume<'a>>>, VolumeConflict<'a>> {
        let mut picked: Vec<Option<FreeVolume>> = Vec::new();
        for claim in &self.unbound {
            let Some(candidates) = claim.candidates() else { continue };
            let is_free = |name: &Text| {
                !snapshot.is_volume_taken(name) && picked.iter().flatten().all(|it| it.0 != name)
            };
            let volume = candidates.pick(node, self.chance, is_free);
            if volume.is_none() && !candidates.is_provisioned_on(node) {
                return Err(VolumeConflict::NoFreeVolume(claim.name, candidates.class_name));
            }
            picked.push(volume);
        }
        Ok(picked)
    }

    /// What becomes of the unbound claims when the pod gets `node`.
    pub fn bind(&self, snapshot: &Snapshot, node: NodeId) -> Vec<BoundClaim> {
        let picked = self.pick(snapshot, node).unwrap_or_default();
        let bound = self.unbound.iter().zip(picked).map(|(claim, volume)| BoundClaim {
            namespace: self.claims.namespace.clone(),
            name: claim.name.stored(),
            volume: volume.map(|(name, _)| name.clone()),
            node: claim.follows_first_pod().then_some(node),
            driver: volume.map_or(claim.driver, |(_, volume)| &volume.driver).into(),
        });
        bound.collect()
    }
}

fn reach_of_bound<'a>(
    cx: &Context,
    claim: ClaimName<'a>,
    bound: &BoundClaim,
) -> Budgeted<Option<(VolumeConflict<'a>, Members)>> {
    let volume = bound.volume.as_ref().and_then(|name| cx.cluster.volumes().get(name));
    let nodes = match volume {
        Some(volume) => Some(reach(cx, volume)?),
        None => bound.node.map(|node| Members::Few([node].into_iter().collect())),
    };
    let conflict = VolumeConflict::WithFirstPod { claim, is_assumed: volume.is_none() };
    Ok(nodes.map(|nodes| (conflict, nodes)))
}
