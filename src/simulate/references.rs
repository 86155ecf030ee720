//! The Secrets and ConfigMaps that a release's pods need. Only `check` asks, with its user's rights.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Manifest;
use crate::checks::prelude::*;
use crate::engine::{Decision, Diagnostic};
use crate::kinds::Body;
use crate::model::meta::PartialObject;

pub const MISSING: Rule = Setting::Placement.rule(
    "reference-missing",
    "A Secret or ConfigMap that a pod needs is in neither the cluster nor the release",
);

pub const KINDS: [&str; 2] = ["Secret", "ConfigMap"];

/// Each field that holds a reference, with the kind and the field of the name.
const FIELDS: [(&str, &str, &str); 7] = [
    ("secretKeyRef", KINDS[0], "name"),
    ("secretRef", KINDS[0], "name"),
    ("secret", KINDS[0], "name"),
    ("secret", KINDS[0], "secretName"),
    ("configMapKeyRef", KINDS[1], "name"),
    ("configMapRef", KINDS[1], "name"),
    ("configMap", KINDS[1], "name"),
];

pub struct Reference {
    pub kind: &'static str,
    pub name: String,
    path: Path,
}

/// The names that a release makes itself, or has a controller or a hook make.
#[derive(Default)]
pub struct Provided {
    objects: BTreeSet<(String, String)>,
    /// Any word of a hook or of a source of secrets may be the name of what it makes.
    words: BTreeSet<String>,
    /// An operator names what it makes after its object.
    prefixes: BTreeSet<String>,
}

impl Provided {
    pub fn add(&mut self, kind: &str, is_custom: bool, json: &str) {
        let metadata = serde_json::from_str::<PartialObject<ObjectMeta>>(json);
        let Ok(PartialObject { metadata }) = metadata else { return };
        let is_hook = kind == "Job" && !metadata.annotations().helm_hook.is_empty();
        let is_source = ["Secret", "Certificate", "Bundle"].iter().any(|it| kind.contains(it));
        if KINDS.contains(&kind) {
            self.objects.insert((kind.into(), metadata.name.to_string()));
        } else if is_hook || (is_custom && is_source) {
            let words = json.split(|it: char| !it.is_ascii_alphanumeric() && !"-.".contains(it));
            self.words.extend(words.map(str::to_owned));
        } else if is_custom && !kind.ends_with("Monitor") {
            self.words.insert(metadata.name.to_string());
            self.prefixes.insert(format!("{}-", metadata.name));
        }
    }

    pub fn has(&self, Reference { kind, name, .. }: &Reference) -> bool {
        // Kubernetes puts this one into every namespace.
        name == "kube-root-ca.crt"
            || self.objects.contains(&((*kind).to_owned(), name.clone()))
            || self.words.contains(name)
            || self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// Those that are not optional, each once.
pub fn needed_by(Manifest { object, json }: &Manifest) -> Vec<Reference> {
    let templates = match &object.body {
        Body::Pod(_) => vec![""],
        Body::Workload(it) => {
            it.pod_sets(object.kind).iter().map(|set| set.template_path).collect()
        }
        _ => return Vec::new(),
    };
    let (json, mut all) = (serde_json::from_str::<Value>(json).unwrap_or_default(), Vec::new());
    for path in templates.into_iter().map(|template| Path(format!("{template}/spec"))) {
        let mut spec = json.pointer(&path.0).cloned().unwrap_or_default();
        blank_unmounted_volumes(&mut spec);
        collect(&spec, &path, &mut all);
    }
    all
}

/// A kubelet passes over a volume that no container uses.
fn blank_unmounted_volumes(spec: &mut Value) {
    let items = |value: &Value, field: &str| value[field].as_array().cloned().unwrap_or_default();
    let containers = [items(spec, "containers"), items(spec, "initContainers")].concat();
    let mounts = Vec::from_iter(containers.iter().flat_map(|it| items(it, "volumeMounts")));
    let volumes = spec.get_mut("volumes").and_then(Value::as_array_mut).into_iter().flatten();
    for volume in volumes.filter(|volume| mounts.iter().all(|it| it["name"] != volume["name"])) {
        volume.take();
    }
}

fn collect(value: &Value, path: &Path, all: &mut Vec<Reference>) {
    for (at, item) in value.as_array().into_iter().flatten().enumerate() {
        collect(item, &path.join(at), all);
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        let fields = FIELDS.iter().filter(|it| it.0 == key && inner["optional"] != true);
        for (_, kind, field) in fields {
            let is_new = |name: &&str| all.iter().all(|it| (it.kind, &*it.name) != (kind, name));
            if let Some(name) = inner[field].as_str().filter(|it| !it.is_empty()).filter(is_new) {
                all.push(Reference { kind, name: name.into(), path: path.join(key).join(field) });
            }
        }
        collect(inner, &path.join(key), all);
    }
}

impl Reference {
    pub fn warn(&self, decision: &mut Decision) {
        let Self { kind, name, path } = self;
        let reason = format!(
            "cannot start until the {kind} {name} exists: neither the cluster nor these manifests have it."
        );
        decision.verdict = decision.verdict.max(Verdict::Waits);
        decision.diagnostics.push(Diagnostic {
            path: path.clone(),
            fixes: Fix::one("Create it, or correct its name.", []),
            ..Diagnostic::new(&MISSING, Verdict::Waits, &reason)
        });
    }
}
