//! Where one claim's volume comes from.

use std::rc::Rc;

use smol_str::format_smolstr;

use super::{PodVolumes, Stock};
use crate::cluster::{Cluster, Members};
use crate::kinds::Kind;
use crate::kinds::persistent_volume::{Phase, SlimVolume};
use crate::kinds::persistent_volume_claim::{Claim, PersistentVolumeClaim, Unbound};
use crate::kinds::storage_class::StorageClass;
use crate::model::Text;
use crate::model::pod::Pod;
use crate::model::volume::{AccessModes, ClaimSpec, ClaimTemplate};
use crate::schedule::{Budgeted, Context};

/// A claim is usually applied together with its pod, and is Pending for a moment.
const BINDING_SECONDS: i64 = 120;

#[derive(Clone, Copy, PartialEq)]
pub enum ClaimName<'a> {
    Named(&'a Text),
    /// That of the ephemeral volume with this name.
    Ephemeral(&'a Text),
    OfReplica {
        template: &'a Text,
        set: &'a Text,
        ordinal: u64,
    },
}

impl ClaimName<'_> {
    pub fn is_of_replica(self) -> bool {
        matches!(self, Self::OfReplica { .. })
    }

    /// Its name in the cluster, unless that depends on the pod's.
    pub fn stored(self) -> Option<Text> {
        match self {
            Self::Named(name) => Some(name.clone()),
            Self::Ephemeral(_) => None,
            Self::OfReplica { template, set, ordinal } => {
                Some(format_smolstr!("{template}-{set}-{ordinal}"))
            }
        }
    }
}

#[derive(Clone)]
pub struct PodClaim<'a> {
    pub name: ClaimName<'a>,
    /// Otherwise it is missing, or will be made from a template.
    pub exists: bool,
    pub modes: AccessModes,
    /// Empty unless a CSI driver serves it.
    pub driver: &'a str,
    pub supply: Supply<'a>,
}

