//! One application: a Deployment, its ReplicaSets and their pods.

use serde_json::{Value, json};

use super::managed_fields::with_managed_fields;
use super::node::DEDICATED;
use super::object::slot;
use super::{CREATED, digest, uid};
use crate::support::objects::{HOSTNAME, ZONE, merged, one_per};

/// These average 30.
const REPLICAS: [usize; 8] = [3, 5, 10, 12, 20, 30, 60, 100];
/// The ReplicaSet that runs, and two older ones.
const REVISIONS: usize = 3;

#[derive(Clone)]
pub struct App {
    pub name: String,
    pub namespace: String,
    pub replicas: usize,
    /// It has hard anti-affinity by host, and hard spread by zone.
    pub keeps_apart: bool,
    pub account: String,
    index: usize,
}

impl App {
    pub fn new(index: usize, namespace: String) -> Self {
        let (name, replicas) = (format!("service-{index:04}"), Self::replicas_of(index));
        let account = "default".into();
        Self { name, namespace, replicas, keeps_apart: index % 10 == 3, account, index }
    }

    pub fn replicas_of(index: usize) -> usize {
        REPLICAS[index % REPLICAS.len()]
    }

    pub fn with_own_account(self) -> Self {
        Self { account: self.name.clone(), ..self }
    }

    /// All but its pods. One app in three has an autoscaler.
    pub fn objects(&self) -> Vec<Value> {
        let mut all = vec![service_account(&self.namespace, &self.account), self.deployment()];
        all.extend(self.replica_sets());
        all.extend(self.index.is_multiple_of(3).then(|| self.autoscaler()));
        all
    }

