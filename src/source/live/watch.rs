//! Keeping one kind up to date: list, watch, and start over when that fails.
//!
//! kube's watcher is not used because it hides bookmarks and resource versions, which confirming a
//! denial needs, and because one object that it cannot parse fails the whole list.

use std::hash::BuildHasher;
use std::mem::{Discriminant, discriminant};
use std::panic::AssertUnwindSafe;
use std::pin::pin;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::FutureExt;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::api::{Api, Detail, Error, EventType, Events, Identity, Scope, identity, parse_version};
use super::confirm::Confirmations;
use crate::source::prelude::*;

/// Watches are short, so that one that has silently died is soon noticed.
const WATCH_SECONDS: std::ops::Range<u32> = 45..75;
const WATCH_GRACE: Duration = Duration::from_secs(10);
/// How often a kind that is not served or is forbidden is tried again, unless a live read finds it.
const RELIST_INTERVAL: Duration = Duration::from_secs(15);
/// A watch can open and then fail in its first event, so it counts as recovered only after this.
const MIN_HEALTHY_TIME: Duration = Duration::from_secs(1);
/// The log names this many unreadable objects of a kind. The metrics count them all.
const MAX_LOGGED: usize = 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub has_synced: bool,
    pub is_healthy: bool,
    /// The cluster does not serve the kind, or it is optional and podfit may not list it.
    pub is_absent: bool,
    /// Every change up to this resource version is in the index.
    pub version: u64,
    /// In Unix seconds.
    pub last_contact: i64,
}

pub struct Watch {
    pub kind: Kind,
    pub api: Api,
    pub cluster: SharedCluster,
    pub progress: watch::Sender<Progress>,
    /// Notified when a live read finds that an absent kind is served now, to list it at once.
    pub wake: Notify,
    /// Notified when the resource version has gone back, as after an etcd restore, to list again.
    pub rewound: Notify,
    pub confirmations: Confirmations,
}

/// The failures since the watch last worked.
#[derive(Default)]
struct Outage {
    backoff: Option<ExponentialBackoff>,
    /// Each sort of error is logged once in an outage.
    reported: Vec<Discriminant<Error>>,
}

impl Outage {
    /// Jitter keeps replicas from all returning to a recovering API server at once.
    fn pause(&mut self) -> Duration {
        let (shortest, longest) = (Duration::from_millis(100), Duration::from_secs(5));
        let backoff = ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest);
        let backoff = backoff.with_jitter().without_max_times();
        self.backoff.get_or_insert_with(|| backoff.build()).next().unwrap_or(longest)
    }
}

impl Watch {
    pub fn new(kind: Kind, api: Api, cluster: SharedCluster) -> Arc<Self> {
        cluster.write().set_stale(kind, true);
        Arc::new(Self {
            kind,
            api,
            cluster,
            progress: watch::Sender::default(),
            wake: Notify::new(),
            rewound: Notify::new(),
            confirmations: Confirmations::default(),
        })
    }

    /// Runs for ever. A panic is a bug, and must not leave the index silently out of date.
    pub async fn run(self: Arc<Self>) {
        let mut outage = Outage::default();
        while AssertUnwindSafe(self.keep_up()).catch_unwind().await.is_err() {
            self.mark_broken();
            sleep(outage.pause()).await;
        }
    }