#[derive(Clone)]
pub enum Supply<'a> {
    /// The snapshot does not say.
    Unknown,
    None(Trouble<'a>),
    Volume(&'a SlimVolume),
    /// The scheduler has picked this node for it.
    BeingMade(&'a Text),
    ToBind(Rc<Stock<'a>>),
    /// An earlier replica has had it bound. Where a new volume reaches can only be assumed.
    WithFirstPod {
        nodes: Members,
        is_assumed: bool,
    },
}

/// Why a claim keeps its pod off every node.
#[derive(Clone, Copy)]
pub enum Trouble<'a> {
    Missing,
    BeingDeleted,
    Lost,
    /// A claim has the name that the ephemeral volume needs, and is not the pod's.
    NameTaken,
    VolumeMissing(&'a Text),
    /// The volume that it names is, or was, another claim's.
    VolumeTaken(&'a Text),
    /// That volume does not meet this field.
    VolumeUnfit(&'a Text, &'static str),
    NoDefaultClass,
    ClassMissing(&'a str),
    /// Its class, if it has one, makes no volumes.
    NoFreeVolume(&'a str, &'a ClaimSpec),
    NotProvisioned(&'a StorageClass),
    /// It waits for the scheduler, which its pod goes around.
    NotScheduled,
}

impl<'a> PodClaim<'a> {
    fn new(name: ClaimName<'a>, exists: bool, modes: AccessModes, supply: Supply<'a>) -> Self {
        let driver = match &supply {
            Supply::Volume(volume) => &volume.driver,
            Supply::ToBind(stock) => stock.driver(),
            _ => "",
        };
        Self { name, exists, modes, driver, supply }
    }

    /// Whether its volume will be made for one node, that of the first pod.
    pub fn follows_first_pod(&self) -> bool {
        self.modes == AccessModes::ONE_NODE
            && self.stock().is_some_and(|stock| !stock.binds_at_once())
    }

    pub fn stock(&self) -> Option<&Stock<'a>> {
        if let Supply::ToBind(stock) = &self.supply { Some(stock) } else { None }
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

impl<'a> PodVolumes<'a> {
    fn find(&self, name: &str) -> Option<&'a Claim> {
        self.cluster.get::<PersistentVolumeClaim>(self.namespace, name)
    }

    pub(super) fn named(
        &mut self,
        cx: &Context<'a>,
        name: ClaimName<'a>,
    ) -> Budgeted<PodClaim<'a>> {
        cx.spend(40 + self.claims.len())?;
        match name.stored().and_then(|name| self.find(&name)) {
            Some(claim) => self.existing(cx, name, claim),
            None => Ok(PodClaim::new(
                name,
                false,
                AccessModes::default(),
                Supply::None(Trouble::Missing),
            )),
        }
    }

    pub(super) fn of_replica(
        &mut self,
        cx: &Context<'a>,
        template: &'a PersistentVolumeClaim,
        set: &'a Text,
        ordinal: u64,
    ) -> Budgeted<PodClaim<'a>> {
        let name = ClaimName::OfReplica { template: &template.metadata.name, set, ordinal };
        match self.named(cx, name)? {
            claim if claim.exists => Ok(claim),
            _ => self.unmade(cx, name, &template.spec, template.spec.class(&template.metadata)),
        }
    }

    pub(super) fn ephemeral(
        &mut self,
        cx: &Context<'a>,
        pod: &Pod,
        volume: &'a Text,
        ClaimTemplate { metadata, spec }: &'a ClaimTemplate,
    ) -> Budgeted<PodClaim<'a>> {
        let name = ClaimName::Ephemeral(volume);
        // A new pod gets a new claim, once that of an earlier pod of its name has gone.
        let is_stored =
            pod.status.phase == "Pending" && pod.status.condition("PodScheduled").is_some();
        match self.find(&format!("{}-{volume}", pod.metadata.name)) {
            Some(claim) if !claim.is_ephemeral => {
                Ok(PodClaim::new(name, true, claim.modes, Supply::None(Trouble::NameTaken)))
            }
            Some(claim) if is_stored => self.existing(cx, name, claim),
            _ => self.unmade(cx, name, spec, spec.class(metadata)),
        }
    }

    fn unmade(
        &mut self,
        cx: &Context<'a>,
        name: ClaimName<'a>,
        spec: &'a ClaimSpec,
        class: Option<&'a Text>,
    ) -> Budgeted<PodClaim<'a>> {
        Ok(PodClaim::new(name, false, spec.modes(), self.unbound(cx, name, spec, class, false)?))
    }

    fn existing(
        &mut self,
        cx: &Context<'a>,
        name: ClaimName<'a>,
        claim: &'a Claim,
    ) -> Budgeted<PodClaim<'a>> {
        let supply = match claim.unbound.as_deref() {
            _ if claim.is_being_deleted => Supply::None(Trouble::BeingDeleted),
            _ if claim.is_lost => Supply::None(Trouble::Lost),
            None => {
                cx.cluster.volumes().get(&claim.volume_name).map_or(Supply::Unknown, Supply::Volume)
            }
            Some(Unbound { spec, selected_node, pending_since }) => {
                let is_overdue =
                    pending_since.is_some_and(|since| since < cx.now - BINDING_SECONDS);
                match self.unbound(cx, name, spec, claim.class.as_ref(), is_overdue)? {
                    Supply::ToBind(stock) => match stock.provisioner() {
                        Some(class)
                            if is_overdue
                                && (class.binds_at_once() || !selected_node.is_empty()) =>
                        {
                            Supply::None(Trouble::NotProvisioned(class))
                        }
                        _ if !selected_node.is_empty() => Supply::BeingMade(selected_node),
                        _ => Supply::ToBind(stock),
                    },
                    other => other,
                }
            }
        };
        Ok(PodClaim::new(name, true, claim.modes, supply))
    }

    fn unbound(
        &mut self,
        cx: &Context<'a>,
        name: ClaimName,
        spec: &'a ClaimSpec,
        class: Option<&'a Text>,
        is_overdue: bool,
    ) -> Budgeted<Supply<'a>> {
        let volumes = cx.cluster.volumes();
        let (written, class) = class_of(cx.cluster, class);
        let class_name = written.map_or("", Text::as_str);
        if !spec.volume_name.is_empty() {
            return Ok(picked(volumes.get(&spec.volume_name), spec, class_name, is_overdue));
        }
        let reserved =
            name.stored().into_iter().flat_map(|name| volumes.reserved(self.namespace, name));
        if let Some(volume) = reserved.into_iter().find(|volume| volume.unmet(spec).is_none()) {
            return Ok(Supply::Volume(volume));
        }
        let is_static = class.is_none_or(|class| !class.provisions());
        let unlisted = cx.cluster.unlisted();
        let is_class_missing = written.is_some() && class.is_none();
        if (!is_class_missing && unlisted.contains(Kind::StorageClass))
            || (is_static && unlisted.contains(Kind::PersistentVolume))
        {
            return Ok(Supply::Unknown);
        }

        cx.spend(8 * self.stocks.len())?;
        let stock =
            match self.stocks.iter().find(|it| it.spec == spec && it.class_name == class_name) {
                Some(known) => Rc::clone(known),
                None => {
                    let stock = Rc::new(Stock::of(cx, spec, class_name, class)?);
                    self.stocks.push(Rc::clone(&stock));
                    stock
                }
            };
        // Static volumes need no StorageClass object, so its absence is the cause only without them.
        let is_in_use = || {
            class.is_some() || class_name.is_empty() || volumes.free(class_name).next().is_some()
        };
        Ok(match written {
            _ if !is_static || stock.has_volumes() => Supply::ToBind(stock),
            None if class.is_none() => Supply::None(Trouble::NoDefaultClass),
            _ if is_in_use() => Supply::None(Trouble::NoFreeVolume(class_name, spec)),
            _ => Supply::None(Trouble::ClassMissing(class_name)),
        })
    }
}

/// For an unbound claim that names its volume.
fn picked<'a>(
    volume: Option<&'a SlimVolume>,
    spec: &'a ClaimSpec,
    class: &str,
    is_overdue: bool,
) -> Supply<'a> {
    let name = &spec.volume_name;
    let Some(volume) = volume else { return Supply::None(Trouble::VolumeMissing(name)) };
    match &volume.phase {
        Phase::Available(offer) if offer.reserved_for.is_none() => {
            let unmet = volume.unmet(spec).or((offer.class != class).then_some("storageClassName"));
            unmet.map_or(Supply::Volume(volume), |field| {
                Supply::None(Trouble::VolumeUnfit(name, field))
            })
        }
        Phase::Released => Supply::None(Trouble::VolumeTaken(name)),
        // For a moment the volume is bound to this very claim, which does not show it yet.
        Phase::Available(_) | Phase::Bound if is_overdue => {
            Supply::None(Trouble::VolumeTaken(name))
        }
        _ => Supply::Volume(volume),
    }
}
