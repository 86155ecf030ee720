//! What Cluster API's three kinds of node group share. cluster-autoscaler reads their annotations.

use smol_str::format_smolstr;

use super::prelude::*;
use crate::model::meta::Annotations;
use crate::model::wire::named;

pub const KINDS: Kinds =
    enumset::enum_set!(Kind::MachineDeployment | Kind::MachineSet | Kind::MachinePool);

macro_rules! kind {
    ($kind:ident, $plural:literal) => {
        use super::machines::{Machines, MachinesSpec, MachinesStatus};
        use super::prelude::*;

        pub const API: Api = Api {
            older_version: Some("cluster.x-k8s.io/v1beta1"),
            watch: Watch::Optional,
            matters_everywhere: true,
            ..Api::namespaced("cluster.x-k8s.io/v1beta2", $plural)
        };

        #[apply(api_object)]
        pub struct $kind {
            pub metadata: ObjectMeta,
            pub spec: MachinesSpec,
            pub status: MachinesStatus,
        }

        impl Stored for $kind {
            /// `None` for one that is not autoscaled.
            type Kept = Option<Machines>;

            fn keep(self) -> Self::Kept {
                Machines::of(Kind::$kind, &self.metadata, &self.spec, &self.status)
            }
        }
    };
}

pub(super) use kind;

#[apply(api_object)]
pub struct MachinesSpec {
    pub template: MachineTemplate,
}

#[apply(api_object)]
pub struct MachineTemplate {
    pub metadata: ObjectMeta,
}

#[apply(api_object)]
pub struct MachinesStatus {
    pub ready_replicas: u64,
}

pub struct Machines {
    pub group: NodeGroup,
    /// If not, its pool says nothing but its name.
    pub is_readable: bool,
}

impl Machines {
    pub(super) fn of(
        kind: Kind,
        metadata: &ObjectMeta,
        spec: &MachinesSpec,
        status: &MachinesStatus,
    ) -> Option<Self> {
        let ObjectMeta { namespace, name, .. } = metadata;
        // A MachineDeployment copies its annotations to its MachineSets.
        let is_owned = metadata.owner_references.iter().any(|it| it.kind == "MachineDeployment");
        if is_owned || metadata.is_being_deleted() || metadata.annotations().max_size.is_empty() {
            return None;
        }
        let pool = pool(metadata.annotations(), &spec.template.metadata.labels);
        let (is_readable, ready) = (pool.is_some(), status.ready_replicas);
        let pool = Pool { name: name.clone(), ..pool.unwrap_or_default() };
        let id = format_smolstr!("{kind}/{namespace}/{name}");
        Some(Self { group: NodeGroup { id, pool, nodes: ready, ready }, is_readable })
    }

    /// Otherwise the size comes from the infrastructure template, which podfit does not read.
    pub fn has_size(&self) -> bool {
        [CPU, MEMORY].iter().all(|name| self.group.pool.largest.contains(name))
    }
}

/// `None` if an annotation cannot be read.
fn pool(annotations: &Annotations, of_template: &Labels) -> Option<Pool> {
    let mut pool = Pool { max_nodes: Some(annotations.max_size.parse().ok()?), ..Pool::default() };
    for (name, text) in [(CPU, &annotations.node_cpu), (MEMORY, &annotations.node_memory)] {
        if !text.is_empty() {
            pool.largest.insert(name, text.parse().ok().filter(|it: &Quantity| it.is_positive())?);
        }
    }
    let mut labels = of_template.clone();
    labels.retain(|key, _| reaches_nodes(key));
    for label in annotations.node_labels.split_terminator(',') {
        let (key, value) = label.split_once('=').filter(|(key, _)| validation::key(key).is_ok())?;
        labels.insert(key, value.into());
    }
    pool.requirements = labels.iter().map(|(key, value)| Requirement::equals(key, value)).collect();
    pool.taints =
        annotations.node_taints.split_terminator(',').map(taint).collect::<Option<_>>()?;
    Some(pool)
}

/// Whether Cluster API copies this label from a Machine to its node.
fn reaches_nodes(key: &str) -> bool {
    let domain = key.split('/').next().unwrap_or(key);
    let is_under = |parent| {
        domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    domain == "node-role.kubernetes.io"
        || is_under("node-restriction.kubernetes.io")
        || is_under("node.cluster.x-k8s.io")
}

/// Reads `key=value:Effect` or `key:Effect`.
fn taint(text: &str) -> Option<Taint> {
    let (label, effect) = text.split_once(':')?;
    let (key, value) = label.split_once('=').unwrap_or((label, ""));
    validation::key(key).ok()?;
    let effect = named(effect, Effect::Unknown).filter(|effect| *effect != Effect::Any)?;
    Some(Taint { key: key.into(), value: value.into(), effect })
}
