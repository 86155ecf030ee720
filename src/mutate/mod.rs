//! What podfit adds to a pod that is being created.

mod assumed;
pub mod defaults;
mod harm;
mod injected;
mod patch;
mod restore;
mod room;
mod rules;
mod siblings;
mod steering;
#[cfg(test)]
mod tests;
mod tolerations;

pub use self::assumed::{AssumedPod, AssumedPods, Concurrent};
pub use self::defaults::Aim;
use self::harm::Trial;
pub use self::injected::{Injected, LeftOut};
use self::rules::Rules;
pub use self::siblings::Siblings;
use crate::checks::prelude::*;
use crate::config::WhenFull;
use crate::model::footprint::Qos;

/// The API server refuses an object with more.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mutation {
    pub patch: json_patch::Patch,
    pub added: Vec<Injected>,
    pub left_out: Vec<LeftOut>,
    pub qos: Option<Qos>,
    /// The size of the annotation, which is the last operation.
    annotation_bytes: Option<usize>,
}

impl Mutation {
    /// Leaves the annotation out if it would take a pod, whose own have `used` bytes, past the limit.
    pub fn fit_annotation(&mut self, used: usize) {
        if self.annotation_bytes.take_if(|bytes| used + *bytes > MAX_ANNOTATION_BYTES).is_some() {
            self.patch.0.pop();
        }
    }
}

/// What to add to a pod as `/mutate` receives it.
pub fn on_create(
    scope @ Scope { cx, .. }: &Scope,
    received: &Pod,
    siblings: &Siblings,
) -> Budgeted<Mutation> {
    let mut before = received.clone();
    before.metadata.namespace = scope.namespace.name.clone();
    before.spec.apply_container_defaults();
    match is_since_1_37(cx) {
        Some(true) => as_since_1_37(&mut before),
        _ => before.spec.apply_pod_level_defaults(),
    }
    // A pod without a spec has no place for a patch, and Kubernetes is about to refuse it.
    if received.spec == PodSpec::default()
        || received.metadata.skips_defaults()
        || received.is_mirror()
    {
        return Ok(Mutation::default());
    }
    let complete = |mut pod: Pod| {
        if pod.spec.resources.is_none() {
            scope.ranges.iter().for_each(|range| range.default_containers(&mut pod.spec));
        }
        defaults::best(scope, pod, siblings, Aim::MostToday)
    };
    let (mut after, mut left_out) = complete(before.clone())?;
    // What an earlier call added may not go with the sidecar that has been injected since.
    if let Some(bare) = injected::without_resources(&before) {
        let trial = Trial::new(scope, &Rules::of(scope, &bare), &bare, siblings, Aim::MostToday);
        let harm = |pod: &Pod| trial.harm(&PodInfo::new(cx.config, pod.clone()));
        let harm_as_is = harm(&after)?;
        if harm_as_is != Default::default() {
            let afresh = complete(bare.clone())?;
            if harm(&afresh.0)? < harm_as_is {
                (after, left_out) = afresh;
            }
        }
    }
    leave_to_limit_ranger(scope.ranges, &before, &mut after);
    let patch = patch::between(received, &before, &after, scope.namespace);
    Ok(Mutation { qos: Some(after.qos()), ..patch.annotated(&received.metadata, left_out) })
}

/// What to put back into an update of a pod that podfit once mutated.
pub fn on_update(scope: &Scope, new: &Pod, old: &Pod, is_resize: bool) -> Mutation {
    let after = restore::restored(new, old, is_resize);
    patch::between(new, new, &after, scope.namespace).restoring(&new.metadata, &old.metadata)
}

/// Whether the default requests of `pod` stay also where they make it wait.
pub fn keeps_defaults(scope: &Scope, pod: &Pod) -> bool {
    rules::Rules::of(scope, pod).when_full() == WhenFull::Keep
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

/// Whether the API server is of Kubernetes 1.37 or later. `None` if it may be: it can be up to
/// three versions ahead of the kubelets.
pub fn is_since_1_37(cx: &Context) -> Option<bool> {
    match cx.cluster.nodes().newest_kubelet_minor() {
        Some(37..) => Some(true),
        Some(34..) => None,
        _ => Some(false),
    }
}

/// Gives a pod the pod-level defaults and the QoS class of Kubernetes 1.37.
pub fn as_since_1_37(pod: &mut Pod) {
    pod.spec.apply_pod_level_defaults_since_1_37();
    pod.status.qos_class = pod.spec.container_qos().to_string().into();
}
