//! What `kubectl apply` and the API server make of a manifest, given the object that is there now.

use super::{Simulation, key_of};
use crate::checks::prelude::*;
use crate::engine::Change;
use crate::kinds::node::Node;
use crate::kinds::object::Object;
use crate::kinds::resource_quota::QuotaStatus;
use crate::kinds::workload::Strategy;
use crate::kinds::{Body, Stored};

impl Simulation<'_> {
    /// A manifest with what the API server adds, and what `apply` keeps of the object there now.
    pub(super) fn as_stored(&self, manifest: &Object) -> Object {
        let mut object = manifest.clone();
        let old = self.whole(&key_of(manifest));
        if let Some(old) = old.filter(|old| old.kind != Kind::Node) {
            keep_metadata(object.metadata_mut(), old.metadata());
        }
        match (&mut object.body, old.map(|old| &old.body)) {
            (Body::Workload(new), Some(Body::Workload(old))) => keep_controls(new, old),
            (Body::Node(new), Some(Body::Node(old))) => keep_node(new, old),
            (Body::ResourceQuota(new), Some(Body::ResourceQuota(old))) => keep_usage(new, old),
            (Body::ResourceQuota(new), _) => new.status = QuotaStatus::default(),
            (Body::PersistentVolumeClaim(new), Some(Body::PersistentVolumeClaim(old))) => {
                keep_binding(new, old)
            }
            (Body::PersistentVolumeClaim(new), _) if new.class().is_none() => {
                new.spec.storage_class_name = self.view.default_storage_class().cloned();
            }
            _ => {}
        }
        object
    }
}

pub(super) fn change(kind: Kind, new: Body, old: Option<Body>) -> Option<Change> {
    Some(match (new, old) {
        (Body::Pod(new), Some(Body::Pod(old))) if can_become(&old, &new) => {
            Change::Resize { new: resized(&old, *new), old }
        }
        (Body::Pod(new), _) => Change::PodManifest(new),
        (Body::Workload(new), Some(Body::Workload(mut old))) => {
            // Helm deletes a hook's Job and makes it anew, so none of its problems is an old one.
            if kind == Kind::Job && !new.metadata.annotations().helm_hook.is_empty() {
                old.spec.parallelism = Some(0);
            }
            Change::Workload { kind, new, old: Some(old) }
        }
        (Body::Workload(new), _) => Change::Workload { kind, new, old: None },
        (Body::PersistentVolumeClaim(new), Some(Body::PersistentVolumeClaim(old))) => {
            Change::Claim { new, old: Some(old) }
        }
        (Body::PersistentVolumeClaim(new), _) => Change::Claim { new, old: None },
        (Body::Service(new), Some(Body::Service(old))) => Change::Service { new, old: Some(old) },
        (Body::Service(new), _) => Change::Service { new, old: None },
        (new, _) => Change::Autoscaler { new: autoscaler(&new)?.into(), target: None },
    })
}

pub(super) fn autoscaler(body: &Body) -> Option<Autoscaler> {
    match body {
        Body::HorizontalPodAutoscaler(it) => it.clone().keep(),
        Body::ScaledObject(it) => it.clone().keep(),
        _ => None,
    }
}

fn keep_metadata(new: &mut ObjectMeta, old: &ObjectMeta) {
    new.labels.fill_from(&old.labels);
    if new.annotations() == ObjectMeta::default().annotations() {
        new.annotations.clone_from(&old.annotations);
    }
}

/// What a manifest leaves to an autoscaler, or to `kubectl rollout` and `patch`.
fn keep_controls(new: &mut Workload, old: &Workload) {
    new.spec.replicas = new.spec.replicas.or(old.spec.replicas);
    new.spec.paused = new.spec.paused.or(old.spec.paused);
    // Whether `apply` keeps a strategy depends on who set it, so the one that hangs less counts.
    let slack = |workload: &Workload| {
        workload
            .rolling_bounds(workload.replicas(Kind::Deployment))
            .map_or(u64::MAX, |bounds| bounds.unavailable)
    };
    if new.spec.strategy == Strategy::default() && slack(old) > slack(new) {
        new.spec.strategy = old.spec.strategy.clone();
    }
    let restarted_at = &old.spec.template.metadata.annotations().restarted_at;
    let annotations = new.spec.template.metadata.annotations.get_or_insert_default();
    if annotations.restarted_at.is_empty() {
        annotations.restarted_at = restarted_at.clone();
    }
}

/// A manifest with the host name is the whole node, as exported. Any other only adds to it.
fn keep_node(new: &mut Node, old: &Node) {
    if !new.metadata.labels.contains(HOSTNAME) {
        new.metadata.labels.fill_from(&old.metadata.labels);
        if new.spec.taints.is_empty() {
            new.spec.taints = old.spec.taints.clone();
        }
    }
    let labels = std::mem::take(&mut new.metadata.labels);
    new.metadata = ObjectMeta { labels, ..old.metadata.clone() };
    new.spec.unschedulable |= old.spec.unschedulable;
    new.status = old.status.clone();
}

/// With other scopes the quota counts other pods, and its usage has to be counted again.
fn keep_usage(new: &mut ResourceQuota, old: &ResourceQuota) {
    new.status = QuotaStatus::default();
    if new.spec.scopes == old.spec.scopes && new.spec.scope_selector == old.spec.scope_selector {
        new.status.used = old.status.used.clone();
    }
}

fn keep_binding(new: &mut PersistentVolumeClaim, old: &PersistentVolumeClaim) {
    new.spec.storage_class_name = old.spec.storage_class_name.clone();
    new.spec.volume_name = old.spec.volume_name.clone();
    new.status = old.status.clone();
}

/// A pod's containers and placement rules cannot be edited: other ones mean another pod.
fn can_become(old: &Pod, new: &Pod) -> bool {
    let [old, new] = [old, new].map(|pod| {
        let mut pod = pod.clone();
        pod.merge_label_keys();
        pod.spec
    });
    // A running pod's selector may have had more added to it. A Pending one is being mended.
    let is_mended = old.node_name.is_empty()
        && (new.tolerations.iter().any(|toleration| !old.tolerations.contains(toleration))
            || (new.runtime_class_name.is_empty() && new.node_selector != old.node_selector));
    !is_mended
        && new.affinity == old.affinity
        && new.topology_spread_constraints == old.topology_spread_constraints
        && new.node_selector.iter().all(|(key, value)| old.node_selector.get(key) == Some(value))
        && (new.node_name.is_empty() || new.node_name == old.node_name)
        && new.all_containers().all(|new| old.all_containers().any(|old| old.name == new.name))
}

/// The pod with the amounts that the manifest states. Those that were injected stay.
fn resized(old: &Pod, mut manifest: Pod) -> Box<Pod> {
    let mut pod = Box::new(old.clone());
    for container in pod.spec.all_containers_mut() {
        let written = manifest.spec.all_containers_mut().find(|new| new.name == container.name);
        if let Some(mut resources) = written.and_then(|written| written.resources.take()) {
            let stored = container.resources.take().unwrap_or_default();
            resources.requests.fill_from(&stored.requests);
            resources.limits.fill_from(&stored.limits);
            container.resources = Some(resources);
        }
    }
    pod.spec.resources = manifest.spec.resources.or(pod.spec.resources.take());
    pod
}
