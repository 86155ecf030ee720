//! The features that a node has to declare before the scheduler gives it a pod that needs them.

use super::prelude::*;

pub type Features = enumset::EnumSet<Feature>;

/// They have the names in a node's `status.declaredFeatures`.
#[derive(Debug, Hash, enumset::EnumSetType, derive_more::Display)]
pub enum Feature {
    RestartAllContainersOnContainerExits,
    UserNamespacesHostNetworkSupport,
}

impl Feature {
    pub fn named(names: &[Text]) -> Features {
        Features::all()
            .iter()
            .filter(|it| names.iter().any(|name| *name == it.to_string()))
            .collect()
    }

    pub fn needed_by(pod: &PodSpec) -> Features {
        let is_needed = |feature: &Self| match feature {
            Self::RestartAllContainersOnContainerExits => {
                let mut rules = pod.all_containers().flat_map(|it| &it.restart_policy_rules);
                rules.any(|rule| rule.action == "RestartAllContainers")
            }
            Self::UserNamespacesHostNetworkSupport => {
                pod.host_network && pod.host_users == Some(false)
            }
        };
        Features::all().iter().filter(is_needed).collect()
    }
}
