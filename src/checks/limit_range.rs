//! LimitRange bounds, as the LimitRanger plugin applies them.

use std::borrow::Cow;
use std::rc::Rc;

use smol_str::format_smolstr;

use super::prelude::*;
use super::{edits, workload_quota};
use crate::diagnostic::largest_container;
use crate::kinds::limit_range::LimitItem;

const MIN: Rule = Setting::LimitRange
    .rule("limit-range-min", "An amount is below a LimitRange's `min`, or missing");
const MAX: Rule = Setting::LimitRange
    .rule("limit-range-max", "An amount is above a LimitRange's `max`, or missing");
const RATIO: Rule =
    Setting::LimitRange.rule("limit-range-ratio", "A limit is too far above its request");

pub struct LimitRanges;

impl Check for LimitRanges {
    const RULES: &[&Rule] = &[&MIN, &MAX, &RATIO];
    const READS: Kinds = enum_set!(Kind::LimitRange);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        for (range, pod) in scope.ranges.iter().filter_map(|range| Some((range, subject.pod()?))) {
            for item in range.items(LimitType::Container) {
                for (at, container) in pod.spec().all_containers().enumerate() {
                    check(range, item, Holder::Container(pod, at, container), found);
                }
            }
            for item in range.items(LimitType::Pod) {
                check(range, item, Holder::Pod(pod), found);
            }
        }
        let claims = match subject {
            _ if scope.ranges.is_empty() => Vec::new(),
            Subject::Claim { new, .. } => vec![(Path::new("/spec"), (*new).clone())],
            Subject::Pod(candidate) => workload_quota::unmade_claims(scope, candidate)?,
            _ => Vec::new(),
        };
        let of_pod = found.len();
        for claim in claims.into_iter().map(Rc::new) {
            for range in scope.ranges {
                for item in range.items(LimitType::PersistentVolumeClaim) {
                    check(range, item, Holder::Claim(Rc::clone(&claim)), found);
                }
            }
        }
        let is_predicted = subject.candidate().is_some();
        found.iter_mut().skip(of_pod).for_each(|it| it.is_of_predicted_claim = is_predicted);
        Ok(())
    }
}

#[derive(Clone)]
enum Holder<'a> {
    Container(&'a PodInfo, usize, &'a Container),
    Pod(&'a PodInfo),
    /// With the place of its spec.
    Claim(Rc<(Path, PersistentVolumeClaim)>),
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

struct OutOfRange<'a> {
    range: &'a Text,
    holder: Holder<'a>,
    resource: &'a Text,
    bound: Bound,
    allowed: Quantity,
    fault: Fault,
}

