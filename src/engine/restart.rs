//! What `/mutate` would add to a workload's pods when they are made again.

use super::part::{self, Part, check_size};
use super::{Change, Engine, Request};
use crate::checks::prelude::*;
use crate::config::Mode;
use crate::model::footprint::Footprint;
use crate::mutate::{self, Aim, Injected, Mutation, Siblings};

pub struct Restart {
    pub before: Footprint,
    pub after: Pod,
    pub mutation: Mutation,
}

impl Engine<'_> {
    /// A pod that is `running` shows what others add to the template, such as a sidecar.
    pub fn restart(&self, request: &Request, running: Option<&Pod>) -> Option<Restart> {
        self.in_namespace(&request.namespace, |scope, mode| {
            let (mut pod, siblings) =
                as_sent(&Scope { is_mutated: false, ..*scope }, &request.change)?;
            if let Some(running) = running {
                let node_name = pod.spec.node_name;
                pod = Pod { status: Default::default(), ..running.clone() };
                pod.spec.node_name = node_name;
            }
            check_size(&pod.spec).ok().filter(|()| mode != Mode::Off)?;
            let mutation = mutate::on_create(scope, &pod, &siblings).ok()?;
            let before = Footprint::of(&pod);
            mutation.added.iter().for_each(|entry| add(&mut pod.spec, entry));
            Some(Restart { before, after: pod, mutation })
        })
    }
}

/// The pod as the API server would send it to podfit.
fn as_sent(scope: &Scope, change: &Change) -> Option<(Pod, Siblings)> {
    match change {
        Change::Pod(pod) => {
            let mut pod = Pod::clone(pod);
            pod.spec.node_name = Text::default();
            let siblings = Siblings::of(scope.cx, &scope.namespace.name, &pod);
            Some((pod, siblings))
        }
        Change::Workload { kind, new, old } => {
            let set = new.pod_sets(*kind).into_iter().next()?;
            let update = Update::of(scope, *kind, new, old.as_deref(), set).ok()?;
            let siblings = part::siblings(&update, 0);
            let Part::Pod(predicted) = Part::of_pod_set(scope, update, Aim::Most).ok()? else {
                return None;
            };
            Some((predicted.outcomes.into_iter().next()?.pod, siblings))
        }
        _ => None,
    }
}

fn add(pod: &mut PodSpec, entry: &Injected) {
    match entry {
        Injected::Toleration(toleration) => pod.tolerations.push(toleration.clone()),
        Injected::Amount { container, side, resource, amount } => {
            for container in pod.all_containers_mut().filter(|it| it.name == *container) {
                let Requirements { requests, limits } = container.resources.get_or_insert_default();
                if *side == Side::Requests { requests } else { limits }
                    .insert(resource.clone(), *amount);
            }
        }
    }
}
