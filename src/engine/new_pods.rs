//! The pods that a change will add, placed in a view so that what is judged next has to share with them.

use std::sync::Arc;

use smol_str::format_smolstr;

use super::part::Part;
use super::{Change, Engine, Request, custom};
use crate::checks::quota::Charge;
use crate::checks::workload_quota;
use crate::cluster::{Key, NodeId, Shape, View};
use crate::config::Config;
use crate::kinds::object::Object;
use crate::kinds::workload::Runs;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::label_keys::PLANNED;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::today::Today;
use crate::schedule::{Context, PodInfo, Route};

/// What adding one pod to a view costs, in steps of the work budget.
const STEPS_PER_POD: usize = 500;
/// In a large cluster the scheduler too scores only some of the nodes.
const MOST_SCORED: usize = 128;

pub struct NewPods {
    pod: PodInfo,
    /// `None` for one on each node.
    count: Option<u64>,
    /// The running pods that larger ones replace.
    replaced: Vec<Arc<Shape>>,
    charges: Vec<Charge>,
}

impl Engine<'_> {
    /// Those of each pod set of `request`.
    pub fn all_new_pods(&self, request: &Request) -> Vec<NewPods> {
        match request.change {
            Change::Workload { kind: Kind::Custom, .. } => {
                let parts =
                    custom::parts(request).into_iter().filter(|(_, starts_later)| !starts_later);
                parts.filter_map(|(part, _)| self.new_pods(&part)).collect()
            }
            _ => self.new_pods(request).into_iter().collect(),
        }
    }

    /// `None` if it adds no pod that lasts.
    pub(super) fn new_pods(&self, request: &Request) -> Option<NewPods> {
        self.in_namespace(&request.namespace, |scope, _| {
            let Part::Pod(prediction) =
                Part::predict(scope, &request.change).ok()?.into_iter().next()?
            else {
                return None;
            };
            let pod = prediction.outcomes.first()?.clone();
            let Some(update) = &prediction.update else {
                let lasts = pod.pod.metadata.annotations().helm_hook.is_empty();
                return lasts.then_some(NewPods {
                    pod,
                    count: Some(1),
                    replaced: Vec::new(),
                    charges: Vec::new(),
                });
            };
            if update.set.runs == Runs::InTurn || update.new.is_suspended() {
                return None;
            }
            // An old pod that is as large stands in for its successor.
            let shape = |id| &self.cluster.pods().group(id).shape;
            let is_enough = |id| {
                update.kept.get(id).is_some()
                    || pod.demand.fits(&shape(id).traits.demand, &Amounts::NONE)
            };
            let replaced = update
                .own
                .groups()
                .filter(|(id, _)| !is_enough(*id))
                .map(|(id, _)| Arc::clone(shape(id)))
                .collect();
            let count = match update.set.runs {
                Runs::OnEachNode if update.own.filtered(is_enough).is_empty() => None,
                Runs::OnEachNode => Some(0),
                _ => Some(update.set.count.saturating_sub(update.own.filtered(is_enough).placed())),
            };
            let totals = workload_quota::totals(scope, update, &pod, update.set.count).ok()?;
            Some(NewPods {
                charges: totals.into_iter().map(|total| total.charge).collect(),
                pod,
                count,
                replaced,
            })
        })
    }
}

impl NewPods {
    pub(super) fn charge(&self, view: &mut View) {
        for line in &self.charges {
            let quota = Key::new(Kind::ResourceQuota, self.pod.namespace(), &line.quota);
            view.set_quota_usage(&quota, &line.resource, line.used + line.asked.min(line.left()));
        }
    }

    /// Puts each pod where there is most room, as the scheduler prefers to, until one finds none
    /// or `steps` are used up. A pod that is not placed can only spare others a warning.
    pub fn place(&self, view: &mut View, config: &Config, now: i64, steps: &mut usize) {
        let namespace = self.pod.namespace();
        let is_replaced = |name: &&str| {
            view.pods()
                .find(namespace, name)
                .is_some_and(|it| self.replaced.iter().any(|old| Arc::ptr_eq(old, &it.shape)))
        };
        let names = view.names(Kind::Pod, namespace).take_while(|_| !self.replaced.is_empty());
        let gone: Vec<Key> =
            names.filter(is_replaced).map(|name| Key::new(Kind::Pod, namespace, name)).collect();
        gone.iter().for_each(|key| view.delete(key));

        for _ in 0..self.count.unwrap_or(1) {
            let cx = Context::new(view, config, now).with_steps(*steps);
            let nodes = self
                .nodes(&cx)
                .filter(|nodes| cx.spend(STEPS_PER_POD * nodes.len()).is_ok())
                .unwrap_or_default();
            *steps = cx.steps_left();
            if nodes.is_empty() {
                break;
            }
            for node in nodes {
                let mut pod = self.pod.pod.clone();
                pod.metadata.name = format_smolstr!("{PLANNED}{}", fastrand::u64(..));
                pod.metadata.labels.insert(PLANNED, Text::default());
                pod.spec.node_name = node;
                view.apply(Object { kind: Kind::Pod, body: Body::Pod(pod.into()) }.into());
            }
        }
    }

    fn nodes(&self, cx: &Context) -> Option<Vec<Text>> {
        let (pod, nodes) = (&self.pod, cx.cluster.nodes());
        let room = |node: &NodeId| pod.demand.copies(nodes.allocatable(*node), nodes.used(*node));
        let chosen: Vec<NodeId> = match Route::of(cx, pod).ok()? {
            Route::Assigned(name) => {
                nodes.find(name).filter(|node| room(node) > 0).into_iter().collect()
            }
            route => {
                let eligible = route.eligible()?;
                let today = Today::of(cx, pod, eligible, Neighbours::ALL).ok()?;
                cx.spend(2 * eligible.nodes.len().min(MOST_SCORED)).ok()?;
                let open = today.open_nodes(eligible).filter(|node| room(node) > 0);
                match self.count {
                    Some(_) => open
                        .take(MOST_SCORED)
                        .min_by_key(|node| std::cmp::Reverse(room(node)))
                        .into_iter()
                        .collect(),
                    None => open.collect(),
                }
            }
        };
        Some(chosen.into_iter().map(|node| nodes.name(node).clone()).collect())
    }
}
