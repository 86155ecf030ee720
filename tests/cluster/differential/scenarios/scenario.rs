//! A scenario is a cluster at rest and one change to it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::maintenance::Maintenance;
use super::objects::{Objects, app, name};
use crate::differential::generate::{items, nodes, without_nulls};
use crate::support::objects::{HOSTNAME, merged};

/// The key of the `NoExecute` taint that a what-if gives. No pod tolerates it.
pub const RETIRED: &str = "retired";

#[derive(Clone, Serialize, Deserialize)]
pub struct Scenario {
    /// Its namespace, and the start of the name of each of its objects that has none.
    pub site: String,
    /// A List. It stays text, since it is mostly just handed to podfit.
    pub snapshot: Box<RawValue>,
    pub change: Change,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Change {
    Release(Vec<Value>),
    ScaleUp(Value),
    Rollout(Value),
    Nodes(Selector, NodeChange),
    Maintenance(Maintenance),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum NodeChange {
    /// First adds so many copies of the nodes of another selector.
    Drain {
        copies: Option<(Selector, usize)>,
    },
    Retire,
    /// Sets or removes the label `disk`.
    Relabel(Option<String>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Selector {
    pub key: String,
    pub value: String,
}

/// What came of a change, or what podfit says would. Workloads go by their names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Applied workloads that lack pods or whose rollout does not end. After a change to the
    /// nodes, those that lack more pods than they did. After maintenance, those that run fewer
    /// than they had and want.
    pub short: BTreeSet<String>,
    /// Workloads that lost a running pod to preemption.
    pub preempted: BTreeSet<String>,
    /// Those, and the workloads that lost a pod which was made during the change.
    #[serde(default)]
    pub ever_preempted: BTreeSet<String>,
    pub drain_hangs: bool,
    /// How many replicas were added until the cluster was full.
    pub more: Option<usize>,
    /// For the reader of a report: each pod's node in the end, or the scheduler's refusal.
    pub pods: BTreeMap<String, String>,
}

impl Outcome {
    pub fn is_healthy(&self) -> bool {
        self.is_clean() && self.preempted.is_empty()
    }

    pub fn is_clean(&self) -> bool {
        self.short.is_empty() && !self.drain_hangs
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let list = |what, names: &BTreeSet<String>| {
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            (!names.is_empty()).then(|| format!("{what} {}", names.join("+")))
        };
        let parts = [
            self.more
                .map(|more| format!("{more} more"))
                .or_else(|| self.is_healthy().then(|| "healthy".to_owned())),
            self.drain_hangs.then(|| "drain hangs".to_owned()),
            list("short", &self.short),
            list("preempted", &self.preempted),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

impl Scenario {
    pub fn new<'a>(site: &str, objects: impl Iterator<Item = &'a Value>, change: Change) -> Self {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct List<'a> {
            api_version: &'a str,
            kind: &'a str,
            items: Vec<&'a Value>,
        }
        let list = List { api_version: "v1", kind: "List", items: objects.collect() };
        Self { site: site.to_owned(), snapshot: to_raw_value(&list).expect("JSON"), change }
    }

    pub fn objects(&self) -> Objects {
        let list: Value = serde_json::from_str(self.snapshot.get()).expect("a List");
        items(&list["items"]).iter().cloned().collect()
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("JSON")
    }

    /// The same scenario under other names, so that it can be played beside itself.
    pub fn moved_to(&self, site: &str) -> Self {
        serde_json::from_str(&self.to_json().replace(&self.site, site)).expect("a scenario")
    }

    /// What a `never` for one workload claims to hold for: its change alone, on healthy nodes
    /// without anybody else's pods. After a what-if, it starts afresh on the changed nodes.
    pub fn at_its_best_for(&self, workload: &str) -> Self {
        let mut objects = self.objects();
        let change = match &self.change {
            Change::Release(manifests) => Change::Release(
                manifests.iter().filter(|it| name(it) == workload).cloned().collect(),
            ),
            Change::Nodes(selector, change) => {
                let stored =
                    objects.workloads().find(|it| name(it) == workload).expect("a workload");
                let manifest = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"],
                    "metadata": {"namespace": self.site, "name": workload}, "spec": stored["spec"]});
                change.apply_to(selector, &mut objects);
                Change::Release(vec![manifest])
            }
            update => update.clone(),
        };
        let is_update = !matches!(change, Change::Release(_));
        let stays = |object: &Value| is_update && app(object) == Some(workload);
        let best = objects.all().filter_map(|object| match object["kind"].as_str()? {
            "Node" => Some(nodes::healed(object)),
            "ResourceQuota" => Some(merged(object.clone(), json!({"status": null}))),
            "PodDisruptionBudget" => None,
            "PersistentVolumeClaim" if object["metadata"]["ownerReferences"].is_null() => {
                Some(object.clone())
            }
            _ if object["metadata"]["namespace"].is_null() => Some(object.clone()),
            _ => stays(object).then(|| object.clone()),
        });
        Self::new(&self.site, best.collect::<Vec<_>>().iter(), change)
    }
}

impl Change {
    pub const KINDS: [&str; 4] = ["release", "scale-up", "rollout", "nodes"];

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Release(_) => "release",
            Self::ScaleUp(_) => "scale-up",
            Self::Rollout(_) => "rollout",
            Self::Nodes(..) => "nodes",
            Self::Maintenance(work) => work.kind(),
        }
    }

