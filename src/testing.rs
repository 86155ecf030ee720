//! Builders for unit tests. Objects are written in YAML's flow style, with a few short names.

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::config::Config;
use crate::diagnostic::Verdict;
use crate::engine::{Decision, Engine};
use crate::kinds::Kind;
use crate::kinds::object::Object;
use crate::server::review::Review;
use crate::source::snapshot::Migration;

const SHORT_NAMES: [(&str, &str); 5] = [
    ("REQUIRED", "requiredDuringSchedulingIgnoredDuringExecution"),
    ("PREFERRED", "preferredDuringSchedulingIgnoredDuringExecution"),
    ("HOST", "kubernetes.io/hostname"),
    ("ZONE", "topology.kubernetes.io/zone"),
    ("WEB", "labelSelector: {matchLabels: {app: web}}"),
];

/// The time at which every decision is made.
pub const NOW: &str = "2026-01-01T12:00:00Z";

pub fn pick<T: Clone>(rng: &mut fastrand::Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

/// For a property test that gives the same cases every time.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// The seeds of a property test. `PODFIT_SEEDS` asks for a longer run.
pub fn seeds(quick: u64) -> std::ops::Range<u64> {
    0..std::env::var("PODFIT_SEEDS").map_or(quick, |count| count.parse().expect("a number"))
}

/// The map with these entries.
pub fn yaml(entries: &str) -> Value {
    let text = SHORT_NAMES
        .iter()
        .fold(entries.replace('\n', " "), |text, (short, long)| text.replace(short, long));
    serde_saphyr::from_str_with_options(
        &format!("{{{text}}}"),
        serde_saphyr::options! { strict_booleans: true },
    )
    .unwrap_or_else(|error| panic!("{error}"))
}

pub fn merged(mut base: Value, changes: Value) -> Value {
    match (&mut base, changes) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                let old = fields.remove(&key).unwrap_or_default();
                fields.insert(key, merged(old, change));
            }
            base
        }
        (_, changes) => changes,
    }
}

pub fn edited(base: &Value, entries: &str) -> Value {
    merged(base.clone(), yaml(entries))
}

pub fn named(kind: &str, name: &str, entries: &str) -> Value {
    edited(&json!({"kind": kind, "metadata": {"name": name, "namespace": "shop"}}), entries)
}

/// A node with 4 cpus and 16Gi.
pub fn node(name: &str, labels: &str, entries: &str) -> Value {
    let base = format!(
        "metadata: {{labels: {{HOST: {name}, {labels}}}}},
         status: {{allocatable: {{cpu: 4, memory: 16Gi, pods: 110}}}}"
    );
    edited(&named("Node", name, &base), entries)
}

/// A pod labelled `app: web`.
pub fn pod(spec: &str) -> Value {
    let base =
        named("Pod", "web", "metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}");
    merged(base, json!({"spec": yaml(spec)}))
}

/// The entry of a pod spec for one container with these requests.
pub fn requesting(requests: &str) -> String {
    format!("containers: [{{name: app, resources: {{requests: {{{requests}}}}}}}]")
}

pub fn workload(kind: &str, replicas: i32, pod_spec: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod(pod_spec)["spec"]});
    merged(named(kind, "web", ""), json!({"spec": {"replicas": replicas, "template": template}}))
}

/// A Deployment with its ReplicaSet, and one running pod on each of `nodes`.
pub fn running(deployment: &Value, nodes: &[&str]) -> Vec<Value> {
    let owner = |kind, name| json!({"metadata": {"ownerReferences": [{"kind": kind, "name": name, "controller": true}]}});
    let set = edited(deployment, "kind: ReplicaSet, metadata: {name: web-v1}");
    let mut objects = vec![deployment.clone(), merged(set, owner("Deployment", "web"))];
    for (at, node) in nodes.iter().enumerate() {
        let own = format!(
            "metadata: {{labels: {{pod-template-hash: v1}}}}, spec: {{nodeName: '{node}'}}"
        );
        let pod = merged(
            named("Pod", &format!("web-v1-{at}"), &own),
            deployment["spec"]["template"].clone(),
        );
        objects.push(merged(pod, owner("ReplicaSet", "web-v1")));
    }
    objects
}

fn kind_of(json: &Value) -> Kind {
    *Kind::ALL.iter().find(|kind| json["kind"] == kind.name()).expect("a known kind")
}

pub fn object(json: &Value) -> Object {
    Object::read(kind_of(json), json.to_string().as_str()).expect("a readable object")
}

pub fn cluster_of<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Cluster {
    let mut cluster = Cluster::default();
    let mut migration = Migration::default();
    for mut object in objects.into_iter().map(object) {
        migration.apply(&mut object, false);
        cluster.apply(object.into());
    }
    migration.unlisted.iter().for_each(|kind| cluster.set_unlisted(kind, true));
    cluster.count_missing_quota_usage();
    cluster
}

pub struct World {
    pub cluster: Cluster,
    pub config: Config,
}

impl World {
    /// With no default resources, so that a pod asks for just what it says.
    pub fn of(objects: &[Value]) -> Self {
        Self { cluster: cluster_of(objects), config: Config::default() }.configured("defaults: []")
    }

    pub fn configured(self, entries: &str) -> Self {
        Self {
            config: serde_json::from_value(yaml(entries)).expect("a valid configuration"),
            ..self
        }
    }

    pub fn add(&mut self, json: &Value) {
        self.cluster.apply(object(json).into());
    }

    pub fn engine(&self) -> Engine<'_> {
        let now = NOW.parse::<jiff::Timestamp>().unwrap().as_second();
        Engine { now, ..Engine::new(&self.cluster, &self.config) }
    }

    pub fn create(&self, new: &Value) -> Decision {
        self.review(kind_of(new), json!({"operation": "CREATE", "object": new}))
    }

    pub fn update(&self, old: &Value, new: &Value) -> Decision {
        self.review(kind_of(new), json!({"operation": "UPDATE", "object": new, "oldObject": old}))
    }

    pub fn review(&self, kind: Kind, fields: Value) -> Decision {
        let resource = json!({"group": kind.group(), "resource": kind.plural()});
        let request = merged(
            json!({"uid": "1", "name": "web", "namespace": "shop", "resource": resource}),
            fields,
        );
        let body = json!({"request": request}).to_string();
        let request = Review::read(body.as_bytes()).unwrap().request(&self.config).unwrap();
        request.map(|request| self.engine().decide(&request)).unwrap_or_default()
    }
}

impl Decision {
    fn text(&self) -> String {
        self.diagnostics.iter().map(|note| note.message()).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn assert_silent(&self) {
        assert_eq!((self.verdict, self.text().as_str()), (Verdict::Fits, ""));
    }

    #[track_caller]
    pub fn assert_not_judged(&self) {
        assert_eq!(
            (self.verdict, self.warnings().count()),
            (Verdict::Unknown, 0),
            "{}",
            self.text()
        );
        assert!(self.text().contains("not judged"), "{}", self.text());
    }

    #[track_caller]
    pub fn assert_denied(&self, reason: &str) {
        let denial = self.denial().unwrap_or_default();
        assert!(
            self.is_denied() && denial.contains(reason),
            "wanted a denial with {reason:?}: {}",
            self.text()
        );
    }

    #[track_caller]
    pub fn assert_warned(&self, verdict: Verdict, warning: &str) {
        let is_right =
            !self.is_denied() && self.verdict == verdict && self.text().contains(warning);
        assert!(
            is_right,
            "wanted {verdict:?} and {warning:?}, got {:?}: {}",
            self.verdict,
            self.text()
        );
    }
}