fn check<'a>(
    range: &'a LimitRange,
    item: &'a LimitItem,
    holder: Holder<'a>,
    found: &mut Findings<'a>,
) {
    let [requests, limits] = Side::BOTH.map(|side| holder.amounts(side));
    let is_claim = matches!(holder, Holder::Claim(..));
    let bounds = [(&MIN, Bound::Min, &item.min), (&MAX, Bound::Max, &item.max)];
    let ratio = (!is_claim).then_some((&RATIO, Bound::Ratio, &item.max_limit_request_ratio));
    for (rule, bound, amounts) in bounds.into_iter().chain(ratio) {
        for (resource, &allowed) in amounts.iter() {
            let (request, limit) = (requests.get(resource).copied(), limits.get(resource).copied());
            let fault = match bound {
                Bound::Ratio => ratio_fault(request, limit, allowed),
                Bound::Max if !is_claim => {
                    range_fault(bound, Side::Limits, limit, request, allowed)
                }
                _ => range_fault(bound, Side::Requests, request, limit, allowed),
            };
            let (Some(fault), range) = (fault, &range.metadata.name) else { continue };
            let excess = match fault {
                Fault::Missing(_) => f64::INFINITY,
                Fault::Beyond(_, amount) => (amount - allowed).to_f64().abs(),
                Fault::Ratio { request, limit } => limit.to_f64() / request.to_f64(),
            };
            let problem = format_smolstr!("{range} {} {resource} {bound:?}", holder.names().1);
            let holder = holder.clone();
            found.push(
                Finding::never(rule, OutOfRange { range, holder, resource, bound, allowed, fault })
                    .about(problem, excess),
            );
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
    let scaled = scale([needed, other.unwrap_or_default(), allowed]);
    let is_beyond = |amount| match bound {
        Bound::Min => scaled(amount) < scaled(allowed),
        _ => scaled(amount) > scaled(allowed),
    };
    let mut set = [(side, needed)].into_iter().chain(other.map(|amount| (opposite(side), amount)));
    set.find(|(_, amount)| is_beyond(*amount)).map(|(side, amount)| Fault::Beyond(side, amount))
}

fn opposite(side: Side) -> Side {
    if side == Side::Requests { Side::Limits } else { Side::Requests }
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

impl Holder<'_> {
    fn amounts(&self, side: Side) -> Cow<'_, Resources> {
        match (self, side) {
            (Self::Container(.., container), _) => Cow::Borrowed(container.amounts(side)),
            (Self::Pod(pod), _) => Cow::Owned(pod.spec().total(side)),
            (Self::Claim(claim), Side::Requests) => Cow::Borrowed(&claim.1.spec.resources.requests),
            (Self::Claim(..), Side::Limits) => Cow::default(),
        }
    }

    /// The type of LimitRange item that applies, and what to call this one.
    fn names(&self) -> (&'static str, String) {
        match self {
            Self::Container(.., it) => ("Container", format!("container {}", it.name)),
            Self::Pod(_) => ("Pod", "the pod".into()),
            Self::Claim(it) => ("PersistentVolumeClaim", format!("claim {}", it.1.metadata.name)),
        }
    }
}

impl Violation for OutOfRange<'_> {
    fn path(&self) -> Path {
        let side = match self.fault {
            Fault::Missing(side) | Fault::Beyond(side, _) => side,
            Fault::Ratio { .. } => Side::Limits,
        };
        match self.holder {
            Holder::Container(pod, at, _) => {
                Path::of_resources(pod, at).amount(side, self.resource)
            }
            Holder::Pod(pod) => Path::of_largest(pod, side, self.resource),
            Holder::Claim(ref claim) => claim.0.join("resources").amount(side, self.resource),
        }
    }

    fn reason(&self, _: &Context) -> String {
        let (Self { range, resource, allowed, .. }, (per, holder)) = (self, self.holder.names());
        // Up to the bracket, these are the LimitRanger plugin's words.
        let rule = match self.bound {
            Bound::Min => format!("minimum {resource} usage"),
            Bound::Max => format!("maximum {resource} usage"),
            Bound::Ratio => format!("{resource} max limit to request ratio"),
        };
        let fault = match self.fault {
            Fault::Missing(side) if self.bound == Bound::Ratio => {
                format!("no {0} is specified or {0} is 0", side.noun())
            }
            Fault::Missing(side) => format!("no {} is specified", side.noun()),
            Fault::Beyond(side, amount) => format!("{} is {amount}", side.noun()),
            Fault::Ratio { request, limit } => format!("provided ratio is {limit} to {request}"),
        };
        format!("{rule} per {per} is {allowed}, but {fault} ({holder}, LimitRange {range}).")
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let Self { resource, allowed, .. } = *self;
        let within = if self.bound == Bound::Min { "or more" } else { "or less" };
        let (what, amount) = match self.fault {
            Fault::Missing(side) if self.bound == Bound::Ratio => {
                // Equal amounts meet any ratio.
                let equal = self.holder.amounts(opposite(side)).amount(resource);
                let amount = equal
                    .is_positive()
                    .then_some(equal)
                    .or_else(|| edits::stock(Side::Requests, resource));
                let edit = amount.map(|amount| self.path().set(amount));
                return Safety::Addition
                    .fix(format!("Set resources.{}.{resource}.", side.field()), edit);
            }
            Fault::Missing(side) => (format!("resources.{}.{resource}", side.field()), allowed),
            Fault::Beyond(side, _) => (format!("the {}", side.noun()), allowed),
            Fault::Ratio { request, .. } => {
                ("the limit".into(), largest_limit(request, allowed, resources::step(resource)))
            }
        };
        let edit = match (&self.holder, self.fault) {
            (Holder::Pod(pod), Fault::Beyond(side, total)) => {
                adjust_total(pod, side, resource, amount - total)
            }
            (Holder::Pod(pod), Fault::Ratio { limit, .. }) => {
                adjust_total(pod, Side::Limits, resource, amount - limit)
            }
            _ => Some(self.path().set(amount)),
        };
        let safety = match (self.fault, self.bound) {
            (Fault::Missing(_), _) => Safety::Addition,
            (_, Bound::Min) => Safety::Correction,
            _ => Safety::Unsafe,
        };
        safety.fix(format!("Set {what} to {amount} {within}."), edit)
    }
}

/// Changes the pod's own amount by `change`, or else its largest container's, if any is left.
fn adjust_total(pod: &PodInfo, side: Side, resource: &str, change: Quantity) -> Option<Edit> {
    let own = pod.spec().resources.as_ref().and_then(|own| own.side(side).get(resource).copied());
    let amount = own.unwrap_or(largest_container(pod, side, resource).1) + change;
    amount.is_positive().then(|| Path::of_largest(pod, side, resource).set(amount))
}
