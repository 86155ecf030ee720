//! The cluster after some moves. Only what they touch is kept, and the rest is read from the index.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::disruption::BudgetStatus;
use super::prelude::*;
use super::reservations::Reservations;
use crate::cluster::{BoundClaim, Cluster, Move, NodeUsage, Shape};
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::kinds::resource_quota::{self, Charge, Consumer, ResourceQuota};
use crate::model::amounts::FreeRoom;

pub struct Snapshot<'a> {
    pub cluster: &'a Cluster,
    log: Vec<Move>,
    nodes: HashMap<NodeId, ChangedNode>,
    /// The keys of `nodes`, which answer faster for the many that are not among them.
    changed: NodeSet,
    /// By namespace and name.
    claims: HashMap<(Text, Text), BoundClaim>,
    taken_volumes: HashSet<Text>,
    pub devices: Reservations,
    /// What is used beyond a quota's status, by namespace, quota and resource.
    quota_used: HashMap<[Text; 3], Quantity>,
    /// By namespace and name, the budgets whose status has been asked for. Only these are kept up to date.
    budgets: RefCell<HashMap<[&'a Text; 2], BudgetStatus>>,
    /// By the shape's address, since a preemption moves the same pods many times.
    covered: RefCell<HashMap<*const Shape, Covered<'a>>>,
}

struct Covered<'a> {
    /// It keeps the address from being used again.
    _shape: Arc<Shape>,
    by: Rc<[&'a PodDisruptionBudget]>,
}

struct ChangedNode {
    usage: NodeUsage,
    free_room: FreeRoom,
    added: Vec<BoundPod>,
    removed: Vec<BoundPod>,
}

/// Changes.
impl<'a> Snapshot<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let mut snapshot = Self {
            cluster,
            log: Vec::new(),
            nodes: HashMap::default(),
            changed: NodeSet::default(),
            claims: HashMap::default(),
            taken_volumes: HashSet::default(),
            devices: Reservations::default(),
            quota_used: HashMap::default(),
            budgets: RefCell::default(),
            covered: RefCell::default(),
        };
        cluster.moves_of_claims().for_each(|earlier| snapshot.apply(earlier, 1));
        snapshot
    }

    pub fn push(&mut self, next: Move) {
        self.apply(&next, 1);
        self.log.push(next);
    }

    /// Takes back all moves but the first `kept`, and returns them in their order.
    pub fn truncate(&mut self, kept: usize) -> Vec<Move> {
        let undone = self.log.split_off(kept);
        undone.iter().rev().for_each(|undone| self.apply(undone, -1));
        undone
    }

    fn apply(&mut self, next: &Move, direction: i64) {
        match next {
            Move::Pod(pod, sign) => self.move_pod(pod, sign * direction),
            Move::Quota(pod, sign) => {
                for Charge { quota, resource, asked, .. } in self.charges(pod) {
                    let line = [pod.namespace.clone(), quota, resource];
                    let used = self.quota_used.entry(line).or_default();
                    *used = if sign * direction > 0 { *used + asked } else { *used - asked };
                }
            }
            Move::Claim(claim) => self.bind_claim(claim, direction),
            Move::Devices(reservation, sign) => self.devices.count(reservation, sign * direction),
        }
    }

    fn bind_claim(&mut self, claim: &BoundClaim, direction: i64) {
        let key = claim.name.clone().map(|name| (claim.namespace.clone(), name));
        if direction > 0 {
            self.claims.extend(key.map(|key| (key, claim.clone())));
            self.taken_volumes.extend(claim.volume.clone());
        } else {
            key.map(|key| self.claims.remove(&key));
            claim.volume.as_ref().map(|volume| self.taken_volumes.remove(volume));
        }
    }

    fn move_pod(&mut self, pod: &BoundPod, sign: i64) {
        if !self.budgets.get_mut().is_empty() {
            for &budget in &*self.budgets_covering(&pod.shape) {
                let known = self.budgets.get_mut().entry(budget.key());
                known.and_modify(|status| status.update(budget, pod, sign));
            }
        }
        let node = self.nodes.entry(pod.node).or_insert_with(|| ChangedNode {
            usage: self.cluster.nodes().usage(pod.node).clone(),
            free_room: FreeRoom::default(),
            added: Vec::new(),
            removed: Vec::new(),
        });
        self.changed.insert(pod.node);
        node.usage.update(&pod.shape, sign);
        node.free_room =
            FreeRoom::of(self.cluster.nodes().allocatable(pod.node), &node.usage.requested);
        let (same_way, other_way) = match sign > 0 {
            true => (&mut node.added, &mut node.removed),
            false => (&mut node.removed, &mut node.added),
        };
        match other_way.iter().rposition(|other| other == pod) {
            Some(at) => drop(other_way.remove(at)),
            None => same_way.push(pod.clone()),
        }
    }
}

