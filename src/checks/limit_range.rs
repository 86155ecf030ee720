//! LimitRange bounds, as the LimitRanger plugin applies them.

use std::fmt;

use smol_str::format_smolstr;

use super::{Check, Finding};
use crate::kinds::Kind;
use crate::kinds::limit_range::{LimitItem, LimitRange, LimitType};
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::model::Text;
use crate::model::pod::PodSpec;
use crate::model::quantity::Quantity;
use crate::model::resources::{Resources, Side};

#[derive(Clone, Copy)]
enum Holder<'a> {
    Container(&'a Text),
    Pod,
    Claim(&'a Text),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bound {
    Min,
    Max,
    Ratio,
}

#[derive(Clone, Copy)]
enum Fault {
    Missing(Side),
    Beyond(Side, Quantity),
    Ratio { request: Quantity, limit: Quantity },
}

struct Violation<'a> {
    range: &'a Text,
    holder: Holder<'a>,
    resource: &'a Text,
    bound: Bound,
    allowed: Quantity,
    fault: Fault,
}

pub fn check_pod<'a>(pod: &'a PodSpec, ranges: &[&'a LimitRange], found: &mut Vec<Finding<'a>>) {
    for range in ranges {
        for item in range.items(LimitType::Container) {
            for container in pod.all_containers() {
                let [requests, limits] = Side::BOTH.map(|side| container.amounts(side));
                check(range, item, Holder::Container(&container.name), requests, limits, found);
            }
        }
        for item in range.items(LimitType::Pod) {
            let [requests, limits] = Side::BOTH.map(|side| pod.total(side));
            check(range, item, Holder::Pod, &requests, &limits, found);
        }
    }
}

pub fn check_claim<'a>(
    claim: &'a PersistentVolumeClaim,
    ranges: &[&'a LimitRange],
    found: &mut Vec<Finding<'a>>,
) {
    let (holder, requests) = (Holder::Claim(&claim.metadata.name), &claim.spec.resources.requests);
    for range in ranges {
        for item in range.items(LimitType::PersistentVolumeClaim) {
            check(range, item, holder, requests, &Resources::new(), found);
        }
    }
}

fn check<'a>(
    range: &'a LimitRange,
    item: &'a LimitItem,
    holder: Holder<'a>,
    requests: &Resources,
    limits: &Resources,
    found: &mut Vec<Finding<'a>>,
) {
    let is_claim = matches!(holder, Holder::Claim(_));
    let bounds = [(Bound::Min, &item.min), (Bound::Max, &item.max)];
    let ratio = (!is_claim).then_some((Bound::Ratio, &item.max_limit_request_ratio));
    for (bound, amounts) in bounds.into_iter().chain(ratio) {
        for (resource, &allowed) in amounts.iter() {
            let (request, limit) = (requests.get(resource).copied(), limits.get(resource).copied());
            let fault = match bound {
                Bound::Ratio => ratio_fault(request, limit, allowed),
                Bound::Max if !is_claim => {
                    range_fault(bound, Side::Limits, limit, request, allowed)
                }
                _ => range_fault(bound, Side::Requests, request, limit, allowed),
            };
            let range = &range.metadata.name;
            let violation = |fault| Violation { range, holder, resource, bound, allowed, fault };
            found.extend(fault.map(violation).map(Violation::into_finding));
        }
    }
}

/// The amount on `side` must be set.
/// Both it and the other side's, if set, must be within the bound.
fn range_fault(
    bound: Bound,
    side: Side,
    needed: Option<Quantity>,
    other: Option<Quantity>,
    allowed: Quantity,
) -> Option<Fault> {
    let Some(needed) = needed else { return Some(Fault::Missing(side)) };
    let other_side = if side == Side::Requests { Side::Limits } else { Side::Requests };
    let scaled = scale([needed, other.unwrap_or_default(), allowed]);
    let is_beyond = |amount| match bound {
        Bound::Min => scaled(amount) < scaled(allowed),
        _ => scaled(amount) > scaled(allowed),
    };
    let mut set = [(side, needed)].into_iter().chain(other.map(|amount| (other_side, amount)));
    set.find(|(_, amount)| is_beyond(*amount)).map(|(side, amount)| Fault::Beyond(side, amount))
}

