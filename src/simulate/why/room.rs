//! The nodes that come nearest to having room for a pod, and what takes that room.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::checks::prelude::*;

const MAX_NODES: usize = 3;
const MAX_TAKERS: usize = 3;

pub struct NearNode {
    pub name: Text,
    /// The scarcest first.
    pub lacks: Vec<(Text, Quantity)>,
    /// The workloads and pods that ask for most of the scarcest resource.
    pub takers: Vec<(Key, Quantity)>,
}

impl NearNode {
    /// `cpu=500m and memory=1Gi`
    pub fn lacking(&self) -> String {
        let all = self.lacks.iter().map(|(resource, amount)| format!("{resource}={amount}"));
        all.collect::<Vec<_>>().join(" and ")
    }
}

fn unbound(cx: &Context, pod: &Pod) -> PodInfo {
    let mut pod = pod.clone();
    pod.spec.node_name = Text::default();
    pod.spec.apply_api_defaults();
    PodInfo::new(cx.config, pod)
}

/// Where the scheduler could ever have put it.
pub fn eligible_nodes(cx: &Context, pod: &Pod) -> Budgeted<NodeSet> {
    Ok(Eligible::of(cx, &unbound(cx, pod))?.nodes)
}

/// Where it could put it now.
pub fn feasible_nodes(cx: &Context, pod: &Pod) -> Budgeted<NodeSet> {
    let pod = unbound(cx, pod);
    let (candidate, eligible) = (Candidate::new(&pod, Route::NotJudged), Eligible::of(cx, &pod)?);
    let (mut simulator, next) = candidate.next_pod(cx, &eligible, OwnPods::NONE)?;
    Ok(simulator.cycle(next)?.feasible_nodes())
}

/// Empty unless room is all that the pod lacks on some node, and it has room on none.
pub fn nearest(cx: &Context, pod: &Pod) -> Budgeted<Vec<NearNode>> {
    let (pod, nodes) = (unbound(cx, pod), cx.cluster.nodes());
    let (candidate, eligible) = (Candidate::new(&pod, Route::NotJudged), Eligible::of(cx, &pod)?);
    let (mut simulator, next) = candidate.next_pod(cx, &eligible, OwnPods::NONE)?;
    let rejections = simulator.cycle(next)?.rejections();
    if rejections.node_count() < eligible.nodes.len() {
        return Ok(Vec::new());
    }
    // Each with its share of what the pod asks for, in thousandths.
    let lacks = |node: NodeId| {
        let free = |name| {
            nodes.allocatable(node).get(name).unwrap_or(0) - nodes.used(node).get(name).unwrap_or(0)
        };
        let short = pod.demand.iter().filter(|(name, wanted)| *wanted > free(name).max(0));
        let mut lacks: Vec<(i64, &str, i64)> = short
            .map(|(name, wanted)| (name, wanted, wanted.saturating_sub(free(name))))
            .map(|(name, wanted, lack)| (lack.saturating_mul(1000) / wanted, name, lack))
            .collect();
        lacks.sort_by_key(|lack| Reverse(lack.0));
        lacks
    };
    let full = rejections.iter().filter(|it| matches!(it.0, UnschedulableReason::Insufficient(..)));
    let mut open: Vec<_> =
        full.flat_map(|it| it.1.iter()).map(|node| (node, lacks(node))).collect();
    open.retain(|(_, lacks)| !lacks.is_empty());
    open.sort_by_cached_key(|(node, lacks)| {
        (lacks.iter().fold(0, |sum: i64, lack| sum.saturating_add(lack.0)), nodes.name(*node))
    });
    let near = open.into_iter().take(MAX_NODES).map(|(node, lacks)| NearNode {
        name: nodes.name(node).clone(),
        takers: lacks.first().map_or_else(Vec::new, |(_, scarcest, _)| takers(cx, node, scarcest)),
        lacks: lacks
            .iter()
            .map(|(_, name, lack)| ((*name).into(), Amounts::to_quantity(name, *lack)))
            .collect(),
    });
    Ok(near.collect())
}

fn takers(cx: &Context, node: NodeId, resource: &str) -> Vec<(Key, Quantity)> {
    let (pods, mut taken) =
        (Vec::from_iter(cx.cluster.pods().on_node(node)), BTreeMap::<Key, i64>::new());
    for (key, pod) in cx.cluster.workloads_of(&pods).into_iter().zip(&pods) {
        let sum = taken.entry(key).or_default();
        *sum = sum.saturating_add(pod.shape.traits.demand.get(resource).unwrap_or(0));
    }
    let mut taken: Vec<_> = taken.into_iter().filter(|(_, amount)| *amount > 0).collect();
    taken.sort_by_key(|(_, amount)| Reverse(*amount));
    taken
        .into_iter()
        .take(MAX_TAKERS)
        .map(|(key, amount)| (key, Amounts::to_quantity(resource, amount)))
        .collect()
}
