//! The podfit that is installed in a cluster, found by the names of its webhooks.
//!
//! A webhook's path is a secret, so neither the path nor the URL is kept or shown.

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ApiResource, DynamicObject, ListParams};

use super::live::Error;
use super::prelude::*;
use super::{manifest, settings};
use crate::config::Config;
use crate::model::prose::Few;

/// The chart's names.
const VALIDATING: &str = "validate.podfit.io";
const MUTATING: &str = "mutate.podfit.io";
const CONFIG_KEY: &str = "config.yaml";

/// The mutating and the validating kind, which agree in every field that podfit uses.
pub fn webhook_kinds() -> [ApiResource; 2] {
    [
        ApiResource::erase::<MutatingWebhookConfiguration>(&()),
        ApiResource::erase::<ValidatingWebhookConfiguration>(&()),
    ]
}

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

impl Installed {
    /// `name` is that of its webhook configurations, or empty for any.
    pub async fn find(client: &kube::Client, name: &str) -> Result<Found, Error> {
        let [mutating, validating] = webhook_kinds();
        let mutating = webhooks(client, &mutating, name, MUTATING).await?;
        let validating = webhooks(client, &validating, name, VALIDATING).await?;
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
        let [(_, webhook)] = &found[..] else {
            let names = Few::of(found.iter().map(|(configuration, _)| configuration));
            let failure = format!("it is installed as {names}; name one with --installed=NAME");
            return Ok(Ok(Self { failure: Some(failure), ..installed }));
        };
        let selector = Option::deserialize(&webhook["namespaceSelector"])?;
        installed.namespace_selector = selector.unwrap_or_default();
        let service = |field| webhook["clientConfig"]["service"][field].as_str();
        if let Some((namespace, name)) = service("namespace").zip(service("name")) {
            match config_file(client, namespace, name).await {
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
        let document = manifest::read_settings(CONFIG_KEY, text.as_bytes());
        document.and_then(|it| settings::parse(it.as_ref())).map_err(|error| error.to_string())
    }

    pub fn is_registered_by_url(&self) -> bool {
        self.config.is_none() && self.failure.is_none()
    }
}

/// Each configuration that has a webhook called `name`, and that webhook. `None` without permission.
async fn webhooks(
    client: &kube::Client,
    kind: &ApiResource,
    configuration: &str,
    name: &str,
) -> Result<Option<Vec<(String, Value)>>, Error> {
    let api = Api::<DynamicObject>::all_with(client.clone(), kind);
    let listed = match configuration {
        "" => api.list(&ListParams::default()).await.map(|list| list.items),
        one => api.get_opt(one).await.map(Vec::from_iter),
    };
    let own = |object: DynamicObject| {
        let webhook = object.data["webhooks"].as_array()?.iter().find(|it| it["name"] == name)?;
        Some((object.metadata.name?, webhook.clone()))
    };
    match listed.map_err(Error::from) {
        Ok(objects) => Ok(Some(objects.into_iter().filter_map(own).collect())),
        Err(Error::NotServed) => Ok(Some(Vec::new())),
        Err(Error::Forbidden(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The chart gives the ConfigMap the name of the Service.
async fn config_file(client: &kube::Client, namespace: &str, name: &str) -> Result<String, String> {
    let map = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(name).await;
    let map = map.map_err(|error| Error::from(error).to_string())?;
    let text = map.and_then(|map| map.data?.remove(CONFIG_KEY));
    text.ok_or_else(|| format!("there is no ConfigMap {namespace}/{name} with a {CONFIG_KEY}"))
}
