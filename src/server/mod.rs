//! Routes, TLS and certificates, metrics and shutdown.

mod body;
mod connection;
mod deadline;
mod events;
mod exceptions;
pub mod gate;
mod growth_log;
mod long_strings;
mod metrics;
mod registration;
pub mod review;
mod routes;
pub mod tls;
mod watch;
mod webhook;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;

use self::body::BodyReader;
use self::events::Events;
use self::gate::Gate;
use self::growth_log::GrowthLog;
pub use self::metrics::DROPPED_LOG_LINES;
use self::metrics::Metrics;
use self::prelude::*;
use self::tls::Tls;
use crate::mutate::AssumedPods;
use crate::source::SharedCluster;
use crate::source::live::Live;
use crate::source::settings::Settings;

/// What most parts of the server need.
mod prelude {
    pub use std::sync::Arc;
    pub use std::time::Duration;

    pub use jiff::{SignedDuration, Timestamp};
    pub use kube::api::{Api, ApiResource, PostParams};
    pub use serde_json::json;
    pub use tokio::sync::Notify;
    pub use tokio::time::{Instant, sleep, timeout};
    pub use tracing::{debug, info, warn};

    pub use super::Server;
    pub(super) use super::registration::{Configuration, Entry};
    pub use super::webhook::Webhook;
    pub use crate::engine::{Decision, Diagnostic};
    pub use crate::kinds::Kind;
    pub use crate::model::{prelude::*, prose::one_line};
}

const MAX_DRAIN: Duration = Duration::from_secs(10);

pub struct Server {
    cluster: SharedCluster,
    /// `None` on a snapshot.
    live: Option<Arc<Live>>,
    settings: Arc<Settings>,
    tls: Tls,
    /// `None` if reviews are answered at the plain paths.
    gate: Option<Gate>,
    metrics: Metrics,
    bodies: BodyReader,
    /// Costly decisions get only half of the cores.
    costly_turns: Semaphore,
    /// `None` on a snapshot.
    events: Option<Events>,
    assumed: AssumedPods,
    is_stopping: AtomicBool,
}

impl Server {
    pub fn new(
        cluster: SharedCluster,
        live: Option<Arc<Live>>,
        settings: Arc<Settings>,
        tls: Tls,
        gate: Option<Gate>,
    ) -> Arc<Self> {
        let (metrics, bodies) = (Metrics::default(), BodyReader::default());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Self {
            events: live.as_ref().map(|live| Events::start(live.client.clone(), &live.runtime)),
            cluster,
            live,
            settings,
            tls,
            gate,
            metrics,
            bodies,
            costly_turns: Semaphore::new((cores / 2).max(1)),
            assumed: AssumedPods::default(),
            is_stopping: AtomicBool::new(false),
        })
    }

    /// Serves until SIGINT, or until `shutdown_delay` after SIGTERM, in which the Service drops it.
    pub async fn run(
        self: Arc<Self>,
        listen: SocketAddr,
        metrics_listen: Option<SocketAddr>,
        shutdown_delay: Duration,
    ) -> Result<(), String> {
        let signal = |kind| signal(kind).map_err(|error| format!("cannot handle signals: {error}"));
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        // Every listener and connection holds a receiver, so the last to end closes the channel.
        let (stop, stopped) = tokio::sync::watch::channel(());
        let accept = |listener, port, stopped| {
            tokio::spawn(connection::accept(Arc::clone(&self), listener, port, stopped))
        };
        if let Some(address) = metrics_listen {
            let (listener, address) = bind(address).await?;
            tracing::info!(%address, "serving metrics");
            accept(listener, connection::Port::Metrics, stopped.clone());
        }
        let (listener, address) = bind(listen).await?;
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "serving reviews");
        accept(listener, connection::Port::Webhook, stopped);
        tokio::spawn(Arc::clone(&self).report_state());
        tokio::spawn(exceptions::log_expiries(Arc::clone(&self.settings)));

        tokio::select! {
            _ = terminate.recv() => {
                self.is_stopping.store(true, Ordering::Relaxed);
                tracing::info!(delay = ?shutdown_delay, "stopping: no longer ready");
                let _ = tokio::time::timeout(shutdown_delay, interrupt.recv()).await;
            }
            _ = interrupt.recv() => {}
        }
        stop.send_replace(());
        let drained = tokio::time::timeout(MAX_DRAIN, stop.closed()).await.is_ok();
        tracing::info!(drained, "stopped");
        Ok(())
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    /// Why this replica should get no reviews, if it should not.
    fn unreadiness(&self) -> Option<&'static str> {
        if self.is_stopping() {
            Some("stopping")
        } else if self.live.as_ref().is_some_and(|live| !live.has_synced()) {
            Some("waiting for the first sync")
        } else if self.gate.as_ref().is_some_and(|gate| !gate.is_ready()) {
            Some("waiting for the secret paths")
        } else {
            (!self.tls.slot.is_ready()).then_some("waiting for a certificate")
        }
    }

    /// Logs the first sync, and each change in whether unseen nodes may appear.
    async fn report_state(self: Arc<Self>) {
        while self.unreadiness().is_some() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let [nodes, pods] = [Kind::Node, Kind::Pod].map(|kind| self.cluster.read().count(kind));
        tracing::info!(nodes, pods, "ready");
        let mut log = GrowthLog::default();
        loop {
            log.update(&self);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), String> {
    let failed = |error| format!("cannot listen on {address}: {error}");
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let bound = listener.local_addr().map_err(failed)?;
    Ok((listener, bound))
}
