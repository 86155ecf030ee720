//! A pod's claims, and where the volume of each comes from.

use std::rc::Rc;

use super::candidates::{CandidateVolumes, reach};
use super::conflict::{ClaimName, VolumeConflict};
use crate::cluster::Cluster;
use crate::kinds::persistent_volume::{Phase, SlimVolume};
use crate::kinds::persistent_volume_claim::{Claim, Unbound};
use crate::kinds::workload::Workload;
use crate::model::volume::{AccessModes, ClaimSpec, ClaimTemplate};
use crate::schedule::prelude::*;

/// A claim is usually applied together with its pod, and is Pending for a moment.
const BINDING_SECONDS: i64 = 120;

/// The claims of one pod.
pub struct PodClaims<'a> {
    cx: &'a Context<'a>,
    pub namespace: &'a Text,
    pub all: Vec<PodClaim<'a>>,
    /// Whether the pod has been there for a while. A claim's age does not tell when it got its node.
    has_waited: bool,
    /// Replicas' claims are alike, so their candidates are searched once.
    searched: Vec<Rc<CandidateVolumes<'a>>>,
}

#[derive(Clone)]
pub struct PodClaim<'a> {
    pub name: ClaimName<'a>,
    /// Otherwise it is missing, or will be made from a template.
    pub exists: bool,
    pub modes: AccessModes,
    /// Empty unless a CSI driver serves it.
    pub driver: &'a str,
    pub volume: ClaimVolume<'a>,
}

