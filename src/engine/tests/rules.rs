//! The manual lists every rule and every waiver. `UPDATE_DOCS=1` rewrites its tables.

use std::collections::BTreeSet;

use crate::checks;
use crate::engine::decision::{AUDIT, NOT_CHECKED, NOT_JUDGED};
use crate::engine::guard::{NOT_DRAINED, NOT_REPLACED};
use crate::engine::waivers::WAIVERS;
use crate::simulate::references;
use crate::simulate::why::causes;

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

    let rules: String = rules
        .iter()
        .map(|rule| format!("| `{}` | {} | {} |\n", rule.name, rule.setting.name(), rule.summary))
        .collect();
    let waivers: String =
        WAIVERS.iter().map(|it| format!("| `{}` | {} |\n", it.name, it.because)).collect();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/checks.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let mut expected = manual.clone();
    for (head, rows) in [
        ("| Rule | Check | Meaning |\n|---|---|---|\n", rules),
        ("| Waiver | Admitted because |\n|---|---|\n", waivers),
    ] {
        let start = expected.find(head).expect(head) + head.len();
        let old: usize = expected[start..]
            .split_inclusive('\n')
            .take_while(|line| line.starts_with('|'))
            .map(str::len)
            .sum();
        expected.replace_range(start..start + old, &rows);
    }
    match std::env::var_os("UPDATE_DOCS") {
        Some(_) => std::fs::write(path, expected).unwrap(),
        None => {
            assert!(manual == expected, "docs/checks.md is out of date: run with UPDATE_DOCS=1")
        }
    }
}
