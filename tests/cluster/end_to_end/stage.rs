//! A three-node cluster with podfit in its admission chain.

use serde_json::{Value, json};

use crate::support::objects::{ZONE, namespace, node, quota};
use crate::support::{
    Api, ControlPlane, FakeKubelet, Kubectl, Options, Podfit, eventually, object_path,
    register_webhooks,
};

/// Nodes of 4 CPUs: `n1` (zone a, ssd), `n2` (zone a, hdd) and `n3` (zone b, hdd).
pub struct Stage {
    pub api: Api,
    pub kubectl: Kubectl,
    /// Without it, bound pods keep the status that a test writes.
    pub kubelet: Option<FakeKubelet>,
    pub podfit: Podfit,
    pub cluster: ControlPlane,
}

impl Stage {
    pub fn start() -> Self {
        Self::start_with(Options::default(), "{}")
    }

    pub fn start_with(options: Options, config: &str) -> Self {
        let cluster = ControlPlane::start_with(options);
        let api = cluster.api.clone();
        for (name, zone, disk) in [("n1", "a", "ssd"), ("n2", "a", "hdd"), ("n3", "b", "hdd")] {
            api.create(&node(name, json!({ZONE: zone, "disk": disk}))).ok();
        }
        let podfit = Podfit::on_cluster(&cluster, config);
        register_webhooks(&api, &podfit);
        Self {
            kubectl: cluster.kubectl(),
            kubelet: Some(FakeKubelet::start(&api)),
            api,
            podfit,
            cluster,
        }
    }

    /// Makes a namespace with a quota named `budget`, and waits until it is in force.
    pub fn namespace_with_quota(&self, name: &str, hard: Value) {
        self.api.create(&namespace(name)).ok();
        let path = object_path(&self.api.create(&quota(name, "budget", hard)).ok());
        eventually("the quota is in force", || {
            self.api.get(&path).ok()["status"]["used"].is_object()
        });
    }

    /// Waits until all of a workload's replicas run its latest template.
    #[track_caller]
    pub fn rolled_out(&self, workload: &Value) {
        let path = object_path(workload);
        eventually(&format!("{path} has rolled out"), || {
            let now = self.api.get(&path).ok();
            let all = |count| now["status"][count].as_u64().unwrap_or(0) == now["spec"]["replicas"];
            now["status"]["observedGeneration"] == now["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "availableReplicas"].into_iter().all(all)
        });
    }

    /// Waits until a pod runs, and gives its node.
    #[track_caller]
    pub fn running(&self, pod: &Value) -> Value {
        let path = object_path(pod);
        eventually(&format!("{path} runs"), || {
            self.api.get(&path).ok()["status"]["phase"] == "Running"
        });
        self.api.get(&path).ok()["spec"]["nodeName"].take()
    }

    /// Deletes a workload, and waits until its namespace has no pods.
    pub fn clear(&self, workload: &Value) {
        self.api.delete(&object_path(workload)).ok();
        let pods = format!(
            "/api/v1/namespaces/{}/pods",
            workload["metadata"]["namespace"].as_str().expect("a namespace")
        );
        eventually("the workload's pods are gone", || self.api.list(&pods).is_empty());
    }
}
