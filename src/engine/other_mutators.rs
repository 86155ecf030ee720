//! Mutating webhooks and policies of unknown effect, and what they might add to a pod.

use crate::checks::prelude::*;
use crate::kinds::MUTATORS;
use crate::kinds::match_resources::Creation;
use crate::kinds::mutating_admission_policy::MutatingAdmissionPolicy;
use crate::kinds::mutating_admission_policy_binding::MutatingAdmissionPolicyBinding;
use crate::kinds::mutating_webhook_configuration::MutatingWebhookConfiguration;
use crate::model::map::Labels;
use crate::schedule::growth;

/// The kinds that must be fresh to show that [`find`] has missed nothing.
pub fn kinds_read(cx: &Context) -> Kinds {
    match cx.cluster.count(Kind::MutatingAdmissionPolicyBinding) {
        0 => MUTATORS - Kind::MutatingAdmissionPolicy,
        _ => MUTATORS,
    }
}

/// Describes a webhook or policy of unknown effect that may get a new object of this kind.
pub fn find(
    Scope { cx, namespace, .. }: &Scope,
    kind: Kind,
    labels: Option<&Labels>,
) -> Option<String> {
    let new = &Creation { kind, namespace_labels: &namespace.labels, labels };
    let Context { cluster, config, .. } = cx;
    let webhook = cluster
        .all::<MutatingWebhookConfiguration>("")
        .filter(|configuration| !config.is_passive_webhook(&configuration.metadata.name))
        .flat_map(|configuration| &configuration.webhooks)
        .filter(|webhook| !is_podfit(&webhook.name) && !config.is_passive_webhook(&webhook.name))
        .find(|webhook| webhook.may_match(new))
        .map(|webhook| format!("the mutating webhook {}", webhook.name));
    let policy = || {
        cluster
            .all::<MutatingAdmissionPolicyBinding>("")
            .map(|binding| &binding.spec)
            .filter(|binding| !config.is_passive_webhook(&binding.policy_name))
            .filter(|binding| binding.match_resources.may_match(new))
            .find(|binding| {
                let policy = cluster.get::<MutatingAdmissionPolicy>("", &binding.policy_name);
                policy.is_some_and(|it| it.spec.match_constraints.may_match(new))
            })
            .map(|binding| format!("the MutatingAdmissionPolicy {}", binding.policy_name))
    };
    let unlisted = || {
        let kind = (kinds_read(cx) & cluster.unlisted()).iter().next()?;
        Some(format!("one of the {}, which podfit may not list,", kind.plural()))
    };
    webhook.or_else(policy).or_else(unlisted)
}

/// podfit's own effect is predicted. No release name or URL changes the names of its webhooks.
fn is_podfit(webhook: &str) -> bool {
    webhook.ends_with(".podfit.io")
}

/// The pods that additions could make of `pod`, each with words for what was added.
/// `written` is its spec before any defaults.
pub fn possible_results(
    Scope { cx, ranges, .. }: &Scope,
    written: &PodSpec,
    pod: &PodInfo,
) -> Vec<(&'static str, PodInfo)> {
    let with_amounts = pod.edited(cx.config, |spec| set_smallest_amounts(ranges, written, spec));
    let lacks_amount = with_amounts.spec() != pod.spec();
    let lacks_toleration = lacks_toleration(cx, pod);
    let mut results = Vec::new();
    if lacks_toleration {
        results.push(("a toleration", pod.edited(cx.config, tolerate_everything)));
    }
    let with_both = (lacks_amount && lacks_toleration)
        .then(|| with_amounts.edited(cx.config, tolerate_everything));
    if lacks_amount {
        results.push(("requests or limits", with_amounts));
    }
    results.extend(with_both.map(|pod| ("a toleration and requests or limits", pod)));
    results
}

fn lacks_toleration(cx: &Context, pod: &PodInfo) -> bool {
    let of_nodes = cx.cluster.nodes().taints().map(|(taint, _)| taint);
    let of_pools = growth::pools(cx).flat_map(|pool| &pool.taints);
    of_nodes.chain(of_pools).any(|taint| !taint.is_tolerated_by(&pod.spec().tolerations))
}

fn tolerate_everything(spec: &mut PodSpec) {
    spec.tolerations.push(Toleration::exists("", Effect::Any));
    // For such a spread, a toleration too many adds a domain that may hold the others back.
    spec.topology_spread_constraints.retain(|spread| !spread.honors_taints());
}

/// Gives each amount that `written` leaves out the smallest value that the LimitRanges allow.
fn set_smallest_amounts(ranges: &[&LimitRange], written: &PodSpec, spec: &mut PodSpec) {
    let mut container_min: Resources =
        [CPU, MEMORY].into_iter().map(|name| (name, resources::step(name))).collect();
    let mut pod_min = Resources::default();
    for range in ranges {
        for item in range.items(LimitType::Container).chain(range.items(LimitType::Pod)) {
            let bounded = [&item.min, &item.max, &item.default, &item.max_limit_request_ratio];
            for name in bounded.into_iter().flat_map(Resources::keys) {
                container_min.or_insert(name, resources::step(name));
            }
            match item.applies_to {
                LimitType::Pod => pod_min.raise_to(&item.min),
                _ => container_min.raise_to(&item.min),
            }
        }
    }
    for (container, written) in spec.all_containers_mut().zip(written.all_containers()) {
        let is_written = |side, name: &Text| written.amounts(side).contains(name);
        for (name, min) in container_min.iter().filter(|(it, _)| !is_written(Side::Limits, it)) {
            let amounts = container.resources.get_or_insert_default();
            if !is_written(Side::Requests, name) {
                // The first such container makes up the minimum for the whole pod.
                let for_pod = std::mem::take(pod_min.or_insert(name, Quantity::ZERO));
                amounts.requests.insert(name.clone(), for_pod.max(*min));
            }
            amounts.limits.insert(name.clone(), amounts.requests.amount(name));
        }
    }
}
