//! `-o sarif`: SARIF 2.1.0, with what GitHub code scanning requires of it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::prelude::*;
use super::{Place, level};

pub fn write(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let (mut rules, mut results) = (Vec::<&Rule>::new(), Vec::new());
    for entry in report.entries {
        let key = &entry.outcome.key;
        // GitHub takes no result without a file, so what is only in the cluster gets a made-up one.
        let in_cluster = Place {
            file: format!("cluster/{}/{}/{}", key.namespace, key.shown().0, key.shown().1),
            line: Some(1),
        };
        for (finding, place) in entry.findings() {
            let index = rules.iter().position(|rule| *rule == finding.rule).unwrap_or_else(|| {
                rules.push(finding.rule);
                rules.len() - 1
            });
            let Place { file, line } = place.unwrap_or(&in_cluster);
            let mut location = json!({"artifactLocation": {"uri": uri(file)}});
            if let Some(line) = line {
                location["region"] = json!({"startLine": line});
            }
            results.push(json!({
                "ruleId": finding.rule.name,
                "ruleIndex": index,
                "level": level(finding, "note"),
                "message": {"text": literal(&entry.sentence(finding))},
                "locations": [{
                    "physicalLocation": location,
                    "logicalLocations": [{"fullyQualifiedName": key.to_string(), "kind": "resource"}],
                }],
                "properties": {"verdict": finding.verdict.name(), "path": finding.path.0},
            }));
        }
    }
    let driver = json!({"name": "podfit", "version": env!("CARGO_PKG_VERSION"), "rules": Value::from_iter(rules.into_iter().map(described))});
    let mut run = json!({"tool": {"driver": driver}, "results": results});
    run["properties"] = json!({"settings": report.settings});
    if let Some(taken) = report.taken {
        run["properties"]["snapshot"] = json!(taken);
    }
    let log = json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]});
    writeln!(out, "{log:#}")
}

fn described(rule: &Rule) -> Value {
    let summary = format!("{}.", rule.summary);
    let help = format!(
        "{summary} Each result gives the cause and the fix. The rule belongs to podfit's check {}.",
        rule.setting.name()
    );
    json!({"id": rule.name, "shortDescription": {"text": rule.summary}, "fullDescription": {"text": summary}, "help": {"text": help}})
}

/// In a message, braces mark a placeholder and `[text](target)` is a link. Viewers also take it for
/// Markdown. Brackets and underscores are common, so they are escaped only where they could act.
fn literal(text: &str) -> String {
    let has_link = text.contains("](");
    let mut literal = String::new();
    for character in text.chars() {
        match character {
            '{' | '}' => literal.push(character),
            '\\' | '`' | '*' | '~' | '<' | '&' => literal.push('\\'),
            '[' | ']' if has_link => literal.push('\\'),
            '_' if !literal.ends_with(char::is_alphanumeric) => literal.push('\\'),
            _ => {}
        }
        literal.push(character);
    }
    literal
}

fn uri(file: &str) -> String {
    const ENCODED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
    let path = utf8_percent_encode(file, ENCODED).to_string();
    if path.starts_with('/') { format!("file://{path}") } else { path }
}
