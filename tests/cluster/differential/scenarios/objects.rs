//! The objects of one small cluster, and what they say about its workloads.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::differential::generate::items;
use crate::differential::generate::nodes::CORDON;

pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

const WORKLOAD_KINDS: [&str; 6] =
    ["Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet", "Pod"];

/// By kind, then by name.
#[derive(Default)]
pub struct Objects(BTreeMap<String, BTreeMap<String, Value>>);

impl FromIterator<Value> for Objects {
    fn from_iter<T: IntoIterator<Item = Value>>(values: T) -> Self {
        let mut objects = Self::default();
        values.into_iter().for_each(|object| objects.insert(object));
        objects
    }
}

impl Objects {
    pub fn insert(&mut self, object: Value) {
        let of_kind = self.0.entry(kind(&object).to_owned()).or_default();
        of_kind.insert(name(&object).to_owned(), object);
    }

    pub fn remove(&mut self, object: &Value) {
        self.0.get_mut(kind(object)).and_then(|of_kind| of_kind.remove(name(object)));
    }

    pub fn get(&self, kind: &str, name: &str) -> Option<&Value> {
        self.0.get(kind)?.get(name)
    }

    pub fn of(&self, kind: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.0.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.0.values().flat_map(BTreeMap::values)
    }

    /// What a user applied: not the ReplicaSets and pods that controllers made.
    pub fn workloads(&self) -> impl Iterator<Item = &Value> {
        let candidates = WORKLOAD_KINDS.iter().flat_map(|kind| self.of(kind));
        candidates.filter(|it| app(it) == Some(name(it)))
    }

    /// Whether the pod's node is unreachable.
    pub fn is_lost(&self, pod: &Value) -> bool {
        let node = node_of(pod).and_then(|node| self.get("Node", node));
        node.is_some_and(|node| has_taint(node, UNREACHABLE))
    }

    /// Its pods, but for the lost ones.
    pub fn pods_of<'a>(&'a self, workload: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.all_pods_of(workload).filter(|pod| !self.is_lost(pod))
    }

    /// The lost pods that are not made again, since their names are taken.
    pub fn stranded(&self, workload: &Value) -> usize {
        let is_stranded = |pod: &&Value| kind(workload) == "StatefulSet" && self.is_lost(pod);
        self.all_pods_of(workload).filter(is_stranded).count()
    }

    fn all_pods_of<'a>(&'a self, workload: &'a Value) -> impl Iterator<Item = &'a Value> {
        let app = app(workload);
        let is_revision = app != Some(name(workload));
        self.of("Pod").filter(move |pod| match is_revision {
            true => owner(pod) == Some(uid(workload)),
            false => self::app(pod) == app,
        })
    }

    pub fn running(&self, workload: &Value) -> usize {
        self.pods_of(workload).filter(|pod| is_running(pod)).count()
    }

    pub fn wanted(&self, workload: &Value) -> usize {
        match kind(workload) {
            "Pod" => 1,
            "Job" => count(&workload["spec"]["parallelism"]),
            "DaemonSet" => {
                let spec = &workload["spec"]["template"]["spec"];
                self.of("Node").filter(|node| is_daemon_node(spec, node)).count()
            }
            _ => count(&workload["spec"]["replicas"]),
        }
    }

    pub fn missing(&self, workload: &Value) -> usize {
        self.wanted(workload).saturating_sub(self.running(workload))
    }

    /// Whether it has just the pods that it wants, all running and of the right template.
    pub fn is_complete(&self, workload: &Value) -> bool {
        let (wanted, status) = (self.wanted(workload), &workload["status"]);
        let updated = match kind(workload) {
            "Deployment" => count(&status["updatedReplicas"]),
            "StatefulSet" => count(&status["updatedReplicas"]) + partition(workload),
            "DaemonSet" => count(&status["updatedNumberScheduled"]),
            _ => wanted,
        };
        updated >= wanted
            && self.pods_of(workload).count() == wanted
            && self.running(workload) == wanted
    }

    /// Whether a quota's usage is above its limit.
    pub fn is_over_quota(&self) -> bool {
        self.of("ResourceQuota").any(|quota| {
            let (used, hard) = (&quota["status"]["used"], &quota["status"]["hard"]);
            ["pods", "requests.cpu"].iter().any(|it| millis(&used[it]) > millis(&hard[it]))
        })
    }
}

/// Enough for the DaemonSets that are generated: a node selector, and tolerations by key.
fn is_daemon_node(spec: &Value, node: &Value) -> bool {
    let mut selector = spec["nodeSelector"].as_object().into_iter().flatten();
    let is_tolerated = |taint: &Value| {
        taint["key"] == CORDON
            || items(&spec["tolerations"]).iter().any(|it| it["key"] == taint["key"])
    };
    selector.all(|(key, value)| node["metadata"]["labels"][key] == *value)
        && items(&node["spec"]["taints"]).iter().all(is_tolerated)
}

pub fn kind(object: &Value) -> &str {
    object["kind"].as_str().expect("a kind")
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().expect("a name")
}

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().expect("a uid")
}

/// The uid of its owner.
pub fn owner(object: &Value) -> Option<&str> {
    object["metadata"]["ownerReferences"][0]["uid"].as_str()
}

/// The workload that it is or belongs to.
pub fn app(object: &Value) -> Option<&str> {
    let own = object["metadata"]["labels"]["app"].as_str();
    own.or_else(|| object["spec"]["template"]["metadata"]["labels"]["app"].as_str())
}

pub fn node_of(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

pub fn has_taint(node: &Value, key: &str) -> bool {
    items(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == key)
}

pub fn is_daemon_pod(pod: &Value) -> bool {
    pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet"
}

pub fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null()
}

pub fn partition(set: &Value) -> usize {
    count(&set["spec"]["updateStrategy"]["rollingUpdate"]["partition"])
}

/// A number that is left out when it is 0.
pub fn count(number: &Value) -> usize {
    number.as_u64().unwrap_or(0) as usize
}

/// Thousandths of a small quantity such as `2` or `1500m`, which may be absent.
pub fn millis(quantity: &Value) -> i64 {
    let text = quantity.as_str().unwrap_or("0");
    let (digits, factor) = text.strip_suffix('m').map_or((text, 1000), |digits| (digits, 1));
    digits.parse::<i64>().expect("a small quantity") * factor
}
