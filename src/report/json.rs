//! `-o json`.

use std::io::{self, Write};

use json_patch::PatchOperation;
use serde::Serialize;

use super::text::escape_json;
use super::{Entry, Report};
use crate::model::Text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Judged<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    verdict: &'a str,
    denied: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    qos_class: Option<String>,
    findings: Vec<Finding<'a>>,
    feasible_nodes: &'a [Text],
    patch: &'a [PatchOperation],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<serde_json::Value>,
}

#[derive(Serialize)]
struct Finding<'a> {
    check: &'a str,
    rule: &'a str,
    path: &'a str,
    verdict: &'a str,
    message: String,
    fixes: Vec<Fix<'a>>,
}

#[derive(Serialize)]
struct Fix<'a> {
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<&'a [PatchOperation]>,
}

/// One result to a line, each written as soon as it is known.
pub fn write(report: Report, out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"results":["#)?;
    for (index, entry) in report.entries.enumerate() {
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, text(&judged(&entry))?)?;
    }
    write!(out, "\n],\"passedOver\":{}", text(&report.passed_over)?)?;
    if !report.drain.nodes.is_empty() {
        let drain = serde_json::json!({
            "nodes": report.drain.nodes,
            "evictedPods": report.drain.evicted,
            "strandedPods": report.drain.stranded,
        });
        write!(out, ",\"drain\":{}", text(&drain)?)?;
    }
    writeln!(out, "}}")
}

fn text(value: &impl Serialize) -> serde_json::Result<String> {
    serde_json::to_string(value).map(|json| escape_json(&json))
}

fn judged(Entry { outcome, source }: &Entry) -> Judged<'_> {
    let (key, decision) = (&outcome.key, &outcome.decision);
    let figures = decision.explanation.as_deref();
    let findings = decision.diagnostics.iter().map(|it| Finding {
        check: it.rule.setting.name(),
        rule: it.rule.name,
        path: &it.path.0,
        verdict: it.verdict.name(),
        message: it.message(),
        fixes: it
            .fixes
            .iter()
            .map(|fix| Fix {
                message: fix.in_full(),
                patch: fix.patch.as_ref().map(|patch| &*patch.operations),
            })
            .collect(),
    });
    let left_out = figures.iter().flat_map(|figures| &figures.mutation.left_out);
    Judged {
        kind: key.kind.name(),
        namespace: &key.namespace,
        name: &key.name,
        verdict: decision.verdict.name(),
        denied: decision.is_denied(),
        source: source.as_deref(),
        qos_class: figures.and_then(|figures| figures.qos).map(|qos| qos.to_string()),
        findings: findings.collect(),
        feasible_nodes: decision.feasible_nodes(),
        patch: figures.filter(|figures| !figures.is_withheld).map_or(&[], |figures| &figures.mutation.patch),
left_out: left_out.map(|d| serde_json::json!({"field": d.side.field(), "resource": d.resource, "reason": d.reason.name()})).collect(),
    }
}
