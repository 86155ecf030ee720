//! What `podfit check` says of a scenario. Of its English, only the word "may" is read.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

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
        let failure = |_| json!({"failure": format!("{run:?}")});
        Self::read(&scenario.change, serde_json::from_slice(&run.stdout).unwrap_or_else(failure))
    }

    pub fn is_answer(&self) -> bool {
        self.output["results"].is_array()
    }

    fn read(change: &Change, output: Value) -> Self {
        let names = |list: &Value| items(list).iter().map(workload_of).collect();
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
        Change::Nodes(nodes, NodeChange::Drain { copies: None }) => {
            format!("--without-nodes {nodes}")
        }
        Change::Nodes(nodes, NodeChange::Drain { copies: Some((models, count)) }) => {
            format!("--without-nodes {nodes} --add-nodes {models} {count}")
        }
        Change::Nodes(nodes, NodeChange::Retire) => {
            format!("--taint-nodes {nodes} {RETIRED}:NoExecute")
        }
        Change::Nodes(nodes, NodeChange::Relabel(None)) => format!("--label-nodes {nodes} disk-"),
        Change::Nodes(nodes, NodeChange::Relabel(Some(disk))) => {
            format!("--label-nodes {nodes} disk={disk}")
        }
        change => {
            let list = json!({"apiVersion": "v1", "kind": "List", "items": change.manifests()});
            write("manifests.json", &format!("{list:#}"));
            "-f manifests.json".to_owned()
        }
    };
    let line = format!("check --snapshot snapshot.json --config config.yaml {question} -o json");
    line.split(' ').map(str::to_owned).collect()
}
