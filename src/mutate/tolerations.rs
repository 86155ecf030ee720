//! The tolerations of a pod's QoS class.

use super::injected::{self, Injected};
use crate::checks::prelude::*;
use crate::config::QosTolerations;
use crate::model::footprint::Qos;
use crate::model::taint::{EVICTION_KEYS, MEMORY_PRESSURE};

pub fn apply(classes: &QosTolerations, namespace: &ObjectMeta, pod: &mut Pod) {
    if !classes.namespace_selector.matches(&namespace.labels) {
        return;
    }
    let wanted = classes.of(pod.qos());
    let tolerations = &mut pod.spec.tolerations;

    // A sidecar injector may have changed the class since podfit was last called.
    if injected::entries(&pod.metadata).next().is_some() {
        for stale in classes.all().filter(|toleration| !wanted.contains(toleration)) {
            let was_added =
                |_: &usize| Injected::Toleration(stale.clone()).is_listed_in(&pod.metadata);
            if let Some(at) = tolerations.iter().position(|own| own == stale).filter(was_added) {
                match stock_for(stale) {
                    Some(stock) => tolerations[at] = stock,
                    None => drop(tolerations.remove(at)),
                }
            }
        }
    }

    let allowed = AllowList::of(namespace);
    for toleration in wanted.iter().filter(|toleration| allowed.has(toleration)) {
        let stock = stock_for(toleration)
            .and_then(|stock| tolerations.iter().position(|own| *own == stock));
        let mut others = tolerations.iter().enumerate().filter(|(at, _)| Some(*at) != stock);
        match stock {
            _ if others.any(|(_, own)| own.covers(toleration)) => {}
            Some(at) => tolerations[at] = toleration.clone(),
            None => tolerations.push(toleration.clone()),
        }
    }
}

/// The PodTolerationRestriction plugin refuses a pod with a toleration that is not on this list.
pub struct AllowList(Vec<Toleration>);

impl AllowList {
    pub fn of(namespace: &ObjectMeta) -> Self {
        Self(match namespace.annotations().allowed_tolerations.as_str() {
            "" => Vec::new(),
            list => serde_json::from_str(list).unwrap_or_default(),
        })
    }

    fn has(&self, toleration: &Toleration) -> bool {
        let lasts = |own: &Toleration| own.toleration_seconds.unwrap_or(i64::MAX);
        self.0.is_empty()
            || self.0.iter().any(|own| own.covers(toleration) && lasts(own) >= lasts(toleration))
    }

    /// The plugin itself gives every class but BestEffort a toleration, and may then refuse it.
    pub fn admits(&self, class: Qos) -> bool {
        self.0.is_empty()
            || class == Qos::BestEffort
            || self.has(&Toleration::exists(MEMORY_PRESSURE, Effect::NoSchedule))
    }
}

/// The five-minute toleration that `toleration` takes the place of.
pub fn stock_for(toleration: &Toleration) -> Option<Toleration> {
    let evicts = matches!(toleration.effect, Effect::NoExecute | Effect::Any);
    (evicts && EVICTION_KEYS.contains(&toleration.key.as_str()))
        .then(|| Toleration::stock(&toleration.key))
}
