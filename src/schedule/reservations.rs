//! Which devices are taken, after some pods have come and gone.

use std::sync::Arc;

use foldhash::HashMap;

use super::prelude::*;
use crate::cluster::{Cluster, Holder, Reservation};
use crate::kinds::resource_claim::ResourceClaim;
use crate::model::device::{Allocation, DeviceId};

/// The difference from what the cluster's claims say.
#[derive(Default)]
pub struct Reservations {
    users: HashMap<DeviceId, i64>,
    by_holder: HashMap<Holder, Balance>,
}

#[derive(Default)]
struct Balance {
    gained: Vec<Arc<Allocation>>,
    /// How many of the reservations that the cluster has are over.
    lost: i64,
}

impl Reservations {
    pub(super) fn count(&mut self, Reservation { holder, allocation }: &Reservation, sign: i64) {
        for id in &allocation.devices {
            *self.users.entry(id.clone()).or_default() += sign;
        }
        let balance = self.by_holder.entry(holder.clone()).or_default();
        match balance.gained.iter().rposition(|it| it == allocation) {
            _ if sign > 0 => balance.gained.push(Arc::clone(allocation)),
            Some(at) => drop(balance.gained.remove(at)),
            None => balance.lost += 1,
        }
    }

    pub fn is_taken(&self, cluster: &Cluster, id: &DeviceId) -> bool {
        cluster.devices().users(id) + self.users.get(id).unwrap_or(&0) > 0
    }

    /// What a claim or a pod has at the moment.
    pub fn held_by(&self, cluster: &Cluster, holder: Holder) -> Option<Reservation> {
        let balance = self.by_holder.get(&holder);
        let lost = balance.map_or(0, |it| it.lost);
        let in_cluster = || match &holder {
            Holder::Object(key) if key.kind == Kind::ResourceClaim => {
                let claim = cluster.get::<ResourceClaim>(&key.namespace, &key.name)?;
                claim.allocation.clone().filter(|_| claim.users > lost)
            }
            Holder::Object(pod) if lost == 0 => {
                let all = cluster.devices().allocations_of(pod);
                let devices = all.iter().flat_map(|it| &it.devices).cloned().collect();
                (!all.is_empty()).then(|| Arc::new(Allocation { devices, nodes: None }))
            }
            _ => None,
        };
        let allocation = balance.and_then(|it| it.gained.last().cloned()).or_else(in_cluster)?;
        Some(Reservation { holder, allocation })
    }

    /// Those that end when `pod` is deleted.
    pub fn of_pod(&self, cluster: &Cluster, pod: &BoundPod) -> Vec<Reservation> {
        let (shape, traits) = (&pod.shape, &pod.shape.traits);
        let may_hold_some = !traits.resource_claims.is_empty() || traits.demand.has_uncommon();
        if !may_hold_some || cluster.count(Kind::ResourceSlice) == 0 {
            return Vec::new();
        }
        let of_object = |kind, name: &str| {
            self.held_by(cluster, Holder::Object(Key::new(kind, &shape.namespace, name)))
        };
        let simulated =
            Holder::Simulated(Arc::clone(shape), cluster.nodes().name(pod.node).clone());
        let own = self
            .held_by(cluster, simulated)
            .or_else(|| cluster.pods().names_of(pod).find_map(|name| of_object(Kind::Pod, &name)));
        let names = traits.resource_claims.iter().map(|it| &it.resource_claim_name);
        names.filter_map(|name| of_object(Kind::ResourceClaim, name)).chain(own).collect()
    }
}
