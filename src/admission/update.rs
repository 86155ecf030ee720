//! What a change to a workload does: which pods stay, what starts, and whether it is a way out.

use super::objects::NO_WORSE;
use crate::checks::{Context, Fleet, OwnPods, PodInfo};
use crate::cluster::{Group, Owner};
use crate::kinds::priority_class::PriorityClass;
use crate::kinds::workload::Workload;
use crate::kinds::{Kind, Kinds};
use crate::model::label_keys::TEMPLATE_HASH;
use crate::model::map::Labelled;
use crate::mutate::Siblings;

pub struct Update<'a> {
    pub kind: Kind,
    pub new: &'a Workload,
    pub old: Option<&'a Workload>,
    pub own: OwnPods,
    /// Those of `own` that already have the new template.
    pub kept: OwnPods,
    /// Whether it sets pods of a template going that were not going before.
    pub starts_anew: bool,
    pub is_rollback: bool,
}

impl<'a> Update<'a> {
    pub fn of(cx: &Context, kind: Kind, new: &'a Workload, old: Option<&'a Workload>) -> Self {
        let own = OwnPods::of(cx, kind, new);
        let starts_anew = old.is_none_or(|old| {
            old.revision() != new.revision()
                || (old.is_paused() && !new.is_paused())
                || (old.is_suspended() && !new.is_suspended())
        });
        let mut known = match kind {
            Kind::Deployment => cx.cluster.revisions(&new.metadata.namespace, &new.metadata.name),
            _ => Vec::new(),
        };
        known.retain(|(_, revision)| Some(*revision) == new.revision());
        let kept = own.filtered(|group| {
            let shape = &cx.cluster.pods().group(group).shape;
            let hash = shape.labels.label(TEMPLATE_HASH);
            !starts_anew
                || shape.owner.is_none()
                || known.iter().any(|(known, _)| hash == Some(known))
        });
        let is_rollback = starts_anew && !known.is_empty();
        Self { kind, new, old, own, kept, starts_anew, is_rollback }
    }

    /// `old` as if it were being created, to compare its problems with the update's like for like.
    pub fn as_created<'b>(&self, old: &'b Workload) -> Update<'b> {
        let (own, kept) = (self.own.clone(), OwnPods::default());
        Update {
            kind: self.kind,
            new: old,
            old: None,
            own,
            kept,
            starts_anew: true,
            is_rollback: false,
        }
    }

    pub fn fleet<'b>(&'b self, pod: &'b PodInfo) -> Fleet<'b> {
        Fleet { kind: self.kind, workload: self.new, pod, own: &self.own, kept: &self.kept }
    }

    pub fn replicas(&self) -> u64 {
        self.new.replicas(self.kind)
    }

    /// A Deployment's rollout needs room for one pod more.
    pub fn siblings(&self) -> Siblings {
        let owner = Some(Owner { kind: self.kind, name: self.new.metadata.name.clone() });
        let surges = self.kind == Kind::Deployment
            && self
                .new
                .rolling_bounds(self.replicas())
                .is_some_and(|bounds| bounds.unavailable == 0);
        Siblings { owner, replicas: self.replicas() + u64::from(surges) }
    }

    /// Whether running pods have to make way for pods of the new template.
    pub fn replaces_pods(&self) -> bool {
        self.own.placed() > self.kept.placed()
    }

    /// Why nothing that is found can deny this update.
    pub fn waiver(&self, cx: &Context) -> Option<&'static str> {
        if self.new.is_paused() {
            return Some("the Deployment is paused");
        }
        if self.new.is_suspended() {
            return Some("it is suspended, and may be changed before it has pods");
        }
        // A new workload takes its orphans over as they are, Pending ones too.
        let present = match self.old {
            Some(_) => self.kept.placed(),
            None => self.kept.groups().map(|(id, _)| cx.cluster.pods().group(id).staying()).sum(),
        };
        if present >= self.replicas() && self.kind != Kind::DaemonSet {
            return Some("its pods are already there");
        }
        let old = self.old?;
        let grows = self.replicas() > old.replicas(self.kind);
        // The end of a pause finds its template remembered too.
        if self.is_rollback && !(grows && old.revision() == self.new.revision()) {
            Some("this is a rollback")
        } else if self.starts_anew {
            (old.is_between_revisions() && !grows)
                .then_some("the last rollout has not ended, and this may undo it")
        } else if grows {
            // Such as Argo Rollouts, which gives a ReplicaSet an autoscaler's replicas.
            self.new.metadata.controller().map(|_| "its controller scales it")
        } else {
            Some(NO_WORSE)
        }
    }

    /// The object whose problems count as old ones.
    pub fn baseline(&self) -> Option<&'a Workload> {
        let old = self.old.filter(|old| self.starts_anew && old.replicas(self.kind) > 0)?;
        // What was edited in during a pause never ran, so on a healthy Deployment it is all new.
        (!old.is_paused() || self.own.placed() < old.replicas(self.kind)).then_some(old)
    }

    /// Whether the old pods are all there, ready and of one revision, and none can be preempted.
    pub fn starts_from_rest(&self, cx: &Context, old: &Workload, pod: &PodInfo) -> bool {
        let groups = || {
            self.own.groups().map(|(id, _)| cx.cluster.pods().group(id)).filter(|g| g.staying() > 0)
        };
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
        let mut kinds = Kinds::of(&[Kind::LimitRange, Kind::ResourceQuota, Kind::Pod]);
        if !self.new.template().spec.runtime_class_name.is_empty() {
            kinds = kinds | Kind::RuntimeClass;
        }
        match self.kind {
            Kind::Deployment if self.starts_anew => kinds | Kind::ReplicaSet,
            // A `/scale` takes its template from the index.
            kind if !self.starts_anew && kind.is_watched() => kinds | kind,
            _ => kinds,
        }
    }
}
