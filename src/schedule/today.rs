//! Whether the scheduler would bind the pod at this moment.

use super::eligibility::Eligible;
use super::neighbours::{Load, Neighbours};
use super::spread::SpreadCounts;
use super::{Budgeted, Context, PodInfo, matching, pod_affinity};
use crate::cluster::{NodeId, NodeSet};
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::model::Text;
use crate::model::affinity::Spread;
use crate::model::amounts::Amounts;
use crate::model::taint::Taint;

/// Something in a pod's way that can pass.
#[derive(Clone, Copy)]
pub enum Obstacle<'a> {
    Cordon,
    Taint(&'a Taint),
    MissingClaim(&'a Text),
    Volume(&'a Text),
    Affinity,
    Repelled { key: &'a Text, by_own_rule: bool },
    Skew(&'a Spread),
    HostPort,
    Full(&'a str, i64),
}

/// Each obstacle with the nodes that are clear of it.
pub type Obstacles<'a> = Vec<(Obstacle<'a>, NodeSet)>;

impl Obstacle<'_> {
    fn is_other_pods(self) -> bool {
        matches!(self, Self::Affinity | Self::Repelled { .. } | Self::Skew(_))
    }
}

/// Cordons, passing taints and volumes.
pub fn node_obstacles<'a>(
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
    for name in spec.claim_names() {
        let Some(claim) = cx.cluster.get::<PersistentVolumeClaim>(pod.namespace(), name) else {
            obstacles.push((Obstacle::MissingClaim(name), NodeSet::default()));
            continue;
        };
        for terms in cx.cluster.volumes().get(&claim.volume_name).iter().flat_map(|it| &it.reach) {
            obstacles.push((Obstacle::Volume(name), matching::any_of(cx, terms)?));
        }
    }
    Ok(obstacles)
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
    for repulsion in pod_affinity::repulsions(cx, pod, neighbours)? {
        let obstacle = Obstacle::Repelled { key: repulsion.key, by_own_rule: repulsion.is_own };
        obstacles.push((obstacle, cx.cluster.nodes().all().clone() - &repulsion.blocked(cx)));
    }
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
pub struct Today<'a> {
    pod: &'a PodInfo,
    obstacles: Obstacles<'a>,
    load: Load<'a>,
}

impl<'a> Today<'a> {
    pub fn of(
        cx: &'a Context,
        pod: &'a PodInfo,
        eligible: &Eligible,
        neighbours: Neighbours,
    ) -> Budgeted<Self> {
        let mut obstacles = node_obstacles(cx, pod, eligible)?;
        obstacles.extend(pod_obstacles(cx, pod, eligible, neighbours)?);
        Ok(Self { pod, obstacles, load: Load::of(cx, pod, neighbours)? })
    }

    /// It stops at the first node with room, which is usually the first that it tries.
    pub fn has_node(&self, eligible: &Eligible) -> bool {
        self.first_node(eligible).is_some()
    }

    pub fn first_node(&self, eligible: &Eligible) -> Option<NodeId> {
        self.open_nodes(eligible).find(|node| self.load.has_room(*node, &self.pod.demand))
    }

    /// The nodes on which nothing is in the pod's way, unless they are full.
    pub fn open_nodes(&self, eligible: &Eligible) -> impl Iterator<Item = NodeId> {
        clear_of(&self.obstacles, &eligible.nodes)
            .into_nodes()
            .filter(|node| self.load.has_free_ports(*node))
    }

    /// Every obstacle, those that take a look at each of `nodes` included.
    pub fn all_obstacles(&self, nodes: &NodeSet) -> Obstacles<'a> {
        let mut obstacles = self.obstacles.clone();
        let mut left = clear_of(&obstacles, nodes).filtered(|node| self.load.has_free_ports(node));
        obstacles.push((Obstacle::HostPort, left.clone()));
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