    async fn keep_up(&self) {
        let (scope, kind) = (Scope::all(self.kind), self.kind.plural());
        let (mut version, mut outage) = (None, Outage::default());
        loop {
            let result = match &mut version {
                Some(version) => tokio::select! {
                    ended = self.follow(&scope, version, &mut outage) => ended,
                    () = self.rewound.notified() => Err(Error::Expired),
                },
                None => self.relist(&scope).await.map(|listed| version = Some(listed)),
            };
            let pause = match result {
                Ok(()) => continue,
                Err(error) if self.is_absence(&error) => {
                    let before = *self.progress.borrow();
                    let is_forbidden = matches!(error, Error::Forbidden(_))
                        && !self.api.is_not_served(self.kind).await;
                    if !before.is_absent && (before.has_synced || is_forbidden) {
                        tracing::warn!(kind, %error, "not watching; this kind counts as absent");
                    }
                    (version, outage) = (None, Outage::default());
                    self.cluster.write().set_unlisted(self.kind, is_forbidden);
                    self.sweep(|_| false).await;
                    self.mark_healthy(None);
                    RELIST_INTERVAL
                }
                Err(error) => {
                    self.mark_broken();
                    // A conversion webhook that is down must not keep podfit from starting.
                    if matches!(error, Error::Refused(500.., _))
                        && self.kind.api().older_version.is_some()
                    {
                        self.progress.send_modify(|progress| progress.has_synced = true);
                    }
                    version = version.filter(|_| can_resume_after(&error));
                    let way = discriminant(&error);
                    if !matches!(error, Error::Expired) && !outage.reported.contains(&way) {
                        outage.reported.push(way);
                        tracing::warn!(kind, %error, "cannot watch; what depends on it is unknown");
                    }
                    outage.pause()
                }
            };
            tokio::select! {
                () = sleep(pause) => {}
                () = self.wake.notified() => {}
            }
        }
    }

    /// Whether `error` means that the cluster counts as having no objects of this kind.
    pub fn is_absence(&self, error: &Error) -> bool {
        match error {
            Error::NotServed => !self.kind.group().is_empty(),
            Error::Forbidden(_) => self.kind.is_optional(),
            _ => false,
        }
    }

    /// Applies each page as it comes and then drops what was not seen, so no second copy is built.
    async fn relist(&self, scope: &Scope) -> Result<Text, Error> {
        let hasher = foldhash::quality::RandomState::default();
        let mut seen = Vec::new();
        let version = self.api.list(scope, Detail::Whole, |json| {
            let Some(record) = self.record(json) else { return };
            seen.push(hasher.hash_one((&*record.key.namespace, &*record.key.name)));
            self.store(record);
        });
        let version = version.await?;
        seen.sort_unstable();
        self.sweep(|key| seen.binary_search(&hasher.hash_one(key)).is_ok()).await;
        self.cluster.write().set_unlisted(self.kind, false);
        self.mark_healthy(Some(&version));
        Ok(version)
    }

    /// Deletes each object of this kind for whose namespace and name `keep` is false.
    async fn sweep(&self, keep: impl Fn((&str, &str)) -> bool) {
        let namespaces = self.cluster.read().namespaces_holding(self.kind);
        for namespace in namespaces {
            let gone: Vec<Key> = {
                let cluster = self.cluster.read();
                let gone =
                    cluster.names(self.kind, &namespace).filter(|name| !keep((&namespace, name)));
                gone.map(|name| Key::new(self.kind, &namespace, name)).collect()
            };
            gone.iter().for_each(|key| self.cluster.write().delete(key));
            tokio::task::yield_now().await;
        }
    }

    async fn follow(
        &self,
        scope: &Scope,
        version: &mut Text,
        outage: &mut Outage,
    ) -> Result<(), Error> {
        // After etcd is restored from a backup, a watch from a later version hangs with no error.
        if !outage.reported.is_empty()
            && parse_version(&self.api.current_version(scope).await?) < parse_version(version)
        {
            return Err(Error::Expired);
        }
        let seconds = fastrand::u32(WATCH_SECONDS);
        let events = self.api.watch(scope, version, seconds).await?;
        let deadline = Instant::now() + Duration::from_secs(seconds.into()) + WATCH_GRACE;
        self.mark_healthy(Some(version));

        let mut applying = pin!(self.apply(events, version, deadline));
        if let Ok(ended_at_once) = timeout(MIN_HEALTHY_TIME, &mut applying).await {
            ended_at_once?;
            sleep(outage.pause()).await;
            return Ok(());
        }
        if !std::mem::take(outage).reported.is_empty() {
            tracing::info!(kind = self.kind.plural(), "watching again");
        }
        applying.await
    }

