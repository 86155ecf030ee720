//! Near misses: what a mistyped label was probably meant to be.

use super::prelude::*;
use crate::model::near_miss::closest;

/// Hostnames run to thousands, and a typo in one is not worth the search.
const MAX_COMPARED: usize = 256;

/// The values that `key` has on `nodes`, in order.
pub fn values<'a>(cx: &Context<'a>, key: &str, nodes: &NodeSet) -> impl Iterator<Item = &'a Text> {
    let topology = cx.cluster.nodes().topology(key).into_iter();
    topology.flat_map(move |topology| {
        let present = topology.domains().filter(move |id| topology.members(*id).overlaps(nodes));
        present.map(move |domain| topology.value(domain))
    })
}

pub fn similar_value<'a>(
    cx: &Context<'a>,
    key: &str,
    typed: &str,
    nodes: &NodeSet,
) -> Option<&'a Text> {
    closest(typed, values(cx, key, nodes).take(MAX_COMPARED))
}

/// A key that `nodes` have: the typed one's successor, its full name, or its right spelling.
pub fn similar_key<'a>(cx: &Context<'a>, typed: &str, nodes: &NodeSet) -> Option<&'a Text> {
    let index = cx.cluster.nodes();
    let present = |key: &&Text| index.topology(key).is_some_and(|t| t.labelled().overlaps(nodes));
    let keys = || index.label_keys().take(MAX_COMPARED).filter(|key| *key != typed).filter(present);
    let name = |key: &str| key.rsplit('/').next().map(str::to_owned);
    let renamed = keys().find(|key| label_keys::current(key) == label_keys::current(typed));
    renamed
        .or_else(|| closest(typed, keys()))
        .or_else(|| keys().find(|key| name(key) == name(typed)))
}

/// ` (nodes have disk=hdd, disk=ssd)`, for the nodes that a rule has just turned down.
pub fn present(cx: &Context, key: &str, nodes: &NodeSet) -> String {
    let index = cx.cluster.nodes();
    let whose = if index.all().is_within(nodes) { "nodes" } else { "those" };
    let labels = values(cx, key, nodes).map(|value| format!("{key}={value}"));
    let labels = match index.topology(key) {
        Some(topology) if topology.is_per_node() => {
            Few::out_of(topology.labelled().count_in(nodes), labels)
        }
        _ => Few::out_of(values(cx, key, nodes).count(), labels),
    };
    if labels.is_empty() {
        format!(" ({whose} have no {key} label)")
    } else {
        format!(" ({whose} have {labels})")
    }
}
