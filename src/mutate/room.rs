//! Whether the nodes have room for a pod's default requests.

use super::AssumedPod;
use crate::cluster::{NodeSet, Usage};
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::model::{Text, resources};
use crate::schedule::control_plane::{ControlPlane, Workload};
use crate::schedule::eligibility::{Eligible, Filter};
use crate::schedule::filters::CycleState;
use crate::schedule::simulator::{Simulator, Template};
use crate::schedule::{Budgeted, Context, PodInfo, at_least};

/// How many fifths of a resource the defaults leave free.
const FIFTHS_LEFT: i128 = 1;
/// If a burst overruns the margin, its last pods only wait. But these would evict others.
const FIFTHS_LEFT_BY_PREEMPTORS: i128 = 2;

/// Whether a default request could be what keeps one of `count` such pods from a node.
pub fn may_cause_a_wait(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    count: u64,
) -> Budgeted<bool> {
    // A StatefulSet makes a claim a moment before its pod, and the watch may not have shown it.
    let is_unseen =
        |name: &Text| cx.cluster.get::<PersistentVolumeClaim>(pod.namespace(), name).is_none();
    let has_unseen_claim = pod.spec().claim_names().any(is_unseen);
    let without_volumes =
        has_unseen_claim.then(|| pod.edited(cx.config, |spec| spec.volumes.clear()));
    if would_all_get_a_node(cx, without_volumes.as_ref().unwrap_or(pod), eligible, count)? {
        return Ok(false);
    }
    // If each node has room for them all, then whatever they wait for, it is not room.
    let nodes = cx.cluster.nodes();
    let lacks_room = |node| pod.demand.copies(nodes.allocatable(node), nodes.used(node)) < count;
    let wanted = suitable_but_for_size(eligible);
    cx.spend(wanted.len())?;
    Ok(wanted.iter().any(lacks_room))
}

/// The eligible nodes, and those that may be too small only because of a default.
fn suitable_but_for_size(eligible: &Eligible) -> NodeSet {
    let is_size =
        |filter: &Filter| matches!(filter, Filter::Size(name, _) if !resources::is_extended(name));
    let others = eligible.filters.iter().filter(|(filter, _)| !is_size(filter));
    others.fold(eligible.selected.clone(), |left, (_, passing)| left & passing)
}

/// Whether `count` more copies of `pod` would all get a node now, without preempting.
fn would_all_get_a_node(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    count: u64,
) -> Budgeted<bool> {
    let template = match cx.cluster.nodes().find(&pod.spec().node_name) {
        Some(node) => Template::for_kubelet(cx, pod, node, None)?,
        None => {
            let mut state = CycleState::new(cx, pod, eligible, None)?;
            if let Some(known) = at_least::all_get_a_node(cx, &mut state, count, false)? {
                return Ok(known);
            }
            Template::new(cx, pod, eligible, None)?
        }
    };
    let mut simulator = Simulator::new(cx);
    let template = simulator.add_template(template);
    simulator.forbid_preemption(template);
    simulator.expect_pods(count);
    let end = cx.forecasting(|| {
        cx.spend(40 * count as usize)?;
        let pods = Workload::of_pending_pods(&simulator, template, count);
        ControlPlane::run(&mut simulator, vec![pods])
    });
    Ok(end.is_ok_and(|end| end.workloads.iter().all(|it| it.pods.unscheduled.is_empty())))
}

/// The part of the nodes that is kept for pods which state their own requests.
pub struct Margin {
    usage: Usage,
    fifths: i128,
}

impl Margin {
    pub fn of(cx: &Context, pod: &PodInfo, eligible: &Eligible, others: &[AssumedPod]) -> Self {
        let fifths = if pod.preempts_below(cx.cluster).is_some() {
            FIFTHS_LEFT_BY_PREEMPTORS
        } else {
            FIFTHS_LEFT
        };
        let nodes = open_nodes(cx, eligible);
        let mut usage = cx.cluster.nodes().total_usage(&nodes);
        for other in others.iter().filter(|other| other.nodes.overlaps(&nodes)) {
            usage.used.add(&other.requests, 1);
        }
        Self { usage, fifths }
    }

    /// Whether a further `demand` would take some of it.
    pub fn is_entered(&self, resource: &str, demand: i128) -> bool {
        let [allocatable, used] = [&self.usage.allocatable, &self.usage.used]
            .map(|amounts| i128::from(amounts.get(resource).unwrap_or(0)));
        5 * (allocatable - used - demand) < self.fifths * allocatable
    }
}

/// The eligible nodes that take pods at the moment. If none does, those that will again.
pub fn open_nodes(cx: &Context, eligible: &Eligible) -> NodeSet {
    let open = eligible.nodes.clone() - cx.cluster.nodes().cordoned() - &eligible.briefly_tainted;
    if open.is_empty() { eligible.nodes.clone() } else { open }
}
