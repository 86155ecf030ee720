//! An edit of a Node, a ResourceQuota, a LimitRange or a PodDisruptionBudget, held against the
//! workloads that run. Nothing shows its harm until a pod dies, so this warns. It never denies.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Change, Decision, Diagnostic, Engine, Request};
use crate::checks::{disruption, scheduling};
use crate::cluster::{BoundPod, Cluster, Key, Move};
use crate::config::Mode;
use crate::diagnostic::{Fix, Path, Rule, Setting, Verdict};
use crate::kinds::object::Object;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::kinds::{Body, Kind};
use crate::model::prose::Few;
use crate::schedule::Context;
use crate::schedule::disruption::Deadlock;

pub const NOT_REPLACED: Rule = Setting::Review.rule(
    "edit-stops-replacement",
    "After an edit of a Node, quota or LimitRange, running workloads could not replace their pods",
);
pub const NOT_DRAINED: Rule = Setting::Review.rule(
    "edit-stops-drain",
    "After an edit of a PodDisruptionBudget, the nodes of running pods could not be drained",
);

/// Each takes up to two decisions, and the edit is waiting.
const MAX_WORKLOADS: usize = 300;

#[derive(Clone, Debug)]
pub struct Edit {
    pub key: Key,
    /// `None` where the object does not exist.
    pub old: Option<Object>,
    pub new: Option<Object>,
    /// The workloads that are applied with it, and get verdicts of their own.
    pub released: BTreeSet<Key>,
}

