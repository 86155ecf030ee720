//! Runs the rounds of a differential test, and reports what they found.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, thread};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Answer, Review};

const SHOWN_PER_FAULT: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// podfit denied what Kubernetes runs.
    FalseDenial,
    /// podfit admitted what Kubernetes never runs, without the denial or warning that is due.
    MissedNever,
    /// Rightly admitted, but `fits` and `waits` are mixed up.
    WrongVerdict,
    /// podfit's patch differs from LimitRanger's, or spoils the pod.
    WrongDefaults,
    /// With podfit's defaults, fewer pods were placed or more were preempted.
    Harm,
}

pub struct Disagreement<'a> {
    pub fault: Fault,
    pub kubernetes: String,
    pub podfit: &'a Answer,
    pub cluster: &'a [Value],
    pub review: &'a Review,
}

pub struct Plan {
    pub name: &'static str,
    pub quick_cases: u64,
    /// A round is one random cluster with its cases. Its seed alone decides what it holds.
    pub cases_per_round: u64,
    /// Outcomes that a quick run must meet, or the generator has gone blind.
    pub outcomes: &'static [&'static str],
}

pub struct Round {
    pub rng: Rng,
    pub seed: u64,
    test: &'static str,
    outcomes: Vec<&'static str>,
    faults: Vec<(Fault, String)>,
}

impl Round {
    pub fn count(&mut self, outcome: &'static str) {
        self.outcomes.push(outcome);
    }

    /// Records a fault that only a cluster can reproduce.
    pub fn fail(&mut self, fault: Fault, what: &str) {
        let rerun = format!("rerun with PODFIT_TEST_SEED={} PODFIT_TEST_CASES=1", self.seed);
        self.faults.push((fault, format!("{fault:?}: {rerun}\n  {what}\n")));
    }

    /// Records a fault, and saves the files that reproduce it without a cluster.
    pub fn report(&mut self, found: Disagreement) {
        let name = format!("{}-{}-{}", self.test, self.seed, self.faults.len());
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let snapshot = json!({"apiVersion": "v1", "kind": "List", "items": found.cluster});
        fs::create_dir_all(&folder).expect("make the reproduction's folder");
        fs::write(folder.join("snapshot.json"), snapshot.to_string()).expect("write the snapshot");
        fs::write(folder.join("review.json"), found.review.body.to_string())
            .expect("write the review");

        let Answer { verdict, message, warnings, .. } = found.podfit;
        let mut text = format!(
            "{:?}: rerun with PODFIT_TEST_SEED={} PODFIT_TEST_CASES=1, or see {}\n  Kubernetes: {}\n  \
             podfit: {verdict} {message} {warnings:?}\n  object: {}\n",
            found.fault,
            self.seed,
            folder.display(),
            found.kubernetes,
            outline(&found.review.body["request"]["object"]),
        );
        for object in found
            .cluster
            .iter()
            .filter(|o| ["Node", "LimitRange", "ResourceQuota"].iter().any(|k| o["kind"] == *k))
        {
            text += &format!("  in: {}\n", outline(object));
        }
        fs::write(folder.join("report.txt"), &text).expect("write the report");
        self.faults.push((found.fault, text));
    }
}

impl Plan {
    /// Each job makes its own `lab`, then takes rounds until none is left.
    pub fn run<Lab>(&self, lab: impl Fn() -> Lab + Sync, play: impl Fn(&Lab, &mut Round) + Sync) {
        let first_seed = setting("PODFIT_TEST_SEED", 1);
        let cases = setting("PODFIT_TEST_CASES", self.quick_cases);
        let rounds = cases.div_ceil(self.cases_per_round);
        let next = AtomicU64::new(0);
        let job = || {
            let lab = lab();
            let mut played = Vec::new();
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && index < rounds
            {
                let seed = first_seed.wrapping_add(index);
                let _witness = SeedOnPanic(seed);
                let (rng, test) = (Rng::with_seed(seed), self.name);
                let mut round = Round { rng, seed, test, outcomes: Vec::new(), faults: Vec::new() };
                play(&lab, &mut round);
                played.push(round);
            }
            played
        };
        let played: Vec<_> = thread::scope(|scope| {
            let jobs: Vec<_> =
                (0..setting("PODFIT_TEST_JOBS", 1)).map(|_| scope.spawn(job)).collect();
            jobs.into_iter().flat_map(|job| job.join().expect("a round failed")).collect()
        });

        let mut outcomes = BTreeMap::<_, usize>::new();
        let mut faults = BTreeMap::<_, Vec<_>>::new();
        for round in played {
            round
                .outcomes
                .into_iter()
                .for_each(|outcome| *outcomes.entry(outcome).or_default() += 1);
            round
                .faults
                .into_iter()
                .for_each(|(fault, text)| faults.entry(fault).or_default().push(text));
        }
        for texts in faults.values_mut() {
            texts.sort_by_key(String::len);
            texts.iter().take(SHOWN_PER_FAULT).for_each(|text| println!("{text}"));
        }
        let faults: BTreeMap<_, _> =
            faults.iter().map(|(fault, texts)| (fault, texts.len())).collect();
        println!(
            "{}: {rounds} rounds from seed {first_seed}: {outcomes:?}; faults: {faults:?}",
            self.name
        );
        assert!(faults.is_empty(), "podfit disagrees with Kubernetes: {faults:?}");
        for outcome in self.outcomes.iter().filter(|_| cases >= self.quick_cases) {
            assert!(outcomes.contains_key(outcome), "no case came out as {outcome:?}");
        }
    }
}

pub fn setting(name: &str, default: u64) -> u64 {
    let Ok(text) = env::var(name) else { return default };
    text.parse()
        .ok()
        .filter(|&number| number > 0)
        .unwrap_or_else(|| panic!("{name}={text} is no positive number"))
}

struct SeedOnPanic(u64);

impl Drop for SeedOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("rerun with PODFIT_TEST_SEED={} PODFIT_TEST_CASES=1", self.0);
        }
    }
}

/// An object without the fields that no rule reads.
pub fn outline(value: &Value) -> Value {
    const NOISE: &str = "apiVersion capacity conditions creationTimestamp dnsPolicy enableServiceLinks generation \
        image imagePullPolicy managedFields nodeInfo daemonEndpoints preemptionPolicy resourceVersion schedulerName \
        securityContext terminationGracePeriodSeconds terminationMessagePath terminationMessagePolicy uid";
    match value {
        Value::Array(items) => items.iter().map(outline).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| !NOISE.split(' ').any(|noise| noise == *key))
            .map(|(key, value)| (key.clone(), outline(value)))
            .collect(),
        other => other.clone(),
    }
}
