//! kube-scheduler's DefaultPreemption: which pods of lower priority would make way, and where.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Simulator, TemplateId};
use crate::schedule::prelude::*;

/// The scheduler too stops looking once it has this many.
const MAX_CANDIDATES: usize = 100;

struct Candidate {
    node: NodeId,
    victims: Vec<BoundPod>,
    /// How many of the victims a PodDisruptionBudget would have kept.
    protected: usize,
}

/// The one of `nodes` where preempting does the least harm, with its victims.
pub(super) fn best_candidate(
    simulator: &mut Simulator,
    template: TemplateId,
    priority: i32,
    nodes: Vec<NodeId>,
) -> Budgeted<Option<(NodeId, Vec<BoundPod>)>> {
    let (cluster, wanted) = (simulator.cx.cluster, simulator.scored_nodes.min(MAX_CANDIDATES));
    let mut candidates = Vec::new();
    for node in nodes {
        let mark = simulator.mark();
        let candidate = dry_run(simulator, template, priority, node);
        simulator.revert(mark);
        candidates.extend(candidate?);
        if candidates.len() == wanted {
            break;
        }
    }
    let harm = |Candidate { victims, protected, .. }: &Candidate| {
        let priorities = || victims.iter().map(|victim| victim.shape.priority(cluster));
        // Counted from the lowest priority there is, so that each further victim adds to it.
        let sum: u64 = priorities().map(|it| u64::from(it.abs_diff(i32::MIN))).sum();
        (*protected, priorities().max(), sum, victims.len())
    };
    simulator.rng.shuffle(&mut candidates);
    Ok(candidates.into_iter().min_by_key(harm).map(|best| (best.node, best.victims)))
}

/// Takes all the lower pods off `node`, and puts back each one beside which the pod still fits.
fn dry_run(
    simulator: &mut Simulator,
    template: TemplateId,
    priority: i32,
    node: NodeId,
) -> Budgeted<Option<Candidate>> {
    let cluster = simulator.cx.cluster;
    let mut lower = simulator.snapshot().pods_on(node);
    simulator.cx.spend(2 * lower.len())?;
    lower.retain(|pod| pod.shape.priority(cluster) < priority);
    simulator.cx.spend(60 * lower.len())?;

    // Among equals the scheduler spares those that have run longest, which the index does not know.
    lower.sort_by(|one, other| one.shape.cmp_by_name(&other.shape));
    simulator.rng.shuffle(&mut lower);
    lower.sort_by_key(|pod| Reverse(pod.shape.priority(cluster)));
    let mut lower = with_protection(simulator, lower)?;
    lower.sort_by_key(|(_, is_protected)| !is_protected);

    lower.iter().for_each(|(pod, _)| simulator.set_aside(pod.clone()));
    if lower.is_empty() || !simulator.passes(template, node)? {
        return Ok(None);
    }
    let mut candidate = Candidate { node, victims: Vec::new(), protected: 0 };
    for (pod, is_protected) in lower {
        simulator.add(pod.clone());
        if !simulator.passes(template, node)? {
            simulator.set_aside(pod.clone());
            candidate.victims.push(pod);
            candidate.protected += usize::from(is_protected);
        }
    }
    Ok(Some(candidate))
}

/// Each pod with whether it would break a budget, were it to go with all those before it.
fn with_protection(simulator: &Simulator, pods: Vec<BoundPod>) -> Budgeted<Vec<(BoundPod, bool)>> {
    let (snapshot, mut taken) = (simulator.snapshot(), HashMap::<_, u64>::default());
    let protection = |pod: BoundPod| {
        let mut is_protected = false;
        let mut budgets = snapshot.budgets_of(simulator.cx, &pod.shape)?;
        // Unlike an eviction, preemption takes an empty selector to match nothing.
        budgets.retain(|(budget, _)| budget.spec.selector.iter().any(|pods| !pods.is_empty()));
        for (budget, status) in budgets {
            let taken = taken.entry(std::ptr::from_ref(budget)).or_default();
            *taken += 1;
            is_protected |= *taken > status.disruptions_allowed();
        }
        Ok((pod, is_protected))
    };
    pods.into_iter().map(protection).collect()
}
