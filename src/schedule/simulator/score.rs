//! The default scheduler's score plugins. Each gives 0 to 100, and the highest weighted sum wins.

use std::collections::BTreeSet;

use crate::model::affinity::WhenUnsatisfiable;
use crate::model::label_keys::{PER_POD, REVISION_HASH, ZONE};
use crate::schedule::domain_counts::DomainCounts;
use crate::schedule::existing_pods::ExistingPods;
use crate::schedule::filters::spread::TopologySpread;
use crate::schedule::prelude::*;

/// A pod's preferred rules, with the pods that they count.
#[derive(Default)]
pub struct Preferences<'a> {
    node_affinity: Vec<(NodeSet, i64)>,
    /// Anti-affinity has a negative weight.
    pod_affinity: Vec<(&'a PodInfo, &'a PodAffinityTerm, i64, DomainCounts<'a>)>,
    spreads: Vec<TopologySpread<'a>>,
}

impl<'a> Preferences<'a> {
    pub fn new(
        cx: &'a Context,
        pod: &'a PodInfo,
        eligible: &Eligible,
        owner: Option<&Owner>,
    ) -> Budgeted<Self> {
        let (affinity, mut preferences) = (&pod.spec().affinity, Self::default());
        for preferred in &affinity.node_affinity.preferred {
            let nodes = matching::any_of(cx, std::slice::from_ref(&preferred.preference))?;
            preferences.node_affinity.push((nodes, preferred.weight.into()));
        }
        for (rule, sign) in [(&affinity.pod_affinity, 1), (&affinity.pod_anti_affinity, -1)] {
            for preferred in &rule.preferred {
                let (term, weight) = (&preferred.pod_affinity_term, i64::from(preferred.weight));
                let mut counts = DomainCounts::new(cx.cluster.nodes(), &term.topology_key);
                let selected = terms::selected(cx, pod, std::slice::from_ref(term))?;
                selected.for_each_node(cx, ExistingPods::ALL, |placed| {
                    counts.add(placed.node, placed.count.into());
                })?;
                preferences.pod_affinity.push((pod, term, sign * weight, counts));
            }
        }
        let pod = with_default_spread(cx, pod, owner);
        for spread in pod.spec().topology_spread_constraints.iter().filter(|it| !it.is_hard()) {
            preferences.spreads.push(TopologySpread::new(cx, pod, eligible, spread)?);
        }
        Ok(preferences)
    }

    pub fn update(&mut self, cx: &Context, moved: &BoundPod, sign: i64) {
        for (pod, term, _, counts) in &mut self.pod_affinity {
            if terms::selects_pod(cx, pod, term, &moved.shape) {
                counts.add(moved.node, sign);
            }
        }
        self.spreads.iter_mut().for_each(|spread| spread.update(moved, sign));
    }

    /// The work of scoring one node, for the budget.
    pub fn weight(&self) -> usize {
        6 + self.node_affinity.len() + self.pod_affinity.len() + 2 * self.spreads.len()
    }

    /// Each of the feasible `nodes` with its score, which also depends on the others.
    pub fn score(
        &self,
        snapshot: &Snapshot,
        pod: &PodInfo,
        nodes: Vec<NodeId>,
    ) -> Vec<(NodeId, i64)> {
        let each = |score: &dyn Fn(NodeId) -> i64| nodes.iter().map(|it| score(*it)).collect();
        let untolerated_taints = |node| {
            let taints = snapshot.cluster.nodes().soft_taints_of(node).iter();
            taints.filter(|taint| !taint.is_tolerated_by(&pod.spec().tolerations)).count() as i64
        };
        let node_affinity = |node| {
            let met = self.node_affinity.iter().filter(|(nodes, _)| nodes.contains(node));
            met.map(|(_, weight)| weight).sum()
        };
        let pod_affinity = |node| {
            let terms = self.pod_affinity.iter();
            terms.map(|(_, _, weight, counts)| weight * counts.around(node) as i64).sum()
        };
        let plugins: [(i64, Vec<i64>); 6] = [
            (1, each(&|node| least_allocated(snapshot, pod, node))),
            (1, each(&|node| balanced_allocation(snapshot, pod, node))),
            (-3, shares_of_highest(each(&untolerated_taints))),
            (2, shares_of_highest(each(&node_affinity))),
            (2, shares_of_highest(above_lowest(each(&pod_affinity)))),
            (-2, shares_of_highest(self.crowding(&nodes))),
        ];
        let total = |at: usize| plugins.iter().map(|(weight, scores)| weight * scores[at]).sum();
        nodes.iter().enumerate().map(|(at, node)| (*node, total(at))).collect()
    }

