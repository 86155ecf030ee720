//! The workload that a pod is one of, and how many of its pods are yet to get a node.

use super::Concurrent;
use crate::cluster::Owner;
use crate::kinds::Kind;
use crate::model::amounts::Amounts;
use crate::model::label_keys::{REVISION_HASH, TEMPLATE_HASH};
use crate::model::map::Labelled;
use crate::model::pod::Pod;
use crate::schedule::{Budgeted, Context, PodInfo};

pub struct Siblings {
    pub owner: Option<Owner>,
    /// How many pods the workload runs at once, or 1 if podfit cannot tell.
    pub replicas: u64,
    /// The pods of others that are being created in the same moment. Only a live server knows.
    pub concurrent: Option<Concurrent>,
}

/// A pod and those of its siblings that have no node.
pub struct Missing<'a> {
    pod: &'a PodInfo,
    pub count: u64,
    /// Those that exist, with what each of them asks for. The rest will be like `pod`.
    pending: Vec<(&'a Amounts, u64)>,
}

impl Siblings {
    pub fn of(cx: &Context, namespace: &str, pod: &Pod) -> Self {
        let owner = Owner::of(&pod.metadata);
        let replicas = owner.as_ref().and_then(|owner| cx.cluster.replicas(namespace, owner));
        Self { owner, replicas: replicas.unwrap_or(1), concurrent: None }
    }

    /// Whether other pods of no known workload are being created beside this one of none.
    pub fn is_in_ownerless_burst(&self, pod: &PodInfo) -> bool {
        let mut others = self.concurrent.iter().flat_map(|it| &it.pods);
        self.owner.is_none()
            && others.any(|it| it.owner.is_none() && it.namespace == *pod.namespace())
    }

    pub fn missing<'a>(&self, cx: &Context<'a>, pod: &'a PodInfo) -> Budgeted<Missing<'a>> {
        let pods = cx.cluster.pods();
        let (mut bound, mut pending) = (0, Vec::new());
        // Each pod of a DaemonSet has a node to itself.
        for owner in self.owner.iter().filter(|owner| owner.kind != Kind::DaemonSet) {
            for group in pods.owned_by(pod.namespace(), Some(owner)).map(|id| pods.group(id)) {
                cx.spend(8 + group.placed.len())?;
                let demand = &group.shape.traits.demand;
                let has_same = |key| group.shape.labels.label(key) == pod.labels().label(key);
                let is_same_revision = has_same(TEMPLATE_HASH) && has_same(REVISION_HASH);
                // A pod of another revision counts if its place is large enough for its successor.
                if is_same_revision || pod.demand.fits(demand, &Amounts::NONE) {
                    bound += group.staying() - u64::from(group.pending);
                }
                if is_same_revision && group.pending > 0 {
                    pending.push((demand, u64::from(group.pending)));
                }
            }
        }
        let at_least = 1 + pending.iter().map(|(_, count)| count).sum::<u64>();
        let count = self.replicas.saturating_sub(bound).max(at_least);
        Ok(Missing { pod, count, pending })
    }
}

impl Missing<'_> {
    /// How much of `resource` they ask for together.
    pub fn demand(&self, resource: &str) -> i128 {
        let uncreated = self.count - self.pending.iter().map(|(_, count)| count).sum::<u64>();
        let all = self.pending.iter().copied().chain([(&self.pod.demand, uncreated)]);
        all.map(|(each, count)| i128::from(each.get(resource).unwrap_or(0)) * i128::from(count))
            .sum()
    }
}
