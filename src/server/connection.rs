//! Accepting connections, and closing them when idle, to make room, or at shutdown.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use http::header::{CONNECTION, HeaderValue};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::sleep_until;
use tokio_rustls::TlsAcceptor;

use super::deadline::MAX_CONFIRMATION;
use super::prelude::*;
use super::routes;

const MAX_CONNECTIONS: u64 = 4096;
/// For the TLS handshake, and again for the first request's headers.
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// The API server drops an idle connection after 90 s. Closing sooner could race with its reuse.
const IDLE: Duration = Duration::from_secs(100);
const BUFFER: usize = 64 << 10;
/// A Go client opens another HTTP/2 connection when it needs more.
const MAX_STREAMS: u32 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Webhook,
    Metrics,
}

#[derive(educe::Educe)]
#[educe(Default)]
struct Activity {
    #[educe(Default = Mutex::new(Instant::now()))]
    idle_since: Mutex<Instant>,
    has_had_request: AtomicBool,
}

impl Activity {
    /// A request counts as activity only for as long as a confirmation may take, so that
    /// stalled requests cannot keep new connections out.
    async fn during<T>(&self, request: impl Future<Output = T>) -> T {
        self.has_had_request.store(true, Ordering::Relaxed);
        *self.idle_since.lock() = Instant::now() + MAX_CONFIRMATION;
        let response = request.await;
        *self.idle_since.lock() = Instant::now();
        response
    }

    async fn idle_timeout(&self) {
        sleep(FIRST_REQUEST).await;
        while self.has_had_request.load(Ordering::Relaxed) {
            let deadline = *self.idle_since.lock() + IDLE;
            if deadline <= Instant::now() {
                return;
            }
            sleep_until(deadline).await;
        }
    }
}

pub async fn accept(
    server: Arc<Server>,
    listener: TcpListener,
    port: Port,
    mut stopped: watch::Receiver<()>,
) {
    // The two ports together leave over a third of the file descriptors for watches and files.
    let descriptors = rlimit::increase_nofile_limit(2 * MAX_CONNECTIONS).unwrap_or(1024);
    let most = (descriptors / 2).min(MAX_CONNECTIONS) as usize;
    let (most, routers) = match port {
        Port::Webhook => {
            (most, [routes::webhook(&server), routes::without_client_certificate(&server)])
        }
        Port::Metrics => (most / 8, [routes::metrics(&server), Router::new()]),
    };
    let mut connections = Vec::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = stopped.changed() => return,
        };
        match accepted {
            Ok((socket, _)) => {
                make_room(&mut connections, most).await;
                let (server, activity) = (Arc::clone(&server), Arc::<Activity>::default());
                let connection =
                    open(server, socket, port, routers.clone(), activity.clone(), stopped.clone());
                connections.push((activity, tokio::spawn(connection)));
            }
            Err(error) => {
                // Usually file descriptors have run out, and the timeouts will free some.
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

/// If `most` connections are open, closes the one that has been idle longest in the larger of two
/// groups: those that have had a request, and those that have not. So a flood of silent connections
/// cannot close the API server's, and old ones cannot leave new ones no time for a handshake.
async fn make_room(connections: &mut Vec<(Arc<Activity>, JoinHandle<()>)>, most: usize) {
    connections.retain(|(_, task)| !task.is_finished());
    if connections.len() < most {
        return;
    }
    let (used, silent): (Vec<_>, Vec<_>) = (connections.iter().enumerate())
        .map(|(at, (activity, _))| (at, activity))
        .partition(|(_, activity)| activity.has_had_request.load(Ordering::Relaxed));
    let larger = if used.len() > silent.len() { used } else { silent };
    if let Some(&(at, _)) = larger.iter().min_by_key(|(_, activity)| *activity.idle_since.lock()) {
        let (_, task) = connections.swap_remove(at);
        task.abort();
        // Its file descriptor is free once the task has ended.
        let _ = task.await;
    }
}

async fn open(
    server: Arc<Server>,
    socket: TcpStream,
    port: Port,
    [open, closed]: [Router; 2],
    activity: Arc<Activity>,
    mut stopped: watch::Receiver<()>,
) {
    // Without this, a reply in two segments waits for a delayed acknowledgement.
    let _ = socket.set_nodelay(true);
    if port == Port::Metrics {
        return serve(server, socket, open, activity, stopped).await;
    }
    let handshake = TlsAcceptor::from(server.tls.server_config()).accept(socket);
    let handshake = tokio::select! {
        handshake = timeout(FIRST_REQUEST, handshake) => handshake,
        _ = stopped.changed() => return,
    };
    match handshake {
        Ok(Ok(stream)) => {
            let is_trusted = !server.tls.requires_client_certificate
                || stream.get_ref().1.peer_certificates().is_some();
            serve(server, stream, if is_trusted { open } else { closed }, activity, stopped).await;
        }
        Ok(Err(error)) => tracing::debug!(%error, "a TLS handshake failed"),
        Err(_) => tracing::debug!("a TLS handshake timed out"),
    }
}

async fn serve(
    server: Arc<Server>,
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    activity: Arc<Activity>,
    mut stopped: watch::Receiver<()>,
) {
    let (router, shared) = (TowerToHyperService::new(router), Arc::clone(&activity));
    let service = service_fn(move |request: http::Request<Incoming>| {
        // Closing after a reply moves the caller to another replica with no call lost.
        let should_close = server.is_stopping() && request.version() <= http::Version::HTTP_11;
        let (reply, activity) = (router.call(request), Arc::clone(&shared));
        async move {
            activity.during(reply).await.map(|mut response| {
                if should_close {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        }
    });

    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(BUFFER);
    builder
        .http2()
        .max_concurrent_streams(MAX_STREAMS)
        .initial_stream_window_size(BUFFER as u32)
        // With any less, bodies that wait for their turn would stall the other streams.
        .initial_connection_window_size(2 * MAX_STREAMS * BUFFER as u32);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(io), service));
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        _ = stopped.changed() => {}
        () = activity.idle_timeout() => {}
    }
    connection.as_mut().graceful_shutdown();
    // A client that has never finished a request's headers has nothing to lose.
    let grace = if activity.has_had_request.load(Ordering::Relaxed) {
        FIRST_REQUEST
    } else {
        FIRST_REQUEST / 10
    };
    let _ = timeout(grace, connection).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long after a request at each of these seconds a connection is found silent.
    async fn silent_after(requests_at: &[u64]) -> u64 {
        let (activity, began) = (Arc::<Activity>::default(), Instant::now());
        let client = async {
            for second in requests_at {
                sleep_until(began + Duration::from_secs(*second)).await;
                activity.during(async {}).await;
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            () = client => {}
            () = activity.idle_timeout() => {}
        }
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn a_used_connection_outlasts_the_api_servers_90_seconds_and_then_ends() {
        assert_eq!(silent_after(&[]).await, 10);
        assert_eq!(silent_after(&[9]).await, 109);
        assert_eq!(silent_after(&[1, 91, 181]).await, 281);
    }
}
