//! A change to a workload, set up for the simulator: its controller, and the pods that it has.

use std::sync::Arc;

use super::prelude::*;
use crate::cluster::Move;
use crate::schedule::at_least;
use crate::schedule::control_plane::Workload;
use crate::schedule::controllers::{
    Controller, DaemonSet, Deployment, Replica, Replicas, StatefulSet,
};
use crate::schedule::daemon_nodes::DaemonNodes;
use crate::schedule::filters::CycleState;
use crate::schedule::forecast::{Forecast, Stall};
use crate::schedule::simulator::{Index, PodId, Simulator, Template};

const MANY_NODES: u64 = 32;
const SAMPLED_NODES: usize = 2;

pub struct Plan<'a> {
    simulator: Simulator<'a>,
    workload: Workload,
    pods_to_schedule: u64,
}

/// Where a plan ends.
pub struct Outcome<'a> {
    pub stall: Option<Stall<'a>>,
    /// Whether it ends so in every order of events.
    pub is_certain: bool,
    /// Pods of the new template that have a node, and how many of those had none before.
    pub scheduled: u64,
    pub newly_scheduled: u64,
    pub outdated: u64,
    /// Whether the pod that stalls has had its predecessor deleted.
    pub was_replacing: bool,
    pub victims: Vec<BoundPod>,
    /// How many of those are not made again on another node.
    pub lost_victims: usize,
    pub moves: Vec<Move>,
}

impl<'a> Plan<'a> {
    /// `None` if no node that podfit knows could take the pod.
    pub fn new(
        cx: &'a Context,
        candidate: &Candidate<'a>,
        replicas: u64,
    ) -> Budgeted<Option<Self>> {
        let &Candidate { pod, update, ref route, .. } = candidate;
        let template = match route {
            Route::Scheduled(eligible) if !eligible.is_empty() => {
                Template::new(cx, pod, eligible, candidate.owner())?.indexed_by(candidate.index())
            }
            Route::Assigned(name) if let Some(node) = cx.cluster.nodes().find(name) => {
                Template::for_kubelet(cx, pod, node, candidate.owner())?
            }
            _ => return Ok(None),
        };
        let mut simulator = Simulator::new(cx);
        let template = simulator.add_template(template);
        let Some(update) = update else {
            let mut workload = Workload::of_pending_pods(&simulator, template, replicas.min(1));
            workload.controller = Controller::ReplicaSet(replicas);
            return Ok(Some(Self { simulator, workload, pods_to_schedule: replicas }));
        };
        let daemon_nodes = route.eligible().filter(|_| candidate.is_daemon()).map(daemon_nodes);
        let pods_to_schedule = daemon_nodes.as_ref().map_or(replicas, |nodes| nodes.len() as u64);
        let controller = controller(update, replicas, daemon_nodes);
        let mut pods = existing_pods(&mut simulator, pod.namespace(), update, &controller)?;
        scale_old_revision(&mut simulator, update, &mut pods)?;
        Ok(Some(Self {
            simulator,
            workload: Workload { controller, template, pods },
            pods_to_schedule,
        }))
    }

    /// The same change of a Deployment, with another `maxUnavailable`.
    pub fn allowing_unavailable(&mut self, pods: u64) -> &mut Self {
        if let Controller::Deployment(deployment) = &mut self.workload.controller {
            deployment.max_unavailable = pods;
        }
        self
    }

    /// The same change of a Deployment, with the Recreate strategy.
    pub fn recreating(&mut self) -> &mut Self {
        if let Controller::Deployment(Deployment { replicas, .. }) = self.workload.controller {
            self.workload.controller = Controller::ReplicaSet(replicas);
        }
        self
    }

    /// Plays a large DaemonSet only on the nodes that are in doubt, and a few of those where it is
    /// sure to preempt. Returns the number of all the latter, if some were left out.
    pub fn skip_sure_nodes(&mut self) -> Budgeted<Option<usize>> {
        let Workload { controller, template, pods } = &mut self.workload;
        let (Controller::DaemonSet(set), MANY_NODES..) = (controller, self.pods_to_schedule) else {
            return Ok(None);
        };
        let cx = self.simulator.cx;
        let is_served =
            |node| pods.current.contains_key(&node) || pods.outdated.contains_key(&node);
        let cycle = self.simulator.cycle(PodId { template: *template, index: 0 })?;
        let Some(DaemonNodes { mut doubtful, preempting }) =
            DaemonNodes::of(cx, &cycle, &set.nodes, is_served)?
        else {
            return Ok(None);
        };
        let is_sampled = preempting.len() as u64 >= MANY_NODES;
        if !is_sampled && !preempting.is_empty() {
            // Whether the victims start again depends on the room that the other pods take.
            return Ok(None);
        }
        let by_name = cx.cluster.nodes().by_name().filter(|node| preempting.contains(*node));
        by_name.take(SAMPLED_NODES.min(preempting.len())).for_each(|node| doubtful.insert(node));
        set.nodes.retain(|node| doubtful.contains(*node as NodeId));
        pods.outdated.retain(|node, _| doubtful.contains(*node as NodeId));
        Ok(is_sampled.then(|| preempting.len()))
    }

