//! One small cluster on the shared control plane, mirrored from watches.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::super::generate::volumes::{INSTANT, is_provisioned, volume_for};
use super::super::objects::{Objects, app, has_taint, kind, name, node_of, owner, uid};
use super::super::scenario::{Change, RETIRED, Scenario};
use super::host::{Host, version};
use crate::differential::generate::items;
use crate::support::objects::{ZONE, merged, namespace};
use crate::support::{Event, Reply, object_path};

/// Events that come this close together are handled together, which spares the controllers writes.
const BATCH: Duration = Duration::from_millis(30);

pub struct Site<'a> {
    pub name: String,
    pub objects: Objects,
    pub(super) host: &'a Host,
    /// The uids of the pods that the scheduler has preempted, each with its workload.
    pub(super) preempted: HashMap<String, String>,
    /// Whether pods are evicted in a random order, and not in that of their names.
    pub(super) shuffles: bool,
    /// Whether it was found to be stuck, and nothing has moved since.
    pub(super) is_settled: bool,
    events: Receiver<Event>,
    deleted: HashSet<String>,
}

impl<'a> Site<'a> {
    pub fn open(host: &'a Host, name: &str) -> Self {
        let mut site = Self {
            name: name.to_owned(),
            objects: Objects::default(),
            host,
            preempted: HashMap::new(),
            shuffles: false,
            is_settled: false,
            events: host.subscribe(name),
            deleted: HashSet::new(),
        };
        site.create(&namespace(name));
        site
    }

    /// Deletes what would slow the scheduler or the controllers down.
    pub fn close(mut self) {
        let workloads: Vec<_> = self.objects.workloads().cloned().collect();
        workloads.iter().for_each(|workload| self.delete(workload));
        while self.collect_garbage() || self.await_progress(BATCH) {}
        let is_idle = |it: &&Value| ["Namespace", "StorageClass"].contains(&kind(it));
        let mut rest: Vec<_> = self.objects.all().filter(|it| !is_idle(it)).cloned().collect();
        // A volume that outlives its claim would first be released.
        rest.sort_by_key(|it| kind(it) == "PersistentVolumeClaim");
        rest.iter().for_each(|object| self.delete(object));
        self.host.unsubscribe(&self.name);
    }

    pub fn scenario(&self, change: Change) -> Scenario {
        Scenario::new(&self.name, self.objects.all().chain(&self.host.fixtures), change)
    }

    #[track_caller]
    pub fn create(&mut self, object: &Value) {
        self.note(self.host.api.create(object).ok());
    }

    /// Creates the object, or replaces the one of its name.
    #[track_caller]
    pub fn apply(&mut self, object: &Value) {
        match self.objects.get(kind(object), name(object)) {
            Some(_) => drop(self.note(self.host.api.put(&object_path(object), object).ok())),
            None => self.create(object),
        }
    }

    #[track_caller]
    pub fn patch(&mut self, object: &Value, patch: &Value) {
        self.note(self.host.api.patch(&object_path(object), patch).ok());
    }

    pub fn patch_status(&mut self, object: &Value, status: Value) {
        let path = format!("{}/status", object_path(object));
        self.note(self.host.api.patch(&path, &json!({"status": status})).ok());
    }

    pub fn delete(&mut self, object: &Value) {
        let path =
            format!("{}?propagationPolicy=Background&gracePeriodSeconds=0", object_path(object));
        let reply = self.host.api.delete(&path);
        assert!(reply.is_ok() || is_outdated(&reply), "{path}: {}", reply.message());
        self.forget(object);
    }

    /// Takes a version of an object into the mirror, and says whether that is progress.
    pub(super) fn note(&mut self, mut object: Value) -> bool {
        let known = self.objects.get(kind(&object), name(&object));
        if self.deleted.contains(uid(&object))
            || known.is_some_and(|known| version(known) >= version(&object))
        {
            return false;
        }
        let is_progress = known.is_none_or(|known| progress(known) != progress(&object));
        let is_node = kind(&object) == "Node";
        let metadata = object["metadata"].as_object_mut().expect("metadata");
        metadata.remove("managedFields");
        if is_node {
            // A young node may yet report devices, which would turn a `never` into `waits`.
            metadata.remove("creationTimestamp");
        }
        self.objects.insert(object);
        self.is_settled &= !is_progress;
        is_progress
    }

    pub(super) fn forget(&mut self, object: &Value) -> bool {
        if self.objects.get(kind(object), name(object)).is_some_and(|it| uid(it) == uid(object)) {
            self.objects.remove(object);
        }
        let is_progress = self.deleted.insert(uid(object).to_owned());
        self.is_settled &= !is_progress;
        is_progress
    }

