//! Rollouts against the real Deployment controller: a denied one must really hang,
//! and a hung one must be flagged.

use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::PLAIN;
use super::generate::{Dice, nodes, workloads};
use super::oracle::lab::{Lab, World};
use super::oracle::rollout::{DEPLOYMENTS, End, QUOTAS, REPLICA_SETS, run_to_rest};
use super::oracle::scheduler::Binding;
use super::replicas::most_bound;
use super::run::{Disagreement, Fault, Plan, Round};
use crate::support::objects::{deployment, quota};
use crate::support::{Answer, FakeKubelet, Podfit, Review, eventually, object_path};

const MOST_REPLICAS: u32 = 5;
const STILLNESS: Duration = Duration::from_millis(300);

#[test]
#[ignore = "needs K8S_BIN"]
fn hangs_agree_with_the_controller() {
    let start = || {
        let lab = Lab::binding(&["deployment", "replicaset", "resourcequota"]);
        (FakeKubelet::start(&lab.api), lab)
    };
    let outcomes = &["admitted and complete", "denied and hung"];
    Plan { name: "rollouts", quick_cases: 40, cases_per_round: 1, outcomes }
        .run(start, |(_, lab), round| play(lab, round));
}

fn play(lab: &Lab<Binding>, round: &mut Round) {
    let first = set_the_stage(lab, &mut round.rng);
    lab.api.create(&first).ok();
    let before = run_to_rest(lab, STILLNESS);

    let cluster = lab.snapshot(&[DEPLOYMENTS, REPLICA_SETS, QUOTAS]);
    let (next, path) = (workloads::next_version(&mut round.rng, &first), object_path(&first));
    let review =
        Review::update(&before.deployment, &lab.api.put(&format!("{path}?dryRun=All"), &next).ok());
    let answer = Podfit::on_snapshot(&cluster, PLAIN).validate(&review);

    lab.api.put(&path, &next).ok();
    let mut after = run_to_rest(lab, STILLNESS);
    // On a busy machine, a slow rollout can pass for a stuck one. So can one whose pod the scheduler
    // will not try again for five minutes, which it does after deleting a pod that matched only some
    // anti-affinity terms. A new pod is tried at once, and each replica may need that.
    for _ in 0..MOST_REPLICAS {
        if after.is_complete() || fault(after.end_since(&before), &answer).is_none() {
            break;
        }
        lab.api.delete_now("/api/v1/namespaces/shop/pods?fieldSelector=status.phase%3DPending");
        after = run_to_rest(lab, 10 * STILLNESS);
    }
    let end = after.end_since(&before);
    round.count(match (answer.allowed, end) {
        (true, End::Complete) if answer.warnings.iter().any(|it| it.contains("may hang")) => {
            "warned about and complete"
        }
        (true, End::Complete) => "admitted and complete",
        (true, _) if answer.warnings.is_empty() => "admitted and stuck",
        (true, _) => "warned about and stuck",
        (false, End::Complete) => "denied and complete",
        (false, End::Stalled) => "denied and stalled",
        (false, End::Hung) => "denied and hung",
    });
    if let Some(fault) = fault(end, &answer) {
        let kubernetes = format!("{end:?}: {}", after.obstacle());
        round.report(Disagreement {
            fault,
            kubernetes,
            podfit: &answer,
            cluster: &cluster,
            review: &review,
        });
    }
}

fn fault(end: End, answer: &Answer) -> Option<Fault> {
    match end {
        End::Complete if !answer.allowed => Some(Fault::FalseDenial),
        End::Hung if answer.allowed && answer.warnings.is_empty() => Some(Fault::MissedNever),
        End::Stalled if answer.allowed && answer.warnings.is_empty() => Some(Fault::MissedStall),
        _ => None,
    }
}

/// Sets up nodes and perhaps a quota, and gives a Deployment that fills one of them or nearly so.
fn set_the_stage(lab: &Lab<Binding>, rng: &mut Rng) -> Value {
    // With no garbage collector, each owner goes before what it would make again.
    eventually("the last round's workload is gone", || {
        [DEPLOYMENTS, REPLICA_SETS, QUOTAS]
            .iter()
            .all(|path| lab.api.delete_now(path).ok()["items"] == json!([]))
    });
    let (mut first, room) = loop {
        let count = rng.usize(1..=4);
        lab.build(&World::empty(nodes::troubled(rng, count).iter().map(nodes::healed)));
        let candidates =
            rng.several(4..=4, |rng| deployment("shop", "web", 1, workloads::spec(rng)));
        let mut measured =
            candidates.into_iter().map(|it| (most_bound(lab, &it, MOST_REPLICAS).0, it));
        if let Some((room, first)) = measured.find(|(room, _)| *room > 0) {
            break (first, room);
        }
    };
    let replicas = (room - u32::from(rng.percent(20))).max(1);
    first["spec"]["replicas"] = json!(replicas);
    first["spec"]["strategy"] = workloads::strategy(rng);

    if rng.percent(if room == MOST_REPLICAS { 60 } else { 15 }) {
        let spare = rng.pick(&[0, 0, 1]);
        let mut hard = json!({"pods": replicas + spare});
        if first["spec"]["template"]["spec"]["containers"][0]["resources"]
            == json!({"requests": {"cpu": "100m"}})
        {
            // The pod count stays in the quota, since it shows when the controller has recounted.
            hard = json!({"pods": 100, "requests.cpu": format!("{}m", 100 * (replicas + spare) + rng.pick(&[0, 50]))});
        }
        let path = object_path(&lab.api.create(&quota("shop", "tight", hard)).ok());
        eventually("the quota is in force", || {
            lab.api.get(&path).ok()["status"]["used"]["pods"] == "0"
        });
    }
    first
}
