//! Templates whose pods the API server would refuse.

use serde_json::{Value, json};

use super::stage::Stage;
use crate::support::objects::*;
use crate::support::{Options, eventually};

#[test]
#[ignore = "needs K8S_BIN"]
fn a_template_is_warned_about_exactly_when_pod_security_refuses_its_pod() {
    let api_server_flags = vec!["--allow-privileged".to_owned()];
    // podfit's own denial of user 0 under runAsNonRoot would hide the plugin's answer.
    let config = "checks: {placement: warn}";
    let stage = Stage::start_with(Options { api_server_flags, ..Options::default() }, config);
    let hardened = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let in_container = |fields: Value| json!({"containers": [merged(merged(container(json!({})), json!({"securityContext": hardened})), fields)]});
    let context = |fields: Value| in_container(json!({"securityContext": fields}));
    let volume = |source: Value| json!({"volumes": [merged(json!({"name": "v"}), source)]});
    let sysctl = |name| json!({"securityContext": {"sysctls": [{"name": name, "value": "1"}]}});
    let changes = [
        json!({}),
        json!({"hostNetwork": true}),
        json!({"hostPID": true}),
        json!({"hostIPC": true}),
        json!({"securityContext": {"runAsNonRoot": null}}),
        json!({"securityContext": {"runAsUser": 0}}),
        json!({"securityContext": {"seccompProfile": null}}),
        json!({"securityContext": {"appArmorProfile": {"type": "Unconfined"}}}),
        json!({"initContainers": [{"name": "init", "image": "init"}]}),
        sysctl("net.ipv4.tcp_syncookies"),
        sysctl("kernel.msgmax"),
        volume(json!({"hostPath": {"path": "/"}})),
        volume(json!({"emptyDir": {}})),
        volume(json!({"nfs": {"server": "s", "path": "/"}})),
        volume(json!({"fc": {"wwids": ["1"]}})),
        in_container(json!({"ports": [{"containerPort": 80, "hostPort": 80}]})),
        in_container(json!({"lifecycle": {"preStop": {"httpGet": {"host": "db", "port": 80}}}})),
        context(json!({"privileged": true, "allowPrivilegeEscalation": true})),
        context(json!({"allowPrivilegeEscalation": null})),
        context(json!({"runAsNonRoot": false})),
        context(json!({"capabilities": {"drop": null}})),
        context(json!({"capabilities": {"add": ["NET_BIND_SERVICE"]}})),
        context(json!({"capabilities": {"add": ["CHOWN"]}})),
        context(json!({"capabilities": {"add": ["NET_ADMIN"]}})),
        context(json!({"seccompProfile": {"type": "Unconfined"}})),
        context(json!({"seLinuxOptions": {"type": "container_t"}})),
        context(json!({"seLinuxOptions": {"type": "spc_t"}})),
    ];
    let base = merged(
        context(json!({})),
        json!({"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}}),
    );
    let mut refusals = 0;
    for (at, (level, version)) in
        [("baseline", "v1.30"), ("restricted", "v1.30"), ("restricted", "v1.21")]
            .into_iter()
            .enumerate()
    {
        let name = format!("level-{at}");
        let labels = json!({"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version});
        stage.api.create(&merged(namespace(&name), json!({"metadata": {"labels": labels}}))).ok();
        eventually("the level is in force", || {
            !stage.api.dry_run(&pod(&name, "web", json!({"hostPID": true}))).is_ok()
        });
        for change in &changes {
            let spec = merged(base.clone(), change.clone());
            let reply = stage.api.dry_run(&pod(&name, "web", spec.clone()));
            assert!(
                reply.is_ok() || reply.message().contains("violates PodSecurity"),
                "{}",
                reply.message()
            );
            let warnings = stage.api.dry_run(&deployment(&name, "web", 1, spec)).warnings;
            let is_warned = warnings.iter().any(|it| it.contains("Pod Security level"));
            assert_eq!(
                is_warned,
                !reply.is_ok(),
                "{level} {version} {change}: {}",
                reply.message()
            );
            refusals += usize::from(is_warned);
        }
    }
    assert!(refusals > changes.len());
}

#[test]
#[ignore = "needs K8S_BIN"]
fn an_account_made_a_moment_before_is_not_missed() {
    let stage = Stage::start();
    for name in (0..20).map(|at| format!("runner-{at}")) {
        let web = deployment("default", "web", 1, json!({"serviceAccountName": name}));
        stage.api.dry_run(&web).warned(&["ServiceAccount", &name]);
        stage.api.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "default", "name": name}})).ok();
        assert_eq!(stage.api.dry_run(&web).warnings, [""; 0]);
    }
}
