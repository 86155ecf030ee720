//! Resources as the scheduler counts them: integers, with the common ones at fixed places.

use super::prelude::*;
use super::resources::{EPHEMERAL_STORAGE, PODS, is_extended};

const COMMON: [&str; 4] = [CPU, MEMORY, EPHEMERAL_STORAGE, PODS];

/// No real amount comes near this, and a thousand of them still fit an `i64`.
pub const UNLIMITED: i64 = 1 << 53;

/// Millicores for cpu, whole units for the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Amounts {
    common: [i64; 4],
    other: Map<i64>,
}

/// What a node has left of the common resources. Small enough to look through every node's.
#[derive(Clone, Copy, Debug, Default)]
pub struct FreeRoom([i64; 4]);

impl FreeRoom {
    pub fn of(size: &Amounts, used: &Amounts) -> Self {
        Self(std::array::from_fn(|at| size.common[at].saturating_sub(used.common[at])))
    }

    pub fn holds(self, demand: &Amounts) -> bool {
        (0..4).all(|at| demand.common[at] <= self.0[at].max(0))
    }

    /// Each resource of which there is too little, with how much is wanted and how much is free.
    pub fn lacks(self, demand: &Amounts) -> impl Iterator<Item = (&'static str, i64, i64)> {
        let all = (0..4).map(move |at| (COMMON[at], demand.common[at], self.0[at]));
        all.filter(|(_, wanted, free)| *wanted > (*free).max(0))
    }
}

impl Amounts {
    pub const NONE: Self = Self { common: [0; 4], other: Map::new() };

    pub fn of(resources: &Resources) -> Self {
        let mut amounts = Self::default();
        for (name, quantity) in resources.iter() {
            amounts.set(name, Self::from_quantity(name, *quantity));
        }
        amounts
    }

    /// What a pod with these requests takes from a node, its pod slot included.
    pub fn demand(requests: &Resources) -> Self {
        let mut demand = Self::of(requests);
        demand.common[3] = 1;
        demand.other.retain(|_, amount| *amount > 0);
        demand
    }

    pub fn from_quantity(name: &str, quantity: Quantity) -> i64 {
        if name == CPU { quantity.millis() } else { quantity.units() }.clamp(0, UNLIMITED)
    }

    pub fn to_quantity(name: &str, amount: i64) -> Quantity {
        if name == CPU { Quantity::from_millis(amount) } else { Quantity::from_units(amount) }
    }

    /// `None` for an uncommon resource that is not listed.
    pub fn get(&self, name: &str) -> Option<i64> {
        match COMMON.iter().position(|common| *common == name) {
            Some(at) => Some(self.common[at]),
            None => self.other.get(name).copied(),
        }
    }

    pub fn set(&mut self, name: &str, amount: i64) {
        match COMMON.iter().position(|common| *common == name) {
            Some(at) => self.common[at] = amount,
            None => self.other.insert(name, amount),
        }
    }

    /// The resources with a positive amount.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        COMMON.into_iter().zip(self.common).chain(self.uncommon()).filter(|(_, amount)| *amount > 0)
    }

    /// The cpu and the memory.
    pub fn compute(&self) -> [i64; 2] {
        [self.common[0], self.common[1]]
    }

    /// The same as the scheduler scores them: a missing request counts as 100m or 200Mi.
    pub fn for_scoring(&self) -> [i64; 2] {
        let [cpu, memory] = self.compute();
        [if cpu > 0 { cpu } else { 100 }, if memory > 0 { memory } else { 200 << 20 }]
    }

    /// A kubelet skips the extended resources that its node does not list.
    pub fn known_to_kubelet(&self, allocatable: &Self) -> Self {
        let mut known = self.clone();
        known.retain_uncommon(|name, _| !is_extended(name) || allocatable.other.contains(name));
        known
    }

    /// The resources beyond cpu, memory, ephemeral storage and pods.
    pub fn uncommon(&self) -> impl Iterator<Item = (&str, i64)> {
        self.other.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// Whether any resource is listed beyond cpu, memory, ephemeral storage and pods.
    pub fn has_uncommon(&self) -> bool {
        !self.other.is_empty()
    }

    pub fn retain_uncommon(&mut self, mut keep: impl FnMut(&Text, i64) -> bool) {
        self.other.retain(|name, amount| keep(name, *amount));
    }

    /// Adds `other`, `times` over. It wraps, so that a negative `times` always undoes it.
    pub fn add(&mut self, other: &Self, times: i64) {
        for (own, added) in self.common.iter_mut().zip(other.common) {
            *own = own.wrapping_add(added.wrapping_mul(times));
        }
        for (name, added) in other.other.iter() {
            let own = self.other.or_insert(name, 0);
            *own = own.wrapping_add(added.wrapping_mul(times));
        }
        self.other.retain(|_, amount| *amount != 0);
    }

    /// Whether one pod with this demand fits a node of `size` that has `used` taken.
    pub fn fits(&self, size: &Self, used: &Self) -> bool {
        self.against(size, used).all(|(wanted, free)| wanted <= free)
    }

    /// How many pods with this demand fit a node of `size` that has `used` taken.
    pub fn copies(&self, size: &Self, used: &Self) -> u64 {
        let copies = self.against(size, used).map(|(wanted, free)| free.max(0) / wanted);
        copies.min().unwrap_or(UNLIMITED).unsigned_abs()
    }

    /// Each wanted amount with what is free of it.
    fn against<'a>(&'a self, size: &'a Self, used: &'a Self) -> impl Iterator<Item = (i64, i64)> {
        let common = (0..4).map(|at| (self.common[at], size.common[at], used.common[at]));
        let other = self.other.iter().map(|(name, wanted)| {
            let amount = |of: &Self| of.other.get(name).copied().unwrap_or(0);
            (*wanted, amount(size), amount(used))
        });
        let wanted = common.chain(other).filter(|(wanted, ..)| *wanted > 0);
        wanted.map(|(wanted, size, used)| (wanted, size.saturating_sub(used)))
    }
}
