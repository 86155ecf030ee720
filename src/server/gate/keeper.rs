//! Keeps the paths of one webhook configuration.
//!
//! All three are stored in an annotation, which changes in the same patch as the webhooks' path.
//! There is no leader: every replica runs the same steps, and `resourceVersion` settles races.
//! Each times the paths by its own clock, so the clocks need not agree.

use super::paths::{NoRandomness, Paths};
use super::{Gate, Settings, rollout};
use crate::server::prelude::*;
use crate::server::watch;
use crate::source::installed::webhook_kinds;

const ANNOTATION: &str = "podfit.io/paths";
const FIELD_MANAGER: &str = "podfit-paths";
/// How long the API servers get to leave a path that is no secret.
const GRACE: Duration = Duration::from_secs(5);
/// The watch reports changes at once. This catches what a broken watch misses.
const RESYNC: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(2);
/// Limits the API calls if something else keeps rewriting the configuration.
const MIN_PAUSE: Duration = Duration::from_millis(50);
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{}", watch::explain(.0))]
    Api(#[from] kube::Error),
    #[error("the API server did not answer in {DEADLINE:?}")]
    TimedOut,
    #[error(transparent)]
    Random(#[from] NoRandomness),
}

pub struct Keeper {
    gate: Gate,
    webhook: Webhook,
    kind: ApiResource,
    name: String,
    lifetime: Duration,
    client: kube::Client,
    /// The paths last seen in the configuration, and since when the API server has been sent there.
    seen: Option<(Paths, Instant)>,
    is_waiting_for_rollout: bool,
}

impl Keeper {
    pub fn new(gate: Gate, webhook: Webhook, settings: &Settings, client: kube::Client) -> Self {
        let kind = webhook_kinds()[webhook as usize].clone();
        let (name, lifetime) = (settings.webhook_configuration.clone(), settings.path_lifetime);
        let (seen, is_waiting_for_rollout) = (None, false);
        Self { gate, webhook, kind, name, lifetime, client, seen, is_waiting_for_rollout }
    }

    pub async fn run(mut self) {
        let changed = Arc::new(Notify::new());
        let api = Api::all_with(self.client.clone(), &self.kind);
        tokio::spawn(watch::notify(api, self.name.clone(), changed.clone()));
        let mut retry = RETRY;
        loop {
            let pause = match timeout(DEADLINE, self.sync()).await.unwrap_or(Err(Error::TimedOut)) {
                Ok(pause) => {
                    self.gate.update(self.webhook, |door| door.is_ready = true);
                    retry = RETRY;
                    pause.min(RESYNC)
                }
                // Another replica wrote first.
                Err(Error::Api(kube::Error::Api(status))) if status.code == 409 => Duration::ZERO,
                Err(error) => {
                    let error = self.redact(error.to_string());
                    warn!(error, kind = self.kind.kind, "cannot keep the secret path up to date");
                    retry = RESYNC.min(retry * 2);
                    retry
                }
            };
            sleep(MIN_PAUSE).await;
            let _ = timeout(pause, changed.notified()).await;
        }
    }

    /// Brings the configuration and the gate up to date, and says when the next step is due.
    async fn sync(&mut self) -> Result<Duration, Error> {
        let Some(mut configuration) =
            Configuration::get(&self.client, &self.kind, &self.name).await?
        else {
            // The secret paths stay, for an API server that has not heard yet and for a new copy.
            self.gate
                .update(self.webhook, |door| door.paths.iter_mut().for_each(keep_only_secrets));
            return Ok(RESYNC);
        };
        let annotation =
            configuration.metadata.annotations.as_ref().and_then(|it| it.get(ANNOTATION));
        let stored = annotation.and_then(|json| Paths::parse(json));
        let in_use: Vec<_> = configuration.webhooks.iter().map(Entry::path).collect();
        let (paths, pause) = self.advance(stored.clone(), &in_use)?;
        // Before any write, so that this replica is never behind the API server.
        self.gate.update(self.webhook, |door| door.paths = Some(paths.clone()));

        let must_wait = self.must_wait_for_rollout(&configuration, &in_use).await?;
        let should_move = !must_wait && in_use.iter().any(|path| *path != paths.current);
        if should_move || stored.as_ref() != Some(&paths) {
            let annotations = json!({ANNOTATION: json!(paths).to_string()});
            let mut patch = json!({"metadata": {"annotations": annotations}});
            if should_move {
                let entries = configuration.webhooks.iter();
                patch["webhooks"] = entries.map(|entry| entry.with_path(&paths.current)).collect();
            }
            configuration.metadata = configuration.patch(FIELD_MANAGER, patch).await?;
            debug!(kind = self.kind.kind, "stored the secret paths");
        }
        disown(&configuration).await?;
        Ok(if must_wait { RETRY } else { pause })
    }

    /// The paths that the configuration should hold now, and how long they will do.
    fn advance(
        &mut self,
        stored: Option<Paths>,
        in_use: &[String],
    ) -> Result<(Paths, Duration), NoRandomness> {
        // A configuration that was replaced gets the paths back that the other replicas know.
        let known = stored.or_else(|| self.seen.as_ref().map(|(paths, _)| paths.clone()));
        let mut paths = known.map_or_else(|| Paths::generate(self.webhook), Ok)?;
        // Someone else has set or removed a path. Of several, `max` takes any other before `/`.
        let stray = in_use.iter().filter(|path| **path != paths.current).max();
        if let Some(stray) = stray {
            paths.previous.clone_from(stray);
        }
        let since = match &self.seen {
            Some((seen, since)) if *seen == paths && stray.is_none() => *since,
            _ => self.seen.insert((paths.clone(), Instant::now())).1,
        };

        let lifetime = if paths.are_all_secret() { self.lifetime } else { GRACE };
        if let Some(left) = lifetime.checked_sub(since.elapsed()) {
            return Ok((paths, left));
        }
        if paths.are_all_secret() {
            paths = paths.rotated(self.webhook)?;
        } else {
            keep_only_secrets(&mut paths);
        }
        Ok((paths, Duration::ZERO))
    }

    async fn must_wait_for_rollout(
        &mut self,
        configuration: &Configuration,
        in_use: &[String],
    ) -> kube::Result<bool> {
        let path = self.webhook.plain_path();
        let must_wait = match configuration.service() {
            Some(service) if in_use.iter().any(|used| used == path) => {
                rollout::needs_plain_paths(&self.client, service).await?
            }
            _ => false,
        };
        match (std::mem::replace(&mut self.is_waiting_for_rollout, must_wait), must_wait) {
            (false, true) => warn!(path, "open to all while a replica lacks --secret-paths"),
            (true, false) => info!(path, "closing, since every replica has --secret-paths"),
            _ => {}
        }
        Ok(must_wait)
    }

    fn redact(&self, text: String) -> String {
        let doors = self.gate.0.borrow();
        doors.iter().flat_map(|door| &door.paths).fold(text, |text, paths| paths.redact(text))
    }
}

fn keep_only_secrets(paths: &mut Paths) {
    if !paths.are_all_secret() {
        paths.previous.clone_from(&paths.current);
    }
}

/// Leaves the path without an owner. A server-side apply that omits it then keeps it, and one that
/// sets it, as a rollback may, meets no conflict. A conflict would stop that rollback halfway.
async fn disown(configuration: &Configuration) -> kube::Result<()> {
    let managers = configuration.metadata.managed_fields.iter().flatten();
    let (own, others): (Vec<_>, Vec<_>) =
        managers.partition(|it| it.manager.as_deref() == Some(FIELD_MANAGER));
    if !own.is_empty() {
        configuration.patch(FIELD_MANAGER, json!({"metadata": {"managedFields": others}})).await?;
    }
    Ok(())
}
