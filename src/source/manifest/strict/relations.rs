//! Fields that are each well-formed, and that the API server refuses together.

use crate::kinds::workload::IntOrPercent;
use crate::model::resources::DEVICE_CLASS_PREFIX;
use crate::source::prelude::*;

type Fields = serde_json::Map<String, Value>;

/// The field of the API type `owner` that does not go with the others, and why.
pub fn clash(owner: &str, given: &Fields) -> Option<validation::Invalid> {
    match owner {
        "DeploymentSpec" | "StatefulSetSpec" | "ReplicaSetSpec" | "DaemonSetSpec" => {
            selector(given).map(|why| ("selector", why))
        }
        "NodeSelectorRequirement"
        | "LabelSelectorRequirement"
        | "ScopedResourceSelectorRequirement" => {
            validation::operands(&Deserialize::deserialize(given).ok()?).err()
        }
        "Toleration" => validation::toleration(&Deserialize::deserialize(given).ok()?).err(),
        "RollingUpdateDeployment" => pace(given).map(|why| ("maxUnavailable", why.to_owned())),
        "ResourceRequirements" => devices(given).map(|why| ("requests", why)),
        _ => None,
    }
}

fn selector(given: &Fields) -> Option<String> {
    let selector = LabelSelector::deserialize(given.get("selector")?).ok()?;
    let labels = &given.get("template")?["metadata"]["labels"];
    let set = Option::<Labels>::deserialize(labels).ok()?.unwrap_or_default();
    // Whether a null label is empty or absent depends on the tool.
    if labels.as_object().is_some_and(|written| written.len() > set.len()) {
        return None;
    }
    (!selector.matches(&set)).then(|| "does not match the template's labels".to_owned())
}

fn pace(given: &Fields) -> Option<&'static str> {
    let is_zero = |field: &&str| {
        let share = given.get(*field).and_then(|share| IntOrPercent::deserialize(share).ok());
        share.and_then(|share| share.rounded_up(1)) == Some(0)
    };
    ["maxSurge", "maxUnavailable"].iter().all(is_zero).then_some("cannot be 0 when maxSurge is 0")
}

fn devices(given: &Fields) -> Option<String> {
    let Requirements { requests, limits } = Requirements::deserialize(given).ok()?;
    let (name, amount) = requests.iter().find(|(name, amount)| {
        let is_device = resources::is_extended(name) && !name.starts_with(DEVICE_CLASS_PREFIX);
        (is_device || resources::is_hugepages(name)) && limits.get(name) != Some(amount)
    })?;
    Some(format!("{name} cannot be overcommitted. Set its limit to {amount} too."))
}
