pub mod capacity;
pub mod maintenance;
mod restarts;

use std::collections::BTreeMap;

use json_patch::PatchOperation;
use serde::Serialize;
use serde_json::{Result, Value, json, to_string};

use super::Fixed;
use super::prelude::*;
use crate::cluster::Key;
use crate::model::Text;
use crate::mutate::LeftOut;
use crate::simulate::why::NearNode;
use crate::simulate::{NodeAction, Shift, Short};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    feasible_nodes: Option<&'a [Text]>,
    feasible_node_count: usize,
    patch: &'a [PatchOperation],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<Value>,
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
    #[serde(rename = "unsafe", skip_serializing_if = "Option::is_none")]
    is_unsafe: Option<bool>,
}

pub fn write(report: Report, out: &mut dyn Write) -> io::Result<()> {
    let shown = report.entries.filter(|entry| !(report.is_quiet && entry.outcome.is_clean()));
    let mut victims = report.what_if.preempted.clone();
    let shown = shown.inspect(|entry| {
        for (key, pods) in &entry.outcome.preempted {
            *victims.entry(key.clone()).or_default() += pods;
        }
    });
    results(out, shown.map(|entry| to_string(&judged(&entry, report.has_node_lists))))?;
    field(out, "changes", report.restarts.map(restarts::all))?;
    field(out, "fixes", report.fixed.map(|all| Value::from_iter(all.iter().map(fixed))))?;
    field(out, "passedOver", Some(report.passed_over))?;
    field(out, "settings", Some(report.settings))?;
    field(out, "snapshot", report.taken)?;
    if !report.stuck.is_empty() {
        field(out, "stuck", Some(Value::from_iter(report.stuck.iter().map(explained))))?;
    }
    let what_if = report.what_if;
    field(out, "preempted", Some(preempted(&victims)))?;
    if !what_if.steps.is_empty() {
        field(out, "short", Some(short(&what_if.short)))?;
        field(out, "whatIf", Some(changes(what_if)))?;
    }
    writeln!(out, "}}")
}

pub fn write_explained(report: &Explained, out: &mut dyn Write) -> io::Result<()> {
    results(out, report.cases.iter().map(|case| to_string(&explained(case))))?;
    field(out, "unseen", Some(report.unseen))?;
    field(out, "settings", report.settings)?;
    field(out, "snapshot", report.taken)?;
    writeln!(out, "}}")
}

/// Opens the output, and writes one result to a line, each as soon as it is known.
fn results(out: &mut dyn Write, all: impl Iterator<Item = Result<String>>) -> io::Result<()> {
    write!(out, r#"{{"results":["#)?;
    for (index, result) in all.enumerate() {
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, result?)?;
    }
    write!(out, "\n]")
}

