//! The control plane that all sites share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::super::generate::fixtures;
use super::super::objects::name;
use crate::support::objects::{deployment, merged, node, pod};
use crate::support::{
    Api, ControlPlane, Event, Options, PATIENCE, Watch, eventually, kubernetes_minor, object_path,
};

const WATCHED: [&str; 12] = [
    "/api/v1/pods",
    "/api/v1/persistentvolumes",
    "/api/v1/persistentvolumeclaims",
    "/api/v1/resourcequotas",
    "/apis/apps/v1/deployments",
    "/apis/apps/v1/replicasets",
    "/apis/apps/v1/statefulsets",
    "/apis/apps/v1/daemonsets",
    "/apis/apps/v1/controllerrevisions",
    "/apis/batch/v1/jobs",
    "/apis/policy/v1/poddisruptionbudgets",
    "/apis/storage.k8s.io/v1/csinodes",
];
const CONTROLLERS: [&str; 9] = [
    "deployment",
    "replicaset",
    "statefulset",
    "daemonset",
    "job",
    "disruption",
    "resourcequota",
    "persistentvolume-binder",
    "ephemeral-volume",
];
/// Each retry of all Pending pods costs a write for each, so the sites share them.
const RETRY_INTERVAL: Duration = Duration::from_millis(700);
const MAX_EXTRA_NODES: u64 = 7;

type Inboxes = Mutex<HashMap<String, Sender<Event>>>;

pub struct Host {
    pub api: Api,
    /// The classes that every site may use, as they were stored.
    pub fixtures: Vec<Value>,
    inboxes: Arc<Inboxes>,
    last_retry: Mutex<Retry>,
    replays: AtomicU64,
    _plane: ControlPlane,
}

struct Retry {
    number: u64,
    asked: Instant,
    version: u64,
    /// When the next may begin.
    next: Instant,
}

impl Host {
    pub fn start() -> Self {
        let mut api_server_flags = vec![
            // Events would be a third of the writes.
            "--runtime-config=/v1/events=false,events.k8s.io/v1=false".to_owned(),
            "--enable-priority-and-fairness=false".to_owned(),
        ];
        if kubernetes_minor() >= 34 {
            // It keeps listing every kind.
            api_server_flags.push("--feature-gates=SizeBasedListCostEstimate=false".to_owned());
        }
        let plane = ControlPlane::start_with(Options {
            controllers: &CONTROLLERS,
            // The first one's finalizers would keep claims and volumes.
            disabled_plugins: &["StorageObjectInUseProtection", "LimitRanger"],
            api_server_flags,
            controller_flags: vec!["--pvclaimbinder-sync-period=2s".into()],
            scheduler_settings: json!({"podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}),
            // For the few pods that a new node does not wake. The scheduler looks every 30 s.
            scheduler_flags: vec!["--pod-max-in-unschedulable-pods-duration=5s".into()],
            single_threaded: true,
            ..Options::default()
        });
        let api = plane.api.clone();
        let inboxes = Arc::new(Inboxes::default());
        for path in WATCHED {
            let (watch, inboxes) = (Watch::start(&api, path), Arc::downgrade(&inboxes));
            thread::spawn(move || deliver(&watch, &inboxes));
        }
        // Since it refuses every pod, every refused pod waits for a node without a cordon.
        api.create(&merged(node("cordoned", json!({})), json!({"spec": {"unschedulable": true}})))
            .ok();
        api.create(&canary()).ok();
        api.create(&json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
            "metadata": {"name": "last"}, "value": -1000}))
            .ok();
        eventually("the class is known", || api.create(&last_in_line()).is_ok());
        let store =
            |class| merged(api.create(class).ok(), json!({"metadata": {"managedFields": null}}));
        Self {
            fixtures: fixtures().iter().map(store).collect(),
            api,
            inboxes,
            last_retry: Mutex::new(Retry {
                number: 0,
                asked: Instant::now(),
                version: 0,
                next: Instant::now(),
            }),
            replays: AtomicU64::new(0),
            _plane: plane,
        }
    }

    pub fn subscribe(&self, site: &str) -> Receiver<Event> {
        let (sender, events) = channel();
        self.inboxes.lock().insert(site.to_owned(), sender);
        events
    }

    pub fn unsubscribe(&self, site: &str) {
        self.inboxes.lock().remove(site);
    }

    pub fn name_for_replay(&self) -> String {
        format!("replay{}x", self.replays.fetch_add(1, Ordering::Relaxed))
    }

    /// Lets the controllers catch up. Then has the scheduler try every Pending pod again, by adding
    /// a node that none selects.
    ///
    /// A refusal gives the number of nodes, so the scheduler then writes a new one. A pod with a
    /// later resource version than the returned one has therefore had its turn.
    pub fn retry_pending_pods(&self) -> u64 {
        let now = Instant::now();
        let mut last = self.last_retry.lock();
        if last.asked < now {
            thread::sleep(last.next.saturating_duration_since(Instant::now()));
            let (number, asked) = (last.number + 1, Instant::now());
            self.await_controllers(number);
            if number % MAX_EXTRA_NODES == 0 {
                self.api.delete_all("/api/v1/nodes?labelSelector=extra");
            }
            let extra = node(&format!("extra{number}"), json!({"extra": ""}));
            let added = version(&self.api.create(&extra).ok());
            // On a slow machine, retries in quick succession would starve pods of low priority.
            // The wait is bounded, since a refusal stays the same if a node has just been deleted.
            let end = Instant::now() + PATIENCE / 6;
            self.await_object(&last_in_line(), |pod| version(pod) > added || Instant::now() > end);
            let next = Instant::now() + RETRY_INTERVAL.max(asked.elapsed());
            *last = Retry { number, asked, version: added, next };
        }
        last.version
    }

    /// Their queues are first in, first out, so an edit is seen after all that came before it.
    fn await_controllers(&self, number: u64) {
        let path = object_path(&canary());
        let edited = self.api.patch(&path, &json!({"spec": {"revisionHistoryLimit": number}})).ok();
        let generation = &edited["metadata"]["generation"];
        self.await_object(&edited, |it| it["status"]["observedGeneration"] == *generation);
    }

    fn await_object(&self, object: &Value, is_done: impl Fn(&Value) -> bool) {
        eventually("the control plane has caught up", || {
            thread::sleep(Duration::from_millis(60));
            is_done(&self.api.get(&object_path(object)).ok())
        });
    }
}

fn canary() -> Value {
    deployment("default", "canary", 0, json!({}))
}

/// A pod that stays Pending, and that the scheduler tries after all others.
fn last_in_line() -> Value {
    pod("default", "last", json!({"priorityClassName": "last", "nodeSelector": {"no": "node"}}))
}

/// One etcd numbers the writes to all kinds.
pub fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .as_str()
        .and_then(|it| it.parse().ok())
        .expect("a version")
}

fn deliver(watch: &Watch, inboxes: &Weak<Inboxes>) {
    while let Some(inboxes) = inboxes.upgrade() {
        let Some(event) = watch.next(Duration::from_millis(500)) else { continue };
        let namespace = event.object["metadata"]["namespace"].as_str();
        let site = namespace.or(name(&event.object).split('-').next()).expect("a site");
        let inbox = inboxes.lock().get(site).cloned();
        // A site that has just closed wants no events.
        let _ = inbox.map(|inbox| inbox.send(event));
    }
}
