//! An API server that lists and watches a cluster too large for a real one on this machine.

mod store;

use std::collections::HashMap;
use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use self::store::{Expired, Scope, Store};
use crate::cluster::{Cluster, Object};
use crate::https::Https;
use crate::support::Podfit;

const GONE: &str = "{\"type\":\"ERROR\",\"object\":{\"kind\":\"Status\",\"code\":410}}\n";

#[derive(Default)]
struct Shared {
    store: Mutex<Store>,
    changed: watch::Sender<()>,
}

pub struct ScriptedApi {
    shared: Arc<Shared>,
    server: Https,
}

impl ScriptedApi {
    pub fn serve(cluster: &Cluster) -> Self {
        let shared = Arc::<Shared>::default();
        let server = Https::serve(Router::new().fallback(answer).with_state(Arc::clone(&shared)));
        let api = Self { shared, server };
        api.change(|store| cluster.objects.iter().for_each(|object| store.apply(object)));
        api
    }

    /// Starts a podfit that watches this server, and waits until it is ready.
    pub fn start_podfit(&self) -> Podfit {
        let cluster =
            json!({"server": self.server.url, "certificate-authority": self.server.certs.ca});
        let kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "current-context": "bench",
            "clusters": [{"name": "bench", "cluster": cluster}],
            "users": [{"name": "bench", "user": {}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}]});
        let path = self.server.folder().join("kubeconfig");
        fs::write(&path, kubeconfig.to_string()).expect("write a kubeconfig");
        Podfit::spawn([OsStr::new("--kubeconfig"), path.as_os_str()], "{}").ready()
    }

    pub fn change(&self, change: impl FnOnce(&mut Store)) {
        change(&mut self.shared.store.lock());
        self.shared.changed.send_replace(());
    }

    /// Ends every watch with 410, so that every kind is listed again.
    pub fn force_relist(&self) {
        self.change(Store::compact);
    }

    pub fn has_relisted(&self) -> bool {
        self.shared.store.lock().is_watched_since_compaction()
    }
}

async fn answer(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let query = request.uri().query().unwrap_or_default();
    let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
    let text = |name: &str| query.get(name).map(|value| &**value);
    let number = |name| text(name).and_then(|value| value.parse::<u64>().ok());

    let path: Vec<_> = request.uri().path().split('/').collect();
    let (namespace, resource) = match path[..] {
        [.., "namespaces", namespace, resource] => (Some(namespace), resource),
        [.., resource] => (None, resource),
        [] => unreachable!("a split has a piece"),
    };
    let name = text("fieldSelector").and_then(|selector| selector.strip_prefix("metadata.name="));
    let accept = request.headers().get("accept").and_then(|accept| accept.to_str().ok());
    let scope = Scope {
        resource: resource.to_owned(),
        namespace: namespace.map(str::to_owned),
        name: name.map(str::to_owned),
        is_metadata_only: accept.is_some_and(|accept| accept.contains("as=PartialObjectMetadata")),
    };

    if text("watch").is_none() {
        let limit = number("limit").map_or(usize::MAX, |limit| limit as usize);
        return shared.store.lock().list(&scope, limit, text("continue")).into_response();
    }
    let deadline = Instant::now() + Duration::from_secs(number("timeoutSeconds").unwrap_or(1800));
    let (version, initial) = match text("sendInitialEvents") {
        Some("true") => {
            let (version, objects) = shared.store.lock().state(&scope);
            (version, Some(objects.into_iter()))
        }
        _ => (number("resourceVersion").unwrap_or(0), None),
    };
    let watcher = Watcher { changed: shared.changed.subscribe(), shared, scope, version, initial };
    follow(watcher, deadline).into_response()
}

fn follow(watcher: Watcher, deadline: Instant) -> Body {
    Body::from_stream(futures::stream::unfold(Some(watcher), move |watcher| async move {
        let mut watcher = watcher?;
        Some(match timeout_at(deadline, watcher.next()).await.ok()? {
            Ok(lines) => (Ok::<_, Infallible>(lines), Some(watcher)),
            Err(Expired) => (Ok(GONE.into()), None),
        })
    }))
}

struct Watcher {
    shared: Arc<Shared>,
    changed: watch::Receiver<()>,
    scope: Scope,
    version: u64,
    /// What a streaming list has yet to send.
    initial: Option<std::vec::IntoIter<(u64, Object)>>,
}

impl Watcher {
    async fn next(&mut self) -> Result<Vec<u8>, Expired> {
        if let Some(objects) = &mut self.initial {
            let mut lines = Vec::new();
            for (version, object) in objects.take(32) {
                self.scope.write_event("ADDED", &object, version, &mut lines);
            }
            if lines.is_empty() {
                self.initial = None;
                let metadata = json!({"resourceVersion": self.version.to_string(),
                    "annotations": {"k8s.io/initial-events-end": "true"}});
                let end = json!({"type": "BOOKMARK", "object": {"metadata": metadata}});
                lines = format!("{end}\n").into();
            }
            return Ok(lines);
        }
        self.shared.store.lock().note_watch(&self.scope, self.version);
        loop {
            let lines = self.shared.store.lock().events(&self.scope, &mut self.version)?;
            if !lines.is_empty() {
                return Ok(lines);
            }
            self.changed.changed().await.expect("the watcher keeps the sender alive");
        }
    }
}