fn field(out: &mut dyn Write, name: &str, value: Option<impl Serialize>) -> io::Result<()> {
    value.map_or(Ok(()), |value| write!(out, r#","{name}":{}"#, to_string(&value)?))
}

/// The object's kind, namespace and name, and the fields of `more`.
fn named(key: &Key, more: Value) -> Value {
    let (mut all, (kind, name)) = (more, key.shown());
    (all["kind"], all["namespace"], all["name"]) =
        (kind.into(), key.namespace.as_str().into(), name.into());
    all
}

fn short<'a>(all: impl IntoIterator<Item = &'a Short>) -> Value {
    let each = |Short { key, wanted, running, cause }: &Short| match cause {
        Some(cause) => named(key, json!({"wanted": wanted, "running": running, "message": cause})),
        None => named(key, json!({"wanted": wanted, "running": running})),
    };
    all.into_iter().map(each).collect()
}

fn preempted(all: &BTreeMap<Key, u64>) -> Value {
    all.iter().map(|(key, pods)| named(key, json!({"pods": pods}))).collect()
}

fn explained(case: &Case) -> Value {
    let near = |NearNode { name, lacks, takers }: &NearNode| {
        let lacks = serde_json::Map::from_iter(
            lacks.iter().map(|(resource, amount)| (resource.to_string(), json!(amount))),
        );
        let takers = takers.iter().map(|(key, amount)| named(key, json!({"amount": amount})));
        json!({"name": name, "lacks": lacks, "takenBy": Value::from_iter(takers)})
    };
    let chain = case.chain.iter().map(|(key, state)| named(key, json!({"state": state})));
    let quotes = case.quotes.iter().map(|quote| json!({"from": quote.from, "text": quote.text()}));
    named(
        &case.key,
        json!({
            "verdict": case.decision.verdict.name(),
            "pods": case.counts,
            "chain": Value::from_iter(chain),
            "findings": findings(&case.decision),
            "findingsIn": named(&case.source, json!({})),
            "nearestNodes": Value::from_iter(case.nearest.iter().map(near)),
            "quotes": Value::from_iter(quotes),
            "notes": case.notes,
        }),
    )
}

fn findings(decision: &Decision) -> Vec<Finding<'_>> {
    let findings = decision.diagnostics.iter().map(|it| {
        let fixes = it.fixes.iter().map(|fix| Fix {
            message: fix.in_full(),
            patch: fix.patch.as_ref().map(|patch| &*patch.operations),
            is_unsafe: fix.patch.as_ref().map(|patch| patch.is_unsafe),
        });
        Finding {
            check: it.rule.setting.name(),
            rule: it.rule.name,
            path: &it.path.0,
            verdict: it.verdict.name(),
            message: it.message(),
            fixes: fixes.collect(),
        }
    });
    findings.collect()
}

fn changes(what_if: &WhatIf) -> Value {
    let shift = |Shift { key, before, after, is_latent }: &Shift| {
        named(
            key,
            json!({"before": before.name(), "after": after.name(), "onceRestarted": is_latent}),
        )
    };
    let nodes_of = |is_it: fn(&NodeAction) -> bool| {
        let steps = what_if.steps.iter().filter(|(action, _)| is_it(action));
        steps.flat_map(|(_, nodes)| nodes).unique().collect::<Vec<_>>()
    };
    let claims = what_if.stranded_claims.iter();
    json!({
        "addedNodes": nodes_of(|it| matches!(it, NodeAction::Copy(_))),
        "removedNodes": nodes_of(|it| *it == NodeAction::Remove),
        "movedPods": what_if.moved.pods,
        "strandedPods": what_if.moved.stranded,
        "newlyStuck": Value::from_iter(what_if.newly_stuck.iter().map(shift)),
        "newlyAble": Value::from_iter(what_if.newly_able.iter().map(shift)),
        "strandedClaims": Value::from_iter(claims.map(|it| json!({"namespace": it.namespace, "name": it.name}))),
    })
}

fn left_out(LeftOut { side, resource, reason }: &LeftOut) -> Value {
    json!({"field": side.field(), "resource": resource, "reason": reason.name()})
}

fn fixed(Fixed { key, source, message, patch, left_alone }: &Fixed) -> Value {
    let mut more = json!({"source": source, "message": message, "patch": patch.operations, "applied": left_alone.is_none()});
    if let Some(reason) = left_alone {
        more["reason"] = json!(reason);
    }
    named(key, more)
}

fn judged(Entry { outcome, source, .. }: &Entry, has_node_lists: bool) -> Judged<'_> {
    let (key, decision) = (&outcome.key, &outcome.decision);
    let figures = decision.explanation.as_deref();
    let missed = figures.iter().flat_map(|figures| &figures.mutation.left_out);
    Judged {
        kind: key.shown().0,
        namespace: &key.namespace,
        name: key.shown().1,
        verdict: decision.verdict.name(),
        denied: decision.is_denied(),
        source: source.as_deref(),
        qos_class: figures.and_then(|figures| figures.qos).map(|qos| qos.to_string()),
        findings: findings(decision),
        feasible_nodes: has_node_lists.then(|| decision.feasible_nodes()),
        feasible_node_count: decision.feasible_count(),
        patch: figures
            .filter(|figures| !figures.is_withheld)
            .map_or(&[], |figures| &figures.mutation.patch),
        left_out: missed.map(left_out).collect(),
    }
}
