//! Replica bounds against the real scheduler: as many as it binds are admitted, and
//! one more is flagged.

use serde_json::{Value, json};

use super::PLAIN;
use super::generate::workloads::{self, TEMPLATE_HASH};
use super::generate::{Dice, nodes, pods};
use super::oracle::lab::{Lab, World};
use super::oracle::scheduler::Binding;
use super::run::{Disagreement, Fault, Plan, Round};
use crate::support::objects::{merged, pod, workload};
use crate::support::{Podfit, Review};

const WORKLOADS_PER_CLUSTER: usize = 10;
/// Counting stops here.
const PLENTY: u32 = 14;

#[test]
#[ignore = "needs K8S_BIN"]
fn bounds_agree_with_the_scheduler() {
    let outcomes = &["workloads", "one more denied", "busy cluster"];
    Plan {
        name: "replicas",
        quick_cases: 150,
        cases_per_round: WORKLOADS_PER_CLUSTER as u64,
        outcomes,
    }
    .run(|| Lab::binding(&[]), play);
}

fn play(lab: &Lab<Binding>, round: &mut Round) {
    let rng = &mut round.rng;
    let count = rng.usize(2..=6);
    let troubled = nodes::troubled(rng, count);
    let calm = World::empty(troubled.iter().map(nodes::healed));
    let busy = (rng.percent(30)).then(|| World {
        residents: rng.several(1..=2 * count, |rng| pods::resident(rng, &troubled)),
        nodes: troubled,
    });
    let kinds = ["Deployment", "Deployment", "StatefulSet", "ReplicaSet"];
    let workloads: Vec<_> = (0..WORKLOADS_PER_CLUSTER)
        .map(|_| workload(rng.pick(&kinds), "shop", "web", 1, workloads::spec(rng)))
        .collect();

    // What runs on the healed, empty nodes must be admitted on the busy ones too.
    lab.build(&calm);
    let mut reached: Vec<_> =
        workloads.iter().map(|workload| most_bound(lab, workload, PLENTY)).collect();
    if let Some(busy) = &busy {
        lab.build(busy);
        for (workload, reached) in workloads.iter().zip(&mut reached) {
            *reached = most_bound(lab, workload, PLENTY).max(reached.clone());
        }
    }

    let cluster = lab.snapshot(&[]);
    let podfit = Podfit::on_snapshot(&cluster, PLAIN);
    for (workload, (bound, refusal)) in workloads.iter().zip(reached) {
        round.count("workloads");
        let stored = lab.api.dry_run(workload).ok();
        let ask = |replicas: u32| {
            let mut spec = json!({"replicas": replicas});
            if stored["kind"] == "Deployment" {
                // Advice on the next rollout must not pass for a warning about replicas.
                spec["strategy"] = json!({"type": "Recreate", "rollingUpdate": null});
            }
            let review = Review::create(&merged(stored.clone(), json!({"spec": spec})));
            (podfit.validate(&review), review)
        };
        let (as_many, one_more, advice) = (ask(bound), ask(bound + 1), ask(1).0.warnings);
        let answer = &one_more.0;
        let is_warned =
            !answer.warnings.is_empty() && (answer.verdict != "fits" || answer.warnings != advice);
        let mut faults = vec![(!as_many.0.allowed).then_some((Fault::FalseDenial, &as_many))];
        if busy.is_some() {
            round.count("busy cluster");
        } else if bound == PLENTY {
            round.count("no bound met");
        } else if !answer.allowed {
            round.count("one more denied");
            faults.push(
                (recommended(&answer.message) > Some(bound))
                    .then_some((Fault::WrongFix, &one_more)),
            );
        } else if is_warned {
            round.count("one more warned about");
        } else {
            faults.push(Some((Fault::MissedNever, &one_more)));
        }
        for (fault, (podfit, review)) in faults.into_iter().flatten() {
            let kubernetes = format!("bound {bound} replicas, then: {refusal}");
            round.report(Disagreement { fault, kubernetes, podfit, cluster: &cluster, review });
        }
    }
}

/// The number in a fix such as `Use 2 replicas.`
fn recommended(reason: &str) -> Option<u32> {
    let (_, fix) = reason.rsplit_once(". Use ").or(reason.rsplit_once(". Or use "))?;
    fix.split_once(" replica")?.0.parse().ok()
}

/// Gives the scheduler replicas until it refuses one, then removes them.
/// Returns their number and its reason.
pub fn most_bound(lab: &Lab<Binding>, workload: &Value, plenty: u32) -> (u32, String) {
    let mut replica = pod("shop", "web", workload["spec"]["template"]["spec"].clone());
    replica["metadata"]["labels"]["replica"] = json!("");
    if workload["kind"] == "Deployment" {
        replica["metadata"]["labels"][TEMPLATE_HASH] = json!("5d4f8");
    }
    let (mut bound, mut refusals) = (0, Vec::new());
    // A first refusal may come before the scheduler has heard that the last
    // workload's pods are gone.
    while bound < plenty && refusals.len() < 2 {
        match lab.bind(&replica) {
            Ok(_) => bound += 1,
            Err(reason) => refusals.push(reason),
        }
    }
    lab.api.delete_all("/api/v1/namespaces/shop/pods?labelSelector=replica");
    (bound, refusals.pop().unwrap_or_default())
}
