//! Words for why nodes do not take a pod at the moment.

use crate::checks::prelude::*;
use crate::checks::{devices, volume_words};
use crate::schedule::filters::volumes::VolumeConflict;

/// `of 4 suitable nodes, a cordon rules out 1; a lack of pod slots rules out 3`
pub fn describe(rejections: &Rejections) -> String {
    let steps =
        rejections.iter().map(|(it, nodes)| format!("{} rules out {}", name(it), nodes.len()));
    let steps = steps.collect::<Vec<_>>().join("; ");
    format!("of {}, {steps}", counted(rejections.node_count(), "suitable node"))
}

pub fn name(reason: UnschedulableReason) -> String {
    use UnschedulableReason::*;
    match reason {
        Cordon => "a cordon".into(),
        Taint(taint) => format!("the passing taint {taint}"),
        Feature(feature) => format!("a lack of the declared feature {feature}"),
        Volume(conflict) => volume_words::name(conflict),
        Devices(conflict) => devices::name(conflict),
        Affinity => "podAffinity (no matching pod nearby)".into(),
        AntiAffinity { key, is_own: true } => format!("podAntiAffinity on {key}"),
        AntiAffinity { key, .. } => format!("other pods' podAntiAffinity on {key}"),
        Skew(spread) => {
            let (key, skew) = (&spread.topology_key, spread.skew());
            format!("topologySpreadConstraints on {key} (maxSkew {skew})")
        }
        HostPort(port) => format!("the taken hostPort {port}"),
        Insufficient(PODS, _) => "a lack of pod slots".into(),
        Insufficient(name, wanted) => {
            format!("a lack of free {name}={}", Amounts::to_quantity(name, wanted))
        }
    }
}

pub fn volume_conflicts<'a>(
    rejections: &Rejections<'a>,
) -> impl Iterator<Item = VolumeConflict<'a>> {
    rejections.reasons().rev().filter_map(|reason| match reason {
        UnschedulableReason::Volume(conflict) => Some(conflict),
        _ => None,
    })
}

/// A volume or device that is in the way may be so on a pool's new node too, so its cure comes first.
pub fn cures(rejections: &Rejections, eligible: &Eligible) -> Vec<Fix> {
    let pools = || eligible.pools.iter().map(|fit| fit.pool);
    let free = Few::of(pools().filter(|pool| pool.held_by.is_none()).map(|pool| &pool.name));
    let by_free_pool = || {
        (!free.is_empty()).then(|| format!("Node pool {} can add a node.", free.joined_by(" or ")))
    };
    let by_held_pool = || {
        let (name, held_by) = pools().find_map(|pool| Some((&pool.name, pool.held_by?)))?;
        Some(format!("Node pool {name} could add a node, but {held_by}."))
    };
    let by_reason = || {
        rejections.reasons().rev().find_map(|reason| match reason {
            UnschedulableReason::Devices(conflict) => devices::cure(conflict).map(str::to_owned),
            UnschedulableReason::Feature(feature) => {
                Some(format!("Add or upgrade a node whose kubelet has the feature gate {feature}."))
            }
            _ => None,
        })
    };
    let cure = volume_conflicts(rejections).find_map(volume_words::cure);
    cure.or_else(by_reason)
        .or_else(by_free_pool)
        .or_else(by_held_pool)
        .map(|cure| Fix::one(cure, []))
        .unwrap_or_default()
}

/// A spread counts a domain even if none of its nodes can take a pod, and then stops the others.
pub fn cure_for_held_spread(
    cx: &Context,
    pod: &PodInfo,
    rejections: &Rejections,
) -> Option<Vec<Fix>> {
    let (nodes, mut closed, mut skewed) = (cx.cluster.nodes(), NodeSet::default(), None);
    for (reason, rejected) in rejections.iter() {
        if let UnschedulableReason::Skew(spread) = reason {
            skewed = skewed.or(Some(spread));
        }
        if let UnschedulableReason::Cordon | UnschedulableReason::Taint(_) = reason {
            closed |= rejected;
        }
    }
    let spread = skewed.filter(|spread| !spread.honors_taints())?;
    let topology = nodes.topology(&spread.topology_key)?;
    let open: NodeSet = rejections.iter().flat_map(|it| it.1.iter()).collect::<NodeSet>() - &closed;
    let mut held = topology.domains_in(&closed).filter(|it| !topology.members(*it).overlaps(&open));
    let members = topology.members(held.next()?).to_set() & &closed;
    let names = nodes.by_name().filter(|node| members.contains(*node)).map(|node| nodes.name(node));
    let verb = if members.is_within(nodes.cordoned()) { "Uncordon" } else { "Repair or delete" };
    let cure = format!(
        "{verb} {}: the spread still counts {}.",
        Few::out_of(members.len(), names),
        if members.len() == 1 { "it" } else { "them" }
    );
    let at = pod.spec().topology_spread_constraints.iter().position(|it| it == spread)?;
    let honor = Path::in_spec(pod, SPREADS).join(at).join("nodeTaintsPolicy").set("Honor");
    Some(Fix::cluster_first(cure, Fix::one("Or set nodeTaintsPolicy: Honor.", [honor])))
}
