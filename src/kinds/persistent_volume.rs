use super::prelude::*;
use crate::model::selector::NodeSelectorTerm;
use crate::model::volume::{AZURE_DRIVER, AccessModes, ClaimSpec, EBS_DRIVER, GCE_DRIVER};

pub const API: Api = Api::cluster_wide("v1", "persistentvolumes");

#[apply(api_object)]
pub struct PersistentVolume {
    pub metadata: ObjectMeta,
    pub spec: VolumeSpec,
    pub status: VolumeStatus,
}

#[apply(api_object)]
pub struct VolumeSpec {
    pub node_affinity: VolumeAffinity,
    pub capacity: Resources,
    pub access_modes: List<Text>,
    pub volume_mode: Text,
    pub storage_class_name: Text,
    pub volume_attributes_class_name: Text,
    pub claim_ref: Option<ClaimRef>,
    pub csi: Option<Source>,
    pub aws_elastic_block_store: Option<Source>,
    pub gce_persistent_disk: Option<Source>,
    pub azure_disk: Option<Source>,
}

#[apply(api_object)]
pub struct VolumeAffinity {
    pub required: Option<NodeSelector>,
}

#[apply(api_object)]
pub struct ClaimRef {
    pub namespace: Text,
    pub name: Text,
}

#[apply(api_object)]
pub struct Source {
    pub driver: Text,
}

#[apply(api_object)]
pub struct VolumeStatus {
    pub phase: Text,
}

/// What the index keeps. Bound volumes of one driver and zone are equal, and share one copy.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct SlimVolume {
    /// What a node must meet to use it: every entry, by any of its terms.
    pub reach: Box<[Vec<NodeSelectorTerm>]>,
    /// Empty unless a CSI driver serves it.
    pub driver: Text,
    pub modes: AccessModes,
    pub phase: Phase,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Available(Box<Offer>),
    Bound,
    /// Its claim is gone, or it is on its way out. No new claim gets it.
    Released,
}

/// What an available volume has for a claim.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Offer {
    pub class: Text,
    pub reserved_for: Option<ClaimRef>,
    pub capacity: Quantity,
    is_block: bool,
    attributes_class: Text,
    labels: Labels,
}

impl SlimVolume {
    pub fn of(volume: &PersistentVolume) -> Self {
        let PersistentVolume { metadata, spec, status } = volume;
        let built_in = [
            (&spec.aws_elastic_block_store, EBS_DRIVER),
            (&spec.gce_persistent_disk, GCE_DRIVER),
            (&spec.azure_disk, AZURE_DRIVER),
        ];
        let built_in = built_in.iter().find(|(source, _)| source.is_some()).map(|it| it.1.into());
        let csi = spec.csi.as_ref().map(|csi| csi.driver.clone());
        let annotated = metadata.annotations().storage_class.as_ref();
        let phase = match status.phase.as_str() {
            "Bound" => Phase::Bound,
            "Released" | "Failed" => Phase::Released,
            _ if metadata.is_being_deleted() => Phase::Released,
            _ => Phase::Available(Box::new(Offer {
                class: annotated.unwrap_or(&spec.storage_class_name).clone(),
                reserved_for: spec.claim_ref.clone(),
                capacity: spec.capacity.amount(STORAGE),
                is_block: spec.volume_mode == "Block",
                attributes_class: spec.volume_attributes_class_name.clone(),
                labels: metadata.labels.clone(),
            })),
        };
        Self {
            reach: reach(volume),
            driver: csi.or(built_in).unwrap_or_default(),
            modes: AccessModes::of(&spec.access_modes),
            phase,
        }
    }

    pub fn offer(&self) -> Option<&Offer> {
        if let Phase::Available(offer) = &self.phase { Some(offer) } else { None }
    }

    /// The first field of `claim`, other than its class, that this available volume does not meet.
    pub fn unmet(&self, claim: &ClaimSpec) -> Option<&'static str> {
        let offer = self.offer()?;
        // A volume that one side has picked by name is not held to the selector.
        let is_picked = offer.reserved_for.is_some() || !claim.volume_name.is_empty();
        let selector = claim.selector.as_ref().filter(|_| !is_picked);
        let fields = [
            ("size", offer.capacity >= claim.size()),
            ("accessModes", self.modes.includes(claim.modes())),
            ("volumeMode", offer.is_block == (claim.volume_mode == "Block")),
            (
                "volumeAttributesClassName",
                offer.attributes_class == claim.volume_attributes_class_name,
            ),
            ("selector", selector.is_none_or(|selector| selector.matches(&offer.labels))),
        ];
        fields.into_iter().find(|(_, is_met)| !is_met).map(|(field, _)| field)
    }
}

/// A volume's node affinity and zone labels, in one form.
fn reach(volume: &PersistentVolume) -> Box<[Vec<NodeSelectorTerm>]> {
    const ZONE_KEYS: [&str; 4] = [
        label_keys::ZONE,
        label_keys::REGION,
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
    ];
    let term = |match_expressions| NodeSelectorTerm { match_expressions, ..Default::default() };

    let mut reach = Vec::new();
    // The scheduler ignores a volume's matchFields, so a term of nothing else takes any node.
    if let Some(required) = &volume.spec.node_affinity.required
        && required.node_selector_terms.iter().all(|term| !term.match_expressions.is_empty())
    {
        let terms = required.node_selector_terms.iter();
        reach.push(terms.map(|required| term(required.match_expressions.clone())).collect());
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