    /// Follows the watches until something has moved, or for `limit` at most.
    pub(super) fn await_progress(&mut self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while let Ok(first) =
            self.events.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            thread::sleep(BATCH);
            let events: Vec<_> = [first].into_iter().chain(self.events.try_iter()).collect();
            if events.into_iter().fold(false, |moved, event| self.take(event) | moved) {
                return true;
            }
        }
        false
    }

    fn take(&mut self, Event { deleted, object }: Event) -> bool {
        let conditions = items(&object["status"]["conditions"]);
        if conditions.iter().any(|it| it["reason"] == "PreemptionByScheduler") {
            let workload = app(&object).expect("a workload");
            self.preempted.insert(uid(&object).to_owned(), workload.to_owned());
        }
        if deleted { self.forget(&object) } else { self.note(object) }
    }

    /// Does the work of the parts that the test plays.
    pub(super) fn tend(&mut self) {
        while self.collect_garbage() {}
        self.start_pods();
        self.provision();
    }

    /// Deletes what has lost its owner, and pods whose node is gone or retired.
    fn collect_garbage(&mut self) -> bool {
        let is_lost =
            |node: &str| self.objects.get("Node", node).is_none_or(|node| has_taint(node, RETIRED));
        let is_garbage = |it: &&Value| {
            owner(it).is_some_and(|owner| self.deleted.contains(owner))
                || node_of(it).is_some_and(is_lost)
        };
        let garbage: Vec<_> = self.objects.all().filter(is_garbage).cloned().collect();
        garbage.iter().for_each(|object| self.delete(object));
        !garbage.is_empty()
    }

    fn start_pods(&mut self) {
        let is_due = |pod: &&Value| node_of(pod).is_some() && pod["status"]["phase"] == "Pending";
        for pod in self.objects.of("Pod").filter(is_due).cloned().collect::<Vec<_>>() {
            self.start_pod(&pod, &pod["metadata"]["creationTimestamp"]);
        }
    }

    /// If the pod has changed meanwhile, its next event brings another try.
    pub(super) fn start_pod(&mut self, pod: &Value, time: &Value) {
        let condition = |name| json!({"type": name, "status": "True", "lastTransitionTime": time});
        let conditions = ["PodScheduled", "Ready"].map(condition);
        let patch = json!({"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
            "status": {"phase": "Running", "startTime": time, "conditions": conditions}});
        let reply = self.host.api.patch(&format!("{}/status", object_path(pod)), &patch);
        if !is_outdated(&reply) {
            self.note(reply.ok());
        }
    }

    fn provision(&mut self) {
        let claims = self.objects.of("PersistentVolumeClaim").filter(|it| is_provisioned(it));
        let volumes: Vec<_> = claims
            .map(|claim| (format!("{}-{}", self.name, uid(claim)), claim))
            .filter(|(volume, _)| self.objects.get("PersistentVolume", volume).is_none())
            .map(|(volume, claim)| self.volume_for(&volume, claim))
            .collect();
        volumes.iter().for_each(|volume| self.create(volume));
    }

    /// A volume for many nodes is on a file server, and the others are zonal disks.
    fn volume_for(&self, volume: &str, claim: &Value) -> Value {
        let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
        let is_zonal =
            spec["storageClassName"] != INSTANT && spec["accessModes"][0] != "ReadWriteMany";
        let node = metadata["annotations"]["volume.kubernetes.io/selected-node"].as_str();
        let node = node.filter(|_| is_zonal).and_then(|node| self.objects.get("Node", node));
        let zone = node.and_then(|node| node["metadata"]["labels"][ZONE].as_str());
        let owner =
            json!({"namespace": self.name, "name": metadata["name"], "uid": metadata["uid"]});
        merged(
            volume_for(volume, spec, zone.map(|zone| (ZONE, zone))),
            json!({"spec": {"claimRef": owner}}),
        )
    }
}

fn is_outdated(reply: &Reply) -> bool {
    [404, 409].contains(&reply.code)
}

/// The fields whose change is progress. A new refusal of a Pending pod, or a nudge, is none.
fn progress(object: &Value) -> [&Value; 4] {
    let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
    let first_condition = &status["conditions"][0]["reason"];
    match kind(object) {
        "Pod" => {
            [&spec["nodeName"], &status["phase"], &status["nominatedNodeName"], first_condition]
        }
        "PersistentVolumeClaim" => [spec, status, &metadata["annotations"], &Value::Null],
        _ => [spec, status, &metadata["ownerReferences"], &metadata["labels"]],
    }
}
