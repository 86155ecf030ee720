//! The devices that drivers publish, and what a claim asks of them.

use super::device_selector::DeviceSelector;
use super::prelude::*;
use super::volume::Unread;

#[apply(api_object)]
pub struct Device {
    pub name: Text,
    pub attributes: Map<Attribute>,
    pub capacity: Map<Capacity>,
    pub taints: List<Taint>,
    /// These two are set only where the slice leaves the nodes to each device.
    pub node_name: Text,
    pub node_selector: Option<NodeSelector>,
    pub consumes_counters: List<Unread>,
    pub allow_multiple_allocations: bool,
    pub node_allocatable_resources: Option<Unread>,
}

/// With none of these it is a list, which podfit does not read.
#[apply(api_object)]
pub struct Attribute {
    pub int: Option<i64>,
    pub bool: Option<bool>,
    pub string: Option<Text>,
    pub version: Option<Text>,
}

#[apply(api_object)]
pub struct Capacity {
    pub value: Quantity,
}

#[apply(api_object)]
pub struct DeviceId {
    pub driver: Text,
    pub pool: Text,
    pub device: Text,
}

/// The devices that a claim has got.
#[derive(Debug, PartialEq, Eq)]
pub struct Allocation {
    pub devices: Vec<DeviceId>,
    /// `None` if every node can use them.
    pub nodes: Option<NodeSelector>,
}

/// An entry of a pod's `resourceClaims`. It has one of the two other names.
#[apply(api_object)]
pub struct PodResourceClaim {
    pub name: Text,
    pub resource_claim_name: Text,
    pub resource_claim_template_name: Text,
}

#[apply(api_object)]
pub struct ResourceClaimSpec {
    pub devices: DeviceClaim,
}

#[apply(api_object)]
pub struct DeviceClaim {
    pub requests: List<DeviceRequest>,
    pub constraints: List<DeviceConstraint>,
}

#[apply(api_object)]
pub struct DeviceRequest {
    pub name: Text,
    pub exactly: Option<ExactRequest>,
    pub first_available: List<ExactRequest>,
}

#[apply(api_object)]
pub struct ExactRequest {
    /// Only in `firstAvailable`.
    pub name: Text,
    pub device_class_name: Text,
    pub selectors: List<DeviceSelector>,
    pub allocation_mode: Text,
    pub count: u64,
    pub admin_access: bool,
    pub tolerations: List<Toleration>,
    pub capacity: Option<Unread>,
    pub derived_attributes: List<Unread>,
}

#[apply(api_object)]
pub struct DeviceConstraint {
    /// Empty for all of the claim's.
    pub requests: List<Text>,
    pub match_attribute: Text,
    pub distinct_attribute: Text,
}

/// `domain/name`, or a plain name in the driver's own domain.
pub fn qualified<'a>(name: &'a str, driver: &'a str) -> (&'a str, &'a str) {
    name.split_once('/').unwrap_or((driver, name))
}

impl Device {
    pub fn attribute(&self, driver: &str, full_name: &str) -> Option<&Attribute> {
        let in_own_domain = || full_name.strip_prefix(driver)?.strip_prefix('/');
        self.attributes.get(full_name).or_else(|| self.attributes.get(in_own_domain()?))
    }

    /// A feature of it that podfit does not model.
    pub fn unknown_feature(&self) -> Option<&'static str> {
        let has_list = self.attributes.iter().any(|(_, it)| *it == Attribute::default());
        let features = [
            (!self.consumes_counters.is_empty(), "partitionable devices"),
            (self.allow_multiple_allocations, "consumable capacity"),
            (self.node_allocatable_resources.is_some(), "devices that take a node's resources"),
            (has_list, "attributes that are lists"),
        ];
        features.into_iter().find_map(|(is_used, name)| is_used.then_some(name))
    }
}

impl DeviceRequest {
    pub fn alternatives(&self) -> impl Iterator<Item = &ExactRequest> {
        self.exactly.iter().chain(&self.first_available)
    }
}

impl ExactRequest {
    /// `None` for all that match.
    pub fn wanted(&self) -> Option<u64> {
        (self.allocation_mode != "All").then_some(self.count.max(1))
    }

    /// A feature of it that podfit does not model.
    pub fn unknown_feature(&self) -> Option<&'static str> {
        let features = [
            (self.capacity.is_some(), "consumable capacity"),
            (!self.derived_attributes.is_empty(), "derived attributes"),
            (!matches!(&*self.allocation_mode, "" | "All" | "ExactCount"), "that allocationMode"),
        ];
        features.into_iter().find_map(|(is_used, name)| is_used.then_some(name))
    }
}

impl DeviceConstraint {
    pub fn applies_to(&self, request: &str, alternative: &str) -> bool {
        let is_it = |name: &Text| match name.split_once('/') {
            Some(both) => both == (request, alternative),
            None => name == request,
        };
        self.requests.is_empty() || self.requests.iter().any(is_it)
    }
}
