//! Whether the Service may still lead to a replica that answers only at the plain paths.
//!
//! That is so during an upgrade from a release without secret paths, and a rollback to one.

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::ServiceReference;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use kube::api::{Api, ListParams};

/// Looks only at the Deployment with the Service's name, and so only in podfit's own namespace.
pub async fn needs_plain_paths(
    client: &kube::Client,
    service: &ServiceReference,
) -> kube::Result<bool> {
    let deployments = Api::<Deployment>::namespaced(client.clone(), &service.namespace);
    let Some(Deployment { spec, .. }) = deployments.get_opt(&service.name).await? else {
        return Ok(false);
    };
    // A rollback has changed the template before it has made a pod.
    if !has_secret_paths(spec.template.spec.as_ref()) {
        return Ok(true);
    }
    let selector = spec.selector.match_labels.unwrap_or_default().into_iter().collect();
    let pods = Api::<Pod>::namespaced(client.clone(), &service.namespace);
    let pods = pods.list(&ListParams::default().labels_from(&selector)).await?;
    let now = Timestamp::now();
    Ok(pods.iter().any(|pod| may_serve(pod, now) && !has_secret_paths(pod.spec.as_ref())))
}

fn has_secret_paths(spec: Option<&PodSpec>) -> bool {
    let containers = spec.into_iter().flat_map(|spec| &spec.containers);
    containers.flat_map(|it| it.args.iter().flatten()).any(|arg| arg == "--secret-paths")
}

/// A stopping pod serves until its grace period ends. One on a lost node may stay for long after.
fn may_serve(pod: &Pod, now: Timestamp) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    !matches!(phase, Some("Succeeded" | "Failed"))
        && pod.metadata.deletion_timestamp.as_ref().is_none_or(|end| end.0 > now)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_that_has_ended_or_outstayed_its_grace_period_keeps_nothing_open() {
        let now = "2030-01-01T00:00:10Z".parse().unwrap();
        let serves = |phase: &str, end: Option<&str>| {
            let pod = json!({"metadata": {"deletionTimestamp": end}, "status": {"phase": phase}});
            may_serve(&serde_json::from_value(pod).unwrap(), now)
        };
        assert!(serves("Pending", None) && serves("Running", Some("2030-01-01T00:00:20Z")));
        assert!(!serves("Failed", None) && !serves("Running", Some("2030-01-01T00:00:00Z")));
    }
}
