//! The reviews to send: rendered ahead, varied, and never the same twice.

use serde_json::{Value, json};

use crate::cluster::node::{DEDICATED, POOL, POOLS, ZONES, is_dedicated, pool_name};
use crate::cluster::{App, Cluster, EXEMPT, LARGE, batch, claim_spec, spread};
use crate::support::Review;
use crate::support::objects::{HOSTNAME, ZONE, merged};

/// How many different objects each kind of review has.
const VARIETY: usize = 40 * POOLS;
/// Stands in the review's uid and the object's name, and is overwritten for every request.
const SERIAL: &str = "SERIALNUMBER";
const CONTROLLER: &str = "system:serviceaccount:kube-system:replicaset-controller";

#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    Admitted,
    Denied,
    Mutated,
    Exempt,
    KeptApart,
    Deployment,
    SpreadOverJobs,
    ApartFromOneJob,
    DeploymentOverJobs,
    ApartInAnyNamespace,
    NearInAnyNamespace,
    StatefulSet,
    DaemonSet,
    JobSet,
    ManyTerms,
}

impl Case {
    pub fn title(self) -> &'static str {
        match self {
            Self::Admitted => "Plain pod",
            Self::Denied => "Denied pod",
            Self::Mutated => "Mutated pod",
            Self::Exempt => "Empty review",
            Self::KeptApart => "Pod with anti-affinity and spread",
            Self::Deployment => "Deployment of 300 with both",
            Self::SpreadOverJobs => "Pod spread over all Job pods",
            Self::ApartFromOneJob => "Pod apart from one Job",
            Self::DeploymentOverJobs => "Deployment of 300 spread over them",
            Self::ApartInAnyNamespace => "Pod apart from an app anywhere",
            Self::NearInAnyNamespace => "Pod near any pod anywhere",
            Self::StatefulSet => "StatefulSet of 300 with claims",
            Self::DaemonSet => "DaemonSet that must preempt",
            Self::JobSet => "JobSet of two sets",
            Self::ManyTerms => "Pod with 100 to 1,000 anti-affinity terms",
        }
    }

    /// What podfit's every answer must hold, so that no figure comes from a short cut.
    fn expected(self) -> &'static [&'static str] {
        match self {
            Self::Denied => &[DENIED, r#""verdict":"never""#],
            Self::Mutated => &[ALLOWED, r#""patch":"#],
            Self::Exempt => &[ALLOWED, UNKNOWN],
            Self::DaemonSet => &[ALLOWED, "would run only by preempting"],
            Self::ManyTerms => &[ALLOWED],
            _ => &[ALLOWED, FITS],
        }
    }

    fn object(self, cluster: &Cluster, i: usize) -> Value {
        let pick = |keeps_apart: bool| {
            let apps = cluster.apps.iter().filter(|app| app.keeps_apart == keeps_apart);
            apps.cycle().nth(i * 7).expect("the cluster has apps")
        };
        match self {
            Self::Admitted | Self::Mutated => plain_pod(pick(false), i, false),
            Self::Denied => {
                let mut pod = plain_pod(pick(false), i, true);
                // A running Deployment's pod would only be warned about.
                pod["metadata"]["ownerReferences"][0]["kind"] = json!("Job");
                pod
            }
            Self::Exempt => {
                let mut pod = plain_pod(pick(false), i, false);
                pod["metadata"]["namespace"] = json!(EXEMPT);
                pod
            }
            Self::KeptApart => pick(true).new_pod(json!({})),
            Self::Deployment => {
                let mut app = App::new(cluster.apps.len() + i, pick(true).namespace.clone());
                (app.replicas, app.keeps_apart) = (300, true);
                app.account.clone_from(&pick(true).account);
                app.new_deployment()
            }
            Self::SpreadOverJobs => job_pod(pick(false), i, spread(&[ZONE, HOSTNAME], batch::APP)),
            Self::ApartFromOneJob => {
                // Indexed Jobs with these numbers are small, and leave some nodes free.
                let job = batch::job_name(i % 2 * 3);
                let term = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {batch::JOB_NAME: job}}});
                job_pod(pick(false), i, required("podAntiAffinity", term))
            }
            Self::DeploymentOverJobs => {
                let mut app = App::new(cluster.apps.len() + i, batch::NAMESPACE.into());
                (app.replicas, app.keeps_apart) = (300, false);
                let own = json!({"app": batch::APP, "app.kubernetes.io/name": app.name});
                let template = json!({"metadata": {"labels": own}, "spec": spread(&[ZONE, HOSTNAME], batch::APP)});
                let spec = json!({"selector": {"matchLabels": own}, "template": template});
                merged(app.new_deployment(), json!({"spec": spec}))
            }
            Self::ApartInAnyNamespace => {
                let app = pick(false);
                app.new_pod(required("podAntiAffinity", anywhere(json!({"app": app.name}))))
            }
            Self::NearInAnyNamespace => {
                let all = anywhere(json!({"app.kubernetes.io/managed-by": "Helm"}));
                pick(false).new_pod(required("podAffinity", all))
            }
            Self::StatefulSet => {
                let claims = json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
                let spec = json!({"replicas": 300, "volumeClaimTemplates": claims});
                new_workload(pick(false), i, json!({"kind": "StatefulSet", "spec": spec}))
            }
            Self::DaemonSet => {
                let mut set = new_workload(pick(false), i, json!({"kind": "DaemonSet"}));
                let pod = &mut set["spec"]["template"]["spec"];
                pod["priorityClassName"] = json!("system-node-critical");
                pod["containers"][0]["resources"]["requests"]["cpu"] = json!("300m");
                set
            }
            Self::JobSet => {
                let job = |name, pods| {
                    let spec =
                        json!({"parallelism": pods, "template": {"spec": pick(false).spec(0)}});
                    json!({"name": name, "replicas": 1, "template": {"spec": spec}})
                };
                json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet",
                    "metadata": {"namespace": batch::NAMESPACE, "name": format!("train-{i}")},
                    "spec": {"replicatedJobs": [job("leader", 1), job("workers", 64)]}})
            }
            Self::ManyTerms => {
                let apps = cluster.apps.iter().skip(i).take(100 + i % 10 * 100);
                let terms = Vec::from_iter(apps.map(|app| anywhere(json!({"app": app.name}))));
                let rules = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
                pick(false).new_pod(json!({"affinity": {"podAntiAffinity": rules}}))
            }
        }
    }
}

