//! Proving, before a denial, that the index holds every change made before the request.
//!
//! A consistent read shows which resource version the watch has to reach, and the denial waits for
//! that. The read never writes to the index. See "Freshness" in docs/contributing/architecture.md.

use std::sync::Weak;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::Live;
use super::api::{Detail, Error, Scope, identity, parse_version};
use super::watch::{Progress, Watch};
use crate::source::prelude::*;

/// Listing this many objects costs the API server about as much as a second request.
const MAX_LISTED_AT_ONCE: usize = 50;
/// The rate limit for each kind. A read delays the next by this much, and more for each object.
const PAUSE_PER_READ: Duration = Duration::from_millis(25);
const PAUSE_PER_OBJECT: Duration = Duration::from_micros(500);
/// Short enough that a review which has to wait still meets its deadline.
const MAX_PAUSE: Duration = Duration::from_millis(500);
/// After a quiet time, this much of the pauses is skipped.
const BURST: Duration = Duration::from_secs(5);

/// When the last confirmation of a scope began, and whether it succeeded.
/// It is locked while one runs, so that the requests which arrive meanwhile share the next.
type LastAttempt = tokio::sync::Mutex<Option<(Instant, bool)>>;

/// What the confirmations of one kind share.
#[derive(Default)]
pub struct Confirmations {
    attempts: Mutex<HashMap<Scope, Weak<LastAttempt>>>,
    next_read: tokio::sync::Mutex<Option<Instant>>,
    /// The last scope that was listed in full, and the version at which the index matched it.
    matched: Mutex<Option<(Scope, u64)>>,
}

impl Confirmations {
    fn last_attempt(&self, scope: &Scope) -> Arc<LastAttempt> {
        let mut attempts = self.attempts.lock();
        attempts.get(scope).and_then(Weak::upgrade).unwrap_or_else(|| {
            attempts.retain(|_, attempt| attempt.strong_count() > 0);
            let attempt = Arc::default();
            attempts.insert(scope.clone(), Arc::downgrade(&attempt));
            attempt
        })
    }

    /// Waits, in order of arrival, until a read may begin, and delays the next by `pause`.
    async fn rate_limit(&self, pause: Duration) {
        let (mut next, now) = (self.next_read.lock().await, Instant::now());
        let earliest = now.checked_sub(BURST).unwrap_or(now);
        let turn = next.map_or(earliest, |next| next.max(earliest));
        if turn > now {
            sleep_until(turn).await;
        }
        *next = Some(turn + pause);
    }
}

impl Live {
    /// Which of `kinds` are proved, before the deadline, to be up to date for `namespace`.
    pub async fn confirm(&self, kinds: Kinds, namespace: &Text, deadline: Instant) -> Kinds {
        let asked = Instant::now();
        let watches = self.watches.iter().filter(|watch| kinds.contains(watch.kind));
        let all = futures::future::join_all(watches.map(|watch| {
            let scope = Scope::around(watch.kind, namespace);
            let watch = Arc::clone(watch);
            timeout_at(
                deadline,
                async move { watch.confirm(&scope, asked).await.then_some(watch.kind) },
            )
        }));
        // The watch thread may be too busy to notice the deadline itself.
        let all = timeout_at(deadline + Duration::from_millis(50), self.runtime.spawn(all)).await;
        all.into_iter().flatten().flatten().filter_map(|kind| kind.ok()?).collect()
    }
}

impl Watch {
    async fn confirm(&self, scope: &Scope, asked: Instant) -> bool {
        let last = self.confirmations.last_attempt(scope);
        let mut last = last.lock().await;
        // An attempt that began after this request arrived answers it too.
        if last.is_none_or(|(began, _)| began < asked) {
            self.confirmations.rate_limit(PAUSE_PER_READ).await;
            // It is recorded as failed first, because the deadline may cancel it.
            let began = last.insert((Instant::now(), false)).0;
            let is_fresh = match self.catch_up(scope).await {
                Err(error) if self.is_absence(&error) => {
                    self.reaches(|now| now.is_absent || self.count(scope) == 0).await
                }
                caught_up => caught_up.unwrap_or(false),
            };
            *last = Some((began, is_fresh));
        }
        last.is_some_and(|(_, is_fresh)| is_fresh)
    }

