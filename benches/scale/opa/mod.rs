//! OPA as an admission webhook over TLS, with the cluster's nodes as its data.

use std::collections::HashSet;
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::cluster::node::POOL;
use crate::load::Target;
use crate::support::objects::ZONE;
use crate::support::{Certs, Daemon, Port, agent, eventually, program};

/// The only labels that the reviews ask about. OPA is given no others.
const ASKED: [&str; 3] = [POOL, ZONE, "kubernetes.io/os"];

/// How OPA looks for a node.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    Nodes,
    NodesByLabel,
    /// Nodes with the same labels and taints are one entry.
    Shapes,
    ShapesByLabel,
    /// It admits everything, which is OPA's own floor.
    Nothing,
}

impl Search {
    pub const ALL: [Self; 5] =
        [Self::Nodes, Self::NodesByLabel, Self::Shapes, Self::ShapesByLabel, Self::Nothing];

    pub fn title(self) -> &'static str {
        match self {
            Self::Nodes => "scan of nodes",
            Self::NodesByLabel => "nodes by label",
            Self::Shapes => "scan of node shapes",
            Self::ShapesByLabel => "node shapes by label",
            Self::Nothing => "no check",
        }
    }

    fn rego(self) -> &'static str {
        match self {
            Self::Nodes | Self::Shapes => include_str!("scan.rego"),
            Self::NodesByLabel | Self::ShapesByLabel => include_str!("index.rego"),
            Self::Nothing => include_str!("nothing.rego"),
        }
    }

    fn data(self, cluster: &Cluster) -> Value {
        let slim = |node: Value| {
            let labels = ASKED.map(|key| (key, node["metadata"]["labels"][key].clone()));
            json!({"labels": Value::from_iter(labels), "taints": node["spec"]["taints"]})
        };
        let mut nodes: Vec<_> = cluster.of_kind("Node").map(|node| slim(node.to_value())).collect();
        if !matches!(self, Self::Nodes | Self::NodesByLabel) {
            let mut seen = HashSet::new();
            nodes.retain(|node| seen.insert(node.to_string()));
        }
        let mut index = json!({});
        if matches!(self, Self::NodesByLabel | Self::ShapesByLabel) {
            for (key, node) in ASKED.iter().flat_map(|key| nodes.iter().map(move |it| (key, it))) {
                match &mut index[key][node["labels"][key].as_str().expect("a label")] {
                    Value::Array(entries) => entries.push(node.clone()),
                    none => *none = json!([node]),
                }
            }
        }
        json!({"nodes": nodes, "index": index})
    }
}

pub struct Opa {
    pub target: Target,
    _process: Daemon,
    _port: Port,
    _folder: TempDir,
}

impl Opa {
    pub fn start(cluster: &Cluster, search: Search) -> Self {
        let folder = TempDir::with_prefix("podfit-opa-").expect("a temporary folder");
        let (certs, port) = (Certs::generate(folder.path()), Port::reserve());
        let write = |name, text: &str| fs::write(folder.path().join(name), text).expect(name);
        write("policy.rego", include_str!("policy.rego"));
        write("search.rego", search.rego());
        write("data.json", &search.data(cluster).to_string());

        let mut command = Command::new(program("opa"));
        command.current_dir(folder.path()).env_clear();
        command.args(["run", "--server", "--skip-version-check", "--addr", &port.address()]);
        command.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]);
        // Its fastest settings: no line for each request, and no conversion of the data for each.
        command.args(["--log-level=error", "--optimize-store-for-read-speed"]);
        command.args(["policy.rego", "search.rego", "data.json"]);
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
