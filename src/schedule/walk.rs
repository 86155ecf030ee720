//! The nodes as a workload's pods come and go, one at a time.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::HashMap;

use super::eligibility::Eligible;
use super::neighbours::Neighbours;
use super::replicas::bound::varies_by_replica;
use super::spread::{Counts, SpreadCounts};
use super::today::{self, Obstacle, Obstacles, Today};
use super::volumes::{Hindrance, PodVolumes};
use super::{Budgeted, Context, OwnPods, PodInfo, pod_affinity};
use crate::cluster::{DomainId, GroupId, NodeId, NodeSet};
use crate::model::Text;
use crate::model::affinity::PodAffinityTerm;
use crate::model::map::Labelled;

/// The scheduler's choices are tried out in up to this many walks, within this many turns in all.
const MOST_WALKS: usize = 24;
const MOST_TURNS: usize = 240;
/// Among this many nodes, the scheduler is unlikely to pick the one that a later pod needs.
pub const AMPLE_NODES: usize = 64;

/// One for each walk of so many turns.
pub fn seeds(turns: usize) -> Range<usize> {
    0..(MOST_TURNS / turns.max(1)).clamp(1, MOST_WALKS)
}

/// The same for the same input, so that an answer does not change when it is asked again.
pub fn scatter(seed: usize, what: impl Hash) -> usize {
    foldhash::quality::FixedState::default().hash_one((seed, what)) as usize
}

/// The domains of one key that hold some of the workload's pods.
#[derive(Clone, Default)]
struct Occupied {
    pods: HashMap<DomainId, i64>,
    nodes: NodeSet,
}

impl Occupied {
    fn count(&mut self, cx: &Context, key: &str, node: NodeId, step: i64) {
        let Some(topology) = cx.cluster.nodes().topology(key) else { return };
        let Some(domain) = topology.domain_of(node) else { return };
        let pods = self.pods.entry(domain).or_default();
        *pods += step;
        match *pods > 0 {
            true => topology.members(domain).add_to(&mut self.nodes),
            false => topology.members(domain).remove_from(&mut self.nodes),
        }
    }
}

