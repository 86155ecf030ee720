//! What holds on every random cluster.

use fastrand::Rng;

use super::*;
use crate::schedule::control_plane::Workload;
use crate::schedule::controllers::{Controller, Deployment, Replicas};
use crate::schedule::filters::CycleState;
use crate::schedule::forecast::Forecast;
use crate::schedule::{OwnPods, at_least, proof};

fn random_spec(rng: &mut Rng) -> String {
    let selector = |rng: &mut Rng| {
        let (app, key) = (pick(rng, &["web", "web", "db"]), pick(rng, &["HOST", "ZONE"]));
        format!("labelSelector: {{matchLabels: {{app: {app}}}}}, topologyKey: {key}")
    };
    let ports = pick(rng, &["", "", "", "ports: [{containerPort: 1, hostPort: 80}]"]);
    let requests = format!("resources: {{requests: {{cpu: {}m}}}}", pick(rng, &[100, 500, 1500]));
    let mut entries = vec![format!("containers: [{{name: app, {requests}, {ports}}}]")];
    let rules = ["podAffinity", "podAntiAffinity"].map(|rule| {
        if rng.u8(..4) == 0 {
            format!("{rule}: {{REQUIRED: [{{{}}}]}},", selector(rng))
        } else {
            String::new()
        }
    });
    entries.push(format!("affinity: {{{}}}", rules.concat()));
    let spreads = (0..pick(rng, &[0, 1, 1, 2])).map(|_| {
        format!(
            "{{{}, maxSkew: {}, whenUnsatisfiable: DoNotSchedule}},",
            selector(rng),
            rng.u8(1..3)
        )
    });
    entries.push(format!("topologySpreadConstraints: [{}]", spreads.collect::<String>()));
    entries.join(", ")
}

fn random_cluster(rng: &mut Rng) -> Vec<Value> {
    let count = rng.usize(2..9);
    let mut objects = Vec::new();
    for at in 0..count {
        let (zone, cordon) = (rng.u8(..3), rng.u8(..8) == 0);
        objects.push(node(
            &format!("n{at}"),
            &format!("ZONE: z{zone}"),
            &format!("spec: {{unschedulable: {cordon}}}"),
        ));
    }
    for at in 0..rng.usize(..count * 2) {
        let spec = if rng.u8(..4) == 0 { random_spec(rng) } else { cpus(1, 0) };
        objects.push(on(
            &format!("n{}", rng.usize(..count)),
            &format!("p{at}"),
            pick(rng, &["web", "db"]),
            &spec,
        ));
    }
    objects
}

/// The feasible nodes by their score, and how many nodes each reason rules out.
fn answers(simulator: &mut Simulator, pod: PodId) -> (Vec<String>, Vec<usize>) {
    let nodes = simulator.cx.cluster.nodes();
    let cycle = simulator.cycle(pod).unwrap();
    let ranked =
        cycle.ranked_nodes(usize::MAX).into_iter().map(|node| nodes.name(node).to_string());
    (ranked.collect(), cycle.rejections().iter().map(|(_, nodes)| nodes.len()).collect())
}

#[test]
fn the_state_after_moves_is_that_of_a_cluster_built_afresh_and_reverting_undoes_it() {
    for seed in seeds(200) {
        let rng = &mut Rng::with_seed(seed);
        let (world, specs) =
            (World::of(&random_cluster(rng)), [random_spec(rng), random_spec(rng)]);
        let cx = context(&world);
        let mut simulator = Simulator::new(&cx);
        let pods = specs.each_ref().map(|spec| first_pod(&mut simulator, &pod(spec)));
        let (mark, before) = (simulator.mark(), answers(&mut simulator, pods[0]));
        for _ in 0..8 {
            let node = rng.u32(..world.cluster.nodes().all().len() as u32);
            match simulator.snapshot().pods_on(node).pop().filter(|_| rng.bool()) {
                Some(leaving) => simulator.remove(leaving),
                None => drop(simulator.schedule(pick(rng, &pods)).unwrap()),
            }
        }

        let mut view = world.cluster.clone();
        view.apply_moves(simulator.snapshot().log());
        let fresh_cx = Context::new(&view, &world.config, 0);
        let mut fresh = Simulator::new(&fresh_cx);
        let fresh_pod = first_pod(&mut fresh, &pod(&specs[0]));
        assert_eq!(answers(&mut simulator, pods[0]), answers(&mut fresh, fresh_pod), "seed {seed}");
        simulator.revert(mark);
        assert_eq!(answers(&mut simulator, pods[0]), before, "seed {seed}");
    }
}

#[test]
fn every_forecast_lies_between_the_lower_and_the_upper_bound() {
    let (mut sure, mut impossible) = (0, 0);
    for seed in seeds(400) {
        let rng = &mut Rng::with_seed(seed);
        let (world, json, replicas) =
            (World::of(&random_cluster(rng)), pod(&random_spec(rng)), rng.u64(1..7));
        let cx = context(&world);
        let (pod, mut simulator) = (info(&cx, &json), Simulator::new(&cx));
        let eligible = Eligible::of(&cx, pod).unwrap();
        let owner = Owner { kind: Kind::ReplicaSet, name: pick(rng, &["web", "none"]).into() };
        let old = OwnPods::of(&cx, "shop", &owner);

        let template = first_pod(&mut simulator, &json).template;
        let pods = Replicas {
            outdated: (0..).zip(old.bound(&cx).map(Into::into)).collect(),
            ..Replicas::default()
        };
        let controller = Controller::Deployment(Deployment {
            replicas,
            max_surge: 1,
            max_unavailable: rng.u64(..2),
        });
        let run =
            Forecast::of(&mut simulator, &[Workload { controller, template, pods }], replicas)
                .unwrap()
                .run;
        let ends = run.stalls[0].is_none();

        let mut state = CycleState::new(&cx, pod, &eligible, None).unwrap();
        match at_least::all_get_a_node(&cx, &mut state, replicas, !old.is_empty()).unwrap() {
            Some(true) => {
                assert!(ends, "seed {seed}");
                sure += 1;
            }
            Some(false) if old.is_empty() => {
                assert!(!ends || !run.end.victims.is_empty(), "seed {seed}")
            }
            _ => {}
        }
        if old.is_empty()
            && proof::max_replicas(&cx, pod, &eligible, &old, &old).unwrap().pods < replicas
        {
            assert!(!ends, "seed {seed}");
            impossible += 1;
        }
    }
    assert!(sure > 40 && impossible > 10, "{sure} sure, {impossible} impossible");
}

#[test]
fn no_answer_depends_on_the_order_in_which_the_cluster_was_read() {
    for seed in seeds(100) {
        let rng = &mut Rng::with_seed(seed);
        let old = workload("Deployment", 3, &random_spec(rng));
        let spec = format!("priority: {}, {}", rng.u8(..2), random_spec(rng));
        let new = workload("Deployment", rng.i32(2..6), &spec);
        let mut objects = [random_cluster(rng), running(&old, &["n0", "n1", "n1"])].concat();
        let first = World::of(&objects).update(&old, &new);
        rng.shuffle(&mut objects);
        assert_eq!(World::of(&objects).update(&old, &new), first, "seed {seed}");
    }
}
