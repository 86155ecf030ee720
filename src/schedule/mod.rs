//! A model of the control plane. It returns data, which the checks put into words.
//!
//! [`eligibility`] and [`proof`] would hold on empty, healthy nodes, so they can prove `never`.
//! The [`simulator`] and the [`controllers`] play out what happens today, which is a [`forecast`].

mod affinity_targets;
pub mod at_least;
mod context;
pub mod contradiction;
pub mod control_plane;
pub mod controllers;
pub mod daemon_nodes;
pub mod disruption;
mod domain_counts;
pub mod eligibility;
mod existing_pods;
pub mod filters;
pub mod forecast;
pub mod growth;
pub mod matching;
mod pod_info;
pub mod prelude;
pub mod proof;
mod reservations;
pub mod selected;
pub mod simulator;
pub mod snapshot;
pub mod terms;
#[cfg(test)]
mod tests;
pub mod transient;
pub mod unknown_nodes;

pub use self::context::{Allowance, Budgeted, Context, Exhausted};
use self::contradiction::Contradiction;
use self::eligibility::Eligible;
pub use self::existing_pods::{ExistingPods, OwnPods};
pub use self::pod_info::PodInfo;
use crate::config::Config;
use crate::model::Text;
use crate::model::pod::PodSpec;

/// How a pod gets to a node.
#[derive(Clone)]
pub enum Route<'a> {
    /// It is gated, suspended, exempt or left to a scheduler whose rules podfit does not know.
    NotJudged,
    /// It has a rule of a newer Kubernetes.
    UnknownField(&'static str),
    /// It names its node, and meets only the kubelet's checks.
    Assigned(&'a Text),
    Contradiction(Contradiction<'a>),
    Scheduled(Eligible<'a>),
}

impl<'a> Route<'a> {
    pub fn of(cx: &'a Context, pod: &'a PodInfo) -> Budgeted<Self> {
        let node_name = &pod.spec().node_name;
        Ok(
            if pod.pod.metadata.skips_placement()
                || pod.pod.metadata.is_queued_by_kueue()
                || (node_name.is_empty() && !is_scheduled(cx.config, pod.spec()))
            {
                Self::NotJudged
            } else if let Some(field) = pod.spec().unknown_rule() {
                Self::UnknownField(field)
            } else if !node_name.is_empty() {
                Self::Assigned(node_name)
            } else {
                let eligible = Eligible::of(cx, pod)?;
                let contradiction = contradiction::find(cx, pod, &eligible.nodes)?;
                contradiction.map_or(Self::Scheduled(eligible), Self::Contradiction)
            },
        )
    }

    /// Where the scheduler could ever put the pod, if anywhere.
    pub fn eligible(&self) -> Option<&Eligible<'a>> {
        match self {
            Self::Scheduled(eligible) if !eligible.is_empty() => Some(eligible),
            _ => None,
        }
    }
}

/// Whether the pod will go to a scheduler whose rules podfit knows, as it is now.
pub fn is_scheduled(config: &Config, spec: &PodSpec) -> bool {
    spec.node_name.is_empty()
        && spec.scheduling_gates.is_empty()
        && !spec.is_in_a_group()
        && config.scheduler_names.iter().any(|name| name == spec.scheduler())
}
