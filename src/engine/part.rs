//! A change, cut into the parts that are judged one by one, each with the pods that it may give.

use std::borrow::Cow;

use super::{Change, Decision, predict};
use crate::checks::prelude::*;
use crate::cluster::Shape;
use crate::config::Action;
use crate::mutate::{Aim, Siblings, keeps_defaults};
use crate::schedule::Exhausted;

/// Some rules compare a pod's entries pair by pair, so a pod with more than this is not judged.
const MAX_ENTRIES: usize = 4096;

pub enum Part<'a> {
    Pod(Box<Prediction<'a>>),
    Other(Subject<'a>),
}

pub struct Prediction<'a> {
    /// The pod before the API server and podfit have added anything.
    pub sent: Cow<'a, Pod>,
    /// Every pod that it may become, the likeliest first.
    pub outcomes: Vec<PodInfo>,
    pub update: Option<Update<'a>>,
    /// Whether the API server has already taken it, so that the classes which it names exist.
    is_admitted: bool,
    /// The autoscaler that is judged, if this is only its target.
    autoscaler: Option<&'a Autoscaler>,
}

pub fn check_size(pod: &PodSpec) -> Budgeted<()> {
    if pod.entries() > MAX_ENTRIES { Err(Exhausted) } else { Ok(()) }
}

/// A `/scale` and a Binding name an object, which the index has to supply. The error is the answer
/// while it cannot.
pub fn resolve<'a>(
    Scope { cx, namespace, .. }: &Scope,
    change: &'a Change,
) -> Result<Cow<'a, Change>, Decision> {
    let unseen = |kind: Kind, noun: &str, name| Decision {
        needs_fresh: kind.into(),
        ..Decision::unknown(&format!("not checked: podfit has not seen the {noun} {name}."))
    };
    match change {
        &Change::Scale { kind, ref name, from, to } => {
            match cx.cluster.workload(kind, &namespace.name, name).map(Box::new) {
                Some(mut old) => {
                    let mut new = old.clone();
                    (old.spec.replicas, new.spec.replicas) = (Some(from), Some(to));
                    Ok(Cow::Owned(Change::Workload { kind, new, old: Some(old) }))
                }
                None if to <= from || cx.cluster.holds(&Key::new(kind, &namespace.name, name)) => {
                    Err(Decision::default())
                }
                None => Err(unseen(kind, kind.name(), name)),
            }
        }
        // A target that comes later gets the advice then.
        Change::Autoscaler { new, target: None } => {
            let kind = Kind::of_owner(&new.target);
            let target = kind.and_then(|kind| {
                Some((kind, cx.cluster.workload(kind, &namespace.name, &new.target.name)?.into()))
            });
            Ok(Cow::Owned(Change::Autoscaler { new: new.clone(), target }))
        }
        Change::Workload { new, .. } if new.runs_elsewhere() => Err(Decision::not_judged(
            "its managedBy names another controller, which may run it elsewhere",
        )),
        Change::Binding(binding)
            if cx.cluster.pods().find(&namespace.name, &binding.metadata.name).is_none() =>
        {
            Err(unseen(Kind::Pod, "pod", &binding.metadata.name))
        }
        _ => Ok(Cow::Borrowed(change)),
    }
}

