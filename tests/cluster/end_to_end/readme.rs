//! The README's denial is what kubectl prints.

use super::stage::Stage;
use crate::support::Options;

#[test]
#[ignore = "needs K8S_BIN"]
fn the_readme_shows_a_real_denial() {
    const COMMAND: &str = "apply -f examples/manifests/typo.yaml";
    let (_, rest) = include_str!("../../../README.md").split_once(COMMAND).expect("the command");
    let shown = rest.split("\n\n").next().unwrap().trim().replace('\n', " ");
    let stage = Stage::start_with(Options::api_only(), "{}");
    assert_eq!(stage.kubectl.run(COMMAND).stderr.trim(), shown);
}
