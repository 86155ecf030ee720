//! What a change to a workload does to one of its pod sets: which pods stay, and what starts.

use super::prelude::*;
use crate::cluster::{Group, Shape};
use crate::kinds::custom::PodSelector;
use crate::kinds::priority_class::PriorityClass;
use crate::kinds::workload::PodSet;
use crate::model::label_keys::{REVISION_HASH, TEMPLATE_HASH};
use crate::model::map::Labelled;
use crate::schedule::proof::{self, Bound};

#[derive(Clone)]
pub struct Update<'a> {
    pub kind: Kind,
    pub new: &'a Workload,
    pub old: Option<&'a Workload>,
    /// With no replicas it is judged as if it had one, for advice.
    pub set: PodSet<'a>,
    pub own: OwnPods,
    /// Those of `own` that already have the new template.
    pub kept: OwnPods,
    /// Those that the controller will replace, in this rollout or in one that is still going.
    pub outdated: OwnPods,
    /// Whether it sets pods of a template going that were not going before.
    pub starts_rollout: bool,
    pub is_rollback: bool,
    pub autoscaler: Option<&'a Autoscaler>,
    /// Whether a fix may lower the count. An autoscaler would undo it, and a what-if did not ask.
    pub may_use_fewer: bool,
}

impl<'a> Update<'a> {
    pub fn of(
        Scope { cx, namespace, is_what_if, .. }: &Scope<'a>,
        kind: Kind,
        new: &'a Workload,
        old: Option<&'a Workload>,
        set: PodSet<'a>,
    ) -> Budgeted<Self> {
        let own = match old.unwrap_or(new).pod_selector() {
            Some(selector) if selector.labels.is_empty() => OwnPods::default(),
            Some(selector) => {
                let mut groups = cx.pods_matching(&namespace.name, &selector.labels)?;
                groups.retain(|id| {
                    may_belong_to(&cx.cluster.pods().group(*id).shape, &new.metadata.name, selector)
                });
                OwnPods::of_groups(cx, groups)
            }
            None => {
                OwnPods::of(cx, &namespace.name, &Owner { kind, name: new.metadata.name.clone() })
            }
        };
        let starts_rollout = old.is_none_or(|old| {
            old.revision() != new.revision()
                || (old.is_paused() && !new.is_paused())
                || (old.is_suspended() && !new.is_suspended())
        });
        let mut known = match kind {
            Kind::Deployment => cx.cluster.revisions(&namespace.name, &new.metadata.name),
            _ => Vec::new(),
        };
        known.retain(|(_, revision)| Some(*revision) == new.revision());
        let shape = |group| &cx.cluster.pods().group(group).shape;
        let is_known = |hash: &str| known.iter().any(|(known, _)| known == hash);
        // These never replace a pod that runs.
        let keeps_all =
            old.is_some() && matches!(kind, Kind::ReplicaSet | Kind::ReplicationController);
        let kept = own.filtered(|group| {
            !starts_rollout
                || keeps_all
                || (shape(group).owner.is_none() && kind != Kind::Custom)
                || shape(group).labels.label(TEMPLATE_HASH).is_some_and(is_known)
        });
        // The last rollout may still be going, or a StatefulSet's lower partition may resume it.
        let wanted = old.map(|old| &*old.status.update_revision);
        let wanted =
            wanted.filter(|it| !it.is_empty() && !starts_rollout && !new.updates_on_delete());
        let is_left_behind = |labels: &dyn Labelled| match kind {
            Kind::Deployment => {
                !known.is_empty() && !labels.label(TEMPLATE_HASH).is_none_or(is_known)
            }
            _ => wanted.is_some_and(|it| labels.label(REVISION_HASH).is_some_and(|own| own != it)),
        };
        let outdated = own.filtered(|group| {
            !new.is_paused() && (kept.get(group).is_none() || is_left_behind(&shape(group).labels))
        });
        let is_rollback = starts_rollout && !known.is_empty();
        let mut autoscaler = None;
        for other in
            cx.cluster.autoscalers(&namespace.name).take_while(|_| set.runs == Runs::Together)
        {
            cx.spend(2)?;
            if other.target.name == new.metadata.name && other.target.kind == new.kind_name(kind) {
                autoscaler = Some(other);
                break;
            }
        }
        Ok(Self {
            kind,
            new,
            old,
            set,
            own,
            kept,
            outdated,
            starts_rollout,
            is_rollback,
            autoscaler,
            may_use_fewer: !is_what_if && autoscaler.is_none(),
        })
    }

    /// The pod set that this replaces, as if it were being created. Its problems count as old ones.
    pub fn baseline(&self) -> Option<Self> {
        let old = self.old.filter(|_| self.starts_rollout)?;
        let set = old
            .pod_sets(self.kind)
            .into_iter()
            .find(|set| set.template_path == self.set.template_path && set.count > 0)?;
        let (own, kept) = (self.own.clone(), OwnPods::default());
        // What was edited in during a pause never ran, so on a healthy Deployment it is all new.
        (!old.is_paused() || own.placed() < set.needed()).then_some(Self {
            kind: self.kind,
            new: old,
            old: None,
            set,
            outdated: own.clone(),
            own,
            kept,
            starts_rollout: true,
            is_rollback: false,
            autoscaler: None,
            may_use_fewer: self.may_use_fewer,
        })
    }

