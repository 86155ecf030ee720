//! One module for each thing measured.

pub mod commands;
pub mod create;
pub mod denial;
pub mod live;
pub mod reviews;
pub mod soak;

use crate::cluster::Cluster;
use crate::support::{ControlPlane, Options, Podfit};

/// A real API server and etcd, with the nodes of `cluster`.
fn api_server_with_nodes(cluster: &Cluster) -> ControlPlane {
    let plane = ControlPlane::start_with(Options::api_only());
    for mut node in cluster.of_kind("Node").map(|node| node.to_value()) {
        // The API server keeps its own record of who wrote what.
        node["metadata"]["managedFields"].take();
        plane.api.create(&node).ok();
    }
    plane
}

/// How many objects of `kind` podfit says that it holds.
fn held(podfit: &Podfit, kind: &str) -> usize {
    let (metrics, series) = (podfit.metrics(), format!("podfit_index_objects{{kind=\"{kind}\"}} "));
    let value = metrics.lines().find_map(|line| line.strip_prefix(&series)?.parse().ok());
    value.unwrap_or_else(|| panic!("the metrics lack {series}"))
}

/// A podfit that dropped objects would look small and fast.
fn assert_holds(podfit: &Podfit, cluster: &Cluster) {
    for kind in [
        "Node",
        "Namespace",
        "Deployment",
        "StatefulSet",
        "ResourceQuota",
        "LimitRange",
        "ServiceAccount",
        "HorizontalPodAutoscaler",
        "PersistentVolumeClaim",
        "PersistentVolume",
        "StorageClass",
        "CSINode",
    ] {
        assert_eq!(held(podfit, kind), cluster.of_kind(kind).count(), "objects of kind {kind}");
    }
    // It need not keep those that have finished.
    let (pods, all) = (held(podfit, "Pod"), cluster.pods);
    assert!([all, all - cluster.finished_pods].contains(&pods), "it holds {pods} of {all} pods");
}
