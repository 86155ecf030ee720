//! OPA as an admission webhook over TLS, with the cluster's nodes as its data.

use std::fs;
use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::cluster::node::POOL;
use crate::load::Target;
use crate::support::objects::ZONE;
use crate::support::{Certs, Daemon, Port, agent, eventually, program};

/// The only labels that the reviews ask about. OPA is given no others.
const ASKED: [&str; 3] = [POOL, ZONE, "kubernetes.io/os"];

/// What makes OPA fastest: nodes with the same labels and taints are one entry, indexed by label.
fn data(cluster: &Cluster) -> Value {
    let slim = |node: Value| {
        let labels = ASKED.map(|key| (key, node["metadata"]["labels"][key].clone()));
        json!({"labels": Value::from_iter(labels), "taints": node["spec"]["taints"]})
    };
    let nodes = cluster.of_kind("Node").map(|node| slim(node.to_value()));
    let nodes = nodes.unique_by(Value::to_string).collect_vec();
    let index = ASKED.map(|key| {
        let by_value =
            nodes.iter().into_group_map_by(|node| node["labels"][key].as_str().expect("a label"));
        (key, json!(by_value))
    });
    json!({"nodes": nodes, "index": Value::from_iter(index)})
}

pub struct Opa {
    pub target: Target,
    _process: Daemon,
    _port: Port,
    _folder: TempDir,
}

impl Opa {
    pub fn start(cluster: &Cluster) -> Self {
        let folder = TempDir::with_prefix("podfit-opa-").expect("a temporary folder");
        let (certs, port) = (Certs::generate(folder.path()), Port::reserve());
        let write = |name, text: &str| fs::write(folder.path().join(name), text).expect(name);
        write("policy.rego", include_str!("policy.rego"));
        write("data.json", &data(cluster).to_string());

        let mut command = Command::new(program("opa"));
        command.current_dir(folder.path()).env_clear();
        command.args(["run", "--server", "--skip-version-check", "--addr", &port.address()]);
        command.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]);
        // Its fastest settings: no line for each request, and no conversion of the data for each.
        command.args(["--log-level=error", "--optimize-store-for-read-speed"]);
        command.args(["policy.rego", "data.json"]);
        // With so small a heap, Go's default would collect garbage every few reviews.
        command.env("GOGC", "800");
        let mut process = Daemon::spawn(command, folder.path().join("opa.log"));

        let (agent, health) = (agent(&certs.ca_pem), format!("https://{}/health", port.address()));
        eventually("OPA is ready", || {
            process.assert_running();
            agent.get(&health).call().is_ok_and(|response| response.status().is_success())
        });
        let target = Target::new(&port, &certs, process.pid());
        Self { target, _process: process, _port: port, _folder: folder }
    }

    pub fn version() -> String {
        let output = Command::new(program("opa")).arg("version").output().expect("run opa");
        let text = String::from_utf8_lossy(&output.stdout);
        text.lines().find_map(|line| line.strip_prefix("Version: ")).expect("a version").to_owned()
    }
}
