//! Certificates that podfit manages by itself.
//!
//! There is no leader. Every replica runs the same steps, and `resourceVersion` settles races:
//!
//! 1. Bring the Secret up to date: make the first CA, renew it, or drop an unused one.
//! 2. Copy its bundle to the webhook configurations' `caBundle`.
//! 3. Once the API servers have had time to load that, sign with the newest CA.
//!
//! Each replica signs its own serving certificate, whose key never leaves memory. That needs no
//! API server, so it goes on through an outage.

use itertools::Itertools;
use k8s_openapi::api::core::v1::Secret;

use super::Slot;
use super::authority::{Authority, two_thirds};
use super::pem::Certificate;
use super::secret::{Evidence, Trust};
use crate::server::prelude::*;
use crate::server::watch;
use crate::source::installed::webhook_kinds;

/// How long a new CA is published before it replaces one that works.
const NOTICE: Duration = Duration::from_secs(30);
/// How long a new CA is published before a replica that has no working CA uses it.
const SHORT_NOTICE: Duration = Duration::from_secs(2);
/// Watches report changes at once. This catches what a broken watch misses.
const RESYNC: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);
const DEADLINE: Duration = Duration::from_secs(10);

/// Where the CA is kept and published, and how long certificates last.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The Secret's namespace, if not the client's own.
    pub namespace: Option<String>,
    pub secret: String,
    /// The name of both the mutating and the validating webhook configuration.
    pub webhook_configuration: String,
    pub serving_lifetime: SignedDuration,
    pub ca_lifetime: SignedDuration,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot {action}: {cause}")]
    Api { action: String, cause: String },
    #[error("another replica wrote first")]
    LostRace,
    #[error("the API server did not answer in {DEADLINE:?}")]
    TimedOut,
    #[error("there is no webhook configuration named {0} to publish the CA in")]
    NoWebhooks(String),
    #[error("Secret {secret}: {problem}; remove its data to get a new CA")]
    Damaged { secret: String, problem: String },
    #[error(transparent)]
    Certificate(#[from] super::Error),
}

impl Error {
    fn api(action: String, cause: kube::Error) -> Self {
        match cause {
            kube::Error::Api(status) if status.code == 409 => Self::LostRace,
            cause => Self::Api { action, cause: watch::explain(&cause) },
        }
    }
}

/// Keeps `slot` filled for as long as the process runs.
pub async fn run(settings: Settings, client: kube::Client, slot: Arc<Slot>) {
    let namespace = settings.namespace.as_deref().unwrap_or(client.default_namespace()).to_owned();
    let changed = Arc::new(Notify::new());
    let secrets = ApiResource::erase::<Secret>(&());
    let secrets = Api::namespaced_with(client.clone(), &namespace, &secrets);
    tokio::spawn(watch::notify(secrets, settings.secret.clone(), changed.clone()));
    for kind in webhook_kinds() {
        let api = Api::all_with(client.clone(), &kind);
        tokio::spawn(watch::notify(api, settings.webhook_configuration.clone(), changed.clone()));
    }

    let shortest = settings.serving_lifetime.min(settings.ca_lifetime).unsigned_abs();
    let resync = RESYNC.min(shortest / 10);
    let mut replica = Replica { settings, client, namespace, slot, announced: None, signer: None };
    let mut retry = RETRY;
    loop {
        let pause = match timeout(DEADLINE, replica.sync()).await.unwrap_or(Err(Error::TimedOut)) {
            Ok(()) => {
                retry = RETRY;
                if replica.announced.is_some() { RETRY } else { resync }
            }
            Err(Error::LostRace) => RETRY,
            Err(error) => {
                warn!(%error, "cannot keep the CA up to date");
                retry = resync.min(retry * 2);
                retry
            }
        };
        if let Err(error) = replica.renew_serving_certificate() {
            warn!(%error, "cannot renew the serving certificate");
        }
        // A minimum pause limits the API calls if something else keeps rewriting `caBundle`.
        sleep(RETRY / 10).await;
        let _ = timeout(pause, changed.notified()).await;
    }
}

struct Replica {
    settings: Settings,
    client: kube::Client,
    namespace: String,
    slot: Arc<Slot>,
    /// A CA that is not yet served from, and since when it has been seen published.
    announced: Option<(Certificate, Instant)>,
    signer: Option<Signer>,
}

/// The CA that this replica serves from.
struct Signer {
    authority: Arc<Authority>,
    since: Instant,
    hosts: Vec<String>,
    next_signing: Timestamp,
}

impl Replica {
    async fn sync(&mut self) -> Result<(), Error> {
        // The configurations are read before the Secret, and patched only if unchanged. So a slow
        // replica cannot put an old bundle over a newer one.
        let configurations = self.configurations().await?;
        let trust = self.agree(&configurations).await?;

        if !configurations.iter().all(|it| it.trusts(&trust.newest.certificate)) {
            self.announced = None;
        }
        let bundle = trust.bundle();
        for configuration in configurations.iter().filter(|it| !it.holds(&bundle)) {
            let kind = &configuration.kind;
            let failed = |cause| Error::api(format!("set caBundle in the {kind}"), cause);
            configuration.publish(&bundle).await.map_err(failed)?;
            info!(kind, cas = 1 + trust.older.len(), "published caBundle");
        }

        self.adopt(&trust);
        let entries = configurations.iter().flat_map(|it| &it.webhooks);
        let hosts: Vec<_> = entries.filter_map(Entry::host).sorted().dedup().collect();
        if let Some(signer) = self.signer.as_mut().filter(|signer| signer.hosts != hosts) {
            signer.hosts = hosts;
            signer.next_signing = Timestamp::MIN;
        }
        Ok(())
    }