    pub fn never_preempting(&mut self) -> &mut Self {
        self.simulator.forbid_preemption(self.workload.template);
        self
    }

    pub fn run(&mut self) -> Budgeted<Outcome<'a>> {
        let (workloads, before) = (std::slice::from_ref(&self.workload), &self.workload.pods);
        let Forecast { mut run, is_certain } =
            Forecast::of(&mut self.simulator, workloads, self.pods_to_schedule)?;
        let lost_victims =
            run.end.victims.iter().filter(|it| run.end.successor_of(it).is_none()).count();
        let (after, stall) = (run.end.workloads.swap_remove(0).pods, run.stalls.pop().flatten());
        let is_replacing = |index| before.outdated.contains_key(index);
        Ok(Outcome {
            is_certain,
            scheduled: after.scheduled(),
            newly_scheduled: after.scheduled().saturating_sub(before.scheduled()),
            outdated: after.outdated.len() as u64,
            was_replacing: after.unscheduled.first().is_some_and(is_replacing),
            stall,
            lost_victims,
            victims: run.end.victims.into_iter().map(|victim| victim.pod).collect(),
            moves: [self.simulator.snapshot().log(), &run.moves].concat(),
        })
    }
}

/// The controller makes a pod for each of these, whatever their size.
pub fn daemon_nodes(eligible: &Eligible) -> NodeSet {
    eligible.selected.clone() - &eligible.tainted - &eligible.briefly_tainted
}

fn controller(update: &Update, replicas: u64, daemon_nodes: Option<NodeSet>) -> Controller {
    match (daemon_nodes, update.rolling_bounds()) {
        (Some(nodes), _) => Controller::DaemonSet(DaemonSet {
            nodes: nodes.iter().map(u64::from).collect(),
            surges: update.new.surges_on_each_node(),
        }),
        (_, Some(bounds)) => Controller::Deployment(Deployment {
            replicas,
            max_surge: bounds.surge,
            max_unavailable: bounds.unavailable,
        }),
        _ if update.kind == Kind::StatefulSet => {
            let ordinals = update.new.first_ordinal()..update.new.first_ordinal() + replicas;
            Controller::StatefulSet(StatefulSet::new(ordinals, update.new.starts_in_order()))
        }
        _ => Controller::ReplicaSet(replicas),
    }
}

/// Those that the controller has no more use for, or that are terminating, leave at once.
fn existing_pods(
    simulator: &mut Simulator,
    namespace: &str,
    update: &Update,
    controller: &Controller,
) -> Budgeted<Replicas> {
    let (cx, mut replicas) = (simulator.cx, Replicas::default());
    for (number, mut pod) in (0..).zip(update.existing_pods(cx, namespace)?) {
        let index = match controller {
            Controller::StatefulSet(set) if pod.ordinal.is_some_and(|it| set.wants(it)) => {
                pod.ordinal
            }
            // OrderedReady keeps its surplus pods until all that it wants are ready.
            Controller::StatefulSet(_) => {
                pod.is_outdated = true;
                pod.ordinal.filter(|_| update.new.starts_in_order() && pod.replica.node.is_some())
            }
            Controller::DaemonSet(_) => pod.replica.node.map(u64::from),
            _ => Some(number),
        };
        match index.filter(|_| !pod.replica.state.terminating) {
            Some(index) if pod.is_outdated => drop(replicas.outdated.insert(index, pod.replica)),
            Some(index) => replicas.insert(index, pod.replica),
            None => {
                simulator.refund(Arc::clone(&pod.replica.shape));
                pod.replica.bound().into_iter().for_each(|pod| simulator.remove(pod));
            }
        }
    }
    Ok(replicas)
}

/// A Deployment that grows as it changes its template first scales its old ReplicaSet up.
fn scale_old_revision(
    simulator: &mut Simulator,
    update: &Update,
    pods: &mut Replicas,
) -> Budgeted<()> {
    let (cx, old) = (simulator.cx, update.old.filter(|_| update.scales_old_revision()));
    let (Some(old), Some((&last, model))) = (old, pods.outdated.last_key_value()) else {
        return Ok(());
    };
    let (shape, missing) =
        (Arc::clone(&model.shape), update.replicas().saturating_sub(update.own.placed()));
    let template = Template::of_shape(cx, &shape, old.template().spec.clone())?;
    let pod = PodId { template: simulator.add_template(template), index: 0 };
    simulator.forbid_preemption(pod.template);
    for index in (last + 1..).take(missing as usize) {
        cx.spend(40)?;
        if simulator.admit(&shape)?.is_err() {
            break;
        }
        let replica = simulator.schedule(pod)?.map(|scheduled| scheduled.pod.into());
        pods.outdated
            .insert(index, replica.unwrap_or_else(|| Replica::pending(Arc::clone(&shape))));
    }
    Ok(())
}