/// Queries.
impl<'a> Snapshot<'a> {
    pub fn log(&self) -> &[Move] {
        &self.log
    }

    /// The pods that came or left from this place in the log on, each with its sign.
    pub fn pod_moves(&self, from: usize) -> impl Iterator<Item = (&BoundPod, i64)> {
        self.log.iter().skip(from).filter_map(|next| match next {
            Move::Pod(pod, sign) => Some((pod, *sign)),
            Move::Quota(..) | Move::Claim(_) | Move::Devices(..) => None,
        })
    }

    pub fn usage(&self, node: NodeId) -> &NodeUsage {
        self.nodes.get(&node).map_or_else(|| self.cluster.nodes().usage(node), |it| &it.usage)
    }

    pub fn free_room(&self, node: NodeId) -> FreeRoom {
        let changed = self.changed.contains(node).then(|| self.nodes.get(&node)).flatten();
        changed.map_or_else(|| self.cluster.nodes().free_room(node), |it| it.free_room)
    }

    pub fn pods_on(&self, node: NodeId) -> Vec<BoundPod> {
        let mut pods: Vec<BoundPod> = self.cluster.pods().on_node(node).collect();
        if let Some(ChangedNode { added, removed, .. }) = self.nodes.get(&node) {
            for gone in removed {
                pods.iter().position(|pod| pod == gone).map(|at| pods.swap_remove(at));
            }
            pods.extend_from_slice(added);
        }
        pods
    }

    pub fn bound_claim(&self, namespace: &Text, name: &Text) -> Option<&BoundClaim> {
        self.claims.get(&(namespace.clone(), name.clone()))
    }

    /// How many pods on nodes mount the claim.
    pub fn users_of_claim(&self, namespace: &str, name: &str) -> i64 {
        let groups = self.cluster.pods().using_claim(namespace, name).into_iter();
        let placed = groups.flat_map(|id| &self.cluster.pods().group(id).placed);
        let registered = placed.filter(|it| self.cluster.nodes().all().contains(it.node));
        let moved = self.pod_moves(0).filter(|(pod, _)| pod.shape.uses_claim(namespace, name));
        registered.map(|it| i64::from(it.count)).chain(moved.map(|(_, sign)| sign)).sum()
    }

    pub fn is_volume_taken(&self, name: &str) -> bool {
        self.taken_volumes.contains(name)
    }

    /// The PodDisruptionBudgets that cover `pod`, each with its status.
    pub fn budgets_of(
        &self,
        cx: &Context,
        pod: &Arc<Shape>,
    ) -> Budgeted<Vec<(&'a PodDisruptionBudget, BudgetStatus)>> {
        let (mut known, mut covering) = (self.budgets.borrow_mut(), Vec::new());
        for &budget in &*self.budgets_covering(pod) {
            cx.spend(20)?;
            let status = match known.entry(budget.key()) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    let mut status = BudgetStatus::of(cx, &pod.namespace, budget)?;
                    cx.spend(self.log.len())?;
                    let moves =
                        self.pod_moves(0).filter(|(it, _)| it.shape.namespace == pod.namespace);
                    moves.for_each(|(moved, sign)| status.update(budget, moved, sign));
                    *entry.insert(status)
                }
            };
            covering.push((budget, status));
        }
        Ok(covering)
    }

    fn budgets_covering(&self, pod: &Arc<Shape>) -> Rc<[&'a PodDisruptionBudget]> {
        let find =
            || Covered { _shape: Arc::clone(pod), by: self.cluster.budgets_covering(pod).into() };
        Rc::clone(&self.covered.borrow_mut().entry(Arc::as_ptr(pod)).or_insert_with(find).by)
    }

    /// What one more such pod would add to each quota line.
    pub fn charges(&self, pod: &Shape) -> Vec<Charge> {
        let quotas: Vec<_> = self.cluster.all::<ResourceQuota>(&pod.namespace).collect();
        let consumer = Consumer::Pod(&pod.traits.footprint);
        let mut charges = resource_quota::charges(&quotas, consumer, None);
        for charge in &mut charges {
            let line = [&pod.namespace, &charge.quota, &charge.resource].map(Text::clone);
            charge.used += self.quota_used.get(&line).copied().unwrap_or_default();
        }
        charges
    }
}
