//! The field `changes`.

use serde_json::{Value, json};

use super::{left_out, named};
use crate::model::amounts::Amounts;
use crate::mutate::Injected;
use crate::simulate::restarts::{PoolGrowth, Restarted, Restarts};

pub fn all(Restarts { workloads, unchanged, pools, quotas }: &Restarts) -> Value {
    let quotas = quotas.iter().map(|(namespace, line)| {
        json!({"namespace": namespace, "name": line.quota, "resource": line.resource,
            "hard": line.hard, "used": line.used, "more": line.asked})
    });
    json!({
        "workloads": Value::from_iter(workloads.iter().map(workload)),
        "unchanged": unchanged,
        "pools": Value::from_iter(pools.iter().flat_map(pool)),
        "quotas": Value::from_iter(quotas),
    })
}

fn workload(Restarted { key, pods, qos_before, mutation }: &Restarted) -> Value {
    let added = mutation.added.iter().map(|entry| match entry {
        Injected::Toleration(toleration) => json!({"toleration": toleration}),
        Injected::Amount { container, side, resource, amount } => {
            json!({"container": container, "field": side.field(), "resource": resource, "amount": amount})
        }
    });
    let more = json!({
        "pods": pods,
        "qosBefore": qos_before.to_string(),
        "qosAfter": mutation.qos.unwrap_or(*qos_before).to_string(),
        "added": Value::from_iter(added),
        "leftOut": Value::from_iter(mutation.left_out.iter().map(left_out)),
    });
    named(key, more)
}

fn pool(PoolGrowth { name, today, more }: &PoolGrowth) -> impl Iterator<Item = Value> {
    more.iter().filter(|(_, more)| *more > 0).map(move |(resource, _)| {
        let [allocatable, used, more] = [&today.allocatable, &today.used, more]
            .map(|amounts| Amounts::to_quantity(resource, amounts.get(resource).unwrap_or(0)));
        json!({"name": name, "resource": resource, "allocatable": allocatable, "used": used, "more": more})
    })
}
