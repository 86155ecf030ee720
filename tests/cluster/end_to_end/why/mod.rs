//! One stuck object for each rule: `podfit why` must name the cause, and its fix must work.

mod bound;
mod never_created;
mod no_node;
mod part_way;
mod tenant;
mod volumes;

use std::process::Command;

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::*;
use crate::support::{
    Options, User, assert_mentions, eventually, kubernetes_minor, object_path, wait_for,
};

const NS: &str = "default";

/// The webhook is off, so that objects get stuck as they do without it.
fn start() -> Stage {
    start_with(Vec::new())
}

fn start_with(api_server_flags: Vec<String>) -> Stage {
    let controllers = &[
        "deployment",
        "replicaset",
        "statefulset",
        "daemonset",
        "job",
        "serviceaccount",
        "resourcequota",
        "garbagecollector",
        "persistentvolume-binder",
    ];
    Stage::start_with(Options { controllers, api_server_flags, ..Options::default() }, "mode: off")
}

fn web(replicas: u32, spec: Value) -> Value {
    deployment(NS, "web", replicas, spec)
}

fn cpu(amount: &str) -> Value {
    requesting(json!({"cpu": amount}))
}

fn sized(resources: Value) -> Value {
    json!({"containers": [container(resources)]})
}

impl Stage {
    fn why(&self, user: User, arguments: &str) -> Value {
        let mut why = Command::new(env!("CARGO_BIN_EXE_podfit"));
        why.env_clear()
            .env("KUBECONFIG", self.cluster.kubeconfig(user))
            .current_dir(self.cluster.folder());
        let output = why
            .args(["why", "-o", "json"])
            .args(arguments.split_whitespace())
            .output()
            .expect("run podfit");
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    }

    /// Waits until the object is stuck and the scheduler or controller has said so, and asserts the cause.
    #[track_caller]
    fn stuck(&self, object: &Value, rule: &str, flags: &str) -> Value {
        let name = format!(
            "{}/{} {flags}",
            object["kind"].as_str().unwrap(),
            object["metadata"]["name"].as_str().unwrap()
        );
        let case = wait_for(&format!("Kubernetes gives up on {rule}"), || {
            let case = self.why(User::Admin, &name)["results"][0].take();
            (case["quotes"] != json!([])
                || ["node-not-available", "node-too-small"].contains(&rule))
            .then_some(case)
        });
        assert_eq!(case["findings"][0]["rule"], rule, "{case:#}");
        case
    }

    /// Applies the first patch to the real object, and does what the notes add.
    #[track_caller]
    fn follow_patch(&self, object: &Value, case: &Value) {
        let fixes = case["findings"][0]["fixes"].as_array().unwrap();
        let patch = fixes
            .iter()
            .find_map(|fix| fix.get("patch"))
            .unwrap_or_else(|| panic!("no patch: {case:#}"));
        assert_eq!(case["findingsIn"]["kind"], object["kind"], "{case:#}");
        let notes = case["notes"].to_string();
        if notes.contains("create it anew") {
            let mut mended = object.clone();
            json_patch::patch(
                &mut mended,
                &serde_json::from_value::<json_patch::Patch>(patch.clone()).unwrap(),
            )
            .unwrap();
            self.remove(object);
            self.api.create(&mended).ok();
            return;
        }
        let target = format!(
            "{}/{}",
            object["kind"].as_str().unwrap(),
            object["metadata"]["name"].as_str().unwrap()
        );
        self.kubectl.run(&format!("patch {target} --type json -p {patch}")).ok();
        if notes.contains("delete the Pending pods") {
            eventually("its controller has seen the change", || {
                let now = self.api.get(&object_path(object)).ok();
                now["status"]["observedGeneration"] == now["metadata"]["generation"]
            });
            self.api.delete_all("/api/v1/namespaces/default/pods?fieldSelector=spec.nodeName%3D");
        }
    }

    #[track_caller]
    fn runs(&self, object: &Value) {
        match object["kind"].as_str() {
            Some("Pod") => drop(self.running(object)),
            Some("Deployment" | "StatefulSet") => self.rolled_out(object),
            Some("DaemonSet") => {
                drop(self.kubectl.run("rollout status daemonset/agent --timeout 60s").ok())
            }
            _ => eventually("its pod runs", || {
                self.api.list("/api/v1/pods?fieldSelector=status.phase%3DRunning").len() == 1
            }),
        }
        eventually("nothing is stuck", || self.why(User::Admin, "")["results"] == json!([]));
    }

    fn remove(&self, object: &Value) {
        let path = object_path(object);
        self.api.delete(&format!("{path}?propagationPolicy=Background"));
        let pods = format!(
            "/api/v1/namespaces/default/pods?labelSelector=app%3D{}",
            object["metadata"]["name"].as_str().unwrap()
        );
        eventually("it is gone", || {
            self.api.get(&path).code == 404 && self.api.list(&pods).is_empty()
        });
    }

    #[track_caller]
    fn cured_by_patch(&self, rule: &str, object: Value) {
        self.api.create(&object).ok();
        self.follow_patch(&object, &self.stuck(&object, rule, ""));
        self.runs(&object);
        self.remove(&object);
    }

    /// For a cure that lies with the cluster: `says` is what points to it.
    #[track_caller]
    fn cured_by(&self, rule: &str, object: Value, says: &[&str], cure: impl FnOnce()) {
        self.api.create(&object).ok();
        assert_mentions(&self.stuck(&object, rule, "").to_string(), says);
        cure();
        self.runs(&object);
        self.remove(&object);
    }

    fn add(&self, object: &Value) {
        self.api.create(object).ok();
    }
}