/// In the namespace of `beside`.
fn new_workload(beside: &App, i: usize, patch: Value) -> Value {
    let mut app = App::new(LARGE * 2 + i, beside.namespace.clone());
    app.keeps_apart = false;
    merged(app.new_deployment(), patch)
}

/// The pod of a new Job.
fn job_pod(app: &App, i: usize, spec: Value) -> Value {
    let (mut pod, job) = (app.new_pod(spec), format!("new-{i}"));
    pod["metadata"]["labels"] = batch::labels(&job, &format!("5e1f0c3a-77aa-4c1d-9b0e-{i:012x}"));
    let owner = &mut pod["metadata"]["ownerReferences"][0];
    *owner = merged(owner.take(), json!({"apiVersion": "batch/v1", "kind": "Job", "name": job}));
    pod
}

fn required(affinity: &str, term: Value) -> Value {
    json!({"affinity": {affinity: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

fn anywhere(labels: Value) -> Value {
    json!({"topologyKey": HOSTNAME, "namespaceSelector": {}, "labelSelector": {"matchLabels": labels}})
}

const UNKNOWN: &str = r#""verdict":"unknown""#;
const FITS: &str = r#""verdict":"fits""#;
const ALLOWED: &str = r#""allowed":true"#;
const DENIED: &str = r#""allowed":false"#;

/// A pod with a nodeSelector, node affinity and a toleration. A mistake in one leaves it no node.
pub fn plain_pod(app: &App, i: usize, has_mistake: bool) -> Value {
    // Each run of 50 asks for every pool once.
    let pool = i * 7 % POOLS;
    let (mut selected, mut tolerated) = (pool_name(pool), pool_name(pool));
    let mut zones = vec![ZONES[i % 3], ZONES[i / 3 % 3]];
    zones.dedup();
    match (has_mistake, is_dedicated(pool), i.is_multiple_of(2)) {
        (false, ..) => {}
        (true, true, _) => tolerated = "batch".into(),
        (true, false, true) => selected = selected.replace("pool", "pol"),
        (true, false, false) => zones = vec!["north-1d"],
    }
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": zones}]});
    let mut pod = app
        .new_pod(json!({"nodeSelector": {POOL: selected}, "affinity": {"nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}}));
    pod["spec"]["tolerations"][0] =
        json!({"key": DEDICATED, "operator": "Equal", "value": tolerated, "effect": "NoSchedule"});
    pod
}

#[derive(Clone)]
struct Request {
    bytes: Vec<u8>,
    serials: Vec<usize>,
}

/// An endless supply of HTTP requests.
#[derive(Clone)]
pub struct Reviews {
    requests: Vec<Request>,
    sent: usize,
    /// What every answer must hold.
    expected: &'static [&'static str],
}

impl Reviews {
    pub fn for_podfit(cluster: &Cluster, case: Case) -> Self {
        let path = if case == Case::Mutated { "/mutate" } else { "/validate" };
        let variety = if case == Case::ManyTerms { 10 } else { VARIETY };
        Self::new((0..variety).map(|i| case.object(cluster, i)), path, case.expected())
    }

    /// The same reviews, which must get the same answers.
    pub fn for_opa(cluster: &Cluster, case: Case) -> Self {
        Self::new((0..VARIETY).map(|i| case.object(cluster, i)), "/", &case.expected()[..1])
    }

    /// For when podfit may rightly be unsure of the verdict.
    pub fn expecting_only_admission(self) -> Self {
        Self { expected: &[ALLOWED], ..self }
    }

    pub fn admitting(pods: impl Iterator<Item = Value>) -> Self {
        Self::new(pods, "/validate", &[ALLOWED])
    }

    fn new(
        objects: impl Iterator<Item = Value>,
        path: &str,
        expected: &'static [&'static str],
    ) -> Self {
        let requests = objects.map(|object| request(path, object)).collect();
        Self { requests, sent: 0, expected }
    }

    pub fn check(&self, answer: &str) {
        for fact in self.expected {
            assert!(answer.contains(fact), "expected {fact} in the answer: {answer}");
        }
    }

    pub fn next(&mut self) -> &[u8] {
        let (serial, at) = (format!("{:012x}", self.sent), self.sent % self.requests.len());
        self.sent += 1;
        let request = &mut self.requests[at];
        for start in &request.serials {
            request.bytes[*start..][..SERIAL.len()].copy_from_slice(serial.as_bytes());
        }
        &request.bytes
    }
}

fn request(path: &str, mut object: Value) -> Request {
    if let Some(prefix) = object["metadata"]["generateName"].as_str() {
        object["metadata"]["name"] = json!(format!("{prefix}{SERIAL}"));
    }
    let mut review = Review::create(&object).by(CONTROLLER).body;
    review["request"]["uid"] = json!(format!("705ab4f5-6393-11e8-b7cc-{SERIAL}"));
    review["request"]["userInfo"]["groups"] = json!([
        "system:serviceaccounts",
        "system:serviceaccounts:kube-system",
        "system:authenticated"
    ]);
    review["request"]["options"] = json!({"apiVersion": "meta.k8s.io/v1", "kind": "CreateOptions"});
    let body = review.to_string();
    let text = format!(
        "POST {path}?timeout=3s HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: kube-apiserver-admission\r\n\
         Accept: application/json, */*\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    Request { serials: text.match_indices(SERIAL).map(|(at, _)| at).collect(), bytes: text.into() }
}
