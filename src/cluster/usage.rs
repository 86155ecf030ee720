//! ResourceQuota usage counted from the objects, for files that bring no status.

use super::prelude::*;
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::kinds::resource_quota::{Consumer, ResourceQuota, charges};
use crate::kinds::service::Service;

impl Cluster {
    /// Gives each quota the parts of its status that it lacks, as the quota controller would.
    pub fn count_missing_quota_usage(&mut self) {
        for namespace in self.namespaces_holding(Kind::ResourceQuota) {
            self.count_missing_quota_usage_in(&namespace);
        }
    }

    pub fn count_missing_quota_usage_in(&mut self, namespace: &str) {
        for mut quota in self.all::<ResourceQuota>(namespace).cloned().collect::<Vec<_>>() {
            if !quota.has_status() {
                quota.status.hard = quota.spec.hard.clone();
            }
            for name in quota.status.hard.clone().keys() {
                if !quota.status.used.contains(name) {
                    let used = self.usage(namespace, &quota, name);
                    quota.status.used.insert(name.clone(), used);
                }
            }
            let key = Key::new(Kind::ResourceQuota, namespace, &quota.metadata.name);
            self.put_quota(&key, quota);
        }
    }

    /// Charges `pods` such pods to one quota. A negative number frees what they took.
    pub fn charge_quota(&mut self, key: &Key, pod: &Shape, pods: i64) {
        self.edit_quota(key, |quota| {
            for line in charges(&[quota], Consumer::Pod(&pod.traits.footprint), None) {
                let change = line.asked.times(pods.unsigned_abs());
                let used = if pods < 0 { line.used - change } else { line.used + change };
                quota.status.used.insert(line.resource, used.max(Quantity::ZERO));
            }
        });
    }

    /// Sets what is used of one line of a quota, as if more objects had been created.
    pub fn set_quota_usage(&mut self, quota: &Key, name: &str, used: Quantity) {
        self.edit_quota(quota, |quota| quota.status.used.insert(name, used));
    }

    pub fn edit_quota(&mut self, key: &Key, edit: impl FnOnce(&mut ResourceQuota)) {
        if let Some(mut quota) = self.get::<ResourceQuota>(&key.namespace, &key.name).cloned() {
            edit(&mut quota);
            self.put_quota(key, quota);
        }
    }

    fn put_quota(&mut self, key: &Key, quota: ResourceQuota) {
        self.objects[key.kind as usize].insert(key, Arc::new(quota));
    }

    fn usage(&self, namespace: &str, quota: &ResourceQuota, name: &str) -> Quantity {
        let groups = self.pods.in_namespace(namespace).map(|id| self.pods.group(id));
        let mut consumers: Vec<(Consumer, u64)> = groups
            .map(|group| (Consumer::Pod(&group.shape.traits.footprint), group.staying()))
            .collect();
        consumers.extend(
            self.all::<PersistentVolumeClaim>(namespace)
                .map(|claim| (Consumer::Claim(claim.charged()), 1)),
        );
        consumers.extend(self.all::<Service>(namespace).map(|s| (Consumer::Service(s), 1)));
        for kind in Kind::ALL.iter().filter(|kind| kind.is_workload()) {
            consumers.push((Consumer::Counted(*kind), self.names(*kind, namespace).count() as u64));
        }
        // Finished pods have left every total but this one.
        if name == "count/pods" && quota.covers(Consumer::Counted(Kind::Pod)) {
            return Quantity::ONE.times(self.names(Kind::Pod, namespace).count() as u64);
        }
        let covered = consumers.into_iter().filter(|(consumer, _)| quota.covers(*consumer));
        covered.map(|(consumer, count)| consumer.charge(name).times(count)).sum()
    }
}
