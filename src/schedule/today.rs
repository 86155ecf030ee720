//! Whether the scheduler would bind the pod at this moment.

use super::eligibility::Eligible;
use super::neighbours::{Load, Neighbours};
use super::spread::SpreadCounts;
use super::volumes::{Hindrance, Hindrances, PodVolumes};
use super::{Budgeted, Context, PodInfo, pod_affinity};
use crate::cluster::{NodeId, NodeSet, Nodes};
use crate::model::Text;
use crate::model::affinity::Spread;
use crate::model::amounts::Amounts;
use crate::model::pod::Port;
use crate::model::taint::Taint;

/// Something in a pod's way that can pass.
#[derive(Clone, Copy)]
pub enum Obstacle<'a> {
    Cordon,
    Taint(&'a Taint),
    Volume(Hindrance<'a>),
    Affinity,
    Repelled { key: &'a Text, by_own_rule: bool },
    Skew(&'a Spread),
    HostPort(TakenPorts<'a>),
    Full(&'a str, i64),
}

/// Some of a pod's host ports.
#[derive(Clone, Copy)]
pub struct TakenPorts<'a> {
    pod: &'a PodInfo,
    /// One bit for each of its first ports.
    places: u64,
}

impl TakenPorts<'_> {
    pub fn numbers(self) -> impl Iterator<Item = i32> {
        let ports = self.pod.spec().host_ports().zip(0..u64::BITS);
        ports.filter(move |(_, at)| self.places >> at & 1 == 1).map(|(port, _)| port.host_port)
    }
}

/// Each obstacle with the nodes that are clear of it.
pub type Obstacles<'a> = Vec<(Obstacle<'a>, NodeSet)>;

impl Obstacle<'_> {
    fn is_other_pods(self) -> bool {
        matches!(self, Self::Affinity | Self::Repelled { .. } | Self::Skew(_))
    }
}

/// Cordons, passing taints and where volumes are.
pub fn node_obstacles<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
    eligible: &Eligible,
) -> Budgeted<Obstacles<'a>> {
    let mut obstacles = conditions(cx, pod, eligible)?;
    obstacles.extend(of_volumes(PodVolumes::of(cx, pod)?.by_topology(cx)?));
    Ok(obstacles)
}

pub(super) fn of_volumes(
    hindrances: Hindrances<'_>,
) -> impl Iterator<Item = (Obstacle<'_>, NodeSet)> {
    hindrances.into_iter().map(|(hindrance, clear)| (Obstacle::Volume(hindrance), clear))
}

/// Cordons and passing taints.
pub(super) fn conditions<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
    eligible: &Eligible,
) -> Budgeted<Obstacles<'a>> {
    let (nodes, spec) = (cx.cluster.nodes(), pod.spec());
    let mut obstacles = Obstacles::new();
    if nodes.cordoned().overlaps(&eligible.nodes)
        && !Taint::cordon().is_tolerated_by(&spec.tolerations)
    {
        obstacles.push((Obstacle::Cordon, nodes.all().clone() - nodes.cordoned()));
    }
    if eligible.briefly_tainted.overlaps(&eligible.nodes) {
        let on_eligible = nodes.taints().filter(|(_, members)| members.overlaps(&eligible.nodes));
        let mut taints: Vec<_> =
            on_eligible.filter(|(t, _)| !t.is_tolerated_by(&spec.tolerations)).collect();
        taints.sort_by_key(|(taint, _)| (&taint.key, &taint.value, taint.effect as u8));
        cx.spend_on_sets(2 * taints.len())?;
        for (taint, members) in taints {
            obstacles.push((Obstacle::Taint(taint), nodes.all().clone() - &members.to_set()));
        }
    }
    Ok(obstacles)
}

pub(super) fn repulsions<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
    neighbours: Neighbours,
) -> Budgeted<Obstacles<'a>> {
    let repulsions = pod_affinity::repulsions(cx, pod, neighbours)?.into_iter().map(|repulsion| {
        let obstacle = Obstacle::Repelled { key: repulsion.key, by_own_rule: repulsion.is_own };
        (obstacle, cx.cluster.nodes().all().clone() - &repulsion.blocked(cx))
    });
    Ok(repulsions.collect())
}

/// Affinity, anti-affinity and spread.
fn pod_obstacles<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
    eligible: &Eligible,
    neighbours: Neighbours,
) -> Budgeted<Obstacles<'a>> {
    let mut obstacles = Obstacles::new();
    obstacles.extend(
        pod_affinity::satisfying(cx, pod, neighbours)?
            .map(|affinity| (Obstacle::Affinity, affinity)),
    );
    obstacles.extend(repulsions(cx, pod, neighbours)?);
    for spread in pod.spec().hard_spreads() {
        obstacles.push((
            Obstacle::Skew(spread),
            SpreadCounts::of(cx, pod, eligible, spread)?.passing(cx, neighbours)?,
        ));
    }
    Ok(obstacles)
}

pub fn clear_of(obstacles: &[(Obstacle, NodeSet)], nodes: &NodeSet) -> NodeSet {
    obstacles.iter().fold(nodes.clone(), |left, (_, clear)| left & clear)
}

