//! Free room and free host ports, which the scheduler and the kubelet both check.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::model::amounts::FreeRoom;
use crate::model::pod::Port;
use crate::schedule::prelude::*;

pub struct NodeResources<'a> {
    demand: &'a Amounts,
    ports: Vec<&'a Port>,
    /// The extended resources that are left to the devices on a node which lists none.
    from_devices: Vec<&'a str>,
    /// What is held for the pods that are nominated to each node.
    nominated: HashMap<NodeId, Amounts>,
}

impl<'a> NodeResources<'a> {
    pub fn new(pod: &'a PodInfo, from_devices: Vec<&'a str>) -> Self {
        let ports = pod.spec().host_ports().collect();
        Self { demand: &pod.demand, ports, from_devices, nominated: HashMap::default() }
    }

    pub fn hold_for(&mut self, nominated: &BoundPod) {
        self.nominated.entry(nominated.node).or_default().add(&nominated.shape.traits.demand, 1);
    }

    fn requested<'s>(&self, snapshot: &'s Snapshot, node: NodeId) -> Cow<'s, Amounts> {
        let mut requested = Cow::Borrowed(&snapshot.usage(node).requested);
        if let Some(held) = self.nominated.get(&node) {
            requested.to_mut().add(held, 1);
        }
        requested
    }

    pub fn check(&self, snapshot: &Snapshot, node: NodeId) -> Option<UnschedulableReason<'a>> {
        if let Some(port) = self.ports.iter().find(|port| snapshot.usage(node).has_taken(port)) {
            return Some(UnschedulableReason::HostPort(port.host_port));
        }
        let size = || snapshot.cluster.nodes().allocatable(node);
        let room = match self.nominated.contains_key(&node) {
            true => FreeRoom::of(size(), &self.requested(snapshot, node)),
            false => snapshot.free_room(node),
        };
        let lacks_uncommon = |&(name, wanted): &(&str, i64)| {
            let all = size().get(name).unwrap_or(0);
            let used = self.requested(snapshot, node).get(name).unwrap_or(0);
            (all > 0 || !self.from_devices.contains(&name))
                && wanted > all.saturating_sub(used).max(0)
        };
        let common = room.lacks(self.demand).next().map(|(name, wanted, _)| (name, wanted));
        let (resource, wanted) = common.or_else(|| self.demand.uncommon().find(lacks_uncommon))?;
        Some(UnschedulableReason::Insufficient(resource, wanted))
    }

    /// A quick first look, which rules out most nodes of a full cluster.
    pub fn may_fit(&self, snapshot: &Snapshot, node: NodeId) -> bool {
        snapshot.free_room(node).holds(self.demand)
    }

    /// How many such pods the node has room and ports for.
    pub fn copies(&self, snapshot: &Snapshot, node: NodeId) -> u64 {
        if !self.ports.is_empty() {
            return self.check(snapshot, node).is_none().into();
        }
        let size = snapshot.cluster.nodes().allocatable(node);
        self.demand.copies(size, &self.requested(snapshot, node))
    }

    pub fn weight(&self) -> usize {
        self.ports.len()
    }
}
