//! Real etcd, kube-apiserver, kube-scheduler and kube-controller-manager on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::{Condvar, Mutex};
use rcgen::KeyPair;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::objects::merged;
use super::{Api, Certs, Daemon, Kubectl, Port, eventually, program};

/// Each takes about 450 MiB and both of a small machine's cores, however many
/// threads the test harness has.
const MOST_AT_ONCE: usize = 3;

/// What to run beside etcd and the API server.
pub struct Options {
    pub scheduler: bool,
    /// For `--controllers`; with none, kube-controller-manager does not run.
    pub controllers: &'static [&'static str],
    /// Admission plugins to turn off, such as `LimitRanger`, which answers before any webhook.
    pub disabled_plugins: &'static [&'static str],
    pub api_server_flags: Vec<String>,
    /// Merged into the KubeSchedulerConfiguration.
    pub scheduler_settings: Value,
    pub scheduler_flags: Vec<String>,
    pub controller_flags: Vec<String>,
    /// Gives each component one thread, which costs less CPU in all when the machine is busy.
    pub single_threaded: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            scheduler: true,
            controllers: &[
                "deployment",
                "replicaset",
                "statefulset",
                "resourcequota",
                "garbagecollector",
            ],
            ..Self::api_only()
        }
    }
}

impl Options {
    pub fn api_only() -> Self {
        Self {
            scheduler: false,
            controllers: &[],
            disabled_plugins: &[],
            api_server_flags: Vec::new(),
            scheduler_settings: json!({}),
            scheduler_flags: Vec::new(),
            controller_flags: Vec::new(),
            single_threaded: false,
        }
    }
}

#[derive(Clone, Copy)]
pub enum User {
    Admin,
    /// Has the rights of Kubernetes' own `system:kube-scheduler` roles.
    Scheduler,
    ControllerManager,
    /// May read what the chart's role allows and write nothing, through the ClusterRole and
    /// ClusterRoleBinding named `podfit`.
    Podfit,
}

impl User {
    const ALL: [Self; 4] = [Self::Admin, Self::Scheduler, Self::ControllerManager, Self::Podfit];

    fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Scheduler => "system:kube-scheduler",
            Self::ControllerManager => "system:kube-controller-manager",
            Self::Podfit => "podfit",
        }
    }

    fn group(self) -> &'static str {
        if matches!(self, Self::Admin | Self::ControllerManager) {
            "system:masters"
        } else {
            "components"
        }
    }
}

/// Fields drop in order: clients before their servers, and processes before their folder.
pub struct ControlPlane {
    /// The administrator's client.
    pub api: Api,
    components: Vec<Daemon>,
    api_server: Daemon,
    _etcd: Daemon,
    _ports: [Port; 3],
    folder: TempDir,
    _slot: Slot,
}

impl ControlPlane {
    /// Starts all four components.
    pub fn start() -> Self {
        Self::start_with(Options::default())
    }

    pub fn start_with(options: Options) -> Self {
        let slot = Slot::take();
        let folder = TempDir::with_prefix("podfit-cluster-").expect("a temporary folder");
        let [client, peer, secure] = [Port::reserve(), Port::reserve(), Port::reserve()];
        let certs = Certs::generate(folder.path());
        let access = Access::write(folder.path(), &secure, &certs);

        let etcd = spawn_etcd(folder.path(), &client, &peer, &options);
        let api_server = spawn_api_server(folder.path(), &client, &secure, &options);
        let mut plane = Self {
            api: Api::new(&access.url, &certs.ca_pem, &access.token(User::Admin)),
            components: Vec::new(),
            api_server,
            _etcd: etcd,
            _ports: [client, peer, secure],
            folder,
            _slot: slot,
        };
        plane.wait_until_ready();
        plane.let_podfit_read();

        if options.scheduler {
            plane.spawn_scheduler(&options);
        }
        if !options.controllers.is_empty() {
            plane.spawn_controllers(&options);
        }
        plane
    }

    /// A folder for the test's own files, removed with the control plane.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn kubeconfig(&self, user: User) -> PathBuf {
        Access::kubeconfig(self.folder(), user)
    }

    pub fn kubectl(&self) -> Kubectl {
        Kubectl { home: self.folder().to_owned(), kubeconfig: self.kubeconfig(User::Admin) }
    }

    /// Ends the API server with SIGKILL. etcd keeps the data.
    pub fn kill_api_server(&mut self) {
        self.api_server.kill();
    }

    /// Starts the API server again on the same port, and returns once it is ready.
    pub fn restart_api_server(&mut self) {
        self.api_server.restart();
        self.wait_until_ready();
    }

    /// Freezes the API server: its connections stay open and nothing answers.
    pub fn pause_api_server(&mut self) {
        self.api_server.signal("STOP");
    }

    pub fn resume_api_server(&mut self) {
        self.api_server.signal("CONT");
    }

    fn wait_until_ready(&mut self) {
        eventually("the API server is ready", || {
            self.api_server.assert_running();
            self.api.get("/readyz").is_ok() && self.api.get("/api/v1/namespaces/default").is_ok()
        });
    }

    fn let_podfit_read(&self) {
        let version = "rbac.authorization.k8s.io/v1";
        let role = json!({"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": "podfit"},
            "rules": super::webhooks::chart_rules(include_str!("../../charts/podfit/files/read-rules.yaml"))});
        let binding = json!({"apiVersion": version, "kind": "ClusterRoleBinding", "metadata": {"name": "podfit"},
            "roleRef": {"kind": "ClusterRole", "name": "podfit"},
            "subjects": [{"kind": "User", "name": User::Podfit.name()}]});
        self.api.create(&role).ok();
        self.api.create(&binding).ok();
        let podfit = self.api.impersonating(User::Podfit.name());
        eventually("podfit's role is in force", || podfit.get("/api/v1/nodes?limit=1").is_ok());
    }

    fn spawn_scheduler(&mut self, options: &Options) {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": self.kubeconfig(User::Scheduler), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": false}, "parallelism": 1,
        });
        let config = merged(config, options.scheduler_settings.clone());
        fs::write(self.folder().join("scheduler.json"), config.to_string())
            .expect("write the scheduler's settings");
        let mut command = command("kube-scheduler", self.folder(), options);
        command.args(["--config=scheduler.json", "--secure-port=0"]).args(&options.scheduler_flags);
        self.components.push(Daemon::spawn(command, self.folder().join("kube-scheduler.log")));
    }

    fn spawn_controllers(&mut self, options: &Options) {
        let mut command = command("kube-controller-manager", self.folder(), options);
        command
            .arg("--kubeconfig")
            .arg(self.kubeconfig(User::ControllerManager))
            .arg(format!("--controllers={}", options.controllers.join(",")))
            .args([
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=5000",
                "--kube-api-burst=5000",
            ])
            .args(&options.controller_flags);
        self.components
            .push(Daemon::spawn(command, self.folder().join("kube-controller-manager.log")));
    }
}

