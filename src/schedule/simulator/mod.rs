//! kube-scheduler, run on a snapshot: it filters, scores, preempts and binds.

mod preempt;
mod score;

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use self::score::Preferences;
use super::filters::CycleState;
use super::prelude::*;
use crate::cluster::{Move, Shape, State};
use crate::kinds::resource_quota::{Charge, ResourceQuota};
use crate::kinds::workload::Workload;

/// In a large cluster the real scheduler too scores only the first nodes that it finds.
const MAX_SCORED_NODES: usize = 100;
const MIN_SCORED_NODES: usize = 8;
/// Nodes scored in one run, over all its pods.
const MAX_SCORES: usize = 6_000;

pub type TemplateId = usize;

/// One pod of a template, told apart from the others by a number.
#[derive(Clone, Copy)]
pub struct PodId {
    pub template: TemplateId,
    pub index: u64,
}

/// What a pod's index means to the scheduler.
#[derive(Clone, Copy)]
pub enum Index<'a> {
    Nothing,
    /// The ordinal in this StatefulSet, which names the pod's own claims.
    Ordinal(&'a Workload),
    /// The node that a DaemonSet has made the pod for.
    Node,
}

/// Pods that are scheduled alike.
pub struct Template<'a> {
    state: CycleState<'a>,
    preferences: Preferences<'a>,
    shape: Arc<Shape>,
    index: Index<'a>,
    /// `None` if it may not preempt.
    preempts_below: Option<i32>,
    /// How much of the snapshot's log `state` and `preferences` have counted.
    seen: usize,
    /// The work of counting one move, and of taking that back.
    move_weight: usize,
    /// Whether a pod has found no node, and no move since could have helped.
    is_unschedulable: bool,
    search_order: OnceCell<Rc<[NodeId]>>,
}

impl<'a> Template<'a> {
    pub fn new(
        cx: &'a Context,
        pod: &'a PodInfo,
        eligible: &Eligible,
        owner: Option<Owner>,
    ) -> Budgeted<Self> {
        let preferences = Preferences::new(cx, pod, eligible, owner.as_ref())?;
        let state = CycleState::new(cx, pod, eligible, owner.as_ref())?;
        Ok(Self::of(
            state,
            preferences,
            pod.shape(cx.cluster, owner),
            pod.preempts_below(cx.cluster),
        ))
    }

    /// For more pods like one of the index, with the `rules` of its template.
    pub fn of_shape(cx: &'a Context, shape: &Arc<Shape>, rules: PodSpec) -> Budgeted<Self> {
        let pod = cx.keep(PodInfo::of_shape(cx.config, shape, rules));
        Ok(Self::new(cx, pod, &Eligible::of(cx, pod)?, shape.owner.clone())?.shaped_like(shape))
    }

    /// For pods that name their node, and so go around the scheduler.
    pub fn for_kubelet(
        cx: &'a Context,
        pod: &'a PodInfo,
        node: NodeId,
        owner: Option<Owner>,
    ) -> Budgeted<Self> {
        let state = CycleState::for_kubelet(cx, pod, node)?;
        Ok(Self::of(state, Preferences::default(), pod.shape(cx.cluster, owner), None))
    }

    fn of(
        state: CycleState<'a>,
        preferences: Preferences<'a>,
        shape: Shape,
        preempts_below: Option<i32>,
    ) -> Self {
        let spec = state.pod.spec();
        let spreads = spec.topology_spread_constraints.iter().flat_map(|it| &it.label_selector);
        let rules =
            spec.pod_terms().map(PodAffinityTerm::weight).chain(spreads.map(LabelSelector::weight));
        Self {
            move_weight: state.weight() + state.pod.labels().len() + 2 * rules.sum::<usize>(),
            state,
            preferences,
            shape: shape.into(),
            index: Index::Nothing,
            preempts_below,
            seen: 0,
            is_unschedulable: false,
            search_order: OnceCell::new(),
        }
    }

    pub fn indexed_by(self, index: Index<'a>) -> Self {
        Self { index, ..self }
    }

    /// For the successors of pods that the cluster has, which are just like them.
    pub fn shaped_like(self, shape: &Arc<Shape>) -> Self {
        Self { shape: Arc::clone(shape), ..self }
    }

