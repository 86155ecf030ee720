//! Releases, scale-ups, rollouts and changes to the nodes, played on busy clusters by the real
//! control plane and put to `podfit check`. docs/testing.md says what must agree.

mod forecast;
mod generate;
mod judge;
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
use self::recording::Reality;
use self::tally::{Mark, Tally};
use super::run::setting;

const QUICK_SCENARIOS: u64 = 120;
/// A site mostly waits, so it takes this many to keep one control plane busy.
const SITES_AT_ONCE: u64 = 24;
const MAX_REPLAYS: u64 = 4;

#[test]
#[ignore = "needs K8S_BIN"]
fn forecasts_agree_with_the_control_plane() {
    let scenarios = setting("PODFIT_TEST_CASES", QUICK_SCENARIOS);
    let first_seed = setting("PODFIT_TEST_SEED", 1);
    let max_replays = env::var("PODFIT_TEST_REPLAYS");
    let judge = Judge {
        reality: Reality::new(),
        max_replays: max_replays.map_or(MAX_REPLAYS, |it| it.parse().expect("a number of replays")),
        reports: Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join(format!("scenarios-{scenarios}-from-{first_seed}")),
    };
    if judge.reports.exists() {
        fs::remove_dir_all(&judge.reports).expect("remove the last run's reports");
    }

    let next_seed = AtomicU64::new(first_seed);
    let end = first_seed + scenarios.div_ceil(SCENARIOS_PER_HISTORY);
    let tally = Mutex::new(Tally::default());
    let work = || {
        while let seed = next_seed.fetch_add(1, Ordering::Relaxed)
            && seed < end
        {
            judge_history(&judge, seed, &tally);
        }
    };
    thread::scope(|scope| {
        (0..setting("SITES", SITES_AT_ONCE)).for_each(|_| drop(scope.spawn(work)))
    });

    let tally = tally.into_inner();
    println!("{tally}Each disagreement is in {}", judge.reports.display());
    let (broken, blind) = (tally.broken_bounds(), tally.blind_spots());
    assert!(broken.is_empty(), "podfit disagrees with Kubernetes: {broken:?}");
    assert!(scenarios < QUICK_SCENARIOS || blind.is_empty(), "no scenario came out as {blind:?}");
}

/// Its scenarios are judged side by side, since each may have to wait for replays.
fn judge_history(judge: &Judge, seed: u64, tally: &Mutex<Tally>) {
    let history = judge.reality.history(seed);
    if history.is_cut_short {
        tally.lock().add("history", Mark::Void);
    }
    thread::scope(|scope| {
        for (step, (scenario, real)) in history.played.iter().enumerate() {
            scope.spawn(move || {
                for mark in judge.judge(&format!("{seed}.{}", step + 1), scenario, real) {
                    tally.lock().add(scenario.change.kind(), mark);
                }
            });
        }
    });
}
