//! Runs many workloads at once under the real scheduler and controllers. The test plays the kubelet,
//! the provisioner and the garbage collector.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::lab::Lab;
use super::scheduler::{Binding, refusal};
use crate::differential::generate::items;
use crate::differential::generate::storage::{DRIVER, INSTANT, volume_for, zone_of};
use crate::support::objects::{ZONE, merged};
use crate::support::{FakeKubelet, Options, PATIENCE, Watch, object_path};

const PODS: &str = "/api/v1/namespaces/shop/pods";
const CLAIMS: &str = "/api/v1/namespaces/shop/persistentvolumeclaims";
const VOLUMES: &str = "/api/v1/persistentvolumes";
/// In an order in which nothing that is deleted is made again.
const COLLECTIONS: [&str; 11] = [
    "/apis/apps/v1/namespaces/shop/deployments",
    "/apis/apps/v1/namespaces/shop/statefulsets",
    "/apis/apps/v1/namespaces/shop/daemonsets",
    "/apis/storage.k8s.io/v1/storageclasses",
    "/apis/apps/v1/namespaces/shop/replicasets",
    "/apis/apps/v1/namespaces/shop/controllerrevisions",
    "/apis/storage.k8s.io/v1/csinodes",
    PODS,
    "/api/v1/nodes",
    VOLUMES,
    CLAIMS,
];

pub struct StorageLab {
    _kubelet: FakeKubelet,
    claims: Watch,
    pub lab: Lab<Binding>,
}

