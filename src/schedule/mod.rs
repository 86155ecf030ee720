//! kube-scheduler's filters and the replica bound. They return data; the checks put it into words.
//!
//! The filters in [`eligibility`] would hold on empty, healthy nodes, so they can prove `never`.
//! Those in [`today`] depend on the moment, and give `waits` at most.

mod affinity_targets;
mod context;
pub mod contradiction;
pub mod eligibility;
pub mod growth;
pub mod kubelet;
pub mod matching;
pub mod neighbours;
pub mod one_by_one;
pub mod pod_affinity;
mod pod_info;
pub mod replicas;
pub mod rolling;
pub mod selected;
pub mod spread;
pub mod today;
mod transient;
pub mod unknown_nodes;
pub mod volumes;
mod walk;

pub use self::context::{BUDGET, Budgeted, Context, Exhausted};
use self::contradiction::Contradiction;
use self::eligibility::Eligible;
pub use self::pod_info::{OwnPods, PodInfo};
use crate::model::Text;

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
                || (node_name.is_empty() && !is_scheduled(cx, pod))
            {
                Self::NotJudged
            } else if let Some(field) = pod.spec().unknown_rule() {
                Self::UnknownField(field)
            } else if !node_name.is_empty() {
                Self::Assigned(node_name)
            } else if let Some(contradiction) = contradiction::find(cx, pod)? {
                Self::Contradiction(contradiction)
            } else {
                Self::Scheduled(Eligible::of(cx, pod)?)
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
pub fn is_scheduled(cx: &Context, pod: &PodInfo) -> bool {
    let spec = pod.spec();
    spec.node_name.is_empty()
        && spec.scheduling_gates.is_empty()
        && cx.config.scheduler_names.iter().any(|name| name == spec.scheduler())
}
