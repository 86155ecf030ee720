//! Real Kubernetes, set up to answer one question quickly.

mod extender;
pub mod lab;
pub mod scheduler;
mod targets;
pub mod verdicts;

use serde_json::{Value, json};

use crate::support::{Api, object_path};

/// Creates an object with its status, which a plain create drops.
pub fn create_with_status(api: &Api, object: &Value) -> Value {
    let stored = api.create(object).ok();
    match &object["status"] {
        Value::Null => stored,
        status => {
            api.patch(&format!("{}/status", object_path(object)), &json!({"status": status})).ok()
        }
    }
}
