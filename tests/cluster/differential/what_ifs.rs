//! Node what-ifs against really making the change.
//!
//! podfit is asked on the unchanged cluster. Then the nodes are changed and the pods that this
//! evicts go back to the real scheduler. Last, each workload starts afresh on the empty nodes,
//! which shows whether it is stuck for good.

use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use super::PLAIN;
use super::generate::pods::Fate;
use super::generate::{Dice, items, nodes, workloads};
use super::oracle::lab::{Lab, World};
use super::oracle::scheduler::Binding;
use super::run::{Fault, Plan, Round, outline};
use crate::support::objects::{HOSTNAME, ZONE, merged, workload};

const WORKLOADS_PER_CLUSTER: usize = 4;

#[test]
#[ignore = "needs K8S_BIN"]
fn what_ifs_agree_with_making_the_change() {
    let outcomes = &["never", "runs on", "stuck for good", "newly stuck", "newly able"];
    Plan { name: "what-ifs", quick_cases: 25, cases_per_round: 1, outcomes }
        .run(|| Lab::binding(&[]), play);
}

struct App {
    set: Value,
    /// Each replica as it was sent, with its node if it has one.
    pods: Vec<(Value, Option<String>)>,
}

fn play(lab: &Lab<Binding>, round: &mut Round) {
    let rng = &mut round.rng;
    let count = rng.usize(3..=6);
    let today: Vec<Value> = nodes::troubled(rng, count).iter().map(nodes::healed).collect();
    let (flags, changed) = change(rng, &today);

    lab.build(&World::empty(today));
    let mut apps: Vec<App> = (0..WORKLOADS_PER_CLUSTER).map(|number| app(rng, number)).collect();
    let mut cluster = Vec::new();
    for App { set, pods } in &mut apps {
        cluster.push(lab.api.dry_run(set).ok());
        for (index, (pod, node)) in pods.iter_mut().enumerate() {
            *node = bind(lab, pod);
            let name = format!("{}-{index}", text(&set["metadata"]["name"]));
            let pending = merged(pod.clone(), json!({"metadata": {"name": name}}));
            cluster.extend(node.is_none().then(|| lab.api.dry_run(&pending).ok()));
        }
    }
    cluster.extend(lab.snapshot(&[]));
    let answer = ask(&cluster, &flags);

    // The pods that the change leaves alone keep their nodes, and the rest are scheduled.
    let staying = |(pod, node): &(Value, Option<String>)| {
        let node = changed.iter().find(|it| it["metadata"]["name"].as_str() == node.as_deref())?;
        (!is_evicted(pod, node))
            .then(|| merged(pod.clone(), json!({"spec": {"nodeName": node["metadata"]["name"]}})))
    };
    let residents = apps.iter().flat_map(|app| &app.pods).filter_map(staying);
    let residents = residents.map(|pod| (pod, Fate::Stays)).collect();
    lab.build(&World { nodes: changed.clone(), residents });
    let is_whole =
        |app: &App| app.pods.iter().all(|it| staying(it).is_some() || bind(lab, &it.0).is_some());
    let whole: Vec<bool> = apps.iter().map(is_whole).collect();

    for (app, is_whole) in apps.iter().zip(whole) {
        lab.build(&World::empty(changed.clone()));
        let starts_afresh = app.pods.iter().all(|(pod, _)| bind(lab, pod).is_some());
        let name = &app.set["metadata"]["name"];
        let named = |list: &Value| items(list).iter().find(|it| it["name"] == *name).cloned();
        let result = named(&answer["results"]).expect("a result");
        let (verdict, shift) = (&result["verdict"], named(&answer["whatIf"]["newlyStuck"]));
        let is_pod_named = items(&answer["results"])
            .iter()
            .any(|it| it["kind"] == "Pod" && owns(&cluster, name, &it["name"]));
        let fault = if verdict == "never" && starts_afresh {
            Some(Fault::FalseDenial)
        } else if shift
            .as_ref()
            .is_some_and(|it| it["after"] == "never" && it["onceRestarted"] != true)
            && is_whole
        {
            // It was said to be stuck at once.
            Some(Fault::FalseDenial)
        } else if verdict == "fits" && !is_pod_named && !is_whole && !starts_afresh {
            Some(Fault::MissedNever)
        } else {
            None
        };
        for (outcome, holds) in [
            ("never", verdict == "never"),
            ("runs on", is_whole),
            ("stuck for good", !is_whole && !starts_afresh),
            ("newly stuck", shift.is_some()),
            ("newly able", named(&answer["whatIf"]["newlyAble"]).is_some()),
        ] {
            holds.then(|| round.count(outcome));
        }
        if let Some(fault) = fault {
            let nodes: Vec<_> = app.pods.iter().map(|(_, node)| node).collect();
            let what = format!(
                "{flags:?}: whole {is_whole}, afresh {starts_afresh}\n  podfit: {verdict} {} {shift:?}\n  {} on {nodes:?}\n  changed: {}",
                result["findings"],
                outline(&app.set),
                outline(&changed.clone().into()),
            );
            round.fail(fault, &what);
        }
    }
}

