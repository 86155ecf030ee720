//! Objects kept as shared JSON text with a few slots, so that 150,000 pods are
//! cheap to hold and send.

use std::io::Write;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::uid_of;
use crate::support::collection_path;

/// Put these in a template where each object has text of its own.
pub mod slot {
    pub const NAME: &str = "$name$";
    pub const NAMESPACE: &str = "$namespace$";
    pub const UID: &str = "$uid$";
    pub const NODE: &str = "$node$";
    pub const OWNER: &str = "$owner$";
    pub const OWNER_UID: &str = "$owner-uid$";
    /// Which of its owner's pods this is.
    pub const ORDINAL: &str = "$ordinal$";
    /// The uid of the claim of that pod.
    pub const CLAIM_UID: &str = "$claim-uid$";
}

pub struct Template {
    kind: String,
    resource: String,
    namespace: Arc<str>,
    /// Text and names of slots, in turn.
    pieces: Vec<String>,
    metadata_pieces: Vec<String>,
}

impl Template {
    pub fn of(object: &Value) -> Arc<Self> {
        let mut object = object.clone();
        object["metadata"]["name"] = json!(slot::NAME);
        object["metadata"]["resourceVersion"] = json!("$version$");
        Arc::new(Self {
            kind: object["kind"].as_str().expect("kind").to_owned(),
            resource: collection_path(&object).rsplit('/').next().expect("a path").to_owned(),
            namespace: object["metadata"]["namespace"].as_str().unwrap_or_default().into(),
            pieces: pieces(&object.to_string()),
            metadata_pieces: pieces(&format!(r#"{{"metadata":{}}}"#, object["metadata"])),
        })
    }

    pub fn named(self: &Arc<Self>, name: impl Into<Arc<str>>) -> Object {
        Object {
            template: Arc::clone(self),
            name: name.into(),
            namespace: Arc::clone(&self.namespace),
            node: Arc::default(),
            owner: Arc::default(),
            ordinal: 0,
        }
    }
}

#[derive(Clone)]
pub struct Object {
    template: Arc<Template>,
    pub name: Arc<str>,
    namespace: Arc<str>,
    pub node: Arc<str>,
    owner: Arc<str>,
    ordinal: usize,
}

impl Object {
    pub fn of(object: &Value) -> Self {
        Template::of(object).named(object["metadata"]["name"].as_str().expect("metadata.name"))
    }

    pub fn on(self, node: &Arc<str>) -> Self {
        Self { node: Arc::clone(node), ..self }
    }

    pub fn within(self, namespace: &Arc<str>) -> Self {
        Self { namespace: Arc::clone(namespace), ..self }
    }

    pub fn owned_by(self, owner: &Arc<str>, ordinal: usize) -> Self {
        Self { owner: Arc::clone(owner), ordinal, ..self }
    }

    pub fn kind(&self) -> &str {
        &self.template.kind
    }

    /// The plural by which the API knows its kind.
    pub fn resource(&self) -> &str {
        &self.template.resource
    }

    /// Empty for a kind that has none.
    pub fn namespace(&self) -> &Arc<str> {
        static NONE: LazyLock<Arc<str>> = LazyLock::new(Arc::default);
        if self.template.namespace.is_empty() { &NONE } else { &self.namespace }
    }

    pub fn render(&self, version: u64, into: &mut Vec<u8>) {
        self.fill(&self.template.pieces, version, into);
    }

    pub fn render_metadata(&self, version: u64, into: &mut Vec<u8>) {
        self.fill(&self.template.metadata_pieces, version, into);
    }

    fn fill(&self, pieces: &[String], version: u64, into: &mut Vec<u8>) {
        for pair in pieces.chunks(2) {
            into.extend_from_slice(pair[0].as_bytes());
            let written = match pair.get(1).map(String::as_str) {
                Some("name") => write!(into, "{}", self.name),
                Some("namespace") => write!(into, "{}", self.namespace),
                Some("uid") => write!(into, "{}", uid_of(&self.name)),
                Some("node") => write!(into, "{}", self.node),
                Some("owner") => write!(into, "{}", self.owner),
                Some("owner-uid") => write!(into, "{}", uid_of(&self.owner)),
                Some("ordinal") => write!(into, "{}", self.ordinal),
                Some("claim-uid") => {
                    write!(into, "{}", uid_of(&claim_name(&self.owner, self.ordinal)))
                }
                Some("version") => write!(into, "{version}"),
                Some(other) => panic!("no slot is named {other:?}"),
                None => Ok(()),
            };
            written.expect("write to memory");
        }
    }

    /// The object without a resource version, as a client would create it.
    pub fn to_value(&self) -> Value {
        let mut json = Vec::new();
        self.render(0, &mut json);
        let mut object: Value = serde_json::from_slice(&json).expect("a template is JSON");
        object["metadata"]["resourceVersion"].take();
        object
    }
}

fn pieces(text: &str) -> Vec<String> {
    text.split('$').map(str::to_owned).collect()
}

pub fn claim_name(stateful_set: &str, ordinal: impl std::fmt::Display) -> String {
    format!("data-{stateful_set}-{ordinal}")
}
