//! podfit's own default requests and limits: as many of them as do no harm.

use std::cell::LazyCell;
use std::cmp::Reverse;

use itertools::Itertools;

use super::harm::{Harm, Trial};
use super::injected::LeftOut;
use super::rules::Rules;
use super::{Siblings, tolerations};
use crate::checks::limit_range;
use crate::checks::prelude::*;
use crate::config::{DefaultsRule, InjectLimits};
use crate::kinds::limit_range::LimitItem;
use crate::kinds::resource_quota::pod_resource;
use crate::model::footprint::Footprint;

/// Which harmless set of defaults to pick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
    /// The fullest, with the quotas as full as they are.
    MostToday,
    /// The fullest, once the quotas have room.
    Most,
    /// The leanest, which is what a workload's later pods get as a quota fills up.
    Least,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Nothing,
    /// There is no limit alone, since the API server would copy it into the request.
    Request,
    RequestAndLimit,
}

/// The pod with its defaults and the tolerations of the class that they put it in.
pub fn best(
    scope @ Scope { cx, .. }: &Scope,
    pod: Pod,
    siblings: &Siblings,
    aim: Aim,
) -> Budgeted<(Pod, Vec<LeftOut>)> {
    let finish = |mut pod: Pod| {
        tolerations::apply(&cx.config.tolerations, scope.namespace, &mut pod);
        pod
    };
    let rules = Rules::of(scope, &pod);
    let names = rules.resources();
    if names.is_empty() || pod.spec.resources.is_some() {
        return Ok((finish(pod), Vec::new()));
    }
    let with = |levels: &[Level]| {
        let mut pod = pod.clone();
        fill(scope, &rules, &mut pod, &names, levels);
        pod
    };

    let fullest = with(&vec![Level::RequestAndLimit; names.len()]);
    if fullest.spec == pod.spec {
        return Ok((finish(pod), Vec::new()));
    }
    let trial = Trial::new(scope, &rules, &pod, siblings, aim);
    let fullest = PodInfo::new(cx.config, finish(fullest));
    let harm_at_fullest = trial.harm(&fullest)?;
    if harm_at_fullest == Harm::default() && aim != Aim::Least {
        return Ok((fullest.pod, Vec::new()));
    }

    // A pod that is refused whatever it gets keeps its defaults, and is told the real reason.
    let mut tried = vec![fullest];
    let (mut least, mut best) = (harm_at_fullest, 0);
    for levels in choices(names.len()) {
        let candidate = PodInfo::new(cx.config, finish(with(&levels)));
        if tried.iter().all(|known| known.spec() != candidate.spec()) {
            let harm = trial.harm(&candidate)?;
            if harm < least || (harm == least && aim == Aim::Least) {
                (least, best) = (harm, tried.len());
            }
            tried.push(candidate);
        }
    }
    let (fullest, chosen) = (&tried[0], &tried[best]);
    let stated = |pod: &PodInfo, side, name: &str| {
        pod.spec().all_containers().filter(|c| c.amounts(side).contains(name)).count()
    };
    let fields =
        Side::BOTH.into_iter().flat_map(|side| names.iter().map(move |name| (side, *name)));
    let left_out =
        fields.filter(|(side, name)| stated(chosen, *side, name) < stated(fullest, *side, name));
    let left_out = left_out.map(|(side, name)| {
        let reason = trial.reason(name, fullest, harm_at_fullest, least);
        LeftOut { side, resource: name.clone(), reason }
    });
    let left_out = left_out.collect();
    Ok((tried.swap_remove(best).pod, left_out))
}

/// Every level for every resource, from the fullest to the leanest.
fn choices(resources: usize) -> impl Iterator<Item = Vec<Level>> {
    let levels = [Level::RequestAndLimit, Level::Request, Level::Nothing];
    let all = std::iter::repeat_n(levels, resources).multi_cartesian_product();
    all.sorted_by_key(|levels| Reverse(levels.iter().map(|level| *level as u8).sum::<u8>()))
}

fn fill(scope: &Scope, rules: &Rules, pod: &mut Pod, names: &[&Text], levels: &[Level]) {
    let from = |least: Level| names.iter().zip(levels).filter(move |(_, level)| **level >= least);
    let limit = |rule: &DefaultsRule, name: &str, is_needed: bool| {
        rule.limits
            .get(name)
            .copied()
            .filter(|_| is_needed || rule.inject_limits == InjectLimits::Always)
    };
    for (name, _) in from(Level::Request) {
        let is_needed = LazyCell::new(|| needs_limit(scope, pod, name));
        // Without a default request, a limit brings an equal one.
        let requests = rules.amounts(|rule| {
            rule.requests.get(name).copied().or_else(|| limit(rule, name, *is_needed))
        });
        fill_requests(scope, &mut pod.spec, name, &requests);
    }
    // The requests come first, because the class that they give decides which quotas apply.
    for (name, _) in from(Level::RequestAndLimit) {
        let is_needed = needs_limit(scope, pod, name);
        fill_limits(
            scope,
            &mut pod.spec,
            name,
            &rules.amounts(|rule| limit(rule, name, is_needed)),
        );
    }
}

