//! Words and paths for a pod's volumes.

use super::prelude::*;
use crate::model::volume::Volume;
use crate::schedule::filters::volumes::{ClaimName, VolumeConflict};

/// All that the volume plugins read.
pub const VOLUME_KINDS: Kinds = enumset::enum_set!(
    Kind::PersistentVolumeClaim
        | Kind::PersistentVolume
        | Kind::StorageClass
        | Kind::CSIDriver
        | Kind::CSINode
        | Kind::CSIStorageCapacity
);

pub const NOT_SHARED: &str = "Use a ReadWriteMany volume, or give each pod a claim of its own.";

pub fn claim(name: ClaimName) -> String {
    match name {
        ClaimName::Ephemeral(volume) => format!("the claim of ephemeral volume {volume}"),
        _ => format!("claim {}", name.stored().unwrap_or_default()),
    }
}

/// Where the manifest names the claim, or has its spec.
pub fn path(Candidate { pod, update, .. }: &Candidate, name: ClaimName) -> Path {
    let volumes = &update.map_or(pod.spec(), |update| &update.set.template.spec).volumes;
    let in_volume = |is_it: &dyn Fn(&Volume) -> bool, field: &str| {
        let at = volumes.iter().position(is_it).unwrap_or(0);
        Path::in_spec(pod, &format!("/volumes/{at}/{field}"))
    };
    match name {
        ClaimName::Named(name) => {
            in_volume(&|it| it.claim_name() == Some(name), "persistentVolumeClaim/claimName")
        }
        ClaimName::Ephemeral(name) => {
            in_volume(&|it| it.name == *name, "ephemeral/volumeClaimTemplate/spec")
        }
        ClaimName::OfReplica { template, .. } => {
            let mut templates = update.iter().flat_map(|it| &it.new.spec.volume_claim_templates);
            let at = templates.position(|it| it.metadata.name == *template).unwrap_or(0);
            Path::new("/spec/volumeClaimTemplates").join(at).join("spec")
        }
    }
}

pub fn of_class(class: &str) -> String {
    if class.is_empty() { "without a class".into() } else { format!("of StorageClass {class}") }
}

fn topologies(class: &StorageClass) -> Few<Few<impl std::fmt::Display>> {
    let terms = class.allowed_topologies.iter();
    Few::of(terms.map(|term| Few::of(term.requirements()).joined_by(" and "))).joined_by(" or ")
}

/// The subject of "rules out".
pub fn name(conflict: VolumeConflict) -> String {
    match conflict {
        VolumeConflict::Unusable(name) => {
            format!("the unusable {}", claim(name).trim_start_matches("the "))
        }
        VolumeConflict::BoundElsewhere(name, volume) => {
            let place = Few::of(volume.reach.iter().filter_map(|terms| terms.first()));
            format!("the volume of {} (on {})", claim(name), place.joined_by(" and "))
        }
        VolumeConflict::MadeElsewhere(name, node) => {
            format!("the volume being made for {} on node {node}", claim(name))
        }
        VolumeConflict::WithFirstPod { claim: name, .. } => {
            format!("the volume that {} gets with the first pod", claim(name))
        }
        VolumeConflict::OutsideTopologies(class) => format!(
            "allowedTopologies of StorageClass {} ({})",
            class.metadata.name,
            topologies(class)
        ),
        VolumeConflict::NoFreeVolume(name, class) => {
            format!("a lack of a free volume {} for {}", of_class(class), claim(name))
        }
        VolumeConflict::ClaimInUse(name) => {
            format!("the ReadWriteOncePod {} that another pod uses", claim(name))
        }
        VolumeConflict::DiskInUse(volume) => {
            format!("another pod with the disk of volume {volume}")
        }
        VolumeConflict::NoCapacity(name, class) => {
            format!("a lack of free storage {} for {}", of_class(class), claim(name))
        }
        VolumeConflict::DriverMissing(driver) => format!("a lack of the CSI driver {driver}"),
        VolumeConflict::AttachLimit(driver) => format!("the attach limit of {driver}"),
    }
}

pub fn cure(conflict: VolumeConflict) -> Option<String> {
    Some(match conflict {
        VolumeConflict::Unusable(_) => return None,
        VolumeConflict::BoundElsewhere(name, volume) => {
            let mut requirements = volume.reach.iter().flatten().flat_map(|it| it.requirements());
            let first = match requirements.any(|it| it.key == HOSTNAME) {
                true => "Make its volume's node take the pod",
                false => "Add a node that suits the pod where its volume is",
            };
            format!("{first}, or move the data of {} to a new volume.", claim(name))
        }
        VolumeConflict::WithFirstPod { .. } => NOT_SHARED.into(),
        VolumeConflict::MadeElsewhere(_, node) => format!("Make node {node} take the pod."),
        VolumeConflict::OutsideTopologies(class) => format!(
            "Add a node where StorageClass {} makes volumes, or use another class.",
            class.metadata.name
        ),
        VolumeConflict::NoFreeVolume(_, class) => {
            format!("Add a PersistentVolume {} on a node that suits the pod.", of_class(class))
        }
        VolumeConflict::ClaimInUse(_) | VolumeConflict::DiskInUse(_) => {
            "Wait for that pod to end, or give each pod a volume of its own.".into()
        }
        VolumeConflict::NoCapacity(_, class) => {
            format!("Add storage {} where a node suits the pod, or ask for less.", of_class(class))
        }
        VolumeConflict::DriverMissing(driver) => {
            format!("Run the node plugin of {driver} on a node that suits the pod.")
        }
        VolumeConflict::AttachLimit(_) => "Add a node, or move pods with volumes off one.".into(),
    })
}
