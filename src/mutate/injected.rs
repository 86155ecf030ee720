//! The `podfit.io/injected` annotation, which lists what was added. A later call reads it back.

use std::fmt;

use crate::checks::prelude::*;

pub const KEY: &str = "podfit.io/injected";

const MAX_BYTES: usize = 2048;
const CUT: &str = "...";
const SEPARATOR: &str = ", ";

pub fn entries(pod: &ObjectMeta) -> impl Iterator<Item = &str> {
    pod.annotations().injected.split(SEPARATOR).filter(|entry| !entry.is_empty())
}

/// One thing that a patch adds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Injected {
    Toleration(Toleration),
    Amount { container: Text, side: Side, resource: Text, amount: Quantity },
}

impl Injected {
    pub fn amount(container: &Text, side: Side, resource: &Text, amount: Quantity) -> Self {
        Self::Amount { container: container.clone(), side, resource: resource.clone(), amount }
    }

    pub fn is_listed_in(&self, pod: &ObjectMeta) -> bool {
        let own = self.to_string();
        entries(pod).any(|entry| entry == own)
    }
}

impl fmt::Display for Injected {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Toleration(toleration) => write!(f, "toleration {toleration}"),
            Self::Amount { container, side, resource, amount } => {
                write!(f, "{container} {}.{resource}={amount}", side.field())
            }
        }
    }
}

/// A default that the containers did not get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeftOut {
    pub side: Side,
    pub resource: Text,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    NoRoom,
    NoNode,
    Quota,
    LimitRange,
    AllowList,
    StaleView,
    WorkBudget,
    Autoscaler,
    Queue,
    MachineSize,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoRoom => "no-room",
            Self::NoNode => "no-node",
            Self::Quota => "quota",
            Self::LimitRange => "limit-range",
            Self::AllowList => "toleration-allow-list",
            Self::StaleView => "stale-view",
            Self::WorkBudget => "work-budget",
            Self::Autoscaler => "autoscaler",
            Self::Queue => "queue",
            Self::MachineSize => "machine-size",
        }
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoRoom => "the pods would not all fit, or would take the nodes' last fifth",
            Self::NoNode => "no present node would suit the pod",
            Self::Quota => "a quota would refuse the pod, or newly charge it",
            Self::LimitRange => "a LimitRange would refuse the pod",
            Self::AllowList => "the namespace would refuse the toleration of its new QoS class",
            Self::StaleView => "podfit's view of nodes or pods is out of date",
            Self::WorkBudget => "finding out whether there is room takes too much work",
            Self::Autoscaler => "it would wake an autoscaler's utilization target",
            Self::Queue => "a queue admits the pod by its requests",
            Self::MachineSize => "the requests size and price the pod's own machine",
        }
    }
}

/// How an entry for a default that was left out begins.
pub fn left_out(side: Side, resource: &str) -> String {
    format!("left out {}.{resource} (", side.field())
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{})", left_out(self.side, &self.resource), self.reason.name())
    }
}

pub fn text(mut entries: Vec<String>) -> String {
    // The tolerations go first, so that they survive a cut.
    entries.sort_by_key(|entry| !entry.starts_with("toleration "));
    let mut text = entries.join(SEPARATOR);
    if text.len() > MAX_BYTES {
        text.truncate(text[..text.floor_char_boundary(MAX_BYTES)].rfind(SEPARATOR).unwrap_or(0));
        text.extend([SEPARATOR, CUT]);
    }
    text
}

/// Whether more was added than the annotation lists.
pub fn is_cut(pod: &ObjectMeta) -> bool {
    entries(pod).last() == Some(CUT)
}

/// The pod without the requests and limits that it is said to have been given, if it has any.
pub fn without_resources(pod: &Pod) -> Option<Pod> {
    let listed: foldhash::HashSet<&str> = entries(&pod.metadata).collect();
    let mut bare = (!listed.is_empty()).then(|| pod.clone())?;
    for container in bare.spec.all_containers_mut() {
        let (name, Some(resources)) = (&container.name, &mut container.resources) else { continue };
        let is_own = |side, resource: &Text, set| {
            !listed.contains(Injected::amount(name, side, resource, set).to_string().as_str())
        };
        resources.limits.retain(|resource, set| is_own(Side::Limits, resource, *set));
        let limits = &resources.limits;
        resources.requests.retain(|resource, set| match limits.get(resource) {
            _ if is_own(Side::Requests, resource, *set) => true,
            // Under a limit that stays, the API server would bring a request as large back.
            Some(limit) => {
                *set = (*set).min(*limit);
                true
            }
            None => false,
        });
    }
    (bare.spec != pod.spec).then_some(bare)
}
