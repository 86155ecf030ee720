//! Expands the short form in which `topics/` describes objects.
//!
//! | Key | Meaning |
//! |---|---|
//! | `is` | `Kind name` or `Kind namespace/name` |
//! | `pod` | Part of the pod spec; the pods are labelled `app=NAME` |
//! | `requests`, `limits`, `hostPort` | Of its one container |
//! | `nodeTerms` | Required node affinity: a list of `matchExpressions` lists |
//! | `near`, `away` | Required pod affinity and anti-affinity, as `{topologyKey: app}` |
//! | `spread` | Parts of hard spread constraints on the pod's own labels |
//! | `replicas`, `runsOn` | A workload's size, and the node of each of its pods |
//! | `unready` | The ordinal of a pod that is not ready |
//! | `metadata`, `spec`, `status`, `value`, `overhead` | Merged into the object |

use serde_json::{Value, json};

use crate::support::objects::{self, merged};

/// The kind, the namespace and the name.
pub fn identity(short: &Value) -> (&str, &str, &str) {
    let (kind, name) = short["is"].as_str().and_then(|is| is.split_once(' ')).expect("is");
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    (kind, namespace, name)
}

pub fn object(short: &Value) -> Value {
    let (kind, namespace, name) = identity(short);
    let template = objects::template(name, pod_spec(short, name));
    let job = json!({"parallelism": short["replicas"], "template":
        merged(template.clone(), json!({"spec": {"restartPolicy": "Never"}}))});
    let selector = json!({"matchLabels": {"app": name}});
    let set = json!({"replicas": short["replicas"], "selector": selector, "template": template});
    let (version, is_namespaced, body) = match kind {
        "Pod" => ("v1", true, template),
        "Deployment" | "StatefulSet" | "ReplicaSet" | "DaemonSet" => {
            ("apps/v1", true, json!({"spec": set}))
        }
        "Job" => ("batch/v1", true, json!({"spec": job})),
        "CronJob" => {
            let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": job}});
            ("batch/v1", true, json!({"spec": spec}))
        }
        "Node" => ("v1", false, objects::node(name, json!({}))),
        "Namespace" | "PersistentVolume" => ("v1", false, json!({})),
        "PodDisruptionBudget" => ("policy/v1", true, json!({"spec": {"selector": selector}})),
        "NodePool" => ("karpenter.sh/v1", false, json!({})),
        "RuntimeClass" => ("node.k8s.io/v1", false, json!({"handler": name})),
        "PriorityClass" => ("scheduling.k8s.io/v1", false, json!({})),
        _ => ("v1", true, json!({})),
    };
    let metadata = json!({"name": name, "namespace": is_namespaced.then_some(namespace)});
    let head = json!({"apiVersion": version, "kind": kind});
    let mut object = merged(merged(head, body), json!({"metadata": metadata}));
    for field in ["metadata", "spec", "status", "value", "overhead"] {
        object = merged(object, json!({field: short.get(field).unwrap_or(&json!({}))}));
        if object[field] == json!({}) {
            object = merged(object, json!({field: null}));
        }
    }
    object
}

fn pod_spec(short: &Value, name: &str) -> Value {
    let selecting = |app: &Value| json!({"matchLabels": {"app": app}});
    let required = |rule: &str, terms: Value| json!({"affinity": {rule: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}});
    let resources = json!({"requests": short["requests"], "limits": short["limits"]});
    let mut container = objects::container(merged(json!({}), resources));
    if let Some(port) = short.get("hostPort") {
        container["ports"] = json!([{"containerPort": port, "hostPort": port}]);
    }
    let mut spec = json!({"containers": [container]});
    if let Some(terms) = short["nodeTerms"].as_array() {
        let terms: Value = terms.iter().map(|term| json!({"matchExpressions": term})).collect();
        spec = merged(spec, required("nodeAffinity", json!({"nodeSelectorTerms": terms})));
    }
    for (field, rule) in [("near", "podAffinity"), ("away", "podAntiAffinity")] {
        if let Some(terms) = short[field].as_object() {
            let term = |(key, app)| json!({"topologyKey": key, "labelSelector": selecting(app)});
            spec = merged(spec, required(rule, terms.iter().map(term).collect()));
        }
    }
    if let Some(parts) = short["spread"].as_array() {
        let hard = json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": selecting(&json!(name))});
        spec["topologySpreadConstraints"] =
            parts.iter().map(|part| merged(hard.clone(), part.clone())).collect();
    }
    merged(spec, short.get("pod").cloned().unwrap_or(json!({})))
}

/// The object as a cluster holds it: a workload comes with its pods and its ReplicaSet.
pub fn with_children(short: &Value) -> Vec<Value> {
    let (kind, namespace, name) = identity(short);
    let parent = object(short);
    let Some(nodes) = short["runsOn"].as_array() else { return vec![parent] };
    let owned_by = |kind: &str, owner: &str| {
        json!({"metadata": {"namespace": namespace, "ownerReferences": [
            {"apiVersion": "apps/v1", "kind": kind, "name": owner, "controller": true}]}})
    };
    let mut all = vec![parent.clone()];
    let mut pod = merged(parent["spec"]["template"].clone(), owned_by(kind, name));
    if kind == "Deployment" {
        let set = format!("{name}-r1");
        let hash = json!({"metadata": {"labels": {"pod-template-hash": "r1"}}});
        let child = json!({"kind": "ReplicaSet", "metadata": {"name": set},
            "spec": {"template": hash}});
        all.push(merged(merged(merged(parent, child), hash.clone()), owned_by(kind, name)));
        pod = merged(merged(pod, hash), owned_by("ReplicaSet", &set));
    }
    for (ordinal, node) in nodes.iter().enumerate() {
        let ready = if short["unready"] == ordinal { "False" } else { "True" };
        let running = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": node},
            "metadata": {"name": format!("{name}-{ordinal}")},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}});
        all.push(merged(pod.clone(), running));
    }
    all
}
