//! `docs/rules.md` is made from the code. `UPDATE_DOCS=1` rewrites it.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::checks;
use crate::engine::decision::{AUDIT, NOT_CHECKED, NOT_JUDGED};
use crate::engine::guard::{NOT_DRAINED, NOT_REPLACED};
use crate::engine::waivers::WAIVERS;
use crate::simulate::references;
use crate::simulate::why::causes;

const INTRODUCTION: &str = "# Rules

Each finding names its rule: in JSON, the log, Events and metrics. The names are stable. They are listed under the
[check](checks.md) whose setting governs them. Those of `review` are about the review itself, and those of `status` come from
[`podfit why`](why.md).
";
const BEFORE_WAIVERS: &str = "
## Waivers

A `never` is admitted for the first of these reasons that applies, which the warning gives.

| Waiver | Admitted because |
|---|---|
";

#[test]
fn the_manual_lists_every_rule_and_every_waiver() {
    let mut rules: Vec<_> = checks::ALL
        .iter()
        .flat_map(|check| check.rules)
        .chain(causes::ALL.iter().flat_map(|family| family.rules))
        .copied()
        .chain([
            &NOT_CHECKED,
            &NOT_JUDGED,
            &AUDIT,
            &NOT_REPLACED,
            &NOT_DRAINED,
            &references::MISSING,
        ])
        .collect();
    rules.sort_by_key(|rule| (rule.setting.name(), rule.name));
    rules.dedup();
    assert_eq!(rules.iter().map(|rule| rule.name).collect::<BTreeSet<_>>().len(), rules.len());
    assert!(
        rules.iter().all(|rule| rule.name.bytes().all(|c| c.is_ascii_lowercase() || c == b'-'))
    );

    let mut expected = INTRODUCTION.to_owned();
    for (check, rules) in &rules.iter().chunk_by(|rule| rule.setting.name()) {
        expected += &format!("\n## {check}\n\n| Rule | Meaning |\n|---|---|\n");
        expected.extend(rules.map(|rule| format!("| `{}` | {} |\n", rule.name, rule.summary)));
    }
    expected += BEFORE_WAIVERS;
    expected.extend(WAIVERS.iter().map(|it| format!("| `{}` | {} |\n", it.name, it.because)));

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md");
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => std::fs::write(path, expected).unwrap(),
        None => assert!(
            std::fs::read_to_string(path).unwrap() == expected,
            "docs/rules.md is out of date: run with UPDATE_DOCS=1"
        ),
    }
}