    async fn catch_up(&self, scope: &Scope) -> Result<bool, Error> {
        let (before, count) = (*self.progress.borrow(), self.count(scope));
        if !before.is_healthy {
            return Ok(false);
        }
        if count <= MAX_LISTED_AT_ONCE {
            return self.match_list(scope, &before).await;
        }
        let current = self.accept(&self.api.current_version(scope).await?, &before)?;
        if *self.confirmations.matched.lock() == Some((scope.clone(), current)) {
            return Ok(true);
        }
        let count = u32::try_from(count).unwrap_or(u32::MAX);
        let pause = PAUSE_PER_OBJECT.saturating_mul(count);
        let list = async {
            // Wait first: among many objects one soon changes, and then no list is needed.
            sleep((pause / 10).min(MAX_PAUSE / 2)).await;
            self.confirmations.rate_limit(pause.min(MAX_PAUSE)).await;
            self.match_list(scope, &before).await
        };
        tokio::select! {
            biased;
            is_fresh = self.reaches(|now| now.version >= current) => Ok(is_fresh),
            is_fresh = list => is_fresh,
        }
    }

    /// Lists the version of every object, and waits until the index holds exactly those objects.
    async fn match_list(&self, scope: &Scope, before: &Progress) -> Result<bool, Error> {
        let (mut newest, mut count, began) = (0, 0, Instant::now());
        let listed = self.api.list(scope, Detail::Metadata, |json| {
            newest = newest.max(identity(json).resource_version.parse().unwrap_or(u64::MAX));
            count += 1;
        });
        let listed = self.accept(&listed.await?, before)?;
        // To find one name the API server scans the whole kind. Pause by the time that took.
        if self.kind.api().only_name.is_some()
            && let Some(next) = self.confirmations.next_read.lock().await.as_mut()
        {
            *next += (3 * began.elapsed()).min(MAX_PAUSE);
        }
        // Events come in order, so at `newest` the index has every listed object in its last state.
        // It can only have extra objects, whose deletions are still on their way.
        let matches = |now: &Progress| {
            now.version >= listed || (now.version >= newest && self.count(scope) == count)
        };
        let is_fresh = self.reaches(matches).await;
        *self.confirmations.matched.lock() = is_fresh.then(|| (scope.clone(), listed));
        Ok(is_fresh)
    }

    /// Parses a read's resource version. It is an error if the watch was already past it.
    fn accept(&self, version: &str, before: &Progress) -> Result<u64, Error> {
        let version = parse_version(version);
        if before.is_absent {
            self.wake.notify_one();
        }
        if version < before.version {
            self.rewound.notify_waiters();
        }
        if version < before.version.max(1) { Err(Error::Expired) } else { Ok(version) }
    }

    /// How many objects of `scope` the index holds.
    fn count(&self, scope: &Scope) -> usize {
        let cluster = self.cluster.read();
        match (scope.namespace.as_deref(), &scope.name) {
            (None, Some(name)) if !self.kind.api().is_namespaced => {
                cluster.holds(&Key::new(self.kind, "", name)).into()
            }
            (None, _) => cluster.count(self.kind),
            (Some(namespace), _) => cluster.names(self.kind, namespace).count(),
        }
    }

    /// Waits until `condition` holds. It is `false` if the watch breaks first.
    async fn reaches(&self, condition: impl Fn(&Progress) -> bool) -> bool {
        let mut progress = self.progress.subscribe();
        loop {
            let now = *progress.borrow_and_update();
            if !now.is_healthy || condition(&now) || progress.changed().await.is_err() {
                return now.is_healthy;
            }
        }
    }
}