    fn count(&mut self, cx: &Context<'a>, moved: &BoundPod, sign: i64) {
        self.state.update(cx, moved, sign);
        self.preferences.update(cx, moved, sign);
        self.is_unschedulable &= sign > 0 && !self.state.is_helped_by_other_pods();
    }
}

/// The filters, ready to answer for one pod.
pub struct Cycle<'s, 'a> {
    pub state: &'s CycleState<'a>,
    pub snapshot: &'s Snapshot<'a>,
    /// The nodes that the pod could ever have.
    pub nodes: NodeSet,
    preferences: &'s Preferences<'a>,
}

impl<'a> Cycle<'_, 'a> {
    pub fn is_feasible(&self, node: NodeId) -> bool {
        self.state.resources.may_fit(self.snapshot, node)
            && self.state.check(self.snapshot, node).is_none()
    }

    pub fn feasible_nodes(&self) -> NodeSet {
        self.nodes.filtered(|node| self.is_feasible(node))
    }

    pub fn rejections(&self) -> Rejections<'a> {
        self.state.rejections(self.snapshot, &self.nodes)
    }

    /// The first `most` feasible nodes, from the highest score to the lowest, and then by name.
    pub fn ranked_nodes(&self, most: usize) -> Vec<NodeId> {
        let by_name = self.snapshot.cluster.nodes().by_name();
        let feasible = by_name.filter(|node| self.nodes.contains(*node) && self.is_feasible(*node));
        let mut scored =
            self.preferences.score(self.snapshot, self.state.pod, feasible.take(most).collect());
        scored.sort_by_key(|(_, score)| Reverse(*score));
        scored.into_iter().map(|(node, _)| node).collect()
    }
}

/// A pod that has got a node.
pub struct Scheduled {
    pub pod: BoundPod,
    pub victims: Vec<BoundPod>,
}

/// A place in the log to go back to.
#[derive(Clone, Copy)]
pub struct Mark(usize);

pub struct Simulator<'a> {
    pub cx: &'a Context<'a>,
    snapshot: Snapshot<'a>,
    templates: Vec<Template<'a>>,
    /// Stands for all that is chance in a real cluster.
    pub rng: fastrand::Rng,
    scored_nodes: usize,
    /// Whether some pod has had few nodes or volumes to choose from, so that other choices could matter.
    pub was_tight: bool,
    /// It depends on the nodes' names, and not on the order in which they were read.
    search_order: OnceCell<Rc<[NodeId]>>,
}

/// Moves.
impl<'a> Simulator<'a> {
    pub fn new(cx: &'a Context) -> Self {
        Self {
            cx,
            snapshot: Snapshot::new(cx.cluster),
            templates: Vec::new(),
            rng: fastrand::Rng::with_seed(0),
            scored_nodes: MAX_SCORED_NODES,
            was_tight: false,
            search_order: OnceCell::new(),
        }
    }

    /// The more pods there are to schedule, the fewer nodes are scored for each.
    pub fn expect_pods(&mut self, pods: u64) {
        let per_pod = MAX_SCORES / pods.max(1) as usize;
        self.scored_nodes = per_pod.clamp(MIN_SCORED_NODES, MAX_SCORED_NODES);
    }

    pub fn add_template(&mut self, template: Template<'a>) -> TemplateId {
        self.templates.push(template);
        self.templates.len() - 1
    }

    pub fn forbid_preemption(&mut self, template: TemplateId) {
        self.templates[template].preempts_below = None;
    }

