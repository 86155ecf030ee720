//! Random workloads with volumes. Each case has nodes and static volumes of its own, so that many
//! can run at once on one control plane.

use fastrand::Rng;
use serde_json::{Value, json};

use super::rules::REQUIRED;
use super::{Dice, expression, without_nulls};
use crate::support::objects::{self, HOSTNAME, ZONE, container, merged, one_per};

pub const DRIVER: &str = "disk.example.com";
/// The class whose volumes are made at once, and can be used anywhere.
pub const INSTANT: &str = "instant";
const ZONES: [&str; 2] = ["a", "b"];

pub struct Case {
    /// The name of its workload, and the start of every other name.
    pub name: String,
    /// What is there before the workload.
    pub objects: Vec<Value>,
    pub workload: Value,
    /// A merge patch for the workload, once it is at rest.
    pub change: Option<Value>,
    /// A node that is cordoned before that.
    pub cordoned: Option<String>,
}

/// The classes that all cases share.
pub fn classes(rng: &mut Rng) -> Vec<Value> {
    let is_default = rng.percent(75).to_string();
    let default = json!({"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": is_default}}});
    let only_b =
        json!({"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["b"]}]}]});
    vec![
        merged(class("disks", DRIVER), default),
        merged(class("only-b", DRIVER), only_b),
        merged(class(INSTANT, DRIVER), json!({"volumeBindingMode": "Immediate"})),
    ]
}

fn class(name: &str, provisioner: &str) -> Value {
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
        "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"})
}

/// A CSI volume that fits `claim`, on the nodes with one label or on any.
pub fn volume_for(name: &str, claim: &Value, place: Option<(&str, &str)>) -> Value {
    let term = |(key, value)| json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [expression(key, "In", &[value])]}]}});
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
        "capacity": claim["resources"]["requests"], "accessModes": claim["accessModes"],
        "storageClassName": claim["storageClassName"], "nodeAffinity": place.map(term),
        "csi": {"driver": DRIVER, "volumeHandle": name}}})
}

/// A node's name ends with its zone.
pub fn zone_of(node: &str) -> &str {
    &node[node.len() - 1..]
}

struct Builder<'a> {
    rng: &'a mut Rng,
    name: String,
    nodes: Vec<String>,
    objects: Vec<Value>,
}

pub fn case(rng: &mut Rng, name: String) -> Case {
    let mut it = Builder { rng, name, nodes: Vec::new(), objects: Vec::new() };
    it.add_nodes();
    let kinds = [
        "StatefulSet",
        "StatefulSet",
        "StatefulSet",
        "StatefulSet",
        "Deployment",
        "Deployment",
        "DaemonSet",
        "DaemonSet",
        "Pod",
    ];
    let (kind, replicas) = (it.rng.pick(&kinds), it.rng.pick(&[1, 1, 2, 2, 2, 3, 3]));
    let volumes = it.volumes(if matches!(kind, "Deployment" | "Pod") { 60 } else { 12 });
    for number in 0..it.rng.pick(&[0, 0, 1, 1, 2]) {
        it.add_resident(number, &volumes);
    }
    let spec = merged(it.rules(kind), json!({"volumes": volumes}));
    let workload = match kind {
        "Pod" => objects::pod("shop", &it.name, spec),
        _ => merged(
            objects::workload(kind, "shop", &it.name, replicas, spec),
            json!({"spec": it.controls(kind, replicas)}),
        ),
    };
    let change =
        (kind != "Pod" && it.rng.percent(50)).then(|| it.change(kind, replicas, &workload));
    let cordoned = (change.is_some() && it.rng.percent(15)).then(|| it.rng.pick(&it.nodes));
    let objects = it.objects.into_iter().map(without_nulls).collect();
    Case { name: it.name, objects, workload: without_nulls(workload), change, cordoned }
}

