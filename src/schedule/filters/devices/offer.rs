//! The devices that a node can use.

use itertools::Itertools;

use crate::cluster::Cluster;
use crate::kinds::device_taint_rule::DeviceTaintRule;
use crate::kinds::resource_slice::SliceSpec;
use crate::model::device::{Attribute, Device, DeviceId};
use crate::schedule::prelude::*;

#[derive(Clone, Copy)]
pub struct Offer<'a> {
    pub slice: &'a SliceSpec,
    pub device: &'a Device,
    /// Whether its pool lacks a slice or repeats a device, and so gives nothing.
    pub is_in_unusable_pool: bool,
}

/// Those of each pool's newest generation.
pub fn on_node<'a>(cx: &Context<'a>, node: NodeId) -> Budgeted<Vec<Offer<'a>>> {
    let (devices, nodes) = (cx.cluster.devices(), cx.cluster.nodes());
    let reaches = |name: &Text, selector: &Option<NodeSelector>| {
        (name.is_empty() || name == nodes.name(node))
            && selector.as_ref().is_none_or(|it| matching::selects_node(cx, it, node))
    };
    let mut offers = Vec::new();
    for slice in [nodes.name(node), ""].into_iter().flat_map(|name| devices.slices_on(name)) {
        let slice = &slice.spec;
        cx.spend(8)?;
        if !reaches(&slice.node_name, &slice.node_selector) {
            continue;
        }
        let pool = || devices.pool(slice).iter().map(|it| &it.spec);
        cx.spend(4 * pool().map(|it| 1 + it.devices.len()).sum::<usize>())?;
        if pool().any(|other| other.pool.generation > slice.pool.generation) {
            continue;
        }
        let current = || pool().filter(|other| other.pool.generation == slice.pool.generation);
        let count = current().count() as u64;
        let is_in_unusable_pool = count < slice.pool.resource_slice_count
            || (count > 1 && !current().flat_map(|it| &it.devices).map(|it| &it.name).all_unique());
        let reached = slice.devices.iter().filter(|it| reaches(&it.node_name, &it.node_selector));
        offers.extend(reached.map(|device| Offer { slice, device, is_in_unusable_pool }));
    }
    Ok(offers)
}

impl<'a> Offer<'a> {
    pub fn id(&self) -> DeviceId {
        let SliceSpec { driver, pool, .. } = self.slice;
        DeviceId {
            driver: driver.clone(),
            pool: pool.name.clone(),
            device: self.device.name.clone(),
        }
    }

    pub fn attribute(&self, full_name: &str) -> Option<&'a Attribute> {
        self.device.attribute(&self.slice.driver, full_name)
    }

    pub fn is_tolerated_by(&self, cluster: &Cluster, tolerations: &[Toleration]) -> bool {
        let rules = cluster.all::<DeviceTaintRule>("").filter(|rule| rule.selects(&self.id()));
        let mut taints = self.device.taints.iter().chain(rules.map(|rule| &rule.spec.taint));
        taints.all(|taint| !taint.blocks_scheduling() || taint.is_tolerated_by(tolerations))
    }

    /// `None` if every node can use it.
    pub fn nodes(&self) -> Option<NodeSelector> {
        let Self { slice, device, .. } = self;
        let Some(name) =
            [&slice.node_name, &device.node_name].into_iter().find(|it| !it.is_empty())
        else {
            return slice.node_selector.clone().or_else(|| device.node_selector.clone());
        };
        let match_fields = [Requirement::equals("metadata.name", name)].into_iter().collect();
        let term = NodeSelectorTerm { match_fields, ..NodeSelectorTerm::default() };
        Some(NodeSelector { node_selector_terms: [term].into_iter().collect() })
    }
}
