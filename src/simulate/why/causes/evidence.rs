//! What a family of causes is given.

use std::collections::BTreeMap;

use super::prelude::*;
use crate::kinds::Body;
use crate::model::event::Event;
use crate::simulate::why::{Case, Events};
use crate::simulate::{Observed, Simulation};

/// A kubelet forgets a crash once the container has run for this long.
const BACKOFF_RESET_SECONDS: i64 = 600;

pub struct Evidence<'a> {
    pub cx: &'a Context<'a>,
    /// With the findings of the checks.
    pub case: &'a Case,
    /// `None` for a pod.
    pub workload: Option<&'a Workload>,
    /// One pod without a node, and the one with a node that has most to tell.
    pub pending: Option<&'a Pod>,
    pub bound: Option<&'a Pod>,
    /// All that are in trouble.
    pub pods: Vec<&'a Pod>,
    pub events: &'a Events,
    observed: &'a Observed,
}

impl<'a> Evidence<'a> {
    pub fn new(
        simulation: &Simulation<'a>,
        cx: &'a Context<'a>,
        events: &'a Events,
        case: &'a Case,
    ) -> Self {
        let (observed, pods) = (simulation.observed, Vec::new());
        let mut this =
            Self { cx, case, workload: None, pending: None, bound: None, pods, events, observed };
        this.workload = this.workload_of(&case.key);
        this.pods = case.troubled.iter().filter_map(|key| this.pod_of(key)).collect();
        let (pending, bound): (Vec<&Pod>, Vec<_>) =
            this.pods.iter().partition(|pod| pod.spec.node_name.is_empty());
        this.pending = pending.into_iter().max_by_key(|pod| pod.metadata.created());
        this.bound = bound.into_iter().max_by_key(|Pod { metadata, status, .. }| {
            let has_failed = status
                .all_containers()
                .any(|it| it.restart_count > 0 || it.state.terminated.is_some() || it.is_held_up());
            (has_failed, !status.is_finished(), metadata.created())
        });
        this
    }

    /// Only a pod that is in trouble, or of no workload, is at hand.
    pub fn pod_of(&self, key: &Key) -> Option<&'a Pod> {
        self.observed.whole.pod(key)
    }

    pub fn workload_of(&self, key: &Key) -> Option<&'a Workload> {
        if let Body::Workload(it) = &self.observed.whole.get(key)?.body { Some(it) } else { None }
    }

    /// The newest first, without those of an earlier pod of its name.
    pub fn events_of(
        &self,
        Pod { metadata, .. }: &Pod,
    ) -> impl Iterator<Item = &'a Event> + use<'a> {
        let events = self.events.of(&Key::new(Kind::Pod, &metadata.namespace, &metadata.name));
        let created = metadata.created();
        events.iter().filter(move |it| it.time().is_none() || it.time() >= created)
    }

    /// The containers of the pod with a node, each with its status.
    pub fn containers(
        &self,
    ) -> impl Iterator<Item = (&'a Container, &'a ContainerStatus)> + use<'a> {
        self.bound.into_iter().flat_map(|Pod { spec, status, .. }| {
            status.all_containers().filter_map(|status| {
                Some((spec.all_containers().find(|it| it.name == status.name)?, status))
            })
        })
    }

    /// The first container that has ended badly and has not recovered.
    pub fn failed_container(&self) -> Option<(&'a Container, &'a ContainerStatus, &'a Terminated)> {
        self.containers().filter(|(_, status)| !status.ready).find_map(|(container, status)| {
            let end = status.state.terminated.as_ref().or(status.last_state.terminated.as_ref())?;
            let is_looping = status.state.waiting.reason == "CrashLoopBackOff";
            let ended = end.finished_at.parse().ok().map(jiff::Timestamp::as_second);
            let has_recovered = status.is_running()
                && ended.is_some_and(|it| self.cx.now - it > BACKOFF_RESET_SECONDS);
            (!has_recovered && (end.exit_code != 0 || end.reason == "OOMKilled" || is_looping))
                .then_some((container, status, end))
        })
    }

    /// The command that prints the log of a container's last run.
    pub fn log_command(&self, status: &ContainerStatus) -> String {
        let (name, namespace) =
            self.bound.map_or(("", ""), |it| (&it.metadata.name, &it.metadata.namespace));
        let is_earlier =
            status.state.terminated.is_none() && status.last_state.terminated.is_some();
        let previous = if is_earlier { " --previous" } else { "" };
        format!("kubectl logs {name} -n {namespace} -c {}{previous}", status.name)
    }

    /// The pods on a node that are at hand, which all those in trouble are.
    pub fn pods_on(&self, node: &str) -> BTreeMap<&'a Key, &'a Pod> {
        self.observed.whole.pods_on(node)
    }
}