impl Builder<'_> {
    fn add_nodes(&mut self) {
        let has_limits = self.rng.percent(20);
        for number in 0..self.rng.pick(&[1, 2, 2, 3, 3, 4]) {
            let zone = self.rng.pick(&ZONES);
            let name = format!("{}-n{number}{zone}", self.name);
            let taints =
                self.rng.maybe_pick(5, &[json!([{"key": "dedicated", "effect": "NoSchedule"}])]);
            let own = json!({"spec": {"unschedulable": self.rng.percent(4), "taints": taints},
                "status": {"allocatable": {"cpu": self.rng.pick(&["2", "4", "4"])}}});
            self.objects
                .push(merged(objects::node(&name, json!({"case": self.name, ZONE: zone})), own));
            if has_limits {
                let driver = json!({"name": DRIVER, "nodeID": name, "allocatable": {"count": self.rng.u8(1..=3)}});
                self.objects.push(json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode",
                    "metadata": {"name": name}, "spec": {"drivers": [driver]}}));
            }
            self.nodes.push(name);
        }
    }

    fn container(&mut self, cpus: &[&str], port_chance: u8) -> Value {
        let ports =
            self.rng.maybe_pick(port_chance, &[json!([{"containerPort": 80, "hostPort": 80}])]);
        merged(
            container(json!({"requests": {"cpu": self.rng.pick(cpus)}})),
            json!({"ports": ports}),
        )
    }

    /// A pod that takes room, and perhaps has one of the workload's volumes or a disk of its own.
    fn add_resident(&mut self, number: usize, volumes: &[Value]) {
        let (name, node) = (format!("{}-resident{number}", self.name), self.rng.pick(&self.nodes));
        let mut volumes: Vec<_> = volumes
            .iter()
            .filter(|it| it["ephemeral"].is_null() && self.rng.percent(30))
            .cloned()
            .collect();
        if self.rng.percent(25) {
            let spec = self.spec_of("disks".into());
            self.add_bound(&name, &spec);
            volumes.push(json!({"name": "own", "persistentVolumeClaim": {"claimName": name}}));
        }
        let spec = json!({"nodeName": node, "volumes": volumes, "containers": [self.container(&["500m", "1"], 20)]});
        self.objects.push(objects::pod("shop", &name, spec));
    }

    fn spec_of(&mut self, class: Value) -> Value {
        let mode = self.rng.pick(&[
            "ReadWriteOnce",
            "ReadWriteOnce",
            "ReadWriteOnce",
            "ReadWriteOncePod",
            "ReadWriteMany",
        ]);
        json!({"storageClassName": class, "accessModes": [mode], "resources": {"requests": {"storage": "2Gi"}}})
    }

    /// The spec of a claim. A static class comes with some free volumes, which nearly all fit.
    fn claim_spec(&mut self) -> Value {
        let (local, manual) = (format!("{}-local", self.name), format!("{}-manual", self.name));
        let class = match self.rng.u8(..20) {
            0..=2 => Value::Null,
            3..=6 => json!("disks"),
            7 | 8 => json!("only-b"),
            9 => json!(INSTANT),
            10 | 11 => json!(manual),
            12 => json!(self.rng.pick(&["", "misspelt"])),
            _ => json!(local),
        };
        let spec = self.spec_of(class.clone());
        if class == local && self.objects.iter().all(|it| it["metadata"]["name"] != local) {
            self.objects.push(self::class(&local, "kubernetes.io/no-provisioner"));
        }
        for _ in 0..if class == local || class == manual { self.rng.usize(1..=4) } else { 0 } {
            let mut twist = match self.rng.u8(..16) {
                0 => json!({"capacity": {"storage": "1Gi"}}),
                1 => json!({"accessModes": ["ReadOnlyMany"]}),
                2 => json!({"volumeMode": "Block"}),
                3 => {
                    json!({"claimRef": {"namespace": "shop", "name": format!("t0-{}-1", self.name)}})
                }
                4 | 5 => json!({"capacity": {"storage": "3Gi"}}),
                _ => json!({}),
            };
            if class == local {
                (twist["csi"], twist["local"]) = (Value::Null, json!({"path": "/disk"}));
            }
            self.add_volume(&spec, twist, class == local);
        }
        spec
    }

    fn add_volume(&mut self, claim: &Value, twist: Value, is_pinned: bool) -> String {
        let (name, node) =
            (format!("{}-v{}", self.name, self.objects.len()), self.rng.pick(&self.nodes));
        let place = is_pinned.then(|| {
            self.rng.pick(&[(HOSTNAME, &*node), (HOSTNAME, &node), (ZONE, zone_of(&node))])
        });
        self.objects.push(merged(volume_for(&name, claim, place), json!({"spec": twist})));
        name
    }

    fn add_claim(&mut self, name: &str, spec: Value, annotations: Value) {
        let metadata = json!({"namespace": "shop", "name": name, "annotations": annotations});
        self.objects.push(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}));
    }

    /// A claim with a volume, which is lost now and then.
    fn add_bound(&mut self, name: &str, spec: &Value) {
        let (volume, annotations) = match self.rng.percent(6) {
            true => (format!("{name}-gone"), json!({"pv.kubernetes.io/bind-completed": "yes"})),
            false => (
                self.add_volume(
                    spec,
                    json!({"claimRef": {"namespace": "shop", "name": name}}),
                    true,
                ),
                Value::Null,
            ),
        };
        self.add_claim(name, merged(spec.clone(), json!({"volumeName": volume})), annotations);
    }

    fn volumes(&mut self, chance: u8) -> Vec<Value> {
        let mut volumes = Vec::new();
        if self.rng.percent(chance) {
            let name = format!("{}-shared", self.name);
            match self.rng.u8(..12) {
                0 => {}
                1..=5 => {
                    let spec = self.spec_of("disks".into());
                    self.add_bound(&name, &spec);
                }
                _ => {
                    let spec = self.claim_spec();
                    self.add_claim(&name, spec, Value::Null);
                }
            }
            volumes.push(json!({"name": "shared", "persistentVolumeClaim": {"claimName": name}}));
        }
        if self.rng.percent(chance / 2) {
            volumes.push(json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": self.claim_spec()}}}));
        }
        if self.rng.percent(chance / 3) {
            let (id, read_only) = (&self.name, self.rng.percent(30));
            volumes.push(self.rng.pick(&[
                json!({"name": "disk", "gcePersistentDisk": {"pdName": id, "readOnly": true}}),
                json!({"name": "disk", "awsElasticBlockStore": {"volumeID": id, "readOnly": read_only}}),
                json!({"name": "disk", "rbd": {"image": id, "monitors": ["m"], "readOnly": read_only}}),
                json!({"name": "disk", "iscsi": {"iqn": format!("iqn.2020-01.com.example:{id}"), "targetPortal": "p", "lun": 0, "readOnly": read_only}}),
            ]));
        }
        volumes
    }

    fn rules(&mut self, kind: &str) -> Value {
        let own = json!({"matchLabels": {"app": self.name}});
        let between_pods = match self.rng.u8(..20) {
            _ if kind == "DaemonSet" => json!({}),
            0..=3 => one_per(HOSTNAME, &self.name),
            4 => one_per(ZONE, &self.name),
            5..=7 => {
                json!({"topologySpreadConstraints": [{"topologyKey": self.rng.pick(&[ZONE, HOSTNAME]),
                "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own}]})
            }
            8 => {
                json!({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": ZONE, "labelSelector": own}]}}})
            }
            _ => json!({}),
        };
        let container = self
            .container(&["100m", "100m", "1", "1", "2"], if kind == "DaemonSet" { 40 } else { 8 });
        let selector = json!({"case": self.name, ZONE: self.rng.maybe_pick(8, &ZONES)});
        merged(between_pods, json!({"nodeSelector": selector, "containers": [container]}))
    }

    /// The fields of a workload's spec beside its template.
    fn controls(&mut self, kind: &str, replicas: u32) -> Value {
        match kind {
            "Deployment" => {
                json!({"strategy": self.rng.maybe_pick(40, &[json!({"type": "Recreate"})])})
            }
            "DaemonSet" => {
                let surge = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
                json!({"replicas": null, "updateStrategy": self.rng.maybe_pick(35, &[surge])})
            }
            _ => {
                let templates = (0..self.rng.pick(&[0, 1, 1, 1, 1, 1, 2])).map(|at| {
                    let spec = self.claim_spec();
                    // What an earlier, larger set has left behind.
                    for ordinal in 0..=replicas {
                        if self.rng.percent(12) {
                            self.add_bound(&format!("t{at}-{}-{ordinal}", self.name), &spec);
                        }
                    }
                    json!({"metadata": {"name": format!("t{at}")}, "spec": spec})
                });
                let templates: Vec<_> = templates.collect();
                json!({"volumeClaimTemplates": templates, "podManagementPolicy": self.rng.maybe_pick(35, &["Parallel"])})
            }
        }
    }

    fn change(&mut self, kind: &str, replicas: u32, workload: &Value) -> Value {
        let old = &workload["spec"]["template"]["spec"]["containers"][0];
        let resized =
            json!({"resources": {"requests": {"cpu": self.rng.pick(&["100m", "2", "2", "3"])}}});
        let pod = match self.rng.u8(..10) {
            0 | 1 if kind != "DaemonSet" => return json!({"spec": {"replicas": replicas + 1}}),
            2..=4 => json!({"containers": [without_nulls(merged(old.clone(), resized))]}),
            5 | 6 => json!({"nodeSelector": {ZONE: self.rng.pick(&ZONES)}}),
            7 if kind != "DaemonSet" => one_per(HOSTNAME, &self.name),
            _ => json!({}),
        };
        let mut spec =
            json!({"template": {"metadata": {"annotations": {"version": "2"}}, "spec": pod}});
        if kind == "StatefulSet" && self.rng.percent(12) {
            spec["updateStrategy"] = json!({"rollingUpdate": {"partition": 1}});
        }
        json!({"spec": spec})
    }
}
