//! Drains, upgrades, outages and scale-ups until full, for real.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::super::maintenance::{Maintenance, Strategy};
use super::super::objects::{UNREACHABLE, count, is_daemon_pod, name};
use super::super::scenario::{Outcome, copy_of, cordon, tainted};
use super::{Site, Void};
use crate::support::object_path;

/// How many pods of each workload run.
type Counts = BTreeMap<String, usize>;

impl Site<'_> {
    /// Leaves the site at rest, with the nodes as the work left them.
    pub(super) fn maintain(&mut self, work: &Maintenance) -> Result<Outcome, Void> {
        let nodes = work.nodes(&self.objects);
        let workloads = self.objects.workloads();
        let had: Counts =
            workloads.map(|it| (name(it).to_owned(), self.objects.running(it))).collect();
        let mut outcome = Outcome::default();
        match work {
            Maintenance::Drain(_) => outcome.drain_hangs = !self.cordon_and_drain(&nodes)?,
            Maintenance::Upgrade { strategy, at_once, .. } => {
                outcome = self.upgrade(nodes.chunks(*at_once), *strategy, &had)?;
            }
            Maintenance::Outage(_) => self.cut_off(&nodes),
            Maintenance::Capacity { kind, name } => outcome.more = Some(self.fill(kind, name)?),
        }
        self.rest()?;
        outcome.short.extend(self.short(&had));
        if matches!(work, Maintenance::Outage(_)) {
            outcome.short.retain(|it| self.objects.get("DaemonSet", it).is_none());
        }
        Ok(outcome)
    }

    /// Puts the nodes back in service.
    pub fn recover(&mut self, work: &Maintenance) {
        let lost = self.lost_pods();
        for node in work.nodes(&self.objects) {
            let patch = match work {
                Maintenance::Outage(_) => tainted(&node, UNREACHABLE, &[]),
                _ => cordon(&node, false),
            };
            self.patch(&node, &patch);
        }
        lost.iter().for_each(|pod| self.delete(pod));
    }

    /// The workloads that run fewer pods than they had and want.
    fn short(&self, had: &Counts) -> BTreeSet<String> {
        let objects = &self.objects;
        let is_short = |it: &&Value| objects.running(it) < had[name(it)].min(objects.wanted(it));
        objects.workloads().filter(is_short).map(|it| name(it).to_owned()).collect()
    }

    fn cordon_and_drain(&mut self, nodes: &[Value]) -> Result<bool, Void> {
        nodes.iter().for_each(|node| self.patch(node, &cordon(node, true)));
        self.drain(nodes)
    }

    fn upgrade<'a>(
        &mut self,
        groups: impl Iterator<Item = &'a [Value]>,
        strategy: Strategy,
        had: &Counts,
    ) -> Result<Outcome, Void> {
        let mut outcome = Outcome::default();
        for nodes in groups {
            for node in nodes.iter().filter(|_| strategy == Strategy::Replace) {
                copy_of(node, 0, &self.objects).iter().for_each(|copy| self.create(copy));
            }
            if !self.cordon_and_drain(nodes)? {
                return Ok(Outcome { drain_hangs: true, ..outcome });
            }
            match strategy {
                Strategy::Replace => nodes.iter().for_each(|node| self.delete(node)),
                Strategy::InPlace => {
                    outcome.short.extend(self.short(had));
                    nodes.iter().for_each(|node| self.patch(node, &cordon(node, false)));
                }
            }
            self.rest()?;
        }
        Ok(outcome)
    }

    /// Does the work of the node lifecycle and taint eviction controllers, without their minutes of
    /// waiting. No kubelet confirms a deletion, so the pods stay Terminating.
    fn cut_off(&mut self, nodes: &[Value]) {
        for node in nodes {
            self.patch(node, &tainted(node, UNREACHABLE, &["NoSchedule", "NoExecute"]));
        }
        let mut pods = self.lost_pods();
        let conditions = json!([{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": "False"}]);
        pods.iter().for_each(|pod| self.patch_status(pod, json!({"conditions": conditions})));
        self.order(&mut pods);
        for pod in pods.iter().filter(|pod| !is_daemon_pod(pod)) {
            let path = format!("{}?gracePeriodSeconds=1", object_path(pod));
            self.note(self.host.api.delete(&path).ok());
        }
    }

    fn lost_pods(&self) -> Vec<Value> {
        self.objects.of("Pod").filter(|pod| self.objects.is_lost(pod)).cloned().collect()
    }

    /// Adds one replica after the other, and says how many of them came to run.
    fn fill(&mut self, kind: &str, name: &str) -> Result<usize, Void> {
        let workload = self.objects.get(kind, name).expect("the workload").clone();
        let replicas = count(&workload["spec"]["replicas"]);
        let mut more = 0;
        loop {
            let wanted = replicas + more + 1;
            self.patch(&workload, &json!({"spec": {"replicas": wanted}}));
            self.quiet()?;
            if self.objects.running(&workload) < wanted {
                self.rest()?;
            }
            if self.objects.running(&workload) < wanted {
                return Ok(more);
            }
            more += 1;
        }
    }
}
