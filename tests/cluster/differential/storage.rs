//! Volumes, StatefulSets and DaemonSets against the real scheduler and controllers: what runs is
//! admitted, and what fits has all its pods bound.

use std::time::Duration;

use serde_json::{Value, json};

use super::PLAIN;
use super::generate::storage::{self, Case};
use super::oracle::scheduler::refusal;
use super::oracle::storage::{StorageLab, is_complete};
use super::run::{Disagreement, Fault, Plan, Round};
use crate::support::{Answer, Podfit, Review, object_path};

const CASES_PER_CLUSTER: u64 = 80;
/// The scheduler looks at a claim that it binds once a second, and backs off for another.
const STILL: Duration = Duration::from_millis(1500);
/// Before a `fits` is called wrong, the cluster gets this long to go on.
const REALLY_STILL: Duration = Duration::from_secs(6);

#[test]
#[ignore = "needs K8S_BIN"]
fn volumes_stateful_sets_and_daemon_sets_agree_with_the_controllers() {
    let outcomes = &[
        "StatefulSet",
        "DaemonSet",
        "changed",
        "fits, and ran",
        "warned, and stuck",
        "denied, and stuck",
    ];
    Plan {
        name: "storage",
        quick_cases: CASES_PER_CLUSTER,
        cases_per_round: CASES_PER_CLUSTER,
        outcomes,
    }
    .run(StorageLab::start, play);
}

fn play(lab: &StorageLab, round: &mut Round) {
    let (api, seed, rng) = (&lab.lab.api, round.seed, &mut round.rng);
    let classes = storage::classes(rng);
    let cases: Vec<_> =
        (0..CASES_PER_CLUSTER).map(|at| storage::case(rng, format!("s{seed}c{at}x"))).collect();
    lab.clear();
    for object in classes.iter().chain(cases.iter().flat_map(|case| &case.objects)) {
        api.create(object).ok();
    }

    let before = lab.rest(STILL);
    let created = cases.iter().map(|case| (case, Review::create(&api.create(&case.workload).ok())));
    compare(lab, round, &before, created.collect());
    for case in &cases {
        let kinds = ["StatefulSet", "DaemonSet", "Deployment", "Pod"];
        kinds
            .iter()
            .filter(|kind| case.workload["kind"] == **kind)
            .for_each(|kind| round.count(kind));
    }

    for node in cases.iter().filter_map(|case| case.cordoned.as_ref()) {
        api.patch(&format!("/api/v1/nodes/{node}"), &json!({"spec": {"unschedulable": true}})).ok();
    }
    let before = lab.rest(STILL / 3);
    let changed = cases.iter().filter_map(|case| {
        let new = api.patch(&object_path(&case.workload), case.change.as_ref()?).ok();
        round.count("changed");
        Some((case, Review::update(stored(&before, case), &new)))
    });
    let changed = changed.collect();
    compare(lab, round, &before, changed);
}

fn stored<'a>(cluster: &'a [Value], case: &Case) -> &'a Value {
    let is_it =
        |it: &&Value| it["metadata"]["name"] == case.name && it["kind"] == case.workload["kind"];
    cluster.iter().find(is_it).expect("the workload")
}

/// Holds podfit's answers in the cluster as it was `before` against what has come of the requests.
fn compare(lab: &StorageLab, round: &mut Round, before: &[Value], reviews: Vec<(&Case, Review)>) {
    let podfit = Podfit::on_snapshot(before, PLAIN);
    let answers: Vec<_> = reviews.iter().map(|(_, review)| podfit.validate(review)).collect();
    let asked = || reviews.iter().zip(&answers);
    let mut after = lab.rest(STILL);
    if asked()
        .any(|((case, _), answer)| answer.verdict == "fits" && !is_complete(stored(&after, case)))
    {
        after = lab.rest(REALLY_STILL);
    }
    for ((case, review), answer) in asked() {
        let (outcome, fault) = match (is_complete(stored(&after, case)), answer.verdict.as_str()) {
            (true, _) if !answer.allowed => ("denied, and ran", Some(Fault::FalseDenial)),
            (false, _) if !answer.allowed => ("denied, and stuck", None),
            (true, _) if stored(&after, case)["status"]["desiredNumberScheduled"] == 0 => {
                ("wants no pod", None)
            }
            (true, "fits") => ("fits, and ran", None),
            (false, "fits") => ("fits, and stuck", Some(Fault::MissedNever)),
            // A change is also warned about for pods that come after its rollout.
            (true, _) if review.body["request"]["operation"] == "UPDATE" => {
                ("warned, and ran", None)
            }
            (true, _) => ("warned, and ran", (!is_hedged(answer)).then_some(Fault::WrongVerdict)),
            (false, _) => ("warned, and stuck", None),
        };
        round.count(outcome);
        let Some(fault) = fault else { continue };
        let is_own = |it: &&Value| {
            it["metadata"]["name"].as_str().is_some_and(|name| name.contains(&case.name))
        };
        let pods = after.iter().filter(is_own).filter(|it| it["kind"] == "Pod");
        let pods: Vec<_> = pods
            .map(|pod| json!([pod["metadata"]["name"], pod["spec"]["nodeName"], refusal(pod)]))
            .collect();
        let claims = after.iter().filter(is_own).filter(|it| it["kind"] == "PersistentVolumeClaim");
        let claims: Vec<_> =
            claims.map(|it| json!([it["metadata"]["name"], it["status"]["phase"]])).collect();
        let is_shared =
            |it: &Value| it["kind"] == "StorageClass" && it["provisioner"] == storage::DRIVER;
        let cluster: Vec<_> =
            before.iter().filter(|it| is_own(it) || is_shared(it)).cloned().collect();
        let kubernetes = format!("{outcome}: {}, with the claims {}", json!(pods), json!(claims));
        round.report(Disagreement { fault, kubernetes, podfit: answer, cluster: &cluster, review });
    }
}

/// Whether each warning says that the scheduler's choices decide.
fn is_hedged(answer: &Answer) -> bool {
    let hedges = [" may ", " sure to ", "the next rollout", "if the first pod"];
    answer.warnings.iter().all(|warning| hedges.iter().any(|hedge| warning.contains(hedge)))
}
