//! A workload's pods one by one, and for a StatefulSet by ordinal.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::prelude::*;
use crate::cluster::GroupId;
use crate::schedule::controllers::Replica;

pub struct ExistingPod {
    pub replica: Replica,
    /// In a StatefulSet.
    pub ordinal: Option<u64>,
    /// Whether the controller will replace it.
    pub is_outdated: bool,
}

impl Update<'_> {
    pub fn replica_name(&self, ordinal: u64) -> String {
        format!("{}-{ordinal}", self.new.metadata.shown_name())
    }

    pub fn ordinals(&self) -> std::ops::Range<u64> {
        self.new.first_ordinal()..self.new.first_ordinal() + self.replicas()
    }

    /// Whether a StatefulSet's new template is for none of its pods yet.
    pub fn is_staged(&self) -> bool {
        self.old.is_some()
            && self.starts_rollout
            && self.new.first_updated_ordinal() >= self.ordinals().end
    }

    pub fn scales_old_revision(&self) -> bool {
        self.rolling_bounds().is_some()
            && self.old.is_some()
            && self.grows()
            && self.kept.is_empty()
            && !self.outdated.is_empty()
    }

    /// How many of the pods that have a node will stay as they are, and how many will not.
    pub fn staying_and_leaving(&self, cx: &Context) -> Budgeted<(u64, u64)> {
        let mut leaving = self.outdated.placed();
        let moves_range = |old: &Workload| {
            old.first_ordinal() != self.new.first_ordinal()
                || old.replicas(self.kind) > self.replicas()
        };
        if self.kind == Kind::StatefulSet && self.old.is_some_and(moves_range) {
            let namespace = self.own.whole_groups(cx).next().map_or("", |it| &it.shape.namespace);
            let is_surplus = |pod: &&ExistingPod| {
                pod.replica.bound().is_some_and(|it| !it.state.terminating)
                    && !pod.is_outdated
                    && pod.ordinal.is_some_and(|it| !self.ordinals().contains(&it))
            };
            leaving += self.existing_pods(cx, namespace)?.iter().filter(is_surplus).count() as u64;
        }
        Ok((self.own.placed().saturating_sub(leaving), leaving))
    }

    /// In an order that does not depend on the one in which the cluster was read.
    pub fn existing_pods(&self, cx: &Context, namespace: &str) -> Budgeted<Vec<ExistingPod>> {
        let (pods, nodes) = (cx.cluster.pods(), cx.cluster.nodes());
        let is_outdated = |group: GroupId| self.outdated.get(group).is_some();
        let mut all = Vec::new();
        if self.kind == Kind::StatefulSet {
            let prefix = format!("{}-", self.new.metadata.shown_name());
            for (suffix, group, node, state) in pods.with_prefix(namespace, &prefix) {
                cx.spend(24)?;
                let ordinal = suffix.parse().ok();
                // A Pending pod that holds the rollout up has a finding of its own.
                let is_outdated = is_outdated(group)
                    && node.is_some()
                    && ordinal >= Some(self.new.first_updated_ordinal());
                let replica = Replica { shape: Arc::clone(&pods.group(group).shape), node, state };
                all.extend(self.own.get(group).map(|_| ExistingPod {
                    replica,
                    ordinal,
                    is_outdated,
                }));
            }
            all.sort_by_key(|pod| pod.ordinal);
            return Ok(all);
        }
        for (id, _) in self.own.groups() {
            let group = pods.group(id);
            cx.spend(24 * group.staying() as usize)?;
            let pending = (0..group.pending).map(|_| Replica::pending(Arc::clone(&group.shape)));
            let replicas = group.bound().map(Replica::from).chain(pending);
            all.extend(replicas.map(|replica| ExistingPod {
                replica,
                ordinal: None,
                is_outdated: is_outdated(id),
            }));
        }
        let node = |pod: &ExistingPod| pod.replica.node.map(|node| nodes.name(node));
        all.sort_by(|a, b| {
            node(a).cmp(&node(b)).then_with(|| a.replica.shape.cmp_by_name(&b.replica.shape))
        });
        Ok(all)
    }

    /// The StatefulSet's pods that have yet to get a node, in the controller's order.
    pub fn ordinals_to_create(
        &self,
        cx: &Context,
        namespace: &str,
    ) -> Budgeted<impl Iterator<Item = u64> + use<>> {
        let (ordinals, mut pods) = (self.ordinals(), self.existing_pods(cx, namespace)?);
        pods.retain(|pod| pod.replica.node.is_some() && !pod.replica.state.terminating);
        let running: BTreeSet<u64> = pods.iter().filter_map(|pod| pod.ordinal).collect();
        let missing = ordinals.clone().filter(move |ordinal| !running.contains(ordinal));
        let outdated =
            pods.into_iter().rev().filter(|pod| pod.is_outdated).filter_map(|pod| pod.ordinal);
        Ok(missing.chain(outdated.filter(move |ordinal| ordinals.contains(ordinal))))
    }
}