    pub fn manifests(&self) -> &[Value] {
        match self {
            Self::Release(manifests) => manifests,
            Self::ScaleUp(manifest) | Self::Rollout(manifest) => std::slice::from_ref(manifest),
            Self::Nodes(..) | Self::Maintenance(_) => &[],
        }
    }

    pub fn manifests_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Release(manifests) => manifests,
            Self::ScaleUp(manifest) | Self::Rollout(manifest) => std::slice::from_mut(manifest),
            Self::Nodes(..) | Self::Maintenance(_) => &mut [],
        }
    }
}

impl NodeChange {
    /// The merge patch for a selected node. A drain begins with a cordon.
    pub fn patch(&self, node: &Value) -> Value {
        match self {
            Self::Drain { .. } => cordon(node, true),
            Self::Relabel(disk) => json!({"metadata": {"labels": {"disk": disk}}}),
            Self::Retire => tainted(node, RETIRED, &["NoExecute"]),
        }
    }

    /// The new nodes, each after its CSINode if its model has one.
    pub fn copies(&self, objects: &Objects) -> Vec<Value> {
        let Self::Drain { copies: Some((selector, count)) } = self else { return Vec::new() };
        let models = selector.nodes(objects);
        let numbered = models.iter().cycle().take(*count).enumerate();
        numbered.flat_map(|(number, model)| copy_of(model, number, objects)).collect()
    }

    fn apply_to(&self, selector: &Selector, objects: &mut Objects) {
        let (selected, copies) = (selector.nodes(objects), self.copies(objects));
        copies.into_iter().for_each(|copy| objects.insert(copy));
        for node in selected {
            match self {
                Self::Drain { .. } => objects.remove(&node),
                _ => objects.insert(merged(node.clone(), self.patch(&node))),
            }
        }
    }
}

/// A new node like the model, after its CSINode if the model has one.
pub fn copy_of(model: &Value, number: usize, objects: &Objects) -> Vec<Value> {
    let mut copies = Vec::new();
    let names = (0..).map(|serial| format!("{}-{serial}{number}", name(model)));
    let mut unused = names.filter(|it| objects.get("Node", it).is_none());
    let copy = unused.next().expect("a name");
    if let Some(drivers) = objects.get("CSINode", name(model)) {
        copies.push(json!({"apiVersion": drivers["apiVersion"], "kind": "CSINode",
                    "metadata": {"name": copy}, "spec": drivers["spec"]}));
    }
    let mut labels = model["metadata"]["labels"].clone();
    labels[HOSTNAME] = json!(labels.get(HOSTNAME).map(|_| &copy));
    copies.push(without_nulls(json!({"apiVersion": "v1", "kind": "Node",
                "metadata": {"name": copy, "labels": labels},
                "spec": nodes::healed(model)["spec"], "status": model["status"]})));
    copies
}

/// The merge patch, with the taint that the node lifecycle controller would give.
pub fn cordon(node: &Value, is_on: bool) -> Value {
    let taints = tainted(node, nodes::CORDON, if is_on { &["NoSchedule"] } else { &[] });
    merged(taints, json!({"spec": {"unschedulable": is_on}}))
}

/// The merge patch that gives the node a taint for each effect, and no other of that key.
pub fn tainted(node: &Value, key: &str, effects: &[&str]) -> Value {
    let mut taints = items(&node["spec"]["taints"]).to_vec();
    taints.retain(|taint| taint["key"] != key);
    taints.extend(effects.iter().map(|effect| json!({"key": key, "effect": effect})));
    json!({"spec": {"taints": taints}})
}

impl Selector {
    pub fn nodes(&self, objects: &Objects) -> Vec<Value> {
        let is_selected = |node: &&Value| node["metadata"]["labels"][&self.key] == self.value;
        objects.of("Node").filter(is_selected).cloned().collect()
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}