    fn autoscaler(&self) -> Value {
        let cpu = |field: &str, value| json!([{"type": "Resource", "resource": {"name": "cpu", field: value}}]);
        with_managed_fields(
            json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": self.name, "namespace": self.namespace, "labels": self.labels(),
                "uid": slot::UID, "creationTimestamp": CREATED},
            "spec": {"minReplicas": self.replicas.min(2), "maxReplicas": 2 * self.replicas,
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name},
                "metrics": cpu("target", json!({"type": "Utilization", "averageUtilization": 70}))},
            "status": {"currentReplicas": self.replicas, "desiredReplicas": self.replicas,
                "currentMetrics": cpu("current", json!({"averageUtilization": 64})),
                "conditions": [{"type": "AbleToScale", "status": "True", "reason": "ReadyForNewScale",
                    "lastTransitionTime": CREATED}]}}),
        )
    }

    pub fn budget(&self) -> Value {
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
            "metadata": {"name": self.name, "namespace": self.namespace},
            "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": self.name}}}})
    }

    pub fn millicores(&self) -> usize {
        50 * (1 + self.index % 9)
    }

    pub fn pod_name(&self, serial: usize) -> String {
        format!("{}-{serial:05x}", self.replica_set_name(0))
    }

    fn deployment(&self) -> Value {
        with_managed_fields(merged(
            self.new_deployment_bare(),
            json!({"metadata": {"annotations": {"deployment.kubernetes.io/revision": "3"}},
                "status": {"replicas": self.replicas, "updatedReplicas": self.replicas,
                    "readyReplicas": self.replicas, "availableReplicas": self.replicas}}),
        ))
    }

    /// The Deployment as it is created.
    pub fn new_deployment(&self) -> Value {
        with_managed_fields(self.new_deployment_bare())
    }

    fn new_deployment_bare(&self) -> Value {
        let labels = self.labels();
        json!({"apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": self.name, "namespace": self.namespace, "labels": labels,
                "uid": uid(self.index), "creationTimestamp": CREATED, "generation": 3},
            "spec": {"replicas": self.replicas, "selector": {"matchLabels": {"app": self.name}},
                "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600,
                "strategy": {"type": "RollingUpdate",
                    "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}},
                "template": {"metadata": {"labels": labels}, "spec": self.spec(0)}}})
    }

    /// The newest first. `age` counts revisions back from it.
    fn replica_sets(&self) -> [Value; REVISIONS] {
        std::array::from_fn(|age| {
            let (labels, replicas) =
                (self.pod_labels(age), if age == 0 { self.replicas } else { 0 });
            let selector = json!({"app": self.name, "pod-template-hash": self.hash(age)});
            with_managed_fields(json!({"apiVersion": "apps/v1", "kind": "ReplicaSet",
                "metadata": {"name": self.replica_set_name(age), "namespace": self.namespace,
                    "labels": labels, "uid": uid(self.seed(age)), "creationTimestamp": CREATED,
                    "annotations": {"deployment.kubernetes.io/revision": (REVISIONS - age).to_string()},
                    "ownerReferences": [owner("Deployment", &self.name, &uid(self.index))]},
                "spec": {"replicas": replicas, "selector": {"matchLabels": selector},
                    "template": {"metadata": {"labels": labels}, "spec": self.spec(age)}},
                "status": {"replicas": replicas, "readyReplicas": replicas}}))
        })
    }

    /// A pod as the API server shows it to a webhook, with `spec` merged in.
    pub fn new_pod(&self, spec: Value) -> Value {
        let mut pod = with_managed_fields(merged(self.pod(), json!({"spec": spec})));
        pod["status"] = json!({"phase": "Pending", "qosClass": "Burstable"});
        pod
    }

    /// A template for the pods that run.
    pub fn running_pod(&self) -> Value {
        let condition =
            |kind| json!({"type": kind, "status": "True", "lastTransitionTime": CREATED});
        let status = json!({"phase": "Running", "qosClass": "Burstable", "startTime": CREATED,
            "hostIP": "10.0.12.34", "podIP": "10.64.12.34", "podIPs": [{"ip": "10.64.12.34"}],
            "conditions": (["Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition)),
            "containerStatuses": [{"name": "app", "ready": true, "started": true, "restartCount": 0,
                "image": self.image(0), "state": {"running": {"startedAt": CREATED}},
                "imageID": format!("sha256:{}", digest(self.seed(0), 64)),
                "containerID": format!("containerd://{}", digest(self.index, 64))}]});
        let bound = json!({"spec": {"nodeName": slot::NODE}, "status": status});
        with_managed_fields(merged(self.pod(), bound))
    }

    /// The template's pod, with what the built-in admission plugins add.
    fn pod(&self) -> Value {
        let mut spec = self.spec(0);
        for taint in ["not-ready", "unreachable"] {
            let toleration = json!({"key": format!("node.kubernetes.io/{taint}"),
                "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
            spec["tolerations"].as_array_mut().expect("a list").push(toleration);
        }
        spec["priority"] = json!(0);
        spec["volumes"] = json!([{"name": "kube-api-access", "projected": {"sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        ]}}]);
        spec["containers"][0]["volumeMounts"] = json!([{"name": "kube-api-access", "readOnly": true,
            "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]);
        let replica_set = self.replica_set_name(0);
        json!({"apiVersion": "v1", "kind": "Pod", "spec": spec,
            "metadata": {"generateName": format!("{replica_set}-"), "namespace": self.namespace,
                "labels": self.pod_labels(0), "uid": uid(self.index), "creationTimestamp": CREATED,
                "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
                "ownerReferences": [owner("ReplicaSet", &replica_set, &uid(self.seed(0)))]}})
    }

    pub fn spec(&self, age: usize) -> Value {
        let memory = format!("{}Mi", 128 * (1 + self.index % 7));
        let requests = json!({"cpu": format!("{}m", self.millicores()), "memory": memory});
        let spec = json!({
            "containers": [{"name": "app", "image": self.image(age), "imagePullPolicy": "IfNotPresent",
                "resources": {"requests": requests, "limits": {"cpu": "1", "memory": memory}},
                "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
                "env": [{"name": "SERVICE", "value": self.name}, {"name": "LOG_LEVEL", "value": "info"}],
                "readinessProbe": {"httpGet": {"path": "/ready", "port": "http", "scheme": "HTTP"},
                    "periodSeconds": 10, "timeoutSeconds": 1, "failureThreshold": 3},
                "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}],
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "tolerations": [{"key": DEDICATED, "operator": "Exists", "effect": "NoSchedule"}],
            "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "serviceAccountName": self.account,
            "schedulerName": "default-scheduler", "terminationGracePeriodSeconds": 30,
        });
        if !self.keeps_apart {
            return spec;
        }
        merged(merged(spec, one_per(HOSTNAME, &self.name)), spread(&[ZONE], &self.name))
    }

    fn labels(&self) -> Value {
        json!({"app": self.name, "app.kubernetes.io/name": self.name,
            "app.kubernetes.io/part-of": self.namespace, "app.kubernetes.io/managed-by": "Helm"})
    }

    fn pod_labels(&self, age: usize) -> Value {
        merged(self.labels(), json!({"pod-template-hash": self.hash(age)}))
    }

    fn image(&self, age: usize) -> String {
        format!("registry.example.com/{}:1.{}.0", self.name, REVISIONS - age)
    }

    fn replica_set_name(&self, age: usize) -> String {
        format!("{}-{}", self.name, self.hash(age))
    }

    fn hash(&self, age: usize) -> String {
        digest(self.seed(age), 10)
    }

    fn seed(&self, age: usize) -> usize {
        ((age + 1) << 24) + self.index
    }
}

/// The part of a pod's spec that spreads the pods of `app` evenly over each of `keys`.
pub fn spread(keys: &[&str], app: &str) -> Value {
    let constraint = |key| {
        json!({"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": app}}})
    };
    json!({"topologySpreadConstraints": Vec::from_iter(keys.iter().map(constraint))})
}

pub fn owner(kind: &str, name: &str, uid: &str) -> Value {
    json!({"apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" }, "kind": kind,
        "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true})
}

pub fn service_account(namespace: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount",
        "metadata": {"name": name, "namespace": namespace, "uid": slot::UID, "creationTimestamp": CREATED}})
}
