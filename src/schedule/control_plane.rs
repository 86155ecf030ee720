//! The controllers and the scheduler's queue, run together until all are at rest.

use std::cmp::Reverse;
use std::sync::Arc;

use super::Budgeted;
use super::controllers::{Action, Controller, Replica, Replicas, eviction};
use super::simulator::{Index, PodId, Scheduled, Simulator, Template, TemplateId};
use crate::cluster::BoundPod;

/// A controller with its pods.
#[derive(Clone)]
pub struct Workload {
    pub controller: Controller,
    pub template: TemplateId,
    pub pods: Replicas,
}

impl Workload {
    /// Pods that exist, and have no node.
    pub fn of_pending_pods(simulator: &Simulator, template: TemplateId, count: u64) -> Self {
        let (shape, mut pods) =
            (simulator.shape(PodId { template, index: 0 }), Replicas::default());
        (0..count).for_each(|index| pods.insert(index, Replica::pending(Arc::clone(&shape))));
        Self { controller: Controller::ReplicaSet(count), template, pods }
    }

    /// A running pod that is taken away, and made again.
    pub fn of_displaced_pod(controller: Controller, template: TemplateId, pod: BoundPod) -> Self {
        let pods = Replicas { outdated: [(0, pod.into())].into(), ..Replicas::default() };
        Self { controller, template, pods }
    }
}

/// A pod that the scheduler has preempted.
#[derive(Clone)]
pub struct Victim {
    pub pod: BoundPod,
    /// The place among the workloads of the one that makes it again.
    pub successor: Option<usize>,
    /// That of the one whose pod has preempted it.
    pub preemptor: usize,
}

pub struct ControlPlane {
    /// Those that it was given, and then those of the victims.
    pub workloads: Vec<Workload>,
    pub victims: Vec<Victim>,
    /// Whether the scheduler is quicker than the controllers' next step. The two race.
    schedules_eagerly: bool,
}

impl ControlPlane {
    pub fn run(simulator: &mut Simulator, workloads: Vec<Workload>) -> Budgeted<Self> {
        let schedules_eagerly = simulator.rng.bool();
        let mut this = Self { workloads, victims: Vec::new(), schedules_eagerly };
        while this.sync_controllers(simulator)?
            || this.schedule_queue(simulator)?
            || this.make_some_ready(&mut simulator.rng)
        {}
        Ok(this)
    }

    /// The pod that has taken a victim's place, if it has found a node.
    pub fn successor_of(&self, victim: &Victim) -> Option<BoundPod> {
        self.workloads[victim.successor?].pods.current.values().find_map(Replica::bound)
    }

    /// Each step returns whether anything has happened.
    fn sync_controllers(&mut self, simulator: &mut Simulator) -> Budgeted<bool> {
        let mut has_acted = false;
        let mut order: Vec<usize> = (0..self.workloads.len()).collect();
        simulator.rng.shuffle(&mut order);
        for at in order {
            let workload = &mut self.workloads[at];
            let actions = workload.controller.sync(&workload.pods, &mut simulator.rng);
            let is_deleting = actions.iter().any(|it| !matches!(it, Action::Create(_)));
            let ranked = if is_deleting { workload.pods.outdated.len() / 2 } else { 0 };
            simulator.cx.spend(4 + 40 * actions.len() + ranked)?;
            let mut has_changed = false;
            for action in actions {
                has_changed |= workload.act(simulator, action)?;
            }
            if has_changed && self.schedules_eagerly {
                self.schedule_pods_of(simulator, at)?;
            }
            has_acted |= has_changed;
        }
        Ok(has_acted)
    }

    fn schedule_queue(&mut self, simulator: &mut Simulator) -> Budgeted<bool> {
        let priority = |(at, workload): (usize, &Workload)| {
            let pod = workload.pods.current.get(workload.pods.unscheduled.first()?)?;
            Some((Reverse(pod.shape.priority(simulator.cx.cluster)), at))
        };
        let mut queue: Vec<_> = self.workloads.iter().enumerate().filter_map(priority).collect();
        simulator.rng.shuffle(&mut queue);
        queue.sort_by_key(|(priority, _)| *priority);
        queue
            .into_iter()
            .try_fold(false, |any, (_, at)| Ok(self.schedule_pods_of(simulator, at)? | any))
    }

    fn schedule_pods_of(&mut self, simulator: &mut Simulator, at: usize) -> Budgeted<bool> {
        let Workload { template, ref pods, .. } = self.workloads[at];
        let (mut queue, mut has_bound) = (Vec::from_iter(pods.unscheduled.iter().copied()), false);
        simulator.cx.spend(queue.len())?;
        if simulator.pods_differ(template) {
            queue.sort_by_cached_key(|index| simulator.rank(PodId { template, index: *index }));
        }
        for index in queue {
            let pods = &mut self.workloads[at].pods;
            let pod = pods.is_created(simulator, index)?.then_some(PodId { template, index });
            match pod.map_or(Ok(None), |pod| simulator.schedule(pod))? {
                Some(Scheduled { pod, victims }) => {
                    pods.current.insert(index, pod.into());
                    pods.unscheduled.remove(&index);
                    pods.starting.insert(index);
                    victims
                        .into_iter()
                        .try_for_each(|pod| self.replace_victim(simulator, pod, at))?;
                    has_bound = true;
                }
                None if simulator.pods_differ(template) => {}
                None => break,
            }
        }
        Ok(has_bound)
    }

