//! What an enforcing podfit would add to all that runs, as each workload is restarted in turn.

use std::collections::BTreeMap;

use super::pools::from_nodes;
use super::{Simulation, audit, request};
use crate::checks::prelude::*;
use crate::cluster::{NodeSet, Usage};
use crate::engine::{Change, Restart};
use crate::kinds::Body;
use crate::kinds::object::Object;
use crate::model::footprint::{Footprint, Qos};
use crate::mutate::Mutation;

/// The pods of each workload: the newest whole, and of all their names and nodes.
#[derive(Default)]
pub struct RunningPods(BTreeMap<Key, (Pod, Vec<(Text, Text)>)>);

#[derive(Default)]
pub struct Restarts {
    /// Those that would get or miss anything.
    pub workloads: Vec<Restarted>,
    pub unchanged: usize,
    pub pools: Vec<PoolGrowth>,
    /// With the namespace of each line. Its `asked` is the growth.
    pub quotas: Vec<(Text, Charge)>,
}

pub struct Restarted {
    pub key: Key,
    pub pods: usize,
    pub qos_before: Qos,
    pub mutation: Mutation,
}

pub struct PoolGrowth {
    pub name: Text,
    pub today: Usage,
    pub more: Amounts,
}

impl RunningPods {
    pub fn observe(&mut self, key: &Key, body: &Body) {
        let Body::Pod(pod) = body else { return };
        if pod.status.is_finished() || pod.metadata.is_being_deleted() {
            return;
        }
        let owner = audit::owner(pod).unwrap_or_else(|| key.clone());
        let (newest, all) = self.0.entry(owner).or_insert_with(|| (Pod::clone(pod), Vec::new()));
        let age = |pod: &Pod| (pod.metadata.created(), pod.metadata.name.clone());
        if age(pod) > age(newest) {
            newest.clone_from(pod);
        }
        all.push((key.name.clone(), pod.spec.node_name.clone()));
    }
}

impl Simulation<'_> {
    /// What one workload gets takes room from the next, as it would in the cluster.
    pub fn restarts(&self, namespace: Option<&str>, played: &dyn Fn()) -> Restarts {
        let (mut after, mut all) = (self.fork(), Restarts::default());
        let whole = &self.observed.whole;
        let keys = whole.keys().filter(|key| namespace.is_none_or(|only| key.namespace == only));
        let objects = keys.filter_map(|key| Some((key, whole.peek(key)?)));
        for (key, object) in objects.filter(|(_, it)| audit::is_audited(&self.view, it)) {
            match after.restart(key, &object) {
                Some(it) if it.mutation.added.is_empty() && it.mutation.left_out.is_empty() => {
                    all.unchanged += 1
                }
                restarted => all.workloads.extend(restarted),
            }
            played();
        }
        let pools = from_nodes::divide(&self.context(), self.view.nodes().all());
        let growth = |(name, nodes): (Text, NodeSet)| {
            let [today, later] = [self, &after].map(|it| it.view.nodes().total_usage(&nodes));
            let mut more = later.used;
            more.add(&today.used, -1);
            PoolGrowth { name, today, more }
        };
        all.pools = pools.into_iter().map(growth).collect();
        all.pools.sort_by(|one, other| one.name.cmp(&other.name));
        all.quotas = self.quota_growth(&after);
        all
    }

    fn restart(&mut self, key: &Key, object: &Object) -> Option<Restarted> {
        let own;
        let (change, running) = match &object.body {
            Body::Workload(it) => {
                let change =
                    Change::Workload { kind: key.kind, new: it.clone(), old: Some(it.clone()) };
                (change, self.observed.running_pods.0.get(key))
            }
            Body::Pod(pod) => {
                own = (Pod::clone(pod), vec![(key.name.clone(), pod.spec.node_name.clone())]);
                (Change::Pod(pod.clone()), Some(&own))
            }
            _ => return None,
        };
        let newest = running.map(|(newest, _)| newest).filter(|_| key.kind != Kind::Pod);
        let Restart { before, after, mutation } =
            self.engine().restart(&request(key, change), newest)?;
        let pods = running.map_or(&[][..], |(_, all)| all);
        let grown = Footprint::of(&after);
        if grown != before {
            self.replace_pods(&key.namespace, pods, &after);
            self.charge_growth(&key.namespace, [&before, &grown], pods.len() as u64);
        }
        Some(Restarted { key: key.clone(), pods: pods.len(), qos_before: before.qos, mutation })
    }

    fn replace_pods(&mut self, namespace: &Text, pods: &[(Text, Text)], new: &Pod) {
        for (name, node) in pods {
            let mut pod = Box::new(new.clone());
            (pod.metadata.namespace, pod.metadata.name) = (namespace.clone(), name.clone());
            pod.spec.node_name = node.clone();
            self.view.apply(Object { kind: Kind::Pod, body: Body::Pod(pod) }.into());
        }
    }

    fn charge_growth(&mut self, namespace: &Text, [old, new]: [&Footprint; 2], pods: u64) {
        let quotas = Vec::from_iter(self.view.all::<ResourceQuota>(namespace));
        for line in resource_quota::charges(&quotas, Consumer::Pod(new), Some(Consumer::Pod(old))) {
            let quota = Key::new(Kind::ResourceQuota, namespace, &line.quota);
            self.view.set_quota_usage(&quota, &line.resource, line.used + line.asked.times(pods));
        }
    }

    fn quota_growth(&self, after: &Self) -> Vec<(Text, Charge)> {
        let mut lines = Vec::new();
        for namespace in self.view.namespaces_holding(Kind::ResourceQuota) {
            let [today, later] = [self, after].map(|it| it.view.all::<ResourceQuota>(&namespace));
            for (today, later) in today.zip(later) {
                lines.extend(today.settled_limits().filter_map(|(name, hard)| {
                    let more = later.status.used.amount(name) - today.status.used.amount(name);
                    more.is_positive().then(|| (namespace.clone(), today.charge(name, more, hard)))
                }));
            }
        }
        lines
    }
}
