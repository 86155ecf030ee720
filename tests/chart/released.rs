//! What users stored with the first release still works. The files in `released` are from that
//! release, and must never change: its `podfit snapshot` wrote the snapshot.

use std::process::Command;

use serde_json::Value;

use crate::helm::Release;
use crate::support::Podfit;

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/chart/released");

/// Each result as `name verdict`, and how many findings there are.
fn check(flags: &str) -> (Vec<String>, usize) {
    let line = format!("check -o json --snapshot snapshot.json --config config.yaml {flags}");
    let mut command = Command::new(env!("CARGO_BIN_EXE_podfit"));
    let output = command.current_dir(FILES).args(line.split(' ')).output().expect("run podfit");
    let report: Value = serde_json::from_slice(&output.stdout).expect("JSON");
    let results = report["results"].as_array().expect("results").iter();
    let findings = results.clone().map(|it| it["findings"].as_array().unwrap().len()).sum();
    let verdicts = results.map(|it| format!("{} {}", it["name"], it["verdict"]).replace('"', ""));
    (verdicts.collect(), findings)
}

#[test]
fn its_snapshot_and_configuration_give_the_same_verdicts() {
    let verdicts = ["web fits", "db fits", "typo never", "greedy never", "trainer waits"];
    assert_eq!(check("-f manifests.yaml"), (verdicts.map(String::from).into(), 3));
    assert_eq!(check("--all"), (["web fits", "db fits"].map(String::from).into(), 0));
}

#[test]
#[ignore = "needs K8S_BIN"]
fn its_chart_values_render_a_configuration_that_loads() {
    for file in ["default-values.yaml", "values.yaml"] {
        let release = Release::render(&format!("--values ../../tests/chart/released/{file}"));
        let podfit = Podfit::on_snapshot(&[], release.config());
        assert!(podfit.metrics().contains("podfit_config_valid 1"), "{file}");
    }
}
