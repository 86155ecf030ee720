//! `podfit drain` and `podfit outage`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Value, json, to_string};

use super::{field, named, preempted, results, short};
use crate::cluster::Key;
use crate::report::SnapshotAge;
use crate::simulate::Short;
use crate::simulate::maintenance::{Assessment, Row, Target};

pub fn write(all: &Assessment, taken: Option<&SnapshotAge>, out: &mut dyn Write) -> io::Result<()> {
    results(out, all.rows.iter().map(|it| to_string(&row(it))))?;
    let impacts = || all.rows.iter().map(|row| &row.impact);
    // Over a sweep, each workload at its worst.
    let (mut lowest, mut victims) = (BTreeMap::<&Key, &Short>::new(), BTreeMap::new());
    for short in impacts().flat_map(|impact| &impact.short) {
        let known = lowest.entry(&short.key).or_insert(short);
        *known = std::cmp::min_by_key(*known, short, |it| it.running);
    }
    for (key, pods) in impacts().flat_map(|impact| &impact.preempted) {
        let known = victims.entry(key.clone()).or_insert(0);
        *known = (*pods).max(*known);
    }
    field(out, "hangs", Some(impacts().any(|impact| !impact.budgets.is_empty())))?;
    field(out, "short", Some(short(lowest.into_values())))?;
    field(out, "preempted", Some(preempted(&victims)))?;
    field(out, "withoutController", Some(keys(&all.bare_pods)))?;
    field(out, "withEmptyDir", Some(keys(&all.with_empty_dir)))?;
    field(out, "snapshot", taken)?;
    writeln!(out, "}}")
}

fn keys<'a>(all: impl IntoIterator<Item = &'a Key>) -> Value {
    all.into_iter().map(|key| named(key, json!({}))).collect()
}

fn row(Row { targets, impact }: &Row) -> Value {
    let target = |Target { nodes, label }: &Target| match label {
        Some((key, value)) => json!({"nodes": nodes, "label": format!("{key}={value}")}),
        None => json!({"nodes": nodes}),
    };
    let budgets = impact.budgets.iter().map(|(key, cause)| named(key, json!({"message": cause})));
    json!({
        "targets": Value::from_iter(targets.iter().map(target)),
        "outcome": impact.severity().name(),
        "dependsOnOrder": impact.depends_on_order,
        "budgets": Value::from_iter(budgets),
        "hangsAt": impact.hangs_at,
        "short": short(&impact.short),
        "preempted": preempted(&impact.preempted),
        "restarted": keys(&impact.interrupted),
        "autoscaledNodes": impact.autoscaled,
        "fixes": Value::from_iter(impact.cures.iter().map(|cure| cure.text.as_str())),
    })
}
