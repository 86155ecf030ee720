//! What a check is given.

use std::cell::OnceCell;

use super::drain::BlockingBudget;
use super::plan;
use super::prelude::*;
use super::volume_words::VOLUME_KINDS;
use crate::cluster::Mount;
use crate::kinds::service::Service;
use crate::schedule::filters::devices::claims::DEVICE_KINDS;

/// The cluster, and the namespace that an object is in, with its policies.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub cx: &'a Context<'a>,
    pub namespace: &'a ObjectMeta,
    pub ranges: &'a [&'a LimitRange],
    pub quotas: &'a [&'a ResourceQuota],
    /// Whether podfit mutates pods there.
    pub is_mutated: bool,
    /// Whether the object already runs: its quota is paid, and no old problem is waived.
    pub is_running: bool,
    /// Whether the question is about a change to the nodes, which must be cured on the nodes.
    pub is_what_if: bool,
    /// Whether the reader may learn of other namespaces' objects. A webhook's caller may not.
    pub may_name_other_namespaces: bool,
}

#[derive(Clone)]
pub enum Subject<'a> {
    /// A pod, or what a pod set's template will give.
    Pod(Candidate<'a>),
    Resize {
        new: &'a PodInfo,
        old: &'a PodInfo,
    },
    /// A pod that someone binds to a node by hand.
    Binding(Candidate<'a>),
    Claim {
        new: &'a PersistentVolumeClaim,
        old: Option<&'a PersistentVolumeClaim>,
    },
    Service {
        new: &'a Service,
        old: Option<&'a Service>,
    },
    /// A workload that is new, or whose controller will make a new child, as a quota counts it.
    Count {
        kind: Kind,
        is_new: bool,
    },
    Autoscaler {
        autoscaler: &'a Autoscaler,
        target: Candidate<'a>,
    },
    /// A pod that a drain evicts.
    Eviction(&'a Pod),
    Drain(&'a BlockingBudget),
}

#[derive(Clone)]
pub struct Candidate<'a> {
    pub pod: &'a PodInfo,
    pub route: Route<'a>,
    /// A class that it names and that does not exist. What that would add is not known.
    pub missing_class: Option<(Kind, &'a Text)>,
    /// Whether the API server has already taken it, and so has what it names.
    pub is_admitted: bool,
    /// `None` for a single pod.
    pub update: Option<&'a Update<'a>>,
    /// The answer of [`Self::is_sure_to_run`] for its own number of replicas.
    pub is_sure: OnceCell<bool>,
}

impl<'a> Candidate<'a> {
    /// A single pod that the API server has taken.
    pub fn new(pod: &'a PodInfo, route: Route<'a>) -> Self {
        Self {
            pod,
            route,
            missing_class: None,
            is_admitted: true,
            update: None,
            is_sure: OnceCell::new(),
        }
    }

    /// How many such pods must run at once.
    pub fn replicas(&self) -> u64 {
        self.update.map_or(1, Update::replicas)
    }

    pub fn is_daemon(&self) -> bool {
        self.update
            .map_or(self.pod.pod.metadata.is_daemon(), |update| update.set.runs == Runs::OnEachNode)
    }

    /// Whether any such pod has yet to find a node.
    pub fn needs_a_node(&self) -> bool {
        let Some(update) = self.update else { return true };
        match self.route.eligible().filter(|_| self.is_daemon()) {
            Some(eligible) => {
                let served = update.kept.groups().flat_map(|(_, placed)| placed).map(|it| it.node);
                !plan::daemon_nodes(eligible).is_within(&served.collect())
            }
            None => update.kept.placed() < update.replicas(),
        }
    }

    /// What one such pod costs.
    pub fn charges(&self, quotas: &[&ResourceQuota]) -> Vec<Charge> {
        resource_quota::charges(quotas, Consumer::Pod(&self.pod.footprint), None)
    }

    /// A finding that the nodes can hold none of the pods. That is normal for a daemon.
    pub fn unplaceable<'v>(
        &self,
        rule: &'static Rule,
        violation: impl Violation + 'v,
    ) -> Finding<'v> {
        let verdict = if self.is_daemon() { Verdict::Waits } else { Verdict::Never };
        Finding::new(verdict, rule, violation).about(SHORTFALL, self.replicas() as f64)
    }
}

impl<'a> Subject<'a> {
    pub fn candidate(&self) -> Option<&Candidate<'a>> {
        if let Self::Pod(candidate) = self { Some(candidate) } else { None }
    }

    /// The pod whose resources are being set.
    pub fn pod(&self) -> Option<&'a PodInfo> {
        if let Self::Resize { new, .. } = self { Some(new) } else { Some(self.candidate()?.pod) }
    }

    pub fn update(&self) -> Option<&'a Update<'a>> {
        self.candidate()?.update
    }

    /// A pod set of a workload, with the change to it.
    pub fn workload(&self) -> Option<(&Candidate<'a>, &'a Update<'a>)> {
        self.candidate().zip(self.update())
    }

    /// The same, or an autoscaler's target. Then the autoscaler is the object that is judged.
    pub fn scaled(&self) -> Option<(&Candidate<'a>, &'a Update<'a>, Option<&'a Autoscaler>)> {
        match self {
            Self::Autoscaler { target, autoscaler } => {
                Some((target, target.update?, Some(autoscaler)))
            }
            _ => Some((self.candidate()?, self.update()?, None)),
        }
    }

    /// A claim or a Service as a quota counts it, with the one that it replaces.
    pub fn claim_or_service(&self) -> Option<(Consumer<'a>, Option<Consumer<'a>>)> {
        let claim = |claim: &'a PersistentVolumeClaim| Consumer::Claim(claim.charged());
        match *self {
            Self::Claim { new, old } => Some((claim(new), old.map(claim))),
            Self::Service { new, old } => {
                Some((Consumer::Service(new), old.map(Consumer::Service)))
            }
            _ => None,
        }
    }

    /// What went into working the subject out.
    pub fn predicted_from(&self) -> Kinds {
        match self {
            Self::Binding(_) => Kind::Pod.into(),
            _ => self.update().map_or(Kinds::empty(), Update::rests_on),
        }
    }

    /// `kinds` without those that nothing in this subject refers to.
    pub fn narrow(&self, kinds: Kinds) -> Kinds {
        let Some(Candidate { pod, update, is_admitted, .. }) = self.candidate() else {
            return kinds
                & match self {
                    Self::Binding(_) => Kind::Node | Kind::NodePool | Kind::Pod,
                    _ => Kind::LimitRange | Kind::ResourceQuota,
                };
        };
        let has_claims = update
            .is_some_and(|update| !update.new.spec.volume_claim_templates.is_empty())
            || pod.spec().volumes.iter().any(|volume| Mount::of(volume).is_some());
        let unused = [
            (!pod.demand.has_uncommon() && pod.spec().resource_claims.is_empty(), DEVICE_KINDS),
            (pod.spec().runtime_class_name.is_empty(), Kind::RuntimeClass.into()),
            (!has_claims, VOLUME_KINDS),
            (update.is_none(), Kind::PodDisruptionBudget | Kind::PriorityClass),
            (
                update.is_none_or(|update| update.autoscaler.is_none()),
                Kind::HorizontalPodAutoscaler | Kind::ScaledObject,
            ),
            (*is_admitted || pod.spec().named_account().is_none(), Kind::ServiceAccount.into()),
        ];
        unused
            .into_iter()
            .filter(|(is_unused, _)| *is_unused)
            .fold(kinds, |kinds, (_, unused)| kinds - unused)
    }
}
