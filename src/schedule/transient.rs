//! What is true of a node only for now, and so can never prove that a pod will not run there.

use super::prelude::*;
use crate::cluster::Size;

/// A node younger than this may not have reported its devices yet.
const STARTING_SECONDS: i64 = 600;

/// Whether a taint is one that goes away by itself.
pub fn taint_passes(cx: &Context, taint: &Taint) -> bool {
    taint.is_known_to_pass()
        || cx.config.passing_taints.iter().any(|prefix| taint.key.starts_with(prefix.as_str()))
        || cx.cluster.pools().any(|pool| pool.startup_taints.iter().any(|t| t.key == taint.key))
}

/// The nodes that may not have reported all their resources yet.
pub fn starting_nodes(cx: &Context) -> NodeSet {
    cx.cluster.nodes().created_since(cx.now - STARTING_SECONDS).collect()
}

/// `demand` without the resources that a node of this size may still report.
pub fn binding_demand(cx: &Context, demand: &Amounts, size: &Size, is_starting: bool) -> Amounts {
    if is_starting && size.healed == Amounts::NONE {
        return Amounts::NONE;
    }
    let mut binding = demand.clone();
    binding.retain_uncommon(|name, _| {
        // A device plugin that restarts leaves its resource listed at zero.
        let may_come = || {
            is_starting
                || size.healed.get(name) == Some(0)
                || cx.cluster.device_class_supplies(name)
        };
        !(resources::is_extended(name) && may_come())
    });
    binding
}