    pub fn snapshot(&self) -> &Snapshot<'a> {
        &self.snapshot
    }

    pub fn mark(&self) -> Mark {
        Mark(self.snapshot.log().len())
    }

    /// Takes back the moves since `mark`, and returns them.
    pub fn revert(&mut self, Mark(kept): Mark) -> Vec<Move> {
        let undone = self.snapshot.truncate(kept);
        for template in self.templates.iter_mut().filter(|template| template.seen > kept) {
            for seen in undone.iter().take(template.seen - kept).rev() {
                if let Move::Pod(pod, sign) = seen {
                    template.count(self.cx, pod, -sign);
                }
            }
            template.seen = kept;
        }
        undone
    }

    pub fn add(&mut self, pod: BoundPod) {
        self.snapshot.push(Move::Pod(pod, 1));
    }

    pub fn remove(&mut self, pod: BoundPod) {
        for reservation in self.snapshot.devices.of_pod(self.cx.cluster, &pod) {
            self.snapshot.push(Move::Devices(reservation, -1));
        }
        self.set_aside(pod);
    }

    /// As the scheduler tries a preemption: the pod is gone, and its devices are still taken.
    fn set_aside(&mut self, pod: BoundPod) {
        self.snapshot.push(Move::Pod(pod, -1));
    }

    pub fn shape(&self, PodId { template, index }: PodId) -> Arc<Shape> {
        let Template { shape, index: meaning, .. } = &self.templates[template];
        match meaning {
            Index::Ordinal(set) => shape.with_claims(set.claim_names(index)).into(),
            Index::Nothing | Index::Node => Arc::clone(shape),
        }
    }

    /// Charges a new pod to its namespace's quotas, unless one refuses it.
    pub fn admit(&mut self, pod: &Arc<Shape>) -> Budgeted<Result<(), Charge>> {
        let quotas = self.cx.cluster.all::<ResourceQuota>(&pod.namespace);
        self.cx.spend(quotas.map(|quota| 4 + 32 * quota.status.hard.len()).sum())?;
        if let Some(refusal) = self.snapshot.charges(pod).into_iter().find(Charge::is_too_much) {
            return Ok(Err(refusal));
        }
        self.snapshot.push(Move::Quota(Arc::clone(pod), 1));
        Ok(Ok(()))
    }

    pub fn refund(&mut self, pod: Arc<Shape>) {
        self.snapshot.push(Move::Quota(pod, -1));
    }
}

/// Scheduling.
impl<'a> Simulator<'a> {
    /// Whether one of the template's pods may find a node where another has not.
    pub fn pods_differ(&self, template: TemplateId) -> bool {
        !matches!(self.templates[template].index, Index::Nothing)
    }

    pub fn is_per_node(&self, template: TemplateId) -> bool {
        matches!(self.templates[template].index, Index::Node)
    }

    /// A template whose pods have this very shape.
    pub fn template_of(&self, shape: &Arc<Shape>) -> Option<TemplateId> {
        self.templates.iter().position(|template| Arc::ptr_eq(&template.shape, shape))
    }

    /// A random place in the queue. It goes by a node's name, since its id depends on the input's order.
    pub fn rank(&self, PodId { template, index }: PodId) -> u64 {
        let hasher = foldhash::quality::FixedState::with_seed(self.rng.get_seed());
        match self.is_per_node(template) {
            true => hasher.hash_one(self.cx.cluster.nodes().name(index as NodeId)),
            false => hasher.hash_one(index),
        }
    }

    fn catch_up(&mut self, template: TemplateId) -> Budgeted<()> {
        let (template, length) = (&mut self.templates[template], self.snapshot.log().len());
        let moves = || self.snapshot.pod_moves(template.seen);
        let their_terms = moves().flat_map(|(pod, _)| &pod.shape.traits.anti_affinity);
        self.cx.spend(their_terms.map(PodAffinityTerm::weight).sum())?;
        self.cx.spend(moves().count() * template.move_weight)?;
        for (pod, sign) in self.snapshot.pod_moves(template.seen) {
            template.count(self.cx, pod, sign);
        }
        template.seen = length;
        Ok(())
    }

    pub fn cycle(&mut self, pod: PodId) -> Budgeted<Cycle<'_, 'a>> {
        self.catch_up(pod.template)?;
        let chance = self.rank(pod);
        let Template { state, preferences, index, .. } = &mut self.templates[pod.template];
        if let Index::Ordinal(set) = index {
            state.volumes.claims.set_replica(set, pod.index)?;
        }
        state.volumes.prepare(self.cx, &self.snapshot, chance as usize)?;
        let nodes = match index {
            Index::Node => NodeSet::from_iter([pod.index as NodeId]),
            Index::Nothing | Index::Ordinal(_) => state.nodes.clone(),
        };
        Ok(Cycle { state, snapshot: &self.snapshot, nodes, preferences })
    }

    /// Whether the last pod of [`Self::cycle`] would pass on `node`, after the moves since.
    fn passes(&mut self, template: TemplateId, node: NodeId) -> Budgeted<bool> {
        self.catch_up(template)?;
        Ok(self.templates[template].state.check(&self.snapshot, node).is_none())
    }

