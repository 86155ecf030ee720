//! Whether the scheduler would bind the pod at this moment.

use std::fmt;

use super::eligibility::Eligible;
use super::neighbours::{Load, Neighbours};
use super::spread::Tally;
use super::{matching, pod_affinity, refusal};
use crate::checks::{Budgeted, Check, Context, Finding, PodInfo};
use crate::cluster::{NodeId, NodeSet};
use crate::kinds::persistent_volume::PersistentVolume;
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::kinds::{Kind, Kinds};
use crate::model::Text;
use crate::model::affinity::Spread;
use crate::model::amounts::Amounts;
use crate::model::prose::{Few, counted};
use crate::model::resources::PODS;
use crate::model::taint::Taint;

/// Something in a pod's way that can pass.
#[derive(Clone, Copy)]
pub enum Obstacle<'a> {
    Cordon,
    Taint(&'a Taint),
    MissingClaim(&'a Text),
    Volume(&'a Text),
    NotNear,
    Repelled { key: &'a Text, by_own_rule: bool },
    Skew(&'a Spread),
    HostPort,
    Full(&'a str, i64),
}

/// Each obstacle with the nodes that are clear of it.
pub type Obstacles<'a> = Vec<(Obstacle<'a>, NodeSet)>;

impl Obstacle<'_> {
    fn is_other_pods(self) -> bool {
        matches!(self, Self::NotNear | Self::Repelled { .. } | Self::Skew(_))
    }
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Cordon => f.write_str("a cordon"),
            Self::Taint(taint) => write!(f, "the passing taint {taint}"),
            Self::MissingClaim(claim) => write!(f, "the missing claim {claim}"),
            Self::Volume(claim) => write!(f, "the node or zone of the volume of claim {claim}"),
            Self::NotNear => f.write_str("podAffinity (no matching pod nearby)"),
            Self::Repelled { key, by_own_rule: true } => write!(f, "podAntiAffinity on {key}"),
            Self::Repelled { key, .. } => write!(f, "other pods' podAntiAffinity on {key}"),
            Self::Skew(spread) => {
                write!(
                    f,
                    "topologySpreadConstraints on {} (maxSkew {})",
                    spread.topology_key,
                    spread.skew()
                )
            }
            Self::HostPort => f.write_str("a taken hostPort"),
            Self::Full(PODS, _) => f.write_str("a lack of pod slots"),
            Self::Full(name, wanted) => {
                write!(f, "a lack of free {name}={}", Amounts::to_quantity(name, wanted))
            }
        }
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
        for terms in
            cx.cluster.get::<PersistentVolume>("", &claim.spec.volume_name).into_iter().flatten()
        {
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
    obstacles
        .extend(pod_affinity::near(cx, pod, neighbours)?.map(|near| (Obstacle::NotNear, near)));
    for repulsion in pod_affinity::repulsions(cx, pod, neighbours)? {
        let obstacle = Obstacle::Repelled { key: repulsion.key, by_own_rule: repulsion.is_own };
        obstacles.push((obstacle, cx.cluster.nodes().all().clone() - &repulsion.blocked(cx)));
    }
    for spread in pod.spec().hard_spreads() {
        obstacles.push((
            Obstacle::Skew(spread),
            Tally::of(cx, pod, eligible, spread)?.passing(cx, neighbours)?,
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

    /// `of 4 suitable nodes, a cordon rules out 1; a taken hostPort rules out 3`
    pub fn describe(&self, nodes: &NodeSet) -> String {
        let mut left = nodes.clone();
        let mut steps = Vec::new();
        for (obstacle, clear) in self.all_obstacles(nodes) {
            let before = left.len();
            left &= &clear;
            if left.len() < before {
                steps.push(format!("{obstacle} rules out {}", before - left.len()));
            }
        }
        format!("of {}, {}", counted(nodes.len(), "suitable node"), steps.join("; "))
    }
}

/// The finding for a pod that could run, but not at the moment.
pub fn check<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: Eligible<'a>,
    neighbours: Neighbours,
) -> Budgeted<Option<Finding<'a>>> {
    if eligible.nodes.is_empty() {
        return Ok(Some(Finding::waits(Check::Placement, move || {
            let why = refusal::funnel(cx, pod, &eligible).map(|why| format!(" ({why})"));
            format!(
                "waits for a new node: no current one suits it{}.{}",
                why.unwrap_or_default(),
                pools(&eligible)
            )
        })));
    }
    let mut today = Today::of(cx, pod, &eligible, neighbours)?;
    if today.has_node(&eligible) {
        return Ok(None);
    }

    let by_pods: Obstacles =
        today.obstacles.iter().filter(|(o, _)| o.is_other_pods()).cloned().collect();
    let is_blocked_by_pods =
        !eligible.may_grow(cx) && clear_of(&by_pods, &eligible.nodes).is_empty();
    if is_blocked_by_pods {
        // They alone are enough, and a cordon listed first would hide them.
        today.obstacles = by_pods;
    }
    let check = if is_blocked_by_pods { Check::BlockedByPods } else { Check::Placement };
    let finding = Finding::waits(check, move || {
        let fix = if is_blocked_by_pods {
            " Wait for those pods to change, or relax the rule."
        } else {
            ""
        };
        format!(
            "cannot be scheduled yet: {}.{fix}{}",
            today.describe(&eligible.nodes),
            pools(&eligible)
        )
    });
    Ok(Some(finding.on_known_nodes().resting_on(Kinds::of(&[Kind::Pod, Kind::Namespace]))))
}

/// A sentence on the pools that could help, with its leading space, or nothing.
pub fn pools(eligible: &Eligible) -> String {
    let pools = || eligible.pools.iter().map(|fit| fit.pool);
    let free = Few::of(pools().filter(|pool| pool.held_by.is_none()).map(|pool| &pool.name));
    match pools().find_map(|pool| Some((&pool.name, pool.held_by?))) {
        _ if !free.is_empty() => format!(" Node pool {} can add a node.", free.joined_by(" or ")),
        Some((name, held_by)) => format!(" Node pool {name} could add a node, but {held_by}."),
        None => String::new(),
    }
}