fn ratio_fault(
    request: Option<Quantity>,
    limit: Option<Quantity>,
    most: Quantity,
) -> Option<Fault> {
    match [request, limit].map(|amount| amount.filter(|amount| amount.is_positive())) {
        [None, _] => Some(Fault::Missing(Side::Requests)),
        [_, None] => Some(Fault::Missing(Side::Limits)),
        [Some(request), Some(limit)] => {
            exceeds_ratio(request, limit, most).then_some(Fault::Ratio { request, limit })
        }
    }
}

/// The plugin compares thousandths, unless one of the amounts would overflow.
fn scale(amounts: [Quantity; 3]) -> fn(Quantity) -> i64 {
    let is_small = amounts.iter().all(|amount| amount.units() <= i64::MAX / 1000);
    if is_small { Quantity::millis } else { Quantity::units }
}

/// In floating point, as in the plugin: a limit of 2007m on a request of 1 fails a bound of 2007m.
fn exceeds_ratio(request: Quantity, limit: Quantity, most: Quantity) -> bool {
    let scaled = scale([request, limit, most]);
    scaled(limit) as f64 / scaled(request) as f64 * 1000.0 > most.millis() as f64
}

/// The largest limit that a ratio of `most` allows on `request`, in whole `step`s.
pub fn largest_limit(request: Quantity, most: Quantity, step: Quantity) -> Quantity {
    let limit = request.times(most.millis().max(0).unsigned_abs()).share(1000, step);
    if exceeds_ratio(request, limit, most) { limit - step } else { limit }
}

impl<'a> Violation<'a> {
    fn into_finding(self) -> Finding<'a> {
        let problem =
            format_smolstr!("{} {} {} {:?}", self.range, self.holder, self.resource, self.bound);
        let excess = match self.fault {
            Fault::Missing(_) => f64::INFINITY,
            Fault::Beyond(_, amount) => (amount - self.allowed).to_f64().abs(),
            Fault::Ratio { request, limit } => limit.to_f64() / request.to_f64(),
        };
        let finding = Finding::never(Check::LimitRange, move || self.to_string());
        finding.about(problem, excess).resting_on(Kind::LimitRange)
    }
}

impl fmt::Display for Holder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Container(name) => write!(f, "container {name}"),
            Self::Pod => f.write_str("the pod"),
            Self::Claim(name) => write!(f, "claim {name}"),
        }
    }
}

impl fmt::Display for Violation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { range, holder, resource, bound, allowed, fault } = *self;
        let per = match holder {
            Holder::Container(_) => "Container",
            Holder::Pod => "Pod",
            Holder::Claim(_) => "PersistentVolumeClaim",
        };
        // Up to the bracket, these are the LimitRanger plugin's words.
        match bound {
            Bound::Min => write!(f, "minimum {resource} usage per {per} is {allowed}, but "),
            Bound::Max => write!(f, "maximum {resource} usage per {per} is {allowed}, but "),
            Bound::Ratio => {
                write!(f, "{resource} max limit to request ratio per {per} is {allowed}, but ")
            }
        }?;
        let within = if bound == Bound::Min { "or more" } else { "or less" };
        let place = format!("({holder}, LimitRange {range})");
        match fault {
            Fault::Missing(side) if bound == Bound::Ratio => {
                let (noun, field) = (side.noun(), side.field());
                write!(
                    f,
                    "no {noun} is specified or {noun} is 0 {place}. Set resources.{field}.{resource}."
                )
            }
            Fault::Missing(side) => {
                let (noun, field) = (side.noun(), side.field());
                write!(
                    f,
                    "no {noun} is specified {place}. Set resources.{field}.{resource} to {allowed} {within}."
                )
            }
            Fault::Beyond(side, amount) => {
                let noun = side.noun();
                write!(f, "{noun} is {amount} {place}. Set the {noun} to {allowed} {within}.")
            }
            Fault::Ratio { request, limit } => {
                let fixed =
                    largest_limit(request, allowed, crate::model::resources::step(resource));
                write!(
                    f,
                    "provided ratio is {limit} to {request} {place}. Set the limit to {fixed} or less."
                )
            }
        }
    }
}
