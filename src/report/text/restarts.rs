//! `check --all --changes`: what each workload would get, and what that reserves.

use super::capacity::rounded;
use super::chart::{Bar, chart};
use super::figures::{self, Tolerations};
use super::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, YELLOW, section, subheading};
use crate::kinds::resource_quota::Charge;
use crate::mutate::{Injected, Mutation};
use crate::report::prelude::*;
use crate::simulate::restarts::{PoolGrowth, Restarted, Restarts};

pub fn paragraphs(Restarts { workloads, unchanged, pools, quotas }: &Restarts) -> Vec<Vec<Line>> {
    let mut tolerations = Tolerations::default();
    workloads.iter().for_each(|it| tolerations.note(&it.mutation));
    let gets_amounts =
        |it: &&Restarted| it.mutation.added.iter().any(|it| matches!(it, Injected::Amount { .. }));
    let summary = format!(
        "At their next restart, {} of {} would get requests or limits.",
        workloads.iter().filter(gets_amounts).count(),
        counted(workloads.len() + unchanged, "workload")
    );
    let mut all = vec![[vec![Line::new().with(BOLD, summary)], tolerations.lines()].concat()];
    let told = workloads.iter().filter(|it| gets_amounts(it) || !it.mutation.left_out.is_empty());
    all.extend(told.map(workload));
    all.extend(pools.iter().filter_map(pool));
    for (namespace, lines) in &quotas.iter().chunk_by(|(namespace, _)| namespace) {
        let lines: Vec<Charge> = lines.map(|(_, line)| line.clone()).collect();
        all.push(titled("quota", namespace, figures::quota(&lines)));
    }
    all
}

fn titled(heading: &str, name: &str, bars: Vec<Line>) -> Vec<Line> {
    let title = section(Line::new().with(BOLD, heading), vec![Line::new().with(BOLD, name)]);
    title.chain(section(Line::new(), bars)).collect()
}

fn workload(Restarted { key, pods, qos_before, mutation }: &Restarted) -> Vec<Line> {
    let Mutation { added, left_out, qos, .. } = mutation;
    let mut title = Line::new()
        .with(BOLD, key)
        .plain(format_args!(": {}, {qos_before}", counted(*pods, "pod")));
    if let Some(after) = qos.filter(|after| after != qos_before) {
        title = title.plain(" → ").with(CYAN, after);
    }
    let by_reason = left_out.iter().chunk_by(|it| it.reason);
    let missed = by_reason.into_iter().map(|(reason, all)| {
        let fields = all.map(|it| format!("{}.{}", it.side.field(), it.resource));
        Line::new().plain(format_args!("{}: {}.", fields.format(", "), reason.explanation()))
    });
    section(Line::new().with(CYAN.bold(), "changes"), vec![title])
        .chain(section(subheading(DIM, "gets"), figures::injected(added)))
        .chain(section(subheading(YELLOW, "not"), missed.collect()))
        .collect()
}

fn pool(PoolGrowth { name, today, more }: &PoolGrowth) -> Option<Vec<Line>> {
    let rows = more.iter().filter(|(_, more)| *more > 0).map(|(resource, more)| {
        let [used, all] = [&today.used, &today.allocatable].map(|it| it.get(resource).unwrap_or(0));
        let bar = Bar::of(all as f64).solid(used as f64, PLAIN).shaded(more as f64, GREEN);
        let [used, more, all] = [used, more, all].map(|amount| rounded(resource, amount));
        let figure = Line::new().plain(format_args!("{used} used + "));
        let figure =
            figure.with(GREEN, format_args!("{more} more")).plain(format_args!(" of {all}"));
        (bar, figure, Line::new().plain(resource))
    });
    Some(chart(rows.collect()))
        .filter(|bars| !bars.is_empty())
        .map(|bars| titled("pool", name, bars))
}
