//! What podfit says of a scenario. Of its English, only the word "may" is read.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use super::maintenance::Maintenance;
use super::objects::name;
use super::scenario::{Change, NodeChange, Outcome, RETIRED, Scenario};
use crate::differential::PLAIN;
use crate::differential::generate::items;

const CRAWLS: &str = "rollout-crawls";

pub struct Forecast {
    pub outcome: Outcome,
    /// Whether each warning says that it depends on how the scheduler breaks ties.
    pub is_hedged: bool,
    pub denials: Vec<Denial>,
    pub output: Value,
}

/// A workload that podfit says can never run.
pub struct Denial {
    pub workload: String,
    /// The first patch that it offers.
    pub fix: Option<json_patch::Patch>,
}

impl Forecast {
    pub fn of(scenario: &Scenario) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let arguments = write_inputs(scenario, folder.path());
        let binary = env::var_os("PODFIT_BIN").filter(|path| !path.is_empty());
        let binary = std::path::absolute(binary.unwrap_or(env!("CARGO_BIN_EXE_podfit").into()));
        let mut command = Command::new(binary.expect("a path"));
        let run = command.env_clear().current_dir(&folder).args(&arguments).output();
        let run = run.expect("start podfit");
        let output = serde_json::from_slice(&run.stdout).ok();
        let forecast = output.and_then(|output: Value| match &scenario.change {
            Change::Maintenance(work) => Self::read_maintenance(work, output, run.status.code()?),
            change => output["results"].is_array().then(|| Self::read(change, output)),
        });
        let failure = || Self::plain(Outcome::default(), json!({"failure": format!("{run:?}")}));
        forecast.unwrap_or_else(failure)
    }

    pub fn is_answer(&self) -> bool {
        self.output["failure"].is_null()
    }

    fn plain(outcome: Outcome, output: Value) -> Self {
        Self { outcome, is_hedged: false, denials: Vec::new(), output }
    }

    /// An answer whose exit status belies it is none.
    fn read_maintenance(work: &Maintenance, output: Value, status: i32) -> Option<Self> {
        let mut outcome = Outcome::default();
        if matches!(work, Maintenance::Capacity { .. }) {
            outcome.more = Some(output["more"].as_u64()? as usize);
        } else {
            outcome.drain_hangs = output["hangs"].as_bool()?;
            outcome.short = names(&output["short"]);
            outcome.preempted = names(&output["preempted"]);
        }
        (status == i32::from(!outcome.is_clean())).then(|| Self::plain(outcome, output))
    }

    fn read(change: &Change, output: Value) -> Self {
        let results = || items(&output["results"]).iter();
        let is_budget = |result: &&Value| result["kind"] == "PodDisruptionBudget";
        let mut outcome = Outcome {
            short: match change {
                Change::Nodes(..) => names(&output["short"]),
                _ => results().filter(|it| is_short(it)).map(workload_of).collect(),
            },
            preempted: names(&output["preempted"]),
            drain_hangs: results().filter(is_budget).any(|it| it["verdict"] != "fits"),
            ..Outcome::default()
        };
        // Whether one new workload preempts another is a race.
        outcome.preempted.retain(|it| change.manifests().iter().all(|new| name(new) != it));

        let is_what_if = matches!(change, Change::Nodes(..));
        let denials = results()
            .filter(|it| !(is_budget(it) || (is_what_if && it["kind"] == "Pod")))
            .filter(|it| it["denied"] == true || it["verdict"] == "never")
            .map(|it| Denial { workload: workload_of(it), fix: first_patch(it) })
            .collect();
        let alarms: Vec<_> =
            results().flat_map(warnings).filter(|it| it["rule"] != CRAWLS).collect();
        let is_hedged = !alarms.is_empty() && alarms.into_iter().all(says_may);
        Self { outcome, is_hedged, denials, output }
    }
}

fn names(list: &Value) -> BTreeSet<String> {
    items(list).iter().map(workload_of).collect()
}

fn workload_of(entry: &Value) -> String {
    entry["name"].as_str().expect("a name").to_owned()
}

/// Its findings but for advice.
fn warnings(result: &Value) -> impl Iterator<Item = &Value> {
    items(&result["findings"]).iter().filter(|it| it["verdict"] != "fits")
}

/// A slow rollout still ends, and who preempts still runs.
fn is_short(result: &Value) -> bool {
    let runs = |finding: &Value| finding["rule"] == CRAWLS || finding["rule"] == "preempts";
    let is_explained = warnings(result).next().is_some() && warnings(result).all(runs);
    result["verdict"] != "fits" && !is_explained
}

/// Only the first sentence counts, since the fixes follow it.
fn says_may(finding: &Value) -> bool {
    let sentence = finding["message"].as_str().and_then(|it| it.split(". ").next());
    let mut words = sentence.unwrap_or_default().split(' ');
    words.find(|word| ["may", "would"].contains(word)) == Some("may")
}

fn first_patch(result: &Value) -> Option<json_patch::Patch> {
    let mut fixes = items(&result["findings"][0]["fixes"]).iter();
    let patch = &fixes.find(|fix| !items(&fix["patch"]).is_empty())?["patch"];
    Some(serde_json::from_value(patch.clone()).expect("a JSON patch"))
}

/// Writes the files that podfit reads, and gives its arguments in that folder.
pub fn write_inputs(scenario: &Scenario, folder: &Path) -> Vec<String> {
    let write =
        |name, text: &str| fs::write(folder.join(name), text).expect("write podfit's input");
    write("snapshot.json", scenario.snapshot.get());
    write("config.yaml", PLAIN);
    let question = match &scenario.change {
        Change::Maintenance(work) => work.command(&scenario.site),
        Change::Nodes(nodes, NodeChange::Drain { copies: None }) => {
            format!("check --without-nodes {nodes}")
        }
        Change::Nodes(nodes, NodeChange::Drain { copies: Some((models, count)) }) => {
            format!("check --without-nodes {nodes} --add-nodes {models} {count}")
        }
        Change::Nodes(nodes, NodeChange::Retire) => {
            format!("check --taint-nodes {nodes} {RETIRED}:NoExecute")
        }
        Change::Nodes(nodes, NodeChange::Relabel(None)) => {
            format!("check --label-nodes {nodes} disk-")
        }
        Change::Nodes(nodes, NodeChange::Relabel(Some(disk))) => {
            format!("check --label-nodes {nodes} disk={disk}")
        }
        change => {
            let list = json!({"apiVersion": "v1", "kind": "List", "items": change.manifests()});
            write("manifests.json", &format!("{list:#}"));
            "check -f manifests.json".to_owned()
        }
    };
    let line = format!("{question} --snapshot snapshot.json --config config.yaml -o json");
    line.split(' ').map(str::to_owned).collect()
}
