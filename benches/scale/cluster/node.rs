//! Nodes as a cloud's kubelet registers them. Every pool has nodes of three sizes in every zone.

use serde_json::{Value, json};

use super::managed_fields::with_managed_fields;
use super::{CREATED, digest, uid};
use crate::support::objects::{HOSTNAME, ZONE};

pub const POOLS: usize = 50;
pub const ZONES: [&str; 3] = ["north-1a", "north-1b", "north-1c"];
pub const POOL: &str = "example.com/pool";
/// The key of the taint that reserves a pool. Its value is the pool's name.
pub const DEDICATED: &str = "example.com/dedicated";

pub fn pool_name(pool: usize) -> String {
    format!("pool-{pool:02}")
}

pub fn is_dedicated(pool: usize) -> bool {
    pool % 5 == 2
}

/// Its place in `ZONES`.
pub fn zone_of(node: usize) -> usize {
    node / POOLS % ZONES.len()
}

pub fn node(index: usize) -> Value {
    let (pool, rank) = (index % POOLS, index / POOLS);
    let (pool_name, zone) = (pool_name(pool), ZONES[zone_of(index)]);
    let name = format!("prod-{pool_name}-{}", digest(index, 12));
    let (family, gib_per_cpu) = [("compute", 2), ("general", 4), ("memory", 8)][pool % 3];
    let cpus = [32, 48, 64][rank / ZONES.len() % 3];
    let (kib, machine) = ((cpus * gib_per_cpu) << 20, format!("{family}-{cpus}"));
    let labels = json!({
        HOSTNAME: name, ZONE: zone, POOL: pool_name,
        "kubernetes.io/os": "linux", "beta.kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64", "beta.kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": machine, "beta.kubernetes.io/instance-type": machine,
        "topology.kubernetes.io/region": "north-1",
        "failure-domain.beta.kubernetes.io/region": "north-1",
        "failure-domain.beta.kubernetes.io/zone": zone, "topology.csi.example.com/zone": zone,
        "example.com/family": family, "example.com/cpus": cpus.to_string(),
        "example.com/capacity-type": if pool % 4 == 1 { "spot" } else { "on-demand" },
        "example.com/disk": if pool.is_multiple_of(2) { "ssd" } else { "hdd" },
        "example.com/image": format!("linux-2025.{}", rank % 4),
        "example.com/rack": format!("{zone}-{}", index % 41),
        "example.com/instance-id": format!("i-{}", digest(index, 17)),
    });
    let taint = json!({"key": DEDICATED, "value": pool_name, "effect": "NoSchedule"});
    let size = |millicores: usize, kib: usize| {
        json!({"cpu": format!("{millicores}m"), "memory": format!("{kib}Ki"), "pods": "110",
            "ephemeral-storage": "191655242229", "hugepages-1Gi": "0", "hugepages-2Mi": "0"})
    };
    let condition = |kind: &str, status: &str, reason: &str| {
        json!({"type": kind, "status": status, "reason": reason,
            "lastHeartbeatTime": CREATED, "lastTransitionTime": CREATED})
    };
    let image = |i: usize| {
        json!({"sizeBytes": 50_000_000 + i,
            "names": [format!("registry.example.com/app-{i}@sha256:{}", digest(i, 64))]})
    };
    with_managed_fields(json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "uid": uid(index), "creationTimestamp": CREATED, "labels": labels,
            "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}},
        "spec": {"providerID": format!("example://{zone}/{name}"),
            "taints": Vec::from_iter(is_dedicated(pool).then_some(taint))},
        "status": {
            "capacity": size(cpus * 1000, kib),
            // Machines of one type report slightly different amounts of memory.
            "allocatable": size(cpus * 1000 - 150, kib - (3 << 20) - index % 7 * 8),
            "conditions": [
                condition("MemoryPressure", "False", "KubeletHasSufficientMemory"),
                condition("DiskPressure", "False", "KubeletHasNoDiskPressure"),
                condition("PIDPressure", "False", "KubeletHasSufficientPID"),
                condition("Ready", "True", "KubeletReady"),
            ],
            "addresses": [{"type": "Hostname", "address": name}],
            "nodeInfo": {"architecture": "amd64", "operatingSystem": "linux",
                "kubeletVersion": "v1.34.3", "kernelVersion": "6.12.40", "bootID": uid(index),
                "containerRuntimeVersion": "containerd://2.1.4", "machineID": digest(index, 32)},
            "images": Vec::from_iter((index..index + 15).map(image)),
        },
    }))
}
