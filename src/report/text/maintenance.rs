//! `podfit drain` and `podfit outage`: a summary, and then only what would change.

use std::io;

use itertools::Itertools;

use super::{BOLD, CYAN, DIM, GREEN, Line, RED, YELLOW, prose, section, styled, subheading};
use crate::model::label_keys::ZONE;
use crate::model::prose::{Few, capitalised, counted};
use crate::report::{Output, SnapshotAge};
use crate::simulate::Short;
use crate::simulate::maintenance::{
    Assessment, Impact, MAX_EXPLAINED_ROWS, Operation, Row, Severity, Target,
};

/// Of one row's budgets, and of its workloads.
const MAX_ITEMS: usize = 10;

pub fn write(all: &Assessment, taken: Option<&SnapshotAge>, out: &mut Output) -> io::Result<()> {
    let mut paragraphs = vec![styled(if all.fails() { BOLD } else { GREEN.bold() }, &summary(all))];
    let troubled = all.rows.iter().filter(|row| !row.impact.is_clean()).collect_vec();
    paragraphs.extend(troubled.iter().take(MAX_EXPLAINED_ROWS).map(|it| row(it)));
    let unshown: usize = troubled.iter().skip(MAX_EXPLAINED_ROWS).map(|it| it.targets.len()).sum();
    paragraphs.extend((unshown > 0).then(|| {
        vec![
            Line::new()
                .with(DIM, format_args!("{unshown} more, none of them worse, are in -o json.")),
        ]
    }));
    paragraphs.push(losses(all));
    paragraphs.push(taken.iter().map(|taken| Line::new().with(DIM, taken)).collect());
    super::write_paragraphs(paragraphs, out)
}

fn summary(all @ Assessment { operation, rows, .. }: &Assessment) -> String {
    if let [Row { targets, impact }] = &rows[..]
        && !all.is_sweep
    {
        let nodes = match &targets[0].nodes[..] {
            [only] => only.to_string(),
            nodes => counted(nodes.len(), "node"),
        };
        let verb = match operation {
            Operation::Drain => "Draining",
            Operation::Replace(_) => "Replacing",
            Operation::InPlace(_) => "Upgrading",
            Operation::Outage => "Losing",
        };
        let would = if impact.depends_on_order { "may" } else { "would" };
        return match impact.severity() {
            Severity::Hangs => format!("{verb} {nodes} {would} hang."),
            Severity::Down | Severity::Short => {
                let workloads = counted(impact.short.len(), "workload");
                format!("{verb} {nodes} {would} leave {workloads} short of pods.")
            }
            _ => format!("{verb} {nodes} leaves no workload short of pods."),
        };
    }
    let targets = rows.iter().flat_map(|row| row.targets.iter().map(|it| (it, row.impact.fails())));
    let by_key = targets.into_group_map_by(|(it, _)| it.label.as_ref().map(|(key, _)| key));
    let mut counts = by_key.into_iter().sorted_by_key(|(key, _)| *key).map(|(key, targets)| {
        let sound = targets.iter().filter(|(_, fails)| !fails).count();
        match key.map(|key| key.as_str()) {
            None => format!("{sound} of {}", counted(targets.len(), "node")),
            Some(ZONE) => format!("{sound} of {}", counted(targets.len(), "zone")),
            Some(key) => format!("{sound} of {} of {key}", counted(targets.len(), "value")),
        }
    });
    let verdict = match operation {
        Operation::Outage => "can be lost without leaving a workload short",
        _ => "drain cleanly",
    };
    format!("{} {verdict}.", counts.join(" and "))
}

fn name(Target { nodes, label }: &Target) -> String {
    match label {
        Some((key, value)) => format!("{key}={value} ({})", counted(nodes.len(), "node")),
        None => Few::of(nodes).to_string(),
    }
}

