//! From the paths and edits of findings, which follow the predicted pod, to the manifest as written.

use serde_json::Value;

use crate::diagnostic::Path;
use crate::engine::{Decision, Diagnostic};

/// A field that a default or a controller adds is not in the manifest, nor may its parents be.
pub fn clamp_paths(decision: &mut Decision, manifest: &Value) {
    for Diagnostic { path: Path(pointer), .. } in &mut decision.diagnostics {
        while let Some(at) = pointer
            .rfind('/')
            .filter(|at| manifest.pointer(&pointer[..*at]).is_none_or(Value::is_null))
        {
            pointer.truncate(at);
        }
    }
}
