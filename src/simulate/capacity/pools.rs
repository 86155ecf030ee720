//! The free room of each pool, and how many of its nodes could go.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::cluster::{NodeId, NodeSet, Usage};
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::label_keys::CONTROL_PLANE;
use crate::model::resources::PODS;
use crate::schedule::transient::taint_passes;
use crate::simulate::maintenance::Maintenance;

/// The nodes are tried from the emptiest up, so after this many that must stay, the rest do too.
const MAX_REFUSALS: usize = 10;

pub struct PoolRoom {
    pub name: Text,
    pub nodes: usize,
    /// Those that are cordoned or unwell. They count for none of the figures below.
    pub closed: usize,
    pub usage: Usage,
    /// The cpu and memory that are free on the node with most cpu, and on that with most memory.
    pub largest_pods: Vec<[i64; 2]>,
    /// These could all be drained and deleted, with the other pools as they are.
    pub removable: Vec<Text>,
}

impl Maintenance<'_> {
    pub(super) fn pool_rooms(&mut self, played: &dyn Fn()) -> Vec<PoolRoom> {
        self.rehearsal.load = self.rehearsal.view.count(crate::kinds::Kind::Pod) as u64;
        let pools = self.pools.clone().into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
        pools.map(|(name, members)| self.pool_room(name, &members, played)).collect()
    }

    fn pool_room(&mut self, name: Text, members: &NodeSet, played: &dyn Fn()) -> PoolRoom {
        let (cx, nodes) = (self.rehearsal.context(), self.rehearsal.view.nodes());
        let is_well = |node| !nodes.taints_of(node).iter().any(|taint| taint_passes(&cx, taint));
        let open = members.filtered(is_well) - nodes.cordoned();
        let free = |node: NodeId| {
            let mut free = nodes.allocatable(node).clone();
            free.add(nodes.used(node), -1);
            free
        };
        let has_a_slot = |free: &Amounts| free.get(PODS) > Some(0);
        let gaps =
            open.iter().map(free).filter(has_a_slot).map(|free| free.compute().map(|it| it.max(0)));
        let gaps = gaps.collect_vec();
        let largest = [gaps.iter().max(), gaps.iter().max_by_key(|[cpu, memory]| (memory, cpu))];
        let largest_pods = largest.into_iter().flatten().dedup().copied().collect();

        let workers = open.clone() - &nodes.with_key(CONTROL_PLANE);
        let by_room =
            workers.iter().sorted_by_key(|it| (Reverse(free(*it).compute()), nodes.name(*it)));
        let emptiest_first = by_room.map(|node| nodes.name(node).clone()).collect_vec();
        let (usage, closed) = (nodes.total_usage(&open), members.len() - open.len());
        drop(cx);
        let removable = self.removable(emptiest_first, played);
        PoolRoom { name, nodes: members.len(), closed, usage, largest_pods, removable }
    }

    /// Takes away one node after the other, and keeps each change that costs no pod its place.
    fn removable(&mut self, nodes: Vec<Text>, played: &dyn Fn()) -> Vec<Text> {
        let (start, mut removed, mut refusals) = (self.rehearsal.mark(), Vec::new(), 0);
        for node in nodes {
            let mark = self.rehearsal.mark();
            if self.remove(&node) {
                removed.push(node);
            } else {
                self.rehearsal.revert(mark);
                refusals += 1;
            }
            played();
            if refusals == MAX_REFUSALS {
                break;
            }
        }
        self.rehearsal.revert(start);
        removed
    }

    fn remove(&mut self, node: &Text) -> bool {
        let pods = self.rehearsal.movable_on(node);
        if !pods.iter().all(|pod| self.rehearsal.is_made_again(pod)) {
            return false;
        }
        self.edit_node(node, |node| node.cordon());
        let rehearsal = &mut self.rehearsal;
        rehearsal.displaced.extend(pods.into_iter().map(|pod| pod.evicted()));
        rehearsal.settle();
        if rehearsal.hangs() {
            return false;
        }
        rehearsal.delete_node(node);
        rehearsal.settle();
        rehearsal.displaced.is_empty() && rehearsal.tally.preempted.is_empty()
    }
}
