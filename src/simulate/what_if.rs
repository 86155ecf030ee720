//! The verdicts before and after a change to the nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::drain::Displacement;
use super::{Manifest, NodeAction, Outcome, Simulation, audit};
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::kinds::Body;
use crate::schedule::controllers::Controller;
use crate::schedule::filters::volumes::Volumes;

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

/// A workload that would be left with fewer pods than it has and wants.
pub struct Short {
    pub key: Key,
    pub wanted: u64,
    pub running: u64,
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
        let (today, before) = (self.view.clone(), self.verdicts(release, namespace, judged));
        let mut what_if = WhatIf { steps: self.change_nodes(), ..WhatIf::default() };
        self.displace_pods();
        self.drain_and_remove(&mut what_if);
        let hit = self.hit_workloads(&what_if);
        what_if.short = hit.iter().filter_map(|key| self.shortage(key, &today)).collect();
        self.reschedule(|why, _| {
            (why == Displacement::Restarted).then_some(Controller::ReplicaSet(1))
        });

        let moved = || self.displaced.values().filter(|it| it.why != Displacement::Pending);
        what_if.moved =
            Moved { pods: moved().count(), stranded: moved().filter(|it| it.is_stranded).count() };
        what_if.stranded_claims = self.stranded_claims(&today, namespace);
        let mut after = self.verdicts(release, namespace, judged);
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

    fn drain_and_remove(&mut self, what_if: &mut WhatIf) {
        let drain = self.reschedule(|why, pod| match why {
            // The Eviction API asks no budget about a pod that has not started.
            Displacement::Drained if pod.status.phase != "Pending" => Some(Controller::Eviction),
            Displacement::Restarted => None,
            _ => Some(Controller::ReplicaSet(1)),
        });
        what_if.budgets =
            drain.budgets.into_iter().map(|(key, it)| self.judge_budget(key, it)).collect();
        what_if.preempted = drain.preempted;

        // What a budget has kept goes with its node, and a spread may now let a stranded pod through.
        let removed = self.removed.clone();
        removed.iter().for_each(|name| self.view.delete(&Key::new(Kind::Node, "", name)));
        let is_left =
            |Pod { spec, .. }: &Pod| spec.node_name.is_empty() || removed.contains(&spec.node_name);
        let rest = self.reschedule(|_, pod| is_left(pod).then_some(Controller::ReplicaSet(1)));
        rest.preempted
            .into_iter()
            .for_each(|(key, pods)| *what_if.preempted.entry(key).or_default() += pods);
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

    fn shortage(&self, key: &Key, today: &Cluster) -> Option<Short> {
        let owner = Owner { kind: key.kind, name: key.name.clone() };
        let [had, running] = [today, &self.view].map(|cluster| {
            let pods = cluster.pods();
            if key.kind == Kind::Pod {
                return pods
                    .locate(&key.namespace, &key.name)
                    .is_some_and(|it| it.1.is_some())
                    .into();
            }
            let placed =
                pods.owned_by(&key.namespace, Some(&owner)).flat_map(|id| &pods.group(id).placed);
            placed.map(|it| u64::from(it.staying())).sum()
        });
        let wanted = today
            .replicas(&key.namespace, &owner)
            .filter(|_| key.kind != Kind::DaemonSet)
            .unwrap_or(had);
        (running < wanted.min(had)).then(|| Short { key: key.clone(), wanted, running })
    }

    fn verdicts(
        &self,
        release: &[Manifest],
        namespace: Option<&str>,
        judged: &dyn Fn(),
    ) -> BTreeMap<Key, Verdict> {
        let mut trial = self.fork();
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
            "volumes": [{"persistentVolumeClaim": {"claimName": claim.name}}]}});
        let cx = Context::new(cluster, self.config, self.engine().now);
        let pod = PodInfo::new(cx.config, serde_json::from_value(probe).ok()?);
        let mut volumes = Volumes::new(&cx, &pod).ok()?;
        volumes.prepare(&cx, &Snapshot::new(cluster), 0).ok()?;
        Some(cluster.nodes().all().iter().any(|node| volumes.check_reach(node).is_none()))
    }
}
