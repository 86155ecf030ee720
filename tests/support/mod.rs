//! Real components for tests and benchmarks: a Kubernetes control plane and a
//! `podfit serve` process.
//!
//! Everything listens on loopback, keeps its files in a temporary folder and stops when dropped.
#![allow(dead_code, unused_imports, reason = "each target uses its own part of this module")]

mod api;
mod certs;
mod control_plane;
mod kubectl;
mod kubelet;
mod listener;
pub mod objects;
mod podfit;
mod process;
mod replicas;
mod review;
mod watch;
mod webhooks;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use api::{Api, Reply, collection_path, object_path};
pub use certs::{Certs, agent, provider, tls_config};
pub use control_plane::{ControlPlane, Options, User};
pub use kubectl::{Kubectl, Output};
pub use kubelet::FakeKubelet;
pub use listener::{Listener, header, read_head};
pub use podfit::Podfit;
pub use process::{Daemon, Port, kubernetes_minor, program};
pub use replicas::Replicas;
pub use review::{Answer, Review};
pub use watch::{Event, Watch};
pub use webhooks::{register_webhooks, webhook_configurations};

/// How long anything may take before a test gives up.
/// It only bounds failures, so it suits a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `probe` holds.
#[track_caller]
pub fn eventually(what: &str, mut probe: impl FnMut() -> bool) {
    wait_for(what, || probe().then_some(()));
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep((start.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// Asserts that `text` holds every one of `facts`.
#[track_caller]
pub fn assert_mentions(text: &str, facts: &[&str]) {
    for fact in facts {
        assert!(text.contains(fact), "expected {fact:?} in: {text}");
    }
}
