//! The nodes that come nearest to having room for a pod, and what takes that room.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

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
        let uncommon = pod.demand.uncommon().filter_map(move |(name, wanted)| {
            let [all, used] = [nodes.allocatable(node), nodes.used(node)].map(|it| it.get(name));
            let free = all.unwrap_or(0) - used.unwrap_or(0);
            (wanted > free.max(0)).then_some((name, wanted, free))
        });
        let common = nodes.free_room(node).lacks(&pod.demand).map(|it| it as (&str, _, _));
        common.chain(uncommon).map(|(name, wanted, free)| {
            let lack = wanted.saturating_sub(free);
            (lack.saturating_mul(1000) / wanted, name, lack)
        })
    };
    let full = rejections.iter().filter(|it| matches!(it.0, UnschedulableReason::Insufficient(..)));
    let distances = full.flat_map(|it| it.1.iter()).filter_map(|node| {
        Some((lacks(node).map(|it| it.0).reduce(i64::saturating_add)?, nodes.name(node), node))
    });
    let near = distances.k_smallest(MAX_NODES).map(|(_, name, node)| {
        let lacks = lacks(node).sorted_by_key(|lack| Reverse(lack.0)).collect_vec();
        NearNode {
            name: name.clone(),
            takers: lacks
                .first()
                .map_or_else(Vec::new, |(_, scarcest, _)| takers(cx, node, scarcest)),
            lacks: lacks
                .iter()
                .map(|(_, name, lack)| ((*name).into(), Amounts::to_quantity(name, *lack)))
                .collect(),
        }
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
