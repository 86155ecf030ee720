//! Random volumes for one workload, with the claims, classes and free volumes that they need.

use fastrand::Rng;
use serde_json::{Value, json};

use super::super::objects::Objects;
use crate::differential::generate::{Dice, expression, without_nulls};
use crate::support::objects::{HOSTNAME, ZONE, merged};

pub const DRIVER: &str = "disk.example.com";
/// The class whose volumes are made at once, and can be used anywhere.
pub const INSTANT: &str = "instant";
/// The name of a ReadWriteOnce volume that all pods of a workload would share. Nothing here attaches
/// volumes, so such a workload must never have two pods.
pub const EXCLUSIVE: &str = "exclusive";

pub fn classes() -> [Value; 3] {
    let default = json!({"storageclass.kubernetes.io/is-default-class": "true"});
    let only_b = json!([{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]);
    [
        merged(class("disks", DRIVER), json!({"metadata": {"annotations": default}})),
        merged(class("only-b", DRIVER), json!({"allowedTopologies": only_b})),
        merged(class(INSTANT, DRIVER), json!({"volumeBindingMode": "Immediate"})),
    ]
}

fn class(name: &str, provisioner: &str) -> Value {
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
        "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"})
}

/// Whether it is the provisioner's turn to give the claim a volume.
pub fn is_provisioned(claim: &Value) -> bool {
    let (spec, annotations) = (&claim["spec"], &claim["metadata"]["annotations"]);
    let has_node = annotations["volume.kubernetes.io/selected-node"].is_string();
    spec["volumeName"].is_null() && (has_node || spec["storageClassName"] == INSTANT)
}

/// A CSI volume that fits the spec of a claim, on the nodes with one label or on any.
pub fn volume_for(name: &str, claim: &Value, place: Option<(&str, &str)>) -> Value {
    let term = |(key, value)| json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(key, "In", &[value])]}]}});
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
        "capacity": claim["resources"]["requests"], "accessModes": claim["accessModes"],
        "storageClassName": claim["storageClassName"], "nodeAffinity": place.map(term),
        "csi": {"driver": DRIVER, "volumeHandle": name}}})
}

pub struct Volumes<'a> {
    pub rng: &'a mut Rng,
    pub site: &'a str,
    pub workload: &'a str,
    pub cluster: &'a Objects,
    /// What must be there before the workload.
    pub needs: Vec<Value>,
}

