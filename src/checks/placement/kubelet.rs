//! A pod that names its node, or is bound by hand, meets only the kubelet's checks.

use super::eligibility::{binding_demand, starting_nodes, taint_passes};
use super::{SHORTFALL, matching};
use crate::checks::{Budgeted, Check, Context, Finding, PodInfo};
use crate::cluster::{NodeId, NodeSet, Shape};
use crate::kinds::Kind;
use crate::model::amounts::Amounts;
use crate::model::pod::{PodSpec, Port};
use crate::model::prose::counted;
use crate::model::taint::{Effect, Toleration};
use crate::model::{Text, label_keys, resources};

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

    /// Why the kubelet would always refuse the pod.
    fn refusals(&self, cx: &Context, node: NodeId, starting: &NodeSet) -> Budgeted<Vec<String>> {
        let nodes = cx.cluster.nodes();
        let mut reasons = Vec::new();
        for (key, value) in self.spec.node_selector.iter() {
            match nodes.label(node, key) {
                Some(has) if has == value => {}
                Some(has) => reasons
                    .push(format!("nodeSelector {key}={value} does not match its {key}={has}")),
                None => {
                    reasons.push(format!("nodeSelector {key}={value} names a label that it lacks"))
                }
            }
        }
        if let Some(required) = self.spec.required_nodes()
            && !matching::any_of(cx, &required.node_selector_terms)?.contains(node)
        {
            reasons.push("it does not match the required nodeAffinity".into());
        }
        let os = &self.spec.os.name;
        if let Some(runs) =
            nodes.label(node, label_keys::OS).filter(|runs| !os.is_empty() && runs != os)
        {
            reasons.push(format!("it runs {runs}, not os.name {os}"));
        }
        for taint in nodes.taints_of(node).iter().filter(|taint| taint.effect == Effect::NoExecute)
        {
            if !taint.is_tolerated_by(self.tolerations) && !taint_passes(cx, taint) {
                reasons.push(format!("its taint {taint} is not tolerated"));
            }
        }
        if let Some(size) = nodes.size(node) {
            let demand =
                binding_demand(cx, &self.demand_on(cx, node), size, starting.contains(node));
            for (name, wanted) in demand.iter() {
                let has = size.healed.get(name).unwrap_or(0);
                if wanted > has {
                    let [wanted, has] =
                        [wanted, has].map(|amount| Amounts::to_quantity(name, amount));
                    reasons.push(format!("the request {name}={wanted} is above its {has}"));
                }
            }
        }
        Ok(reasons)
    }

    /// Why the kubelet would refuse the pod at the moment.
    fn obstacle(&self, cx: &Context, node: NodeId) -> Option<&'static str> {
        let nodes = cx.cluster.nodes();
        let mut evicting =
            nodes.taints_of(node).iter().filter(|taint| taint.effect == Effect::NoExecute);
        if evicting.any(|taint| !taint.is_tolerated_by(self.tolerations)) {
            Some("has a passing NoExecute taint")
        } else if !self.demand_on(cx, node).fits(nodes.allocatable(node), nodes.used(node)) {
            Some("is full")
        } else {
            let is_taken =
                |port: &&Port| nodes.taken_ports(node).iter().any(|t| t.clashes_with(port));
            self.ports.iter().any(is_taken).then_some("has that hostPort taken")
        }
    }

    /// How many such pods the node could ever hold.
    fn most_on(&self, cx: &Context, node: NodeId, starting: &NodeSet) -> u64 {
        let Some(size) = cx.cluster.nodes().size(node).filter(|_| self.ports.is_empty()) else {
            return 1;
        };
        let demand = binding_demand(cx, &self.demand_on(cx, node), size, starting.contains(node));
        demand.copies(&size.healed, &Amounts::NONE)
    }

    /// The name of a node that would take the pod, if one is found quickly.
    fn better_node<'c>(&self, cx: &Context<'c>, starting: &NodeSet) -> Option<&'c Text> {
        let nodes = cx.cluster.nodes();
        let labels =
            self.spec.node_selector.iter().map(|(key, value)| matching::with_label(cx, key, value));
        let selected = labels.fold(nodes.all().clone(), |left, labelled| left & &labelled);
        let takes_it = |node: &NodeId| {
            self.obstacle(cx, *node).is_none()
                && self.refusals(cx, *node, starting).is_ok_and(|r| r.is_empty())
        };
        selected.iter().take(64).find(takes_it).map(|node| nodes.name(node))
    }
}

pub fn check<'a>(
    cx: &'a Context,
    pod: Assigned<'a>,
    name: &'a Text,
    replicas: u64,
) -> Budgeted<Option<Finding<'a>>> {
    let Some(node) = cx.cluster.nodes().find(name) else {
        return Ok(Some(Finding::waits(Check::Placement, move || {
            format!("cannot run yet: node {name} is not registered.")
        })));
    };
    let starting = starting_nodes(cx);
    let refusals = pod.refusals(cx, node, &starting)?;
    let most = pod.most_on(cx, node, &starting);
    let never = if !refusals.is_empty() {
        let finding = Finding::never(Check::Placement, move || {
            let fix = match pod.better_node(cx, &starting) {
                Some(better) => format!("Use node {better}"),
                None => "Change the pod to suit that node".into(),
            };
            format!("can never run on node {name}: {}. {fix}.", refusals.join("; "))
        });
        finding.about(SHORTFALL, replicas as f64)
    } else if replicas > most {
        let finding = Finding::never(Check::Replicas, move || {
            let fewer = counted(most, "replica");
            format!(
                "{replicas} replicas can never run together: nodeName {name} holds {most}. Use {fewer}."
            )
        });
        finding.about(SHORTFALL, (replicas - most) as f64)
    } else {
        return Ok(pod.obstacle(cx, node).map(|why| {
            Finding::waits(Check::Placement, move || format!("cannot run yet: node {name} {why}."))
        }));
    };
    Ok(Some(never.resting_on(Kind::Node).resting_on(Kind::NodePool)))
}
