//! Admission reviews as the API server sends them, and podfit's answers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::api::resource_name;
use super::assert_mentions;

pub struct Review {
    /// The whole AdmissionReview.
    pub body: Value,
}

impl Review {
    pub fn create(object: &Value) -> Self {
        let kind = object["kind"].as_str().expect("kind");
        let api_version = object["apiVersion"].as_str().expect("apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = json!({"group": group, "version": version, "resource": resource_name(kind)});
        let kind = json!({"group": group, "version": version, "kind": kind});
        let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
            "uid": format!("{:032x}", fastrand::u128(..)),
            "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
            "name": object["metadata"]["name"].as_str().unwrap_or_default(),
            "namespace": object["metadata"]["namespace"].as_str().unwrap_or_default(),
            "operation": "CREATE", "userInfo": {"username": "admin"}, "dryRun": false,
            "object": object, "oldObject": null,
        }});
        Self { body }
    }

    pub fn update(old: &Value, new: &Value) -> Self {
        let mut review = Self::create(new);
        review.body["request"]["operation"] = json!("UPDATE");
        review.body["request"]["oldObject"] = old.clone();
        review
    }

    /// Addresses a subresource, such as `scale` of `apps/v1` `deployments`, or
    /// `binding` of `v1` `pods`.
    pub fn on_subresource(mut self, api_version: &str, resource: &str, subresource: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let request = &mut self.body["request"];
        for field in ["resource", "requestResource"] {
            request[field] = json!({"group": group, "version": version, "resource": resource});
        }
        for field in ["subResource", "requestSubResource"] {
            request[field] = json!(subresource);
        }
        self
    }

    pub fn by(mut self, user: &str) -> Self {
        self.body["request"]["userInfo"]["username"] = json!(user);
        self
    }
}

#[derive(Debug)]
pub struct Answer {
    pub allowed: bool,
    /// The reason of a denial; otherwise empty.
    pub message: String,
    pub warnings: Vec<String>,
    /// The `verdict` audit annotation; empty if there is none.
    pub verdict: String,
    /// That of the worst finding.
    pub rule: String,
    pub patch: json_patch::Patch,
}

impl Answer {
    #[track_caller]
    pub(super) fn to(review: &Review, body: &str) -> Self {
        let body: Value = serde_json::from_str(body).expect("the answer is JSON");
        let response = &body["response"];
        assert_eq!(
            response["uid"], review.body["request"]["uid"],
            "the answer keeps the review's uid"
        );
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let patch = response["patch"]
            .as_str()
            .map(|patch| STANDARD.decode(patch).expect("the patch is base64"));
        Self {
            allowed: response["allowed"].as_bool().expect("response.allowed"),
            message: text(&response["status"]["message"]),
            warnings: response["warnings"].as_array().into_iter().flatten().map(text).collect(),
            verdict: text(&response["auditAnnotations"]["verdict"]),
            rule: text(&response["auditAnnotations"]["rule"]),
            patch: patch
                .map(|patch| serde_json::from_slice(&patch).expect("a JSON patch"))
                .unwrap_or_default(),
        }
    }

    /// `object` with the patch applied.
    #[track_caller]
    pub fn patched(&self, object: &Value) -> Value {
        let mut object = object.clone();
        json_patch::patch(&mut object, &self.patch).expect("the patch applies");
        object
    }

    /// Asserts a denial that states `facts`, and gives its reason.
    #[track_caller]
    pub fn denied(&self, facts: &[&str]) -> &str {
        assert!(!self.allowed, "expected a denial: {self:?}");
        assert_mentions(&self.message, facts);
        &self.message
    }
}
