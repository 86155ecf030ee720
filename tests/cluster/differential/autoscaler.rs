//! podfit against a stand-in for cluster-autoscaler, which asks the real scheduler.
//!
//! For a pending pod, the stand-in tries a copy of a node of each group that is below its maximum,
//! and keeps the first that the pod is bound to. A group without a node has a template instead.
//! A new node may come up in any of its group's zones, of which podfit is told nothing.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;
use serde_json::{Value, json};

use super::generate::{Dice, without_nulls};
use super::oracle::lab::{Lab, Scheduler, World};
use super::oracle::scheduler::Binding;
use super::run::{Disagreement, Fault, Plan, Round};
use crate::support::objects::{HOSTNAME, ZONE, merged, node, one_per, pod, requesting, workload};
use crate::support::{Podfit, Review, eventually, object_path};

const WORKLOADS_PER_CLUSTER: usize = 10;
/// Counting stops here.
const PLENTY: usize = 9;
const NODE_GROUP: &str = "eks.amazonaws.com/nodegroup";
const POOLS: [&str; 3] = ["general", "batch", "data"];
const GPU: &str = "example.com/gpu";

struct Group {
    id: String,
    template: Value,
    zones: Vec<&'static str>,
    size: usize,
    max_size: usize,
    is_cordoned: bool,
}

impl Group {
    fn random(rng: &mut Rng, pool: &str, is_eks: bool, may_hide: bool) -> Self {
        let labels = json!({"pool": pool, NODE_GROUP: is_eks.then_some(pool), "disk": rng.maybe_pick(60, &["ssd", "hdd"])});
        let size = json!({"cpu": rng.pick(&["2", "4", "8"]), "memory": rng.pick(&["8Gi", "16Gi"]), GPU: rng.maybe_pick(25, &["1", "2"])});
        let taints = json!([rng.maybe(35, |_| json!({"key": pool, "effect": "NoSchedule"}))]);
        let shape =
            json!({"spec": {"taints": taints}, "status": {"capacity": size, "allocatable": size}});
        let is_hidden = may_hide && rng.bool();
        let size = if is_hidden && rng.percent(70) { 0 } else { rng.usize(1..=3) };
        Self {
            id: match is_eks {
                true => format!("eks-{pool}-7ac91e04-55d2-4b0f-a1c3-0f6b2d8e9a17"),
                false => format!("asg-{}", rng.u32(..)),
            },
            template: without_nulls(merged(node(pool, labels), shape)),
            zones: rng
                .pick(&[&["a"][..], &["b"], &["a", "b"], &["a", "b", "c"], &["a", "b", "c"]])
                .to_vec(),
            size,
            max_size: size + rng.usize(0..=2),
            is_cordoned: is_hidden,
        }
    }

    fn node(&self, number: usize, zone: &str) -> Value {
        let name =
            format!("{}-{number}{zone}", self.template["metadata"]["name"].as_str().unwrap());
        merged(
            self.template.clone(),
            json!({"metadata": {"name": name, "labels": {HOSTNAME: name, ZONE: zone}}}),
        )
    }

    fn nodes(&self) -> impl Iterator<Item = Value> {
        (0..self.size).zip(self.zones.iter().cycle()).map(|(number, zone)| self.node(number, zone))
    }
}

fn status(groups: &[Group]) -> Value {
    let group = |Group { id, size, max_size, .. }: &Group| json!({"name": id, "health": {"nodeCounts": {"registered": {"total": size, "ready": size}}, "maxSize": max_size}});
    let status = json!({"autoscalerStatus": "Running", "nodeGroups": groups.iter().map(group).collect::<Vec<_>>()});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"status": serde_saphyr::to_string(&status).unwrap()},
        "metadata": {"namespace": "kube-system", "name": "cluster-autoscaler-status"}})
}