    async fn apply(
        &self,
        mut events: Events,
        version: &mut Text,
        deadline: Instant,
    ) -> Result<(), Error> {
        while let Some(event) =
            timeout_at(deadline, events.next()).await.unwrap_or(Err(Error::TimedOut))?
        {
            let json = event.object.get();
            let Identity { namespace, name, resource_version, .. } = identity(json);
            match event.event_type {
                EventType::Bookmark | EventType::Error => {}
                // The change cannot be applied, so the kind has to be listed again.
                _ if name.is_empty() => return Err(Error::Malformed("an event names no object")),
                EventType::Added | EventType::Modified => {
                    let record = self.record(json);
                    record.into_iter().for_each(|record| self.store(record));
                }
                EventType::Deleted => {
                    self.cluster.write().delete(&Key::new(self.kind, &namespace, &name));
                }
            }
            if !resource_version.is_empty() {
                *version = resource_version;
                self.mark_healthy(Some(version));
            }
        }
        Ok(())
    }

    fn store(&self, record: Record) {
        if !self.cluster.read().already_has(&record) {
            self.cluster.write().apply(record);
        }
    }

    /// `None` for an object without even a name.
    fn record(&self, json: &str) -> Option<Record> {
        let error = match Object::read(self.kind, json) {
            Ok(object) => return Some(object.into()),
            Err(error) => error,
        };
        let Identity { namespace, name, .. } = identity(json);
        let key = Key::new(self.kind, &namespace, &name);
        let known: Vec<Key> =
            self.cluster.read().unreadable(self.kind).take(MAX_LOGGED).cloned().collect();
        if known.len() < MAX_LOGGED && !known.contains(&key) {
            // The error's text is not logged, because it can quote the object.
            tracing::warn!(
                kind = self.kind.plural(),
                ?namespace,
                ?name,
                column = error.column(),
                "cannot read an object"
            );
        }
        (!name.is_empty()).then(|| Record::unreadable(key))
    }

    /// Without a `version`, the kind is absent.
    fn mark_healthy(&self, version: Option<&str>) {
        let (before, kind) = (*self.progress.borrow(), self.kind.plural());
        if !before.is_healthy {
            self.cluster.write().set_stale(self.kind, false);
        }
        self.progress.send_replace(Progress {
            has_synced: true,
            is_healthy: true,
            is_absent: version.is_none(),
            version: version.map_or(0, parse_version),
            last_contact: jiff::Timestamp::now().as_second(),
        });
        if before.is_absent && version.is_some() {
            tracing::info!(kind, "now served; watching");
        }
    }

    fn mark_broken(&self) {
        self.cluster.write().set_stale(self.kind, true);
        self.progress.send_modify(|progress| progress.is_healthy = false);
    }
}

/// Any other error may be caused by an event, which a resumed watch would deliver again.
fn can_resume_after(error: &Error) -> bool {
    matches!(
        error,
        Error::Unreachable(_)
            | Error::TimedOut
            | Error::Forbidden(_)
            | Error::Refused(401 | 429 | 503, _)
    )
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use axum::body::Body;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_watch_that_has_silently_died_is_noticed_and_opened_again() {
        let answer = |uri: http::Uri| async move {
            match uri.query() {
                Some(query) if query.contains("watch=true") => {
                    Body::from_stream(futures::stream::pending::<Result<String, Infallible>>())
                }
                _ => Body::from(r#"{"metadata": {"resourceVersion": "7"}}"#),
            }
        };
        let client = kube::Client::new(axum::Router::new().fallback(answer), "default");
        let api = Api { client, url: http::Uri::default() };
        let watch = Watch::new(Kind::Node, api, SharedCluster::default());
        tokio::spawn(Arc::clone(&watch).run());

        let mut progress = watch.progress.subscribe();
        for is_healthy in [true, false, true] {
            let reached = progress.wait_for(|progress| progress.is_healthy == is_healthy);
            timeout(Duration::from_secs(90), reached).await.unwrap().unwrap();
            assert_eq!(watch.cluster.read().stale().contains(Kind::Node), !is_healthy);
        }
    }
}
