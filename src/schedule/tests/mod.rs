//! The simulator, tested on its data and not through the words of a finding.

mod controllers;
mod properties;
mod scheduling;

use serde_json::{Value, json};

use super::eligibility::Eligible;
use super::simulator::{PodId, Simulator, Template};
use super::{Context, PodInfo};
use crate::cluster::{BoundPod, Owner};
use crate::kinds::Kind;
use crate::testing::*;

const APART: &str = "affinity: {podAntiAffinity: {REQUIRED: [{WEB, topologyKey: HOST}]}}";

fn context(world: &World) -> Context<'_> {
    Context::new(&world.cluster, &world.config, 0)
}

fn info<'a>(cx: &'a Context, json: &Value) -> &'a PodInfo {
    cx.keep(PodInfo::new(cx.config, serde_json::from_value(json.clone()).unwrap()))
}

/// The first pod of a new template.
fn first_pod(simulator: &mut Simulator, json: &Value) -> PodId {
    let (cx, owner) = (simulator.cx, Owner { kind: Kind::Deployment, name: "web".into() });
    let pod = info(cx, json);
    let template = Template::new(cx, pod, &Eligible::of(cx, pod).unwrap(), Some(owner)).unwrap();
    PodId { template: simulator.add_template(template), index: 0 }
}

/// A running pod of the ReplicaSet `app`, with that as its label.
fn on(node: &str, name: &str, app: &str, spec: &str) -> Value {
    let owner = json!([{"kind": "ReplicaSet", "name": app, "controller": true}]);
    let metadata = json!({"name": name, "labels": {"app": app}, "ownerReferences": owner});
    merged(pod(spec), json!({"metadata": metadata, "spec": {"nodeName": node}}))
}

fn cpus(count: u32, priority: i32) -> String {
    format!("priority: {priority}, {}", requesting(&format!("cpu: {count}")))
}

fn budget(app: &str, spec: &str) -> Value {
    let entries = format!("spec: {{selector: {{matchLabels: {{app: {app}}}}}, {spec}}}");
    named("PodDisruptionBudget", app, &entries)
}

fn bound(world: &World, name: &str) -> BoundPod {
    let (group, node, state) = world.cluster.pods().locate("shop", name).unwrap();
    BoundPod { shape: world.cluster.pods().group(group).shape.clone(), node: node.unwrap(), state }
}

fn nodes(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| node(name, "", "")).collect()
}
