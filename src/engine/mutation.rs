//! What `/mutate` answers.

use super::part::within_reason;
use super::{Change, Engine, Request};
use crate::checks::Scope;
use crate::config::Mode;
use crate::kinds::Kind;
use crate::kinds::limit_range::LimitRange;
use crate::model::Text;
use crate::model::pod::Pod;
use crate::mutate::{self, AssumedPod, Mutation, Siblings};
use crate::schedule::{Budgeted, Context};

impl Engine<'_> {
    /// What to add to a pod that is being created.
    pub fn mutate(&self, namespace: &Text, pod: &Pod) -> Budgeted<Mutation> {
        self.in_namespace(namespace, |scope, mode| {
            if mode == Mode::Off {
                return Ok(Mutation::default());
            }
            within_reason(&pod.spec)?;
            // A deleted LimitRange's default can make a pod invalid. A present one's, LimitRanger adds anyway.
            let is_stale = (self.cluster.stale() | self.doubted).contains(Kind::LimitRange);
            let ranges = if is_stale && self.limit_range_would_default(namespace, pod) {
                &[]
            } else {
                scope.ranges
            };
            let mut siblings = Siblings::of(scope.cx, namespace, pod);
            siblings
                .concurrent
                .extend(self.assumed.iter().flat_map(|it| it.besides(scope.cx, namespace, pod)));
            let mutation = mutate::on_create(&Scope { ranges, ..*scope }, pod, &siblings)?;
            self.assume(scope.cx, namespace, pod, &mutation);
            Ok(mutation)
        })
    }

    /// A pod that podfit is about to deny will take no room.
    fn assume(&self, cx: &Context, namespace: &Text, pod: &Pod, mutation: &Mutation) {
        let request = || Request::new(namespace.clone(), Change::PodManifest(pod.clone().into()));
        if let Some(assumed) = self.assumed
            && let Ok(Some(pod)) = AssumedPod::of(cx, namespace, pod, mutation)
            && !self.decide(&request()).is_denied()
        {
            assumed.add(cx, pod);
        }
    }

    /// What to put back into an update of a pod, so that it stays as valid as without podfit.
    pub fn restore(
        &self,
        namespace: &Text,
        new: &Pod,
        old: &Pod,
        is_resize: bool,
    ) -> Budgeted<Mutation> {
        within_reason(&new.spec).and(within_reason(&old.spec))?;
        Ok(self.in_namespace(namespace, |scope, _| mutate::on_update(scope, new, old, is_resize)))
    }

    /// Behind LimitRanger this is rare, and may mean that a LimitRange has just been deleted.
    pub fn limit_range_would_default(&self, namespace: &str, pod: &Pod) -> bool {
        self.cluster.all::<LimitRange>(namespace).any(|range| range.has_defaults_for(&pod.spec))
    }
}
