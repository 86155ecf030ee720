//! The Secret in which the replicas agree on their CA.
//!
//! `ca.key` is the key of the newest CA. `ca.crt` is the bundle that the API server must trust:
//! that CA, and those before it that a replica may still be serving from.

use k8s_openapi::{ByteString, api::core::v1::Secret};

use super::Error;
use super::authority::Authority;
use super::pem::{self, Certificate};
use crate::server::prelude::*;

const BUNDLE: &str = "ca.crt";
const KEY: &str = "ca.key";

/// What the Secret holds.
#[derive(Clone, Debug)]
pub struct Trust {
    pub newest: Arc<Authority>,
    pub older: Vec<Certificate>,
}

/// What one replica knows that the Secret does not.
pub struct Evidence<'a> {
    pub now: Timestamp,
    /// The CAs in the webhook configurations.
    pub published: &'a [Certificate],
    /// The CA that this replica serves from.
    pub serving: Option<&'a Certificate>,
    /// Whether it has done so for long enough that every other replica has followed.
    pub settled: bool,
}

impl Trust {
    /// `None` for a Secret without a key, which is waiting to be filled.
    pub fn read(secret: &Secret) -> Result<Option<Self>, String> {
        let field = |name| {
            let value = secret.data.as_ref().and_then(|data| data.get(name));
            value.map_or(&[][..], |bytes| &bytes.0)
        };
        if field(KEY).is_empty() {
            return Ok(None);
        }
        let key = pem::private_key(field(KEY)).map_err(|error| format!("{KEY}: {error}"))?;
        let mut older =
            pem::certificates(field(BUNDLE)).map_err(|error| format!("{BUNDLE}: {error}"))?;
        let newest = Authority::find(&older, &key)
            .ok_or_else(|| format!("{KEY} is not the PKCS#8 key of a CA in {BUNDLE}"))?;
        older.retain(|certificate| *certificate != newest.certificate);
        Ok(Some(Self { newest: Arc::new(newest), older }))
    }

    /// Stores this in `secret`, and says whether that changed it.
    pub fn write(&self, secret: &mut Secret) -> bool {
        let data = secret.data.get_or_insert_default();
        let mut changed = false;
        for (name, text) in [(BUNDLE, self.bundle()), (KEY, self.newest.key_pem())] {
            let value = ByteString(text.into_bytes());
            changed |= data.insert(name.to_owned(), value.clone()) != Some(value);
        }
        changed
    }

    pub fn bundle(&self) -> String {
        pem::encode(std::slice::from_ref(&self.newest.certificate)) + &pem::encode(&self.older)
    }

    /// What the Secret should hold next. A CA that may be in use never leaves the bundle.
    pub fn advance(
        stored: Option<Self>,
        evidence: &Evidence<'_>,
        lifetime: SignedDuration,
    ) -> Result<Self, Error> {
        let generate = || Authority::generate(evidence.now, lifetime).map(Arc::new);
        let (newest, mut candidates) = match stored {
            // The Secret may have been emptied under replicas that are still serving.
            None => (generate()?, evidence.published.to_vec()),
            Some(Self { newest, mut older }) if newest.renews() <= evidence.now => {
                older.insert(0, newest.certificate.clone());
                (generate()?, older)
            }
            Some(Self { newest, older }) => {
                let all_moved = evidence.settled && evidence.serving == Some(&newest.certificate);
                (newest, if all_moved { Vec::new() } else { older })
            }
        };
        candidates.extend(evidence.serving.cloned());

        let mut older = Vec::new();
        for ca in candidates {
            if ca.expires > evidence.now && ca != newest.certificate && !older.contains(&ca) {
                older.push(ca);
            }
        }
        Ok(Self { newest, older })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: SignedDuration = SignedDuration::from_hours(90);

    fn at(hour: i64) -> Evidence<'static> {
        let now = Timestamp::from_second(1_800_000_000 + hour * 3600).unwrap();
        Evidence { now, published: &[], serving: None, settled: false }
    }

    fn advance(stored: Option<&Trust>, evidence: Evidence<'_>) -> Trust {
        Trust::advance(stored.cloned(), &evidence, LIFETIME).unwrap()
    }

    fn ca(trust: &Trust) -> Certificate {
        trust.newest.certificate.clone()
    }

    #[test]
    fn a_ca_is_renewed_at_two_thirds_and_stays_in_the_bundle() {
        let first = advance(None, at(0));
        assert_eq!(advance(Some(&first), at(59)).bundle(), first.bundle());
        let second = advance(Some(&first), at(60));
        assert_ne!(ca(&second), ca(&first));
        assert_eq!(second.older, [ca(&first)]);
    }

    #[test]
    fn an_older_ca_leaves_once_it_is_unused_or_expired() {
        let first = advance(None, at(0));
        let second = advance(Some(&first), at(60));
        let kept = |serving, settled| {
            let serving = Some(&ca(serving));
            advance(Some(&second), Evidence { serving, settled, ..at(70) }).older.len()
        };
        assert_eq!([kept(&first, true), kept(&second, false), kept(&second, true)], [1, 1, 0]);
        assert_eq!(advance(Some(&second), at(90)).older, []);
    }

    #[test]
    fn refilling_an_emptied_secret_keeps_the_cas_in_use() {
        let old = ca(&advance(None, at(0)));
        let published = [old.clone(), old.clone()];
        assert_eq!(
            advance(None, Evidence { published: &published, ..at(1) }).older,
            published[..1]
        );

        let filled_by_a_newcomer = advance(None, at(1));
        let evidence = Evidence { serving: Some(&old), ..at(1) };
        assert_eq!(advance(Some(&filled_by_a_newcomer), evidence).older, published[..1]);
    }

    #[test]
    fn what_is_read_back_needs_no_write() {
        let trust = advance(Some(&advance(None, at(0))), at(60));
        let mut secret = Secret::default();
        assert!(Trust::read(&secret).unwrap().is_none());
        assert!(trust.write(&mut secret));
        let read = Trust::read(&secret).unwrap().unwrap();
        assert_eq!(ca(&read), ca(&trust));
        assert!(!advance(Some(&read), at(61)).write(&mut secret));
    }

    #[test]
    fn a_foreign_key_is_reported() {
        let mut secret = Secret::default();
        advance(None, at(0)).write(&mut secret);
        let foreign = ByteString(advance(None, at(0)).newest.key_pem().into_bytes());
        secret.data.as_mut().unwrap().insert(KEY.to_owned(), foreign);
        assert_eq!(
            Trust::read(&secret).unwrap_err(),
            "ca.key is not the PKCS#8 key of a CA in ca.crt"
        );
    }
}
