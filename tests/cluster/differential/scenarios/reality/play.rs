//! Makes a change for real, and says what came of it.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::super::objects::{is_daemon_pod, is_running, name, node_of, uid};
use super::super::scenario::{Change, NodeChange, Outcome, Selector};
use super::{Site, Void};
use crate::differential::oracle::scheduler::refusal;
use crate::support::object_path;

impl Site<'_> {
    /// The site must be at rest, and is so again afterwards.
    pub fn play(&mut self, change: &Change) -> Result<Outcome, Void> {
        let missing_before = self.missing_pods();
        let pods_before: HashSet<_> = self.objects.of("Pod").map(|it| uid(it).to_owned()).collect();
        let running = self.objects.of("Pod").filter(|pod| is_running(pod));
        let ran_before: Vec<_> = running.map(|pod| uid(pod).to_owned()).collect();
        self.preempted.clear();

        let mut outcome = Outcome::default();
        match change {
            Change::Nodes(selector, change) => {
                outcome.drain_hangs = !self.change_nodes(selector, change)?;
            }
            Change::Maintenance(work) => outcome = self.maintain(work)?,
            _ => change.manifests().iter().for_each(|manifest| self.apply(manifest)),
        }
        self.rest()?;

        let has_new_pods = self.objects.of("Pod").any(|pod| !pods_before.contains(uid(pod)));
        if has_new_pods && self.objects.is_over_quota() {
            return Err(Void::QuotaOverdrawn);
        }
        outcome.short = match change {
            Change::Maintenance(_) => outcome.short,
            Change::Nodes(..) => (self.missing_pods().into_iter())
                .filter(|(workload, missing)| *missing > missing_before[workload])
                .map(|(workload, _)| workload)
                .collect(),
            _ => (self.objects.workloads())
                .filter(|it| change.manifests().iter().any(|manifest| name(manifest) == name(it)))
                .filter(|it| !self.objects.is_complete(it))
                .map(|it| name(it).to_owned())
                .collect(),
        };
        // A bare pod that was preempted is gone for good.
        let is_gone = |it: &&Value| self.objects.workloads().all(|other| name(other) != name(it));
        outcome.short.extend(change.manifests().iter().filter(is_gone).map(|it| name(it).into()));
        outcome.preempted =
            ran_before.iter().filter_map(|uid| self.preempted.get(uid)).cloned().collect();
        outcome.ever_preempted = self.preempted.values().cloned().collect();
        let place = |pod| node_of(pod).map(str::to_owned).or_else(|| refusal(pod));
        let pods = self.objects.of("Pod");
        outcome.pods = pods.filter_map(|pod| Some((name(pod).to_owned(), place(pod)?))).collect();
        Ok(outcome)
    }

    fn missing_pods(&self) -> BTreeMap<String, usize> {
        self.objects.workloads().map(|it| (name(it).to_owned(), self.objects.missing(it))).collect()
    }

    /// Says whether the change came to an end.
    fn change_nodes(&mut self, selector: &Selector, change: &NodeChange) -> Result<bool, Void> {
        let nodes = selector.nodes(&self.objects);
        change.copies(&self.objects).iter().for_each(|copy| self.create(copy));
        nodes.iter().for_each(|node| self.patch(node, &change.patch(node)));
        if matches!(change, NodeChange::Drain { .. }) {
            if !self.drain(&nodes)? {
                return Ok(false);
            }
            nodes.iter().for_each(|node| self.delete(node));
        }
        Ok(true)
    }

    /// As `kubectl drain --ignore-daemonsets` on cordoned nodes. Says whether they became empty.
    pub(super) fn drain(&mut self, nodes: &[Value]) -> Result<bool, Void> {
        self.rest()?;
        loop {
            let must_go = |pod: &&Value| {
                nodes.iter().any(|node| node_of(pod) == Some(name(node))) && !is_daemon_pod(pod)
            };
            let mut pods: Vec<_> = self.objects.of("Pod").filter(must_go).cloned().collect();
            if pods.is_empty() {
                return Ok(true);
            }
            self.order(&mut pods);
            if pods.iter().filter(|pod| self.evict(pod)).count() == 0 {
                return Ok(false);
            }
            self.rest()?;
        }
    }

    pub(super) fn order(&self, pods: &mut [Value]) {
        if self.shuffles {
            fastrand::shuffle(pods);
        }
    }

    fn evict(&mut self, pod: &Value) -> bool {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(pod)},
            "deleteOptions": {"preconditions": {"uid": uid(pod)}}});
        let reply = self.host.api.post(&format!("{}/eviction", object_path(pod)), &eviction);
        match reply.code {
            // Its budget allows none, or it has two.
            429 | 500 => return false,
            // It was preempted meanwhile.
            404 | 409 => {}
            _ => drop(reply.ok()),
        }
        self.forget(pod);
        true
    }
}