fn bounds<'a>(
    scope: &'a Scope,
    applies_to: LimitType,
    name: &'a str,
    bound: fn(&LimitItem) -> &Resources,
) -> impl Iterator<Item = Quantity> + 'a {
    let items = scope.ranges.iter().flat_map(move |range| range.items(applies_to));
    items.filter_map(move |item| bound(item).get(name).copied())
}

fn ratios<'a>(scope: &'a Scope, name: &'a str) -> impl Iterator<Item = Quantity> + 'a {
    let types = [LimitType::Container, LimitType::Pod].into_iter();
    types.flat_map(move |applies_to| {
        bounds(scope, applies_to, name, |item| &item.max_limit_request_ratio)
    })
}

/// A Container's `min` and `max` need no thought here: the LimitRange has filled those in itself.
fn needs_limit(scope: &Scope, pod: &Pod, name: &str) -> bool {
    let by_container =
        bounds(scope, LimitType::Container, name, |item| &item.max_limit_request_ratio);
    let by_pod = bounds(scope, LimitType::Pod, name, |item| &item.max).chain(ratios(scope, name));
    let by_quota = || {
        let tracks = |line: &Text| pod_resource(line) == Some((Side::Limits, name));
        let mut tracking = scope
            .quotas
            .iter()
            .filter(|q| q.spec.hard.keys().chain(q.status.hard.keys()).any(tracks));
        name != resources::EPHEMERAL_STORAGE
            && tracking.any(|quota| quota.covers(Consumer::Pod(&Footprint::of(pod))))
    };
    by_container.count() > 0
        || (by_pod.count() > 0 && !pod.spec.container_total(Side::Limits).contains(name))
        || by_quota()
}

/// What each container that lacks one can get before the pod reaches its `max`.
fn share_of_pod_max(scope: &Scope, pod: &PodSpec, name: &str, side: Side) -> Option<Quantity> {
    let spare = bounds(scope, LimitType::Pod, name, |item| &item.max).min()?
        - pod.container_total(side).amount(name);
    let lacking = pod.all_containers().filter(|c| !c.amounts(side).contains(name)).count();
    Some(spare.share(lacking as u64, resources::step(name))).filter(|share| share.is_positive())
}

/// `defaults` has an entry for each container, as in [`fill_limits`].
fn fill_requests(scope: &Scope, pod: &mut PodSpec, name: &Text, defaults: &[Option<Quantity>]) {
    let most =
        Side::BOTH.into_iter().filter_map(|side| share_of_pod_max(scope, pod, name, side)).min();
    let least = bounds(scope, LimitType::Pod, name, |item| &item.min).max().map(|least| {
        let is_lasting = |at: usize, c: &Container| at < pod.containers.len() || c.is_sidecar();
        let containers = pod.all_containers().zip(defaults).enumerate();
        let lacking = containers.filter(|(at, (c, default))| {
            default.is_some() && is_lasting(*at, c) && !c.amounts(Side::Requests).contains(name)
        });
        let lacking = lacking.count() as u64;
        let (short, step) =
            (least - pod.container_total(Side::Requests).amount(name), resources::step(name));
        let share = short.share(lacking, step);
        if share.times(lacking) < short { share + step } else { share }
    });
    for (container, default) in pod.all_containers_mut().zip(defaults) {
        let Some(request) = *default else { continue };
        let request = most.map_or(request, |most| request.min(most));
        let request = least.map_or(request, |least| request.max(least));
        container.resources.get_or_insert_default().requests.or_insert(name, request);
    }
}

fn fill_limits(scope: &Scope, pod: &mut PodSpec, name: &Text, defaults: &[Option<Quantity>]) {
    let (share, ratio) =
        (share_of_pod_max(scope, pod, name, Side::Limits), ratios(scope, name).min());
    for (container, default) in pod.all_containers_mut().zip(defaults) {
        let Some((limit, &request)) = default.zip(container.amounts(Side::Requests).get(name))
        else {
            continue;
        };
        let limit = share.map_or(limit, |most| limit.min(most));
        let most = ratio.filter(|_| request.is_positive());
        let most = most.map_or(limit, |ratio| {
            limit_range::largest_limit(request, ratio, resources::step(name))
        });
        container
            .resources
            .get_or_insert_default()
            .limits
            .or_insert(name, limit.min(most).max(request));
    }
}
