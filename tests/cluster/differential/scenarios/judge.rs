//! Holds podfit's forecast against reality.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::forecast::{Denial, Forecast, write_inputs};
use super::recording::{Reality, Step};
use super::scenario::{Change, Outcome, Scenario};
use super::tally::Mark;
use crate::differential::generate::items;

pub struct Judge {
    pub reality: Reality,
    /// How often a scenario is played again before a disagreement counts.
    pub max_replays: u64,
    /// Gets a folder for each disagreement.
    pub reports: PathBuf,
}

impl Judge {
    pub fn judge(&self, label: &str, scenario: &Scenario, real: &Outcome) -> Vec<Mark> {
        let forecast = Forecast::of(scenario);
        let mut plays = vec![real.clone()];
        let mut mark = compare(&scenario.change, &forecast, real);
        if Mark::DISAGREEMENTS.contains(&mark) {
            for replay in (0..self.max_replays).filter_map(|it| self.reality.replay(scenario, it)) {
                let again = compare(&scenario.change, &forecast, &replay);
                plays.push(replay);
                if [Mark::Agreed, Mark::FalseDenial].contains(&again) {
                    mark = if again == Mark::Agreed { Mark::Tie } else { again };
                    break;
                }
            }
        }
        if mark == Mark::MissedHang && plays.iter().any(|it| !it.drain_hangs) {
            mark = Mark::SilentMiss;
        }
        if mark != Mark::Agreed {
            self.report(mark, label, scenario, &forecast, &plays);
        }
        let mut marks = vec![mark];

        for denial in forecast.denials.iter().filter(|_| mark != Mark::FalseDenial) {
            let label = format!("{label}-{}", denial.workload);
            let best = scenario.at_its_best_for(&denial.workload);
            marks.extend(self.try_denial(&label, &best, &forecast));
            // The patch of a what-if is for the stored object.
            if !matches!(scenario.change, Change::Nodes(..)) {
                marks.extend(self.try_fix(&label, best, denial));
            }
        }
        marks
    }

    /// What is denied must not run even on healthy nodes that it has to itself.
    fn try_denial(&self, label: &str, best: &Scenario, forecast: &Forecast) -> Option<Mark> {
        let real = self.reality.replay(best, 0);
        let Some(real) = real else { return Some(self.unplayed()) };
        if !real.short.is_empty() {
            return Some(Mark::DenialHeld);
        }
        self.report(Mark::FalseDenial, label, best, forecast, &[real]);
        Some(Mark::FalseDenial)
    }

    /// There it must run with its fix, unless podfit then names another obstacle.
    fn try_fix(&self, label: &str, mut fixed: Scenario, denial: &Denial) -> Option<Mark> {
        let manifest = &mut fixed.change.manifests_mut()[0];
        let site = manifest.pointer("/spec/template/spec/nodeSelector/site").cloned();
        json_patch::patch(manifest, denial.fix.as_ref()?).expect("the fix applies");
        // A fix that drops the whole node selector would let the pods onto other sites' nodes.
        if manifest.pointer("/spec/template/spec/nodeSelector/site") != Some(&site?) {
            return None;
        }
        let forecast = Forecast::of(&fixed);
        if !forecast.outcome.is_healthy() {
            return None;
        }
        let mut plays = Vec::new();
        for real in (0..=self.max_replays).filter_map(|it| self.reality.replay(&fixed, it)) {
            if real.short.is_empty() {
                return Some(Mark::FixWorked);
            }
            plays.push(real);
        }
        if plays.is_empty() {
            return Some(self.unplayed());
        }
        self.report(Mark::WrongFix, label, &fixed, &forecast, &plays);
        Some(Mark::WrongFix)
    }

    fn unplayed(&self) -> Mark {
        if self.reality.step == Step::Judge { Mark::Untried } else { Mark::Void }
    }

