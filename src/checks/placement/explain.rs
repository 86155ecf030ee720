//! The figures behind a placement verdict, for `podfit check` to draw. This looks at every node.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::eligibility::Eligible;
use super::neighbours::Neighbours;
use super::spread::Tally;
use super::today::Today;
use super::{matching, pod_affinity, refusal};
use crate::checks::{Budgeted, Context, PodInfo};
use crate::cluster::{NodeId, NodeSet};
use crate::model::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub nodes: usize,
    /// Only the rules that remove a node.
    pub funnel: Vec<Step>,
    pub spreads: Vec<SpreadFigures>,
    /// Where the pod could be bound now, those that its preferences favour first.
    pub feasible_nodes: Vec<Text>,
}

impl Placement {
    /// How many nodes pass the lasting rules.
    pub fn suitable_nodes(&self) -> usize {
        self.funnel.iter().rfind(|step| step.lasts).map_or(self.nodes, |step| step.left)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub rule: String,
    pub left: usize,
    /// Whether the rule would hold on empty, healthy nodes too.
    pub lasts: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpreadFigures {
    pub key: Text,
    pub max_skew: u64,
    /// The matching pods in each domain that counts.
    pub domains: Vec<(Text, u64)>,
}

pub fn placement(cx: &Context, pod: &PodInfo, neighbours: Neighbours) -> Budgeted<Placement> {
    let nodes = cx.cluster.nodes();
    let mut figures = Placement { nodes: nodes.all().len(), ..Placement::default() };
    let eligible = Eligible::of(cx, pod)?;

    let mut left = nodes.all().clone();
    for (rule, passing) in &eligible.rules {
        let removed = left.clone() - passing;
        left &= passing;
        if !removed.is_empty() {
            figures.funnel.push(Step {
                rule: refusal::name(cx, pod, *rule, &removed),
                left: left.len(),
                lasts: true,
            });
        }
    }
    for (obstacle, clear) in
        Today::of(cx, pod, &eligible, neighbours)?.all_obstacles(&eligible.nodes)
    {
        if !left.is_within(&clear) {
            left &= &clear;
            figures.funnel.push(Step {
                rule: obstacle.to_string(),
                left: left.len(),
                lasts: false,
            });
        }
    }

    for spread in pod.spec().hard_spreads() {
        let tally = Tally::of(cx, pod, &eligible, spread)?;
        let counts = tally.counts(cx, Neighbours::ALL, &tally.counted)?;
        let figure = |id| (tally.topology.value(id).clone(), counts.get(&id).copied().unwrap_or(0));
        let domains = tally.topology.domains_in(&tally.counted).map(figure).collect();
        figures.spreads.push(SpreadFigures {
            key: spread.topology_key.clone(),
            max_skew: spread.skew(),
            domains,
        });
    }

    let scores = scores(cx, pod, &eligible, neighbours)?;
    let mut ranked: Vec<NodeId> = left.iter().collect();
    ranked.sort_by_key(|node| (Reverse(scores.get(node).copied().unwrap_or(0)), nodes.name(*node)));
    figures.feasible_nodes = ranked.into_iter().map(|node| nodes.name(node).clone()).collect();
    Ok(figures)
}

/// The weights of the preferred terms that each node meets, less one for each pod
/// that it is spread from.
fn scores(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    neighbours: Neighbours,
) -> Budgeted<HashMap<NodeId, i64>> {
    let mut scores = HashMap::<NodeId, i64>::default();
    let mut add = |nodes: NodeSet, weight: i64| {
        nodes.iter().for_each(|n| *scores.entry(n).or_default() += weight)
    };
    let affinity = &pod.spec().affinity;
    for preferred in &affinity.node_affinity.preferred {
        add(
            matching::any_of(cx, std::slice::from_ref(&preferred.preference))?,
            preferred.weight.into(),
        );
    }
    for (terms, sign) in [(&affinity.pod_affinity, 1), (&affinity.pod_anti_affinity, -1)] {
        for preferred in &terms.preferred {
            let term = &preferred.pod_affinity_term;
            let hosts = pod_affinity::hosts(
                cx,
                &pod_affinity::selected_groups(cx, pod, term)?,
                neighbours,
            )?;
            add(
                pod_affinity::around(cx, &term.topology_key, hosts),
                sign * i64::from(preferred.weight),
            );
        }
    }
    for spread in pod.spec().topology_spread_constraints.iter().filter(|spread| !spread.is_hard()) {
        let tally = Tally::of(cx, pod, eligible, spread)?;
        for (domain, count) in tally.counts(cx, neighbours, &tally.counted)? {
            add(tally.topology.members(domain).to_set(), -(count as i64));
        }
    }
    Ok(scores)
}
