//! Stands in for a Service. The API server dials through it, as it does through a managed cluster's
//! tunnel, and each connection goes to the next of the ready replicas on loopback.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;

pub struct Service {
    /// The addresses of the ready replicas.
    pub endpoints: Arc<Mutex<Vec<String>>>,
    folder: TempDir,
}

impl Service {
    pub fn start() -> Self {
        let service = Self { endpoints: Arc::default(), folder: TempDir::new().unwrap() };
        let listener = UnixListener::bind(service.socket()).unwrap();
        let endpoints = Arc::downgrade(&service.endpoints);
        thread::spawn(move || {
            for (turn, caller) in listener.incoming().flatten().enumerate() {
                let Some(endpoints) = endpoints.upgrade() else { return };
                let endpoints = endpoints.lock();
                if let Some(address) = endpoints.iter().cycle().nth(turn).cloned() {
                    thread::spawn(move || tunnel(caller, &address));
                }
            }
        });
        service
    }

    pub fn api_server_flag(&self) -> String {
        let transport = json!({"uds": {"udsName": self.socket()}});
        let connection = json!({"proxyProtocol": "HTTPConnect", "transport": transport});
        let config = json!({"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}]});
        let file = self.folder.path().join("egress.json");
        std::fs::write(&file, config.to_string()).unwrap();
        format!("--egress-selector-config-file={}", file.display())
    }

    fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }
}

impl Drop for Service {
    /// Wakes the listening thread, which ends when it finds the endpoints gone.
    fn drop(&mut self) {
        self.endpoints = Arc::default();
        let _ = UnixStream::connect(self.socket());
    }
}

fn tunnel(mut caller: UnixStream, address: &str) -> io::Result<()> {
    let mut from_caller = BufReader::new(caller.try_clone()?);
    let mut head = String::new();
    while from_caller.read_line(&mut head)? > "\r\n".len() {}
    let mut from_replica = TcpStream::connect(address)?;
    from_replica.set_nodelay(true)?;
    caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;

    let mut replica = from_replica.try_clone()?;
    thread::spawn(move || {
        let _ = io::copy(&mut from_caller, &mut replica);
        replica.shutdown(Shutdown::Write)
    });
    let _ = io::copy(&mut from_replica, &mut caller);
    caller.shutdown(Shutdown::Both)
}
