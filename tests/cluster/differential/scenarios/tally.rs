//! The counts of a run, and the bounds on them.

use std::collections::BTreeMap;
use std::fmt;

use super::Suite;
use super::maintenance::Maintenance;
use super::recording::Step;
use super::scenario::Change;

/// A share is taken of at least so many scenarios, or chance would fail a quick run now and then.
const MIN_CHECK_SCENARIOS: usize = 400;
const MIN_MAINTENANCE_SCENARIOS: usize = 200;

/// The share of scenarios that may be put down to how the scheduler breaks ties.
const TIE_PERCENT: usize = 5;

/// What a run must stay under, in percent of its scenarios. At 0, none is allowed.
const CHECK_BOUNDS: [(Mark, usize); 9] = [
    (Mark::NoAnswer, 0),
    (Mark::FalseDenial, 0),
    (Mark::WrongFix, 0),
    (Mark::SilentMiss, 1),
    (Mark::FalseAlarm, 3),
    (Mark::WrongVictim, 2),
    (Mark::Tie, TIE_PERCENT),
    (Mark::Void, 2),
    (Mark::Unrecorded, 0),
];

const MAINTENANCE_BOUNDS: [(Mark, usize); 5] = [
    (Mark::NoAnswer, 0),
    (Mark::MissedHang, 0),
    (Mark::Disagreed, 3),
    (Mark::Void, 2),
    (Mark::Unrecorded, 0),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// Really, everything ran and nobody was preempted.
    Healthy,
    /// Any other real outcome.
    Troubled,
    /// Neither: a scale-up until the cluster was full.
    Filled,
    Short,
    Preempted,
    DrainHung,

    Agreed,
    /// Reality disagreed with podfit at first, and agreed in a replay.
    Tie,
    /// podfit said "may", and it did not happen. What `Tie` leaves of its share is for these,
    /// and the rest are false alarms.
    May,
    /// Any of `DISAGREEMENTS`.
    Disagreed,
    /// Maintenance was called clean, and hung in every play.
    MissedHang,
    /// An all-clear for what was troubled in every play.
    SilentMiss,
    /// A warning for what was healthy in every play.
    FalseAlarm,
    /// Rightly a warning, but it leaves out a workload that lost, or names a loss of the wrong kind.
    WrongVictim,
    /// Rightly a warning about maintenance, but wrong on whether it hangs.
    WrongHang,
    /// Another number of replicas than came to run.
    WrongCount,
    /// podfit failed, or printed no JSON.
    NoAnswer,

    DenialHeld,
    FalseDenial,
    FixWorked,
    /// podfit offered a patch and passed its result, which never ran.
    WrongFix,
    /// A play that told nothing.
    Void,
    /// A denial or a fix whose trial is not in the recording.
    Untried,
    /// A history that is not in the recording.
    Unrecorded,
}

impl Mark {
    /// What a replay may show to be a tie.
    pub const DISAGREEMENTS: [Self; 6] = [
        Self::MissedHang,
        Self::SilentMiss,
        Self::FalseAlarm,
        Self::WrongVictim,
        Self::WrongHang,
        Self::WrongCount,
    ];
}

pub struct Tally {
    suite: Suite,
    counts: BTreeMap<(Mark, &'static str), usize>,
}

impl Tally {
    pub fn new(suite: Suite) -> Self {
        Self { suite, counts: BTreeMap::new() }
    }

    pub fn add(&mut self, kind: &'static str, mark: Mark) {
        *self.counts.entry((mark, kind)).or_default() += 1;
        if Mark::DISAGREEMENTS.contains(&mark) {
            self.add(kind, Mark::Disagreed);
        }
    }

    fn total(&self, mark: Mark) -> usize {
        self.counts.iter().filter(|((other, _), _)| *other == mark).map(|(_, count)| count).sum()
    }

    fn scenarios(&self) -> usize {
        self.total(Mark::Healthy) + self.total(Mark::Troubled) + self.total(Mark::Filled)
    }

    fn kinds(&self) -> &'static [&'static str] {
        match self.suite {
            Suite::Check => &Change::KINDS,
            Suite::Maintenance => &Maintenance::KINDS,
        }
    }

    fn bounds(&self) -> &'static [(Mark, usize)] {
        match self.suite {
            Suite::Check => &CHECK_BOUNDS,
            Suite::Maintenance => &MAINTENANCE_BOUNDS,
        }
    }

    pub fn broken_bounds(&self) -> Vec<String> {
        let scenarios = self.scenarios().max(match self.suite {
            Suite::Check => MIN_CHECK_SCENARIOS,
            Suite::Maintenance => MIN_MAINTENANCE_SCENARIOS,
        });
        let spare_ties = (scenarios * TIE_PERCENT / 100).saturating_sub(self.total(Mark::Tie));
        let count = |mark| match mark {
            Mark::FalseAlarm => self.total(mark) + self.total(Mark::May).saturating_sub(spare_ties),
            _ => self.total(mark),
        };
        let counts = self.bounds().iter().map(|&(mark, percent)| (mark, percent, count(mark)));
        counts
            .filter(|&(_, percent, count)| count > 0 && 100 * count >= percent * scenarios)
            .map(|(mark, percent, count)| format!("{count} x {mark:?}, with a bound of {percent}%"))
            .collect()
    }

    /// What the run never met. Then the generator has gone blind.
    pub fn blind_spots(&self, step: Step) -> Vec<String> {
        let overall: &[Mark] = match (self.suite, step) {
            (Suite::Check, Step::Both) => &[Mark::Preempted, Mark::DenialHeld, Mark::FixWorked],
            (Suite::Check, _) => &[Mark::Preempted],
            (Suite::Maintenance, _) => &[Mark::Healthy, Mark::Short, Mark::DrainHung],
        };
        let is_met = |kind: &'static str| {
            let met = |mark| self.counts.contains_key(&(mark, kind));
            match self.suite {
                Suite::Check => met(Mark::Healthy) && met(Mark::Troubled),
                // Its quick run has too few of each kind to be sure of both.
                Suite::Maintenance => {
                    met(Mark::Healthy) || met(Mark::Troubled) || met(Mark::Filled)
                }
            }
        };
        let by_kind = self.kinds().iter().filter(|kind| !is_met(kind)).map(|kind| kind.to_string());
        let overall = overall.iter().filter(|it| self.total(**it) == 0);
        by_kind.chain(overall.map(|mark| format!("{mark:?}"))).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:12}", "")?;
        self.kinds().iter().try_for_each(|kind| write!(f, "{kind:>10}"))?;
        writeln!(f, "{:>10}  of {}", "all", self.scenarios())?;
        let mut marks: Vec<_> = self.counts.keys().map(|(mark, _)| *mark).collect();
        marks.extend(self.bounds().iter().map(|(mark, _)| mark));
        marks.sort();
        marks.dedup();
        for mark in marks {
            write!(f, "{:12}", format!("{mark:?}"))?;
            for &kind in self.kinds() {
                write!(f, "{:10}", self.counts.get(&(mark, kind)).unwrap_or(&0))?;
            }
            let share = 100.0 * self.total(mark) as f64 / self.scenarios() as f64;
            writeln!(f, "{:10}  {share:5.1}%", self.total(mark))?;
        }
        Ok(())
    }
}