impl Engine<'_> {
    pub(super) fn guard(&self, edit @ Edit { key, .. }: &Edit) -> Decision {
        if self.mode(&key.namespace) == Mode::Off {
            return Decision::exempt();
        } else if edit.changes_nothing() || !self.cluster.stale().is_empty() {
            return Decision::default();
        }
        let views = [&edit.old, &edit.new].map(|object| self.view_with(key, object.as_ref()));
        let warning = match key.kind {
            Kind::PodDisruptionBudget => self.newly_undrainable(edit, &views),
            _ => self.newly_irreplaceable(edit, &views),
        };
        warning.map_or_else(Decision::default, |warning| Decision {
            verdict: Verdict::Waits,
            diagnostics: vec![warning],
            ..Decision::default()
        })
    }

    /// A node's pods are left out, so that their workloads have to make them again.
    fn view_with(&self, key: &Key, object: Option<&Object>) -> Cluster {
        let mut view = self.cluster.clone();
        match object.cloned() {
            None => view.delete(key),
            Some(mut object) => {
                object.metadata_mut().namespace = key.namespace.clone();
                if let Body::ResourceQuota(quota) = &mut object.body {
                    quota.status.hard = quota.spec.hard.clone();
                }
                view.apply(object.into());
            }
        }
        view.count_missing_quota_usage_in(&key.namespace);
        for pod in self.replicas_on(key) {
            let quotas = self.cluster.names(Kind::ResourceQuota, &pod.shape.namespace);
            for name in quotas {
                let quota = Key::new(Kind::ResourceQuota, &pod.shape.namespace, name);
                view.charge_quota(&quota, &pod.shape, -1);
            }
            view.apply_moves(&[Move::Pod(pod, -1)]);
        }
        view
    }

    /// None unless `key` is that of a node.
    fn replicas_on(&self, key: &Key) -> Vec<BoundPod> {
        let node = self.cluster.nodes().find(&key.name).filter(|_| key.kind == Kind::Node);
        let pods = node.into_iter().flat_map(|node| self.cluster.pods().on_node(node));
        let is_replica = |pod: &BoundPod| {
            pod.shape.workload().is_some() && !pod.shape.traits.is_daemon && !pod.state.terminating
        };
        pods.filter(is_replica).collect()
    }

    fn newly_irreplaceable(
        &self,
        edit: &Edit,
        [before, after]: &[Cluster; 2],
    ) -> Option<Diagnostic> {
        let namespace = &edit.key.namespace;
        let kinds = Kind::in_api().filter(|kind| kind.is_workload());
        let in_namespace = kinds.flat_map(|kind| {
            after.names(kind, namespace).map(move |name| Key::new(kind, namespace, name))
        });
        let on_node = self.replicas_on(&edit.key).into_iter().filter_map(|it| it.shape.workload());
        let keys: BTreeSet<Key> = in_namespace.chain(on_node).collect();
        let workloads = keys.difference(&edit.released).filter_map(|key| {
            Some((key, Box::new(after.workload(key.kind, &key.namespace, &key.name)?)))
        });
        let affected = workloads.take(MAX_WORKLOADS).filter_map(|(key, new)| {
            let change = Change::Workload { kind: key.kind, old: Some(new.clone()), new };
            let request = Request::new(key.namespace.clone(), change);
            let problems = |cluster| {
                let engine = Engine { cluster, is_running: true, explain: false, ..*self };
                engine.decide(&request).diagnostics.into_iter().filter(stops_pods).collect_vec()
            };
            let new = Some(problems(after)).filter(|new| !new.is_empty())?;
            let old = problems(before);
            Some((key, new.into_iter().find(|it| old.iter().all(|old| old.rule != it.rule))?))
        });
        let affected = affected.collect_vec();
        let (first, cause) = affected.first()?;
        let whose = if affected.len() == 1 { "its" } else { "their" };
        let example = if affected.len() == 1 { String::new() } else { format!(" {first}:") };
        let names = Few::of(affected.iter().map(|(key, _)| key));
        let reason =
            format!("{names} could no longer replace {whose} pods:{example} {}", cause.reason);
        let fix = cause.fixes.first().map(|fix| Fix::one(&fix.message, []));
        Some(warning(&NOT_REPLACED, &reason, fix.unwrap_or_default()))
    }

    fn newly_undrainable(&self, edit: &Edit, [before, after]: &[Cluster; 2]) -> Option<Diagnostic> {
        let Key { namespace, name, .. } = &edit.key;
        let budget = after.get::<PodDisruptionBudget>(namespace, name)?;
        let [before, after] = [before, after]
            .map(|it| Context::new(it, self.config, self.now).within(self.allowance));
        let groups = after.pods_matching(namespace, budget.spec.selector.as_ref()?).ok()?;
        let pods =
            groups.into_iter().filter_map(|id| after.cluster.pods().group(id).bound().next());
        let pods = pods.filter(|pod| !pod.shape.traits.is_daemon).take(100 * MAX_WORKLOADS);
        let pods = pods.unique_by(|pod| pod.shape.owner.clone()).take(MAX_WORKLOADS).collect_vec();
        let named = after.cluster.workloads_of(&pods).into_iter().zip(&pods);
        let affected =
            named.filter(|(key, _)| !edit.released.contains(key)).filter_map(|(key, pod)| {
                let deadlock = Deadlock::of(&after, budget, &pod.shape).ok()??;
                let mut old = before.cluster.all::<PodDisruptionBudget>(namespace);
                let old = old.find(|old| old.covers(&pod.shape.labels));
                let was_free =
                    old.is_none_or(|old| Deadlock::of(&before, old, &pod.shape) == Ok(None));
                was_free.then_some((key, deadlock))
            });
        let affected = affected.sorted_by(|a, b| a.0.cmp(&b.0)).collect_vec();
        let (_, deadlock) = affected.first()?;
        let reason = format!(
            "the nodes of {} could no longer be drained: this budget {}.",
            Few::of(affected.iter().map(|(key, _)| key)),
            disruption::why(budget, deadlock)
        );
        Some(warning(&NOT_DRAINED, &reason, Fix::one(disruption::cure(deadlock), [])))
    }
}

impl Edit {
    /// Of what the guard looks at. A cordon and a node's conditions pass by themselves.
    fn changes_nothing(&self) -> bool {
        match [&self.old, &self.new].map(|object| object.as_ref().map(|it| &it.body)) {
            [Some(Body::Node(old)), Some(Body::Node(new))] => {
                let [old_taints, new_taints] = [old, new]
                    .map(|node| node.spec.taints.iter().filter(|taint| !taint.is_known_to_pass()));
                old.metadata.labels == new.metadata.labels && old_taints.eq(new_taints)
            }
            [Some(Body::ResourceQuota(old)), Some(Body::ResourceQuota(new))] => {
                old.spec == new.spec
            }
            [old, new] => old == new || self.key.kind == Kind::Node,
        }
    }
}

/// A pod that gets a new node from a pool is replaced all the same.
fn stops_pods(finding: &Diagnostic) -> bool {
    matches!(finding.verdict, Verdict::Waits | Verdict::Never)
        && *finding.rule != scheduling::NEW_NODE
}

fn warning(rule: &'static Rule, reason: &str, fixes: Vec<Fix>) -> Diagnostic {
    Diagnostic { path: Path::new("/spec"), fixes, ..Diagnostic::new(rule, Verdict::Waits, reason) }
}
