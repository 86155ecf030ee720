//! What `/mutate` answers.

use super::part::check_size;
use super::{Change, Engine, Request};
use crate::checks::prelude::*;
use crate::config::Mode;
use crate::mutate::{self, AssumedPod, Mutation, Siblings};
use crate::schedule::{Allowance, Exhausted};

/// A slow pod must not be kept from its answer by a stream of quick ones.
const MAX_REPEATS: usize = 4;

impl Engine<'_> {
    /// What to add to a pod that is being created.
    pub fn mutate(&self, namespace: &Text, pod: &Pod) -> Budgeted<Mutation> {
        self.in_namespace(namespace, |scope, mode| {
            if mode == Mode::Off {
                return Ok(Mutation::default());
            }
            check_size(&pod.spec)?;
            // A deleted LimitRange's default can make a pod invalid. A present one's, LimitRanger adds anyway.
            let is_stale = (self.cluster.stale() | self.doubted).contains(Kind::LimitRange);
            let ranges = if is_stale && self.limit_range_would_default(namespace, pod) {
                &[]
            } else {
                scope.ranges
            };
            let (cx, scope) = (scope.cx, &Scope { ranges, ..*scope });
            let mut siblings = Siblings::of(cx, namespace, pod);
            // A round is repeated only if another thread has given room away in the meantime.
            let mut rounds = 0..MAX_REPEATS;
            loop {
                siblings.concurrent = self.assumed.map(|all| all.besides(cx, namespace, pod));
                let mutation = mutate::on_create(scope, pod, &siblings)?;
                let Some((all, seen)) = self.assumed.zip(siblings.concurrent.as_ref()) else {
                    return Ok(mutation);
                };
                let own = self.assumed_pod(cx, namespace, pod, &mutation);
                // A try that has run out is made again, and must leave nothing behind.
                if self.allowance.is_some_and(Allowance::is_spent) {
                    return Err(Exhausted);
                }
                if own.is_none_or(|own| all.add(cx, own, seen)) || rounds.next().is_none() {
                    return Ok(mutation);
                }
            }
        })
    }

    /// A pod that podfit is about to deny will take no room.
    fn assumed_pod(
        &self,
        cx: &Context,
        namespace: &Text,
        pod: &Pod,
        mutation: &Mutation,
    ) -> Option<AssumedPod> {
        let request = || Request::new(namespace.clone(), Change::PodManifest(pod.clone().into()));
        AssumedPod::of(cx, namespace, pod, mutation)
            .ok()?
            .filter(|_| !self.decide(&request()).is_denied())
    }

    /// What to put back into an update of a pod, so that it stays as valid as without podfit.
    pub fn restore(
        &self,
        namespace: &Text,
        new: &Pod,
        old: &Pod,
        is_resize: bool,
    ) -> Budgeted<Mutation> {
        check_size(&new.spec).and(check_size(&old.spec))?;
        Ok(self.in_namespace(namespace, |scope, _| mutate::on_update(scope, new, old, is_resize)))
    }

    /// Behind LimitRanger this is rare, and may mean that a LimitRange has just been deleted.
    pub fn limit_range_would_default(&self, namespace: &str, pod: &Pod) -> bool {
        self.cluster.all::<LimitRange>(namespace).any(|range| range.has_defaults_for(&pod.spec))
    }
}