    /// Pods take their time to start, and not all the same.
    fn make_some_ready(&mut self, rng: &mut fastrand::Rng) -> bool {
        let mut has_started = false;
        for Workload { pods, .. } in &mut self.workloads {
            has_started |= pods.starting.pop_first().is_some();
            let others = if pods.outdated.is_empty() { 0.0 } else { rng.f32() };
            pods.starting.retain(|_| rng.f32() < others);
        }
        has_started
    }

    fn replace_victim(
        &mut self,
        simulator: &mut Simulator,
        pod: BoundPod,
        preemptor: usize,
    ) -> Budgeted<()> {
        simulator.refund(Arc::clone(&pod.shape));
        simulator.cx.spend(self.workloads.len())?;
        if pod.state.terminating || self.workloads.iter_mut().any(|it| it.pods.lose(&pod)) {
            return Ok(());
        }
        let successor = successor(simulator, &pod)?.map(|workload| {
            self.workloads.push(workload);
            self.workloads.len() - 1
        });
        self.victims.push(Victim { pod, successor, preemptor });
        Ok(())
    }
}

impl Workload {
    /// Whether it was allowed.
    fn act(&mut self, simulator: &mut Simulator, action: Action) -> Budgeted<bool> {
        let pods = &mut self.pods;
        let deleted = match action {
            Action::Create(index) => {
                let shape = simulator.shape(PodId { template: self.template, index });
                pods.insert(index, Replica::pending(shape));
                pods.uncreated.insert(index);
                return Ok(true);
            }
            Action::Delete(index) => {
                pods.unscheduled.remove(&index);
                pods.starting.remove(&index);
                pods.current.remove(&index).filter(|_| !pods.uncreated.remove(&index))
            }
            Action::DeleteOutdated(index) => pods.outdated.remove(&index),
            Action::EvictOutdated(index) => {
                if let Some(pod) = pods.outdated.get(&index).and_then(Replica::bound)
                    && !eviction::is_allowed(simulator.cx, simulator.snapshot(), &pod)?
                {
                    return Ok(false);
                }
                pods.outdated.remove(&index)
            }
        };
        if let Some(pod) = deleted {
            pod.bound().into_iter().for_each(|pod| simulator.remove(pod));
            simulator.refund(pod.shape);
        }
        Ok(true)
    }
}

impl Replicas {
    /// Whether the pod exists, or the quotas let it be created now.
    fn is_created(&mut self, simulator: &mut Simulator, index: u64) -> Budgeted<bool> {
        let Some(pod) = self.current.get(&index).filter(|_| self.uncreated.contains(&index)) else {
            return Ok(true);
        };
        Ok(simulator.admit(&pod.shape)?.is_ok() && self.uncreated.remove(&index))
    }

    /// Whether `victim` was one of these. If it is still wanted, it is asked for again.
    fn lose(&mut self, victim: &BoundPod) -> bool {
        let is_it =
            |pod: &Replica| pod.node == Some(victim.node) && pod.bound().as_ref() == Some(victim);
        if let Some((&index, pod)) = self.current.iter_mut().find(|(_, pod)| is_it(pod)) {
            pod.node = None;
            self.starting.remove(&index);
            self.unscheduled.insert(index);
            return self.uncreated.insert(index);
        }
        self.outdated.extract_if(.., |_, pod| is_it(pod)).next().is_some()
    }
}

/// The workload that makes a pod again. `None` if its controller is unknown, or it has none.
fn successor(simulator: &mut Simulator, victim: &BoundPod) -> Budgeted<Option<Workload>> {
    let (cx, shape) = (simulator.cx, &victim.shape);
    let Some(owner) = shape.owner.as_ref().filter(|owner| owner.kind.is_workload()) else {
        return Ok(None);
    };
    let template = match simulator.template_of(shape) {
        Some(known) => known,
        None => {
            cx.spend(2_000)?;
            let workload = cx.cluster.workload(owner.kind, &shape.namespace, &owner.name);
            let rules = workload.map(|workload| workload.spec.template.spec).unwrap_or_default();
            let index = if shape.traits.is_daemon { Index::Node } else { Index::Nothing };
            simulator.add_template(Template::of_shape(cx, shape, rules)?.indexed_by(index))
        }
    };
    let mut workload =
        Workload { controller: Controller::ReplicaSet(1), template, pods: Replicas::default() };
    workload.act(simulator, Action::Create(victim.node.into()))?;
    Ok(Some(workload))
}