#[derive(Clone)]
pub enum ClaimVolume<'a> {
    /// The snapshot does not say.
    Unknown,
    None(ClaimProblem<'a>),
    Bound(&'a SlimVolume),
    /// The scheduler has picked this node for it.
    BeingMade(&'a Text),
    ToBind(Rc<CandidateVolumes<'a>>),
}

/// Why a claim keeps its pod off every node.
#[derive(Clone, Copy)]
pub enum ClaimProblem<'a> {
    Missing,
    BeingDeleted,
    Lost,
    /// A claim has the name that the ephemeral volume needs, and is not the pod's.
    NameTaken,
    VolumeMissing(&'a str),
    /// The volume that it names is, or was, another claim's.
    VolumeTaken(&'a Text),
    /// That volume does not meet this field.
    VolumeUnfit(&'a Text, &'static str),
    NoDefaultClass,
    ClassMissing(&'a str),
    /// Its class, if it has one, makes no volumes.
    NoFreeVolume(&'a str, &'a ClaimSpec),
    NotProvisioned(&'a StorageClass),
    /// No free volume meets its selector, which keeps this class from making one.
    HasSelector(&'a str),
    /// It waits for the scheduler, which its pod goes around.
    NotScheduled,
}

impl<'a> PodClaim<'a> {
    fn new(name: ClaimName<'a>, exists: bool, modes: AccessModes, volume: ClaimVolume<'a>) -> Self {
        let driver = match &volume {
            ClaimVolume::Bound(volume) => &volume.driver,
            ClaimVolume::ToBind(candidates) => candidates.driver(),
            _ => "",
        };
        Self { name, exists, modes, driver, volume }
    }

    /// Whether its volume will be made for one node, that of the first pod.
    pub fn follows_first_pod(&self) -> bool {
        self.modes == AccessModes::ONE_NODE
            && self.candidates().is_some_and(|candidates| !candidates.binds_at_once())
    }

    /// The nodes that can use it, and what keeps the pod off the others. `None` if all can.
    pub(super) fn reach(&self, cx: &Context) -> Budgeted<Option<(VolumeConflict<'a>, Members)>> {
        let name = self.name;
        Ok(Some(match &self.volume {
            ClaimVolume::Unknown => return Ok(None),
            ClaimVolume::None(_) => (VolumeConflict::Unusable(name), Members::default()),
            ClaimVolume::Bound(volume) => {
                (VolumeConflict::BoundElsewhere(name, volume), reach(cx, volume)?)
            }
            ClaimVolume::BeingMade(node) => {
                let nodes = cx.cluster.nodes().find(node).into_iter().collect();
                (VolumeConflict::MadeElsewhere(name, node), Members::Few(nodes))
            }
            ClaimVolume::ToBind(it) => (it.conflict(name), Members::Many(it.nodes.clone())),
        }))
    }

    pub fn candidates(&self) -> Option<&CandidateVolumes<'a>> {
        if let ClaimVolume::ToBind(candidates) = &self.volume { Some(candidates) } else { None }
    }
}

/// A claim without a class gets the default one, also if that comes later.
pub(super) fn class_of<'a>(
    cluster: &'a Cluster,
    written: Option<&'a Text>,
) -> (Option<&'a Text>, Option<&'a StorageClass>) {
    let name = written.or_else(|| cluster.default_storage_class());
    (name, name.and_then(|name| cluster.get::<StorageClass>("", name)))
}

impl<'a> PodClaims<'a> {
    pub fn of(cx: &'a Context, pod: &'a PodInfo) -> Budgeted<Self> {
        let has_waited = pod.pod.metadata.created().is_some_and(|it| it < cx.now - BINDING_SECONDS);
        let namespace = pod.namespace();
        let mut claims = Self { cx, namespace, all: Vec::new(), has_waited, searched: Vec::new() };
        for volume in &pod.spec().volumes {
            let claim = match (volume.claim_name().map(ClaimName::Named), volume.claim_template()) {
                (Some(name), _) if claims.all.iter().any(|known| known.name == name) => continue,
                (Some(name), _) => claims.named(name)?,
                (_, Some(template)) => claims.ephemeral(&pod.pod, &volume.name, template)?,
                (None, None) => continue,
            };
            claims.all.push(claim);
        }
        Ok(claims)
    }

    /// Makes these the claims of one replica of a StatefulSet.
    pub fn set_replica(&mut self, set: &'a Workload, ordinal: u64) -> Budgeted<()> {
        self.all.retain(|claim| !claim.name.is_of_replica());
        for PersistentVolumeClaim { metadata, spec, .. } in &set.spec.volume_claim_templates {
            let (template, set) = (&metadata.name, &set.metadata.name);
            let name = ClaimName::OfReplica { template, set, ordinal };
            let claim = match self.named(name)? {
                claim if claim.exists => claim,
                _ => self.unmade(name, spec, spec.class(metadata))?,
            };
            self.all.push(claim);
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<&'a Claim> {
        self.cx.cluster.get::<PersistentVolumeClaim>(self.namespace, name)
    }

    fn named(&mut self, name: ClaimName<'a>) -> Budgeted<PodClaim<'a>> {
        self.cx.spend(40 + self.all.len())?;
        match name.stored().and_then(|name| self.find(&name)) {
            Some(claim) => self.existing(name, claim),
            None => Ok(PodClaim::new(
                name,
                false,
                AccessModes::default(),
                ClaimVolume::None(ClaimProblem::Missing),
            )),
        }
    }

    fn ephemeral(
        &mut self,
        pod: &Pod,
        volume: &'a Text,
        ClaimTemplate { metadata, spec }: &'a ClaimTemplate,
    ) -> Budgeted<PodClaim<'a>> {
        let name = ClaimName::Ephemeral(volume);
        // A new pod gets a new claim, once that of an earlier pod of its name has gone.
        let is_stored =
            pod.status.phase == "Pending" && pod.status.condition("PodScheduled").is_some();
        match self.find(&format!("{}-{volume}", pod.metadata.name)) {
            Some(claim) if !claim.is_ephemeral => Ok(PodClaim::new(
                name,
                true,
                claim.modes,
                ClaimVolume::None(ClaimProblem::NameTaken),
            )),
            Some(claim) if is_stored => self.existing(name, claim),
            _ => self.unmade(name, spec, spec.class(metadata)),
        }
    }

    fn unmade(
        &mut self,
        name: ClaimName<'a>,
        spec: &'a ClaimSpec,
        class: Option<&'a Text>,
    ) -> Budgeted<PodClaim<'a>> {
        Ok(PodClaim::new(name, false, spec.modes(), self.unbound(name, spec, class, false)?))
    }

    fn existing(&mut self, name: ClaimName<'a>, claim: &'a Claim) -> Budgeted<PodClaim<'a>> {
        let volumes = self.cx.cluster.volumes();
        let volume = match claim.unbound.as_deref() {
            _ if claim.is_being_deleted => ClaimVolume::None(ClaimProblem::BeingDeleted),
            _ if claim.is_lost => ClaimVolume::None(ClaimProblem::Lost),
            None => match volumes.get(&claim.volume_name) {
                Some(volume) => ClaimVolume::Bound(volume),
                None if self.cx.cluster.unlisted().contains(Kind::PersistentVolume) => {
                    ClaimVolume::Unknown
                }
                None => ClaimVolume::None(ClaimProblem::VolumeMissing(&claim.volume_name)),
            },
            Some(Unbound { spec, selected_node, pending_since }) => {
                let is_overdue =
                    pending_since.is_some_and(|since| since < self.cx.now - BINDING_SECONDS);
                match self.unbound(name, spec, claim.class.as_ref(), is_overdue)? {
                    ClaimVolume::ToBind(candidates) => match candidates.provisioner() {
                        Some(class)
                            if is_overdue
                                && (class.binds_at_once()
                                    || (!selected_node.is_empty() && self.has_waited)) =>
                        {
                            ClaimVolume::None(ClaimProblem::NotProvisioned(class))
                        }
                        _ if !selected_node.is_empty() => ClaimVolume::BeingMade(selected_node),
                        _ => ClaimVolume::ToBind(candidates),
                    },
                    other => other,
                }
            }
        };
        Ok(PodClaim::new(name, true, claim.modes, volume))
    }

    fn unbound(
        &mut self,
        name: ClaimName,
        spec: &'a ClaimSpec,
        class: Option<&'a Text>,
        is_overdue: bool,
    ) -> Budgeted<ClaimVolume<'a>> {
        let volumes = self.cx.cluster.volumes();
        let (written, class) = class_of(self.cx.cluster, class);
        let class_name = written.map_or("", Text::as_str);
        if !spec.volume_name.is_empty() {
            return Ok(picked(volumes.get(&spec.volume_name), spec, class_name, is_overdue));
        }
        let reserved =
            name.stored().into_iter().flat_map(|name| volumes.reserved(self.namespace, name));
        if let Some(volume) = reserved.into_iter().find(|volume| volume.unmet(spec).is_none()) {
            return Ok(ClaimVolume::Bound(volume));
        }
        let is_static = class.is_none_or(|class| !class.provisions_for(spec));
        let unlisted = self.cx.cluster.unlisted();
        let is_class_missing = written.is_some() && class.is_none();
        if (!is_class_missing && unlisted.contains(Kind::StorageClass))
            || (is_static && unlisted.contains(Kind::PersistentVolume))
        {
            return Ok(ClaimVolume::Unknown);
        }

        self.cx.spend(8 * self.searched.len())?;
        let candidates =
            match self.searched.iter().find(|it| it.spec == spec && it.class_name == class_name) {
                Some(known) => Rc::clone(known),
                None => {
                    let candidates =
                        Rc::new(CandidateVolumes::of(self.cx, spec, class_name, class)?);
                    self.searched.push(Rc::clone(&candidates));
                    candidates
                }
            };
        // Static volumes need no StorageClass object, so its absence is the cause only without them.
        let is_in_use = || {
            class.is_some() || class_name.is_empty() || volumes.free(class_name).next().is_some()
        };
        Ok(match written {
            _ if !is_static || candidates.has_volumes() => ClaimVolume::ToBind(candidates),
            None if class.is_none() => ClaimVolume::None(ClaimProblem::NoDefaultClass),
            _ if class.is_some_and(StorageClass::provisions) => {
                ClaimVolume::None(ClaimProblem::HasSelector(class_name))
            }
            _ if is_in_use() => ClaimVolume::None(ClaimProblem::NoFreeVolume(class_name, spec)),
            _ => ClaimVolume::None(ClaimProblem::ClassMissing(class_name)),
        })
    }
}

/// For an unbound claim that names its volume.
fn picked<'a>(
    volume: Option<&'a SlimVolume>,
    spec: &'a ClaimSpec,
    class: &str,
    is_overdue: bool,
) -> ClaimVolume<'a> {
    let name = &spec.volume_name;
    let Some(volume) = volume else { return ClaimVolume::None(ClaimProblem::VolumeMissing(name)) };
    match &volume.phase {
        Phase::Available(offer) if offer.reserved_for.is_none() => {
            let unmet = volume.unmet(spec).or((offer.class != class).then_some("storageClassName"));
            unmet.map_or(ClaimVolume::Bound(volume), |field| {
                ClaimVolume::None(ClaimProblem::VolumeUnfit(name, field))
            })
        }
        Phase::Released => ClaimVolume::None(ClaimProblem::VolumeTaken(name)),
        // For a moment the volume is bound to this very claim, which does not show it yet.
        Phase::Available(_) | Phase::Bound if is_overdue => {
            ClaimVolume::None(ClaimProblem::VolumeTaken(name))
        }
        _ => ClaimVolume::Bound(volume),
    }
}
