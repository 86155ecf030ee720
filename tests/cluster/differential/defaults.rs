//! The same burst of workloads on the same busy cluster, without podfit's stock mutation and with it.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::generate::{Dice, items};
use super::run::{Fault, Plan, Round, outline};
use crate::support::objects::*;
use crate::support::*;

/// With no change for this long, the pods that are missing or Pending are taken to stay so.
const SETTLED: Duration = Duration::from_secs(5);

struct Lab {
    replicas: Replicas,
    cluster: ControlPlane,
}

/// How many pods of each workload have a node, and how many neighbours were preempted.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    placed: BTreeMap<String, usize>,
    preempted: usize,
    with_defaults: usize,
    later_placed: usize,
}

#[test]
#[ignore = "needs K8S_BIN"]
fn stock_defaults_place_no_fewer_pods_and_preempt_no_more() {
    let outcomes =
        &["some got defaults", "some got none", "a later workload had room without podfit"];
    Plan { name: "defaults", quick_cases: 12, cases_per_round: 1, outcomes }.run(Lab::start, play);
}

fn play(lab: &Lab, round: &mut Round) {
    let (rng, seed) = (&mut round.rng, round.seed);
    let nodes: Vec<Value> = (0..rng.usize(2..=5))
        .map(|at| node(&format!("s{seed}-{at}"), json!({"disk": rng.pick(&["ssd", "hdd"])})))
        .collect();
    let neighbours: Vec<Value> = nodes.iter().map(|node| neighbour(rng, node)).collect();
    // The objects of each client, which sends them one after the other as kubectl does.
    let mut burst: Vec<Vec<Value>> =
        (0..rng.usize(1..=3)).map(|at| without_requests(rng, &format!("w{at}"))).collect();
    let scoped = merged(
        quota("", "scoped", json!({"pods": rng.u32(1..20)})),
        json!({"spec": {"scopes": ["NotBestEffort"]}}),
    );
    let quota = rng.percent(20).then_some(scoped);
    if burst.iter().any(|objects| objects.len() > 1) && rng.percent(60) {
        burst = burst.into_iter().flatten().map(|object| vec![object]).collect();
        round.count("bare pods came all at once");
    }
    let later = within_a_fifth(&nodes, &burst);

    lab.replace_nodes(&nodes);
    let [without, with] = ["off", "warn"].map(|mode| {
        let name = format!("{mode}-{seed}");
        lab.run(&name, mode, &neighbours, quota.as_ref(), &burst, &later)
    });
    let is_worse = without.placed.iter().any(|(name, count)| with.placed.get(name) < Some(count));
    if is_worse || with.preempted > without.preempted || with.later_placed < without.later_placed {
        let objects = outline(&json!([neighbours, burst, later]));
        round.fail(Fault::Harm, &format!("{without:?}, and with podfit {with:?}: {objects}"));
    }
    let placed: usize = with.placed.values().sum();
    for (holds, outcome) in [
        (with.with_defaults > 0, "some got defaults"),
        (with.with_defaults < placed, "some got none"),
        (without.later_placed > 0, "a later workload had room without podfit"),
    ] {
        holds.then(|| round.count(outcome));
    }
}

fn namespace_in_mode(name: &str, mode: &str) -> Value {
    merged(namespace(name), json!({"metadata": {"labels": {"podfit.io/mode": mode}}}))
}

fn neighbour(rng: &mut Rng, node: &Value) -> Value {
    let name = node["metadata"]["name"].as_str().expect("a name");
    let cpu = rng.pick(&["1", "2", "2", "2500m", "3", "3500m", "3900m", "4"]);
    let size =
        requesting(json!({"cpu": cpu, "memory": rng.pick(&["1Gi", "8Gi", "15Gi", "16000Mi"])}));
    pod("default", name, merged(size, json!({"nodeName": name})))
}

/// Pods that need a fifth of the nodes that the whole burst may use. They are in a namespace of
/// their own, so that only room can stop them.
fn within_a_fifth(nodes: &[Value], burst: &[Vec<Value>]) -> Value {
    let needs_ssd = json!(burst).to_string().contains("ssd");
    let open =
        nodes.iter().filter(|node| !needs_ssd || node["metadata"]["labels"]["disk"] == "ssd");
    // A fifth of a node is 800m. All sizes are multiples of 100m, so none of it is lost in scraps.
    deployment("later", "later", open.count() as u32 * 8, requesting(json!({"cpu": "100m"})))
}

