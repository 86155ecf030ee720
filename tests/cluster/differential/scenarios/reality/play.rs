//! Makes a change for real, and says what came of it.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::super::objects::{app, is_running, name, node_of, uid};
use super::super::scenario::{Change, NodeChange, Outcome, Selector};
use super::{Site, Void};
use crate::differential::oracle::scheduler::refusal;
use crate::support::object_path;

impl Site<'_> {
    /// The site must be at rest, and is so again afterwards.
    pub fn play(&mut self, change: &Change) -> Result<Outcome, Void> {
        let missing_before = self.missing_pods();
        let pods_before: HashMap<_, _> = (self.objects.of("Pod"))
            .map(|pod| (uid(pod).to_owned(), is_running(pod).then(|| app(pod).map(str::to_owned))))
            .collect();

        let mut outcome = Outcome::default();
        change.manifests().iter().for_each(|manifest| self.apply(manifest));
        if let Change::Nodes(selector, change) = change {
            outcome.drain_hangs = !self.change_nodes(selector, change)?;
        }
        self.rest()?;

        let has_new_pods = self.objects.of("Pod").any(|pod| !pods_before.contains_key(uid(pod)));
        if has_new_pods && self.objects.is_over_quota() {
            return Err(Void::QuotaOverdrawn);
        }
        outcome.short = match change {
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
            self.preempted.iter().filter_map(|uid| pods_before.get(uid)?.clone()?).collect();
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
        match change {
            NodeChange::Drain { .. } => self.drain(&nodes),
            _ => Ok(true),
        }
    }

    /// As `kubectl drain --ignore-daemonsets`, and then deletes the nodes.
    fn drain(&mut self, nodes: &[Value]) -> Result<bool, Void> {
        self.rest()?;
        loop {
            let must_go = |pod: &&Value| {
                nodes.iter().any(|node| node_of(pod) == Some(name(node)))
                    && pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet"
            };
            let pods: Vec<_> = self.objects.of("Pod").filter(must_go).cloned().collect();
            if pods.is_empty() {
                nodes.iter().for_each(|node| self.delete(node));
                return Ok(true);
            }
            if pods.iter().filter(|pod| self.evict(pod)).count() == 0 {
                return Ok(false);
            }
            self.rest()?;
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
