//! What `podfit check` says of a scenario. Only its JSON fields are read, never its English.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use super::objects::name;
use super::scenario::{Change, NodeChange, Outcome, RETIRED, Scenario};
use crate::differential::PLAIN;
use crate::differential::generate::items;

pub struct Forecast {
    pub outcome: Outcome,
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
        let output = serde_json::from_slice(&run.stdout)
            .unwrap_or_else(|_| panic!("{arguments:?} on {}: {run:?}", scenario.site));
        Self::read(&scenario.change, output)
    }

    fn read(change: &Change, output: Value) -> Self {
        let names = |list: &Value| items(list).iter().map(workload_of).collect();
        let results = || items(&output["results"]).iter();
        let is_budget = |result: &&Value| result["kind"] == "PodDisruptionBudget";
        let mut outcome = Outcome {
            short: match change {
                Change::Nodes(..) => names(&output["short"]),
                _ => results().filter(|it| is_alarm(it)).map(workload_of).collect(),
            },
            preempted: names(&output["preempted"]),
            drain_hangs: results().filter(is_budget).any(|it| it["verdict"] != "fits"),
        };
        // Whether one new workload preempts another is a race.
        outcome.preempted.retain(|it| change.manifests().iter().all(|new| name(new) != it));

        let is_what_if = matches!(change, Change::Nodes(..));
        let denials = results()
            .filter(|it| !is_budget(it) && !(is_what_if && it["kind"] == "Pod"))
            .filter(|it| it["denied"] == true || it["verdict"] == "never")
            .map(|it| Denial { workload: workload_of(it), fix: first_patch(it) })
            .collect();
        Self { outcome, denials, output }
    }
}

fn workload_of(entry: &Value) -> String {
    entry["name"].as_str().expect("a name").to_owned()
}

/// Advice is none, and a slow rollout still ends.
fn is_alarm(result: &Value) -> bool {
    let warnings = || items(&result["findings"]).iter().filter(|it| it["verdict"] != "fits");
    let only_crawls = warnings().count() > 0 && warnings().all(|it| it["rule"] == "rollout-crawls");
    result["verdict"] != "fits" && !only_crawls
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