/// A workload, or a handful of bare pods.
fn without_requests(rng: &mut Rng, name: &str) -> Vec<Value> {
    let mut spec = json!({"priorityClassName": rng.maybe_pick(40, &["high"])});
    match rng.u8(..8) {
        0 => spec = merged(spec, one_per(HOSTNAME, name)),
        1 => spec["nodeSelector"] = json!({"disk": "ssd"}),
        2 => {
            spec["containers"] = json!([container(json!({})), {"name": "proxy", "image": "proxy"}])
        }
        _ => {}
    }
    let count = rng.u32(1..=16);
    match rng.pick(&["Deployment", "Deployment", "StatefulSet", "Job", "Pod"]) {
        "Pod" => (0..count)
            .map(|at| {
                merged(
                    pod("", name, spec.clone()),
                    json!({"metadata": {"name": format!("{name}-{at}")}}),
                )
            })
            .collect(),
        "Job" => vec![json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
            "spec": {"parallelism": count, "template": template(name, merged(spec, json!({"restartPolicy": "Never"})))}})],
        "StatefulSet" => vec![merged(
            workload("StatefulSet", "", name, count, spec),
            json!({"spec": {"podManagementPolicy": "Parallel"}}),
        )],
        _ => vec![deployment("", name, count, spec)],
    }
}

impl Lab {
    fn start() -> Self {
        let controllers = &["deployment", "replicaset", "statefulset", "job", "resourcequota"];
        let cluster = ControlPlane::start_with(Options { controllers, ..Options::default() });
        let high = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000});
        cluster.api.create(&high).ok();
        cluster.api.create(&namespace_in_mode("later", "off")).ok();
        Self { replicas: Replicas::register(&cluster, "{mode: warn}"), cluster }
    }

    fn replace_nodes(&self, nodes: &[Value]) {
        self.cluster.api.delete_all("/api/v1/nodes");
        self.replicas.await_index("Node", 0);
        nodes.iter().for_each(|node| drop(self.cluster.api.create(node).ok()));
        self.replicas.await_index("Node", nodes.len());
    }

    fn run(
        &self,
        name: &str,
        mode: &str,
        neighbours: &[Value],
        quota: Option<&Value>,
        burst: &[Vec<Value>],
        later: &Value,
    ) -> Outcome {
        let api = &self.cluster.api;
        let create = |object: &Value| {
            api.create(&merged(object.clone(), json!({"metadata": {"namespace": name}})))
        };
        api.create(&namespace_in_mode(name, mode)).ok();
        if let Some(path) = quota.map(|quota| object_path(&create(quota).ok())) {
            eventually("the quota is in force", || {
                api.get(&path).ok()["status"]["used"].is_object()
            });
        }
        neighbours.iter().for_each(|pod| drop(api.create(pod).ok()));
        self.replicas.await_index("Pod", neighbours.len());

        thread::scope(|scope| {
            for objects in burst {
                scope.spawn(|| objects.iter().for_each(|object| drop(create(object))));
            }
        });
        let wanted = |object: &Value| {
            object["spec"]["replicas"]
                .as_u64()
                .or(object["spec"]["parallelism"].as_u64())
                .unwrap_or(1)
        };
        let all: u64 = burst.iter().flatten().map(wanted).sum();
        let mut outcome = Outcome::default();
        for pod in self.settled(name, all).iter().filter(|pod| pod["spec"]["nodeName"].is_string())
        {
            *outcome.placed.entry(pod["metadata"]["labels"]["app"].to_string()).or_default() += 1;
            outcome.with_defaults += usize::from(
                pod["spec"]["containers"][0]["resources"]["requests"]["cpu"].is_string(),
            );
        }
        let is_staying = |pod: &&Value| pod["metadata"]["deletionTimestamp"].is_null();
        outcome.preempted = neighbours.len()
            - api.list("/api/v1/namespaces/default/pods").iter().filter(is_staying).count();

        api.create(later).ok();
        let is_placed = |pod: &&Value| pod["spec"]["nodeName"].is_string();
        outcome.later_placed =
            self.settled("later", wanted(later)).iter().filter(is_placed).count();
        self.clear(name);
        outcome
    }

    /// The namespace's pods, once the scheduler has answered for `count` of them or nothing moves.
    fn settled(&self, namespace: &str, count: u64) -> Vec<Value> {
        let mut last = (0, Instant::now());
        wait_for("the pods have settled", || {
            let pods = self.cluster.api.list(&format!("/api/v1/namespaces/{namespace}/pods"));
            let is_answered = |pod: &&Value| !items(&pod["status"]["conditions"]).is_empty();
            let answered = pods.iter().filter(is_answered).count() as u64;
            if answered != last.0 {
                last = (answered, Instant::now());
            }
            (answered == count || last.1.elapsed() > SETTLED).then_some(pods)
        })
    }

    fn clear(&self, namespace: &str) {
        let api = &self.cluster.api;
        eventually("the namespace is empty", || {
            for (group, resource) in [
                ("apps", "deployments"),
                ("apps", "replicasets"),
                ("apps", "statefulsets"),
                ("batch", "jobs"),
            ] {
                for namespace in [namespace, "later"] {
                    let path = format!("/apis/{group}/v1/namespaces/{namespace}/{resource}");
                    api.delete_all(&format!("{path}?propagationPolicy=Background"));
                }
            }
            [namespace, "later", "default"]
                .iter()
                .for_each(|name| api.delete_all(&format!("/api/v1/namespaces/{name}/pods")));
            api.list("/api/v1/pods").is_empty()
        });
        self.replicas.await_index("Pod", 0);
    }
}
