//! Why a workload is left short of pods.

use std::cmp::Reverse;

use crate::checks::no_node::funnel;
use crate::checks::scheduling::reasons;
use crate::cluster::Key;
use crate::kinds::resource_quota::Charge;
use crate::model::amounts::Amounts;
use crate::model::resources::PODS;
use crate::schedule::eligibility::Eligible;
use crate::schedule::filters::{Rejections, UnschedulableReason};
use crate::schedule::simulator::{PodId, Simulator};
use crate::schedule::snapshot::Snapshot;
use crate::schedule::{Context, growth};
use crate::simulate::rehearsal::{Hold, Rehearsal, Stage, TrackedPod};

pub(super) fn of_shortage(rehearsal: &Rehearsal, workload: &Key) -> Option<String> {
    let is_missing = |pod: &&TrackedPod| pod.stage != Stage::Evict && !pod.from.is_empty();
    let pod = rehearsal.displaced.iter().filter(is_missing).find(|it| it.workload == *workload)?;
    let from = &pod.from;
    let preemptor = rehearsal.tally.preemptors.get(workload);
    let why = match pod.stage {
        Stage::Stuck(Hold::Pinned) if preemptor.is_some() => "its pod does not come back.".into(),
        Stage::Stuck(Hold::Pinned) => format!("its template has nodeName: {from}."),
        Stage::Stuck(Hold::ToleratesOutage) => {
            format!("its pod tolerates an unreachable node for good, and so stays on {from}.")
        }
        Stage::Stuck(Hold::Terminating) => {
            format!("its pod stays Terminating on {from}, and a StatefulSet does not replace that.")
        }
        Stage::Stuck(Hold::Attached) => {
            format!("its volume stays attached to {from}, so the new pod cannot start.")
        }
        Stage::Create => {
            let Charge { quota, resource, asked, used, hard, .. } = refusal(rehearsal, pod)?;
            format!(
                "quota {quota} refuses a new pod: it needs {resource}={asked}, and {used} of {hard} is used."
            )
        }
        Stage::Schedule | Stage::Evict | Stage::Delete => no_node(rehearsal, pod)?,
    };
    Some(match preemptor {
        Some(preemptor) => format!("{preemptor} preempts it, and then {why}"),
        None => why,
    })
}

fn refusal(rehearsal: &Rehearsal, pod: &TrackedPod) -> Option<Charge> {
    Snapshot::new(&rehearsal.view).charges(&pod.shape).into_iter().find(Charge::is_too_much)
}

fn no_node(rehearsal: &Rehearsal, pod: &TrackedPod) -> Option<String> {
    let cx = &rehearsal.context();
    let info = &pod.info(cx.config);
    let eligible = &Eligible::of(cx, info).ok()?;
    let mut simulator = Simulator::new(cx);
    let template = simulator.add_template(rehearsal.template(cx, pod).ok()?);
    let rejections = simulator.cycle(PodId { template, index: 0 }).ok()?.rejections();
    let why = match eligible.nodes.is_empty() {
        true => format!("no node suits it: {}.", funnel::describe(cx, info, eligible)?),
        false => format!("{}{}.", reasons::describe(&rejections), nearest(cx, &rejections)),
    };
    let unseen = growth::hidden_growth(cx)
        .map(|_| "An autoscaler whose nodes podfit cannot see may add one.".to_owned());
    let advice = reasons::cures(&rejections, eligible).pop().map(|fix| fix.message).or(unseen);
    Some([Some(why), advice].into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// ` (b lacks cpu=490m)`, for the node that comes nearest to having room.
fn nearest(cx: &Context, rejections: &Rejections) -> String {
    let all = cx.cluster.nodes();
    let nearest = rejections.iter().find_map(|(reason, nodes)| {
        let UnschedulableReason::Insufficient(resource, wanted) = reason else { return None };
        let amount = |amounts: &Amounts| amounts.get(resource).unwrap_or(0);
        let free = |node| amount(all.allocatable(node)) - amount(all.used(node));
        let node = nodes.iter().min_by_key(|node| (Reverse(free(*node)), all.name(*node)))?;
        let lack = Amounts::to_quantity(resource, wanted - free(node));
        (resource != PODS && lack.is_positive())
            .then(|| format!(" ({} lacks {resource}={lack})", all.name(node)))
    });
    nearest.unwrap_or_default()
}
