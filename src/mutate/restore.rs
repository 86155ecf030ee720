//! Keeping an update of a pod valid although its sender knows nothing of what podfit added.
//!
//! Kubernetes lets no request, limit or toleration be taken from a pod, and `kubectl apply` and
//! `kubectl replace` send the manifest's own.

use super::injected::{self, Injected};
use super::tolerations::stock_for;
use crate::checks::prelude::*;

/// `new` with what podfit added to `old`.
pub fn restored(new: &Pod, old: &Pod, is_resize: bool) -> Pod {
    let mut pod = new.clone();
    let is_cut = injected::is_cut(&old.metadata);
    for container in pod.spec.all_containers_mut() {
        let Some(was) = old.spec.all_containers().find(|was| was.name == container.name) else {
            continue;
        };
        let Requirements { requests, limits } = container.resources.get_or_insert_default();
        for side in Side::BOTH {
            for (name, &amount) in was.amounts(side).iter() {
                let is_listed =
                    Injected::amount(&was.name, side, name, amount).is_listed_in(&old.metadata);
                let (own, other) = match side {
                    Side::Requests => (&mut *requests, limits.get(name)),
                    Side::Limits => (&mut *limits, requests.get(name)),
                };
                if !is_listed && !is_cut {
                    continue;
                }
                let set = own.or_insert(name, amount);
                // A default follows the amount that is being resized, so that the request stays
                // within the limit and the pod stays in its QoS class.
                let Some(&other) = other.filter(|_| is_resize && is_listed && *set == amount)
                else {
                    continue;
                };
                let headroom = amount - was.amounts(Side::Requests).amount(name);
                *set = match side {
                    Side::Requests => amount.min(other),
                    Side::Limits if other >= amount || !headroom.is_positive() => other + headroom,
                    Side::Limits => amount,
                };
            }
        }
    }
    let tolerations = &mut pod.spec.tolerations;
    for toleration in &old.spec.tolerations {
        let stock = stock_for(toleration)
            .and_then(|stock| tolerations.iter().position(|own| *own == stock));
        match stock {
            _ if tolerations.contains(toleration) => {}
            _ if !Injected::Toleration(toleration.clone()).is_listed_in(&old.metadata) => {}
            Some(at) => tolerations[at] = toleration.clone(),
            None => tolerations.push(toleration.clone()),
        }
    }
    pod
}
