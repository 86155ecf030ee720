//! What podfit adds to a pod that is being created, and what a template's pods will look like.

mod defaults;
mod harm;
mod injected;
mod patch;
pub mod predict;
mod restore;
mod room;
#[cfg(test)]
mod tests;
mod tolerations;

pub use self::defaults::Aim;
use self::harm::Trial;
pub use self::injected::{Injected, LeftOut};
pub use self::room::Siblings;
use crate::checks::{Budgeted, Context, PodInfo};
use crate::config::WhenFull;
use crate::kinds::limit_range::{LimitRange, LimitType};
use crate::kinds::resource_quota::ResourceQuota;
use crate::model::amounts::Amounts;
use crate::model::footprint::Footprint;
use crate::model::meta::ObjectMeta;
use crate::model::pod::{Pod, PodSpec};
use crate::model::resources::{Requirements, Resources, Side};

/// The API server refuses an object with more.
pub const MOST_ANNOTATION_BYTES: usize = 256 << 10;

/// The namespace that a pod is created in, with its policies.
pub struct Surroundings<'a> {
    pub namespace: &'a ObjectMeta,
    pub ranges: &'a [&'a LimitRange],
    pub quotas: &'a [&'a ResourceQuota],
    /// Whether podfit mutates pods there.
    pub is_mutated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mutation {
    pub patch: json_patch::Patch,
    pub added: Vec<Injected>,
    pub left_out: Vec<LeftOut>,
    /// What the pod then takes from a node.
    pub demand: Amounts,
    /// The size of the annotation, which is the last operation.
    annotation_bytes: Option<usize>,
}

impl Mutation {
    /// Leaves the annotation out if it would take a pod, whose own have `used` bytes, past the limit.
    pub fn fit_annotation(&mut self, used: usize) {
        if self.annotation_bytes.take_if(|bytes| used + *bytes > MOST_ANNOTATION_BYTES).is_some() {
            self.patch.0.pop();
        }
    }
}

/// What to add to a pod as `/mutate` receives it.
pub fn on_create(
    cx: &Context,
    around: &Surroundings,
    received: &Pod,
    siblings: &Siblings,
) -> Budgeted<Mutation> {
    let mut before = received.clone();
    before.metadata.namespace = around.namespace.name.clone();
    before.spec.apply_container_defaults();
    match predict::is_since_1_37(cx) {
        Some(true) => predict::as_since_1_37(&mut before),
        _ => before.spec.apply_pod_level_defaults(),
    }
    let demand = |pod: &Pod| Amounts::demand(&Footprint::of(pod).total.requests);
    // A pod without a spec has no place for a patch, and Kubernetes is about to refuse it.
    if received.spec == PodSpec::default()
        || received.metadata.skips_defaults()
        || received.is_mirror()
    {
        return Ok(Mutation { demand: demand(&before), ..Mutation::default() });
    }
    let complete = |mut pod: Pod| {
        if pod.spec.resources.is_none() {
            around.ranges.iter().for_each(|range| range.default_containers(&mut pod.spec));
        }
        defaults::best(cx, around, pod, siblings, Aim::MostToday)
    };
    let (mut after, mut left_out) = complete(before.clone())?;
    // What an earlier call added may not go with the sidecar that has been injected since.
    if let Some(bare) = injected::without_resources(&before) {
        let when_full =
            defaults::rule(cx, around).map_or(WhenFull::LeaveOut, |rule| rule.when_full);
        let trial = Trial {
            cx,
            around,
            siblings,
            aim: Aim::MostToday,
            when_full,
            bare: Footprint::of(&bare),
        };
        let harm = |pod: &Pod| trial.harm(&PodInfo::new(cx, pod.clone()));
        let harm_as_is = harm(&after)?;
        if harm_as_is != Default::default() {
            let afresh = complete(bare)?;
            if harm(&afresh.0)? < harm_as_is {
                (after, left_out) = afresh;
            }
        }
    }
    leave_to_limit_ranger(around.ranges, &before, &mut after);
    let patch = patch::between(received, &before, &after, around.restricts_tolerations());
    Ok(Mutation { demand: demand(&after), ..patch.annotated(&received.metadata, left_out) })
}

/// What to put back into an update of a pod that podfit once mutated.
pub fn on_update(around: &Surroundings, new: &Pod, old: &Pod, is_resize: bool) -> Mutation {
    let after = restore::restored(new, old, is_resize);
    patch::between(new, new, &after, around.restricts_tolerations())
        .restoring(&new.metadata, &old.metadata)
}

impl Surroundings<'_> {
    fn restricts_tolerations(&self) -> bool {
        !self.namespace.annotations().allowed_tolerations.is_empty()
    }
}

/// Whether a node has to be found for requests that podfit adds.
pub fn may_add_requests(cx: &Context, around: &Surroundings, pod: &Pod) -> bool {
    let lacks = |name: &crate::model::Text| {
        pod.spec.all_containers().any(|c| !c.amounts(Side::Requests).contains(name))
    };
    defaults::rule(cx, around)
        .is_some_and(|rule| rule.requests.keys().chain(rule.limits.keys()).any(lacks))
}

/// Whether default requests stay also where they make pods wait.
pub fn keeps_defaults(cx: &Context, around: &Surroundings) -> bool {
    defaults::rule(cx, around).is_some_and(|rule| rule.when_full == WhenFull::Keep)
}

/// A default that is missing from a container that LimitRanger has seen to was taken out by another
/// webhook. Whether it comes back is between those two.
fn leave_to_limit_ranger(ranges: &[&LimitRange], before: &Pod, after: &mut Pod) {
    let pairs = before.spec.all_containers().zip(after.spec.all_containers_mut());
    for (was, is) in pairs.filter(|(was, _)| before.limit_ranger_defaulted(was)) {
        let Some(Requirements { requests, limits }) = &mut is.resources else { continue };
        for item in ranges.iter().flat_map(|range| range.items(LimitType::Container)) {
            let stays = |side, defaults: &Resources, name: &str| {
                was.amounts(side).contains(name) || !defaults.contains(name)
            };
            requests.retain(|name, _| stays(Side::Requests, &item.default_request, name));
            limits.retain(|name, _| stays(Side::Limits, &item.default, name));
        }
    }
}
