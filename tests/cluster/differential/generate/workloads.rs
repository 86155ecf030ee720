//! Random templates whose replicas get in each other's way, and strategies to roll them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::rules::{self, REQUIRED};
use super::{Dice, expression, sizes, without_nulls};
use crate::support::objects::merged;

pub const TEMPLATE_HASH: &str = "pod-template-hash";

/// The spec of pods labelled `app=web`.
pub fn spec(rng: &mut Rng) -> Value {
    let mut keys = rng.several(1..=3, rules::topology_key);
    keys.sort_unstable();
    keys.dedup();
    let spread = |rng: &mut Rng| {
        let constraint = |key| {
            let own = own_pods(rng);
            let label_keys =
                json!({"matchLabelKeys": rng.maybe_pick(25, &[json!([TEMPLATE_HASH])])});
            merged(rules::hard_spread(rng, key, own), label_keys)
        };
        keys.into_iter().map(constraint).collect()
    };
    let node_rule = |rng: &mut Rng| json!({"nodeSelectorTerms": [{"matchExpressions": [rules::node_expression(rng)]}]});
    let rules = json!({
        "nodeSelector": rng.maybe(10, rules::node_selector),
        "tolerations": rng.several(0..=3, rules::toleration),
        "topologySpreadConstraints": rng.maybe(55, spread),
        "affinity": {
            "nodeAffinity": {REQUIRED: rng.maybe(20, node_rule)},
            "podAffinity": {REQUIRED: rng.maybe(10, |rng| json!([own_term(rng)]))},
            "podAntiAffinity": {REQUIRED: rng.maybe(35, |rng| rng.several(1..=2, own_term).into())},
        },
    });
    let small = json!({"containers": [{"name": "c0", "image": "app:1", "resources": {"requests": {"cpu": "100m"}}}]});
    without_nulls(merged(if rng.percent(55) { sizes::footprint(rng) } else { small }, rules))
}

fn own_pods(rng: &mut Rng) -> Value {
    match rng.u8(..12) {
        0 => json!({"matchExpressions": [expression("app", "Exists", &[])]}),
        1 => json!({"matchExpressions": [expression("app", "In", &["web", "db"])]}),
        2 => json!({"matchExpressions": [expression("app", "NotIn", &["db"])]}),
        _ => json!({"matchLabels": {"app": "web"}}),
    }
}

/// Mostly selects the workload's own pods; the rest only looks as if it did.
fn own_term(rng: &mut Rng) -> Value {
    let twist = match rng.u8(..16) {
        0..=2 => json!({"matchLabelKeys": [TEMPLATE_HASH]}),
        3 => json!({"mismatchLabelKeys": [TEMPLATE_HASH]}),
        4 => json!({"namespaces": ["data"]}),
        5 => json!({"namespaceSelector": {}}),
        _ => json!({}),
    };
    merged(json!({"topologyKey": rules::topology_key(rng), "labelSelector": own_pods(rng)}), twist)
}

pub fn strategy(rng: &mut Rng) -> Value {
    let rolling = |surge: Value, unavailable: Value| json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
    match rng.u8(..12) {
        0 => json!({"type": "Recreate"}),
        1 => rolling(json!(0), json!("10%")),
        2 => rolling(json!("0%"), json!(1)),
        3 => rolling(json!(1), json!(1)),
        4 | 5 => rolling(json!("100%"), json!(0)),
        6 => rolling(json!(1), json!("34%")),
        7 => rolling(json!("1%"), json!("49%")),
        _ => rolling(json!("25%"), json!("25%")),
    }
}
