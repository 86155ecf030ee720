//! Which pods are missing, Pending or unwell, and the chain of objects that leads to them.

use std::collections::BTreeMap;

use super::{Case, Quote};
use crate::checks::prelude::*;
use crate::cluster::Cluster;
use crate::engine::Decision;
use crate::kinds::Body;
use crate::kinds::object::Object;
use crate::model::label_keys::TEMPLATE_HASH;
use crate::model::map::Labelled;
use crate::model::pod::Condition;
use crate::simulate::{Simulation, audit};

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Counts {
    pub wanted: u64,
    /// Never created.
    pub missing: u64,
    /// Without a node.
    pub pending: u64,
    /// With a node, and not running as they should.
    pub unready: u64,
    /// Running, with a resize that the kubelet has not granted.
    pub resizing: u64,
}

/// Whether the index keeps too little of this object to explain it.
pub fn is_kept(cluster: &Cluster, object: &Object) -> bool {
    match &object.body {
        Body::Workload(_) => true,
        Body::Pod(pod) => Owner::of(&pod.metadata).is_none() || trouble(cluster, pod).is_some(),
        _ => false,
    }
}

/// What is wrong with a pod, in kubectl's words where it has any.
fn trouble(cluster: &Cluster, Pod { metadata, spec, status }: &Pod) -> Option<String> {
    let node = &spec.node_name;
    if metadata.is_being_deleted() {
        Some("Terminating".into())
    } else if status.phase == "Succeeded" {
        None
    } else if status.phase == "Failed" {
        Some(format!("Failed on {node} {}", status.reason).trim_end().to_owned())
    } else if node.is_empty() {
        Some("Pending".into())
    } else if let Some((container, reason)) = status.waiting() {
        Some(format!("on {node}, container {container} is in {reason}"))
    } else if cluster.nodes().find(node).is_none() && !cluster.nodes().all().is_empty() {
        Some(format!("on {node}, which is not registered"))
    } else if status.phase == "Unknown" {
        Some(format!("on {node}, which does not report on it"))
    } else if status.phase == "Pending" {
        Some(format!("on {node}, not started"))
    } else if status.is_unready() {
        Some(format!("on {node}, not ready"))
    } else {
        status.pending_resize().map(|resize| format!("on {node}, resize {}", resize.reason))
    }
}

/// The workloads and pods that were kept whole, each under its controller.
pub struct Families<'a> {
    simulation: &'a Simulation<'a>,
    children: BTreeMap<Key, Vec<&'a Key>>,
    parents: BTreeMap<&'a Key, Key>,
}

impl<'a> Families<'a> {
    pub fn of(simulation: &'a Simulation, namespace: Option<&str>) -> Self {
        let (whole, mut children, mut parents) =
            (&simulation.observed.whole, BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for key in whole.keys().filter(|key| namespace.is_none_or(|only| key.namespace == only)) {
            let owner = whole.controller_of(key);
            let direct =
                owner.and_then(|it| Some(Key::new(Kind::of_owner(it)?, &key.namespace, &it.name)));
            // A snapshot may leave out the ReplicaSets.
            let distant = whole.pod(key).and_then(audit::owner);
            let is_parent = |it: &Key| {
                it.kind.is_workload()
                    && whole.contains(it)
                    && (key.kind == Kind::Pod || it.kind.makes_pods_through(key.kind))
            };
            if let Some(parent) = direct.into_iter().chain(distant).find(is_parent) {
                children.entry(parent.clone()).or_default().push(key);
                parents.insert(key, parent);
            }
        }
        Self { simulation, children, parents }
    }

    pub fn is_head(&self, key: &Key) -> bool {
        (key.kind == Kind::Pod || key.kind.is_workload()) && !self.parents.contains_key(key)
    }

    fn pod(&self, key: &Key) -> Option<&'a Pod> {
        self.simulation.observed.whole.pod(key)
    }

