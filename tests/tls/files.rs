//! Certificates from files, the throwaway one, and client certificates.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use rcgen::{CertificateParams, KeyPair, date_time_ymd};
use serde_json::json;
use tempfile::TempDir;

use crate::server::Server;
use crate::support::{Certs, assert_mentions, eventually, objects, wait_for};
use crate::support::{ControlPlane, Options, Podfit, register_webhooks};

fn serve(folder: &TempDir, flags: &str) -> Server {
    let node = objects::node("n1", json!({}));
    fs::write(folder.path().join("cluster.json"), node.to_string()).unwrap();
    Server::spawn(folder.path(), &format!("--snapshot cluster.json {flags}"))
}

fn certs(folder: &TempDir, name: &str) -> Certs {
    let path = folder.path().join(name);
    fs::create_dir(&path).unwrap();
    Certs::generate(&path)
}

/// Points `..data` at another folder in one step, as the kubelet updates a Secret volume.
fn swap(volume: &Path, version: &str) {
    symlink(version, volume.join("..data_tmp")).unwrap();
    fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
}

#[test]
fn files_reload_through_a_symlink_swap_and_a_bad_pair_is_ignored() {
    let folder = TempDir::new().unwrap();
    let [first, broken, second] = ["first", "broken", "second"].map(|name| certs(&folder, name));
    fs::copy(&first.key, &broken.key).unwrap();
    swap(folder.path(), "first");
    for file in ["tls.crt", "tls.key"] {
        symlink(format!("..data/{file}"), folder.path().join(file)).unwrap();
    }
    let server = serve(&folder, "--tls-cert tls.crt --tls-key tls.key");
    eventually("the first pair is served", || server.is_ready(&first.ca_pem));

    swap(folder.path(), "broken");
    server.await_log("tls.key: this is not the key of the first certificate in tls.crt");
    assert!(server.is_ready(&first.ca_pem));

    swap(folder.path(), "second");
    eventually("the second pair is served", || server.is_ready(&second.ca_pem));
    assert!(!server.is_ready(&first.ca_pem));
}

#[test]
fn bad_certificates_and_flags_stop_start_up_with_the_cause() {
    let folder = TempDir::new().unwrap();
    let [a, _] = ["a", "b"].map(|name| certs(&folder, name));
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write("cut.crt", &format!("# a comment\n{}", &a.ca_pem[..200]));
    let key = KeyPair::from_pem(&fs::read_to_string(&a.key).unwrap()).unwrap();
    let mut params = CertificateParams::default();
    params.not_after = date_time_ymd(2020, 1, 1);
    write("old.crt", &params.self_signed(&key).unwrap().pem());

    for (flags, cause) in [
        ("--tls-cert none.crt --tls-key a/tls.key", "none.crt: No such file"),
        ("--tls-cert cut.crt --tls-key a/tls.key", "cut.crt: certificate 1 is cut short"),
        (
            "--tls-cert old.crt --tls-key a/tls.key",
            "old.crt: the first certificate expired at 2020",
        ),
        ("--tls-cert a/tls.key --tls-key a/tls.crt", "a/tls.key: no certificate found"),
        ("--tls-cert a/tls.crt --tls-key b/tls.key", "b/tls.key: this is not the key"),
        ("--client-ca cluster.json", "cluster.json: no certificate found"),
        ("--tls-cert a/tls.crt", "--tls-key"),
        ("--tls-secret a/b/c", "expected a Kubernetes name"),
        ("--tls-secret ca --tls-lifetime 1s", "expected a duration from 10s"),
        ("--tls-lifetime 1h", "--tls-secret"),
    ] {
        let mut server = serve(&folder, flags);
        let status = wait_for("podfit gives up", || server.process.exit_status());
        assert_eq!(status.code(), Some(2), "{flags}");
        assert_mentions(&server.process.log(), &[cause]);
    }
}

#[test]
fn with_no_flag_there_is_a_throwaway_certificate() {
    let folder = TempDir::new().unwrap();
    let server = serve(&folder, "");
    eventually("podfit is ready", || server.probe("/readyz") == Some(200));
}

#[test]
fn reviews_need_a_client_certificate_and_probes_do_not() {
    let folder = TempDir::new().unwrap();
    let [own, caller, other] = ["own", "caller", "other"].map(|name| certs(&folder, name));
    let flags = "--tls-cert own/tls.crt --tls-key own/tls.key --client-ca caller/ca.crt";
    let server = serve(&folder, flags);
    eventually("a probe passes", || server.is_ready(&own.ca_pem));
    let review = |path, caller| server.review(path, &own.ca_pem, caller).ok();

    for path in ["/mutate", "/validate"] {
        assert_eq!(review(path, Some(&caller)), Some(200));
        assert_eq!(review(path, None), Some(403));
        assert_eq!(review(path, Some(&other)), None);
    }

    fs::rename(&other.ca, &caller.ca).unwrap();
    eventually("the new CA is trusted", || review("/validate", Some(&other)) == Some(200));
    assert_eq!(review("/validate", Some(&caller)), None);
}

#[test]
#[ignore = "needs K8S_BIN"]
fn a_real_api_server_presents_its_client_certificate() {
    let folder = TempDir::new().unwrap();
    let caller = certs(&folder, "caller");
    let write = |name, content: serde_json::Value| {
        let path = folder.path().join(name);
        fs::write(&path, content.to_string()).unwrap();
        path
    };
    let user = json!({"client-certificate": caller.cert, "client-key": caller.key});
    let users =
        json!({"apiVersion": "v1", "kind": "Config", "users": [{"name": "*", "user": user}]});
    let version = "apiserver.config.k8s.io/v1";
    let plugin = json!({"apiVersion": version, "kind": "WebhookAdmissionConfiguration",
        "kubeConfigFile": write("users.json", users)});
    let plugins = ["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"]
        .map(|name| json!({"name": name, "configuration": plugin}));
    let file = json!({"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins});
    let flag =
        format!("--admission-control-config-file={}", write("admission.json", file).display());
    let cluster =
        ControlPlane::start_with(Options { api_server_flags: vec![flag], ..Options::api_only() });

    let snapshot = write("cluster.json", objects::node("n1", json!({})));
    let flags = [Path::new("--snapshot"), &snapshot, Path::new("--client-ca"), &caller.ca];
    let podfit = Podfit::spawn(flags, "{}").ready();
    register_webhooks(&cluster.api, &podfit);
    let huge = objects::pod("default", "huge", objects::requesting(json!({"cpu": "99"})));
    cluster.api.create(&huge).denied(&["cpu"]);
}
