//! The scheduler's DynamicResources plugin.

mod allocator;
pub mod claims;
pub mod offer;

use std::sync::Arc;

use self::allocator::Allocator;
pub use self::allocator::MAX_DEVICES_PER_CLAIM;
use self::claims::{ClaimSource, Unresolved, WantedClaim};
use self::offer::Offer;
use crate::cluster::{Holder, Reservation, Shape};
use crate::model::device::Allocation;
use crate::schedule::prelude::*;

pub struct Devices<'a> {
    cx: &'a Context<'a>,
    namespace: &'a Text,
    claims: Result<Vec<WantedClaim<'a>>, Unresolved<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeviceConflict<'a> {
    Unresolved,
    /// This shared claim has devices that the node cannot use.
    AllocatedElsewhere(&'a Text),
    /// `claim` is `None` for several. `some_are_taken` is whether other pods have devices there.
    Lacking {
        claim: Option<ClaimSource<'a>>,
        some_are_taken: bool,
    },
}

/// The devices that each claim gets.
type Solution<'a> = Vec<(ClaimSource<'a>, Arc<Allocation>)>;

impl<'a> Devices<'a> {
    pub fn new(cx: &'a Context, pod: &'a PodInfo) -> Self {
        let claims = match claims::of_pod(cx, pod) {
            Err(Unresolved::Unseen) => Ok(Vec::new()),
            known => known,
        };
        Self { cx, namespace: pod.namespace(), claims }
    }

    /// For a pod that goes around the scheduler.
    pub fn none(cx: &'a Context, pod: &'a PodInfo) -> Self {
        Self { cx, namespace: pod.namespace(), claims: Ok(Vec::new()) }
    }

    pub fn is_empty(&self) -> bool {
        self.claims.as_ref().is_ok_and(Vec::is_empty)
    }

    /// The extended resources that devices supply on a node which lists none.
    pub fn supplied_resources(&self) -> Vec<&'a str> {
        let supplied = self.claims.iter().flatten().filter_map(|claim| match claim.source {
            ClaimSource::ExtendedResource(name) => Some(name),
            _ => None,
        });
        supplied.collect()
    }

    pub fn check(&self, snapshot: &Snapshot, node: NodeId) -> Option<DeviceConflict<'a>> {
        if self.is_empty() { None } else { self.solve(snapshot, node).err() }
    }

    /// What a pod takes when it gets `node`.
    pub fn reserve(&self, snapshot: &Snapshot, pod: &Arc<Shape>, node: NodeId) -> Vec<Reservation> {
        let (mut reservations, mut own) = (Vec::new(), Vec::new());
        for (source, allocation) in self.solve(snapshot, node).unwrap_or_default() {
            match source {
                ClaimSource::Shared(name) => {
                    reservations.push(Reservation { holder: self.holder(name), allocation });
                }
                _ => own.extend_from_slice(&allocation.devices),
            }
        }
        if !own.is_empty() {
            let name = snapshot.cluster.nodes().name(node).clone();
            let allocation = Arc::new(Allocation { devices: own, nodes: None });
            reservations
                .push(Reservation { holder: Holder::Simulated(pod.clone(), name), allocation });
        }
        reservations
    }

    fn holder(&self, claim: &str) -> Holder {
        Holder::Object(Key::new(Kind::ResourceClaim, self.namespace, claim))
    }

    fn solve(&self, snapshot: &Snapshot, node: NodeId) -> Result<Solution<'a>, DeviceConflict<'a>> {
        let (cluster, mut solution, mut open) = (snapshot.cluster, Solution::new(), Vec::new());
        for claim in self.claims.as_ref().map_err(|_| DeviceConflict::Unresolved)? {
            match claim.source {
                ClaimSource::ExtendedResource(name)
                    if cluster.nodes().allocatable(node).get(name) > Some(0) => {}
                ClaimSource::Shared(name)
                    if let Some(held) = snapshot.devices.held_by(cluster, self.holder(name)) =>
                {
                    let nodes = held.allocation.nodes.as_ref();
                    if !nodes.is_none_or(|it| matching::selects_node(self.cx, it, node)) {
                        return Err(DeviceConflict::AllocatedElsewhere(name));
                    }
                    solution.push((claim.source, held.allocation));
                }
                _ => open.push(claim),
            }
        }
        if open.is_empty() {
            return Ok(solution);
        }
        // A budget that runs out here ends the whole forecast, at its next step.
        let offers = offer::on_node(self.cx, node).unwrap_or_default();
        let is_taken = |it: &Offer| {
            !it.device.allow_multiple_allocations && snapshot.devices.is_taken(cluster, &it.id())
        };
        let taken: Vec<bool> = offers.iter().map(is_taken).collect();
        let picks = Allocator::run(self.cx, &open, &offers, &taken).unwrap_or_default();
        let picks = picks.ok_or_else(|| DeviceConflict::Lacking {
            claim: open.first().filter(|_| open.len() == 1).map(|only| only.source),
            some_are_taken: taken.contains(&true),
        })?;
        for (at, claim) in open.iter().enumerate() {
            let own = picks.iter().filter(|pick| pick.claim == at);
            let exclusive = own.clone().filter(|pick| !pick.alternative.asked.admin_access);
            let devices = exclusive.map(|pick| offers[pick.offer].id()).collect();
            // The node's own slices come first among the offers, and reach least far.
            let mut reaches: Vec<usize> = own.map(|pick| pick.offer).collect();
            reaches.sort_unstable();
            let nodes = reaches.into_iter().find_map(|at| offers[at].nodes());
            solution.push((claim.source, Arc::new(Allocation { devices, nodes })));
        }
        Ok(solution)
    }
}