/// Everyday rules, of which some are mistakes.
fn spec(rng: &mut Rng) -> Value {
    let requests = json!({"cpu": rng.pick(&["100m", "250m", "500m", "500m", "1", "1", "1", "2", "2", "3", "6", "500"]),
        "memory": rng.maybe_pick(40, &["1Gi", "1Gi", "2Gi", "4Gi", "6Gi", "6Gi", "12Gi", "9Ti"]), GPU: rng.maybe_pick(10, &["1", "2"])});
    let mut spec = requesting(requests.clone());
    spec["containers"][0]["resources"]["limits"] = json!({GPU: requests[GPU]});
    spec["containers"][0]["ports"] =
        rng.maybe_pick(10, &[json!([{"containerPort": 80, "hostPort": 80}])]);
    let spread = |rng: &mut Rng| {
        let key = rng.pick(&[ZONE, ZONE, ZONE, HOSTNAME, "topology.kubernetes.io/zones"]);
        json!([{"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"app": "web"}}}])
    };
    let rules = json!({
        "nodeSelector": {
            "pool": rng.maybe_pick(30, &["general", "general", "general", "batch", "batch", "data", "genral"]),
            NODE_GROUP: rng.maybe_pick(8, &POOLS),
            "disk": rng.maybe_pick(10, &["ssd", "ssd", "hdd", "sdd"]),
            ZONE: rng.maybe_pick(10, &["a", "b", "c"]),
        },
        "tolerations": rng.several(0..=4, |rng| json!({"key": rng.pick(&POOLS), "operator": "Exists"})),
        "topologySpreadConstraints": rng.maybe(25, spread),
        "affinity": rng.maybe(35, |rng| one_per(rng.pick(&[HOSTNAME, HOSTNAME, HOSTNAME, ZONE]), "web")["affinity"].take()),
    });
    without_nulls(merged(spec, rules))
}

/// How many replicas the scheduler binds, with the nodes that the stand-in adds for them.
fn most_placed(lab: &Lab<Binding>, groups: &[Group], spec: &Value) -> u32 {
    let replica = pod("shop", "web", spec.clone());
    let mut sizes: Vec<_> = groups.iter().map(|group| group.size).collect();
    let mut add_node = || {
        for (group, size) in
            groups.iter().zip(&mut sizes).filter(|(group, size)| **size < group.max_size)
        {
            for copy in group.zones.iter().map(|zone| group.node(*size, zone)) {
                lab.api.create(&copy).ok();
                let on_it = json!({"nodeSelector": {HOSTNAME: copy["metadata"]["name"]}, "tolerations": [{"operator": "Exists"}]});
                let scout = pod("spare", "scout", on_it);
                eventually("the scheduler knows the copy", || Binding::would_place(lab, &scout));
                if lab.bind(&replica).is_ok() {
                    *size += 1;
                    return true;
                }
                lab.api.delete_now(&object_path(&copy)).ok();
            }
        }
        false
    };
    (0..PLENTY).take_while(|_| lab.bind(&replica).is_ok() || add_node()).count() as u32
}

/// Runs podfit on a snapshot, and gives what it printed.
fn command(line: &[&str], cluster: &[Value], config: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": cluster});
    std::fs::write(folder.path().join("cluster.json"), list.to_string()).unwrap();
    std::fs::write(folder.path().join("config.yaml"), config).unwrap();
    let mut podfit = Command::new(env!("CARGO_BIN_EXE_podfit"));
    podfit
        .current_dir(&folder)
        .args(line)
        .args(["--snapshot=cluster.json", "--config=config.yaml"]);
    let output = podfit.output().unwrap();
    assert!(output.status.success(), "{line:?} with {config}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[derive(Default)]
struct Tally {
    never_placed: AtomicU32,
    denied: AtomicU32,
}

#[test]
#[ignore = "needs K8S_BIN"]
fn what_an_autoscaler_would_place_is_admitted_and_the_rest_nearly_always_denied() {
    let outcomes =
        &["placed, and admitted", "placed on new nodes, and admitted", "never placed, and denied"];
    let plan = Plan {
        name: "autoscaler",
        quick_cases: 30,
        cases_per_round: WORKLOADS_PER_CLUSTER as u64,
        outcomes,
    };
    let tally = Tally::default();
    plan.run(Lab::binding, |lab, round| play(lab, round, &tally));
    let (never_placed, denied) = (tally.never_placed.into_inner(), tally.denied.into_inner());
    println!("with a node in every group, {denied} of {never_placed} never placed were denied");
    // A long run denies nine in ten. A quick one has only a dozen or two, so it gets some slack.
    let slack = if never_placed < 100 { 2 } else { 0 };
    assert!((denied + slack) * 10 >= never_placed * 9, "too few were denied");
}

fn play(lab: &Lab<Binding>, round: &mut Round, tally: &Tally) {
    let rng = &mut round.rng;
    let (is_eks, may_hide, count) = (rng.percent(60), rng.percent(30), rng.usize(2..=3));
    let group = |(at, pool): (usize, &&str)| Group::random(rng, pool, is_eks, may_hide && at > 0);
    let groups: Vec<_> = POOLS.iter().take(count).enumerate().map(group).collect();
    let cases = rng.several(WORKLOADS_PER_CLUSTER..=WORKLOADS_PER_CLUSTER, |rng| {
        (spec(rng), rng.pick(&[1, 1, 2, 3, 4, 6, 9]))
    });
    let is_all_seen = groups.iter().all(|group| !group.is_cordoned);

    let as_it_is = groups.iter().flat_map(|group| {
        group
            .nodes()
            .map(|node| merged(node, json!({"spec": {"unschedulable": group.is_cordoned}})))
    });
    lab.build(&World::empty(as_it_is));
    let cluster = [lab.snapshot(), vec![status(&groups)]].concat();
    let printed = command(&["pools"], &cluster, "{}");
    let podfits = ["defaults: []".to_owned(), format!("defaults: []\n{printed}")]
        .map(|config| Podfit::on_snapshot(&cluster, &config));

    for (spec, wanted) in cases {
        let stored = lab.api.dry_run(&workload("ReplicaSet", "shop", "web", 1, spec.clone())).ok();
        let review = |replicas: u32| {
            Review::create(&merged(stored.clone(), json!({"spec": {"replicas": replicas}})))
        };
        // A cordon passes.
        let start = World::empty(groups.iter().flat_map(Group::nodes));
        lab.build(&start);
        let placed = most_placed(lab, &groups, &spec);
        let kubernetes = || format!("placed {placed}, with {}", status(&groups)["data"]);

        if placed > 0 {
            let review = &review(placed);
            for podfit in podfits.iter().map(|it| it.validate(review)).filter(|it| !it.allowed) {
                let (fault, kubernetes, podfit) = (Fault::FalseDenial, kubernetes(), &podfit);
                round.report(Disagreement { fault, kubernetes, podfit, cluster: &cluster, review });
            }
            let running = [lab.snapshot(), vec![status(&groups)]].concat();
            command(&["check", "--all"], &running, &command(&["pools"], &running, "{}"));
            round.count(
                match running.iter().filter(|it| it["kind"] == "Node").count() > start.nodes.len() {
                    true => "placed on new nodes, and admitted",
                    false => "placed, and admitted",
                },
            );
        }
        if wanted > placed {
            let review = &review(wanted);
            let podfit = &podfits[0].validate(review);
            if podfit.verdict == "fits" {
                let (fault, kubernetes) = (Fault::MissedNever, kubernetes());
                round.report(Disagreement { fault, kubernetes, podfit, cluster: &cluster, review });
            }
            tally.never_placed.fetch_add(is_all_seen.into(), Ordering::Relaxed);
            tally.denied.fetch_add((is_all_seen && !podfit.allowed).into(), Ordering::Relaxed);
            round.count(match podfit.verdict.as_str() {
                _ if !is_all_seen => "never placed, beside a hidden group",
                "never" => "never placed, and denied",
                "unknown" => "never placed, and in doubt",
                _ => "never placed, and said to wait",
            });
        }
    }
}