/// The obstacles that need no look at single nodes, and the load for those that do.
#[derive(Clone)]
pub struct Today<'a> {
    nodes: &'a Nodes,
    pod: &'a PodInfo,
    pub(super) obstacles: Obstacles<'a>,
    pub(super) load: Load<'a>,
    pub volumes: PodVolumes<'a>,
}

impl<'a> Today<'a> {
    pub fn of(
        cx: &'a Context,
        pod: &'a PodInfo,
        eligible: &Eligible,
        neighbours: Neighbours,
    ) -> Budgeted<Self> {
        Self::with_volumes(cx, pod, PodVolumes::of(cx, pod)?, eligible, neighbours)
    }

    pub fn with_volumes(
        cx: &'a Context,
        pod: &'a PodInfo,
        volumes: PodVolumes<'a>,
        eligible: &Eligible,
        neighbours: Neighbours,
    ) -> Budgeted<Self> {
        let mut obstacles = conditions(cx, pod, eligible)?;
        obstacles.extend(of_volumes(volumes.by_topology(cx)?));
        obstacles.extend(of_volumes(volumes.by_users(cx, neighbours)?));
        obstacles.extend(pod_obstacles(cx, pod, eligible, neighbours)?);
        Ok(Self { obstacles, ..Self::bare(cx, pod, volumes, neighbours)? })
    }

    /// With only what takes a look at single nodes.
    pub(super) fn bare(
        cx: &'a Context,
        pod: &'a PodInfo,
        mut volumes: PodVolumes<'a>,
        neighbours: Neighbours,
    ) -> Budgeted<Self> {
        volumes.count_only(neighbours);
        let (nodes, load) = (cx.cluster.nodes(), Load::of(cx, pod, neighbours)?);
        Ok(Self { nodes, pod, obstacles: Obstacles::new(), load, volumes })
    }

    /// It stops at the first node with room, which is usually the first that it tries.
    pub fn has_node(&self, eligible: &Eligible) -> bool {
        self.first_node(eligible).is_some()
    }

    pub fn first_node(&self, eligible: &Eligible) -> Option<NodeId> {
        self.feasible_nodes(eligible).next()
    }

    pub fn feasible_nodes(&self, eligible: &Eligible) -> impl Iterator<Item = NodeId> {
        clear_of(&self.obstacles, &eligible.nodes).into_nodes().filter(|node| self.takes(*node))
    }

    pub(super) fn takes(&self, node: NodeId) -> bool {
        self.load.has_room(node, &self.pod.demand) && self.is_open(node)
    }

    fn is_open(&self, node: NodeId) -> bool {
        self.load.has_free_ports(node) && self.volumes.refusal(node).is_none()
    }

    /// The nodes on which nothing is in the pod's way, unless they are full.
    pub fn open_nodes(&self, eligible: &Eligible) -> impl Iterator<Item = NodeId> {
        clear_of(&self.obstacles, &eligible.nodes).into_nodes().filter(|node| self.is_open(*node))
    }

    fn ports_taken_on(&self, nodes: &NodeSet) -> TakenPorts<'a> {
        let is_taken = |port: &Port| {
            nodes.iter().any(|node| {
                self.nodes.taken_ports(node).iter().any(|taken| taken.clashes_with(port))
            })
        };
        let ports = self.pod.spec().host_ports().zip(0..u64::BITS);
        let places = ports.filter(|(port, _)| is_taken(port)).fold(0, |all, (_, at)| all | 1 << at);
        // A replica that is yet to be created takes them all.
        TakenPorts { pod: self.pod, places: if places == 0 { u64::MAX } else { places } }
    }

    /// Every obstacle, those that take a look at each of `nodes` included.
    pub fn all_obstacles(&self, nodes: &NodeSet) -> Obstacles<'a> {
        let mut obstacles = self.obstacles.clone();
        let open = clear_of(&obstacles, nodes);
        let mut refusals = Hindrances::new();
        for (node, hindrance) in
            open.iter().filter_map(|node| Some((node, self.volumes.refusal(node)?)))
        {
            if refusals.iter().all(|(known, _)| *known != hindrance) {
                refusals.push((hindrance, open.clone()));
            }
            refusals
                .iter_mut()
                .filter(|(known, _)| *known == hindrance)
                .for_each(|(_, clear)| clear.remove(node));
        }
        obstacles.extend(of_volumes(refusals));
        let open = clear_of(&obstacles, nodes);
        let mut left = open.filtered(|node| self.load.has_free_ports(node));
        obstacles.push((Obstacle::HostPort(self.ports_taken_on(&(open - &left))), left.clone()));
        for (name, wanted) in self.pod.demand.iter() {
            let mut alone = Amounts::NONE;
            alone.set(name, wanted);
            left = left.filtered(|node| self.load.has_room(node, &alone));
            obstacles.push((Obstacle::Full(name, wanted), left.clone()));
        }
        obstacles
    }

    /// Keeps only the rules of and on other pods, if they alone leave none of `nodes`.
    pub fn keep_if_blocked_by_pods(&mut self, nodes: &NodeSet) -> bool {
        let by_pods: Obstacles =
            self.obstacles.iter().filter(|(o, _)| o.is_other_pods()).cloned().collect();
        let is_blocked = clear_of(&by_pods, nodes).is_empty();
        if is_blocked {
            self.obstacles = by_pods;
        }
        is_blocked
    }
}
