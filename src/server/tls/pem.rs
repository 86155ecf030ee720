//! Certificates and keys as PEM text.

use std::io::{BufRead, BufReader};

use jiff::Timestamp;
use rustls::pki_types::pem::{self as reader, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::source::manifest::decoded;

/// A certificate that parses, with the dates that it states.
#[derive(Clone, Debug, PartialEq)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    pub starts: Timestamp,
    pub expires: Timestamp,
}

/// What is wrong with PEM text. It never quotes the text, which may be a key.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("no {0} found; expected PEM text, which starts with -----BEGIN")]
    Missing(&'static str),
    #[error("{0} is cut short or is not base64")]
    Damaged(String),
    #[error("certificate {0} is not an X.509 certificate")]
    NotX509(usize),
    #[error("the key is encrypted; decrypt it with `openssl pkey`")]
    Encrypted,
}

/// Every certificate in `text`, in order. There is at least one.
pub fn certificates(text: &[u8]) -> Result<Vec<Certificate>, Error> {
    let parse = |(der, number): (Result<_, _>, _)| {
        let der = der.map_err(|_| Error::Damaged(format!("certificate {number}")))?;
        Certificate::parse(der).ok_or(Error::NotX509(number))
    };
    let text = unindented(text);
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).zip(1..).map(parse);
    let found: Vec<_> = found.collect::<Result<_, _>>()?;
    if found.is_empty() { Err(Error::Missing("certificate")) } else { Ok(found) }
}

/// The first private key in `text`: PKCS#8, PKCS#1 or SEC1.
pub fn private_key(text: &[u8]) -> Result<PrivateKeyDer<'static>, Error> {
    let text = unindented(text);
    PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|error| match error {
        _ if text.contains("ENCRYPTED") => Error::Encrypted,
        reader::Error::NoItemsFound => Error::Missing("private key"),
        _ => Error::Damaged("a PEM block".into()),
    })
}

/// PEM that was copied out of YAML is indented, and rustls does not accept that.
fn unindented(text: &[u8]) -> String {
    let lines = BufReader::new(decoded(text)).lines().map_while(Result::ok);
    lines.map(|line| format!("{}\n", line.trim())).collect()
}

/// The PEM text of `certificates`. Equal lists give equal text.
pub fn encode(certificates: &[Certificate]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let blocks = certificates.iter().map(|one| pem::Pem::new("CERTIFICATE", one.der.to_vec()));
    blocks.map(|block| pem::encode_config(&block, config)).collect()
}

impl Certificate {
    fn parse(der: CertificateDer<'static>) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
        // "Never expires" is written 9999-12-31, a day past the last `Timestamp`.
        let at = |second| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        let starts = at(parsed.validity().not_before.timestamp());
        let expires = at(parsed.validity().not_after.timestamp());
        Some(Self { der, starts, expires })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> (String, String) {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        (made.cert.pem(), made.signing_key.serialize_pem())
    }

    #[test]
    fn one_file_from_windows_may_hold_key_and_chain() {
        let (cert, key) = pair();
        let text = format!("\u{feff}{key}subject=localhost\n{cert}{cert}").replace('\n', "\r\n  ");
        let chain = certificates(text.as_bytes()).unwrap();
        assert_eq!(encode(&chain), format!("{cert}{cert}"));
        assert_eq!(private_key(text.as_bytes()), private_key(key.as_bytes()));
    }

    #[test]
    fn errors_point_at_the_bad_block() {
        let (cert, key) = pair();
        let after_good = |bad: &str| certificates(format!("{cert}{bad}").as_bytes());
        assert_eq!(after_good(&cert[..200]), Err(Error::Damaged("certificate 2".into())));
        let mislabelled = key.replace("PRIVATE KEY", "CERTIFICATE");
        assert_eq!(after_good(&mislabelled), Err(Error::NotX509(2)));
        let encrypted = key.replace("PRIVATE KEY", "ENCRYPTED PRIVATE KEY");
        assert_eq!(private_key(encrypted.as_bytes()), Err(Error::Encrypted));
        assert_eq!(certificates(key.as_bytes()), Err(Error::Missing("certificate")));
        assert_eq!(private_key(cert.as_bytes()), Err(Error::Missing("private key")));
    }
}