impl<'a> Part<'a> {
    pub fn predict(
        scope @ Scope { cx, namespace, .. }: &Scope<'a>,
        change: &'a Change,
    ) -> Budgeted<Vec<Self>> {
        let part = match change {
            Change::Pod(pod) | Change::PodManifest(pod) | Change::Eviction(pod)
                if pod.is_mirror() =>
            {
                None
            }
            Change::Pod(pod) => Some(Self::of_pod(scope, pod, true)?),
            Change::PodManifest(pod) => Some(Self::of_pod(scope, pod, false)?),
            Change::Eviction(pod) => {
                return Ok(vec![
                    Self::of_pod(scope, pod, true)?,
                    Self::Other(Subject::Eviction(pod)),
                ]);
            }
            Change::Resize { new, old } => {
                check_size(&new.spec).and(check_size(&old.spec))?;
                let is_over =
                    new.is_mirror() || new.metadata.is_being_deleted() || new.status.is_finished();
                let [new, old] = [new, old].map(|pod| {
                    let mut pod = Pod::clone(pod);
                    pod.spec.apply_api_defaults();
                    cx.keep(PodInfo::new(cx.config, pod))
                });
                (!is_over && new.spec() != old.spec())
                    .then_some(Self::Other(Subject::Resize { new, old }))
            }
            Change::Binding(binding) => {
                let group = cx.cluster.pods().find(&namespace.name, &binding.metadata.name);
                group.and_then(|group| Self::of_binding(cx, &group.shape, &binding.target.name))
            }
            Change::Claim { new, old } => (!new.metadata.is_being_deleted())
                .then(|| Self::Other(Subject::Claim { new, old: old.as_deref() })),
            Change::Service { new, old } => (!new.metadata.is_being_deleted())
                .then(|| Self::Other(Subject::Service { new, old: old.as_deref() })),
            Change::Workload { kind, new, old } => {
                return Self::of_workload(scope, *kind, new, old.as_deref());
            }
            Change::Drain(budget) => Some(Self::Other(Subject::Drain(budget))),
            Change::Autoscaler { new, target: Some((kind, target)) } => {
                let mut parts = Self::of_workload(scope, *kind, target, Some(target))?;
                for part in &mut parts {
                    if let Self::Pod(prediction) = part {
                        prediction.autoscaler = Some(new);
                    }
                }
                return Ok(parts);
            }
            Change::Scale { .. } | Change::Autoscaler { .. } | Change::Edit(_) => None,
        };
        Ok(part.into_iter().collect())
    }

    /// `None` for a pod that has a node already, or is exempt.
    fn of_binding(cx: &'a Context, pod: &Shape, node: &'a Text) -> Option<Self> {
        let is_exempt = pod.traits.skips_placement && cx.config.allows_skip(&pod.namespace);
        let rules =
            pod.traits.unbound.as_deref().filter(|it| !is_exempt && it.unknown_rule().is_none())?;
        let pod = cx.keep(PodInfo::of_shape(cx.config, pod, rules.clone()));
        Some(Self::Other(Subject::Binding(Candidate::new(pod, Route::Assigned(node)))))
    }

    fn of_pod(scope: &Scope, pod: &'a Pod, is_admitted: bool) -> Budgeted<Self> {
        check_size(&pod.spec)?;
        let outcomes = if is_admitted {
            predict::as_admitted(scope, pod)?
        } else {
            let siblings = Siblings::of(scope.cx, &scope.namespace.name, pod);
            predict::outcomes(scope, pod, "", &siblings, Aim::MostToday)?
        };
        Ok(Self::Pod(Box::new(Prediction {
            sent: Cow::Borrowed(pod),
            outcomes,
            update: None,
            is_admitted,
            autoscaler: None,
        })))
    }

    fn of_workload(
        scope: &Scope<'a>,
        kind: Kind,
        new: &'a Workload,
        old: Option<&'a Workload>,
    ) -> Budgeted<Vec<Self>> {
        let (mut parts, mut makes_child) = (Vec::new(), false);
        if new.metadata.is_being_deleted() || new.is_judged_through_owner(kind) {
            return Ok(parts);
        }
        old.iter()
            .flat_map(|old| old.pod_sets(kind))
            .try_for_each(|set| check_size(&set.template.spec))?;
        for set in new.pod_sets(kind) {
            check_size(&set.template.spec)?;
            // Charts ship a DaemonSet for each operating system, and it makes no pod where there is none.
            if set.runs == Runs::OnEachNode
                && matching::is_for_absent_os(scope.cx, &set.template.spec)?
            {
                continue;
            }
            let update = Update::of(scope, kind, new, old, set)?;
            makes_child |= kind == Kind::Deployment && update.starts_rollout && !update.is_rollback;
            makes_child |= kind == Kind::CronJob && !new.is_suspended();
            parts.push(Self::of_pod_set(scope, update, Aim::Most)?);
        }
        parts.extend(
            ((old.is_none() && kind != Kind::Custom) || makes_child)
                .then_some(Self::Other(Subject::Count { kind, is_new: old.is_none() })),
        );
        Ok(parts)
    }

