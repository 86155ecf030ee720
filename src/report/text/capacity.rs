//! `podfit capacity`.

use std::io;

use itertools::Itertools;

use super::chart::{Bar, chart};
use super::maintenance::shortages;
use super::{
    BOLD, DIM, GREEN, Line, PLAIN, RED, YELLOW, figures, prose, section, styled, subheading,
    write_paragraphs,
};
use crate::kinds::resource_quota::Charge;
use crate::model::amounts::Amounts;
use crate::model::prose::{Few, counted};
use crate::model::resources::{CPU, EPHEMERAL_STORAGE, MEMORY};
use crate::report::{Output, SettingsUsed, SnapshotAge};
use crate::simulate::capacity::{AtMaximum, Overview, PoolRoom, Room};

pub fn write_rooms(
    rooms: &[Room],
    settings: &SettingsUsed,
    taken: Option<&SnapshotAge>,
    out: &mut Output,
) -> io::Result<()> {
    let mut footer = styled(DIM, &settings.message);
    footer.extend(taken.map(|taken| Line::new().with(DIM, taken)));
    write_paragraphs(rooms.iter().map(room).chain([footer]).collect(), out)
}

fn room(Room { key, headroom, full_pools }: &Room) -> Vec<Line> {
    let (more, running) = (headroom.more, headroom.running);
    let count = match &headroom.limit {
        Some(limit) if limit.kind == "unknown" => "an unknown number of replicas fit".to_owned(),
        Some(_) if more == 1 => "1 more replica fits".to_owned(),
        Some(_) => format!("{more} more replicas fit"),
        None => format!("at least {more} more replicas fit"),
    };
    let title = Line::new().with(BOLD, key).plain(": ");
    let title = title.with(if more == 0 { YELLOW } else { GREEN }.bold(), count);
    let mut lines = vec![title.plain(format_args!(", beside {running} running."))];
    let mut add =
        |heading, text: &str| lines.extend(section(subheading(DIM, heading), prose(text)));
    add("then", headroom.limit.as_ref().map_or("", |limit| &limit.reason));
    add("full", &Few::of(full_pools.iter().map(|pool| format!("pool {pool}"))).to_string());
    for growth in &headroom.growth {
        let nodes = match growth.nodes {
            u64::MAX => "nodes".to_owned(),
            nodes => counted(nodes, "node"),
        };
        add("grows", &format!("An autoscaler can add {nodes} to {}, for more.", growth.pool));
    }
    lines
}

pub fn write_overview(
    Overview { pools, at_maximum }: &Overview,
    taken: Option<&SnapshotAge>,
    out: &mut Output,
) -> io::Result<()> {
    let AtMaximum { workloads, short, .. } = at_maximum;
    let nodes = counted(pools.iter().map(|pool| pool.nodes).sum::<usize>(), "node");
    let verdict = match (*workloads, short.len()) {
        (0, _) => Line::new().plain("No workload is autoscaled."),
        (_, 0) => Line::new().with(GREEN, "All autoscalers can reach their maximum together."),
        (all, short) => Line::new().with(
            RED,
            format_args!("{short} of {} cannot reach their maximum.", counted(all, "autoscaler")),
        ),
    };
    let size = format!("{nodes} in {}. ", counted(pools.len(), "pool"));
    let mut paragraphs =
        vec![vec![Line::new().with(BOLD, size).then(&verdict)], maxima(at_maximum)];
    paragraphs.extend(pools.iter().map(pool));
    paragraphs.push(taken.iter().map(|taken| Line::new().with(DIM, taken)).collect());
    write_paragraphs(paragraphs, out)
}

fn maxima(AtMaximum { short, quotas, autoscaled, .. }: &AtMaximum) -> Vec<Line> {
    let named = |(namespace, line): &(_, Charge)| Charge {
        quota: format!("{namespace}/{}", line.quota).into(),
        ..line.clone()
    };
    let raise = |line: &Charge| {
        format!("Raise {} in quota {} to {}.", line.resource, line.quota, line.enough())
    };
    let quotas = quotas.iter().take(10).map(named).collect_vec();
    let pools =
        autoscaled.iter().map(|(pool, nodes)| format!("{} to {pool}", counted(*nodes, "node")));
    let growth = (!autoscaled.is_empty())
        .then(|| prose(&format!("For the maxima, an autoscaler adds about {}.", Few::of(pools))));
    section(Line::new().with(YELLOW.bold(), "short"), shortages(short))
        .chain(section(subheading(DIM, "quota"), figures::quota(&quotas)))
        .chain(section(subheading(GREEN, "fix"), styled(BOLD, &quotas.iter().map(raise).join(" "))))
        .chain(section(Line::new().with(BOLD, "grows"), growth.unwrap_or_default()))
        .collect()
}

fn pool(PoolRoom { name, nodes, closed, usage, largest_pods, removable }: &PoolRoom) -> Vec<Line> {
    let mut title =
        Line::new().with(BOLD, name).plain(format_args!(": {}", counted(*nodes, "node")));
    if *closed > 0 {
        title = title.with(YELLOW, format_args!(", {closed} cordoned or unwell"));
    }
    let mut rows = Vec::new();
    for (resource, all) in usage.allocatable.iter() {
        let used = usage.used.get(resource).unwrap_or(0);
        if used > 0 || resource != EPHEMERAL_STORAGE {
            let [free, whole] = [(all - used).max(0), all].map(|it| rounded(resource, it));
            let figure = Line::new().plain(format_args!("{free} of {whole} free"));
            rows.push((
                Bar::of(all as f64).solid(used as f64, PLAIN),
                figure,
                Line::new().plain(resource),
            ));
        }
    }
    let sizes = largest_pods.iter().map(|[cpu, memory]| {
        format!("cpu={} with memory={}", Amounts::to_quantity(CPU, *cpu), rounded(MEMORY, *memory))
    });
    let largest = Some(sizes.format(", or ").to_string()).filter(|it| !it.is_empty());
    let spare = match removable.len() {
        0 => "No node could go.".to_owned(),
        count => format!("{} could go: {}.", counted(count, "node"), Few::of(removable)),
    };
    section(Line::new().with(BOLD, "pool"), vec![title])
        .chain(section(subheading(DIM, "room"), chart(rows)))
        .chain(section(
            subheading(DIM, "largest"),
            prose(largest.as_deref().unwrap_or("No pod fits.")),
        ))
        .chain(section(subheading(DIM, "spare"), prose(&spare)))
        .collect()
}

/// Rounded down to what is read at a glance.
pub(super) fn rounded(resource: &str, amount: i64) -> String {
    let step = match resource {
        CPU if amount >= 1000 => return format!("{}", (amount / 100) as f64 / 10.0),
        MEMORY | EPHEMERAL_STORAGE if amount >= 10 << 30 => 1 << 30,
        MEMORY | EPHEMERAL_STORAGE => 1 << 20,
        _ => 1,
    };
    Amounts::to_quantity(resource, amount - amount % step).to_string()
}