/// The nodes as they are after some turns.
#[derive(Clone)]
pub struct Walk<'a, 's> {
    cx: &'a Context<'a>,
    pod: &'a PodInfo,
    neighbours: Neighbours<'s>,
    pub today: Today<'a>,
    /// What no turn changes.
    fixed: Obstacles<'a>,
    near_others: Option<NodeSet>,
    /// For each affinity term, if the replicas seek each other.
    near_own: Vec<Occupied>,
    repelled: Vec<(&'a Text, Occupied)>,
    spreads: Vec<(std::rc::Rc<SpreadCounts<'a>>, Counts)>,
    /// The nodes of the pods so far, with the volume that allows one on each.
    disk: Option<(&'a Text, NodeSet)>,
    /// Between pods that are alike and do not mind each other, no choice of nodes is luckier than another.
    pub replicas_differ: bool,
    /// Whether some pod had few nodes to choose from.
    pub was_narrow: bool,
}

impl<'a, 's> Walk<'a, 's> {
    /// The nodes without the `leaving` pods, except for the `olds` among them, which go later.
    pub fn start(
        cx: &'a Context,
        pod: &'a PodInfo,
        eligible: &Eligible,
        leaving: &'s OwnPods,
        olds: impl IntoIterator<Item = (GroupId, NodeId)>,
    ) -> Budgeted<Self> {
        let (neighbours, spec) = (Neighbours::AllBut(leaving), pod.spec());
        let today = Today::bare(cx, pod, PodVolumes::of(cx, pod)?, neighbours)?;
        let mut fixed = today::conditions(cx, pod, eligible)?;
        fixed.extend(today::repulsions(cx, pod, neighbours)?);
        let mut spreads = Vec::new();
        for spread in spec.hard_spreads().filter(|it| !varies_by_replica(&it.label_selector)) {
            let tally = SpreadCounts::of(cx, pod, eligible, spread)?;
            let counts = tally.counts(cx, neighbours, &tally.counted)?;
            spreads.push((tally.into(), counts));
        }
        let sought =
            if pod_affinity::may_be_first(cx, pod) { spec.required_affinity().len() } else { 0 };
        let disk = today.volumes.disks.iter().find(|(_, disk)| disk.clashes_with(disk));
        let mut walk = Self {
            cx,
            pod,
            neighbours,
            disk: disk.map(|(name, _)| (*name, NodeSet::default())),
            today,
            fixed,
            near_others: pod_affinity::satisfying(cx, pod, neighbours)?,
            near_own: vec![Occupied::default(); sought],
            repelled: Vec::new(),
            spreads,
            replicas_differ: spec.has_topology_rules(),
            was_narrow: false,
        };
        olds.into_iter().try_for_each(|old| walk.count_old(old, 1))?;
        Ok(walk)
    }

    /// A copy, for another try.
    pub fn fork(&self, turns: usize) -> Budgeted<Self> {
        let counts = self.spreads.iter().map(|(_, counts)| counts.weight());
        self.cx.spend_on_sets(8 + turns + counts.sum::<usize>())?;
        Ok(self.clone())
    }

    /// Puts one more pod on one of `nodes`, if any takes it. `chance` says on which.
    pub fn add(&mut self, nodes: &NodeSet, chance: usize) -> Budgeted<Option<NodeId>> {
        self.today.obstacles = self.obstacles()?;
        let node = self.choose(nodes, chance)?;
        node.map_or(Ok(()), |node| self.place(node))?;
        Ok(node)
    }

    /// The nodes that would take one more pod.
    pub fn feasible_nodes(
        &mut self,
        eligible: &Eligible,
    ) -> Budgeted<impl Iterator<Item = NodeId>> {
        self.today.obstacles = self.obstacles()?;
        self.cx.spend(4 * eligible.nodes.len())?;
        Ok(self.today.feasible_nodes(eligible))
    }

    pub fn delete(&mut self, old: (GroupId, NodeId)) -> Budgeted<()> {
        self.count_old(old, -1)
    }

    fn obstacles(&self) -> Budgeted<Obstacles<'a>> {
        let (cx, volumes, all) = (self.cx, &self.today.volumes, self.cx.cluster.nodes().all());
        let mut hindrances = volumes.by_topology(cx)?;
        hindrances.extend(volumes.by_users(cx, self.neighbours)?);
        hindrances.extend(
            self.disk.iter().map(|(name, hosts)| (Hindrance::DiskInUse(name), all.clone() - hosts)),
        );
        let mut obstacles: Obstacles =
            today::of_volumes(hindrances).chain(self.fixed.clone()).collect();

        let near_own =
            self.near_own.iter().map(|it| it.nodes.clone()).reduce(|near, it| near & &it);
        let mut near = self.near_others.clone();
        if let Some(own) = near_own.filter(|own| !own.is_empty()) {
            *near.get_or_insert_default() |= &own;
        }
        obstacles.extend(near.map(|near| (Obstacle::Affinity, near)));
        for (key, occupied) in &self.repelled {
            obstacles.push((
                Obstacle::Repelled { key, by_own_rule: true },
                all.clone() - &occupied.nodes,
            ));
        }
        for (tally, counts) in &self.spreads {
            cx.spend(counts.weight())?;
            obstacles.push((Obstacle::Skew(tally.spread), tally.passing_with(cx, counts)?));
        }
        cx.spend_on_sets(2 * obstacles.len())?;
        Ok(obstacles)
    }

    fn choose(&mut self, nodes: &NodeSet, offset: usize) -> Budgeted<Option<NodeId>> {
        let open = today::clear_of(&self.today.obstacles, nodes);
        let count = open.len();
        self.was_narrow |= count < AMPLE_NODES;
        let skipped = offset.checked_rem(count).unwrap_or(0);
        self.cx.spend(skipped / 8)?;
        for node in open.iter().skip(skipped).chain(open.iter().take(skipped)) {
            self.cx.spend(2)?;
            if self.today.takes(node) {
                return Ok(Some(node));
            }
        }
        Ok(None)
    }

    pub fn place(&mut self, node: NodeId) -> Budgeted<()> {
        let (pod, spec) = (self.pod, self.pod.spec());
        self.today.volumes.settle(self.cx, node)?;
        self.today.load.count(node, &pod.demand, spec.host_ports(), 1);
        self.count(node, pod.labels(), &[], 1)
    }

    fn count_old(&mut self, (group, node): (GroupId, NodeId), step: i64) -> Budgeted<()> {
        let shape = &*self.cx.cluster.pods().group(group).shape;
        self.replicas_differ |=
            shape.traits.demand != self.pod.demand || self.pod.spec().needs_particular_nodes();
        self.today.volumes.count_pod(group, node, step > 0);
        self.today.load.count(node, &shape.traits.demand, shape.traits.host_ports.iter(), step);
        self.count(node, &shape.labels, &shape.traits.anti_affinity, step)
    }

    /// Counts one of the workload's pods in or out of the rules between pods.
    fn count(
        &mut self,
        node: NodeId,
        labels: &impl Labelled,
        repels: &'a [PodAffinityTerm],
        step: i64,
    ) -> Budgeted<()> {
        let (cx, pod, namespace) = (self.cx, self.pod, self.pod.namespace());
        let own = pod.spec().required_anti_affinity();
        cx.spend_on_sets(4 + own.len() + repels.len() + self.near_own.len() + self.spreads.len())?;
        let own =
            own.iter().filter(|term| pod_affinity::selects(cx, term, namespace, namespace, labels));
        let theirs = repels.iter().filter(|term| pod_affinity::selects_itself(cx, pod, term));
        for PodAffinityTerm { topology_key: key, .. } in
            own.chain(theirs).filter(|term| !varies_by_replica(&term.label_selector))
        {
            let at =
                self.repelled.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
                    self.repelled.push((key, Occupied::default()));
                    self.repelled.len() - 1
                });
            self.repelled[at].1.count(cx, key, node, step);
        }
        let sought = pod.spec().required_affinity();
        if sought.iter().all(|term| term.selects(labels)) {
            for (term, near) in sought.iter().zip(&mut self.near_own) {
                near.count(cx, &term.topology_key, node, step);
            }
        }
        for (tally, counts) in &mut self.spreads {
            let counts_here = tally.counted.contains(node)
                && tally.spread.counted().is_some_and(|selector| selector.matches(labels));
            if let Some(domain) = tally.topology.domain_of(node).filter(|_| counts_here) {
                counts.add(domain, step);
            }
        }
        if let Some((_, hosts)) = &mut self.disk {
            if step > 0 { hosts.insert(node) } else { hosts.remove(node) }
        }
        Ok(())
    }
}