fn row(Row { targets, impact }: &Row) -> Vec<Line> {
    let severity = impact.severity();
    let colour = match severity {
        Severity::Hangs | Severity::Down => RED,
        Severity::Short => YELLOW,
        _ => CYAN,
    };
    let mut title = match &targets[..] {
        _ if !impact.hangs_at.is_empty() && targets.len() == 1 => {
            Few::of(&impact.hangs_at).to_string()
        }
        [first, others @ ..] if !others.is_empty() => {
            format!("{}, and likewise {}", name(first), Few::of(others.iter().map(name)))
        }
        _ => Few::of(targets.iter().map(name)).to_string(),
    };
    if impact.depends_on_order {
        title += ", depending on the scheduler's choices";
    }
    let body = [styled(BOLD, &title), changes(impact)].concat();
    let fixes = impact.cures.iter().flat_map(|cure| styled(BOLD, &cure.text));
    let uncured = (!impact.uncured.is_empty() && !impact.cures.is_empty())
        .then(|| prose(&format!("That does not help {}.", Few::of(&impact.uncured))));
    section(Line::new().with(colour.bold(), severity.name()), body)
        .chain(section(
            subheading(GREEN, "fix"),
            fixes.chain(uncured.into_iter().flatten()).collect(),
        ))
        .collect()
}

fn changes(impact: &Impact) -> Vec<Line> {
    let Impact { budgets, short, preempted, interrupted, autoscaled, .. } = impact;
    let blocking =
        budgets.iter().map(|(key, why)| format!("{key} {}", why.as_deref().unwrap_or("")));
    let mut lines = items(blocking, "budget");
    lines.extend(shortages(short));
    let victims = Few::of(preempted.iter().map(|(key, pods)| format!("{pods} of {key}")));
    let pools =
        autoscaled.iter().map(|(pool, nodes)| format!("{} to {pool}", counted(*nodes, "node")));
    let others = [
        (!interrupted.is_empty())
            .then(|| format!("down until made again elsewhere: {}.", Few::of(interrupted))),
        (!victims.is_empty()).then(|| format!("preempted: {victims}.")),
        (!autoscaled.is_empty()).then(|| format!("an autoscaler adds {}.", Few::of(pools))),
    ];
    lines.extend(others.iter().flatten().flat_map(|text| prose(&capitalised(text))));
    lines
}

/// `Deployment shop/web 2/3: why`
pub(super) fn shortages(all: &[Short]) -> Vec<Line> {
    let each = all.iter().map(|Short { key, wanted, running, cause }| {
        let cause = cause.as_ref().map(|cause| format!(": {cause}"));
        format!("{key} {running}/{wanted}{}", cause.unwrap_or_default())
    });
    items(each, "workload")
}

/// Each item's further lines are indented.
fn items(all: impl ExactSizeIterator<Item = String>, noun: &str) -> Vec<Line> {
    let unshown = all.len().saturating_sub(MAX_ITEMS);
    let mut lines =
        all.take(MAX_ITEMS).map(|text| Line::new().plain(text).hanging(2)).collect_vec();
    let more = format!("more {noun}");
    lines.extend(
        (unshown > 0).then(|| Line::new().with(DIM, format!("and {}", counted(unshown, &more)))),
    );
    lines
}

fn losses(Assessment { operation, bare_pods, with_empty_dir, .. }: &Assessment) -> Vec<Line> {
    let flag = if *operation == Operation::Outage { "" } else { " kubectl drain needs --force." };
    let texts = [
        (!bare_pods.is_empty())
            .then(|| format!("{}, which no controller makes again.{flag}", Few::of(bare_pods))),
        (!with_empty_dir.is_empty()).then(|| {
            let workloads = Few::of(with_empty_dir);
            format!("The emptyDir data of {workloads}. kubectl drain needs --delete-emptydir-data.")
        }),
    ];
    let heading = || Line::new().with(YELLOW.bold(), "loses");
    texts.iter().flatten().flat_map(|text| section(heading(), prose(text))).collect()
}