impl StorageLab {
    pub fn start() -> Self {
        let options = Options {
            controllers: &[
                "deployment",
                "replicaset",
                "statefulset",
                "daemonset",
                "persistentvolume-binder",
                "ephemeral-volume",
            ],
            // Its finalizers would keep a round's claims and volumes.
            disabled_plugins: &["StorageObjectInUseProtection"],
            // Events would be a third of the writes.
            api_server_flags: vec!["--runtime-config=/v1/events=false".into()],
            controller_flags: vec!["--pvclaimbinder-sync-period=1s".into()],
            scheduler_settings: json!({"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1,
                "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}]}),
            ..Options::default()
        };
        let lab = Lab::start(options, |api| Binding { pods: Watch::start(api, PODS) });
        Self { _kubelet: FakeKubelet::start(&lab.api), claims: Watch::start(&lab.api, CLAIMS), lab }
    }

    pub fn clear(&self) {
        COLLECTIONS.iter().for_each(|path| self.lab.api.delete_all(path));
    }

    /// The cluster, once every pod runs or was refused and nothing has changed for `stillness`.
    pub fn rest(&self, stillness: Duration) -> Vec<Value> {
        let start = Instant::now();
        loop {
            let mut last = Instant::now();
            while last.elapsed() < stillness {
                let claim = self.claims.next(Duration::from_millis(20));
                let pods = std::iter::from_fn(|| self.lab.scheduler.pods.next(Duration::ZERO));
                let pods: Vec<_> = pods.collect();
                pods.iter().filter(|it| it.deleted).for_each(|it| self.collect_garbage(&it.object));
                if !pods.is_empty() || claim.is_some() {
                    last = Instant::now();
                }
                claim.iter().filter(|it| !it.deleted).for_each(|it| self.provision(&it.object));
                assert!(start.elapsed() < 4 * PATIENCE, "the cluster does not come to rest");
            }
            let objects: Vec<_> =
                COLLECTIONS.iter().flat_map(|path| self.lab.api.list(path)).collect();
            let overlooked = overlooked_claims(&objects);
            if overlooked.is_empty() && objects.iter().all(is_idle) {
                return objects;
            }
            // Any change to its claim gets the pod another try.
            for claim in overlooked {
                let touch = json!({"touched": claim["metadata"]["resourceVersion"]});
                let touch = json!({"metadata": {"annotations": touch}});
                self.lab.api.patch(&object_path(claim), &touch).ok();
            }
        }
    }

    /// The next pod of that name needs the claim of its ephemeral volume gone.
    fn collect_garbage(&self, pod: &Value) {
        let is_replica = pod["metadata"]["ownerReferences"][0]["kind"] == "StatefulSet";
        for volume in items(&pod["spec"]["volumes"])
            .iter()
            .filter(|it| is_replica && it["ephemeral"].is_object())
        {
            let claim = claim_name(pod, volume).expect("a claim");
            self.lab.api.delete_now(&format!("{CLAIMS}/{claim}"));
        }
    }

    /// A second event for one claim finds the volume's name taken.
    fn provision(&self, claim: &Value) {
        let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
        let node = metadata["annotations"]["volume.kubernetes.io/selected-node"].as_str();
        let is_asked =
            metadata["annotations"]["volume.kubernetes.io/storage-provisioner"] == DRIVER;
        if is_asked
            && spec["volumeName"].is_null()
            && (node.is_some() || spec["storageClassName"] == INSTANT)
        {
            let name =
                ["name", "uid"].map(|field| metadata[field].as_str().expect("text")).join("-");
            // A volume for many nodes is on a file server, and the others are zonal disks.
            let node = node.filter(|_| spec["accessModes"][0] != "ReadWriteMany");
            let volume = volume_for(&name, spec, node.map(|node| (ZONE, zone_of(node))));
            let owner =
                json!({"namespace": "shop", "name": metadata["name"], "uid": metadata["uid"]});
            self.lab.api.create(&merged(volume, json!({"spec": {"claimRef": owner}})));
        }
    }
}

/// The claims of pods that are still refused for an unbound claim, though all of theirs are bound.
/// The scheduler now and then misses a binding, and by itself tries again only after minutes.
fn overlooked_claims(objects: &[Value]) -> Vec<&Value> {
    let bound = |pod: &Value, volume: &Value| {
        let name = claim_name(pod, volume)?;
        Some(objects.iter().find(|it| {
            it["kind"] == "PersistentVolumeClaim"
                && it["metadata"]["name"] == name
                && it["status"]["phase"] == "Bound"
        }))
    };
    objects
        .iter()
        .filter(|it| refusal(it).is_some_and(|why| why.contains("unbound immediate")))
        .filter_map(|pod| {
            let volumes = items(&pod["spec"]["volumes"]).iter();
            volumes.filter_map(|volume| bound(pod, volume)).collect::<Option<Vec<_>>>()
        })
        .flatten()
        .collect()
}

fn claim_name(pod: &Value, volume: &Value) -> Option<String> {
    if volume["ephemeral"].is_object() {
        return Some(format!("{}-{}", pod["metadata"]["name"].as_str()?, volume["name"].as_str()?));
    }
    volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned)
}

fn is_idle(object: &Value) -> bool {
    let (metadata, status) = (&object["metadata"], &object["status"]);
    match object["kind"].as_str() {
        Some("Pod") => {
            metadata["deletionTimestamp"].is_null()
                && (status["phase"] == "Running" || refusal(object).is_some())
        }
        Some("PersistentVolume") => status["phase"] != "Pending",
        Some("Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet") => {
            status["observedGeneration"] == metadata["generation"]
        }
        _ => true,
    }
}

/// Whether all its pods are bound, and have the template that they should.
pub fn is_complete(workload: &Value) -> bool {
    let (spec, status) = (&workload["spec"], &workload["status"]);
    let count = |number: &Value| number.as_u64().unwrap_or(0);
    let [all, ready, updated] = match workload["kind"].as_str() {
        Some("Pod") => return spec["nodeName"].is_string(),
        Some("DaemonSet") => ["desiredNumberScheduled", "numberReady", "updatedNumberScheduled"],
        _ => ["replicas", "readyReplicas", "updatedReplicas"],
    }
    .map(|field| count(&status[field]));
    let wanted = spec["replicas"].as_u64().unwrap_or(all);
    all == wanted
        && ready == wanted
        && updated + count(&spec["updateStrategy"]["rollingUpdate"]["partition"]) >= wanted
}