    fn children(&self, key: &Key) -> impl Iterator<Item = &'a Key> {
        self.children.get(key).into_iter().flatten().copied()
    }

    fn workload(&self, key: &Key) -> Option<Box<Workload>> {
        let whole = Some(&self.simulation.observed.whole).filter(|_| key.kind != Kind::Pod)?;
        if let Body::Workload(it) = whole.peek(key)?.into_owned().body { Some(it) } else { None }
    }

    /// What has failed is over, and so counts only if it is asked about.
    pub fn case(&self, key: &Key, is_named: bool) -> Option<Case> {
        let mut case = Case {
            key: key.clone(),
            source: self.ancestors(key).last().unwrap_or(key).clone(),
            counts: Counts::default(),
            chain: Vec::new(),
            pod: None,
            troubled: Vec::new(),
            is_idle: false,
            decision: Decision::default(),
            nearest: Vec::new(),
            quotes: Vec::new(),
            notes: Vec::new(),
        };
        let (mut pods, mut has_failed, mut is_queued) = (Vec::new(), false, false);
        if let Some(workload) = &self.workload(key) {
            let makers = self.children(key).filter(|child| child.kind != Kind::Pod);
            pods.extend(
                makers
                    .chain([key])
                    .flat_map(|it| self.children(it))
                    .filter(|it| it.kind == Kind::Pod),
            );
            self.count(key, workload, &mut case);
            has_failed = is_named && workload.condition("Failed").is_some();
            is_queued = workload.is_held_by_kueue();
            case.is_idle = (is_named || self.has_no_quota_for_jobs(key))
                && matches!(key.kind, Kind::DaemonSet | Kind::Job | Kind::CronJob)
                && !workload.is_at_rest()
                && case.counts.missing == 0
                && self
                    .children(key)
                    .chain([key])
                    .all(|it| self.workload(it).is_none_or(|own| self.present(it, &own) == 0));
        } else {
            self.pod(key)?;
            case.counts.wanted = 1;
            pods.push(key);
        }

        let troubled = self.troubled(&case, pods, is_named, has_failed);
        for (own, pod @ Pod { spec, status, .. }, _) in &troubled {
            let count = match spec.node_name.is_empty() {
                _ if is_over(pod) && *own != key => continue,
                true => &mut case.counts.pending,
                false if status.pending_resize().is_some() && !status.is_unready() => {
                    &mut case.counts.resizing
                }
                false => &mut case.counts.unready,
            };
            *count += 1;
        }
        case.troubled = troubled.iter().map(|(own, ..)| (*own).clone()).collect();
        // The newest Pending pod is the likeliest to have today's template.
        let rank = |pod: &Pod| (pod.spec.node_name.is_empty(), pod.metadata.created());
        if let Some((own, pod, state)) =
            troubled.into_iter().rev().max_by_key(|(_, pod, _)| rank(pod))
        {
            self.follow(own, pod, state, &mut case);
        }
        case.chain.splice(..0, self.operator_of(&case.source).map(|it| (it, String::new())));
        let Counts { missing, pending, unready, resizing, .. } = case.counts;
        let cannot_start = case.is_idle && self.has_no_quota_for_jobs(key);
        if missing + pending + unready + resizing > 0 || has_failed || is_queued || cannot_start {
            case.decision.verdict = Verdict::Unknown;
        }
        Some(case)
    }

    /// The pods that are stuck, and those that are over and explain a missing one. Each has its state.
    fn troubled<'k>(
        &self,
        case: &Case,
        pods: Vec<&'k Key>,
        is_named: bool,
        has_failed: bool,
    ) -> Vec<(&'k Key, &'a Pod, String)> {
        let pods = pods.into_iter().filter_map(|key| {
            let pod = self.pod(key)?;
            Some((key, pod, trouble(&self.simulation.view, pod)?))
        });
        let all: Vec<_> = pods.collect();
        let lacks_one = case.counts.missing > 0;
        let is_starting =
            |pod: &Pod| pod.status.phase == "Pending" && !pod.spec.node_name.is_empty();
        let is_trying = lacks_one || all.iter().any(|(_, pod, _)| is_starting(pod));
        let matters = |(key, pod, _): &(&Key, &Pod, String)| {
            // A kubelet that refuses a workload's pod leaves it Failed, and the next one too.
            let is_refused =
                !["", "Evicted", "Terminated", "DeadlineExceeded"].contains(&&*pod.status.reason);
            let is_own = **key == case.key;
            let is_of_job = pod.metadata.controller().is_some_and(|it| it.kind == "Job");
            !is_over(pod)
                || (is_own && is_named)
                || (is_refused && (is_own || is_trying))
                || (is_of_job && (has_failed || lacks_one) && case.key.kind == Kind::Job)
                || (pod.metadata.is_being_deleted() && lacks_one && case.quotes.is_empty())
        };
        all.into_iter().filter(matters).collect()
    }

    /// The object of a custom kind that controls `key`.
    fn operator_of(&self, key: &Key) -> Option<Key> {
        let owner = self.simulation.observed.whole.controller_of(key)?;
        let name = format!("{}/{}", owner.kind, owner.name);
        Kind::of_owner(owner).is_none().then(|| Key::new(Kind::Custom, &key.namespace, &name))
    }

    fn has_no_quota_for_jobs(&self, key: &Key) -> bool {
        key.kind == Kind::CronJob && {
            let quotas: Vec<_> =
                self.simulation.view.all::<ResourceQuota>(&key.namespace).collect();
            let charges = resource_quota::charges(&quotas, Consumer::Counted(Kind::Job), None);
            charges.iter().any(Charge::is_too_much)
        }
    }

    fn ancestors(&self, key: &Key) -> impl Iterator<Item = &Key> {
        std::iter::successors(self.parents.get(key), |key| self.parents.get(key))
    }

    /// Counts the wanted and the missing pods, and quotes why they were refused.
    fn count(&self, key: &Key, workload: &Workload, case: &mut Case) {
        let lack = |key: &Key, workload: &Workload| {
            // A Job wants no pods until its controller has started it.
            let is_unstarted = key.kind == Kind::Job && workload.status.start_time.is_empty();
            let wanted = if is_unstarted { 0 } else { workload.wanted_pods(key.kind) };
            wanted.saturating_sub(self.present(key, workload))
        };
        let makers: Vec<(&Key, Box<Workload>)> =
            self.children(key).filter_map(|it| Some((it, self.workload(it)?))).collect();
        let by_makers: u64 = makers.iter().map(|(key, it)| lack(key, it)).sum();
        (case.counts.wanted, case.counts.missing) = match key.kind {
            Kind::CronJob => {
                (makers.iter().map(|(key, it)| it.wanted_pods(key.kind)).sum(), by_makers)
            }
            kind => (workload.wanted_pods(kind), by_makers.max(lack(key, workload))),
        };
        let lacking = makers
            .iter()
            .map(|(key, it)| (*key, &**it))
            .filter(|(key, it)| lack(key, it) > 0)
            .max_by_key(|(_, it)| it.metadata.created());
        if let Some((maker, set)) = lacking {
            case.chain.push((
                maker.clone(),
                format!(
                    "{} of {} created",
                    self.present(maker, set),
                    counted(set.wanted_pods(maker.kind), "pod")
                ),
            ));
        }
        let refusal = lacking
            .into_iter()
            .chain([(key, workload)])
            .find_map(|(key, it)| Some(quote(key, it.condition("ReplicaFailure")?)));
        let unborn = workload.lacks_replica_set();
        case.counts.missing =
            case.counts.missing.max(u64::from(unborn.is_some() && case.counts.wanted > 0));
        case.quotes.extend(
            refusal.or(unborn.map(|it| quote(key, it))).filter(|_| case.counts.missing > 0),
        );
        if workload.is_suspended() && !workload.metadata.is_queued_by_kueue() {
            case.notes.push("It is suspended.".into());
        } else if workload.is_paused() {
            case.notes.push("Its rollouts are paused.".into());
        }
    }

    /// The pods that exist, with a node or without.
    fn present(&self, key: &Key, workload: &Workload) -> u64 {
        let deployment = workload
            .metadata
            .controller()
            .filter(|_| key.kind == Kind::ReplicaSet && workload.is_judged_through_owner(key.kind));
        let owner = deployment.map(|it| Key::new(Kind::Deployment, &key.namespace, &it.name));
        let hash = deployment.and(key.name.rsplit('-').next());
        let groups = self.simulation.view.pods().of_workload(owner.as_ref().unwrap_or(key));
        groups
            .iter()
            .filter(|it| hash.is_none() || it.shape.labels.label(TEMPLATE_HASH) == hash)
            .map(|it| it.staying())
            .sum()
    }

    /// Down from the workload to the pod, and on to its unbound claims and their classes.
    fn follow(&self, key: &Key, pod: &Pod, state: String, case: &mut Case) {
        let cluster = &self.simulation.view;
        let mut above: Vec<&Key> = self
            .ancestors(key)
            .filter(|it| **it != case.key && case.chain.iter().all(|link| link.0 != **it))
            .collect();
        above.reverse();
        case.chain.extend(above.into_iter().map(|it| (it.clone(), String::new())));
        case.chain.push((key.clone(), state));
        case.pod = Some(key.clone());
        let unmet =
            ["PodScheduled", "Ready"].into_iter().filter_map(|name| pod.status.condition(name));
        case.quotes.extend(
            unmet
                .filter(|it| it.status != "True" && !it.reason.is_empty())
                .take(1)
                .map(|it| quote(key, it)),
        );
        if !pod.spec.node_name.is_empty() {
            return;
        }

        let is_listed = |kind| !(cluster.unlisted() | cluster.stale()).contains(kind);
        for name in pod.spec.claim_names().filter(|_| is_listed(Kind::PersistentVolumeClaim)) {
            let own = Key::new(Kind::PersistentVolumeClaim, &key.namespace, name);
            match cluster.get::<PersistentVolumeClaim>(&key.namespace, name) {
                None => case.chain.push((own, "does not exist".into())),
                Some(claim) if claim.unbound.is_some() => {
                    case.chain.push((own, "Pending".into()));
                    let class = claim
                        .class
                        .as_ref()
                        .filter(|it| !it.is_empty())
                        .map(|it: &Text| Key::new(Kind::StorageClass, "", it));
                    let state = |class: &Key| {
                        if cluster.holds(class) || !is_listed(class.kind) {
                            ""
                        } else {
                            "does not exist"
                        }
                    };
                    case.chain.extend(class.map(|class| (class.clone(), state(&class).into())));
                }
                Some(_) => {}
            }
        }
    }
}

