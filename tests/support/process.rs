//! Child processes and the ports that they listen on.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fmt, thread};

/// The path of a Kubernetes program. Without `K8S_BIN` the test fails; it never skips.
pub fn program(name: &str) -> PathBuf {
    let folder = env::var_os("K8S_BIN").filter(|folder| !folder.is_empty());
    let folder = folder
        .expect("K8S_BIN is not set: use `make test`, or `export K8S_BIN=$(scripts/k8s-bin)`");
    let path = Path::new(&folder).join(name);
    assert!(path.is_file(), "K8S_BIN has no {name}: {} is missing", path.display());
    path
}

/// The 34 of Kubernetes 1.34.3.
pub fn kubernetes_minor() -> u32 {
    let output = Command::new(program("kube-apiserver")).arg("--version").output();
    let version = String::from_utf8(output.expect("run kube-apiserver").stdout).expect("text");
    version.split('.').nth(1).and_then(|minor| minor.parse().ok()).expect("a version")
}

/// A loopback TCP port that stays ours while its server is down.
///
/// It lies below the range of outgoing connections, and the UDP port of the same number serves as a
/// lock against other tests, in this process or another.
pub struct Port {
    number: u16,
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let reserve = |number| {
            let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _lock: lock })
        };
        (0..1000)
            .find_map(|_| reserve(fastrand::u16(20_000..30_000)))
            .expect("no free loopback port")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        format!("127.0.0.1:{self}")
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.number.fmt(f)
    }
}

/// A server process that writes to a log file.
/// Dropping it kills it, and shows the log's end if the test is failing.
pub struct Daemon {
    pub command: Command,
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn spawn(mut command: Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).expect("open the log");
        command.stdin(Stdio::null()).stdout(file.try_clone().expect("share the log")).stderr(file);
        let child = command.spawn().unwrap_or_else(|error| panic!("start {command:?}: {error}"));
        Self { command, child, log }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// All that it has printed, across restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("poll the process")
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{:?} ended with {status}", self.command.get_program());
        }
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&mut self, name: &str) {
        self.assert_running();
        let pid = self.pid().to_string();
        let status = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &pid]).status();
        assert!(status.is_ok_and(|status| status.success()), "could not send {name} to {pid}");
    }

    pub fn kill(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Kills it if it runs, then runs the same command again.
    pub fn restart(&mut self) {
        self.kill();
        self.child = self.command.spawn().expect("restart the process");
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- end of {}", self.log.file_name().unwrap_or_default().display());
            for line in &lines[lines.len().saturating_sub(8)..] {
                eprintln!("{line:.400}");
            }
        }
    }
}
