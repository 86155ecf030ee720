//! A pod that names its node, or is bound by hand, meets only the kubelet's checks.

use super::eligibility::{binding_demand, taint_passes};
use super::{Budgeted, Context, PodInfo, matching};
use crate::cluster::{NodeId, NodeSet, Shape};
use crate::model::amounts::Amounts;
use crate::model::pod::{PodSpec, Port};
use crate::model::taint::{Effect, Taint, Toleration};
use crate::model::{Text, label_keys, resources};

/// Why a kubelet would always refuse a pod.
pub enum Refusal<'a> {
    Label { key: &'a Text, wanted: &'a Text, has: Option<&'a str> },
    NodeAffinity,
    Os { wanted: &'a Text, has: &'a str },
    Taint(&'a Taint),
    Size { resource: Text, wanted: i64, has: i64 },
}

/// Why it would refuse the pod at the moment.
#[derive(Clone, Copy)]
pub enum Delay {
    PassingTaint,
    Full,
    HostPort(i32),
}

/// The parts of a pod that a kubelet checks.
pub struct Assigned<'a> {
    /// For its nodeSelector, node affinity and OS.
    spec: &'a PodSpec,
    tolerations: &'a [Toleration],
    demand: &'a Amounts,
    ports: Vec<&'a Port>,
}

impl<'a> Assigned<'a> {
    pub fn of(pod: &'a PodInfo) -> Self {
        let spec = pod.spec();
        Self {
            spec,
            tolerations: &spec.tolerations,
            demand: &pod.demand,
            ports: spec.host_ports().collect(),
        }
    }

    /// `None` for a pod that has a node already, or is exempt.
    pub fn of_stored(pod: &'a Shape) -> Option<Self> {
        let spec = pod.traits.unbound.as_deref().filter(|spec| spec.unknown_rule().is_none())?;
        let ports = pod.traits.host_ports.iter().collect();
        Some(Self { spec, tolerations: &pod.tolerations, demand: &pod.traits.demand, ports })
    }

    /// The kubelet skips extended resources that its node does not list.
    fn demand_on(&self, cx: &Context, node: NodeId) -> Amounts {
        let mut demand = self.demand.clone();
        let listed = cx.cluster.nodes().allocatable(node);
        demand
            .retain_uncommon(|name, _| !resources::is_extended(name) || listed.get(name).is_some());
        demand
    }

    pub fn refusals(
        &self,
        cx: &Context<'a>,
        node: NodeId,
        starting: &NodeSet,
    ) -> Budgeted<Vec<Refusal<'a>>> {
        let nodes = cx.cluster.nodes();
        let mut reasons = Vec::new();
        for (key, wanted) in self.spec.node_selector.iter() {
            let has = nodes.label(node, key);
            reasons.extend((has != Some(wanted)).then_some(Refusal::Label { key, wanted, has }));
        }
        if let Some(required) = self.spec.required_nodes()
            && !matching::any_of(cx, &required.node_selector_terms)?.contains(node)
        {
            reasons.push(Refusal::NodeAffinity);
        }
        let os = &self.spec.os.name;
        if let Some(runs) =
            nodes.label(node, label_keys::OS).filter(|runs| !os.is_empty() && runs != os)
        {
            reasons.push(Refusal::Os { wanted: os, has: runs });
        }
        for taint in nodes.taints_of(node).iter().filter(|taint| taint.effect == Effect::NoExecute)
        {
            if !taint.is_tolerated_by(self.tolerations) && !taint_passes(cx, taint) {
                reasons.push(Refusal::Taint(taint));
            }
        }
        if let Some(size) = nodes.size(node) {
            let demand =
                binding_demand(cx, &self.demand_on(cx, node), size, starting.contains(node));
            for (name, wanted) in demand.iter() {
                let has = size.healed.get(name).unwrap_or(0);
                if wanted > has {
                    reasons.push(Refusal::Size { resource: name.into(), wanted, has });
                }
            }
        }
        Ok(reasons)
    }

    pub fn delay(&self, cx: &Context, node: NodeId) -> Option<Delay> {
        let nodes = cx.cluster.nodes();
        let mut evicting =
            nodes.taints_of(node).iter().filter(|taint| taint.effect == Effect::NoExecute);
        if evicting.any(|taint| !taint.is_tolerated_by(self.tolerations)) {
            Some(Delay::PassingTaint)
        } else if !self.demand_on(cx, node).fits(nodes.allocatable(node), nodes.used(node)) {
            Some(Delay::Full)
        } else {
            let is_taken =
                |port: &&&Port| nodes.taken_ports(node).iter().any(|t| t.clashes_with(port));
            self.ports.iter().find(is_taken).map(|port| Delay::HostPort(port.host_port))
        }
    }

    /// How many such pods the node could ever hold.
    pub fn most_on(&self, cx: &Context, node: NodeId, starting: &NodeSet) -> u64 {
        let Some(size) = cx.cluster.nodes().size(node).filter(|_| self.ports.is_empty()) else {
            return 1;
        };
        let demand = binding_demand(cx, &self.demand_on(cx, node), size, starting.contains(node));
        demand.copies(&size.healed, &Amounts::NONE)
    }

    /// The name of a node that would take the pod, if one is found quickly.
    pub fn better_node(&self, cx: &Context<'a>, starting: &NodeSet) -> Option<&'a Text> {
        let nodes = cx.cluster.nodes();
        let labels =
            self.spec.node_selector.iter().map(|(key, value)| matching::with_label(cx, key, value));
        let selected = labels.fold(nodes.all().clone(), |left, labelled| left & &labelled);
        let takes_it = |node: &NodeId| {
            self.delay(cx, *node).is_none()
                && self.refusals(cx, *node, starting).is_ok_and(|r| r.is_empty())
        };
        selected.iter().take(64).find(takes_it).map(|node| nodes.name(node))
    }
}
