//! The generated clusters: 3 zones, 50 pools and 30 running pods a node, in several shapes.

mod app;
pub mod batch;
mod managed_fields;
pub mod node;
mod object;
mod stateful;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufWriter, Write};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub use self::app::{App, spread};
use self::batch::Jobs;
pub use self::object::{Object, Template, slot};
pub use self::stateful::claim_spec;
use crate::support::objects;

/// The most nodes that Kubernetes supports.
pub const LARGE: usize = 5000;
pub const SMALL: usize = LARGE / 10;
pub const PODS_PER_NODE: usize = 30;
/// A namespace in which podfit is off.
pub const EXEMPT: &str = "exempt";
const APPS_PER_NAMESPACE: usize = 10;
/// A prime, so that stepping by it visits every node once before any is visited again.
const STRIDE: usize = 7919;

/// What the pods belong to.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Deployments,
    /// Two namespaces for each node, with one Deployment in each.
    Namespaces,
    JobEach,
    IndexedJobs,
    /// `JobEach`, and as many finished Jobs again, with their pods.
    FinishedJobs,
    StatefulSets,
    /// `Deployments` on nodes with about a twentieth of their cpu free. Every other has a budget.
    NearlyFull,
    /// The same in one namespace.
    OneNamespace,
    /// `Deployments` on nodes that are full, with one pod in fifty Pending.
    Pending,
    /// `JobEach` likewise.
    PendingJobs,
}

impl Shape {
    pub fn title(self) -> &'static str {
        match self {
            Self::Deployments => "Deployments",
            Self::Namespaces => "many namespaces",
            Self::JobEach => "a Job for each pod",
            Self::IndexedJobs => "Indexed Jobs",
            Self::FinishedJobs => "Jobs, and as many finished",
            Self::StatefulSets => "a volume for each pod",
            Self::NearlyFull => "nearly full",
            Self::OneNamespace => "nearly full, one namespace",
            Self::Pending => "2% Pending",
            Self::PendingJobs => "2% Pending, a Job for each pod",
        }
    }
}

#[derive(Default)]
pub struct Cluster {
    /// Those that reviews are made for.
    pub apps: Vec<App>,
    /// Each comes after those that it needs.
    pub objects: Vec<Object>,
    pub nodes: Vec<Arc<str>>,
    pub pods: usize,
    pub finished_pods: usize,
    tenants: usize,
    has_pending_pods: bool,
    /// On each node.
    millicores: Vec<usize>,
}

impl Cluster {
    pub fn generate(shape: Shape, nodes: usize) -> Self {
        let objects: Vec<_> = (0..nodes).map(|i| Object::of(&node::node(i))).collect();
        let names = objects.iter().map(|node| Arc::clone(&node.name)).collect();
        let mut cluster = Self { objects, nodes: names, ..Self::default() };
        cluster.millicores = vec![0; nodes];
        cluster.has_pending_pods = matches!(shape, Shape::Pending | Shape::PendingJobs);
        cluster.objects.push(Object::of(&namespace(EXEMPT, json!({"podfit.io/mode": "off"}))));
        let pods = nodes * PODS_PER_NODE;
        match shape {
            Shape::Deployments | Shape::Pending => {
                cluster.add_apps(pods, APPS_PER_NAMESPACE, App::replicas_of)
            }
            Shape::Namespaces => cluster.add_apps(pods, 1, |_| PODS_PER_NODE / 2),
            Shape::JobEach | Shape::IndexedJobs | Shape::FinishedJobs | Shape::PendingJobs => {
                cluster.add_namespace(batch::NAMESPACE);
                cluster.apps.extend((0..63).map(|i| App::new(i, batch::NAMESPACE.into())));
                let jobs = if shape == Shape::IndexedJobs { Jobs::Indexed } else { Jobs::Single };
                cluster.add_jobs(jobs, pods);
                if shape == Shape::FinishedJobs {
                    cluster.add_jobs(Jobs::Finished, pods);
                    cluster.finished_pods = pods;
                }
            }
            Shape::NearlyFull | Shape::OneNamespace => {
                let together = if shape == Shape::NearlyFull { APPS_PER_NAMESPACE } else { pods };
                cluster.add_apps(pods, together, App::replicas_of);
                cluster.shrink_nodes(50);
                let budgets = cluster.apps.iter().step_by(2).map(App::budget);
                cluster.objects.extend(budgets.map(|budget| Object::of(&budget)));
            }
            Shape::StatefulSets => cluster.add_stateful_sets_with_claims(pods),
        }
        if cluster.has_pending_pods {
            cluster.shrink_nodes(2);
        }
        cluster.objects.sort_by_key(|object| match object.kind() {
            "Namespace" => 0,
            "Pod" => 2,
            _ => 1,
        });
        cluster
    }

    /// Adds apps until the cluster has `pods` pods.
    fn add_apps(&mut self, pods: usize, per_namespace: usize, replicas: fn(usize) -> usize) {
        let mut namespace = Arc::default();
        while self.pods < pods {
            let index = self.apps.len();
            if index.is_multiple_of(per_namespace) {
                namespace = self.add_tenant();
            }
            let mut app = App::new(index, String::from(&*namespace)).with_own_account();
            app.replicas = replicas(index).min(pods - self.pods);
            self.objects.extend(app.objects().iter().map(Object::of));
            let templates = running_and_pending(app.running_pod());
            for _ in 0..app.replicas {
                let pod =
                    templates[usize::from(self.next_is_pending())].named(app.pod_name(self.pods));
                self.place(pod, app.millicores());
            }
            self.apps.push(app);
        }
    }

