//! What can be learned with rights in one namespace only.

use kube::api::{GetParams, Patch, PatchParams, PostParams};
use kube::client::Body;
use serde_json::json;

use super::api::{Api, Detail, Error, Request, Scope, explained};
use crate::source::prelude::*;

/// What podfit's webhook said to a dry run.
#[derive(Default)]
pub struct Answer {
    pub denials: Vec<String>,
    pub warnings: Vec<String>,
}

/// Whether these credentials may not list all nodes and pods, which placement needs.
pub async fn is_namespace_scoped(api: &Api) -> Result<bool, Error> {
    for kind in [Kind::Node, Kind::Pod] {
        match api.current_version(&Scope::all(kind)).await {
            Err(Error::Forbidden(_)) => return Ok(true),
            other => other?,
        };
    }
    Ok(false)
}

/// Lists the pods, workloads and claims of one namespace. Only the pods are required.
pub async fn list(api: &Api, namespace: &Text, each: &mut dyn FnMut(Listed)) -> Result<(), Error> {
    let workloads = Kind::in_api().filter(|kind| kind.is_workload());
    for kind in workloads.chain([Kind::PersistentVolumeClaim, Kind::Pod]) {
        let read = |json: &str| {
            Object::read(kind, json).into_iter().for_each(|it| each(Listed::Object(it)))
        };
        match api.list(&Scope::around(kind, namespace), Detail::Whole, read).await {
            Err(Error::Forbidden(_)) if kind != Kind::Pod => each(Listed::Skipped(kind)),
            Ok(_) | Err(Error::NotServed) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Gets the webhook's answer by a dry run: for a workload an empty patch, and for a pod the creation
/// of a copy, because the webhook does not judge a pod's updates.
pub async fn dry_run(api: &Api, key: &Key) -> Result<Answer, String> {
    let collection = Scope::around(key.kind, &key.namespace).collection(key.kind.api().version);
    let request = if key.kind == Kind::Pod {
        let (pod, _) = send(api, collection.get(&key.name, &GetParams::default())).await?;
        let metadata = json!({"generateName": "podfit-why-", "labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
        let copy =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]});
        collection
            .create(&PostParams { dry_run: true, ..PostParams::default() }, copy.to_string().into())
    } else {
        collection.patch(&key.name, &PatchParams::default().dry_run(), &Patch::Merge(json!({})))
    };
    let (body, warnings) = send(api, request).await?;
    let mut answer = Answer { warnings, ..Answer::default() };
    if body["kind"] == "Status" {
        // The copy is charged to the quota on top of the pod itself, so that refusal means nothing.
        let is_telling =
            |reason: &&str| key.kind != Kind::Pod || !reason.contains("exceeded quota");
        let message = body["message"].as_str().unwrap_or_default();
        match message.split_once(r#"podfit.io" denied the request: "#) {
            Some((_, denial)) => {
                answer.denials.extend(denial.split(" Also, ").filter(is_telling).map(str::to_owned))
            }
            None if is_telling(&message) && answer.warnings.is_empty() => {
                return Err(message.to_owned());
            }
            None => {}
        }
    }
    Ok(answer)
}

/// The answer, whatever its status, with podfit's warnings. kube's typed calls drop those.
async fn send(api: &Api, request: Request) -> Result<(Value, Vec<String>), String> {
    let request = request.map_err(|error| explained(&error))?;
    let is_read = request.method() == http::Method::GET;
    let (head, body) =
        api.client.send(request.map(Body::from)).await.map_err(|it| explained(&it))?.into_parts();
    let bytes = body.collect_bytes().await.map_err(|error| explained(&error))?;
    let body: Value = serde_json::from_slice(&bytes)
        .map_err(|_| format!("the API server answered {}", head.status))?;
    if is_read && !head.status.is_success() {
        return Err(body["message"].as_str().unwrap_or_default().to_owned());
    }
    let warnings = head.headers.get_all(http::header::WARNING).iter().filter_map(|header| {
        let text: String =
            serde_json::from_slice(header.as_bytes().strip_prefix(b"299 - ")?).ok()?;
        text.strip_prefix("podfit: ").map(str::to_owned)
    });
    Ok((body, warnings.collect()))
}
