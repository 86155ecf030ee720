//! Writing an AdmissionReview's answer.

use base64::Engine;
use serde::Serialize;

use crate::engine::Decision;

pub const API_VERSION: &str = "admission.k8s.io/v1";
/// Past this many bytes in all, the API server cuts every warning short.
const MAX_WARNING_BYTES: usize = 4096;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: &'a Response<'a>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audit_annotations: Option<Audit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Status {
    status: &'static str,
    code: u16,
    reason: &'static str,
    message: String,
}

#[derive(Serialize)]
struct Audit {
    verdict: &'static str,
    /// The rule of the worst finding.
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'static str>,
}

impl<'a> Response<'a> {
    pub fn validated(uid: &'a str, decision: &Decision) -> Self {
        let denied =
            |message| Status { status: "Failure", code: 403, reason: "Forbidden", message };
        Self {
            uid,
            allowed: !decision.is_denied(),
            status: decision.denial().map(inert).map(denied),
            audit_annotations: Some(Audit {
                verdict: decision.verdict.name(),
                rule: decision.diagnostics.first().map(|worst| worst.rule.name),
            }),
            warnings: warnings(decision),
            ..Self::default()
        }
    }

    /// `decision` holds only warnings: mutation never denies.
    pub fn mutated(uid: &'a str, patch: &json_patch::Patch, decision: &Decision) -> Self {
        let json = serde_json::to_vec(patch).ok().filter(|_| !patch.is_empty());
        Self {
            uid,
            allowed: true,
            patch_type: json.is_some().then_some("JSONPatch"),
            patch: json.map(|json| base64::engine::general_purpose::STANDARD.encode(json)),
            warnings: warnings(decision),
            ..Self::default()
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        let envelope =
            Envelope { api_version: API_VERSION, kind: "AdmissionReview", response: self };
        serde_json::to_vec(&envelope).unwrap_or_default()
    }
}

/// kubectl prints an answer's text as it is, and CI runners obey `##[error]` anywhere in a line.
fn inert(text: String) -> String {
    text.replace("##", r"#\u0023")
}

/// Each starts with `podfit:`, since kubectl does not say which webhook sent it.
fn warnings(decision: &Decision) -> Vec<String> {
    let mut bytes = 0;
    let named = decision.warnings().map(|warning| inert(format!("podfit: {warning}")));
    named
        .take_while(|warning| {
            bytes += warning.len();
            bytes <= MAX_WARNING_BYTES
        })
        .collect()
}
