//! Two ways to ask the real scheduler about a pod: let it bind, or only probe.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::extender::Extender;
use super::lab::{Lab, Scheduler};
use crate::differential::generate::items;
use crate::support::objects::{merged, pod};
use crate::support::{Options, PATIENCE, Watch, kubernetes_minor, object_path, wait_for};

/// The scheduler binds pods as usual.
pub struct Binding {
    pods: Watch,
}

impl Lab<Binding> {
    pub fn binding() -> Self {
        Self::start(Options { scheduler: true, ..Options::api_only() }, |api| Binding {
            pods: Watch::start(api, "/api/v1/pods"),
        })
    }

    /// Gives the pod if it was bound. Otherwise removes it, and gives the scheduler's reason.
    pub fn bind(&self, pod: &Value) -> Result<Value, String> {
        let stored = self.create(pod);
        loop {
            let seen = self.scheduler.pods.next(PATIENCE).expect("the scheduler answers").object;
            if seen["metadata"]["uid"] != stored["metadata"]["uid"] {
                continue;
            }
            if seen["spec"]["nodeName"].is_string() {
                return Ok(seen);
            }
            if let Some(reason) = refusal(&seen) {
                self.remove(&seen);
                return Err(reason);
            }
        }
    }
}

impl Scheduler for Binding {
    fn would_place(lab: &Lab<Self>, pod: &Value) -> bool {
        lab.bind(pod).inspect(|bound| lab.remove(bound)).is_ok()
    }
}

/// The scheduler binds nothing and writes nothing, which makes a pod several times
/// cheaper to judge.
pub struct Probing(Extender);

pub struct Probe {
    /// The pod as the API server stored it, and as a validating webhook sees it.
    pub pod: Value,
    /// Where it could be bound.
    pub nodes: Vec<String>,
}

/// The one pod whose status the scheduler may write.
const EXPLAINED: &str = "explained";

impl Lab<Probing> {
    pub fn probing() -> Self {
        let extender = Extender::start();
        let off = json!({"disabled": [{"name": "*"}]});
        // Each pod gets one attempt, with no search for victims to preempt.
        let scheduler_settings = json!({
            "extenders": [extender.settings()], "podInitialBackoffSeconds": 3600, "podMaxBackoffSeconds": 3600,
            "profiles": [
                {"schedulerName": "default-scheduler", "plugins": {"postFilter": off}},
                {"schedulerName": "unfiltered", "plugins": {"postFilter": off, "filter": off}},
            ],
        });
        let keep_backoff = || "--feature-gates=SchedulerPopFromBackoffQ=false".to_owned();
        let scheduler_flags = (kubernetes_minor() >= 33).then(keep_backoff).into_iter().collect();
        let options =
            Options { scheduler: true, scheduler_settings, scheduler_flags, ..Options::api_only() };
        let lab = Self::start(options, |_| Probing(extender));
        lab.limit_scheduler("pods/status", EXPLAINED);
        lab
    }

    /// The pods stay behind, unbound.
    pub fn probe<'a>(&self, pods: impl IntoIterator<Item = &'a Value>) -> Vec<Probe> {
        let stored: Vec<_> = pods.into_iter().map(|pod| self.create(pod)).collect();
        // The queue is first in, first out: when this pod is offered, the others
        // have had their turn.
        let last = self.create(&pod("spare", "last", json!({"schedulerName": "unfiltered"})));
        let offers = std::iter::repeat_with(|| self.scheduler.0.next_offer());
        let mut offers: HashMap<_, _> =
            offers.take_while(|(name, _)| last["metadata"]["name"] != *name).collect();
        let probe = |pod: Value| {
            let nodes = pod["metadata"]["name"].as_str().and_then(|name| offers.remove(name));
            Probe { pod, nodes: nodes.unwrap_or_default() }
        };
        stored.into_iter().map(probe).collect()
    }

    /// The scheduler's own words on a pod that it refuses.
    pub fn explain(&self, pod: &Value) -> String {
        let pod =
            self.api.create(&merged(pod.clone(), json!({"metadata": {"name": EXPLAINED}}))).ok();
        let reason =
            wait_for("the scheduler answers", || refusal(&self.api.get(&object_path(&pod)).ok()));
        self.remove(&pod);
        reason
    }
}

impl Scheduler for Probing {
    fn would_place(lab: &Lab<Self>, pod: &Value) -> bool {
        lab.probe([pod]).iter().all(|probe| !probe.nodes.is_empty())
    }
}

/// Why the scheduler did not bind a pod, if it has tried.
pub fn refusal(pod: &Value) -> Option<String> {
    let conditions = items(&pod["status"]["conditions"]);
    let refused =
        conditions.iter().find(|it| it["type"] == "PodScheduled" && it["status"] == "False")?;
    refused["message"].as_str()?.split(" no new claims").next().map(str::to_owned)
}
