//! The chart, installed by Helm on a real control plane. The test plays the kubelet: it runs each
//! replica with the Deployment's arguments and the ServiceAccount's rights.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::service::Service;
use crate::support::objects::{namespace, node};
use crate::support::{
    Certs, ControlPlane, Daemon, Options, Port, Review, User, eventually, object_path, program,
    tls_config,
};

/// The release is `webhook` in `default`, which is a name in the tests' certificates.
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/default/deployments/webhook";
pub const VALUES: &str = "fullnameOverride=webhook,webhook.failurePolicy=Fail,\
    webhook.timeoutSeconds=30,shutdownDelaySeconds=2,log.level=trace";
pub const OWN_SECRET: &str = "--set tls.mode=existingSecret,tls.existingSecret.name=own \
    --set-file tls.existingSecret.caBundle=tls/ca.crt";

pub struct Installation {
    pub cluster: ControlPlane,
    service: Service,
}

pub struct Replica {
    pub process: Daemon,
    pod: Value,
    port: Port,
    metrics_port: Port,
}

impl Installation {
    /// Installs `chart` on a cluster with one node and the namespace `shop`. No replica runs yet.
    pub fn new(chart: &str, flags: &str) -> Self {
        let service = Service::start();
        let api_server_flags = vec![service.api_server_flag()];
        let cluster = ControlPlane::start_with(Options { api_server_flags, ..Options::api_only() });
        cluster.api.create(&node("n1", json!({}))).ok();
        cluster.api.create(&namespace("shop")).ok();
        for volume in ["config", "tls"] {
            fs::create_dir(cluster.folder().join(volume)).unwrap();
        }
        Certs::generate(&cluster.folder().join("tls"));

        let installation = Self { cluster, service };
        installation.helm(&format!("install podfit {chart} --set {VALUES} {flags}"));
        installation.write_kubeconfig();
        installation
    }

    #[track_caller]
    pub fn helm(&self, line: &str) -> String {
        let output = self.command(program("helm"), line).output().expect("start helm");
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// A command of the cluster's administrator.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, line: &str) -> Command {
        let (mut command, folder) = (Command::new(program), self.cluster.folder());
        command.env_clear().env("HOME", folder).current_dir(folder).args(line.split_whitespace());
        command.env("KUBECONFIG", self.cluster.kubeconfig(User::Admin));
        command
    }

    /// `kind` is `mutating` or `validating`.
    pub fn configuration(&self, kind: &str) -> Value {
        let group = "/apis/admissionregistration.k8s.io/v1";
        self.cluster.api.get(&format!("{group}/{kind}webhookconfigurations/webhook")).ok()
    }

    /// Starts two replicas of the Deployment as it is now, and waits until they are ready.
    pub fn start_replicas(&self) -> [Replica; 2] {
        let config = self.cluster.api.get("/api/v1/namespaces/default/configmaps/webhook").ok();
        let config = config["data"]["config.yaml"].as_str().unwrap();
        fs::write(self.cluster.folder().join("config/config.yaml"), config).unwrap();

        let mut replicas = [(); 2].map(|()| self.spawn_replica());
        for replica in &mut replicas {
            eventually("a replica is ready", || {
                replica.process.assert_running();
                let url = format!("https://{}/readyz", replica.port.address());
                outsider().get(url).call().is_ok_and(|response| response.status() == 200)
            });
            self.service.endpoints.lock().push(replica.port.address());
        }
        replicas
    }

    pub fn stop(&self, mut replica: Replica) {
        self.service.endpoints.lock().retain(|address| *address != replica.port.address());
        replica.process.signal("TERM");
        eventually("a replica stops", || replica.process.exit_status().is_some());
        self.cluster.api.delete_now(&object_path(&replica.pod)).ok();
    }

    fn spawn_replica(&self) -> Replica {
        let (port, metrics_port) = (Port::reserve(), Port::reserve());
        let template = self.cluster.api.get(DEPLOYMENT).ok()["spec"]["template"].take();
        let labels = &template["metadata"]["labels"];
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": template["spec"],
            "metadata": {"namespace": "default", "name": format!("webhook-{port}"), "labels": labels}});
        self.cluster.api.create(&pod).ok();

        let mut command = self.command(env!("CARGO_BIN_EXE_podfit"), "");
        for argument in pod["spec"]["containers"][0]["args"].as_array().unwrap() {
            let argument = argument.as_str().unwrap().replace("/etc/podfit/", "");
            let argument = argument.replace("0.0.0.0:10250", &port.address());
            command.arg(argument.replace("0.0.0.0:10271", &metrics_port.address()));
        }
        command.env("KUBECONFIG", "account.kubeconfig");
        let process = Daemon::spawn(command, self.cluster.folder().join(format!("{port}.log")));
        Replica { process, pod, port, metrics_port }
    }

    fn write_kubeconfig(&self) {
        let token = self.cluster.kubectl().run("create token webhook").ok();
        let admin = fs::read(self.cluster.kubeconfig(User::Admin)).unwrap();
        let mut kubeconfig: Value = serde_json::from_slice(&admin).unwrap();
        kubeconfig["users"][0]["user"]["token"] = json!(token.trim());
        fs::write(self.cluster.folder().join("account.kubeconfig"), kubeconfig.to_string())
            .unwrap();
    }
}

impl Replica {
    /// Posts a review as any pod could, and gives the status and the body.
    pub fn ask(&self, path: &str, review: &Review) -> (u16, String) {
        let request = outsider().post(format!("https://{}{path}", self.port.address()));
        let mut response = request.send(review.body.to_string()).expect("podfit answers");
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    pub fn metrics(&self) -> String {
        let url = format!("http://{}/metrics", self.metrics_port.address());
        outsider().get(url).call().unwrap().body_mut().read_to_string().unwrap()
    }
}

/// A client with no credentials, which does not care who answers.
fn outsider() -> ureq::Agent {
    let tls = tls_config().disable_verification(true).build();
    let config = ureq::Agent::config_builder().tls_config(tls).proxy(None);
    config.http_status_as_error(false).build().into()
}
