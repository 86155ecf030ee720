//! The certificate that handshakes use right now.

use parking_lot::RwLock;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::server::prelude::*;

/// A certificate chain with the key that belongs to it.
#[derive(Debug)]
pub struct Identity {
    key: Arc<CertifiedKey>,
    pub expires: Timestamp,
    pub ca_expires: Option<Timestamp>,
    /// It completes handshakes, but the API server will not trust it.
    pub is_placeholder: bool,
}

impl Identity {
    /// Fails unless `key` is the key of the chain's first certificate.
    pub fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
        expires: Timestamp,
    ) -> Result<Self, rustls::Error> {
        let key = Arc::new(CertifiedKey::from_der(chain, key, &super::provider())?);
        Ok(Self { key, expires, ca_expires: None, is_placeholder: false })
    }
}

/// Holds the current identity. Connections that are open when it changes are not disturbed.
#[derive(Debug)]
pub struct Slot(RwLock<Identity>);

impl Slot {
    pub fn new(identity: Identity) -> Arc<Self> {
        Arc::new(Self(RwLock::new(identity)))
    }

    pub fn replace(&self, identity: Identity) {
        *self.0.write() = identity;
    }

    /// False until there is a certificate that the API server will trust.
    pub fn is_ready(&self) -> bool {
        !self.0.read().is_placeholder
    }

    /// When the `serving` certificate expires, and the `ca` if podfit manages it, in Unix seconds.
    pub fn expiries(&self) -> Vec<(&'static str, i64)> {
        let current = self.0.read();
        if current.is_placeholder {
            return Vec::new();
        }
        let serving = Some(("serving", current.expires.as_second()));
        let ca = current.ca_expires.map(|at| ("ca", at.as_second()));
        serving.into_iter().chain(ca).collect()
    }
}

impl ResolvesServerCert for Slot {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().key.clone())
    }
}
