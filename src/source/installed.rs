//! The podfit that is installed in a cluster, found by the names of its webhooks.
//!
//! A webhook's path is a secret, so neither the path nor the URL is ever read.

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ApiResource, DynamicObject, ListParams};
use serde::{Deserialize, Serialize};

use super::live::Error;
use super::{manifest, settings};
use crate::config::Config;
use crate::model::prose::Few;
use crate::model::selector::LabelSelector;

/// The chart's names.
const VALIDATING: &str = "validate.podfit.io";
const MUTATING: &str = "mutate.podfit.io";
const CONFIG_KEY: &str = "config.yaml";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Installed {
    /// The text of its configuration file. One that is registered by URL has no ConfigMap.
    config: Option<String>,
    /// Why its ConfigMap was not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The namespaces that are sent to it.
    pub namespace_selector: LabelSelector,
    /// Whether its mutating webhook is not registered.
    pub only_validates: bool,
}

/// An installation, or the reason why none is known.
pub type Found = Result<Installed, String>;

/// One of podfit's two main webhooks.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Webhook {
    #[serde(skip)]
    configuration: String,
    #[serde(default)]
    namespace_selector: LabelSelector,
    client_config: ClientConfig,
}

#[derive(Deserialize)]
struct ClientConfig {
    service: Option<Service>,
}

#[derive(Deserialize)]
struct Service {
    namespace: String,
    name: String,
}

impl Installed {
    /// `name` is that of its webhook configurations, or empty for any.
    pub async fn find(client: &kube::Client, name: &str) -> Result<Found, Error> {
        let kind = ApiResource::erase::<MutatingWebhookConfiguration>(&());
        let mutating = webhooks(client, &kind, name, MUTATING).await?;
        let kind = ApiResource::erase::<ValidatingWebhookConfiguration>(&());
        let validating = webhooks(client, &kind, name, VALIDATING).await?;
        let only_validates = mutating.as_ref().is_some_and(Vec::is_empty);
        let is_refused = mutating.is_none();

        let mut both = [mutating, validating].into_iter().flatten().filter(|it| !it.is_empty());
        let Some(found) = both.next() else {
            return Ok(Err(match name {
                _ if is_refused => "these credentials may not list webhook configurations".into(),
                "" => "podfit is not installed in the cluster".into(),
                _ => format!("podfit is not installed as {name}"),
            }));
        };
        let mut installed = Self { only_validates, ..Self::default() };
        let [webhook] = &found[..] else {
            let names = Few::of(found.iter().map(|webhook| &webhook.configuration));
            let failure = format!("it is installed as {names}; name one with --installed=NAME");
            return Ok(Ok(Self { failure: Some(failure), ..installed }));
        };
        installed.namespace_selector = webhook.namespace_selector.clone();
        if let Some(service) = &webhook.client_config.service {
            match config_file(client, service).await {
                Ok(text) => installed.config = Some(text),
                Err(failure) => installed.failure = Some(failure),
            }
        }
        Ok(Ok(installed))
    }

    /// Its configuration, or why that is not known.
    pub fn config(&self) -> Result<Config, String> {
        let why = self.failure.as_deref().unwrap_or("it is registered by URL");
        let text = self.config.as_deref().ok_or(why)?;
        let document = manifest::read_settings_from(CONFIG_KEY, text.as_bytes());
        document.and_then(|it| settings::parse(it.as_ref())).map_err(|error| error.to_string())
    }

    pub fn is_registered_by_url(&self) -> bool {
        self.config.is_none() && self.failure.is_none()
    }
}

/// The webhook called `name` of each configuration that has one. `None` without permission.
async fn webhooks(
    client: &kube::Client,
    kind: &ApiResource,
    configuration: &str,
    name: &str,
) -> Result<Option<Vec<Webhook>>, Error> {
    let api = Api::<DynamicObject>::all_with(client.clone(), kind);
    let listed = match configuration {
        "" => api.list(&ListParams::default()).await.map(|list| list.items),
        one => api.get_opt(one).await.map(Vec::from_iter),
    };
    let own = |object: DynamicObject| {
        let webhook = object.data["webhooks"].as_array()?.iter().find(|it| it["name"] == name)?;
        Some(Webhook {
            configuration: object.metadata.name?,
            ..Webhook::deserialize(webhook).ok()?
        })
    };
    match listed.map_err(Error::from) {
        Ok(objects) => Ok(Some(objects.into_iter().filter_map(own).collect())),
        Err(Error::NotServed) => Ok(Some(Vec::new())),
        Err(Error::Forbidden(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The chart gives the ConfigMap the name of the Service.
async fn config_file(client: &kube::Client, service: &Service) -> Result<String, String> {
    let Service { namespace, name } = service;
    let map = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(name).await;
    let map = map.map_err(|error| Error::from(error).to_string())?;
    let text = map.and_then(|map| map.data?.remove(CONFIG_KEY));
    text.ok_or_else(|| format!("there is no ConfigMap {namespace}/{name} with a {CONFIG_KEY}"))
}
