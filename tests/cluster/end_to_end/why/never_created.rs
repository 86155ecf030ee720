//! Pods that their controller cannot create.

use super::*;

impl Stage {
    fn with_policy(&self, policy: Value, test: impl FnOnce(&str)) {
        let path = object_path(&self.api.create(&policy).ok());
        eventually("the policy is in force", || {
            let too_large = pod(
                NS,
                "probe",
                sized(json!({"requests": {"cpu": "1m"}, "limits": {"cpu": "99"}})),
            );
            match policy["kind"] == "ResourceQuota" {
                true => self.api.get(&path).ok()["status"]["used"].is_object(),
                false => !self.api.dry_run(&too_large).is_ok(),
            }
        });
        test(&path);
        self.api.delete(&path).ok();
    }
}

#[test]
#[ignore = "needs K8S_BIN"]
fn what_is_never_created() {
    let stage = &start();
    let raise = |path: &str, hard: Value| {
        drop(stage.api.patch(path, &json!({"spec": {"hard": hard}})).ok())
    };
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9});
    stage.cured_by(
        "class-missing",
        web(1, json!({"priorityClassName": "high"})),
        &["PriorityClass high", "FailedCreate"],
        || stage.add(&class),
    );

    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": NS, "name": "runner"}});
    stage.cured_by(
        "service-account-missing",
        web(1, json!({"serviceAccountName": "runner"})),
        &["Create it."],
        || stage.add(&account),
    );

    let enforce = |level: &str| {
        stage
            .kubectl
            .run(&format!(
                "label --overwrite namespace default pod-security.kubernetes.io/enforce={level}"
            ))
            .ok()
    };
    let on_host = json!({"hostPID": true});
    enforce("baseline");
    eventually("the level is in force", || {
        !stage.api.dry_run(&pod(NS, "probe", on_host.clone())).is_ok()
    });
    stage.cured_by("pod-security", web(1, on_host), &["enforce=privileged"], || {
        drop(enforce("privileged"))
    });

    stage.with_policy(quota(NS, "sets", json!({"count/replicasets.apps": "0"})), |path| {
        stage.cured_by("quota-exceeded", web(1, json!({})), &["count/replicasets.apps"], || {
            raise(path, json!({"count/replicasets.apps": "1"}))
        });
    });
    stage.with_policy(quota(NS, "team", json!({"requests.cpu": "2"})), |path| {
        let chain = r#""kind":"ReplicaSet""#;
        stage.cured_by(
            "quota-too-small",
            web(3, cpu("1")),
            &["Raise the quota to 3", "\"missing\":1", chain],
            || raise(path, json!({"requests.cpu": "3"})),
        );
        eventually("the quota is free", || {
            stage.api.get(path).ok()["status"]["used"]["requests.cpu"] == "0"
        });
        let other = pod(NS, "other", cpu("2"));
        stage.add(&other);
        stage.cured_by("quota-in-use", web(2, cpu("1")), &["Raise the quota to 4"], || {
            raise(path, json!({"requests.cpu": "4"}))
        });
        stage.remove(&other);
        stage.cured_by_patch("quota-must-specify", web(1, json!({})));
    });

    let range =
        |item: Value| limit_range(NS, "sizes", json!([merged(json!({"type": "Container"}), item)]));
    let both = |request: &str, limit: &str| {
        sized(json!({"requests": {"cpu": request}, "limits": {"cpu": limit}}))
    };
    let bounds = json!({"min": {"cpu": "100m"}, "max": {"cpu": "2"}, "default": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "4"}});
    stage.with_policy(range(bounds), |_| {
        stage.cured_by_patch("limit-range-max", web(1, both("1", "2100m")));
        stage.cured_by_patch("limit-range-min", web(1, both("50m", "100m")));
        stage.cured_by_patch("limit-range-ratio", web(1, both("200m", "1")));
        stage.cured_by_patch("request-above-limit", web(1, cpu("1500m")));
        if kubernetes_minor() >= 34 {
            stage.cured_by_patch(
                "containers-above-pod",
                web(1, json!({"resources": {"limits": {"cpu": "500m"}}})),
            );
        }
    });
}

/// The API server is set up as GKE's is.
#[test]
#[ignore = "needs K8S_BIN"]
fn a_critical_pod_without_a_quota_for_its_class() {
    let scopes = json!([{"scopeName": "PriorityClass", "operator": "In", "values": ["system-node-critical"]}]);
    let limited = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "ResourceQuotaConfiguration",
        "limitedResources": [{"resource": "pods", "matchScopes": scopes}]});
    let admission = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
        "plugins": [{"name": "ResourceQuota", "configuration": limited}]});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, admission.to_string()).unwrap();
    let stage =
        &start_with(vec![format!("--admission-control-config-file={}", file.path().display())]);

    let scoped = |namespace, name| {
        merged(
            quota(namespace, name, json!({"pods": "9"})),
            json!({"spec": {"scopeSelector": {"matchExpressions": scopes}}}),
        )
    };
    stage.add(&scoped("kube-system", "gcp-critical-pods"));
    stage.cured_by(
        "critical-priority-needs-quota",
        web(1, json!({"priorityClassName": "system-node-critical"})),
        &["Add a ResourceQuota", "insufficient quota"],
        || stage.add(&scoped(NS, "critical")),
    );
}
