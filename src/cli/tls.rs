//! The flags of `podfit serve` for its certificates, and for who may call it.

use jiff::SignedDuration;

use super::prelude::*;
use crate::server::gate;
use crate::server::tls::{Managed, Source};

// With none of these, the server makes a throwaway self-signed certificate.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Certificates and callers")]
#[command(group(clap::ArgGroup::new("registers").args(["tls_secret", "secret_paths"]).multiple(true)))]
pub struct TlsArgs {
    /// Serve this PEM certificate chain, reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Keep a CA in this Secret, publish it as caBundle, and renew all certificates
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = secret)]
    #[arg(conflicts_with_all = ["tls_cert", "tls_key"])]
    tls_secret: Option<(Option<String>, String)>,

    /// The mutating and validating webhook configurations that --tls-secret and --secret-paths write to
    #[arg(long, value_name = "NAME", default_value = "podfit", value_parser = name)]
    #[arg(requires = "registers")]
    webhook_configuration: String,

    /// How long a serving certificate of --tls-secret lasts
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = lifetime)]
    #[arg(requires = "tls_secret")]
    tls_lifetime: SignedDuration,

    /// How long a CA of --tls-secret lasts
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = lifetime)]
    #[arg(requires = "tls_secret")]
    tls_ca_lifetime: SignedDuration,

    /// Take reviews only from callers with a certificate signed by a CA in this PEM file
    #[arg(long, value_name = "FILE")]
    pub client_ca: Option<PathBuf>,

    /// Take reviews only at random paths, which podfit writes into its webhook configurations
    #[arg(long)]
    secret_paths: bool,

    /// How often --secret-paths are changed
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = lifetime)]
    #[arg(requires = "secret_paths")]
    path_lifetime: SignedDuration,
}

impl TlsArgs {
    pub fn gate(&self) -> Option<gate::Settings> {
        self.secret_paths.then(|| gate::Settings {
            webhook_configuration: self.webhook_configuration.clone(),
            path_lifetime: self.path_lifetime.unsigned_abs(),
        })
    }

    pub fn source(&self) -> Source {
        match (self.tls_secret.clone(), self.tls_cert.clone().zip(self.tls_key.clone())) {
            (Some((namespace, secret)), _) => Source::Managed(Managed {
                namespace,
                secret,
                webhook_configuration: self.webhook_configuration.clone(),
                serving_lifetime: self.tls_lifetime,
                ca_lifetime: self.tls_ca_lifetime,
            }),
            (None, Some((cert, key))) => Source::Files { cert, key },
            (None, None) => Source::Throwaway,
        }
    }
}

fn secret(text: &str) -> Result<(Option<String>, String), String> {
    match text.split_once('/') {
        Some((namespace, secret)) => Ok((Some(name(namespace)?), name(secret)?)),
        None => Ok((None, name(text)?)),
    }
}

fn name(text: &str) -> Result<String, String> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    if text.starts_with(plain) && text.chars().all(|c| plain(c) || c == '-' || c == '.') {
        Ok(text.to_owned())
    } else {
        Err("expected a Kubernetes name: lower-case letters, digits, '-' and '.'".to_owned())
    }
}

fn lifetime(text: &str) -> Result<SignedDuration, String> {
    let allowed = SignedDuration::from_secs(10)..=SignedDuration::from_hours(876_000);
    let lifetime = text.parse().ok().filter(|lifetime| allowed.contains(lifetime));
    lifetime.ok_or_else(|| "expected a duration from 10s to 876000h, such as 90m or 24h".to_owned())
}
