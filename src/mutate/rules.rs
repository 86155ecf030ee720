//! Which `defaults` rule each container of a pod follows.

use itertools::Itertools;
use smallvec::SmallVec;

use crate::checks::prelude::*;
use crate::config::{DefaultsRule, WhenFull};

/// The first rule that matches each container, in the order of `PodSpec::all_containers`.
pub struct Rules<'a>(SmallVec<[Option<&'a DefaultsRule>; 4]>);

impl<'a> Rules<'a> {
    pub fn of(scope: &Scope<'a>, pod: &Pod) -> Self {
        let applies = |rule: &&DefaultsRule| {
            rule.namespace_selector.matches(&scope.namespace.labels)
                && rule.pod_selector.matches(&pod.metadata.labels)
        };
        let for_pod: SmallVec<[_; 4]> = scope.cx.config.defaults.iter().filter(applies).collect();
        let first = |name: &Text| {
            for_pod
                .iter()
                .copied()
                .find(|rule| rule.container_names.is_empty() || rule.container_names.contains(name))
        };
        Self(pod.spec.all_containers().map(|container| first(&container.name)).collect())
    }

    /// Those that any of the rules has a default for.
    pub fn resources(&self) -> Vec<&'a Text> {
        let rules = self.0.iter().flatten();
        let names = rules.flat_map(|rule| rule.requests.keys().chain(rule.limits.keys()));
        names.sorted().dedup().collect()
    }

    /// A pod waits as a whole, so each rule that gives it something has to accept that.
    pub fn when_full(&self) -> WhenFull {
        let gives = |rule: &DefaultsRule| !rule.requests.is_empty() || !rule.limits.is_empty();
        let leaves_out = |rule: &&DefaultsRule| gives(rule) && rule.when_full == WhenFull::LeaveOut;
        if self.0.iter().flatten().any(leaves_out) { WhenFull::LeaveOut } else { WhenFull::Keep }
    }

    /// What `amount` takes from each container's rule.
    pub fn amounts(
        &self,
        amount: impl Fn(&DefaultsRule) -> Option<Quantity>,
    ) -> SmallVec<[Option<Quantity>; 4]> {
        self.0.iter().map(|rule| rule.and_then(&amount)).collect()
    }
}
