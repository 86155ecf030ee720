//! One forecast for some displaced pods, and its end written into the view.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::{Hold, Rehearsal, Stage, TrackedPod};
use crate::cluster::{BoundPod, Key, Move, Shape, State};
use crate::kinds::Kind;
use crate::model::Text;
use crate::schedule::control_plane::{ControlPlane, Victim, Workload};
use crate::schedule::controllers::{Controller, Replicas};
use crate::schedule::forecast::Forecast;
use crate::schedule::simulator::{Simulator, Template, TemplateId};
use crate::schedule::{Budgeted, Context};

/// A command may take this many times the effort of a review, over all its pods.
const EFFORT: u64 = 100;

/// Where a pod ends.
enum Fate {
    Bound(Text),
    Waits(Stage),
    /// Nothing makes it again.
    Gone,
}

#[derive(Default)]
struct End {
    fates: Vec<(TrackedPod, Fate)>,
    /// Each with the workload that has preempted it.
    victims: Vec<(TrackedPod, Fate, Key)>,
    moves: Vec<Move>,
    depends_on_order: bool,
}

impl Rehearsal<'_> {
    pub(super) fn play(&mut self, pods: &[TrackedPod]) {
        let End { fates, victims, moves, depends_on_order } =
            self.forecast(pods).unwrap_or_default();
        self.tally.depends_on_order |= depends_on_order;
        fates.into_iter().for_each(|(pod, fate)| self.conclude(pod, fate));
        for (pod, fate, preemptor) in victims {
            *self.tally.preempted.entry(pod.workload.clone()).or_default() += 1;
            self.tally.preemptors.insert(pod.workload.clone(), preemptor);
            self.conclude(pod, fate);
        }

        let mut created = HashMap::<*const Shape, (&Shape, i64)>::default();
        for next in &moves {
            match next {
                Move::Quota(pod, sign) => {
                    created.entry(Arc::as_ptr(pod)).or_insert((pod, 0)).1 += sign;
                }
                Move::Claim(_) | Move::Devices(..) => {
                    self.view.apply_moves(std::slice::from_ref(next))
                }
                Move::Pod(..) => {}
            }
        }
        for (pod, count) in created.into_values().filter(|(_, count)| *count != 0) {
            self.charge(pod, count);
        }
    }

    fn forecast(&self, pods: &[TrackedPod]) -> Budgeted<End> {
        let cx = &self.context();
        let (mut simulator, mut templates) = (Simulator::new(cx), HashMap::default());
        let (mut played, mut workloads) = (Vec::new(), Vec::new());
        for pod in pods {
            let template = match templates.entry((Arc::as_ptr(&pod.shape), &pod.rules)) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(simulator.add_template(self.template(cx, pod)?)),
            };
            if let Some(workload) = self.workload(&simulator, template, pod) {
                played.push(pod);
                workloads.push(workload);
            }
        }
        let effort = (self.load / EFFORT).max(pods.len() as u64);
        let Forecast { run, is_certain } = Forecast::in_brief(&mut simulator, &workloads, effort)?;

        let fates = played.iter().zip(&run.end.workloads);
        let fates = fates.map(|(&pod, it)| (pod.clone(), self.fate(it))).collect();
        let victims = self.victims(&run.end, &played);
        Ok(End { fates, victims, moves: run.moves, depends_on_order: !is_certain })
    }

    pub fn template<'c>(&self, cx: &'c Context, pod: &TrackedPod) -> Budgeted<Template<'c>> {
        let TrackedPod { shape, rules, from, .. } = pod;
        match cx.cluster.nodes().find(from).filter(|_| self.is_pinned(pod)) {
            Some(node) => {
                let pod = cx.keep(pod.info(cx.config));
                Ok(Template::for_kubelet(cx, pod, node, None)?.shaped_like(shape))
            }
            None => Template::of_shape(cx, shape, rules.spec.clone()),
        }
    }

    /// Each pod has a controller of its own. `None` if an earlier batch has preempted it.
    fn workload(
        &self,
        simulator: &Simulator,
        template: TemplateId,
        pod: &TrackedPod,
    ) -> Option<Workload> {
        let successors = u64::from(self.is_made_again(pod));
        let controller = match pod.stage {
            Stage::Evict => Controller::Eviction(successors),
            Stage::Delete => Controller::ReplicaSet(successors),
            Stage::Schedule => return Some(Workload::of_pending_pods(simulator, template, 1)),
            Stage::Create | Stage::Stuck(_) => {
                let (controller, pods) = (Controller::ReplicaSet(1), Replicas::default());
                return Some(Workload { controller, template, pods });
            }
        };
        let (_, node, state) = self.view.pods().locate(&pod.key.namespace, &pod.key.name)?;
        let bound = BoundPod { shape: Arc::clone(&pod.shape), node: node?, state };
        Some(Workload::of_displaced_pod(controller, template, bound))
    }

    pub fn is_made_again(&self, pod: &TrackedPod) -> bool {
        pod.shape.traits.has_controller || self.replaces_bare_pods
    }

    fn fate(&self, Workload { pods, .. }: &Workload) -> Fate {
        match pods.current.values().next().map(|pod| pod.node) {
            _ if !pods.outdated.is_empty() => Fate::Waits(Stage::Evict),
            None => Fate::Gone,
            Some(Some(node)) => Fate::Bound(self.view.nodes().name(node).clone()),
            Some(None) if pods.uncreated.is_empty() => Fate::Waits(Stage::Schedule),
            Some(None) => Fate::Waits(Stage::Create),
        }
    }

    fn victims(&self, end: &ControlPlane, played: &[&TrackedPod]) -> Vec<(TrackedPod, Fate, Key)> {
        let mut named: Vec<(TrackedPod, Fate, Key)> = Vec::new();
        // The successors of victims follow the given workloads, and may preempt in turn.
        let mut workloads = played.iter().map(|pod| pod.workload.clone()).collect_vec();
        for Victim { pod, successor, preemptor } in &end.victims {
            let is_it = |other: &TrackedPod| {
                other.shape == pod.shape && named.iter().all(|(known, ..)| known.key != other.key)
            };
            let victim = self.pods_on(self.view.nodes().name(pod.node)).into_iter().find(is_it);
            let unknown = || Key::new(Kind::Pod, &pod.shape.namespace, "");
            let workload = victim.as_ref().map_or_else(unknown, |it| it.workload.clone());
            workloads.extend(successor.map(|_| workload));
            let Some(victim) = victim else { continue };
            let fate = match successor.map(|at| self.fate(&end.workloads[at])) {
                Some(Fate::Waits(_)) | None if victim.rules.belongs_to_node => {
                    Fate::Waits(Stage::Stuck(Hold::Pinned))
                }
                Some(fate) => fate,
                None if victim.shape.traits.has_controller => Fate::Waits(Stage::Create),
                None => Fate::Waits(Stage::Stuck(Hold::Pinned)),
            };
            named.push((victim, fate, workloads[*preemptor].clone()));
        }
        named
    }

    fn conclude(&mut self, pod: TrackedPod, fate: Fate) {
        let had_node = i64::from(matches!(pod.stage, Stage::Evict | Stage::Delete));
        match fate {
            Fate::Waits(stage) if stage == pod.stage => self.displaced.push(pod),
            Fate::Waits(stage) => {
                self.count(&pod.workload, -had_node);
                match stage {
                    Stage::Schedule => self.store_pod(&pod, &Text::default(), State::default()),
                    _ => self.editing(&pod.key).delete(&pod.key),
                }
                self.displaced.push(pod.at(stage));
            }
            Fate::Bound(node) => {
                self.count(&pod.workload, 1 - had_node);
                self.store_pod(&pod, &node, State::default());
            }
            Fate::Gone => self.editing(&pod.key).delete(&pod.key),
        }
    }
}
