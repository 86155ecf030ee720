//! The pods that a question takes to be on the nodes: today's, or only some of a workload's own.

use foldhash::HashMap;

use super::{Budgeted, Context, OwnPods, PodInfo};
use crate::cluster::{GroupId, NodeId, Placed};
use crate::model::amounts::Amounts;
use crate::model::pod::Port;

#[derive(Clone, Copy)]
pub enum Neighbours<'a> {
    AllBut(&'a OwnPods),
    Only(&'a OwnPods),
}

impl<'a> Neighbours<'a> {
    pub const ALL: Self = Self::AllBut(OwnPods::NONE);
    pub const NONE: Self = Self::Only(OwnPods::NONE);

    pub fn is_none(self) -> bool {
        matches!(self, Self::Only(own) if own.is_empty())
    }

    /// Where the pods of a group are, as far as they are among these neighbours.
    pub fn placed(self, cx: &Context<'a>, group: GroupId) -> &'a [Placed] {
        match self {
            Self::Only(own) => own.get(group).unwrap_or_default(),
            Self::AllBut(own) if own.get(group).is_some() => &[],
            Self::AllBut(_) => &cx.cluster.pods().group(group).placed,
        }
    }
}

/// What some neighbours take from each node, as it concerns one pod.
#[derive(Clone)]
pub struct Load<'a> {
    cx: &'a Context<'a>,
    ports: Vec<&'a Port>,
    includes_everyone: bool,
    /// Added to everyone's load, or to none: the amounts, and the number of clashing ports.
    adjustments: HashMap<NodeId, (Amounts, i64)>,
}

impl<'a> Load<'a> {
    pub fn of(cx: &'a Context, pod: &'a PodInfo, neighbours: Neighbours) -> Budgeted<Self> {
        let (own, sign) = match neighbours {
            Neighbours::AllBut(own) => (own, -1),
            Neighbours::Only(own) => (own, 1),
        };
        let ports = pod.spec().host_ports().collect();
        let mut load =
            Self { cx, ports, includes_everyone: sign < 0, adjustments: HashMap::default() };
        for (id, _) in own.groups() {
            let group = cx.cluster.pods().group(id);
            let placed = if sign < 0 { &group.placed } else { neighbours.placed(cx, id) };
            cx.spend(4 * placed.len())?;
            let traits = &group.shape.traits;
            for Placed { node, count, .. } in placed {
                load.count(*node, &traits.demand, &traits.host_ports, sign * i64::from(*count));
            }
        }
        Ok(load)
    }

    /// Puts `pods` more pods on a node, or takes them off.
    pub fn count<'p>(
        &mut self,
        node: NodeId,
        demand: &Amounts,
        ports: impl IntoIterator<Item = &'p Port>,
        pods: i64,
    ) {
        let clashes = self.clashes(ports);
        let (used, clashing) = self.adjustments.entry(node).or_default();
        used.add(demand, pods);
        *clashing += pods * clashes;
    }

    fn clashes<'p>(&self, taken: impl IntoIterator<Item = &'p Port>) -> i64 {
        let is_wanted = |taken: &&Port| self.ports.iter().any(|port| port.clashes_with(taken));
        taken.into_iter().filter(is_wanted).count() as i64
    }

    /// The nodes that hold one of the listed neighbours.
    pub fn adjusted_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.adjustments.keys().copied()
    }

    pub fn has_free_ports(&self, node: NodeId) -> bool {
        if self.ports.is_empty() {
            return true;
        }
        let taken =
            if self.includes_everyone { self.cx.cluster.nodes().taken_ports(node) } else { &[] };
        self.clashes(taken) + self.adjustments.get(&node).map_or(0, |(_, clashing)| *clashing) <= 0
    }

    /// Calls `read` with what is used on `node`.
    pub fn with_used<T>(&self, node: NodeId, read: impl FnOnce(&Amounts) -> T) -> T {
        let everyone = self.includes_everyone.then(|| self.cx.cluster.nodes().used(node));
        match (everyone, self.adjustments.get(&node)) {
            (Some(everyone), Some((adjustment, _))) => {
                let mut used = everyone.clone();
                used.add(adjustment, 1);
                read(&used)
            }
            (Some(used), None) | (None, Some((used, _))) => read(used),
            (None, None) => read(&Amounts::NONE),
        }
    }

    pub fn has_room(&self, node: NodeId, demand: &Amounts) -> bool {
        self.with_used(node, |used| demand.fits(self.cx.cluster.nodes().allocatable(node), used))
    }
}
