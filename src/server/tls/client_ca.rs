//! Verifies callers' certificates against the CAs in a file.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::server::{WebPkiClientVerifier, danger::ClientCertVerifier};

use super::{Error, files::File, pem};

pub fn load([file]: &[File; 1]) -> Result<Arc<dyn ClientCertVerifier>, Error> {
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
