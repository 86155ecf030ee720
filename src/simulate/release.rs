//! Manifests that are applied together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::apply::{autoscaler, change};
use super::{Outcome, Simulation, key_of, patch, request};
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::engine::{Change, Decision, Edit, Engine};
use crate::kinds::object::Object;
use crate::kinds::{Api, Body, GUARDED};
use crate::model::footprint::Footprint;

/// An object of a release, and its JSON as written.
pub struct Manifest {
    pub object: Object,
    pub json: String,
}

/// What a manifest of some kind is to its release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The webhook would get to judge it.
    Judged,
    /// It changes the verdicts of the others.
    Applied,
    PassedOver,
}

pub fn role(kind: Kind) -> Role {
    match kind.api() {
        Api { reviews: [_, ..], .. } | Api { controller: Some(_), .. } => Role::Judged,
        Api { is_applied: true, .. } => Role::Applied,
        Api { is_applied: false, .. } => Role::PassedOver,
    }
}

/// A release that is being judged.
pub struct Turns<'a> {
    /// The place of the last manifest of each object.
    last: BTreeMap<Key, usize>,
    left: VecDeque<(usize, &'a Manifest)>,
    unjudged: BTreeSet<usize>,
    /// Those that have had their one chance to wait for the rest.
    put_off: BTreeSet<usize>,
    /// These wait for an earlier one.
    judged: BTreeMap<usize, Outcome>,
}

impl<'a> Turns<'a> {
    pub fn of(release: &'a [Manifest], cluster: &Cluster) -> Self {
        let mut left: Vec<_> = release
            .iter()
            .enumerate()
            .filter(|(_, it)| {
                role(it.object.kind) == Role::Judged || GUARDED.contains(it.object.kind)
            })
            .collect();
        // A workload gets only the room that more important ones leave, since they would preempt it.
        let priority = |it: &Object| {
            pod_specs(it)
                .iter()
                .map(|pod| cluster.priority(pod.priority, &pod.priority_class_name))
                .max()
        };
        let highest = left.iter().map(|(_, it)| priority(&it.object)).max().flatten();
        left.sort_by_key(|(_, Manifest { object, .. })| {
            let priority = if object.kind.is_workload() { priority(object) } else { highest };
            (!runs_first(object), Reverse(priority))
        });
        Self {
            last: release.iter().map(|manifest| key_of(&manifest.object)).zip(0..).collect(),
            unjudged: left.iter().map(|(index, _)| *index).collect(),
            left: left.into(),
            put_off: BTreeSet::new(),
            judged: BTreeMap::new(),
        }
    }

    fn has_next(&self) -> bool {
        const MAX_HELD: usize = 256;
        let is_due = |index: &usize| self.unjudged.first().is_none_or(|first| index < first);
        self.judged.len() > MAX_HELD || self.judged.keys().next().is_some_and(is_due)
    }
}

fn pod_specs(object: &Object) -> Vec<&PodSpec> {
    match &object.body {
        Body::Pod(pod) => vec![&pod.spec],
        Body::Workload(it) => {
            it.pod_sets(object.kind).iter().map(|set| &set.template.spec).collect()
        }
        _ => Vec::new(),
    }
}

/// Helm prints such a hook last, runs it first, and waits for it to end.
fn runs_first(object: &Object) -> bool {
    let hooks = &object.metadata().annotations().helm_hook;
    matches!(object.kind, Kind::Job | Kind::Pod)
        && hooks.contains("pre-")
        && !hooks.contains("post-")
}