/// The environment is cleared, so that no proxy or in-cluster setting can lead a
/// component elsewhere.
fn command(name: &str, folder: &Path, options: &Options) -> Command {
    let mut command = Command::new(program(name));
    // Memory is cheaper than CPU here.
    command.current_dir(folder).env_clear().env("GOGC", "300");
    if options.single_threaded {
        command.env("GOMAXPROCS", "1");
    }
    command
}

fn spawn_etcd(folder: &Path, client: &Port, peer: &Port, options: &Options) -> Daemon {
    let mut command = command("etcd", folder, options);
    command
        .args(["--data-dir=etcd", "--unsafe-no-fsync"])
        .arg(format!("--listen-client-urls=http://127.0.0.1:{client}"))
        .arg(format!("--advertise-client-urls=http://127.0.0.1:{client}"))
        .arg(format!("--listen-peer-urls=http://127.0.0.1:{peer}"))
        .arg(format!("--initial-advertise-peer-urls=http://127.0.0.1:{peer}"))
        .arg(format!("--initial-cluster=default=http://127.0.0.1:{peer}"));
    Daemon::spawn(command, folder.join("etcd.log"))
}

fn spawn_api_server(folder: &Path, etcd: &Port, port: &Port, options: &Options) -> Daemon {
    let key = KeyPair::generate().expect("a service account key");
    fs::write(folder.join("accounts.key"), key.serialize_pem()).expect("write the private key");
    fs::write(folder.join("accounts.pub"), key.public_key_pem()).expect("write the public key");
    // These two wait for controllers that most tests do not run.
    let mut disabled =
        [&["ServiceAccount", "TaintNodesByCondition"], options.disabled_plugins].concat();
    disabled.retain(|plugin| {
        *plugin != "ServiceAccount" || !options.controllers.contains(&"serviceaccount")
    });

    let mut command = command("kube-apiserver", folder, options);
    command
        .arg(format!("--etcd-servers=http://127.0.0.1:{etcd}"))
        .arg(format!("--secure-port={port}"))
        .arg(format!("--disable-admission-plugins={}", disabled.join(",")))
        .args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
        ])
        .args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"])
        .args(["--token-auth-file=tokens.csv", "--authorization-mode=RBAC"])
        .args([
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
        ])
        .args(["--service-account-issuer=podfit-test", "--service-cluster-ip-range=10.96.0.0/16"])
        .args(&options.api_server_flags);
    Daemon::spawn(command, folder.join("kube-apiserver.log"))
}

/// The token file, and a kubeconfig for each user.
struct Access {
    url: String,
    secret: u128,
}

impl Access {
    fn write(folder: &Path, port: &Port, certs: &Certs) -> Self {
        let access =
            Self { url: format!("https://{}", port.address()), secret: fastrand::u128(..) };
        let mut tokens = String::new();
        for user in User::ALL {
            tokens += &format!(
                "{},{name},{name},{}\n",
                access.token(user),
                user.group(),
                name = user.name()
            );
            let kubeconfig = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "test",
                "clusters": [{"name": "test", "cluster": {"server": access.url, "certificate-authority": certs.ca}}],
                "users": [{"name": "test", "user": {"token": access.token(user)}}],
                "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            });
            fs::write(Self::kubeconfig(folder, user), kubeconfig.to_string())
                .expect("write a kubeconfig");
        }
        fs::write(folder.join("tokens.csv"), tokens).expect("write the tokens");
        access
    }

    fn token(&self, user: User) -> String {
        format!("{:x}-{}", self.secret, user as u8)
    }

    fn kubeconfig(folder: &Path, user: User) -> PathBuf {
        folder.join(format!("{}.kubeconfig", user.name().trim_start_matches("system:")))
    }
}

static RUNNING: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

/// The right to run one control plane.
struct Slot;

impl Slot {
    fn take() -> Self {
        let mut running = RUNNING.lock();
        FREED.wait_while(&mut running, |running| *running >= MOST_AT_ONCE);
        *running += 1;
        Self
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *RUNNING.lock() -= 1;
        FREED.notify_one();
    }
}
