//! In `docs/checks.md`, each manifest is followed by the message that it really gets.

use std::process::Command;

use serde_json::Value;

use crate::command::run;

#[test]
fn each_check_is_shown_with_its_real_message() {
    let page = include_str!("../../docs/checks.md");
    let blocks: Vec<&str> = page.split("```").skip(1).step_by(2).collect();
    let mut checks = Vec::new();
    for pair in blocks.chunks(2) {
        let (manifest, message) =
            (pair[0].strip_prefix("yaml\n").unwrap(), pair[1].strip_prefix("text\n").unwrap());
        let mut podfit = Command::new(env!("CARGO_BIN_EXE_podfit"));
        podfit.args(["check", "--snapshot", "examples/cluster.yaml", "-o", "json", "-f", "-"]);
        // As the webhook with its default settings, which adds to pods.
        podfit.args(["--config", "/dev/null"]);
        let output = run(podfit.current_dir(env!("CARGO_MANIFEST_DIR")), manifest).stdout;
        let finding = &serde_json::from_str::<Value>(&output).unwrap()["results"][0]["findings"][0];
        assert_eq!(finding["message"], message.trim_end());
        checks.push(finding["check"].as_str().unwrap().to_owned());
    }
    assert_eq!(
        checks,
        ["placement", "blockedByPods", "replicas", "rollout", "quota", "limitRange"]
    );
}
