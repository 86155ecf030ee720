//! The pods that changed nodes lose, and the Pending ones, played through the simulator.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::{Outcome, Simulation, audit, request};
use crate::checks::drain::BudgetInDrain;
use crate::checks::prelude::*;
use crate::cluster::Move;
use crate::engine::Change;
use crate::kinds::Body;
use crate::kinds::object::Object;
use crate::model::pod::{Condition, PodStatus};
use crate::schedule::control_plane::Workload;
use crate::schedule::controllers::Controller;
use crate::schedule::disruption::BudgetStatus;
use crate::schedule::forecast::{Forecast, Stall};
use crate::schedule::simulator::{Simulator, Template};
use crate::schedule::{self};

/// Why a pod needs a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Displacement {
    Pending,
    Drained,
    /// By a `NoExecute` taint, which asks no PodDisruptionBudget.
    Tainted,
    /// It may stay, but its successor cannot come back to the same place.
    Restarted,
}

#[derive(Clone)]
pub struct Displaced {
    pub why: Displacement,
    /// On its new node, if it found one.
    pub pod: Object,
    pub is_stranded: bool,
}

/// What a forecast has made of some pods, in terms that outlast it.
#[derive(Default)]
pub(super) struct Rescheduled {
    fates: Vec<Fate>,
    moves: Vec<Move>,
    pub preempted: BTreeMap<Key, u64>,
    pub budgets: BTreeMap<Key, BudgetInDrain>,
}

enum Fate {
    Bound(Text),
    Pending,
    /// A budget keeps it where it is.
    Stays,
    /// A quota refuses its successor.
    Gone,
}

