//! The verdicts before and after a change to the nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::displaced::Displacement;
use super::{Manifest, NodeAction, Observed, Outcome, Short, Simulation, audit};
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::kinds::Body;
use crate::schedule::filters::volumes::Volumes;

/// As many as Kubernetes supports.
pub const MAX_ADDED_NODES: usize = 5000;

#[derive(Default)]
pub struct WhatIf {
    /// Each change with its nodes.
    pub steps: Vec<(NodeAction, Vec<Text>)>,
    /// The pods of the removed nodes, and those that a changed node no longer suits.
    pub moved: Moved,
    pub short: Vec<Short>,
    /// The workloads that would lose pods to others, each with how many.
    pub preempted: BTreeMap<Key, u64>,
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
        let (today, mut advice) = (self.view.clone(), BTreeSet::new());
        let before = self.verdicts(release, namespace, |Outcome { key, decision, .. }| {
            judged();
            let own = decision.diagnostics.iter().filter(|it| it.verdict == Verdict::Fits);
            advice.extend(own.map(|it| (key.clone(), it.rule.name)));
        });
        self.old_advice = advice;
        let enough =
            self.fewest_nodes(|trial| trial.verdicts(release, namespace, |_| judged()), release);
        let mut what_if = self.play(enough);
        let hit = self.hit_workloads(&what_if);

        let moved = || self.displaced.values().filter(|it| it.why != Displacement::Pending);
        what_if.moved =
            Moved { pods: moved().count(), stranded: moved().filter(|it| it.is_stranded).count() };
        what_if.stranded_claims = self.stranded_claims(&today, namespace);
        let mut after = self.verdicts(release, namespace, |_| judged());
        // A workload's pod has a verdict of its own only while it has no node.
        for (key, _) in
            self.displaced.iter().filter(|(key, it)| !it.is_stranded && before.contains_key(key))
        {
            after.entry(key.clone()).or_insert(Verdict::Fits);
        }
        for (key, after) in after {
            let why = self.displaced.get(&key).map(|it| it.why);
            let unjudged = if why == Some(Displacement::Pending) { after } else { Verdict::Fits };
            let before = before.get(&key).copied().unwrap_or(unjudged);
            let is_hit =
                hit.contains(&key) || why.is_some_and(|why| why != Displacement::Restarted);
            let is_latent = !is_hit && self.runs_undisturbed(&key, &today);
            if after > before {
                what_if.newly_stuck.push(Shift { key, before, after, is_latent });
            } else if after == Verdict::Fits && before != after {
                what_if.newly_able.push(Shift { key, before, after, is_latent: false });
            }
        }
        what_if
    }

    fn play(&mut self, enough: usize) -> WhatIf {
        let mut what_if = WhatIf { steps: self.change_nodes(enough), ..WhatIf::default() };
        self.displace_pods();
        self.move_pods(&mut what_if);
        what_if
    }

    /// For `--add-nodes SELECTOR auto`: the fewest copies that cure as much as any number would.
    fn fewest_nodes(
        &self,
        verdicts: impl Fn(&Self) -> BTreeMap<Key, Verdict>,
        release: &[Manifest],
    ) -> usize {
        let Observed { question, selected_nodes, named_pods, .. } = self.observed;
        if question.node_changes.iter().all(|change| change.action != NodeAction::Copy(None)) {
            return 0;
        }
        let troubles = |copies: usize| {
            let mut trial = self.fork();
            let what_if = trial.play(copies);
            let stranded = trial.displaced.values().filter(|it| it.is_stranded).count();
            let stuck = verdicts(&trial).into_values().filter(|it| *it != Verdict::Fits).count();
            stranded + stuck + what_if.budgets.len() + what_if.preempted.len()
        };
        // No pod needs more than a node to itself, but a rollout needs one to spare.
        let nodes = selected_nodes.keys().map(Text::as_str).chain([""]);
        let moving: usize = nodes.map(|node| named_pods.on(node).len()).sum();
        let new = release.iter().map(|Manifest { object, .. }| match &object.body {
            Body::Workload(workload) => workload.replicas(object.kind) as usize + 1,
            body => usize::from(matches!(body, Body::Pod(_))),
        });
        let most = (1 + moving + new.sum::<usize>()).min(MAX_ADDED_NODES);
        let least_trouble = troubles(most);
        Vec::from_iter(0..most).partition_point(|copies| troubles(*copies) > least_trouble)
    }

    /// The workloads, and the pods of none, that have had a pod taken away or been given one.
    fn hit_workloads(&self, what_if: &WhatIf) -> BTreeSet<Key> {
        let displaced = self.displaced.iter().filter(|(_, it)| it.why != Displacement::Restarted);
        let workloads = displaced.map(|(key, it)| match &it.pod.body {
            Body::Pod(pod) => audit::owner(pod).unwrap_or_else(|| key.clone()),
            _ => key.clone(),
        });
        workloads.chain(what_if.preempted.keys().cloned()).collect()
    }

    fn verdicts(
        &self,
        release: &[Manifest],
        namespace: Option<&str>,
        mut judged: impl FnMut(&Outcome),
    ) -> BTreeMap<Key, Verdict> {
        let mut trial = self.fork();
        let mut verdict = |outcome: Outcome| {
            judged(&outcome);
            (outcome.key, outcome.decision.verdict)
        };
        let mut all: BTreeMap<_, _> = trial.release(release).map(|it| verdict(it.1)).collect();
        all.extend(trial.audit(namespace, |_| false).map(verdict));
        all
    }

    fn runs_undisturbed(&self, key: &Key, today: &Cluster) -> bool {
        let owner = Owner::from(key);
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
            "volumes": [{"persistentVolumeClaim": {"claimName": claim.name}}]}});
        let cx = Context::new(cluster, self.config, self.engine().now);
        let pod = PodInfo::new(cx.config, serde_json::from_value(probe).ok()?);
        let mut volumes = Volumes::new(&cx, &pod).ok()?;
        volumes.prepare(&cx, &Snapshot::new(cluster), 0).ok()?;
        Some(cluster.nodes().all().iter().any(|node| volumes.check_reach(node).is_none()))
    }
}
