//! Tells a loop when an object that it looks after may have changed.

use std::{error::Error, sync::Arc};

use futures::StreamExt;
use kube::api::{Api, DynamicObject};
use kube::runtime::{WatchStreamExt, watcher};
use tokio::sync::Notify;

/// Signals `changed` whenever the object called `name` may have changed, come or gone.
pub async fn notify(api: Api<DynamicObject>, name: String, changed: Arc<Notify>) {
    // RBAC lets a list or watch through `resourceNames` only if it selects that name.
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let mut events = watcher(api.clone(), config).default_backoff().boxed();
    let mut was_failing = false;
    while let Some(event) = events.next().await {
        match &event {
            // This comes before each attempt to list, also one that fails.
            Ok(watcher::Event::Init) => continue,
            Ok(_) => changed.notify_one(),
            Err(_) if was_failing => {}
            Err(error) => tracing::warn!(%error, path = api.resource_url(), name, "cannot watch"),
        }
        was_failing = event.is_err();
    }
}

/// The API server's own message, or the innermost cause of a failure to reach it.
pub fn explain(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.clone();
    }
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().unwrap_or(error).to_string()
}