impl Simulation<'_> {
    /// The pods that need another node, once the nodes have been changed. Those that nothing makes
    /// again go with a removed node.
    pub(super) fn displace_pods(&mut self) {
        let observed = self.observed;
        for (key, object) in &observed.whole {
            let Body::Pod(pod) = &object.body else { continue };
            let is_replaced = !(pod.is_mirror()
                || pod.metadata.is_daemon()
                || pod.metadata.is_being_deleted()
                || pod.status.is_finished());
            match self.displacement(pod) {
                Some(why) if is_replaced => {
                    self.displaced.insert(
                        key.clone(),
                        Displaced { why, pod: object.clone(), is_stranded: false },
                    );
                    if why == Displacement::Pending {
                        self.settle(key, &Fate::Pending);
                    }
                }
                Some(Displacement::Drained) => self.remove_pod_for_good(key),
                _ => {}
            }
        }
    }

    fn displacement(&self, pod: &Pod) -> Option<Displacement> {
        let (name, before) = (&pod.spec.node_name, &self.observed.cluster);
        if name.is_empty() {
            let cx = self.context();
            let is_waiting = schedule::is_scheduled(&cx, &PodInfo::new(cx.config, pod.clone()));
            return is_waiting.then_some(Displacement::Pending);
        } else if self.removed.contains(name) {
            return Some(Displacement::Drained);
        }
        let (old, new) = (before.nodes(), self.view.nodes());
        let (was, is) = (old.find(name)?, new.find(name)?);
        let evicts = |taint: &Taint| {
            let mut lasting =
                pod.spec.tolerations.iter().filter(|it| it.toleration_seconds.is_none());
            taint.effect == Effect::NoExecute
                && !old.taints_of(was).contains(taint)
                && !lasting.any(|toleration| toleration.tolerates(taint))
        };
        if new.taints_of(is).iter().any(evicts) {
            return Some(Displacement::Tainted);
        }
        let is_unchanged =
            old.taints_of(was) == new.taints_of(is) && old.labels(was).eq(new.labels(is));
        if is_unchanged || audit::owner(pod).is_none() {
            return None;
        }
        let apart = pod.spec.required_anti_affinity().iter().map(|term| &term.topology_key);
        let changes_domain = pod
            .spec
            .needed_keys()
            .chain(apart)
            .any(|key| old.label(was, key) != new.label(is, key));
        let is_barred =
            || !self.suited(&self.view, pod).contains(is) && self.suited(before, pod).contains(was);
        (changes_domain || is_barred()).then_some(Displacement::Restarted)
    }

    /// Takes each displaced pod that has a controller in `plan` off its node, and schedules it.
    pub(super) fn reschedule(
        &mut self,
        plan: impl Fn(Displacement, &Pod) -> Option<Controller>,
    ) -> Rescheduled {
        let planned = self.displaced.iter().filter_map(|(key, it)| match &it.pod.body {
            Body::Pod(pod) if self.view.holds(key) => {
                Some((key.clone(), &**pod, plan(it.why, pod)?))
            }
            _ => None,
        });
        let planned: Vec<_> = planned.collect();
        let result = self.forecast(&planned).unwrap_or_default();
        let keys: Vec<Key> = planned.into_iter().map(|(key, ..)| key).collect();
        self.view.apply_moves(&result.moves);
        keys.iter().zip(&result.fates).for_each(|(key, fate)| self.settle(key, fate));
        result
    }

    fn forecast(&self, pods: &[(Key, &Pod, Controller)]) -> Budgeted<Rescheduled> {
        let cx = &self.context().with_steps(usize::MAX);
        let (mut simulator, mut workloads) = (Simulator::new(cx), Vec::new());
        let mut templates = HashMap::new();
        for (key, pod, controller) in pods {
            let Some((group, node, state)) = self.view.pods().locate(&key.namespace, &key.name)
            else {
                continue;
            };
            let shape = &self.view.pods().group(group).shape;
            // A group's pods are alike but for the rules that the index does not keep.
            let spec = &pod.spec;
            let rules = (&spec.node_selector, &spec.affinity, &spec.topology_spread_constraints);
            let template = match templates.entry((group, rules)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => {
                    let mut pod = Pod { status: PodStatus::default(), ..Pod::clone(pod) };
                    pod.spec.node_name = Text::default();
                    pod.spec.apply_api_defaults();
                    let pod = cx.keep(PodInfo::new(cx.config, pod));
                    let template =
                        Template::new(cx, pod, &Eligible::of(cx, pod)?, shape.owner.clone())?;
                    *new.insert(simulator.add_template(template.shaped_like(shape)))
                }
            };
            workloads.push(match node.map(|node| BoundPod { shape: shape.clone(), node, state }) {
                Some(pod) => Workload::of_displaced_pod(controller.clone(), template, pod),
                None => Workload::of_pending_pods(&simulator, template, 1),
            });
        }

        let run = Forecast::of(&mut simulator, &workloads, workloads.len() as u64)?.run;
        let claims = run.moves.iter().filter(|it| matches!(it, Move::Claim(_))).cloned();
        let mut result = Rescheduled {
            moves: run.end.moves_of_victims().chain(claims).collect(),
            preempted: self.view.count_by_workload(run.end.victims.iter().map(|it| &it.pod)),
            ..Rescheduled::default()
        };
        for (workload, stall) in run.end.workloads.iter().zip(&run.stalls) {
            let node = workload.pods.current.values().find_map(|pod| pod.node);
            result.fates.push(match stall {
                Some(Stall::Quota(_)) => Fate::Gone,
                Some(Stall::Budgets(_)) => Fate::Stays,
                _ => node.map_or(Fate::Pending, |node| {
                    Fate::Bound(self.view.nodes().name(node).clone())
                }),
            });
            let Some(Stall::Budgets(all)) = stall else { continue };
            for (namespace, budget) in all {
                let (name, status) =
                    (&budget.metadata.name, BudgetStatus::of(cx, namespace, budget)?);
                let new =
                    || BudgetInDrain { budget: (*budget).clone(), status, blocked: 0, rival: None };
                let key = Key::new(Kind::PodDisruptionBudget, namespace, name);
                let drain = result.budgets.entry(key).or_insert_with(new);
                let rival =
                    all.iter().map(|(_, other)| &other.metadata.name).find(|it| *it != name);
                drain.blocked += 1;
                drain.rival = drain.rival.take().or(rival.cloned());
            }
        }
        Ok(result)
    }

    fn settle(&mut self, key: &Key, fate: &Fate) {
        let Some(Displaced { pod: object, is_stranded, .. }) = self.displaced.get_mut(key) else {
            return;
        };
        let Body::Pod(pod) = &mut object.body else { return };
        *is_stranded = matches!(fate, Fate::Pending | Fate::Gone);
        (pod.spec.node_name, pod.status) = match fate {
            Fate::Stays => return,
            Fate::Bound(node) => (node.clone(), PodStatus::default()),
            Fate::Pending | Fate::Gone => (Text::default(), unschedulable()),
        };
        let (object, pod) = (Object { kind: Kind::Pod, body: Body::Pod(pod.clone()) }, pod.clone());
        self.view.apply(object.into());
        if matches!(fate, Fate::Gone) {
            self.remove_pod(key, &pod);
            self.gone.insert(key.clone());
        }
    }

    pub(super) fn judge_budget(&self, key: Key, budget: BudgetInDrain) -> Outcome {
        let decision = self.engine().decide(&request(&key, Change::Drain(budget.into())));
        Outcome::new(key, false, decision)
    }

    pub(super) fn remove_pod_for_good(&mut self, key: &Key) {
        self.view.delete(key);
        self.gone.insert(key.clone());
    }
}

fn unschedulable() -> PodStatus {
    let refusal =
        Condition { name: "PodScheduled".into(), status: "False".into(), ..Condition::default() };
    PodStatus { conditions: [refusal].into_iter().collect(), ..PodStatus::default() }
}
