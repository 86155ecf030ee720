//! The figures behind a verdict, for `podfit check` to draw. This looks at every node.

use super::Decision;
use super::part::{self, Part};
use crate::checks::no_node::funnel;
use crate::checks::prelude::*;
use crate::checks::scheduling::reasons;
use crate::checks::workload_quota;
use crate::model::footprint::Qos;
use crate::mutate::{self, Mutation, Siblings};
use crate::schedule;
use crate::schedule::filters::spread::SpreadScope;

/// In a large cluster the real scheduler too scores only some of the nodes.
const MAX_SCORED: usize = 100;
const MAX_LISTED: usize = 10;

/// How many of the feasible nodes the figures name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeList {
    None,
    Few,
    All,
}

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

    pub fn feasible_count(&self) -> usize {
        let placement = self.explanation.as_ref().and_then(|it| it.placement.as_ref());
        placement.map_or(self.feasible_nodes().len(), |it| it.feasible_count)
    }
}

pub(super) fn figures(
    scope: &Scope,
    part: &Part,
    subject: &Subject,
    node_list: NodeList,
) -> Option<Explanation> {
    // Drawing the figures must not spend the decision's budget.
    let cx = &Context::new(scope.cx.cluster, scope.cx.config, scope.cx.now);
    let scope = &Scope { cx, ..*scope };
    let (Part::Pod(prediction), Subject::Pod(candidate)) = (part, subject) else {
        let (new, old) = subject.claim_or_service()?;
        let quota = resource_quota::charges(scope.quotas, new, old);
        return Some(Explanation { quota, ..Explanation::default() });
    };
    let (sent, Candidate { pod, update, .. }) = (&prediction.sent, candidate);
    let is_placed =
        schedule::is_scheduled(cx.config, pod.spec()) && pod.spec().unknown_rule().is_none();
    let placement = is_placed.then(|| placement(cx, candidate, node_list).ok()).flatten();
    let quota = match update {
        None if scope.is_running => Vec::new(),
        None => candidate.charges(scope.quotas),
        Some(update) => {
            let replicas = match &placement {
                Some(placement) if candidate.is_daemon() => placement.suitable_nodes() as u64,
                _ => update.set.needed(),
            };
            let totals = workload_quota::totals(scope, update, pod, replicas).unwrap_or_default();
            totals.into_iter().map(|total| total.charge).collect()
        }
    };
    let siblings =
        update.map_or_else(|| Siblings::of(cx, pod.namespace(), sent), |it| part::siblings(it, 0));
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
    pub funnel: Vec<FunnelStep>,
    pub spreads: Vec<SpreadFigures>,
    /// Where the pod could be bound now, those that the scheduler scores highest first.
    pub feasible_nodes: Vec<Text>,
    /// Also those that are not listed.
    pub feasible_count: usize,
}

impl Placement {
    /// How many nodes pass the lasting rules.
    pub fn suitable_nodes(&self) -> usize {
        self.funnel.iter().rfind(|step| step.lasts).map_or(self.nodes, |step| step.left)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunnelStep {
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

fn placement(cx: &Context, candidate: &Candidate, node_list: NodeList) -> Budgeted<Placement> {
    let (nodes, pod) = (cx.cluster.nodes(), candidate.pod);
    let mut figures = Placement { nodes: nodes.all().len(), ..Placement::default() };
    let eligible = Eligible::of(cx, pod)?;

    for (rule, before, after) in eligible.funnel(cx) {
        let rule = funnel::name(cx, pod, rule, &(before - &after));
        figures.funnel.push(FunnelStep { rule, left: after.len(), lasts: true });
    }
    let own = candidate.update.map_or(OwnPods::NONE, |update| &update.own);
    let (mut simulator, next) = candidate.next_pod(cx, &eligible, own)?;
    let (cycle, mut left) = (simulator.cycle(next)?, eligible.nodes.len());
    for (reason, rejected) in cycle.rejections().iter() {
        left -= rejected.len();
        figures.funnel.push(FunnelStep { rule: reasons::name(reason), left, lasts: false });
    }
    let (scored, listed) = match node_list {
        NodeList::None => (0, 0),
        NodeList::Few => (MAX_SCORED, MAX_LISTED),
        NodeList::All => (usize::MAX, usize::MAX),
    };
    let ranked = cycle.ranked_nodes(scored.min(left)).into_iter().take(listed);
    figures.feasible_nodes = ranked.map(|node| nodes.name(node).clone()).collect();
    figures.feasible_count = left;

    for spread in pod.spec().hard_spreads() {
        let scope = SpreadScope::of(cx, pod, &eligible, spread)?;
        let counts = scope.counts(cx, ExistingPods::ALL, &scope.counted)?;
        let figure = |id| (counts.topology.value(id).clone(), counts.in_domain(id));
        let domains = counts.topology.domains_in(&scope.counted).map(figure).collect();
        let (key, max_skew) = (spread.topology_key.clone(), spread.skew());
        figures.spreads.push(SpreadFigures { key, max_skew, domains });
    }
    Ok(figures)
}
