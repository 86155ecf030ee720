//! How many copies of a pod the nodes can hold, today and at best.

pub mod bound;
mod room;
mod supply;

use self::bound::{Bound, Order, Scenario};
use self::room::{ENDLESS, Room};
use super::eligibility::Eligible;
use super::neighbours::{Load, Neighbours};
use super::{Budgeted, Context, OwnPods, PodInfo, pod_affinity, today};
use crate::cluster::{NodeId, NodeSet};

/// How many domains are tried, beside the smallest, for replicas that seek each other.
const FEW_DOMAINS: usize = 8;

/// Whether `missing` more copies of `pod` are sure of a place on the nodes that `may_use` allows.
pub fn are_sure_today(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    missing: u64,
    may_use: impl Fn(NodeId) -> bool,
) -> Budgeted<bool> {
    let sure_on = |nodes: &NodeSet| {
        let (all, own, order) = (Neighbours::ALL, OwnPods::NONE, Order::Unluckiest);
        let scenario = Scenario {
            occupants: all,
            helpers: all,
            own,
            today: Some(&nodes.filtered(&may_use)),
            order,
        };
        Ok(bound::of(cx, pod, eligible, scenario)?.pods)
    };
    let open = open_today(cx, pod, eligible, Neighbours::ALL, sure_on)?;
    Ok(sure_among(&open, missing, sure_on)? >= missing)
}

/// A sample of a large cluster is nearly always enough to show that `missing` pods fit.
pub fn sure_among(
    open: &NodeSet,
    missing: u64,
    sure_on: impl Fn(&NodeSet) -> Budgeted<u64>,
) -> Budgeted<u64> {
    let stride = open.len() / (2 * missing as usize).max(32);
    let in_sample = if stride > 1 { sure_on(&open.thinned(stride))? } else { 0 };
    if in_sample >= missing { Ok(in_sample) } else { sure_on(open) }
}

/// The most replicas of `pod` that the nodes and pools could hold with no one else in the way.
/// `kept` are those of the workload's `own` pods that stay.
pub fn ever<'a>(
    cx: &'a Context,
    own: &OwnPods,
    kept: &OwnPods,
    pod: &'a PodInfo,
    eligible: &Eligible,
    order: Order,
) -> Budgeted<Bound<'a>> {
    let helpers = Neighbours::AllBut(if order == Order::Luckiest { kept } else { own });
    let afresh = Scenario { occupants: Neighbours::NONE, helpers, own, today: None, order };
    let mut best = bound::of(cx, pod, eligible, afresh)?;
    // Rules bind only at scheduling, so running pods may already stand where no new one could.
    if kept.placed() > 0 {
        let beside =
            Scenario { occupants: Neighbours::Only(kept), helpers: Neighbours::ALL, ..afresh };
        best.pods = best.pods.max(kept.placed() + bound::of(cx, pod, eligible, beside)?.pods);
    }
    Ok(best)
}

/// The most copies of `pod` that could run beside `occupants`, some of a workload's `own` pods.
pub fn beside<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: &Eligible,
    occupants: &OwnPods,
    own: &OwnPods,
) -> Budgeted<Bound<'a>> {
    let occupants = Neighbours::Only(occupants);
    bound::of(
        cx,
        pod,
        eligible,
        Scenario { occupants, helpers: Neighbours::ALL, own, today: None, order: Order::Luckiest },
    )
}

/// The eligible nodes that are healthy and near the pods that this one seeks.
pub fn open_today(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    neighbours: Neighbours,
    sure_on: impl Fn(&NodeSet) -> Budgeted<u64>,
) -> Budgeted<NodeSet> {
    let mut open = today::clear_of(&today::node_obstacles(cx, pod, eligible)?, &eligible.nodes);
    if let Some(affinity) = pod_affinity::satisfying(cx, pod, neighbours)? {
        return Ok(open & &affinity);
    }
    // Replicas that seek each other all follow the first, which may pick the smallest domain.
    for topology in pod
        .spec()
        .required_affinity()
        .iter()
        .filter_map(|t| cx.cluster.nodes().topology(&t.topology_key))
    {
        let room = Room::today(cx, pod, &open, &Load::of(cx, pod, neighbours)?, ENDLESS)?;
        let with_room = room.nodes();
        cx.spend(topology.domain_count() * room.weight())?;
        let domains = || topology.domains_in(&with_room).map(|domain| topology.members(domain));
        // Whether room or nodes run out first depends on the other rules.
        let [tightest, narrowest] = [
            domains().min_by_key(|members| room.total_in(members)),
            domains().min_by_key(|members| members.count_in(&with_room)),
        ]
        .map(|members| members.map(|members| members.to_set()).unwrap_or_default() & &open);
        let mut tried = vec![(sure_on(&tightest)?, tightest), (sure_on(&narrowest)?, narrowest)];
        // A rule on another topology can hold back any domain in which the first replica can start.
        for nodes in domains().take(FEW_DOMAINS).map(|members| members.to_set() & &open) {
            if !tried.iter().any(|(_, known)| nodes.is_within(known))
                && let sure @ 1.. = sure_on(&nodes)?
            {
                tried.push((sure, nodes));
            }
        }
        open = tried.into_iter().min_by_key(|(sure, _)| *sure).unwrap_or_default().1;
    }
    Ok(open)
}