fn owns(cluster: &[Value], set: &Value, pod: &Value) -> bool {
    let mut all = cluster.iter().map(|object| &object["metadata"]);
    all.any(|it| it["name"] == *pod && it["ownerReferences"][0]["name"] == *set)
}

fn app(rng: &mut Rng, number: usize) -> App {
    let (name, replicas) = (format!("app{number}"), rng.u32(1..=3));
    let spec = workloads::spec(rng).to_string().replace("\"web\"", &format!("{name:?}"));
    let set = workload("ReplicaSet", "shop", &name, replicas, serde_json::from_str(&spec).unwrap());
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "ownerReferences": [owner]}});
    App { pods: vec![(merged(set["spec"]["template"].clone(), pod), None); replicas as usize], set }
}

/// A first refusal may come before the scheduler has heard of the last change.
fn bind(lab: &Lab<Binding>, pod: &Value) -> Option<String> {
    let bound = lab.bind(pod).or_else(|_| lab.bind(pod)).ok()?;
    Some(text(&bound["spec"]["nodeName"]).to_owned())
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

/// By the taint that `change` gives, which only a toleration of every key can match.
fn is_evicted(pod: &Value, node: &Value) -> bool {
    let tolerates = |it: &Value| {
        it["key"].as_str().is_none_or(str::is_empty)
            && it["effect"].as_str().is_none_or(|effect| ["", "NoExecute"].contains(&effect))
            && it["tolerationSeconds"].is_null()
    };
    items(&node["spec"]["taints"])
        .iter()
        .any(|it| it["key"] == "retired" && it["effect"] == "NoExecute")
        && !items(&pod["spec"]["tolerations"]).iter().any(tolerates)
}

/// One to three flags, and the nodes as they are afterwards.
fn change(rng: &mut Rng, today: &[Value]) -> (Vec<String>, Vec<Value>) {
    let (mut flags, mut edited) = (Vec::new(), today.to_vec());
    let (mut removed, mut copies) = (Vec::new(), Vec::new());
    // The first node is never removed, since a lab needs one.
    for _ in 0..rng.usize(1..=3) {
        let model = &today[rng.usize(1..today.len())]["metadata"]["labels"];
        let key = rng.pick(&[HOSTNAME, ZONE, "disk"]);
        let selector =
            model[key].as_str().map_or(format!("!{key}"), |value| format!("{key}={value}"));
        let selected: Vec<usize> = (0..today.len())
            .filter(|at| today[*at]["metadata"]["labels"][key] == model[key])
            .collect();
        let mut edit =
            |change: &dyn Fn(&mut Value)| selected.iter().for_each(|at| change(&mut edited[*at]));
        let (flag, value) = match rng.u8(..8) {
            0 | 1 if !selected.contains(&0) => {
                removed.extend(selected);
                flags.extend(["--without-nodes".into(), selector]);
                continue;
            }
            0..=3 => {
                let count = rng.usize(1..=3);
                copies.push((selected, count));
                ("--add-nodes", count.to_string())
            }
            4 | 5 => {
                let effect = rng.pick(&["NoSchedule", "NoExecute"]);
                let taint = json!({"key": "retired", "effect": effect});
                edit(&|node| {
                    let taints = node["spec"]["taints"].as_array_mut().expect("taints");
                    taints.extend((!taints.contains(&taint)).then(|| taint.clone()));
                });
                ("--taint-nodes", format!("retired:{effect}"))
            }
            _ => {
                let (key, value) =
                    rng.pick(&[(ZONE, "a"), (ZONE, "d"), ("disk", "ssd"), ("rack", "r1")]);
                let value = (model[key].is_null() || rng.percent(70)).then_some(value);
                edit(&|node| {
                    json_patch::merge(node, &json!({"metadata": {"labels": {key: value}}}))
                });
                ("--label-nodes", value.map_or(format!("{key}-"), |value| format!("{key}={value}")))
            }
        };
        flags.extend([flag.into(), selector, value]);
    }

    let kept = (0..today.len()).filter(|at| !removed.contains(at));
    let mut changed: Vec<Value> = kept.map(|at| edited[at].clone()).collect();
    for (mut models, count) in copies {
        if models.iter().any(|at| !removed.contains(at)) {
            models.retain(|at| !removed.contains(at));
        }
        for model in models.iter().cycle().take(count).map(|at| &edited[*at]) {
            let name = format!("new{}", changed.len());
            let host = model["metadata"]["labels"].get(HOSTNAME).map(|_| &name);
            changed.push(merged(
                model.clone(),
                json!({"metadata": {"name": name, "labels": {HOSTNAME: host}}}),
            ));
        }
    }
    (flags, changed)
}

fn ask(cluster: &[Value], flags: &[String]) -> Value {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let snapshot = json!({"apiVersion": "v1", "kind": "List", "items": cluster});
    std::fs::write(folder.path().join("cluster.json"), snapshot.to_string())
        .expect("write the snapshot");
    std::fs::write(folder.path().join("config.yaml"), PLAIN).expect("write the configuration");
    let mut command = Command::new(env!("CARGO_BIN_EXE_podfit"));
    command.env_clear().current_dir(&folder);
    command.args("check --snapshot cluster.json --config config.yaml -o json".split(' '));
    let output = command.args(flags).output().expect("start podfit");
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{flags:?}: {output:?}"))
}