    pub fn of_pod_set(scope: &Scope, update: Update<'a>, aim: Aim) -> Budgeted<Self> {
        let sent = predict::from_template(scope, &update);
        // A rollout that may take no pod down needs room for one more.
        let surge = update.rolling_bounds().is_some_and(|bounds| bounds.unavailable == 0);
        let siblings = siblings(&update, surge.into());
        let outcomes = predict::outcomes(scope, &sent, update.set.template_path, &siblings, aim)?;
        Ok(Self::Pod(Box::new(Prediction {
            sent: Cow::Owned(sent),
            outcomes,
            update: Some(update),
            is_admitted: false,
            autoscaler: None,
        })))
    }

    /// The same pod set with the fewest defaults that its pods may get.
    pub fn leanest(&self, scope: &Scope) -> Budgeted<Option<Self>> {
        let Self::Pod(prediction) = self else { return Ok(None) };
        let update = prediction.update.clone().filter(|_| !keeps_defaults(scope, &prediction.sent));
        update.map(|update| Self::of_pod_set(scope, update, Aim::Least)).transpose()
    }

    /// The forms that this part may take.
    pub fn subjects(&'a self, scope: &'a Scope) -> Budgeted<Vec<Subject<'a>>> {
        match self {
            Self::Pod(prediction) => {
                prediction.outcomes.iter().map(|pod| prediction.subject(scope, pod)).collect()
            }
            Self::Other(subject) => Ok(vec![subject.clone()]),
        }
    }

    /// What this part replaces, where that may have had the same problems.
    pub fn baseline(&'a self, scope: &Scope) -> Budgeted<Option<Self>> {
        Ok(match self {
            Self::Pod(prediction) => {
                let old = prediction.update.as_ref().and_then(Update::baseline);
                old.map(|old| Self::of_pod_set(scope, old, Aim::Most)).transpose()?
            }
            &Self::Other(Subject::Resize { old, .. }) => {
                Some(Self::Other(Subject::Resize { new: old, old }))
            }
            &Self::Other(Subject::Claim { old: Some(old), .. }) => {
                Some(Self::Other(Subject::Claim { new: old, old: Some(old) }))
            }
            Self::Other(_) => None,
        })
    }
}

impl<'a> Prediction<'a> {
    pub fn subject(
        &'a self,
        Scope { cx, .. }: &'a Scope,
        pod: &'a PodInfo,
    ) -> Budgeted<Subject<'a>> {
        let (update, checks) = (self.update.as_ref(), &cx.config.checks);
        let missing_class =
            predict::missing_class(cx, &self.sent.spec).filter(|_| !self.is_admitted);
        let is_wanted = match update {
            Some(update) => !update.new.is_suspended(),
            None => checks.placement != Action::Off || checks.blocked_by_pods == Action::Deny,
        };
        let route = if is_wanted && missing_class.is_none() {
            Route::of(cx, pod)?
        } else {
            Route::NotJudged
        };
        let candidate = Candidate {
            missing_class,
            is_admitted: self.is_admitted,
            update,
            ..Candidate::new(pod, route)
        };
        Ok(match self.autoscaler {
            Some(autoscaler) => Subject::Autoscaler { autoscaler, target: candidate },
            None => Subject::Pod(candidate),
        })
    }
}

pub fn siblings(update: &Update, extra: u64) -> Siblings {
    Siblings {
        concurrent: None,
        owner: Some(Owner { kind: update.kind, name: update.new.metadata.name.clone() }),
        replicas: update.set.count.max(1) + extra,
    }
}
