//! `podfit capacity`.

use std::io::{self, Write};

use serde_json::{Map, Value, json, to_string};

use super::{field, named, results, short};
use crate::engine::Headroom;
use crate::model::amounts::Amounts;
use crate::model::resources::{CPU, MEMORY};
use crate::report::{SettingsUsed, SnapshotAge};
use crate::simulate::capacity::{Overview, PoolRoom, Room};

pub fn write_rooms(
    rooms: &[Room],
    settings: &SettingsUsed,
    taken: Option<&SnapshotAge>,
    out: &mut dyn Write,
) -> io::Result<()> {
    results(out, rooms.iter().map(|it| to_string(&room(it))))?;
    field(out, "more", rooms.iter().map(|room| more(&room.headroom)).min())?;
    field(out, "settings", Some(settings))?;
    field(out, "snapshot", taken)?;
    writeln!(out, "}}")
}

fn more(headroom: &Headroom) -> Option<u64> {
    headroom.limit.as_ref().is_none_or(|limit| limit.kind != "unknown").then_some(headroom.more)
}

fn room(Room { key, headroom, full_pools }: &Room) -> Value {
    let limit = headroom.limit.as_ref().map(|it| json!({"kind": it.kind, "message": it.reason}));
    let figures = json!({
        "running": headroom.running,
        "more": more(headroom),
        "limit": limit,
        "fullPools": full_pools,
        "autoscaledPools": Value::from_iter(headroom.growth.iter().map(|it| it.pool.as_str())),
    });
    named(key, figures)
}

pub fn write_overview(
    Overview { pools, at_maximum }: &Overview,
    taken: Option<&SnapshotAge>,
    out: &mut dyn Write,
) -> io::Result<()> {
    results(out, pools.iter().map(|it| to_string(&pool(it))))?;
    let quotas = at_maximum.quotas.iter().map(|(namespace, line)| {
        json!({"namespace": namespace, "name": line.quota, "resource": line.resource,
            "needed": line.used + line.asked, "hard": line.hard})
    });
    field(out, "autoscalers", Some(at_maximum.workloads))?;
    field(out, "short", Some(short(&at_maximum.short)))?;
    field(out, "quotas", Some(Value::from_iter(quotas)))?;
    field(out, "autoscaledNodes", Some(&at_maximum.autoscaled))?;
    field(out, "snapshot", taken)?;
    writeln!(out, "}}")
}

fn pool(PoolRoom { name, nodes, closed, usage, largest_pods, removable }: &PoolRoom) -> Value {
    let free = |(name, all): (_, i64)| (name, (all - usage.used.get(name).unwrap_or(0)).max(0));
    let largest = largest_pods.iter().map(|sizes| amounts([CPU, MEMORY].into_iter().zip(*sizes)));
    json!({
        "pool": name,
        "nodes": nodes,
        "closedNodes": closed,
        "allocatable": amounts(usage.allocatable.iter()),
        "free": amounts(usage.allocatable.iter().map(free)),
        "largestPods": Value::from_iter(largest),
        "removableNodes": removable,
    })
}

fn amounts<'a>(all: impl Iterator<Item = (&'a str, i64)>) -> Value {
    let quantity = |(name, amount)| (String::from(name), json!(Amounts::to_quantity(name, amount)));
    Map::from_iter(all.map(quantity)).into()
}
