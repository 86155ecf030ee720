//! What an admitted change does to the cluster, so that what is judged next has to share with it.

use std::collections::BTreeMap;

use super::part::Part;
use super::{Change, Engine, Request, custom};
use crate::checks::plan::Plan;
use crate::checks::prelude::*;
use crate::checks::workload_quota;
use crate::cluster::{Cluster, Move};

#[derive(Default)]
pub struct Effects {
    pub moves: Vec<Move>,
    /// The workloads that lose pods to it, each with how many.
    pub preempted: BTreeMap<Key, u64>,
    /// All that its pods ask of each quota line.
    charges: Vec<Charge>,
}

impl Engine<'_> {
    pub fn effects(&self, request: &Request) -> Effects {
        let Change::Workload { kind: Kind::Custom, .. } = request.change else {
            return self.effects_of_part(request);
        };
        let (mut view, mut all) = (self.cluster.clone(), Effects::default());
        for (part, _) in custom::parts(request).iter().filter(|(_, starts_later)| !starts_later) {
            let effects = Engine { cluster: &view, ..*self }.effects_of_part(part);
            effects.apply(&request.namespace, &mut view);
            all.moves.extend(effects.moves);
            effects
                .preempted
                .into_iter()
                .for_each(|(key, pods)| *all.preempted.entry(key).or_default() += pods);
        }
        all
    }

    /// None if the budget runs out. A pod that is not placed can only spare others a warning.
    pub(super) fn effects_of_part(&self, request: &Request) -> Effects {
        let effects = self.in_namespace(&request.namespace, |scope, _| {
            let parts = Part::predict(scope, &request.change)?;
            let Some(part) = parts.first() else { return Ok(None) };
            match part.subjects(scope)?.first() {
                Some(Subject::Pod(candidate)) if takes_room(candidate) => {
                    effects(scope, candidate).map(Some)
                }
                _ => Ok(None),
            }
        });
        effects.ok().flatten().unwrap_or_default()
    }
}

/// Helm waits for a hook to end, a CronJob's pods come later, and a Job runs only once.
fn takes_room(Candidate { pod, update, .. }: &Candidate) -> bool {
    let metadata = update.map_or(&pod.pod.metadata, |update| &update.new.metadata);
    let runs_now = update.is_none_or(|it| match it.kind {
        Kind::CronJob => false,
        Kind::Job if it.old.is_some() => false,
        _ => !it.new.is_suspended(),
    });
    runs_now && metadata.annotations().helm_hook.is_empty()
}

fn effects(scope: &Scope, candidate: &Candidate) -> Budgeted<Effects> {
    let (cx, count) = (scope.cx, candidate.update.map_or(1, |update| update.set.count));
    let mut effects = Effects::default();
    if let Some(update) = candidate.update {
        let totals = workload_quota::totals(scope, update, candidate.pod, count)?;
        effects.charges = totals.into_iter().map(|total| total.charge).collect();
    }
    // With OnDelete, the forecast is advice for the day when someone deletes the pods.
    let unrolled = candidate.update.filter(|update| update.new.updates_on_delete());
    let unrolled = unrolled.map(|update| Update { outdated: OwnPods::default(), ..update.clone() });
    let candidate =
        Candidate { update: unrolled.as_ref().or(candidate.update), ..candidate.clone() };
    if let Some(mut plan) = Plan::new(cx, &candidate, count)? {
        let outcome = cx.forecasting(|| plan.run())?;
        effects.preempted = cx.cluster.count_by_workload(&outcome.victims);
        effects.moves = outcome.moves;
    }
    Ok(effects)
}

impl Effects {
    pub(super) fn apply(&self, namespace: &str, view: &mut Cluster) {
        view.apply_moves(&self.moves);
        for line in &self.charges {
            let used = line.used + line.asked.min(line.left());
            view.set_quota_usage(
                &Key::new(Kind::ResourceQuota, namespace, &line.quota),
                &line.resource,
                used,
            );
        }
    }
}