impl Simulation<'_> {
    /// Applies what the release's workloads depend on, wherever it stands among them.
    /// Call it once the whole cluster has been observed, also for an empty release.
    pub fn prepare(&mut self, release: &[Manifest]) {
        let objects = || release.iter().map(|manifest| &manifest.object);
        // A node is made by its kubelet, so a manifest can only edit one.
        let is_applied = |object: &&Object| {
            role(object.kind) == Role::Applied
                && (object.kind != Kind::Node || self.observed.cluster.holds(&key_of(object)))
        };
        for object in objects().filter(is_applied).collect::<Vec<_>>() {
            let stored = self.as_stored(object);
            self.view.apply(stored.into());
        }
        self.view.count_missing_quota_usage();
        // These are judged too, and a claim is charged then.
        let is_needed = |object: &&Object| {
            object.kind == Kind::PersistentVolumeClaim || autoscaler(&object.body).is_some()
        };
        for object in objects().filter(is_needed) {
            let stored = self.as_stored(object);
            self.view.apply(stored.into());
        }
        self.record_wanted_quota(release);
    }

    /// Judges the manifests, each with its index. What is admitted takes quota and room from the rest.
    pub fn release(&mut self, release: &[Manifest]) -> impl Iterator<Item = (usize, Outcome)> {
        let mut turns = Turns::of(release, &self.view);
        std::iter::from_fn(move || self.next_of(&mut turns))
    }

    /// The outcomes come in the order of the manifests, as far as that takes little memory.
    pub fn next_of(&mut self, turns: &mut Turns) -> Option<(usize, Outcome)> {
        let mut put_off = 0;
        while !turns.has_next()
            && let Some(turn @ (index, Manifest { object, json })) = turns.left.pop_front()
        {
            let key = key_of(object);
            // The pods that it seeks may stand further down, or an update that makes room.
            let is_update =
                |(_, it): &(usize, &Manifest)| self.whole(&key_of(&it.object)).is_some();
            let may_be_helped =
                pod_specs(object).iter().any(|pod| !pod.required_affinity().is_empty())
                    || (object.kind.is_workload()
                        && turns.put_off.insert(index)
                        && turns.left.iter().any(is_update));
            if put_off < turns.left.len() && may_be_helped && self.would_wait(&key, object) {
                turns.left.push_back(turn);
                put_off += 1;
                continue;
            }
            put_off = 0;
            turns.unjudged.remove(&index);
            // Two manifests of one name make one object, which is paid for once.
            let is_final =
                object.metadata().name.is_empty() || turns.last.get(&key) == Some(&index);
            let target = autoscaler(&object.body).and_then(|it| {
                Some(Key::new(Kind::of_owner(&it.target)?, &key.namespace, &it.target.name))
            });
            let outcome = if GUARDED.contains(key.kind) {
                self.judge_edit(key, object, turns)
            } else if target.is_some_and(|target| turns.last.contains_key(&target)) {
                // Its target, as the release has it, gets the advice.
                Some(Outcome::new(key.clone(), self.whole(&key).is_some(), Decision::default()))
            } else {
                self.judge_manifest(key, object, json, is_final && !runs_first(object))
            };
            turns.judged.extend(outcome.map(|mut outcome| {
                if !outcome.is_clean() {
                    patch::clamp_paths(
                        &mut outcome.decision,
                        &serde_json::from_str(json).unwrap_or_default(),
                    );
                }
                (index, outcome)
            }));
        }
        turns.judged.pop_first()
    }

    /// Beside other manifests, an edit that harms nothing is only applied.
    fn judge_edit(&self, key: Key, manifest: &Object, turns: &Turns) -> Option<Outcome> {
        let (old, released) = (self.whole(&key).cloned(), self.observed.question.release.clone());
        let is_update = old.is_some();
        let edit = Edit { key: key.clone(), old, new: Some(self.as_stored(manifest)), released };
        let decision = self.engine().decide(&request(&key, Change::Edit(edit.into())));
        let is_alone = || turns.last.keys().all(|key| role(key.kind) != Role::Judged);
        (!decision.diagnostics.is_empty() || is_alone())
            .then(|| Outcome::new(key, is_update, decision))
    }

    fn would_wait(&self, key: &Key, manifest: &Object) -> bool {
        let old = self.whole(key).map(|old| old.body.clone());
        let change = change(key.kind, self.as_stored(manifest).body, old);
        change.is_some_and(|change| {
            self.engine().decide(&request(key, change)).verdict == Verdict::Waits
        })
    }

    /// Tries the release with no quota in its way, so that a fix can name a figure for all of it.
    fn record_wanted_quota(&mut self, release: &[Manifest]) {
        let namespaces: BTreeSet<Text> =
            release.iter().map(|it| key_of(&it.object).namespace).collect();
        let quotas = namespaces.iter().flat_map(|namespace| {
            self.view
                .names(Kind::ResourceQuota, namespace)
                .map(|name| Key::new(Kind::ResourceQuota, namespace, name))
        });
        let quotas: Vec<Key> = quotas.collect();
        if quotas.is_empty() || release.len() < 2 {
            return;
        }
        let mut trial = self.fork();
        for key in &quotas {
            trial.view.edit_quota(key, |ResourceQuota { spec, .. }| {
                spec.hard.values_mut().for_each(|hard| *hard = Quantity::from_units(i64::MAX));
            });
        }
        trial.release(release).for_each(drop);
        for key in &quotas {
            let Some(tried) = trial.view.get::<ResourceQuota>(&key.namespace, &key.name) else {
                continue;
            };
            self.view.edit_quota(key, |quota| quota.status.wanted = tried.status.used.clone());
        }
    }

    fn judge_manifest(
        &mut self,
        key: Key,
        manifest: &Object,
        json: &str,
        pays: bool,
    ) -> Option<Outcome> {
        let old = self.whole(&key).map(|old| old.body.clone());
        let change = change(key.kind, self.as_stored(manifest).body, old.clone())?;
        if let Change::Resize { new, old } = &change
            && new == old
            && old.spec.node_name.is_empty()
        {
            return self.judge_pending(key);
        }
        let replaced = match (&change, &old) {
            (Change::PodManifest(_), Some(Body::Pod(old))) => self.remove_pod(&key, old),
            _ => Vec::new(),
        };
        let request = request(&key, change);
        let mut decision = Engine { explain: true, ..self.engine() }.decide(&request);
        if !decision.diagnostics.is_empty() {
            let judge = |edited: &serde_json::Value| {
                let (text, field) =
                    (edited.to_string(), |name: &str| edited[name].as_str().unwrap_or_default());
                let mut edited = match key.kind {
                    Kind::Custom => {
                        Object::read_custom(self.config, field("apiVersion"), field("kind"), &text)?
                    }
                    kind => Object::read(kind, text.as_str()).ok()?,
                };
                edited.metadata_mut().namespace = key.namespace.clone();
                let change = self::change(key.kind, self.as_stored(&edited).body, old.clone())?;
                Some(self.engine().decide(&super::request(&key, change)))
            };
            patch::check_fixes(
                &mut decision,
                &serde_json::from_str(json).unwrap_or_default(),
                judge,
            );
        }

        let mut preempted = BTreeMap::new();
        if pays && !decision.is_denied() {
            let effects = self.engine().effects(&request);
            self.view.apply_moves(&effects.moves);
            preempted = effects.preempted;
            for charge in self.cost(&key, &request.change, &decision) {
                self.set_usage(&key, &charge, charge.used + charge.asked);
            }
        } else {
            replaced.iter().for_each(|charge| self.set_usage(&key, charge, charge.used));
        }
        Some(Outcome { key, is_update: old.is_some(), decision, preempted })
    }

    /// Applying a Pending pod again changes nothing, and whoever asks wants to know why it waits.
    fn judge_pending(&mut self, key: Key) -> Option<Outcome> {
        let pod = self.whole(&key)?.clone();
        let mut outcome = self.judge_running(key, pod, |_| true)?;
        outcome.decision.diagnostics.iter_mut().for_each(|note| note.denies = false);
        Some(Outcome { is_update: true, ..outcome })
    }

    /// The quota lines that an admitted change adds to.
    fn cost(&self, key: &Key, change: &Change, decision: &Decision) -> Vec<Charge> {
        let quotas = self.view.all::<ResourceQuota>(&key.namespace).collect::<Vec<_>>();
        let mut charges = decision.explanation.as_ref().map_or_else(Vec::new, |e| e.quota.clone());
        match change {
            Change::Workload { kind, new, old } => {
                if *kind == Kind::CronJob || new.is_suspended() {
                    charges.clear();
                }
                keep_what_fits(&mut charges, new.replicas(*kind));
                if old.is_none() && *kind != Kind::Custom {
                    charges.extend(resource_quota::charges(
                        &quotas,
                        Consumer::Counted(*kind),
                        None,
                    ));
                }
            }
            Change::Resize { new, old } => {
                let [new, old] = [new, old].map(|pod| Footprint::of(pod));
                charges = resource_quota::charges(
                    &quotas,
                    Consumer::Pod(&new),
                    Some(Consumer::Pod(&old)),
                );
            }
            _ => {}
        }
        charges
    }

    /// Takes out a pod that has to be made anew, and returns the quota that this frees.
    pub(super) fn remove_pod(&mut self, key: &Key, pod: &Pod) -> Vec<Charge> {
        if self.view.pods().find(&key.namespace, &key.name).is_none() {
            return Vec::new();
        }
        self.view.delete(key);
        let quotas = self.view.all::<ResourceQuota>(&key.namespace).collect::<Vec<_>>();
        let freed = resource_quota::charges(&quotas, Consumer::Pod(&Footprint::of(pod)), None);
        for charge in &freed {
            self.set_usage(key, charge, (charge.used - charge.asked).max(Quantity::ZERO));
        }
        freed
    }

    fn set_usage(&mut self, object: &Key, line: &Charge, used: Quantity) {
        let quota = Key::new(Kind::ResourceQuota, &object.namespace, &line.quota);
        self.view.set_quota_usage(&quota, &line.resource, used);
    }
}

/// The quota refuses the replicas that it has no room for, and they use none of it.
fn keep_what_fits(charges: &mut [Charge], replicas: u64) {
    let each = |charge: &Charge| charge.asked.share(replicas, Quantity::ZERO);
    let over = charges.iter().filter(|charge| charge.is_too_much());
    if let Some(fitting) = over.map(|charge| charge.left().holds(each(charge))).min() {
        charges.iter_mut().for_each(|charge| charge.asked = each(charge).times(fitting));
    }
}
