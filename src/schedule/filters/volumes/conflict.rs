//! How a volume keeps a pod off a node.

use smol_str::format_smolstr;

use crate::kinds::persistent_volume::SlimVolume;
use crate::schedule::prelude::*;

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

#[derive(Clone, Copy, PartialEq)]
pub enum VolumeConflict<'a> {
    /// No node can use the claim.
    Unusable(ClaimName<'a>),
    BoundElsewhere(ClaimName<'a>, &'a SlimVolume),
    MadeElsewhere(ClaimName<'a>, &'a Text),
    /// A simulated pod has had the claim bound. Where a provisioned volume reaches is assumed.
    WithFirstPod {
        claim: ClaimName<'a>,
        is_assumed: bool,
    },
    OutsideTopologies(&'a StorageClass),
    /// The driver of this class reports no room for the claim.
    NoCapacity(ClaimName<'a>, &'a str),
    NoFreeVolume(ClaimName<'a>, &'a str),
    ClaimInUse(ClaimName<'a>),
    /// The pod's volume of this name is an inline disk that another pod there has.
    DiskInUse(&'a Text),
    AttachLimit(&'a str),
    DriverMissing(&'a str),
}

impl<'a> VolumeConflict<'a> {
    pub fn claim(self) -> Option<ClaimName<'a>> {
        match self {
            Self::Unusable(claim)
            | Self::BoundElsewhere(claim, _)
            | Self::MadeElsewhere(claim, _)
            | Self::WithFirstPod { claim, .. }
            | Self::NoCapacity(claim, _)
            | Self::NoFreeVolume(claim, _)
            | Self::ClaimInUse(claim) => Some(claim),
            Self::OutsideTopologies(_) | Self::DiskInUse(_) => None,
            Self::AttachLimit(_) | Self::DriverMissing(_) => None,
        }
    }

    /// Of its claim, volume or driver.
    pub fn name(self) -> Text {
        match (self, self.claim()) {
            (Self::DiskInUse(name), _) | (_, Some(ClaimName::Ephemeral(name))) => name.clone(),
            (Self::AttachLimit(driver) | Self::DriverMissing(driver), _) => driver.into(),
            (_, claim) => claim.and_then(ClaimName::stored).unwrap_or_default(),
        }
    }

    /// Whether it ends when other pods leave.
    pub fn is_other_pods(self) -> bool {
        matches!(self, Self::ClaimInUse(_) | Self::DiskInUse(_) | Self::AttachLimit(_))
    }
}
