//! What reality did. It does not depend on podfit, so a long run can keep it and judge again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::Suite;
use super::generate::play_history;
use super::reality::Host;
use super::scenario::{Outcome, Scenario};

/// A play that tells nothing is tried so often.
const MAX_ATTEMPTS: usize = 2;

/// A long run can be taken in two steps.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// podfit is not asked.
    Record,
    /// Nothing is played, so a disagreement without recorded replays counts in full.
    Judge,
    Both,
}

pub struct Reality {
    pub step: Step,
    /// Started only when something is not in the recording.
    host: OnceLock<Host>,
    recording: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct History {
    pub played: Vec<(Scenario, Outcome)>,
    pub is_cut_short: bool,
}

impl Reality {
    pub fn new() -> Self {
        let name = env::var_os("PODFIT_TEST_RECORDING").filter(|name| !name.is_empty());
        let recording = name.map(|name| Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
        recording
            .iter()
            .for_each(|it| fs::create_dir_all(it).expect("make the recording's folder"));
        let step = match env::var("PODFIT_TEST_STEP").unwrap_or_default().as_str() {
            "record" => Step::Record,
            "judge" => Step::Judge,
            "" => Step::Both,
            other => panic!("PODFIT_TEST_STEP={other} is neither record nor judge"),
        };
        Self { step, host: OnceLock::new(), recording }
    }

    pub fn history(&self, suite: Suite, seed: u64) -> Option<History> {
        let play = |host: &Host| {
            let (played, end) = play_history(host, suite, seed);
            let is_cut_short = end.inspect_err(|why| eprintln!("seed {seed}: {why:?}")).is_err();
            Some(History { played, is_cut_short })
        };
        let name = match suite {
            Suite::Check => format!("seed-{seed}"),
            Suite::Maintenance => format!("maintenance-{seed}"),
        };
        self.recorded(&name, play)
    }

    /// The outcome of the scenario's replay with that number.
    pub fn replay(&self, scenario: &Scenario, number: u64) -> Option<Outcome> {
        let mut hasher = DefaultHasher::new();
        scenario.to_json().hash(&mut hasher);
        self.recorded(&format!("replay-{:016x}-{number}", hasher.finish()), |host| {
            let report = |why: &_| eprintln!("a replay of {}: {why:?}", scenario.site);
            (0..MAX_ATTEMPTS).find_map(|_| host.replay(scenario).inspect_err(report).ok())
        })
    }

    fn recorded<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        play: impl FnOnce(&Host) -> Option<T>,
    ) -> Option<T> {
        let play = || match self.step {
            Step::Judge => None,
            _ => play(self.host.get_or_init(Host::start)),
        };
        let Some(folder) = &self.recording else { return play() };
        let path = folder.join(format!("{name}.json"));
        if let Ok(text) = fs::read_to_string(&path) {
            return Some(serde_json::from_str(&text).expect("a recording of this test's version"));
        }
        let played = play()?;
        // In one step, so that a run may be stopped, or read by another.
        let mut draft = NamedTempFile::new_in(folder).expect("a file in the recording");
        draft.write_all(&serde_json::to_vec(&played).expect("JSON")).expect("write the recording");
        draft.persist(path).expect("name the recording");
        Some(played)
    }
}
