//! Edits that several checks offer.

use serde_json::json;

use super::prelude::*;
use crate::config::Config;
use crate::diagnostic::largest_container;
use crate::model::resources::EPHEMERAL_STORAGE;

pub const REQUIRED_NODES: &str =
    "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution";
pub const REQUIRED_AFFINITY: &str =
    "/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution";
pub const REQUIRED_ANTI_AFFINITY: &str =
    "/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
pub const SPREADS: &str = "/topologySpreadConstraints";

/// The places of the items for which `is_it` holds, last first, so that removing one moves no other.
pub fn places<T>(items: &[T], is_it: impl Fn(&T) -> bool) -> Vec<usize> {
    (0..items.len()).rev().filter(|at| is_it(&items[*at])).collect()
}

/// Makes the term at this place in a list of required pod terms a preferred one.
pub fn prefer(required: Path, at: usize) -> [Edit; 2] {
    let (list, from) =
        (Path(required.0.replace("/requiredDuring", "/preferredDuring")), required.join(at));
    [
        Edit::AppendCopy {
            list,
            item: json!({"weight": 100}),
            field: "podAffinityTerm",
            from: from.clone(),
        },
        Edit::Remove(from),
    ]
}

pub fn prefer_anti_affinity(pod: &PodInfo, is_it: impl Fn(&PodAffinityTerm) -> bool) -> Vec<Edit> {
    let places = places(pod.spec().required_anti_affinity(), is_it).into_iter();
    places.flat_map(|at| prefer(Path::in_spec(pod, REQUIRED_ANTI_AFFINITY), at)).collect()
}

/// Makes some spread constraints preferences, on which the API server allows no `minDomains`.
pub fn soften_spreads(pod: &PodInfo, is_it: impl Fn(&Spread) -> bool) -> (String, Vec<Edit>) {
    let spreads = &pod.spec().topology_spread_constraints;
    let (mut words, mut edits) = ("whenUnsatisfiable: ScheduleAnyway", Vec::new());
    for at in places(spreads, |spread| spread.is_hard() && is_it(spread)) {
        let spread = Path::in_spec(pod, SPREADS).join(at);
        edits.push(spread.join("whenUnsatisfiable").set("ScheduleAnyway"));
        if spreads[at].min_domains.is_some() {
            words = "whenUnsatisfiable: ScheduleAnyway without minDomains";
            edits.push(Edit::Remove(spread.join("minDomains")));
        }
    }
    (words.to_owned(), edits)
}

pub fn tolerate(pod: &PodInfo, Taint { key, value, effect }: &Taint) -> Edit {
    let toleration = Toleration {
        key: key.clone(),
        value: value.clone(),
        effect: *effect,
        ..Toleration::default()
    };
    Edit::Append(Path::in_spec(pod, "/tolerations"), json!(toleration))
}

/// Takes a requirement out of the required node affinity. An empty term would match no node.
pub fn remove_requirement(pod: &PodInfo, requirement: &Requirement) -> Option<Edit> {
    let path = Path::in_spec(pod, REQUIRED_NODES);
    let mut terms = pod.spec().required_nodes()?.node_selector_terms.iter().enumerate();
    terms.find_map(|(place, term)| {
        let at = term.match_expressions.iter().position(|own| own == requirement)?;
        let own = path.join("nodeSelectorTerms").join(place).join("matchExpressions").join(at);
        Some(Edit::Remove(if term.requirements().count() > 1 { own } else { path.clone() }))
    })
}

/// What podfit gives a container unless it is configured otherwise.
pub fn stock(side: Side, resource: &str) -> Option<Quantity> {
    let rule = Config::default().defaults.into_iter().next()?;
    if side == Side::Requests { rule.requests } else { rule.limits }.get(resource).copied()
}

/// Gives the largest container `amount` instead.
pub fn resize(pod: &PodInfo, side: Side, resource: &str, amount: Quantity) -> Vec<Edit> {
    resize_container(pod, largest_container(pod, side, resource).0, side, resource, amount)
}

/// A request and a limit that are equal stay so, and no request stays above its limit.
fn resize_container(
    pod: &PodInfo,
    at: usize,
    side: Side,
    resource: &str,
    amount: Quantity,
) -> Vec<Edit> {
    let Some(container) = pod.spec().all_containers().nth(at) else { return Vec::new() };
    let [request, limit] = Side::BOTH.map(|side| container.amounts(side).amount(resource));
    let path = |side| Path::of_resources(pod, at).amount(side, resource);
    let (other, follows) = match side {
        Side::Requests => (Side::Limits, request == limit),
        Side::Limits => (Side::Requests, request > amount),
    };
    let following = follows.then(|| Edit::Replace(path(other), json!(amount)));
    [path(side).set(amount)].into_iter().chain(following).collect()
}

/// Lowers the pod's total by `excess`, if it can still do its work. With less cpu it only runs more
/// slowly, so that may be halved. With less memory or disk it is killed, so a fifth is the most.
pub fn trim(pod: &PodInfo, side: Side, resource: &str, excess: Quantity) -> Option<Vec<Edit>> {
    let parts = match resource {
        CPU => 2,
        MEMORY | EPHEMERAL_STORAGE => 5,
        _ => return None,
    };
    if excess.times(parts) > pod.footprint.total.side(side).amount(resource) {
        return None;
    }
    let spec = pod.spec();
    if let Some(own) = spec.resources.as_ref().and_then(|own| own.side(side).get(resource)) {
        return Some(vec![Path::of_largest(pod, side, resource).set(*own - excess)]);
    }
    let total = spec.container_total(side).amount(resource);
    let (_, largest) = largest_container(pod, side, resource);
    if excess.times(parts) <= largest && spec.init_containers.is_empty() {
        return Some(resize(pod, side, resource, largest - excess));
    }
    // Each container gives up its share, which lowers the total however that is made up.
    let kept = ((total - excess).to_f64() / total.to_f64() * 1000.0) as u64;
    let amounts = spec.all_containers().map(|it| it.amounts(side).amount(resource)).enumerate();
    let edits = amounts.filter(|(_, own)| own.is_positive()).map(|(at, own)| {
        let lower = own.times(kept).share(1000, resources::step(resource));
        lower.is_positive().then(|| resize_container(pod, at, side, resource, lower))
    });
    Some(edits.collect::<Option<Vec<_>>>()?.concat())
}