    async fn configurations(&self) -> Result<Vec<Configuration>, Error> {
        let name = &self.settings.webhook_configuration;
        let mut found = Vec::new();
        for kind in webhook_kinds() {
            let failed = |cause| Error::api(format!("read {} {name}", kind.kind), cause);
            found.extend(Configuration::get(&self.client, &kind, name).await.map_err(failed)?);
        }
        if found.is_empty() { Err(Error::NoWebhooks(name.clone())) } else { Ok(found) }
    }

    /// Brings the Secret up to date, and returns what it then holds.
    async fn agree(&self, configurations: &[Configuration]) -> Result<Trust, Error> {
        let api = Api::<Secret>::namespaced(self.client.clone(), &self.namespace);
        let name = &self.settings.secret;
        let full_name = format!("{}/{name}", self.namespace);
        let failed = |verb, cause| Error::api(format!("{verb} Secret {full_name}"), cause);

        let found = api.get_opt(name).await.map_err(|cause| failed("read", cause))?;
        let exists = found.is_some();
        let mut secret = found.unwrap_or_default();
        let stored = Trust::read(&secret)
            .map_err(|problem| Error::Damaged { secret: full_name.clone(), problem })?;

        let published: Vec<_> = configurations.iter().flat_map(Configuration::trusted).collect();
        let overlap = self.settings.serving_lifetime.unsigned_abs().max(self.notice());
        let evidence = Evidence {
            now: Timestamp::now(),
            published: &published,
            serving: self.signer.as_ref().map(|signer| &signer.authority.certificate),
            settled: self.signer.as_ref().is_some_and(|signer| signer.since.elapsed() > overlap),
        };
        let trust = Trust::advance(stored, &evidence, self.settings.ca_lifetime)?;

        if trust.write(&mut secret) {
            let params = PostParams { field_manager: Some("podfit".into()), dry_run: false };
            if exists {
                api.replace(name, &params, &secret)
                    .await
                    .map_err(|cause| failed("update", cause))?;
            } else {
                // The chart makes the Secret, and grants no right to do this.
                secret.metadata.name = Some(name.clone());
                api.create(&params, &secret).await.map_err(|cause| failed("create", cause))?;
            }
            info!(secret = full_name, cas = 1 + trust.older.len(), "stored the CA");
        }
        Ok(trust)
    }

    /// Moves to the newest CA once it has been published for long enough.
    fn adopt(&mut self, trust: &Trust) {
        let newest = &trust.newest.certificate;
        if self.signer.as_ref().is_some_and(|signer| signer.authority.certificate == *newest) {
            self.announced = None;
            return;
        }
        let since = match &self.announced {
            Some((announced, since)) if announced == newest => *since,
            _ => self.announced.insert((newest.clone(), Instant::now())).1,
        };
        // A replica that starts in the middle of a renewal gives the same notice as the others.
        let age = Timestamp::now().duration_since(trust.newest.created()).unsigned_abs();
        let renewing = self.signer.is_some() || (!trust.older.is_empty() && age < self.notice());
        if since.elapsed() >= if renewing { self.notice() } else { SHORT_NOTICE } {
            info!(expires = %newest.expires, "serving from a new CA");
            self.announced = None;
            self.signer = Some(Signer {
                authority: trust.newest.clone(),
                since: Instant::now(),
                hosts: Vec::new(),
                next_signing: Timestamp::MIN,
            });
        }
    }

    fn notice(&self) -> Duration {
        notice(self.settings.ca_lifetime, self.signer.as_ref().map(|signer| &*signer.authority))
    }

    fn renew_serving_certificate(&mut self) -> Result<(), Error> {
        let now = Timestamp::now();
        let Some(signer) = &mut self.signer else { return Ok(()) };
        if now < signer.next_signing || now >= signer.authority.certificate.expires {
            return Ok(());
        }
        let identity = signer.authority.sign(&signer.hosts, now, self.settings.serving_lifetime)?;
        signer.next_signing = two_thirds(now, identity.expires);
        info!(hosts = ?signer.hosts, expires = %identity.expires, "signed a serving certificate");
        self.slot.replace(identity);
        Ok(())
    }
}

/// A CA is renewed with a third of its life left, and the notice must fit well inside that. The
/// one in use may have been made under a shorter setting.
fn notice(setting: SignedDuration, in_use: Option<&Authority>) -> Duration {
    let lifetime = in_use.map_or(setting, |ca| ca.certificate.expires.duration_since(ca.created()));
    NOTICE.min(lifetime.min(setting).unsigned_abs() / 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_setting_does_not_outwait_the_ca_in_use() {
        let (short, long) = (SignedDuration::from_secs(70), SignedDuration::from_hours(1));
        let ca =
            Authority::generate(Timestamp::from_second(1_800_000_000).unwrap(), short).unwrap();
        assert_eq!(notice(long, Some(&ca)), Duration::from_secs(7));
        assert_eq!(notice(long, None), NOTICE);
    }
}