fn quote(key: &Key, Condition { reason, message, .. }: &Condition) -> Quote {
    let from = format!("{} {}", key.kind, key.name);
    Quote { from, reason: reason.clone(), message: message.0.clone(), is_from_the_webhook: false }
}

fn is_over(pod: &Pod) -> bool {
    pod.status.is_finished() || pod.metadata.is_being_deleted()
}

impl Workload {
    pub(super) fn condition(&self, name: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.name == name && it.status == "True")
    }

    /// Why a Deployment's rollout has not even begun.
    pub(super) fn lacks_replica_set(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|it| it.reason == "ReplicaSetCreateError")
    }

    /// Whether it is meant to have no pods.
    fn is_at_rest(&self) -> bool {
        let ends = ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"];
        ends.iter().any(|it| self.condition(it).is_some())
            || self.is_suspended()
            || self.runs_elsewhere()
            || self.metadata.is_being_deleted()
    }

    /// How many pods its controller wants at this moment.
    fn wanted_pods(&self, kind: Kind) -> u64 {
        if self.is_at_rest() {
            return 0;
        }
        let status = &self.status;
        let count = |number: i32| u64::try_from(number).unwrap_or(0);
        let left = match self.spec.completions {
            Some(all) => count(all.saturating_sub(status.succeeded)),
            None if status.succeeded > 0 => 0,
            None => u64::MAX,
        };
        let sets = self.pod_sets(kind).into_iter().map(|set| match set.runs {
            Runs::Together => set.count,
            Runs::InTurn => set.count.min(left),
            Runs::OnEachNode => count(status.desired_number_scheduled),
        });
        sets.sum()
    }
}
