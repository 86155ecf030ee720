//! The verdicts before and after a change to the nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::drain::Cause;
use super::{Manifest, NodeAction, Outcome, Simulation, audit};
use crate::cluster::{Cluster, Key, Owner, View};
use crate::diagnostic::Verdict;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::schedule::eligibility::Eligible;
use crate::schedule::{Context, PodInfo, today};

#[derive(Default)]
pub struct WhatIf {
    /// Each change with its nodes.
    pub steps: Vec<(NodeAction, Vec<Text>)>,
    pub removed: Vec<Text>,
    /// The pods of the removed nodes.
    pub drained: Moved,
    /// Those, and the pods that a changed node no longer suits.
    pub moved: Moved,
    pub newly_stuck: Vec<Shift>,
    pub newly_able: Vec<Shift>,
    /// The claims whose volumes no node could reach any more.
    pub stranded_claims: Vec<Key>,
    /// The PodDisruptionBudgets that would hold the drain up.
    pub budgets: Vec<Outcome>,
}

#[derive(Clone, Copy, Default)]
pub struct Moved {
    pub pods: usize,
    /// How many of them found no other node.
    pub stranded: usize,
}

pub struct Shift {
    pub key: Key,
    pub before: Verdict,
    pub after: Verdict,
    /// Whether its pods go on running, and only their successors are stuck.
    pub is_latent: bool,
}

impl Simulation<'_> {
    /// Changes the nodes, moves the pods and compares the verdicts. `judged` hears of each.
    pub fn what_if(
        &mut self,
        release: &[Manifest],
        namespace: Option<&str>,
        judged: &dyn Fn(),
    ) -> WhatIf {
        if self.observed.question.node_changes.is_empty() {
            return WhatIf::default();
        }
        let (today, before) = (View::over(&self.view), self.verdicts(release, namespace, judged));
        let steps = self.change_nodes();
        self.move_pods();
        let mut after = self.verdicts(release, namespace, judged);

        let moved = |counts: fn(Cause) -> bool| {
            let moves = || self.moved.values().filter(|it| counts(it.cause));
            Moved { pods: moves().count(), stranded: moves().filter(|it| it.is_stranded).count() }
        };
        let mut what_if = WhatIf {
            steps,
            removed: self.removed.iter().cloned().collect(),
            drained: moved(|cause| cause == Cause::Drained),
            moved: moved(|cause| cause != Cause::Pending),
            stranded_claims: self.stranded_claims(&today, namespace),
            budgets: self.blocking_budgets(&today),
            ..WhatIf::default()
        };

        // A workload's pod has a verdict of its own only while it has no node.
        let mut hit = BTreeSet::new();
        for (key, it) in &self.moved {
            if !it.is_stranded && before.contains_key(key) {
                after.entry(key.clone()).or_insert(Verdict::Fits);
            }
            if let (Body::Pod(pod), true) = (&it.pod.body, it.cause != Cause::Restarted) {
                hit.extend(audit::owner(pod).into_iter().chain([key.clone()]));
            }
        }
        for (key, after) in after {
            let was_pending = self.moved.get(&key).is_some_and(|it| it.cause == Cause::Pending);
            let unjudged = if was_pending { after } else { Verdict::Fits };
            let before = before.get(&key).copied().unwrap_or(unjudged);
            let is_latent = !hit.contains(&key) && self.runs_undisturbed(&key, &today);
            if after > before {
                what_if.newly_stuck.push(Shift { key, before, after, is_latent });
            } else if after == Verdict::Fits && before != after {
                what_if.newly_able.push(Shift { key, before, after, is_latent: false });
            }
        }
        what_if
    }

    fn verdicts(
        &self,
        release: &[Manifest],
        namespace: Option<&str>,
        judged: &dyn Fn(),
    ) -> BTreeMap<Key, Verdict> {
        let mut trial = Simulation {
            view: View::over(&self.view),
            removed: self.removed.clone(),
            moved: self.moved.clone(),
            gone: self.gone.clone(),
            ..*self
        };
        let verdict = |Outcome { key, decision, .. }| {
            judged();
            (key, decision.verdict)
        };
        let mut all: BTreeMap<_, _> = trial.release(release).map(|it| verdict(it.1)).collect();
        all.extend(trial.audit(namespace, |_| false).map(verdict));
        all
    }

    fn runs_undisturbed(&self, key: &Key, today: &Cluster) -> bool {
        let owner = Owner { kind: key.kind, name: key.name.clone() };
        let mut groups = today.pods().owned_by(&key.namespace, Some(&owner));
        // A DaemonSet's pods go with their nodes and labels.
        key.kind != Kind::DaemonSet
            && !self.observed.question.release.contains(key)
            && (groups.next().is_some() || (key.kind == Kind::Pod && today.holds(key)))
    }

    fn stranded_claims(&self, today: &Cluster, only: Option<&str>) -> Vec<Key> {
        const CLAIM: Kind = Kind::PersistentVolumeClaim;
        let mut stranded = Vec::new();
        let namespaces = today.namespaces_holding(CLAIM);
        for namespace in namespaces.iter().filter(|name| only.is_none_or(|only| only == *name)) {
            let claims = today.names(CLAIM, namespace).map(|name| Key::new(CLAIM, namespace, name));
            stranded.extend(claims.filter(|claim| {
                self.is_in_reach(&self.view, claim) == Some(false)
                    && self.is_in_reach(today, claim) == Some(true)
            }));
        }
        stranded
    }

    /// Whether there is a node for a pod that wants nothing but this claim.
    fn is_in_reach(&self, cluster: &Cluster, claim: &Key) -> Option<bool> {
        let probe = json!({"metadata": {"namespace": claim.namespace}, "spec": {
            "tolerations": [{"operator": "Exists"}],
            "volumes": [{"persistentVolumeClaim": {"claimName": claim.name}}]}});
        let cx = Context::new(cluster, self.config, self.engine().now);
        let pod = PodInfo::new(&cx, serde_json::from_value(probe).ok()?);
        let eligible = Eligible::of(&cx, &pod).ok()?;
        let obstacles = today::node_obstacles(&cx, &pod, &eligible).ok()?;
        Some(!today::clear_of(&obstacles, &eligible.nodes).is_empty())
    }
}
