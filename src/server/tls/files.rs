//! Certificates in files that someone else renews: cert-manager, or any mounted Secret.
//!
//! The kubelet updates a Secret volume by swapping a symlink above the files, which a watch on
//! the files misses. So they are read again by name every second, and compared by content.

use std::path::{Path, PathBuf};

use rustls::RootCertStore;
use rustls::server::{WebPkiClientVerifier, danger::ClientCertVerifier};

use super::{Error, Identity, Slot, pem};
use crate::server::prelude::*;

const POLL: Duration = Duration::from_secs(1);

/// Loads the pair, and keeps the slot in step with the files.
pub fn serve(cert: PathBuf, key: PathBuf) -> Result<Arc<Slot>, Error> {
    let (files, identity) = Followed::open([cert, key], load_pair)?;
    let slot = Slot::new(identity);
    let target = slot.clone();
    tokio::spawn(files.on_change(move |identity| {
        info!(expires = %identity.expires, "reloaded the serving certificate");
        target.replace(identity);
    }));
    Ok(slot)
}

fn load_pair([cert, key]: &[File; 2]) -> Result<Identity, Error> {
    let chain = pem::certificates(cert.bytes()?).map_err(|problem| cert.error(problem))?;
    let private = pem::private_key(key.bytes()?).map_err(|problem| key.error(problem))?;
    let expires = chain.first().map_or(Timestamp::MIN, |leaf| leaf.expires);
    if expires < Timestamp::now() {
        return Err(cert.error(format_args!("the first certificate expired at {expires}")));
    }
    let chain = chain.into_iter().map(|certificate| certificate.der).collect();
    Identity::new(chain, private, expires).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => key.error(format_args!(
            "this is not the key of the first certificate in {}",
            cert.path.display()
        )),
        rustls::Error::InvalidCertificate(problem) => {
            cert.error(format_args!("the first certificate must be X.509 version 3: {problem}"))
        }
        _ => {
            key.error("the key must be RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519")
        }
    })
}

/// A verifier of callers' certificates, against the CAs in a file.
pub fn load_client_ca([file]: &[File; 1]) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let certificates = pem::certificates(file.bytes()?).map_err(|problem| file.error(problem))?;
    let mut roots = RootCertStore::empty();
    for (certificate, number) in certificates.into_iter().zip(1..) {
        roots
            .add(certificate.der)
            .map_err(|problem| file.error(format_args!("certificate {number}: {problem}")))?;
    }
    WebPkiClientVerifier::builder_with_provider(roots.into(), super::provider())
        // The kubelet's probes have no certificate.
        .allow_unauthenticated()
        // Without hints, a caller offers the certificate that it has.
        .clear_root_hint_subjects()
        .build()
        .map_err(|problem| file.error(problem))
}

/// What one reading of a file gave.
#[derive(PartialEq)]
pub struct File {
    path: PathBuf,
    content: Result<Vec<u8>, String>,
}

impl File {
    fn read(path: &Path) -> Self {
        Self { path: path.to_owned(), content: std::fs::read(path).map_err(|e| e.to_string()) }
    }

    pub fn bytes(&self) -> Result<&[u8], Error> {
        self.content.as_deref().map_err(|problem| self.error(problem))
    }

    pub fn error(&self, problem: impl ToString) -> Error {
        Error::File { path: self.path.clone(), problem: problem.to_string() }
    }
}

/// Files that together make one `T`.
pub struct Followed<T, const N: usize> {
    last: [File; N],
    load: fn(&[File; N]) -> Result<T, Error>,
}

impl<T, const N: usize> Followed<T, N> {
    pub fn open(
        paths: [PathBuf; N],
        load: fn(&[File; N]) -> Result<T, Error>,
    ) -> Result<(Self, T), Error> {
        let last = paths.map(|path| File::read(&path));
        let first = load(&last)?;
        Ok((Self { last, load }, first))
    }

    /// Calls `apply` whenever the files change to something usable. Anything else is logged once.
    pub async fn on_change(mut self, apply: impl Fn(T)) {
        loop {
            tokio::time::sleep(POLL).await;
            let paths = self.last.each_ref().map(|file| file.path.clone());
            let reading = tokio::task::spawn_blocking(|| paths.map(|path| File::read(&path)));
            match reading.await {
                Ok(files) if files != self.last => self.last = files,
                _ => continue,
            }
            match (self.load)(&self.last) {
                Ok(loaded) => apply(loaded),
                Err(error) => warn!(%error, "keeping the last good certificate"),
            }
        }
    }
}
