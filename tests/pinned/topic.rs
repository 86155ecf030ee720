//! Runs one topic through the webhook and through `podfit check`.

use std::fs;
use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::shorthand::{self, identity};
use crate::support::objects::merged;
use crate::support::{Podfit, Review};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Topic {
    config: serde_json::Map<String, Value>,
    /// Leaves out the objects of `topics/base.yaml`.
    empty: bool,
    cluster: Vec<Value>,
    /// Each is reviewed alone, and all are checked as one release. A case that names an object of
    /// the cluster is an edit of it.
    cases: Vec<Value>,
    /// Cases for the webhook only. They may set `by` (the user), `was` (what the old object had
    /// instead), `subresource`, `create` and `request` (merged into the review).
    reviews: Vec<Value>,
    /// Objects for the release only.
    manifests: Vec<Value>,
    /// The flags of further runs of `podfit check`.
    checks: Vec<String>,
    /// Whether to show the answers of `/mutate`.
    patches: bool,
}

pub fn transcript(source: &str) -> String {
    let mut topic: Topic = serde_saphyr::from_str(source).unwrap();
    if !topic.empty {
        let base: Vec<Value> = serde_saphyr::from_str(include_str!("topics/base.yaml")).unwrap();
        topic.cluster.splice(..0, base);
    }
    let cluster: Vec<_> = topic.cluster.iter().flat_map(shorthand::with_children).collect();
    let config = json!(topic.config).to_string();
    let podfit = Podfit::on_snapshot(&cluster, &config);
    let mut out = String::new();
    for case in topic.cases.iter().chain(&topic.reviews) {
        out += &topic.review(&podfit, case);
    }

    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: String| fs::write(folder.path().join(name), text).unwrap();
    let documents = |objects: &[Value]| objects.iter().map(|o| format!("---\n{o}\n")).collect();
    let release = topic.manifests.iter().chain(&topic.cases);
    let release: Vec<_> = release.map(|case| shorthand::object(&topic.edited(case))).collect();
    write("cluster.yaml", documents(&cluster));
    write("release.yaml", documents(&release));
    write("config.yaml", config);
    for flags in ["-f release.yaml"].into_iter().chain(topic.checks.iter().map(String::as_str)) {
        out += &check(folder.path(), flags);
        out += &check(folder.path(), &format!("{flags} -o json"));
    }
    out
}

impl Topic {
    fn stored(&self, case: &Value) -> Option<&Value> {
        self.cluster.iter().find(|stored| stored["is"] == case["is"])
    }

    fn edited(&self, case: &Value) -> Value {
        merged(self.stored(case).cloned().unwrap_or_default(), case.clone())
    }

    fn review(&self, podfit: &Podfit, case: &Value) -> String {
        let (kind, namespace, name) = identity(case);
        let edited = self.edited(case);
        let old = match case.get("was") {
            Some(was) => Some(merged(edited.clone(), was.clone())),
            None => self.stored(case).filter(|_| case["create"] != true).cloned(),
        };
        let metadata = json!({"namespace": namespace, "name": name});
        let subresource = case["subresource"].as_str();
        let expand = |short: &Value| match subresource {
            Some("scale") => json!({"apiVersion": "autoscaling/v1", "kind": "Scale",
                "metadata": metadata, "spec": {"replicas": short["replicas"]}}),
            Some("binding") => json!({"apiVersion": "v1", "kind": "Binding",
                "metadata": metadata, "target": {"kind": "Node", "name": short["target"]}}),
            _ => shorthand::object(short),
        };
        let mut review = match old.filter(|_| subresource != Some("binding")) {
            Some(old) => Review::update(&expand(&old), &expand(&edited)),
            None => Review::create(&expand(&edited)),
        };
        if let Some(subresource) = subresource {
            let version = if kind == "Pod" { "v1" } else { "apps/v1" };
            review = review.on_subresource(version, &(kind.to_lowercase() + "s"), subresource);
        }
        review = review.by(case["by"].as_str().unwrap_or("admin"));
        if let Some(patch) = case.get("request") {
            json_patch::merge(&mut review.body["request"], patch);
        }

        let mut out = format!("# {case}\n");
        if kind == "Pod" {
            let mutated = ask(podfit, "/mutate", &review);
            if let Some(patch) = mutated.get("patch") {
                let patch: json_patch::Patch = serde_json::from_value(patch.clone()).unwrap();
                json_patch::patch(&mut review.body["request"]["object"], &patch).unwrap();
            }
            if self.patches {
                out += &format!("/mutate {mutated}\n");
            }
        }
        out + &format!("/validate {}\n\n", ask(podfit, "/validate", &review))
    }
}

/// The response without its uid, and with its patch decoded.
fn ask(podfit: &Podfit, path: &str, review: &Review) -> Value {
    let (status, body) = podfit.post(path, review.body.to_string().as_bytes()).unwrap();
    assert_eq!(status, 200, "{body}");
    let mut response = serde_json::from_str::<Value>(&body).unwrap()["response"].take();
    let uid = response.as_object_mut().unwrap().remove("uid");
    assert_eq!(uid.as_ref(), Some(&review.body["request"]["uid"]));
    if let Some(patch) = response["patch"].as_str() {
        response["patch"] = serde_json::from_slice(&STANDARD.decode(patch).unwrap()).unwrap();
    }
    response
}

fn check(folder: &Path, flags: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_podfit"));
    command.env_clear().env("KUBECONFIG", "/nonexistent").current_dir(folder);
    command.args(["check", "--snapshot", "cluster.yaml", "--config", "config.yaml"]);
    let output = command.args(flags.split(' ')).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    let code = output.status.code().unwrap();
    assert!(code < 2, "{stderr}");
    format!("$ podfit check {flags}\n{stderr}{stdout}exit {code}\n\n")
}
