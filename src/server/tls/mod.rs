//! The serving certificate: where it comes from, and how it changes without a restart.
//!
//! Every handshake asks one [`Slot`] for the current certificate. A background task refills the
//! slot, from [`files`] or from a CA that the replicas manage together ([`managed`]). When that
//! task fails, the last good certificate stays in place.

mod authority;
mod ca_bundle;
mod files;
mod managed;
mod pem;
mod secret;
mod slot;

use std::{path::PathBuf, sync::Arc};

use parking_lot::RwLock;
use rustls::{ServerConfig, crypto::CryptoProvider, server::WebPkiClientVerifier};

pub use managed::Settings as Managed;
use slot::{Identity, Slot};

pub enum Source {
    /// Self-signed for localhost, and kept only in memory.
    Throwaway,
    /// PEM files that someone else renews.
    Files { cert: PathBuf, key: PathBuf },
    /// Signed by a CA that podfit keeps in a Secret.
    Managed(Managed),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("--tls-secret needs a cluster to keep the Secret in")]
    NoCluster,
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Setup(#[from] rustls::Error),
}

/// A running source of certificates.
#[derive(Clone, Debug)]
pub struct Tls {
    config: Arc<RwLock<Arc<ServerConfig>>>,
    pub(super) slot: Arc<Slot>,
    /// The handshake verifies a certificate that is offered, but lets a caller offer none, because
    /// the kubelet's probes have none. The routes must refuse such callers.
    pub(super) requires_client_certificate: bool,
}

impl Tls {
    /// Loads or makes the first certificate, and spawns the tasks that keep it fresh.
    /// `client_ca` is a PEM file of the CAs that sign callers' certificates.
    pub async fn start(
        source: Source,
        client_ca: Option<PathBuf>,
        client: Option<kube::Client>,
    ) -> Result<Self, Error> {
        let slot = match source {
            Source::Throwaway => Slot::new(authority::throwaway()?),
            Source::Files { cert, key } => files::serve(cert, key)?,
            Source::Managed(settings) => {
                let client = client.ok_or(Error::NoCluster)?;
                // Liveness probes need a handshake before the real certificate exists.
                let mut placeholder = authority::throwaway()?;
                placeholder.is_placeholder = true;
                let slot = Slot::new(placeholder);
                tokio::spawn(managed::run(settings, client, slot.clone()));
                slot
            }
        };

        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let resolver = slot.clone();
        let configure = move |verifier| {
            let builder = builder.clone().with_client_cert_verifier(verifier);
            let mut config = builder.with_cert_resolver(resolver.clone());
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            Arc::new(config)
        };
        let config = Arc::new(RwLock::new(configure(WebPkiClientVerifier::no_client_auth())));
        let tls =
            Self { config: config.clone(), slot, requires_client_certificate: client_ca.is_some() };
        if let Some(path) = client_ca {
            let (file, verifier) = files::Followed::open([path], files::load_client_ca)?;
            *config.write() = configure(verifier);
            tokio::spawn(file.on_change(move |verifier| {
                *config.write() = configure(verifier);
                tracing::info!("reloaded the client CA");
            }));
        }
        Ok(tls)
    }

    /// The settings for one new connection. They change when the client CA does.
    pub fn server_config(&self) -> Arc<ServerConfig> {
        self.config.read().clone()
    }
}

#[expect(
    deprecated,
    reason = "ring lacks only post-quantum key exchange, and kube already links it"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
