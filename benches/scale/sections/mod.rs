//! One module for each thing measured.

pub mod check;
pub mod cpu;
pub mod create;
pub mod denial;
pub mod live;
pub mod maintenance;
pub mod memory;
pub mod real;
pub mod shapes;
pub mod soak;

use crate::cluster::Cluster;
use crate::support::Podfit;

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