impl Volumes<'_> {
    /// One of the `volumes` of a pod.
    pub fn pod_volume(&mut self, has_one_pod: bool) -> Value {
        match self.rng.u8(..12) {
            0..=2 => {
                let spec = self.claim_spec("ReadWriteOnce");
                json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
            }
            3 | 4 => self.inline_disk(),
            5 => self.neighbours_volume().unwrap_or_else(|| self.claimed("ReadWriteMany")),
            6..=9 if has_one_pod => {
                merged(self.claimed("ReadWriteOnce"), json!({"name": EXCLUSIVE}))
            }
            6 | 10 => self.claimed("ReadWriteOncePod"),
            _ => self.claimed("ReadWriteMany"),
        }
    }

    pub fn claim_templates(&mut self, replicas: u32) -> Vec<Value> {
        let count = self.rng.pick(&[1, 1, 1, 1, 1, 2]);
        let template = |number| {
            let mode = self.rng.pick(&["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod"]);
            let spec = self.claim_spec(mode);
            // What an earlier, larger set has left behind.
            for ordinal in 0..=replicas {
                if self.rng.percent(6) {
                    self.add_bound_claim(&format!("t{number}-{}-{ordinal}", self.workload), &spec);
                }
            }
            json!({"metadata": {"name": format!("t{number}")}, "spec": spec})
        };
        (0..count).map(template).collect()
    }

    fn inline_disk(&mut self) -> Value {
        let (id, read_only) = (self.site, self.rng.percent(50));
        self.rng.pick(&[
            json!({"name": "disk", "gcePersistentDisk": {"pdName": id, "readOnly": true}}),
            json!({"name": "disk", "awsElasticBlockStore": {"volumeID": id, "readOnly": read_only}}),
            json!({"name": "disk", "rbd": {"image": id, "monitors": ["m"], "readOnly": read_only}}),
            json!({"name": "disk", "iscsi": {"iqn": format!("iqn.2020-01.com.example:{id}"), "targetPortal": "p", "lun": 0, "readOnly": read_only}}),
        ])
    }

    /// A claim that another workload has brought.
    fn neighbours_volume(&mut self) -> Option<Value> {
        let claims = self.cluster.of("PersistentVolumeClaim");
        let claims = claims.filter(|it| it["spec"]["accessModes"][0] != "ReadWriteOnce");
        let claim = self.rng.choice(claims.collect::<Vec<_>>())?;
        Some(
            json!({"name": "shared", "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}),
        )
    }

    /// A volume whose claim is bound, unbound or missing.
    fn claimed(&mut self, mode: &str) -> Value {
        let name = format!("{}-shared", self.workload);
        match self.rng.u8(..16) {
            0 => {}
            1..=7 => self.add_bound_claim(&name, &spec_of("disks".into(), mode)),
            _ => {
                let spec = self.claim_spec(mode);
                self.add_claim(&name, spec, Value::Null);
            }
        }
        json!({"name": "shared", "persistentVolumeClaim": {"claimName": name}})
    }

    /// A class without a provisioner comes with some free volumes, which nearly all fit.
    fn claim_spec(&mut self, mode: &str) -> Value {
        let own_class = self.next_name();
        let (class, is_local) = match self.rng.u8(..24) {
            0..=4 => (Value::Null, false),
            5..=12 => (json!("disks"), false),
            13 => (json!("only-b"), false),
            14 => (json!(INSTANT), false),
            15 => (json!(self.rng.pick(&["", "misspelt"])), false),
            16 | 17 => (json!(own_class), false),
            _ => (json!(own_class), true),
        };
        let spec = spec_of(class.clone(), mode);
        if is_local {
            self.needs.push(self::class(&own_class, "kubernetes.io/no-provisioner"));
        }
        for _ in 0..if class == own_class { self.rng.usize(2..=4) } else { 0 } {
            let mut twist = match self.rng.u8(..24) {
                0 => json!({"capacity": {"storage": "1Gi"}}),
                1 => json!({"accessModes": ["ReadOnlyMany"]}),
                2 => json!({"volumeMode": "Block"}),
                3 => {
                    json!({"claimRef": {"namespace": self.site, "name": format!("t0-{}-1", self.workload)}})
                }
                4..=6 => json!({"capacity": {"storage": "3Gi"}}),
                _ => json!({}),
            };
            if is_local {
                (twist["csi"], twist["local"]) = (Value::Null, json!({"path": "/disk"}));
            }
            self.add_volume(&spec, twist, is_local);
        }
        spec
    }

    fn add_volume(&mut self, claim: &Value, twist: Value, is_pinned: bool) -> String {
        let name = self.next_name();
        let node = self.rng.choice(self.cluster.of("Node").collect::<Vec<_>>()).expect("a node");
        let key = self.rng.pick(&[HOSTNAME, HOSTNAME, ZONE]);
        let place = node["metadata"]["labels"][key].as_str().filter(|_| is_pinned);
        let volume = volume_for(&name, claim, place.map(|value| (key, value)));
        self.needs.push(without_nulls(merged(volume, json!({"spec": twist}))));
        name
    }

    fn add_claim(&mut self, name: &str, spec: Value, annotations: Value) {
        let metadata = json!({"namespace": self.site, "name": name, "annotations": annotations});
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec});
        self.needs.push(without_nulls(claim));
    }

    /// A claim with a volume, which is lost now and then.
    fn add_bound_claim(&mut self, name: &str, spec: &Value) {
        let spec = merged(spec.clone(), json!({"storageClassName": "disks"}));
        let (volume, annotations) = if self.rng.percent(6) {
            (self.next_name() + "-gone", json!({"pv.kubernetes.io/bind-completed": "yes"}))
        } else {
            let reserved = json!({"claimRef": {"namespace": self.site, "name": name}});
            (self.add_volume(&spec, reserved, true), Value::Null)
        };
        self.add_claim(name, merged(spec, json!({"volumeName": volume})), annotations);
    }

    fn next_name(&self) -> String {
        format!("{}-{}-{}", self.site, self.workload, self.needs.len())
    }
}

fn spec_of(class: Value, mode: &str) -> Value {
    json!({"storageClassName": class, "accessModes": [mode], "resources": {"requests": {"storage": "2Gi"}}})
}
