//! kube-scheduler's filters, for the nodes that could ever take a pod.
//!
//! Each filter counts the cluster's pods once, is told of every pod that moves, and then answers
//! for one node in constant time.

pub mod devices;
pub mod node;
pub mod pod_affinity;
mod reason;
pub mod resources;
pub mod spread;
pub mod volumes;

use self::devices::Devices;
use self::node::NodeConditions;
use self::pod_affinity::{Affinity, AntiAffinity};
pub use self::reason::{Rejections, UnschedulableReason};
use self::resources::NodeResources;
use self::spread::TopologySpread;
use self::volumes::Volumes;
use crate::schedule::prelude::*;

/// All that the filters know about the pods of one template.
pub struct CycleState<'a> {
    pub pod: &'a PodInfo,
    /// No other node is asked about.
    pub nodes: NodeSet,
    pub conditions: NodeConditions<'a>,
    pub volumes: Volumes<'a>,
    pub affinity: Affinity<'a>,
    pub anti_affinity: AntiAffinity<'a>,
    pub spreads: Vec<TopologySpread<'a>>,
    pub resources: NodeResources<'a>,
    pub devices: Devices<'a>,
}

impl<'a> CycleState<'a> {
    /// As the index has the cluster, before any move.
    pub fn new(
        cx: &'a Context,
        pod: &'a PodInfo,
        eligible: &Eligible,
        owner: Option<&Owner>,
    ) -> Budgeted<Self> {
        let spreads = pod.spec().hard_spreads();
        let spreads = spreads.map(|spread| TopologySpread::new(cx, pod, eligible, spread));
        let devices = Devices::new(cx, pod);
        let mut state = Self {
            pod,
            nodes: eligible.nodes.clone(),
            conditions: NodeConditions::new(cx, pod, eligible),
            volumes: Volumes::new(cx, pod)?,
            affinity: Affinity::new(cx, pod)?,
            anti_affinity: AntiAffinity::new(cx, pod, ExistingPods::ALL)?,
            spreads: spreads.collect::<Budgeted<_>>()?,
            resources: NodeResources::new(pod, devices.supplied_resources()),
            devices,
        };
        // A pod that has preempted others keeps its place against all but more important ones.
        let priority = pod.priority(cx.cluster);
        for nominated in cx.cluster.pods().nominated(cx.cluster.nodes()) {
            cx.spend(8)?;
            let other = &nominated.shape;
            let is_own = owner.is_some() && other.owner.as_ref() == owner;
            if other.priority(cx.cluster) >= priority
                && !(is_own && other.namespace == *pod.namespace())
            {
                state.resources.hold_for(&nominated);
                state.anti_affinity.update(cx, &nominated, 1);
            }
        }
        Ok(state)
    }

    /// For a pod that names its node. The kubelet there looks only at room and host ports.
    pub fn for_kubelet(cx: &'a Context, pod: &'a PodInfo, node: NodeId) -> Budgeted<Self> {
        let mut seen = pod.edited(cx.config, |spec| {
            spec.affinity = Default::default();
            spec.topology_spread_constraints.clear();
            spec.volumes.clear();
        });
        seen.demand = pod.demand.known_to_kubelet(cx.cluster.nodes().allocatable(node));
        let pod = cx.keep(seen);
        Ok(Self {
            pod,
            nodes: NodeSet::from_iter([node]),
            conditions: NodeConditions::default(),
            volumes: Volumes::new(cx, pod)?,
            affinity: Affinity::new(cx, pod)?,
            anti_affinity: AntiAffinity::NONE,
            spreads: Vec::new(),
            resources: NodeResources::new(pod, Vec::new()),
            devices: Devices::none(cx, pod),
        })
    }

    /// Counts a pod that has come to a node, or with a `sign` of -1 has left it.
    pub fn update(&mut self, cx: &Context<'a>, moved: &BoundPod, sign: i64) {
        self.volumes.update(moved, sign);
        self.affinity.update(cx, moved, sign);
        self.anti_affinity.update(cx, moved, sign);
        self.spreads.iter_mut().for_each(|spread| spread.update(moved, sign));
    }

    /// Whether a pod that comes to a node can make way for this one.
    pub fn is_helped_by_other_pods(&self) -> bool {
        self.affinity.is_active() || !self.spreads.is_empty()
    }

    /// The first reason for which `node` would not take the pod.
    pub fn check(&self, snapshot: &Snapshot<'a>, node: NodeId) -> Option<UnschedulableReason<'a>> {
        self.check_with(&self.spreads, snapshot, node)
    }

    pub fn check_with(
        &self,
        spreads: &[TopologySpread<'a>],
        snapshot: &Snapshot<'a>,
        node: NodeId,
    ) -> Option<UnschedulableReason<'a>> {
        (self.conditions.check(snapshot, node))
            .or_else(|| self.volumes.check_reach(node).map(UnschedulableReason::Volume))
            .or_else(|| self.check_rules_between_pods(spreads, node))
            .or_else(|| self.volumes.check_use(snapshot, node).map(UnschedulableReason::Volume))
            .or_else(|| self.resources.check(snapshot, node))
            .or_else(|| self.devices.check(snapshot, node).map(UnschedulableReason::Devices))
    }

    fn check_rules_between_pods(
        &self,
        spreads: &[TopologySpread<'a>],
        node: NodeId,
    ) -> Option<UnschedulableReason<'a>> {
        (self.affinity.check(node))
            .or_else(|| self.anti_affinity.check(node))
            .or_else(|| spreads.iter().find_map(|spread| spread.check(node)))
    }

    /// Why `nodes` do not take the pod. If the rules between pods rule all out, nothing else matters.
    pub fn rejections(&self, snapshot: &Snapshot<'a>, nodes: &NodeSet) -> Rejections<'a> {
        let by_pods = |node| Some((self.check_rules_between_pods(&self.spreads, node)?, node));
        let by_any = |node| Some((self.check(snapshot, node)?, node));
        let all: Option<Rejections> = nodes.iter().map(by_pods).collect();
        all.unwrap_or_else(|| nodes.iter().filter_map(by_any).collect())
    }

    /// The work of one [`Self::check`] or [`Self::update`], for the budget.
    pub fn weight(&self) -> usize {
        let spec = self.pod.spec();
        let terms = spec.required_affinity().len() + spec.required_anti_affinity().len();
        2 + terms + self.spreads.len() + self.volumes.weight() + self.resources.weight()
    }
}
