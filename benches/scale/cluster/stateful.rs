//! StatefulSets, their pods, and the claims and volumes of those.

use std::sync::Arc;

use serde_json::{Value, json};

use super::app::{App, owner};
use super::managed_fields::with_managed_fields;
use super::node::{ZONES, zone_of};
use super::object::{claim_name, slot};
use super::{APPS_PER_NAMESPACE, CREATED, Cluster, Object, Template, uid_of};
use crate::support::objects::merged;

const DRIVER: &str = "disk.csi.example.com";
const DRIVER_ZONE: &str = "topology.csi.example.com/zone";
const CLASS: &str = "standard";

impl Cluster {
    /// StatefulSets of 3 to 100 pods. Each pod has a claim, bound to a volume in its node's zone.
    pub(super) fn add_stateful_sets_with_claims(&mut self, pods: usize) {
        self.add_driver();
        let mounts = json!({"volumes": [{"name": "data",
            "persistentVolumeClaim": {"claimName": claim_name(slot::OWNER, slot::ORDINAL)}}]});
        let pod_templates = [0, 1, 4, 8].map(|size| Template::of(&pod(size, mounts.clone())));
        let claim = Template::of(&claim());
        let volumes = ZONES.map(|zone| Template::of(&volume(zone)));
        let mut namespace = Arc::default();
        for serial in 0.. {
            if self.pods == pods {
                break;
            } else if serial % APPS_PER_NAMESPACE == 0 {
                namespace = self.add_tenant();
            }
            let name: Arc<str> = format!("store-{serial:04}").into();
            let replicas = App::replicas_of(serial).min(pods - self.pods);
            let set = stateful_set([0, 1, 4, 8][serial % 4], replicas);
            self.apps.push(App::new(serial, String::from(&*namespace)));
            let own = |object: Object, ordinal| object.within(&namespace).owned_by(&name, ordinal);
            self.objects.push(own(Template::of(&set).named(&*name), 0));
            for ordinal in 0..replicas {
                let claim = claim.named(claim_name(&name, ordinal));
                let volume = volumes[zone_of(self.next_node())]
                    .named(format!("pvc-{}", uid_of(&claim.name)));
                self.objects.extend([own(volume, ordinal), own(claim, ordinal)]);
                let pod = pod_templates[serial % 4].named(format!("{name}-{ordinal}"));
                self.place(own(pod, ordinal), 0);
            }
        }
    }

    fn add_driver(&mut self) {
        let storage = |kind: &str, name: &str, rest: Value| {
            merged(
                json!({"apiVersion": "storage.k8s.io/v1", "kind": kind, "metadata": {"name": name}}),
                rest,
            )
        };
        let class = json!({"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"});
        self.objects.push(Object::of(&storage("StorageClass", CLASS, class)));
        let driver = json!({"spec": {"attachRequired": true}});
        self.objects.push(Object::of(&storage("CSIDriver", DRIVER, driver)));
        let drivers = json!({"spec": {"drivers": [{"name": DRIVER, "nodeID": slot::NAME,
            "topologyKeys": [DRIVER_ZONE], "allocatable": {"count": 127}}]}});
        let csi_node = Template::of(&storage("CSINode", slot::NAME, drivers));
        self.objects.extend(self.nodes.iter().map(|node| csi_node.named(&**node)));
    }
}

fn stateful_set(size: usize, replicas: usize) -> Value {
    let (labels, spec) = (json!({"app": slot::OWNER}), sized(size).spec(0));
    with_managed_fields(json!({"apiVersion": "apps/v1", "kind": "StatefulSet",
        "metadata": {"namespace": slot::NAMESPACE, "labels": labels, "uid": slot::UID,
            "creationTimestamp": CREATED, "generation": 1},
        "spec": {"replicas": replicas, "serviceName": slot::OWNER, "selector": {"matchLabels": labels},
            "podManagementPolicy": "OrderedReady", "updateStrategy": {"type": "RollingUpdate"},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}],
            "template": {"metadata": {"labels": labels}, "spec": spec}},
        "status": {"replicas": replicas, "readyReplicas": replicas,
            "currentRevision": revision(), "updateRevision": revision()}}))
}

fn pod(size: usize, spec: Value) -> Value {
    let own = json!({"hostname": slot::NAME, "subdomain": slot::OWNER});
    let mut pod = merged(sized(size).running_pod(), json!({"spec": merged(spec, own)}));
    pod["metadata"] = json!({"namespace": slot::NAMESPACE, "generateName": format!("{}-", slot::OWNER),
        "uid": slot::UID, "creationTimestamp": CREATED,
        "labels": {"app": slot::OWNER, "controller-revision-hash": revision(),
            "statefulset.kubernetes.io/pod-name": slot::NAME, "apps.kubernetes.io/pod-index": slot::ORDINAL},
        "ownerReferences": [owner("StatefulSet", slot::OWNER, slot::OWNER_UID)]});
    with_managed_fields(pod)
}

fn sized(size: usize) -> App {
    App::new(size, String::new())
}

fn revision() -> String {
    format!("{}-6b7c9d5f48", slot::OWNER)
}

pub fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "storageClassName": CLASS, "volumeMode": "Filesystem",
        "resources": {"requests": {"storage": "100Gi"}}})
}

fn claim() -> Value {
    with_managed_fields(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": slot::NAMESPACE, "uid": slot::UID, "creationTimestamp": CREATED,
            "labels": {"app": slot::OWNER}, "finalizers": ["kubernetes.io/pvc-protection"],
            "annotations": {"pv.kubernetes.io/bind-completed": "yes",
                "pv.kubernetes.io/bound-by-controller": "yes",
                "volume.kubernetes.io/storage-provisioner": DRIVER}},
        "spec": merged(claim_spec(), json!({"volumeName": format!("pvc-{}", slot::UID)})),
        "status": {"phase": "Bound", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "100Gi"}}}))
}

fn volume(zone: &str) -> Value {
    let term =
        json!({"matchExpressions": [{"key": DRIVER_ZONE, "operator": "In", "values": [zone]}]});
    with_managed_fields(json!({"apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {"uid": slot::UID, "creationTimestamp": CREATED,
            "finalizers": ["kubernetes.io/pv-protection"],
            "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}},
        "spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "100Gi"},
            "storageClassName": CLASS, "volumeMode": "Filesystem", "persistentVolumeReclaimPolicy": "Delete",
            "csi": {"driver": DRIVER, "fsType": "ext4", "volumeHandle": slot::UID},
            "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "uid": slot::CLAIM_UID,
                "namespace": slot::NAMESPACE, "name": claim_name(slot::OWNER, slot::ORDINAL)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
        "status": {"phase": "Bound"}}))
}
