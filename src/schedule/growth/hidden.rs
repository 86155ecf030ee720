//! Nodes of unknown shape, and the pods that they could serve.

use super::groups::{Groups, trusted_namespaces};
use super::promise::{Needs, Promise, Source};
use crate::cluster::{GrowthSign, Key, Topology};
use crate::kinds::config_map::{self, ConfigMap, Flaw};
use crate::kinds::{Kind, lease, machines};
use crate::model::Text;
use crate::model::label_keys::{self, HOSTNAME};
use crate::model::pod::PodSpec;
use crate::model::pool::NodeGroup;
use crate::model::selector::{Operator, Requirement};
use crate::model::value_set::ValueSet;
use crate::schedule::eligibility::Eligible;
use crate::schedule::{Budgeted, Context, PodInfo};

/// Why nodes of unknown shape may appear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HiddenGrowth {
    Configured,
    Detected(GrowthSign),
    /// cluster-autoscaler runs, and its status does not show which groups it has.
    Status(Flaw),
    /// The cluster has this kind of node group, and podfit cannot read them.
    Unread(Kind),
    /// These groups have no node to copy.
    Groups(Vec<Text>),
    /// These groups may have zones in which they have no node yet.
    Zones(Vec<Text>),
}

/// Whether the configuration leaves it to the cluster to show what may appear.
fn is_automatic(Context { config, .. }: &Context) -> bool {
    config.other_nodes_may_appear.is_none() && config.node_pools.is_empty()
}

/// Growth that could serve some pod.
pub fn hidden_growth(cx: &Context) -> Option<HiddenGrowth> {
    let groups = || named(HiddenGrowth::Groups, &Groups::of(cx).hidden);
    unbounded(cx).or_else(|| is_automatic(cx).then(groups).flatten())
}

/// Growth that could serve any pod.
fn unbounded(cx: &Context) -> Option<HiddenGrowth> {
    match cx.config.other_nodes_may_appear {
        Some(true) => Some(HiddenGrowth::Configured),
        _ => is_automatic(cx).then(|| detected(cx)).flatten(),
    }
}

/// What the cluster shows of growth that could serve any pod, whatever the configuration says.
pub fn detected(cx: &Context) -> Option<HiddenGrowth> {
    let Context { cluster, now, .. } = cx;
    let flaw = |namespace| {
        let holds = |kind, name| cluster.holds(&Key::new(kind, namespace, name));
        match cluster.get::<ConfigMap>(namespace, config_map::NAME) {
            Some(status) => status.flaw(*now),
            None if holds(Kind::ConfigMap, config_map::NAME) => Some(Flaw::Unreadable),
            None => holds(Kind::Lease, lease::NAME).then_some(Flaw::Missing),
        }
    };
    let is_unread = |kind: &Kind| {
        cluster.unlisted().contains(*kind)
            || cluster
                .unreadable(*kind)
                .any(|key| trusted_namespaces(cx).any(|it| key.namespace == it))
    };
    (cluster.growth_sign(*now).map(HiddenGrowth::Detected))
        .or_else(|| trusted_namespaces(cx).find_map(flaw).map(HiddenGrowth::Status))
        .or_else(|| machines::KINDS.iter().find(is_unread).map(HiddenGrowth::Unread))
}

/// Growth that could serve this pod, beyond the pools that it is `eligible` for.
/// `is_enough` says whether the problem would be gone if the pod did not care for zones.
pub fn for_pod(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    is_enough: impl Fn(&PodInfo, &Eligible) -> Budgeted<bool>,
) -> Budgeted<Option<HiddenGrowth>> {
    if let growth @ Some(_) = unbounded(cx) {
        return Ok(growth);
    }
    let groups = if is_automatic(cx) { Groups::of(cx) } else { Groups::default() };
    if groups.seen.is_empty() && groups.hidden.is_empty() {
        return Ok(None);
    }
    let (needs, mut serving) = (Needs::of(cx, pod)?, Vec::new());
    for group in &groups.hidden {
        let is_counted = eligible.pools.iter().any(|fit| std::ptr::eq(fit.pool, &group.pool));
        let met = Promise { pool: &group.pool, source: Source::Guess }.met(cx, pod, &needs)?;
        if !is_counted && met.iter().any(|alternative| !pins_to_seen(&groups, alternative)) {
            serving.push(*group);
        }
    }
    if let growth @ Some(_) = named(HiddenGrowth::Groups, &serving) {
        return Ok(growth);
    }

    // A copy has its model's zone, but the real node may come up in another.
    let anywhere = pod.edited(cx, |spec| forget_zones(cx, spec));
    if anywhere.spec() == pod.spec() {
        return Ok(None);
    }
    let eligible = Eligible::of(cx, &anywhere)?;
    let growing = eligible.pools.iter().filter(|fit| fit.is_copied());
    let names: Vec<Text> = growing.map(|fit| fit.pool.name.clone()).collect();
    Ok((!names.is_empty() && is_enough(&anywhere, &eligible)?)
        .then_some(HiddenGrowth::Zones(names)))
}

fn named(growth: fn(Vec<Text>) -> HiddenGrowth, groups: &[&NodeGroup]) -> Option<HiddenGrowth> {
    (!groups.is_empty()).then(|| growth(groups.iter().map(|it| it.pool.name.clone()).collect()))
}

/// Whether the requirements leave only nodes with the label of some group that is seen.
fn pins_to_seen(groups: &Groups, alternative: &[Requirement]) -> bool {
    label_keys::POOLS.iter().any(|key| {
        let set = ValueSet::meeting(alternative.iter().filter(|r| r.key == *key));
        let labels = || groups.seen.iter().filter_map(|seen| seen.label);
        let is_seen = |value: &Text| labels().any(|(k, v, _)| k == *key && v == value);
        !set.may_be_absent() && set.listed().is_some_and(|values| values.iter().all(is_seen))
    })
}

/// A key that no node has is kept: it is a slip, such as `topology.kubernetes/zone`.
fn forget_zones(cx: &Context, spec: &mut PodSpec) {
    let nodes = cx.cluster.nodes();
    let is_zone = |key: &str| label_keys::is_zone(key) && nodes.topology(key).is_some();
    let affinity = &mut spec.affinity;
    spec.node_selector.retain(|key, _| !is_zone(key));
    spec.topology_spread_constraints.retain(|it| !(it.is_hard() && is_zone(&it.topology_key)));
    affinity.pod_affinity.required.retain(|term| !is_zone(&term.topology_key));
    // However many zones there are, pods that keep to different ones need different nodes.
    affinity.pod_anti_affinity.required.retain_mut(|term| {
        if !is_zone(&term.topology_key) {
            return true;
        }
        let is_everywhere = nodes.all().is_within(&nodes.with_key(&term.topology_key));
        term.topology_key = HOSTNAME.into();
        is_everywhere && nodes.topology(HOSTNAME).is_some_and(Topology::is_per_node)
    });
    let required = affinity.node_affinity.required.iter_mut();
    let terms = required.flat_map(|required| required.node_selector_terms.iter_mut());
    for requirement in terms.flat_map(|term| term.match_expressions.iter_mut()) {
        if is_zone(&requirement.key) && requirement.operator != Operator::DoesNotExist {
            *requirement = Requirement::new(&requirement.key, Operator::Exists, []);
        }
    }
}