    /// How many pods must run at once.
    pub fn replicas(&self) -> u64 {
        self.set.needed().max(1)
    }

    pub fn owner(&self) -> Owner {
        Owner { kind: self.kind, name: self.new.key_name() }
    }

    /// The most replicas of `pod` that could ever run together.
    pub fn max_replicas<'p>(
        &self,
        cx: &'p Context,
        pod: &'p PodInfo,
        eligible: &Eligible,
    ) -> Budgeted<Bound<'p>> {
        proof::max_replicas(cx, pod, eligible, &self.own, &self.kept)
    }

    pub fn grows(&self) -> bool {
        self.old.is_none_or(|old| self.replicas() > old.replicas(self.kind))
    }

    pub fn count_path(&self) -> Path {
        Path::new(self.set.count_path)
    }

    /// The last resort, after a cure that lies with the cluster.
    pub fn or_fewer(&self, replicas: u64) -> Vec<Fix> {
        if !self.may_use_fewer || !(1..self.replicas()).contains(&replicas) {
            return Vec::new();
        }
        let message = format!("Or use {}.", counted(replicas, "replica"));
        Fix::one(message, [self.count_path().set(replicas)])
    }

    /// Whether one of a StatefulSet's claims exists already, or may have a volume waiting for it.
    pub fn may_reuse_volumes(&self, cx: &Context, namespace: &Text) -> bool {
        self.new.spec.volume_claim_templates.iter().any(|template| {
            let prefix = format!("{}-{}-", template.metadata.name, self.new.metadata.name);
            cx.cluster.with_prefix::<PersistentVolumeClaim>(namespace, &prefix).next().is_some()
                || cx.cluster.volumes().has_one_reserved(namespace, &prefix)
        })
    }

    /// `None` unless this is a Deployment that rolls.
    pub fn rolling_bounds(&self) -> Option<RollingBounds> {
        (self.kind == Kind::Deployment).then(|| self.new.rolling_bounds(self.replicas()))?
    }

    /// Amends a finding about all the replicas, for how this workload replaces its pods.
    pub fn adjust<'f>(&self, mut finding: Finding<'f>) -> Finding<'f> {
        let has_no_slack = |bounds: RollingBounds| {
            bounds.surge > 0 && bounds.max_unavailable.rounded_down(1) == Some(0)
        };
        if !finding.is_never() || !self.replaces_pods() || self.set.runs == Runs::OnEachNode {
            return finding;
        }
        // Pods that keep their old template may be smaller, or stand where this one cannot.
        if self.new.updates_only_some_pods() {
            finding.verdict = Verdict::Waits;
        } else if self.rolling_bounds().is_some_and(has_no_slack) {
            finding.remarks.push(Remark::FixNeedsMaxUnavailable);
        }
        finding
    }

    /// Whether running pods have to make way for pods of the new template.
    pub fn replaces_pods(&self) -> bool {
        self.own.placed() > self.kept.placed()
    }

    /// Whether the old pods are all there, ready and of one revision, and none can be preempted.
    pub fn starts_from_rest(&self, cx: &Context, old: &Workload, pod: &PodInfo) -> bool {
        let groups = || self.own.whole_groups(cx).filter(|group| group.staying() > 0);
        let mut hashes = groups().map(|group| group.shape.labels.label(TEMPLATE_HASH));
        let class = &pod.footprint.priority_class;
        // A class can be made again, with another value.
        let priority = cx.cluster.all::<PriorityClass>("").find(|c| c.metadata.name == *class);
        let is_at_rest = |group: &Group| {
            group.pending == 0
                && group.placed.iter().all(|placed| placed.unready == 0)
                && (class.is_empty() || *class == group.shape.traits.footprint.priority_class)
                && priority
                    .zip(group.shape.traits.priority)
                    .is_none_or(|(new, old)| new.value <= old)
        };
        let [was, is] =
            [old, self.new].map(|workload| &workload.template().spec.priority_class_name);
        was == is
            && self.own.placed() == self.replicas()
            && groups().all(is_at_rest)
            && hashes.next().is_some_and(|first| hashes.all(|hash| hash == first))
    }

    /// What went into predicting the pod and reading the update.
    pub fn rests_on(&self) -> Kinds {
        let kinds = Kind::LimitRange | Kind::ResourceQuota | Kind::Pod | Kind::RuntimeClass;
        match self.kind {
            Kind::Deployment if self.starts_rollout => kinds | Kind::ReplicaSet,
            // A `/scale` takes its template from the index.
            kind if !self.starts_rollout && kind.is_watched() => kinds | kind,
            _ => kinds,
        }
    }
}

/// A custom workload's controller makes pods itself, or through built-in kinds that it names after it.
fn may_belong_to(pod: &Shape, workload: &str, selector: &PodSelector) -> bool {
    let has_its_name = |key: &Text| {
        pod.labels
            .label(key)
            .and_then(|it| it.strip_prefix(workload))
            .is_some_and(|rest| rest.starts_with('-'))
    };
    let may_be_child = |owner: &Owner| {
        !matches!(owner.kind, Kind::Deployment | Kind::Custom | Kind::Pod)
            && owner.name.starts_with(workload)
    };
    selector.prefixed.as_ref().is_none_or(has_its_name)
        && pod.owner.as_ref().is_none_or(may_be_child)
}
