//! What already runs, judged by whether its pods could be made again.

use std::collections::BTreeSet;

use super::displaced::Displacement;
use super::{Outcome, Simulation, patch, request};
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::engine::{Change, Engine};
use crate::kinds::Body;
use crate::kinds::object::Object;

pub(super) fn may_need_verdict(cluster: &Cluster, object: &Object) -> bool {
    is_audited(cluster, object) || matches!(&object.body, Body::Pod(pod) if is_pending(pod))
}

fn is_pending(pod: &Pod) -> bool {
    pod.spec.node_name.is_empty() && !pod.status.is_finished() && !pod.metadata.is_being_deleted()
}

/// Workloads, and the pods that none of them speaks for.
pub(super) fn is_audited(cluster: &Cluster, object: &Object) -> bool {
    match &object.body {
        _ if object.metadata().is_being_deleted() => false,
        Body::Workload(job) if object.kind == Kind::Job && job.is_finished() => false,
        Body::Workload(workload) => !workload.is_judged_through_owner(object.kind),
        Body::Pod(pod) => {
            let has_workload = owner(pod).is_some_and(|owner| cluster.holds(&owner));
            !has_workload && !pod.status.is_finished() && !pod.is_mirror()
        }
        _ => false,
    }
}

/// An audit that is under way.
pub struct Audit {
    keys: std::vec::IntoIter<Key>,
    troubled: BTreeSet<Key>,
}

impl Simulation<'_> {
    /// Judges what runs in `namespace`, or everywhere, other than what the release replaces.
    /// The figures look at every node, so they are worked out only where `explain` asks for them.
    pub fn audit(
        &mut self,
        namespace: Option<&str>,
        explain: impl Fn(&Outcome) -> bool,
    ) -> impl Iterator<Item = Outcome> {
        let mut audit = self.to_audit(namespace);
        std::iter::from_fn(move || self.next_audited(&mut audit, &explain))
    }

    pub fn to_audit(&self, namespace: Option<&str>) -> Audit {
        let is_wanted = |key: &&Key| {
            self.observed.question.audit
                && namespace.is_none_or(|namespace| key.namespace == namespace)
                && !self.observed.question.release.contains(key)
        };
        let mut keys: Vec<Key> = self.observed.whole.keys().filter(is_wanted).cloned().collect();
        // A workload's verdict decides whether its Pending pods need their own.
        keys.sort_by_key(|key| (key.namespace.clone(), key.kind == Kind::Pod));
        Audit { keys: keys.into_iter(), troubled: BTreeSet::new() }
    }

    pub fn next_audited(
        &mut self,
        Audit { keys, troubled }: &mut Audit,
        explain: impl Fn(&Outcome) -> bool,
    ) -> Option<Outcome> {
        keys.find_map(|key| {
            let object = match key.kind {
                Kind::Pod => self.whole(&key)?.clone(),
                _ => self.observed.whole.peek(&key)?.into_owned(),
            };
            if !self.needs_verdict(&key, &object, troubled) {
                return None;
            }
            let is_spoken_for = !is_audited(&self.view, &object);
            let outcome = self.judge_running(key, object, &explain)?;
            if outcome.decision.verdict != Verdict::Fits {
                troubled.insert(outcome.key.clone());
            }
            (!is_spoken_for || !outcome.is_clean()).then_some(outcome)
        })
    }

    fn needs_verdict(&self, key: &Key, object: &Object, troubled: &BTreeSet<Key>) -> bool {
        match &object.body {
            // Such as a StatefulSet's pod, whose own volume is what holds it back.
            Body::Pod(pod) if is_pending(pod) => {
                owner(pod).is_none_or(|owner| !troubled.contains(&owner))
            }
            // A Job that has no pod left is done.
            Body::Workload(_) if key.kind == Kind::Job => {
                !self.view.pods().of_workload(key).is_empty() && is_audited(&self.view, object)
            }
            _ => is_audited(&self.view, object),
        }
    }

    pub(super) fn judge_running(
        &mut self,
        key: Key,
        object: Object,
        explain: impl Fn(&Outcome) -> bool,
    ) -> Option<Outcome> {
        let change = match &object.body {
            Body::Workload(new) => {
                Change::Workload { kind: key.kind, new: new.clone(), old: Some(new.clone()) }
            }
            Body::Pod(pod) => {
                // It must not stand in its own way.
                self.view.delete(&key);
                let why = self.displaced.get(&key).map(|it| it.why);
                if matches!(why, Some(Displacement::Drained | Displacement::Tainted)) {
                    Change::Eviction(pod.clone())
                } else {
                    Change::Pod(pod.clone())
                }
            }
            _ => return None,
        };
        let request = request(&key, change);
        let engine = Engine { is_running: true, ..self.engine() };
        let mut outcome = Outcome::new(key, false, engine.decide(&request));
        if explain(&outcome) {
            outcome.decision = Engine { explain: true, ..engine }.decide(&request);
        }
        outcome.decision.diagnostics.retain(|it| {
            it.verdict != Verdict::Fits
                || !self.old_advice.contains(&(outcome.key.clone(), it.rule.name))
        });
        if !outcome.is_clean() {
            patch::clamp_paths(&mut outcome.decision, &serde_json::json!(object));
        }
        if object.kind == Kind::Pod {
            self.view.apply(object.into());
        }
        Some(outcome)
    }
}

pub(super) fn owner(pod: &Pod) -> Option<Key> {
    let owner = Owner::of(&pod.metadata).filter(|owner| owner.kind.is_workload())?;
    Some(Key::new(owner.kind, &pod.metadata.namespace, &owner.name))
}