    fn report(
        &self,
        mark: Mark,
        label: &str,
        scenario: &Scenario,
        forecast: &Forecast,
        plays: &[Outcome],
    ) {
        let name = format!("{mark:?}/{}-{label}", scenario.change.kind());
        let really: Vec<_> = plays.iter().map(Outcome::to_string).collect();
        let findings =
            items(&forecast.output["results"]).iter().flat_map(|it| items(&it["findings"]));
        let rules: BTreeSet<_> = findings.filter_map(|it| it["rule"].as_str()).collect();
        println!("{name}: really {}; podfit: {} {rules:?}", really.join(" | "), forecast.outcome);

        let folder = self.reports.join(name);
        fs::create_dir_all(&folder).expect("make the report's folder");
        let command = format!("podfit {}\n", write_inputs(scenario, &folder).join(" "));
        let outcomes = json!({"podfit": forecast.outcome, "reality": plays});
        for (name, text) in [
            ("command", command),
            ("outcomes.json", format!("{outcomes:#}\n")),
            ("answer.json", format!("{:#}\n", forecast.output)),
        ] {
            fs::write(folder.join(name), text).expect("write the report");
        }
    }
}

fn compare(change: &Change, forecast: &Forecast, real: &Outcome) -> Mark {
    let (said, is_what_if) = (&forecast.outcome, matches!(change, Change::Nodes(..)));
    if !forecast.is_answer() {
        return Mark::NoAnswer;
    }
    if matches!(change, Change::Maintenance(_)) {
        return compare_maintenance(said, real);
    }
    // After a what-if, a `never` is about pods that are made again, so the old ones may run on.
    if !is_what_if && !forecast.denials.is_empty() {
        // podfit leaves what it denies out of the release, so the rest cannot be compared.
        let all_stuck = forecast.denials.iter().all(|it| real.short.contains(&it.workload));
        return if all_stuck { Mark::Agreed } else { Mark::FalseDenial };
    }
    // Nothing else makes up for missing a drain that hangs.
    let warned = if real.drain_hangs { said.drain_hangs } else { !said.is_healthy() };
    let happened = !real.is_healthy();
    let has_right_victims = !said.drain_hangs
        && covers(&said.preempted, &real.preempted)
        && match is_what_if {
            true => covers(&said.short, &real.short),
            // The workloads of a release race, so any of them may be the one that is short.
            false => said.short.is_empty() == real.short.is_empty(),
        };
    let foresaw_all =
        real.preempted.is_subset(&said.preempted) && real.short.is_subset(&said.short);
    match (warned, happened) {
        (false, false) => Mark::Agreed,
        (true, true) if real.drain_hangs || has_right_victims => Mark::Agreed,
        (true, _) if forecast.is_hedged && foresaw_all => Mark::May,
        (false, true) => Mark::SilentMiss,
        (true, false) => Mark::FalseAlarm,
        (true, true) => Mark::WrongVictim,
    }
}

fn compare_maintenance(said: &Outcome, real: &Outcome) -> Mark {
    // Whether a pod that has just been made is preempted, or never placed, is a race.
    let has_right_victims = said.short == real.short
        && real.preempted.is_subset(&said.preempted)
        && said.preempted.is_subset(&real.ever_preempted);
    if real.more.is_some() {
        if said.more == real.more { Mark::Agreed } else { Mark::WrongCount }
    } else if said.drain_hangs == real.drain_hangs && has_right_victims {
        Mark::Agreed
    } else if real.drain_hangs && said.is_clean() {
        Mark::MissedHang
    } else if said.is_healthy() {
        Mark::SilentMiss
    } else if real.is_healthy() {
        Mark::FalseAlarm
    } else if said.drain_hangs != real.drain_hangs {
        Mark::WrongHang
    } else {
        Mark::WrongVictim
    }
}

/// Whether podfit names every victim, and none if there was none.
fn covers(said: &BTreeSet<String>, real: &BTreeSet<String>) -> bool {
    real.is_subset(said) && said.is_empty() == real.is_empty()
}
