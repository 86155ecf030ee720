//! Pod verdicts against the real scheduler.

use super::PLAIN;
use super::generate::{Dice, nodes, pods};
use super::oracle::lab::{Lab, World};
use super::oracle::scheduler::Probing;
use super::oracle::verdicts::{Truth, judge, judge_closely};
use super::run::{Disagreement, Fault, Plan, Round};
use crate::support::{Answer, Podfit, Review};

const PODS_PER_CLUSTER: usize = 100;

#[test]
#[ignore = "needs K8S_BIN"]
fn verdicts_agree_with_the_scheduler() {
    let outcomes = &["fits", "waits", "never"];
    Plan { name: "pods", quick_cases: 1000, cases_per_round: PODS_PER_CLUSTER as u64, outcomes }
        .run(Lab::probing, play);
}

fn play(lab: &Lab<Probing>, round: &mut Round) {
    let rng = &mut round.rng;
    let count = rng.usize(1..=6);
    let nodes = nodes::troubled(rng, count);
    let world = World {
        residents: rng.several(0..=2 * count + 1, |rng| pods::resident(rng, &nodes)),
        nodes,
    };
    let pods: Vec<_> = (0..PODS_PER_CLUSTER).map(|_| pods::candidate(rng)).collect();

    lab.build(&world);
    let cluster = lab.snapshot();
    let podfit = Podfit::on_snapshot(&cluster, PLAIN);
    for (pod, mut truth) in pods.iter().zip(judge(lab, &world, &pods)) {
        let review = Review::create(&truth.pod);
        let answer = podfit.validate(&review);
        if fault(&truth, &answer).is_some() {
            // The scheduler can hear of a new pod just before the change that
            // preceded it, so it is asked again.
            truth = judge_closely(lab, &world, pod);
        }
        round.count(truth.verdict);
        if let Some(fault) = fault(&truth, &answer) {
            let kubernetes = format!("{}: {}", truth.verdict, truth.evidence);
            round.report(Disagreement {
                fault,
                kubernetes,
                podfit: &answer,
                cluster: &cluster,
                review: &review,
            });
        }
    }
}

fn fault(truth: &Truth, answer: &Answer) -> Option<Fault> {
    match (truth.verdict, answer.allowed) {
        ("never", false) => None,
        ("never", true) => Some(Fault::MissedNever),
        (_, false) => Some(Fault::FalseDenial),
        ("waits", true) if answer.warnings.is_empty() => Some(Fault::WrongVerdict),
        (verdict, true) => (answer.verdict != verdict).then_some(Fault::WrongVerdict),
    }
}
