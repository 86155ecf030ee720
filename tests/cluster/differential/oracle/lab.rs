//! A control plane whose nodes and pods are swapped for each round.

use std::cell::Cell;

use serde_json::{Value, json};

use super::create_with_status;
use crate::differential::generate::items;
use crate::differential::generate::pods::{self, Fate};
use crate::support::objects::{merged, node, pod};
use crate::support::{Api, ControlPlane, Options, eventually, kubernetes_minor, object_path};

pub trait Scheduler: Sized {
    fn would_place(lab: &Lab<Self>, pod: &Value) -> bool;
}

pub struct World {
    pub nodes: Vec<Value>,
    pub residents: Vec<(Value, Fate)>,
}

impl World {
    pub fn empty(nodes: impl IntoIterator<Item = Value>) -> Self {
        Self { nodes: nodes.into_iter().collect(), residents: Vec::new() }
    }
}

pub struct Lab<S> {
    pub api: Api,
    pub scheduler: S,
    fixtures: Vec<Value>,
    serial: Cell<u64>,
    _cluster: ControlPlane,
}

impl<S: Scheduler> Lab<S> {
    pub(super) fn start(options: Options, scheduler: impl FnOnce(&Api) -> S) -> Self {
        let mut api_server_flags = options.api_server_flags.clone();
        api_server_flags.push("--enable-priority-and-fairness=false".to_owned());
        let cluster = ControlPlane::start_with(Options {
            api_server_flags,
            single_threaded: true,
            ..options
        });
        let api = cluster.api.clone();
        let fixtures =
            pods::fixtures().iter().map(|object| create_with_status(&api, object)).collect();
        let lab = Self {
            scheduler: scheduler(&api),
            api,
            fixtures,
            serial: Cell::new(0),
            _cluster: cluster,
        };
        // Events would be half of the API server's writes.
        lab.limit_scheduler("events", "none");
        lab
    }

    /// Takes away the scheduler's right to write `resource`, but for the object called `name`.
    pub(super) fn limit_scheduler(&self, resource: &str, name: &str) {
        let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:kube-scheduler";
        let mut rules = items(&self.api.get(path).ok()["rules"]).to_vec();
        for rule in rules.iter_mut().filter(|rule| rule["resources"] == json!([resource])) {
            rule["resourceNames"] = json!([name]);
        }
        self.api.patch(path, &json!({"rules": rules})).ok();
    }

    /// Replaces every node and pod with those of `world`.
    pub fn build(&self, world: &World) {
        self.remove_pods();
        // With no node at all, the scheduler would not get as far as its filters and extender.
        let spare = self.api.create(&node("spare", json!({}))).ok();
        self.api.delete_now("/api/v1/nodes?fieldSelector=metadata.name!%3Dspare").ok();
        for node in &world.nodes {
            self.api.create(node).ok();
        }
        self.api.delete_now(&object_path(&spare)).ok();

        // The scheduler hears of nodes in order, so a pod that fits this last
        // change proves that it has them all.
        let mark = json!({"mark": self.fresh_name()});
        self.api.patch(&object_path(&world.nodes[0]), &json!({"metadata": {"labels": mark}})).ok();
        let scout = pod(
            "spare",
            "scout",
            json!({"nodeSelector": mark, "tolerations": [{"operator": "Exists"}]}),
        );
        eventually("the scheduler knows the nodes", || S::would_place(self, &scout));

        for (pod, fate) in &world.residents {
            self.settle(pod, *fate);
        }
    }

    /// Puts a pod on the node that it names.
    pub fn settle(&self, pod: &Value, fate: Fate) -> Value {
        let pod = self.create(pod);
        let path = object_path(&pod);
        let set_status =
            |status| self.api.patch(&format!("{path}/status"), &json!({"status": status})).ok();
        match fate {
            Fate::Stays => pod,
            Fate::Terminates => self.api.delete(&path).ok(),
            Fate::Succeeds => set_status(json!({"phase": "Succeeded"})),
            // No kubelet reports a resize before then.
            Fate::Shrinks if kubernetes_minor() < 33 => pod,
            Fate::Shrinks => set_status(json!({"phase": "Running", "containerStatuses": [
                {"name": "c0", "allocatedResources": {"cpu": "1"}, "resources": {"requests": {"cpu": "1"}}},
            ]})),
        }
    }

    /// Creates a pod under a fresh name.
    pub(super) fn create(&self, pod: &Value) -> Value {
        let mut pod = pod.clone();
        pod["metadata"]["name"] = json!(self.fresh_name());
        self.api.create(&pod).ok()
    }

    pub fn remove(&self, pod: &Value) {
        self.api.delete_now(&object_path(pod)).ok();
    }

    fn remove_pods(&self) {
        for (namespace, _) in pods::TEAMS {
            self.api.delete_all(&format!("/api/v1/namespaces/{namespace}/pods"));
        }
    }

    /// The cluster for `podfit serve --snapshot`.
    pub fn snapshot(&self) -> Vec<Value> {
        // A young node may yet report devices, which would turn a `never` into `waits`.
        let ageless = |node| merged(node, json!({"metadata": {"creationTimestamp": null}}));
        let mut objects: Vec<_> = self.api.list("/api/v1/nodes").into_iter().map(ageless).collect();
        objects.extend(self.fixtures.iter().cloned());
        let pods = "/api/v1/pods?fieldSelector=metadata.namespace!%3Dspare";
        objects.extend(self.api.list(pods));
        objects
    }

    fn fresh_name(&self) -> String {
        format!("p{}", self.serial.replace(self.serial.get() + 1))
    }
}
