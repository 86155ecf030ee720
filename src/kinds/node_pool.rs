//! Karpenter's `karpenter.sh/v1` NodePool.

use smol_str::format_smolstr;

use super::prelude::*;
use crate::model::pool::NODES;

/// Provider labels that state an instance's size, with the resource and the label's unit.
const SIZE_LABELS: [(&str, &str, i64); 10] = [
    ("karpenter.k8s.aws/instance-cpu", CPU, 1),
    ("karpenter.k8s.aws/instance-memory", MEMORY, 1 << 20),
    ("eks.amazonaws.com/instance-cpu", CPU, 1),
    ("eks.amazonaws.com/instance-memory", MEMORY, 1 << 20),
    ("karpenter.azure.com/sku-cpu", CPU, 1),
    ("karpenter.azure.com/sku-memory", MEMORY, 1 << 20),
    ("kubernetes.azure.com/sku-cpu", CPU, 1),
    ("kubernetes.azure.com/sku-memory", MEMORY, 1 << 20),
    ("karpenter.k8s.gcp/instance-cpu", CPU, 1),
    ("karpenter.k8s.gcp/instance-memory", MEMORY, 1 << 20),
];

pub const API: Api = Api::cluster_wide("karpenter.sh/v1", "nodepools");

#[apply(api_object)]
pub struct NodePool {
    pub metadata: ObjectMeta,
    pub spec: NodePoolSpec,
    pub status: NodePoolStatus,
}

#[apply(api_object)]
pub struct NodePoolSpec {
    pub template: NodeTemplate,
    /// Totals for the pool, not the size of a node.
    pub limits: Resources,
    /// Set on a static pool, which does not grow for pending pods.
    pub replicas: Option<u64>,
}

#[apply(api_object)]
pub struct NodeTemplate {
    pub metadata: ObjectMeta,
    pub spec: NodeTemplateSpec,
}

#[apply(api_object)]
pub struct NodeTemplateSpec {
    pub requirements: List<Requirement>,
    pub taints: List<Taint>,
    pub startup_taints: List<Taint>,
    pub node_class_ref: NodeClassRef,
}

#[apply(api_object)]
pub struct NodeClassRef {
    pub group: Text,
    pub name: Text,
}

#[apply(api_object)]
pub struct NodePoolStatus {
    pub resources: Resources,
    pub nodes: i64,
    pub conditions: List<Condition>,
}

impl Stored for NodePool {
    type Kept = Pool;

    fn keep(self) -> Pool {
        let NodeTemplate { metadata, spec } = &self.spec.template;
        let mut requirements = spec.requirements.to_vec();
        requirements.extend(metadata.labels.iter().map(|(k, v)| Requirement::equals(k, v)));
        requirements.push(Requirement::equals(label_keys::KARPENTER_POOL, &self.metadata.name));
        requirements.push(Requirement::new(label_keys::ZONE, Operator::Exists, []));

        let NodeClassRef { group, name: class } = &spec.node_class_ref;
        let mut pool = Pool {
            name: self.metadata.name.clone(),
            requirements,
            provider_prefix: (!group.is_empty()).then(|| format_smolstr!("{group}/")),
            taints: spec.taints.to_vec(),
            startup_taints: spec.startup_taints.to_vec(),
            max_nodes: if self.metadata.is_being_deleted() { Some(0) } else { self.spec.replicas },
            limits: self.spec.limits.clone(),
            node_class: (group == Kind::EC2NodeClass.group()).then(|| class.clone()),
            held_by: self.held_by(),
            ..Pool::default()
        };
        for (key, resource, unit) in SIZE_LABELS {
            if let Some(largest) = pool.values(key).largest_integer() {
                let largest = Quantity::from_units(largest.saturating_mul(unit));
                let known = pool.largest.or_insert(&resource.into(), largest);
                *known = largest.min(*known);
            }
        }
        pool
    }
}

impl NodePool {
    fn held_by(&self) -> Option<&'static str> {
        let mut used = self.status.resources.clone();
        used.or_insert(&NODES.into(), Quantity::from_units(self.status.nodes));
        if self.status.conditions.iter().any(|c| c.name == "Ready" && c.status != "True") {
            Some("is not ready")
        } else if self.spec.limits.iter().any(|(name, limit)| used.amount(name) >= *limit) {
            Some("is at its limit")
        } else {
            None
        }
    }
}
