//! The nodes that come nearest to having room for a pod, and what takes that room.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::cluster::{Key, NodeId, Owner};
use crate::kinds::Body;
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::pod::Pod;
use crate::model::quantity::Quantity;
use crate::schedule::eligibility::Eligible;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::today::Today;
use crate::schedule::{Context, PodInfo};
use crate::simulate::Simulation;

const MOST_NODES: usize = 3;
const MOST_TAKERS: usize = 3;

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

/// Empty unless room is all that the pod lacks on some node, and it has room on none.
pub fn nearest(simulation: &Simulation, cx: &Context, pod: &Pod) -> Vec<NearNode> {
    let mut pod = pod.clone();
    pod.spec.apply_api_defaults();
    let (pod, nodes) = (PodInfo::new(cx, pod), cx.cluster.nodes());
    let Ok(eligible) = Eligible::of(cx, &pod) else { return Vec::new() };
    let Ok(today) = Today::of(cx, &pod, &eligible, Neighbours::ALL) else { return Vec::new() };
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
    let mut open: Vec<_> = today.open_nodes(&eligible).map(|node| (node, lacks(node))).collect();
    if open.iter().any(|(_, lacks)| lacks.is_empty()) {
        return Vec::new();
    }
    open.sort_by_cached_key(|(node, lacks)| {
        (lacks.iter().fold(0, |sum: i64, lack| sum.saturating_add(lack.0)), nodes.name(*node))
    });
    let near = open.into_iter().take(MOST_NODES).map(|(node, lacks)| NearNode {
        name: nodes.name(node).clone(),
        takers: lacks
            .first()
            .map_or_else(Vec::new, |(_, scarcest, _)| takers(simulation, cx, node, scarcest)),
        lacks: lacks
            .iter()
            .map(|(_, name, lack)| ((*name).into(), Amounts::to_quantity(name, *lack)))
            .collect(),
    });
    near.collect()
}

fn takers(
    simulation: &Simulation,
    cx: &Context,
    node: NodeId,
    resource: &str,
) -> Vec<(Key, Quantity)> {
    let (pods, mut taken) = (cx.cluster.pods(), BTreeMap::<Key, i64>::new());
    let mut add = |key, demand: &Amounts, count: u32| {
        let sum = taken.entry(key).or_default();
        *sum = sum.saturating_add(demand.get(resource).unwrap_or(0).saturating_mul(count.into()));
    };
    for group in pods.namespaces().flat_map(|name| pods.in_namespace(name)).map(|id| pods.group(id))
    {
        if let Ok(at) = group.placed.binary_search_by_key(&node, |placed| placed.node)
            && let Some(Owner { kind, name }) = &group.shape.owner
        {
            add(
                Key::new(*kind, &group.shape.namespace, name),
                &group.shape.traits.demand,
                group.placed[at].count,
            );
        }
    }
    // The index does not know the names of the pods in a group.
    for (key, object) in &simulation.observed.whole {
        if matches!(&object.body, Body::Pod(pod) if pod.spec.node_name == *cx.cluster.nodes().name(node))
            && let Some(group) =
                pods.find(&key.namespace, &key.name).filter(|it| it.shape.owner.is_none())
        {
            add(key.clone(), &group.shape.traits.demand, 1);
        }
    }
    let mut taken: Vec<_> = taken.into_iter().filter(|(_, amount)| *amount > 0).collect();
    taken.sort_by_key(|(_, amount)| Reverse(*amount));
    taken
        .into_iter()
        .take(MOST_TAKERS)
        .map(|(key, amount)| (key, Amounts::to_quantity(resource, amount)))
        .collect()
}