    /// The pods that each node's domains already hold. They weigh more where there are many domains.
    fn crowding(&self, nodes: &[NodeId]) -> Vec<i64> {
        let mut sums = vec![0.0; nodes.len()];
        for TopologySpread { scope, counts, .. } in &self.spreads {
            let domain = |node: &NodeId| counts.topology.domain_of(*node);
            let domains = match counts.topology.is_per_node() {
                true => nodes.len(),
                false => nodes.iter().filter_map(domain).collect::<BTreeSet<_>>().len(),
            };
            let (weight, slack) = (((domains + 2) as f64).ln(), (scope.spread.skew() - 1) as f64);
            for (sum, node) in sums.iter_mut().zip(nodes).filter(|it| domain(it.1).is_some()) {
                *sum += counts.around(*node) as f64 * weight + slack;
            }
        }
        sums.into_iter().map(|sum: f64| sum.round() as i64).collect()
    }
}

/// Replicas without constraints of their own are spread softly over hosts and zones.
fn with_default_spread<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    owner: Option<&Owner>,
) -> &'a PodInfo {
    use Kind::{Deployment, ReplicaSet, ReplicationController, StatefulSet};
    let is_replica = |owner: &Owner| {
        matches!(owner.kind, Deployment | ReplicaSet | ReplicationController | StatefulSet)
    };
    if !owner.is_some_and(is_replica) || !pod.spec().topology_spread_constraints.is_empty() {
        return pod;
    }
    let mut siblings = LabelSelector { match_labels: pod.labels().clone(), ..Default::default() };
    siblings.match_labels.retain(|key, _| key != REVISION_HASH && !PER_POD.contains(&&**key));
    let spread = |(key, max_skew): (&str, i32)| Spread {
        max_skew,
        topology_key: key.into(),
        when_unsatisfiable: WhenUnsatisfiable::ScheduleAnyway,
        label_selector: Some(siblings.clone()),
        ..Spread::default()
    };
    let defaults = [(HOSTNAME, 3), (ZONE, 5)].map(spread);
    cx.keep(pod.edited(cx.config, |spec| spec.topology_spread_constraints.extend(defaults)))
}

fn shares_of_highest(scores: Vec<i64>) -> Vec<i64> {
    let highest = scores.iter().copied().max().unwrap_or(0).max(1);
    scores.into_iter().map(|score| score.saturating_mul(100) / highest).collect()
}

fn above_lowest(scores: Vec<i64>) -> Vec<i64> {
    let lowest = scores.iter().copied().min().unwrap_or(0);
    scores.into_iter().map(|score| score.saturating_sub(lowest)).collect()
}

/// The shares of a node's cpu and memory that two amounts of each take together.
fn shares(snapshot: &Snapshot, node: NodeId, used: [i64; 2], wanted: [i64; 2]) -> [f64; 2] {
    let allocatable = snapshot.cluster.nodes().allocatable(node);
    let size = [CPU, MEMORY].map(|name| allocatable.get(name).unwrap_or(0).max(1) as f64);
    [0, 1].map(|at| ((used[at] as f64 + wanted[at] as f64) / size[at]).min(1.0))
}

fn least_allocated(snapshot: &Snapshot, pod: &PodInfo, node: NodeId) -> i64 {
    let taken = shares(snapshot, node, snapshot.usage(node).for_scoring, pod.demand.for_scoring());
    taken.iter().map(|share| ((1.0 - share) * 100.0) as i64).sum::<i64>() / 2
}

fn balanced_allocation(snapshot: &Snapshot, pod: &PodInfo, node: NodeId) -> i64 {
    let (used, wanted) = (snapshot.usage(node).requested.compute(), pod.demand.compute());
    let [cpu, memory] = shares(snapshot, node, used, wanted);
    if wanted == [0, 0] { 0 } else { ((1.0 - (cpu - memory).abs() / 2.0) * 100.0) as i64 }
}
