//! PersistentVolumes.

use macro_rules_attribute::apply;

use super::{Api, Stored};
use crate::model::meta::ObjectMeta;
use crate::model::selector::{NodeSelector, NodeSelectorTerm, Operator, Requirement};
use crate::model::wire::{List, api_object};
use crate::model::{Text, label_keys};

pub const API: Api = Api::cluster_wide("v1", "persistentvolumes");

#[apply(api_object)]
pub struct PersistentVolume {
    pub metadata: ObjectMeta,
    pub spec: VolumeSpec,
}

#[apply(api_object)]
pub struct VolumeSpec {
    pub node_affinity: VolumeAffinity,
}

#[apply(api_object)]
pub struct VolumeAffinity {
    pub required: Option<NodeSelector>,
}

impl Stored for PersistentVolume {
    /// What a node must meet to use it: every entry, by any of its terms.
    type Kept = Box<[Vec<NodeSelectorTerm>]>;

    fn keep(self) -> Box<[Vec<NodeSelectorTerm>]> {
        reach(self)
    }
}

/// A volume's node affinity and zone labels, in one form.
fn reach(volume: PersistentVolume) -> Box<[Vec<NodeSelectorTerm>]> {
    const ZONE_KEYS: [&str; 4] = [
        label_keys::ZONE,
        label_keys::REGION,
        "failure-domain.beta.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/region",
    ];
    let term = |match_expressions| NodeSelectorTerm { match_expressions, ..Default::default() };

    let mut reach = Vec::new();
    // The scheduler ignores a volume's matchFields, so a term of nothing else takes any node.
    if let Some(required) = volume.spec.node_affinity.required
        && required.node_selector_terms.iter().all(|term| !term.match_expressions.is_empty())
    {
        let terms = required.node_selector_terms.0.into_iter();
        reach.push(terms.map(|required| term(required.match_expressions)).collect());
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
