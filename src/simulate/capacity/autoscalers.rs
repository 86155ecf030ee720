//! Whether all autoscaled workloads can reach their maximum together.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use crate::cluster::Key;
use crate::engine::{Change, Headroom, Request};
use crate::kinds::Kind;
use crate::kinds::resource_quota::Charge;
use crate::kinds::workload::Workload;
use crate::model::Text;
use crate::simulate::Simulation;
use crate::simulate::rehearsal::Short;

#[derive(Default)]
pub struct AtMaximum {
    /// How many autoscaled workloads there are.
    pub workloads: usize,
    /// `wanted` is the maximum. Of workloads that compete, the later ones in the order of
    /// priority and name are listed.
    pub short: Vec<Short>,
    /// The lines that are too low, by namespace. `asked` is what all the further pods need.
    pub quotas: Vec<(Text, Charge)>,
    /// About how many nodes an autoscaler would add to each pool.
    pub autoscaled: BTreeMap<Text, u64>,
}

impl Simulation<'_> {
    pub(super) fn at_maximum(mut self, namespace: Option<&str>, played: &dyn Fn()) -> AtMaximum {
        let (mut all, mut quotas) = (AtMaximum::default(), BTreeMap::<_, Charge>::new());
        let mut targets = self.autoscaled_workloads();
        targets.retain(|(key, _)| namespace.is_none_or(|only| key.namespace == only));
        for (key, wanted) in targets {
            let Some(workload) = self.workload(&key).map(Box::new) else { continue };
            let change =
                Change::Workload { kind: key.kind, new: workload.clone(), old: Some(workload) };
            let request = Request::new(key.namespace.clone(), change);
            let Some(headroom) = self.engine().headroom(&request, |_| wanted) else { continue };
            self.view.apply_moves(&headroom.moves);
            for line in &headroom.charges {
                let quota = Key::new(Kind::ResourceQuota, &key.namespace, &line.quota);
                let used = line.used + line.asked.times(headroom.more);
                self.view.set_quota_usage(&quota, &line.resource, used);
                let unasked = || Charge { asked: Default::default(), ..line.clone() };
                let total = quotas.entry((quota, line.resource.clone())).or_insert_with(unasked);
                total.asked += line.asked.times(wanted.saturating_sub(headroom.running));
            }
            all.add(key, wanted, headroom);
            played();
        }
        let too_low = quotas.into_iter().filter(|(_, total)| total.is_too_much());
        all.quotas = too_low.map(|((quota, _), total)| (quota.namespace, total)).collect();
        all.short.sort_by_key(Short::rank);
        all
    }

    fn workload(&self, key: &Key) -> Option<Workload> {
        self.view.workload(key.kind, &key.namespace, &key.name)
    }

    /// Each with its maximum, the most important first.
    fn autoscaled_workloads(&self) -> Vec<(Key, u64)> {
        let kinds = [Kind::HorizontalPodAutoscaler, Kind::ScaledObject];
        let namespaces = kinds.into_iter().flat_map(|kind| self.view.namespaces_holding(kind));
        let targets = namespaces.unique().flat_map(|namespace| {
            self.view.autoscalers(&namespace).filter_map(move |it| {
                Some((Key::new(Kind::of_owner(&it.target)?, &namespace, &it.target.name), it.max))
            })
        });
        let priority = |key: &Key| {
            let spec = self.workload(key)?.spec.template.spec;
            Some(self.view.priority(spec.priority, &spec.priority_class_name))
        };
        let targets = targets.unique_by(|(key, _)| key.clone());
        targets.sorted_by_cached_key(|(key, _)| (Reverse(priority(key)), key.clone())).collect()
    }
}

impl AtMaximum {
    fn add(&mut self, key: Key, wanted: u64, headroom: Headroom) {
        self.workloads += 1;
        let mut running = headroom.running + headroom.more;
        for growth in &headroom.growth {
            let added = self.autoscaled.get(&growth.pool).copied().unwrap_or(0);
            let missing = wanted.min(headroom.within_quotas).saturating_sub(running);
            let nodes =
                missing.div_ceil(growth.pods_per_node).min(growth.nodes.saturating_sub(added));
            if nodes > 0 {
                self.autoscaled.insert(growth.pool.clone(), added + nodes);
                running += missing.min(nodes.saturating_mul(growth.pods_per_node));
            }
        }
        if running < wanted {
            let cause = headroom.limit.map(|limit| limit.reason);
            self.short.push(Short { key, wanted, running, cause });
        }
    }
}
