//! Releases, scale-ups, rollouts, changes to the nodes and maintenance, played on busy clusters by
//! the real control plane and put to podfit. docs/contributing/testing.md says what must agree.

mod forecast;
mod generate;
mod judge;
mod maintenance;
mod objects;
mod reality;
mod recording;
mod scenario;
mod tally;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, thread};

use parking_lot::Mutex;

use self::generate::SCENARIOS_PER_HISTORY;
use self::judge::Judge;
use self::recording::{Reality, Step};
use self::tally::{Mark, Tally};
use super::run::setting;

/// A site mostly waits. But each wakes the others' Pending pods, so more would cost more.
const SITES_AT_ONCE: u64 = 12;
const MAX_REPLAYS: u64 = 4;

/// The kind of changes that a run is made of.
#[derive(Clone, Copy, Debug)]
pub enum Suite {
    /// For `podfit check`.
    Check,
    /// For `podfit drain`, `podfit outage` and `podfit capacity`.
    Maintenance,
}

#[test]
#[ignore = "needs K8S_BIN"]
fn forecasts_agree_with_the_control_plane() {
    run(Suite::Check, 120);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn maintenance_agrees_with_the_control_plane() {
    run(Suite::Maintenance, 64);
}

fn run(suite: Suite, quick_scenarios: u64) {
    let scenarios = setting("PODFIT_TEST_CASES", quick_scenarios);
    let first_seed = setting("PODFIT_TEST_SEED", 1);
    let max_replays = env::var("PODFIT_TEST_REPLAYS");
    let reports = Path::new(env!("CARGO_TARGET_TMPDIR")).join("disagreements");
    let judge = Judge {
        reality: Reality::new(),
        max_replays: max_replays.map_or(MAX_REPLAYS, |it| it.parse().expect("a number of replays")),
        reports: env::var_os("PODFIT_TEST_REPORTS")
            .map_or(reports, Into::into)
            .join(format!("{suite:?}-{scenarios}-from-{first_seed}").to_lowercase()),
    };
    let step = judge.reality.step;
    if step != Step::Record && judge.reports.exists() {
        fs::remove_dir_all(&judge.reports).expect("remove the last run's reports");
    }

    let next_seed = AtomicU64::new(first_seed);
    let end = first_seed + scenarios.div_ceil(SCENARIOS_PER_HISTORY);
    let tally = Mutex::new(Tally::new(suite));
    let work = || {
        while let seed = next_seed.fetch_add(1, Ordering::Relaxed)
            && seed < end
        {
            judge_history(&judge, suite, seed, &tally);
        }
    };
    let cores = thread::available_parallelism().map_or(1, |it| it.get() as u64);
    let workers =
        if step == Step::Judge { cores } else { setting("PODFIT_TEST_SITES", SITES_AT_ONCE) };
    thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));

    let tally = tally.into_inner();
    println!("{tally}Each disagreement is in {}", judge.reports.display());
    let (broken, blind) = (tally.broken_bounds(), tally.blind_spots(step));
    assert!(broken.is_empty(), "out of bounds: {broken:?}");
    assert!(scenarios < quick_scenarios || blind.is_empty(), "too few scenarios of {blind:?}");
}

fn judge_history(judge: &Judge, suite: Suite, seed: u64, tally: &Mutex<Tally>) {
    let Some(history) = judge.reality.history(suite, seed) else {
        return tally.lock().add("history", Mark::Unrecorded);
    };
    if history.is_cut_short {
        tally.lock().add("history", Mark::Void);
    }
    for (number, (scenario, real)) in (1..).zip(&history.played) {
        let mut marks = vec![match real.more {
            Some(_) => Mark::Filled,
            None if real.is_healthy() => Mark::Healthy,
            None => Mark::Troubled,
        }];
        marks.extend((!real.short.is_empty()).then_some(Mark::Short));
        marks.extend((!real.preempted.is_empty()).then_some(Mark::Preempted));
        marks.extend(real.drain_hangs.then_some(Mark::DrainHung));
        if judge.reality.step != Step::Record {
            marks.extend(judge.judge(&format!("{seed}.{number}"), scenario, real));
        }
        marks.into_iter().for_each(|mark| tally.lock().add(scenario.change.kind(), mark));
    }
}
