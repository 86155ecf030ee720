//! Whether all of a workload's replicas can run together.

pub mod bound;
pub mod reason;
mod room;
mod supply;
#[cfg(test)]
mod tests;

use self::bound::{Bound, Order, Scenario};
use self::room::{ENDLESS, Room};
use super::placement::eligibility::Eligible;
use super::placement::neighbours::{Load, Neighbours};
use super::placement::{self, SHORTFALL, pod_affinity, today};
use super::{Budgeted, Check, Context, Finding, Fleet, OwnPods, PodInfo};
use crate::cluster::{NodeId, NodeSet};
use crate::kinds::Kind;

pub fn check<'a>(
    cx: &'a Context,
    fleet: Fleet<'a>,
    eligible: Eligible<'a>,
) -> Budgeted<Option<Finding<'a>>> {
    let (pod, replicas, running) = (fleet.pod, fleet.replicas(), fleet.kept.placed());
    let missing = replicas.saturating_sub(running);
    if missing == 0 {
        return Ok(None);
    }
    // Pods of an older template make way for the new ones.
    let leaving = fleet.own.filtered(|group| fleet.kept.get(group).is_none());
    let neighbours = Neighbours::AllBut(&leaving);
    if replicas == 1 {
        return today::check(cx, pod, eligible, neighbours);
    }

    let now = |nodes: &NodeSet, order| {
        let scenario = Scenario {
            occupants: neighbours,
            helpers: neighbours,
            own: fleet.own,
            today: Some(nodes),
            order,
        };
        bound::of(cx, pod, &eligible, scenario)
    };
    let sure_on = |nodes: &NodeSet| Ok(now(nodes, Order::Unluckiest)?.pods);
    let open = open_today(cx, pod, &eligible, neighbours, sure_on)?;
    let sure = sure_among(&open, missing, sure_on)?;
    if sure >= missing {
        return Ok(None);
    }

    let best = ever(cx, fleet, pod, &eligible, Order::Luckiest)?;
    if replicas > best.pods {
        let excess = (replicas - best.pods) as f64;
        let finding = Finding::never(Check::Replicas, move || {
            let (why, fix) =
                (reason::why(cx, pod, &eligible, &best), reason::fix(cx, fleet, &eligible, &best));
            format!("{replicas} replicas can never run together: {why}. {fix}")
        });
        let finding =
            finding.on_known_nodes().resting_on(placement::device_kinds(pod)).resting_on(Kind::Pod);
        return Ok(Some(finding.about(SHORTFALL, excess)));
    }

    let at_most = now(&open, Order::Luckiest)?;
    if at_most.pods == 0 {
        return today::check(cx, pod, eligible, neighbours);
    }
    Ok(Some(Finding::waits(Check::Replicas, move || {
        if at_most.pods >= missing {
            return format!(
                "only {} of {replicas} replicas are sure to be scheduled: the rest depend on which \
                 nodes the scheduler picks first. Keep one topology rule required, and make the \
                 others preferred.",
                running + sure
            );
        }
        let (fit, why) = (running + at_most.pods, reason::why_today(&at_most.limit));
        format!(
            "only {fit} of {replicas} replicas can be scheduled at the moment, because of {why}.{}",
            today::pools(&eligible)
        )
    })))
}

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
fn sure_among(
    open: &NodeSet,
    missing: u64,
    sure_on: impl Fn(&NodeSet) -> Budgeted<u64>,
) -> Budgeted<u64> {
    let stride = open.len() / (2 * missing as usize).max(32);
    let in_sample = if stride > 1 { sure_on(&open.thinned(stride))? } else { 0 };
    if in_sample >= missing { Ok(in_sample) } else { sure_on(open) }
}

/// The most replicas of `pod` that the nodes and pools could hold with no one else in the way.
pub fn ever<'a>(
    cx: &'a Context,
    fleet: Fleet,
    pod: &'a PodInfo,
    eligible: &Eligible,
    order: Order,
) -> Budgeted<Bound<'a>> {
    let Fleet { own, kept, .. } = fleet;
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
fn open_today(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    neighbours: Neighbours,
    sure_on: impl Fn(&NodeSet) -> Budgeted<u64>,
) -> Budgeted<NodeSet> {
    let mut open = today::clear_of(&today::node_obstacles(cx, pod, eligible)?, &eligible.nodes);
    if let Some(near) = pod_affinity::near(cx, pod, neighbours)? {
        return Ok(open & &near);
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
        open = if sure_on(&tightest)? <= sure_on(&narrowest)? { tightest } else { narrowest };
    }
    Ok(open)
}
