//! A node that can appear: what a pool promises, and what is known of an autoscaler's group.

use super::amounts::{Amounts, UNLIMITED};
use super::label_keys::{ARCH, INSTANCE_TYPE, OS, REGION, ZONE};
use super::prelude::*;
use super::value_set::ValueSet;

/// Among a pool's limits, the number of its nodes.
pub const NODES: &str = "nodes";

/// Labels that a node gets from its provider, whether or not its pool mentions them.
const OPEN_KEYS: [&str; 7] = [
    ZONE,
    REGION,
    ARCH,
    OS,
    INSTANCE_TYPE,
    "node.kubernetes.io/windows-build",
    "nvidia.com/gpu.present",
];
const OPEN_PREFIXES: [&str; 6] = [
    "karpenter.",
    "topology.",
    "eks.amazonaws.com/",
    "kubernetes.azure.com/",
    "cloud.google.com/",
    "k8s.io/cloud-provider-",
];

pub fn is_provider_key(key: &str) -> bool {
    OPEN_KEYS.contains(&label_keys::current(key))
        || (OPEN_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
            && !label_keys::is_misspelt_key(key))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    pub name: Text,
    /// What holds for its nodes' labels. A fixed label is a requirement with one value.
    pub requirements: Vec<Requirement>,
    /// The prefix of its own provider's labels.
    pub provider_prefix: Option<Text>,
    pub taints: Vec<Taint>,
    /// These pass by themselves, on live nodes too.
    pub startup_taints: Vec<Taint>,
    /// Upper bounds on a node's size. What is not listed is not bounded.
    pub largest: Resources,
    /// Whether `largest` lists every device that a node has.
    pub lists_all_devices: bool,
    pub max_nodes: Option<u64>,
    /// Karpenter's bounds on the capacity of all its nodes together.
    pub limits: Resources,
    /// The EC2NodeClass whose subnets decide its zones.
    pub node_class: Option<Text>,
    /// Why it cannot grow at the moment.
    pub held_by: Option<&'static str>,
}

/// A group that cluster-autoscaler grows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeGroup {
    /// Its name in the autoscaler's status.
    pub id: Text,
    /// What is known of it without seeing a node.
    pub pool: Pool,
    pub nodes: u64,
    /// Cordoned nodes count too.
    pub ready: u64,
}

impl Pool {
    /// The label that its nodes, and no others, have: a provider's for pools, or one with its name.
    pub fn own_label(&self) -> Option<(&Text, &Text)> {
        let fixed = self.requirements.iter().filter_map(|r| match r.values.as_slice() {
            [value] if r.operator == Operator::In => Some((&r.key, value)),
            _ => None,
        });
        let mut of_provider = fixed.clone().filter(|(key, _)| label_keys::POOLS.contains(&&***key));
        of_provider.next().or_else(|| fixed.clone().find(|(_, value)| **value == self.name))
    }

    /// The limit on a resource. No cpu or memory at all is how a pool is paused, which passes.
    pub fn lasting_limit(&self, name: &str) -> Option<Quantity> {
        let limit = self.limits.get(name).copied();
        limit.filter(|limit| limit.is_positive() || ![CPU, MEMORY].contains(&name))
    }

    /// Whether any node with this much of a resource would be above the pool's limit by itself.
    pub fn limit_forbids(&self, name: &str, wanted: i64) -> bool {
        self.lasting_limit(name).is_some_and(|limit| Amounts::from_quantity(name, limit) < wanted)
    }

    pub fn requirements_on(&self, key: &str) -> impl Iterator<Item = &Requirement> {
        let key = label_keys::current(key);
        self.requirements.iter().filter(move |r| label_keys::current(&r.key) == key)
    }

    /// The states that the label `key` can have on a node of this pool.
    pub fn values(&self, key: &str) -> ValueSet {
        let key = label_keys::current(key);
        let mut on_key = self.requirements_on(key).peekable();
        let is_open = || {
            is_provider_key(key)
                || self.provider_prefix.as_ref().is_some_and(|prefix| key.starts_with(&**prefix))
        };
        if on_key.peek().is_some() || is_open() {
            ValueSet::meeting(on_key)
        } else {
            ValueSet::ABSENT
        }
    }

    /// The most pods with this demand that one node could hold.
    pub fn pods_per_node(&self, demand: &Amounts) -> u64 {
        let copies = demand.iter().map(|(name, wanted)| self.copies(name, wanted));
        copies.min().unwrap_or(UNLIMITED.unsigned_abs())
    }

    /// How many times one node could supply this much of a resource.
    pub fn copies(&self, name: &str, wanted: i64) -> u64 {
        let copies = match self.largest.get(name) {
            _ if self.limit_forbids(name, wanted) => 0,
            Some(size) => Amounts::from_quantity(name, *size) / wanted,
            None if self.lists_all_devices && resources::is_extended(name) => 0,
            None => UNLIMITED,
        };
        copies.unsigned_abs()
    }
}