impl<'a> Candidate<'a> {
    /// A single pod stands for itself.
    pub fn owner(&self) -> Option<Owner> {
        let metadata = &self.pod.pod.metadata;
        self.update
            .map(Update::owner)
            .or_else(|| Owner::of(metadata))
            .or_else(|| Some(Owner { kind: Kind::Pod, name: metadata.shown_name().clone() }))
    }

    fn index(&self) -> Index<'a> {
        match self.update {
            Some(_) if self.is_daemon() => Index::Node,
            Some(update) if update.kind == Kind::StatefulSet => Index::Ordinal(update.new),
            _ => Index::Nothing,
        }
    }

    /// One place is enough for a Job, but each of the pods that it has left can preempt.
    pub fn pods_to_play(&self, cx: &Context) -> u64 {
        let Some(update) = self.update else { return 1 };
        let left = match update.old.filter(|_| update.kind == Kind::Job && !update.grows()) {
            Some(old) if old.is_finished() => 0,
            Some(old) => old.pods_left_at_once().min(update.set.count),
            None => update.set.count.max(1),
        };
        if self.pod.preempts_below(cx.cluster).is_some() { left } else { left.min(self.replicas()) }
    }

    /// Whether all of `replicas` pods run, or are sure to, so that no simulation is needed.
    pub fn is_sure_to_run(&self, cx: &Context, replicas: u64) -> Budgeted<bool> {
        match self.is_sure.get() {
            _ if replicas != self.replicas() => self.lower_bound_reaches(cx, replicas),
            Some(known) => Ok(*known),
            None => {
                self.lower_bound_reaches(cx, replicas).map(|it| *self.is_sure.get_or_init(|| it))
            }
        }
    }

    /// The same change with another pod, to try whether a fix works.
    pub fn with_pod(&self, cx: &'a Context, pod: PodInfo) -> Budgeted<Self> {
        let pod = cx.keep(pod);
        Ok(Self { pod, route: Route::of(cx, pod)?, is_sure: Default::default(), ..self.clone() })
    }

    fn lower_bound_reaches(&self, cx: &Context, replicas: u64) -> Budgeted<bool> {
        let (staying, leaving) = self.update.map_or(Ok((0, 0)), |it| it.staying_and_leaving(cx))?;
        let (missing, pod) = (replicas.saturating_sub(staying), self.pod);
        if self.is_daemon() && self.update.is_some() {
            return Ok(!self.needs_a_node());
        } else if missing == 0 && self.update.is_none_or(|it| it.outdated.placed() == 0) {
            return Ok(true);
        }
        let is_uneven =
            |it: &Update| it.scales_old_revision() || it.may_reuse_volumes(cx, pod.namespace());
        let Some(eligible) = self.route.eligible().filter(|_| !self.update.is_some_and(is_uneven))
        else {
            return Ok(false);
        };
        let quotas = cx.cluster.all::<ResourceQuota>(pod.namespace());
        let quotas: Vec<_> = quotas.take_while(|_| self.update.is_some()).collect();
        if self.charges(&quotas).iter().any(|charge| charge.asked.times(missing) > charge.left()) {
            return Ok(false);
        }
        let mut state = CycleState::new(cx, pod, eligible, self.owner().as_ref())?;
        if let Index::Ordinal(set) = self.index() {
            state.volumes.claims.set_replica(set, set.first_ordinal())?;
        }
        Ok(at_least::all_get_a_node(cx, &mut state, missing.max(1), leaving > 0)? == Some(true))
    }

    /// The next pod that the controller will create, in a cluster without the `absent` pods.
    pub fn next_pod(
        &self,
        cx: &'a Context,
        eligible: &Eligible,
        absent: &OwnPods,
    ) -> Budgeted<(Simulator<'a>, PodId)> {
        let mut simulator = Simulator::new(cx);
        absent
            .whole_groups(cx)
            .flat_map(|group| group.bound())
            .for_each(|pod| simulator.remove(pod));
        let template = Template::new(cx, self.pod, eligible, self.owner())?;
        let (template, index) = match (self.index(), self.update) {
            (index @ Index::Ordinal(_), Some(update)) => {
                let next = update.ordinals_to_create(cx, self.pod.namespace())?.next();
                (template.indexed_by(index), next.unwrap_or(update.ordinals().end - 1))
            }
            _ => (template, 0),
        };
        let template = simulator.add_template(template);
        Ok((simulator, PodId { template, index }))
    }
}
