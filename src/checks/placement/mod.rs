//! Where one pod can run.
//!
//! The rules fall in two. Those in [`eligibility`] would hold on empty, healthy nodes, so they can
//! prove `never`. Those in [`today`] depend on the moment, and give `waits` at most.

mod advice;
mod contradiction;
pub mod eligibility;
pub mod explain;
pub mod growth;
mod hints;
pub mod kubelet;
mod matching;
mod nearest_pool;
pub mod neighbours;
pub mod pod_affinity;
mod refusal;
pub mod spread;
#[cfg(test)]
mod tests;
pub mod today;
mod wanted;

use self::eligibility::Eligible;
use super::{Budgeted, Check, Context, Finding, PodInfo};
use crate::kinds::{Kind, Kinds};

/// The problem shared by every finding that says that the nodes cannot hold all the pods.
pub const SHORTFALL: &str = "shortfall";

/// Whether the pod will go to a scheduler whose rules podfit knows, as it is now.
pub fn is_scheduled(cx: &Context, pod: &PodInfo) -> bool {
    let spec = pod.spec();
    spec.node_name.is_empty()
        && spec.scheduling_gates.is_empty()
        && cx.config.scheduler_names.iter().any(|name| name == spec.scheduler())
}

/// Judges `replicas` of a pod by the lasting rules.
/// Returns where it can run, if there is more to ask.
pub fn check<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    replicas: u64,
    found: &mut Vec<Finding<'a>>,
) -> Budgeted<Option<Eligible<'a>>> {
    let node_name = &pod.spec().node_name;
    if pod.pod.metadata.skips_placement() || (node_name.is_empty() && !is_scheduled(cx, pod)) {
        return Ok(None);
    }
    if let Some(rule) = pod.spec().unknown_rule() {
        found.push(Finding::unknown(Check::Placement, move || {
            format!("placement was not checked: the pod has {rule} that podfit does not know.")
        }));
        return Ok(None);
    }
    if !node_name.is_empty() {
        found.extend(kubelet::check(cx, kubelet::Assigned::of(pod), node_name, replicas)?);
        return Ok(None);
    }
    if let Some(contradiction) = contradiction::find(cx, pod)? {
        found.push(contradiction.about(SHORTFALL, replicas as f64));
        return Ok(None);
    }

    let eligible = Eligible::of(cx, pod)?;
    if !eligible.is_empty() {
        advice::advise(cx, pod, &eligible, found)?;
        return Ok(Some(eligible));
    }
    found.push(if cx.cluster.nodes().all().is_empty() {
        Finding::unknown(Check::Placement, || {
            "placement was not checked: the cluster has no nodes.".into()
        })
    } else {
        let finding =
            Finding::never(Check::Placement, move || refusal::describe(cx, pod, &eligible));
        let finding = finding.on_known_nodes().resting_on(device_kinds(pod));
        finding.about(SHORTFALL, replicas as f64)
    });
    Ok(None)
}

/// What else must be fresh to say that no node has the pod's devices.
pub fn device_kinds(pod: &PodInfo) -> Kinds {
    if pod.demand.has_uncommon() { Kind::DeviceClass.into() } else { Kinds::NONE }
}
