//! Makes CAs and serving certificates.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer};
use time::OffsetDateTime;

use super::{Error, Identity, pem::Certificate};

/// Certificates start this far in the past, for API servers whose clocks are behind.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

/// A CA whose key is at hand.
#[derive(Debug)]
pub struct Authority {
    pub certificate: Certificate,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn generate(now: Timestamp, lifetime: SignedDuration) -> Result<Self, Error> {
        let (starts, expires) = (shift(now, -BACKDATE), shift(now, lifetime));
        // Two CAs share a bundle during a renewal, and the name tells them apart.
        let name = format!("podfit CA {}", now.as_second());
        let mut params = params(&name, &[], starts, expires)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        let der = params.self_signed(&key)?.into();
        let certificate = Certificate { der, starts, expires };
        Ok(Self { certificate, issuer: Issuer::new(params, key) })
    }

    /// The CA in `bundle` that `key` belongs to.
    pub fn find(bundle: &[Certificate], key: &PrivateKeyDer<'_>) -> Option<Self> {
        let key = KeyPair::try_from(key).ok()?;
        let public = key.subject_public_key_info();
        let certificate = bundle.iter().find(|certificate| {
            x509_parser::parse_x509_certificate(&certificate.der)
                .is_ok_and(|(_, parsed)| parsed.is_ca() && parsed.public_key().raw == public)
        })?;
        let issuer = Issuer::from_ca_cert_der(&certificate.der, key).ok()?;
        Some(Self { certificate: certificate.clone(), issuer })
    }

    pub fn key_pem(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    pub fn created(&self) -> Timestamp {
        shift(self.certificate.starts, BACKDATE)
    }

    pub fn renews(&self) -> Timestamp {
        two_thirds(self.created(), self.certificate.expires)
    }

    /// A serving certificate for `names`, with a new key. It never outlives the CA.
    pub fn sign(
        &self,
        names: &[String],
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<Identity, Error> {
        let expires = shift(now, lifetime).min(self.certificate.expires);
        let mut identity = serving(names, now, expires, Some(&self.issuer))?;
        identity.ca_expires = Some(self.certificate.expires);
        Ok(identity)
    }
}

/// A self-signed certificate for loopback, which nobody has reason to trust.
pub fn throwaway() -> Result<Identity, Error> {
    let now = Timestamp::now();
    let expires = shift(now, SignedDuration::from_hours(365 * 24));
    serving(&["localhost", "127.0.0.1", "::1"].map(String::from), now, expires, None)
}

/// When to renew a certificate: the last third of its life is left for retries.
pub fn two_thirds(created: Timestamp, expires: Timestamp) -> Timestamp {
    shift(expires, -expires.duration_since(created) / 3)
}

/// Moves a time, to the whole second that a certificate can state.
fn shift(at: Timestamp, by: SignedDuration) -> Timestamp {
    Timestamp::from_second(at.as_second().saturating_add(by.as_secs())).unwrap_or(Timestamp::MAX)
}

/// Without an `issuer`, it is self-signed.
fn serving(
    names: &[String],
    now: Timestamp,
    expires: Timestamp,
    issuer: Option<&Issuer<KeyPair>>,
) -> Result<Identity, Error> {
    let mut params = params("podfit", names, shift(now, -BACKDATE), expires)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = issuer.is_some();
    let key = KeyPair::generate()?;
    let leaf = issuer.map_or_else(|| params.self_signed(&key), |ca| params.signed_by(&key, ca))?;
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    Ok(Identity::new(vec![leaf.into()], key, expires)?)
}

fn params(
    common_name: &str,
    names: &[String],
    starts: Timestamp,
    expires: Timestamp,
) -> Result<CertificateParams, Error> {
    let date = |at: Timestamp| OffsetDateTime::from_unix_timestamp(at.as_second());
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = date(starts).or(Err(rcgen::Error::Time))?;
    params.not_after = date(expires).or(Err(rcgen::Error::Time))?;
    Ok(params)
}