    /// The pod's nodes in a shuffled order, from a random one on.
    fn search_order(&mut self, pod: PodId) -> impl Iterator<Item = NodeId> + Clone + use<> {
        let (all, template) = (self.cx.cluster.nodes(), &self.templates[pod.template]);
        let shuffled = |by_name: &mut dyn Iterator<Item = NodeId>| {
            let mut nodes: Vec<NodeId> = by_name.collect();
            fastrand::Rng::with_seed(0).shuffle(&mut nodes);
            Rc::from(nodes)
        };
        let own = || match &template.state.nodes {
            few if few.len() <= all.all().len() / 8 => {
                shuffled(&mut few.iter().sorted_by_key(|it| all.name(*it)))
            }
            _ => Rc::clone(self.search_order.get_or_init(|| shuffled(&mut all.by_name()))),
        };
        let order = match template.index {
            Index::Node => Rc::from([pod.index as NodeId]),
            _ => Rc::clone(template.search_order.get_or_init(own)),
        };
        let start = self.rng.usize(..order.len().max(1));
        (start..order.len()).chain(0..start).map(move |at| order[at])
    }

    /// The node that the scheduler would pick, with the pods that it would preempt there.
    pub fn select_node(&mut self, pod: PodId) -> Budgeted<Option<(NodeId, Vec<BoundPod>)>> {
        let (cx, wanted, order) = (self.cx, self.scored_nodes, self.search_order(pod));
        let preempts_below = self.templates[pod.template].preempts_below;
        let cycle = self.cycle(pod)?;
        let (open, weight) = (cycle.state.conditions.open(&cycle.nodes), cycle.state.weight());
        let order = order.filter(|node| open.contains(*node));
        let (mut feasible, mut passed_over) = (Vec::new(), 0);
        for node in order.clone() {
            if !cycle.state.resources.may_fit(cycle.snapshot, node) {
                passed_over += 1;
                continue;
            }
            cx.spend(weight)?;
            feasible.extend(cycle.state.check(cycle.snapshot, node).is_none().then_some(node));
            if feasible.len() == wanted {
                break;
            }
        }
        let mut full = Vec::new();
        if feasible.is_empty() && preempts_below.is_some() {
            cx.spend(open.len() * weight)?;
            let reason = |node| cycle.state.check(cycle.snapshot, node);
            full.extend(
                order.filter(|node| reason(*node).is_some_and(|it| it.may_yield_to_preemption())),
            );
        }
        let is_tight = feasible.len() < wanted && cycle.nodes.len() > 1;
        cx.spend(40 + passed_over / 2 + feasible.len() * cycle.preferences.weight())?;
        let mut scored = cycle.preferences.score(cycle.snapshot, cycle.state.pod, feasible);
        self.was_tight |= is_tight;
        self.rng.shuffle(&mut scored);
        match (scored.iter().max_by_key(|it| it.1), preempts_below) {
            (Some((node, _)), _) => Ok(Some((*node, Vec::new()))),
            (None, Some(priority)) => preempt::best_candidate(self, pod.template, priority, full),
            (None, None) => Ok(None),
        }
    }

    /// Binds the pod, its volumes and its devices, if a node takes it.
    pub fn schedule(&mut self, pod: PodId) -> Budgeted<Option<Scheduled>> {
        self.catch_up(pod.template)?;
        if self.templates[pod.template].is_unschedulable {
            return Ok(None);
        }
        let Some((node, victims)) = self.select_node(pod)? else {
            self.templates[pod.template].is_unschedulable = !self.pods_differ(pod.template);
            return Ok(None);
        };
        victims.iter().for_each(|victim| self.remove(victim.clone()));
        for claim in self.templates[pod.template].state.volumes.bind(&self.snapshot, node) {
            self.was_tight |= claim.volume.is_some();
            self.snapshot.push(Move::Claim(claim));
        }
        let bound = BoundPod { shape: self.shape(pod), node, state: State::default() };
        let devices = &self.templates[pod.template].state.devices;
        for reservation in devices.reserve(&self.snapshot, &bound.shape, node) {
            self.snapshot.push(Move::Devices(reservation, 1));
        }
        self.add(bound.clone());
        Ok(Some(Scheduled { pod: bound, victims }))
    }
}
