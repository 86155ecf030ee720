//! The figures behind a verdict, for `podfit check` to draw. This looks at every node.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::Decision;
use super::part::{self, Part};
use crate::checks::no_node::funnel;
use crate::checks::quota::{self, Charge};
use crate::checks::{Candidate, Scope, Subject, pending, workload_quota};
use crate::cluster::{NodeId, NodeSet};
use crate::diagnostic::Verdict;
use crate::kinds::resource_quota::Consumer;
use crate::kinds::workload::Runs;
use crate::model::Text;
use crate::model::footprint::Qos;
use crate::mutate::{self, Mutation, Siblings};
use crate::schedule::eligibility::Eligible;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::spread::SpreadCounts;
use crate::schedule::today::Today;
use crate::schedule::{self, Budgeted, Context, PodInfo, matching, pod_affinity};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Explanation {
    pub qos: Option<Qos>,
    /// `None` where no scheduler that podfit knows will place the pod.
    pub placement: Option<Placement>,
    /// The node that the pod names for itself.
    pub own_node: Option<Text>,
    pub quota: Vec<Charge>,
    /// What `/mutate` would add to the pod.
    pub mutation: Mutation,
    /// In audit mode it adds none of that.
    pub is_withheld: bool,
}

impl Decision {
    /// Where one pod could run now, the favoured nodes first. Empty without an explanation.
    pub fn feasible_nodes(&self) -> &[Text] {
        match self.explanation.as_deref() {
            Some(Explanation { placement: Some(placement), .. }) => &placement.feasible_nodes,
            Some(figures) if self.verdict == Verdict::Fits => figures.own_node.as_slice(),
            _ => &[],
        }
    }
}

pub(super) fn figures(
    scope: &Scope,
    part: &Part,
    subject: &Subject,
    lists_nodes: bool,
) -> Option<Explanation> {
    // Drawing the figures must not spend the decision's budget.
    let cx = &Context::new(scope.cx.cluster, scope.cx.config, scope.cx.now);
    let scope = &Scope { cx, ..*scope };
    let charged = |new, old| Explanation {
        quota: quota::charges(scope.quotas, new, old),
        ..Explanation::default()
    };
    let (sent, candidate @ Candidate { pod, update, .. }) = match (part, subject) {
        (Part::Pod(prediction), Subject::Pod(candidate)) => (&prediction.sent, candidate),
        (_, Subject::Claim { new, old }) => {
            return Some(charged(
                Consumer::Claim(new.charged()),
                old.map(|old| Consumer::Claim(old.charged())),
            ));
        }
        (_, Subject::Service { new, old }) => {
            return Some(charged(Consumer::Service(new), old.map(Consumer::Service)));
        }
        _ => return None,
    };
    let neighbours = update.map_or(Neighbours::ALL, |update| Neighbours::AllBut(&update.own));
    let is_placed = schedule::is_scheduled(cx, pod) && pod.spec().unknown_rule().is_none();
    let placement =
        is_placed.then(|| placement(cx, candidate, neighbours, lists_nodes).ok()).flatten();
    let (siblings, quota) = match update {
        None if scope.is_running => (Siblings::of(cx, pod.namespace(), sent), Vec::new()),
        None => (
            Siblings::of(cx, pod.namespace(), sent),
            charged(Consumer::Pod(&pod.footprint), None).quota,
        ),
        Some(update) => {
            let nodes = placement
                .as_ref()
                .filter(|_| update.set.runs == Runs::OnEachNode)
                .map(|it| it.suitable_nodes() as u64);
            let totals =
                workload_quota::totals(scope, update, pod, nodes.unwrap_or(update.set.needed()))
                    .unwrap_or_default();
            (part::siblings(update, 0), totals.into_iter().map(|total| total.charge).collect())
        }
    };
    let mutation = mutate::on_create(scope, sent, &siblings).unwrap_or_default();
    Some(Explanation {
        qos: mutation
            .qos
            .filter(|_| scope.is_mutated && update.is_some())
            .or(Some(pod.footprint.qos)),
        placement,
        own_node: Some(pod.spec().node_name.clone()).filter(|name| !name.is_empty()),
        quota,
        mutation,
        is_withheld: !scope.is_mutated,
    })
}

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

fn placement(
    cx: &Context,
    candidate: &Candidate,
    neighbours: Neighbours,
    lists_nodes: bool,
) -> Budgeted<Placement> {
    let (nodes, pod) = (cx.cluster.nodes(), candidate.pod);
    let mut figures = Placement { nodes: nodes.all().len(), ..Placement::default() };
    let eligible = Eligible::of(cx, pod)?;

    let mut left = nodes.all().clone();
    for (rule, passing) in &eligible.filters {
        let removed = left.clone() - passing;
        left &= passing;
        if !removed.is_empty() {
            figures.funnel.push(Step {
                rule: funnel::name(cx, pod, *rule, &removed),
                left: left.len(),
                lasts: true,
            });
        }
    }
    for (obstacle, clear) in
        Today::with_volumes(cx, pod, candidate.next_volumes(cx)?, &eligible, neighbours)?
            .all_obstacles(&eligible.nodes)
    {
        if !left.is_within(&clear) {
            left &= &clear;
            figures.funnel.push(Step {
                rule: pending::name(obstacle),
                left: left.len(),
                lasts: false,
            });
        }
    }

    for spread in pod.spec().hard_spreads() {
        let tally = SpreadCounts::of(cx, pod, &eligible, spread)?;
        let counts = tally.counts(cx, Neighbours::ALL, &tally.counted)?;
        let figure = |id| (tally.topology.value(id).clone(), counts.of(id));
        let domains = tally.topology.domains_in(&tally.counted).map(figure).collect();
        figures.spreads.push(SpreadFigures {
            key: spread.topology_key.clone(),
            max_skew: spread.skew(),
            domains,
        });
    }

    if !lists_nodes {
        return Ok(figures);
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
            let hosts = pod_affinity::selected(cx, pod, std::slice::from_ref(term))?
                .hosts(cx, neighbours)?;
            add(
                pod_affinity::around(cx, &term.topology_key, hosts),
                sign * i64::from(preferred.weight),
            );
        }
    }
    for spread in pod.spec().topology_spread_constraints.iter().filter(|spread| !spread.is_hard()) {
        let tally = SpreadCounts::of(cx, pod, eligible, spread)?;
        for (domain, count) in tally.counts(cx, neighbours, &tally.counted)?.iter() {
            add(tally.topology.members(domain).to_set(), -(count as i64));
        }
    }
    Ok(scores)
}
