//! Runs the binary, away from the user's kubeconfig and colour settings.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::assert_mentions;
use crate::support::objects::{ZONE, merged, node, requesting, template};

/// A command line whose arguments are separated by white space, run from the repository's root.
pub fn podfit(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podfit"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(line.split_whitespace());
    command.env_clear().env("KUBECONFIG", "/nonexistent");
    command
}

#[derive(Debug, PartialEq)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Run {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("start podfit");
    // If podfit ends without reading, its own message says more than a broken pipe.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    Run { code: output.status.code().expect("an exit status"), stdout, stderr }
}

pub fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// Checks `release`, if there is one, against a snapshot of `cluster`, with `-o json`.
pub fn check(cluster: &[Value], release: &[Value], flags: &str) -> Run {
    let input = if release.is_empty() { "" } else { "-f -" };
    on(cluster, &format!("check -o json {input} {flags}"), release)
}

/// Runs a command line against a snapshot of `cluster`, with `input` as its standard input.
pub fn on(cluster: &[Value], line: &str, input: &[Value]) -> Run {
    let snapshot = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&snapshot, list(cluster)).unwrap();
    run(podfit(line).arg("--snapshot").arg(snapshot.path()), list(input))
}

pub fn check_against(source: &str, path: &Path, release: &[Value], flags: &str) -> Run {
    let input = if release.is_empty() { "" } else { "-f -" };
    run(podfit(&format!("check -o json {input} {flags} {source}")).arg(path), list(release))
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }

    /// Asserts the exit status, and each result as `name verdict`.
    #[track_caller]
    pub fn gives(&self, code: i32, verdicts: &[&str]) -> &Self {
        let describe = |result: &Value| {
            format!("{} {}", result["name"].as_str().unwrap(), result["verdict"].as_str().unwrap())
        };
        let found: Vec<_> =
            self.json()["results"].as_array().unwrap().iter().map(describe).collect();
        assert_eq!(found, verdicts, "{}", self.stdout);
        assert_eq!(self.code, code, "{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn result(&self, name: &str) -> Value {
        let json = self.json();
        let found = json["results"].as_array().unwrap().iter().find(|r| r["name"] == name);
        found.unwrap_or_else(|| panic!("no result for {name}: {self:?}")).clone()
    }

    #[track_caller]
    pub fn says(&self, name: &str, facts: &[&str]) -> &Self {
        assert_mentions(&self.result(name)["findings"].to_string(), facts);
        self
    }

    /// Asserts the exit status, and each workload that is short of pods as `name running/wanted`.
    #[track_caller]
    pub fn is_short_of(&self, code: i32, workloads: &[&str]) -> &Self {
        let describe = |it: &Value| {
            format!("{} {}/{}", it["name"].as_str().unwrap(), it["running"], it["wanted"])
        };
        let short: Vec<_> = self.json()["short"].as_array().unwrap().iter().map(describe).collect();
        assert_eq!(short, workloads, "{}", self.stdout);
        assert_eq!(self.code, code, "{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn mentions(&self, facts: &[&str]) -> &Self {
        assert_mentions(&self.stdout, facts);
        self
    }

    /// Asserts that the run gave no verdict, for a reason that states `facts`.
    #[track_caller]
    pub fn refused(&self, facts: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (2, ""), "{}", self.stderr);
        assert_mentions(&self.stderr, facts);
    }
}

/// A pod labelled `app=APP` on a node.
pub fn running(app: &str, name: &str, node: &str, spec: Value) -> Value {
    merged(
        template(app, spec),
        json!({"apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": node},
            "metadata": {"namespace": "default", "name": name}}),
    )
}

/// A StatefulSet in `default`, with one pod on each of `nodes`.
pub fn running_set(name: &str, nodes: &[&str], spec: Value) -> Vec<Value> {
    let owner = json!({"metadata": {"ownerReferences": [
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "controller": true}]}});
    let pods = nodes.iter().enumerate().map(|(ordinal, node)| {
        merged(running(name, &format!("{name}-{ordinal}"), node, spec.clone()), owner.clone())
    });
    let replicas = nodes.len() as u32;
    let set =
        crate::support::objects::workload("StatefulSet", "default", name, replicas, spec.clone());
    pods.chain([set]).collect()
}

/// The same as a Deployment.
pub fn running_deployment(name: &str, nodes: &[&str], spec: Value) -> Vec<Value> {
    let owner = json!({"metadata": {"labels": {"pod-template-hash": "7d4b9"}, "ownerReferences": [
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-7d4b9"), "controller": true}]}});
    let convert = |object: Value| match object["kind"] == "Pod" {
        true => merged(object, owner.clone()),
        false => merged(object, json!({"kind": "Deployment"})),
    };
    running_set(name, nodes, spec).into_iter().map(convert).collect()
}

/// Nodes `a` and `b` are the old pool, and `c` the new. Each is a zone of its own.
pub fn three_nodes(parts: &[Vec<Value>]) -> Vec<Value> {
    let nodes = [("a", "old"), ("b", "old"), ("c", "new")];
    let nodes = nodes.map(|(name, pool)| node(name, json!({ZONE: name, "pool": pool})));
    [parts.concat(), nodes.into()].concat()
}

pub fn cpu(amount: &str) -> Value {
    requesting(json!({"cpu": amount}))
}

pub fn autoscaler(deployment: &str, max: u32) -> Value {
    json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
        "metadata": {"namespace": "default", "name": deployment},
        "spec": {"maxReplicas": max,
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment}}})
}

pub fn budget(name: &str, app: &str, rule: Value) -> Value {
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "default", "name": name},
        "spec": merged(json!({"selector": {"matchLabels": {"app": app}}}), rule)})
}