    /// Leaves each node between 0 and 16 times `step` millicores free. As in a real cluster the
    /// nodes keep to a few sizes, and a static pod takes up the difference.
    fn shrink_nodes(&mut self, step: usize) {
        self.add_namespace("kube-system");
        for (index, used) in self.millicores.iter().enumerate() {
            let (mut node, needed) = (node::node(index), used + index % 17 * step);
            let cpus = needed / 1000 + 1;
            node["status"]["allocatable"]["cpu"] = json!(cpus.to_string());
            self.objects[index] = Object::of(&node);
            self.objects.push(Object::of(&static_pod(&self.nodes[index], 1000 * cpus - needed)));
            self.pods += 1;
        }
    }

    fn add_tenant(&mut self) -> Arc<str> {
        let name = self.add_namespace(&format!("team-{:03}", self.tenants));
        self.objects.extend(policies(&name, self.tenants + 1).iter().map(Object::of));
        self.tenants += 1;
        name
    }

    fn add_namespace(&mut self, name: &str) -> Arc<str> {
        let labels = json!({"pod-security.kubernetes.io/warn": "privileged"});
        let made = [namespace(name, labels), app::service_account(name, "default")];
        self.objects.extend(made.iter().map(Object::of));
        name.into()
    }

    fn next_node(&self) -> usize {
        self.pods * STRIDE % self.nodes.len()
    }

    /// Not every fiftieth, which would leave the same nodes out each time.
    fn next_is_pending(&self) -> bool {
        self.has_pending_pods && self.pods.is_multiple_of(49)
    }

    fn place(&mut self, pod: Object, millicores: usize) {
        let node = self.next_node();
        self.millicores[node] += if self.next_is_pending() { 0 } else { millicores };
        self.objects.push(pod.on(&self.nodes[node]));
        self.pods += 1;
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.kind() == kind)
    }

    /// The cluster as `kubectl get -o json` lists it, without the indentation.
    pub fn snapshot(&self) -> NamedTempFile {
        let head = r#"{"apiVersion":"v1","items":["#;
        let tail = r#"],"kind":"List","metadata":{"resourceVersion":""}}"#;
        let file = NamedTempFile::with_suffix(".json").expect("a temporary file");
        let (mut out, mut text) = (BufWriter::new(file.as_file()), Vec::new());
        for (i, object) in self.objects.iter().enumerate() {
            text.extend_from_slice(if i == 0 { head } else { "," }.as_bytes());
            object.render(i as u64 + 1, &mut text);
            out.write_all(&text).expect("write the snapshot");
            text.clear();
        }
        out.write_all(tail.as_bytes()).and_then(|()| out.flush()).expect("write the snapshot");
        drop(out);
        file
    }
}

fn static_pod(node: &str, millicores: usize) -> Value {
    let requests = json!({"cpu": format!("{millicores}m"), "memory": "64Mi"});
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": format!("agent-{node}"), "namespace": "kube-system",
            "annotations": {"kubernetes.io/config.mirror": uid_of(node)},
            "ownerReferences": [app::owner("Node", node, &uid_of(node))]},
        "spec": {"nodeName": node, "priority": 2_000_001_000,
            "containers": [{"name": "agent", "image": "agent", "resources": {"requests": requests}}]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
}

fn running_and_pending(running: Value) -> [Arc<Template>; 2] {
    let mut pending = running.clone();
    pending["spec"]["nodeName"].take();
    let unschedulable =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    pending["status"] = json!({"phase": "Pending", "conditions": [unschedulable]});
    [running, pending].map(|pod| Template::of(&pod))
}

pub fn namespace(name: &str, labels: Value) -> Value {
    let labels = objects::merged(json!({"kubernetes.io/metadata.name": name}), labels);
    objects::merged(objects::namespace(name), json!({"metadata": {"labels": labels}}))
}

/// One namespace in three has a LimitRange and one in four a quota, with room to spare.
fn policies(name: &str, index: usize) -> Vec<Value> {
    let mut all = Vec::new();
    if index.is_multiple_of(3) {
        let limits = json!([{"type": "Container", "max": {"cpu": "8", "memory": "32Gi"},
            "default": {"cpu": "1", "memory": "1Gi"},
            "defaultRequest": {"cpu": "100m", "memory": "128Mi"}}]);
        all.push(objects::limit_range(name, "defaults", limits));
    }
    if index.is_multiple_of(4) {
        let hard = json!({"pods": "2000", "requests.cpu": "1000", "requests.memory": "2000Gi"});
        let used = json!({"pods": "300", "requests.cpu": "75", "requests.memory": "150Gi"});
        let status = json!({"status": {"hard": hard, "used": used}});
        all.push(objects::merged(objects::quota(name, "compute", hard), status));
    }
    all
}

/// Hexadecimal digits that look random, and differ for each `seed` if there are 16 or more.
fn digest(seed: usize, digits: usize) -> String {
    let word = (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut text = format!("{word:016x}").repeat(digits.div_ceil(16));
    text.truncate(digits);
    text
}

fn uid(seed: usize) -> String {
    let hex = digest(seed, 32);
    format!("{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

fn uid_of(name: &str) -> String {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    uid(hasher.finish() as usize >> 1)
}

const CREATED: &str = "2025-03-04T09:12:45Z";
