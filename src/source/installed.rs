//! The settings of the webhook that is installed in a cluster.

use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ListParams};
use serde::{Deserialize, Serialize};

use super::{manifest, settings};
use crate::config::Config;
use crate::model::prose::Few;
use crate::model::selector::LabelSelector;

/// The chart's names.
const WEBHOOK: &str = "validate.podfit.io";
const CONFIG_KEY: &str = "config.yaml";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    /// Its configuration file. `None` if it is called at an address, and so has no ConfigMap.
    config: Option<String>,
    pub namespace_selector: LabelSelector,
}

impl Installed {
    /// `name` is that of the ValidatingWebhookConfiguration, and may be empty if there is only one.
    pub async fn fetch(client: &kube::Client, name: &str) -> Result<Self, String> {
        let failed = |error: kube::Error| match error {
            kube::Error::Api(status) => status.message,
            other => other.to_string(),
        };
        let all = Api::<ValidatingWebhookConfiguration>::all(client.clone());
        let all = match name {
            "" => all.list(&ListParams::default()).await.map_err(failed)?.items,
            name => vec![all.get(name).await.map_err(failed)?],
        };
        let mut found: Vec<_> = (all.into_iter())
            .filter_map(|it| {
                Some((it.metadata.name?, it.webhooks?.into_iter().find(|it| it.name == WEBHOOK)?))
            })
            .collect();
        if found.len() > 1 {
            let names = Few::of(found.iter().map(|(name, _)| name));
            return Err(format!("podfit is installed as {names}; name one with --installed=NAME"));
        }
        let (_, webhook) = found.pop().ok_or(format!("the cluster has no webhook {WEBHOOK}"))?;

        let mut config = None;
        if let Some(service) = webhook.client_config.service {
            let maps = Api::<ConfigMap>::namespaced(client.clone(), &service.namespace);
            let text = maps
                .get(&service.name)
                .await
                .map_err(failed)?
                .data
                .and_then(|mut it| it.remove(CONFIG_KEY));
            config =
                Some(text.ok_or(format!("the ConfigMap {} has no {CONFIG_KEY}", service.name))?);
        }
        let selector = serde_json::to_value(webhook.namespace_selector.unwrap_or_default());
        let namespace_selector =
            selector.and_then(serde_json::from_value).map_err(|it| it.to_string())?;
        Ok(Self { config, namespace_selector })
    }

    pub fn config(&self) -> Result<Config, String> {
        let text = self.config.as_deref();
        let text =
            text.ok_or("the webhook runs outside the cluster, so give its file with --config")?;
        let document = manifest::read_settings_from("the installed config.yaml", text.as_bytes());
        document.and_then(|it| settings::parse(it.as_ref())).map_err(|error| error.to_string())
    }
}
