//! A `podfit serve` process, on a snapshot or on a live cluster.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use ureq::Agent;

use super::{Answer, Certs, ControlPlane, Daemon, Port, Review, User, agent, eventually, wait_for};

pub struct Podfit {
    pub process: Daemon,
    pub certs: Certs,
    pub port: Port,
    metrics_port: Port,
    agent: Agent,
    folder: TempDir,
}

impl Podfit {
    /// Serves a cluster made of `objects`.
    /// `config` is the configuration file's text; `{}` gives the defaults.
    pub fn on_snapshot(objects: &[Value], config: &str) -> Self {
        let folder = new_folder();
        let snapshot = folder.path().join("cluster.json");
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        fs::write(&snapshot, list.to_string()).expect("write the snapshot");
        Self::spawn_in(folder, [OsStr::new("--snapshot"), snapshot.as_os_str()], config).ready()
    }

    pub fn on_snapshot_file(snapshot: &Path, config: &str) -> Self {
        Self::spawn([OsStr::new("--snapshot"), snapshot.as_os_str()], config).ready()
    }

    /// Watches `cluster` with read-only rights.
    /// The API server calls it only after `register_webhooks`.
    pub fn on_cluster(cluster: &ControlPlane, config: &str) -> Self {
        Self::spawn(
            [OsStr::new("--kubeconfig"), cluster.kubeconfig(User::Podfit).as_os_str()],
            config,
        )
        .ready()
    }

    /// Starts the server without waiting for it. `flags` name its source of cluster state.
    pub fn spawn(flags: impl IntoIterator<Item = impl AsRef<OsStr>>, config: &str) -> Self {
        Self::spawn_in(new_folder(), flags, config)
    }

    /// Restarts it after `change` has set up its command further.
    pub fn restarted(mut self, change: impl FnOnce(&mut Command)) -> Self {
        change(&mut self.process.command);
        self.process.restart();
        self.ready()
    }

    fn spawn_in(
        folder: TempDir,
        flags: impl IntoIterator<Item = impl AsRef<OsStr>>,
        config: &str,
    ) -> Self {
        let certs = Certs::generate(folder.path());
        let (port, metrics_port) = (Port::reserve(), Port::reserve());
        let config_file = folder.path().join("config.yaml");
        fs::write(&config_file, config).expect("write the configuration");

        let binary = std::env::var_os("PODFIT_BIN").filter(|path| !path.is_empty());
        let mut command = Command::new(binary.unwrap_or(env!("CARGO_BIN_EXE_podfit").into()));
        // With no inherited environment and a home of its own, it cannot find the user's cluster.
        command.env_clear().env("HOME", folder.path());
        command.args([
            "serve",
            "--listen",
            &port.address(),
            "--metrics-listen",
            &metrics_port.address(),
        ]);
        command.arg("--tls-cert").arg(&certs.cert).arg("--tls-key").arg(&certs.key);
        command.arg("--config").arg(config_file).args(flags);
        let process = Daemon::spawn(command, folder.path().join("podfit.log"));
        Self { process, agent: agent(&certs.ca_pem), certs, port, metrics_port, folder }
    }

    /// Waits until `/readyz` passes.
    pub fn ready(mut self) -> Self {
        eventually("podfit is ready", || {
            self.process.assert_running();
            self.status("/readyz") == Some(200)
        });
        self
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.port.address())
    }

    /// The status of a GET, or `None` if nothing answers.
    pub fn status(&self, path: &str) -> Option<u16> {
        self.agent.get(self.url(path)).call().ok().map(|response| response.status().as_u16())
    }

    /// Posts any bytes, and gives the status and body.
    pub fn post(&self, path: &str, body: &[u8]) -> Result<(u16, String), ureq::Error> {
        let mut response =
            self.agent.post(self.url(path)).content_type("application/json").send(body)?;
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }

    #[track_caller]
    pub fn mutate(&self, review: &Review) -> Answer {
        self.ask("/mutate", review)
    }

    #[track_caller]
    pub fn validate(&self, review: &Review) -> Answer {
        self.ask("/validate", review)
    }

    #[track_caller]
    fn ask(&self, path: &str, review: &Review) -> Answer {
        let (status, body) =
            self.post(path, review.body.to_string().as_bytes()).expect("podfit answers");
        assert_eq!(status, 200, "{path}: {body}");
        Answer::to(review, &body)
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    /// The log once it holds `text`. Lines are written in order, but may trail the answer.
    #[track_caller]
    pub fn log_with(&self, text: &str) -> String {
        wait_for(&format!("podfit logs {text:?}"), || {
            Some(self.log()).filter(|log| log.contains(text))
        })
    }

    pub fn metrics(&self) -> String {
        let response =
            self.agent.get(format!("http://{}/metrics", self.metrics_port.address())).call();
        response
            .and_then(|mut response| response.body_mut().read_to_string())
            .expect("podfit serves metrics")
    }

    /// Replaces the configuration file in one step. podfit reloads it a moment later.
    pub fn reconfigure(&self, config: &str) {
        let draft = self.folder.path().join("config.draft");
        fs::write(&draft, config).expect("write the configuration");
        fs::rename(draft, self.folder.path().join("config.yaml"))
            .expect("replace the configuration");
    }
}

fn new_folder() -> TempDir {
    TempDir::with_prefix("podfit-serve-").expect("a temporary folder")
}
