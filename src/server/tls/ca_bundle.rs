//! The CAs that a webhook configuration has the API server trust.

use k8s_openapi::ByteString;

use super::pem::{self, Certificate};
use crate::server::prelude::*;

impl Configuration {
    pub(super) fn trusted(&self) -> impl Iterator<Item = Certificate> {
        self.bundles().flat_map(|bundle| pem::certificates(bundle).unwrap_or_default())
    }

    pub(super) fn trusts(&self, ca: &Certificate) -> bool {
        self.bundles().all(|bundle| pem::certificates(bundle).is_ok_and(|all| all.contains(ca)))
    }

    pub(super) fn holds(&self, bundle: &str) -> bool {
        self.bundles().all(|held| held == bundle.as_bytes())
    }

    /// Sets every `caBundle`, unless the configuration has changed since it was read.
    ///
    /// The patch names no other field, so podfit never becomes the owner of one that Helm applies.
    pub(super) async fn publish(&self, bundle: &str) -> kube::Result<()> {
        let bundle = ByteString(bundle.into());
        let webhooks: Vec<_> = self
            .webhooks
            .iter()
            .map(|webhook| json!({"name": webhook.name, "clientConfig": {"caBundle": bundle}}))
            .collect();
        self.patch("podfit", json!({"webhooks": webhooks})).await.map(drop)
    }

    fn bundles(&self) -> impl Iterator<Item = &[u8]> {
        let bundles = self.webhooks.iter().map(|webhook| webhook.client_config.ca_bundle.as_ref());
        bundles.map(|bundle| bundle.map_or(&[][..], |bytes| &bytes.0))
    }
}
