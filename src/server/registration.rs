//! podfit's own two webhook configurations, in which it keeps `caBundle` and the paths.

use k8s_openapi::api::admissionregistration::v1::{ServiceReference, WebhookClientConfig};
use kube::api::{Api, ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams};
use serde::Deserialize;
use serde_json::{Value, json};

/// One webhook configuration, as it was read.
pub(super) struct Configuration {
    pub kind: String,
    pub metadata: ObjectMeta,
    pub webhooks: Vec<Entry>,
    api: Api<DynamicObject>,
    name: String,
}

/// One of a configuration's `webhooks`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub name: String,
    pub client_config: WebhookClientConfig,
}

impl Configuration {
    pub async fn get(
        client: &kube::Client,
        kind: &ApiResource,
        name: &str,
    ) -> kube::Result<Option<Self>> {
        let api = Api::<DynamicObject>::all_with(client.clone(), kind);
        let Some(object) = api.get_opt(name).await? else { return Ok(None) };
        let webhooks = object.data.get("webhooks").map(Vec::deserialize).transpose();
        Ok(Some(Self {
            kind: kind.kind.clone(),
            metadata: object.metadata,
            webhooks: webhooks.map_err(kube::Error::SerdeError)?.unwrap_or_default(),
            api,
            name: name.to_owned(),
        }))
    }

    pub fn service(&self) -> Option<&ServiceReference> {
        self.webhooks.iter().find_map(|entry| entry.client_config.service.as_ref())
    }

    /// Merges `patch` in, unless the configuration has changed since it was read.
    pub async fn patch(&self, manager: &str, mut patch: Value) -> kube::Result<ObjectMeta> {
        patch["metadata"]["resourceVersion"] = json!(self.metadata.resource_version);
        let params = PatchParams { field_manager: Some(manager.into()), ..PatchParams::default() };
        Ok(self.api.patch(&self.name, &params, &Patch::Strategic(patch)).await?.metadata)
    }
}

impl Entry {
    /// The name that the API server expects in the serving certificate.
    pub fn host(&self) -> Option<String> {
        if let Some(service) = &self.client_config.service {
            return Some(format!("{}.{}.svc", service.name, service.namespace));
        }
        Some(self.url()?.host()?.trim_matches(['[', ']']).to_owned())
    }

    /// The path that the API server posts to, which is `/` if none is set.
    pub fn path(&self) -> String {
        let path = match &self.client_config.service {
            Some(service) => service.path.clone(),
            None => self.url().map(|url| url.path().to_owned()),
        };
        path.filter(|path| !path.is_empty()).unwrap_or_else(|| "/".to_owned())
    }

    /// The part of a patch that changes the path, and nothing else.
    pub fn with_path(&self, path: &str) -> Value {
        let client_config = match self.url().and_then(|url| url.into_parts().authority) {
            Some(authority) => json!({"url": format!("https://{authority}{path}")}),
            None => json!({"service": {"path": path}}),
        };
        json!({"name": self.name, "clientConfig": client_config})
    }

    fn url(&self) -> Option<http::Uri> {
        self.client_config.url.as_ref()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(client_config: Value) -> Entry {
        serde_json::from_value(json!({"name": "w", "clientConfig": client_config})).unwrap()
    }

    #[test]
    fn the_host_and_path_are_those_that_the_api_server_uses() {
        let of = |config| {
            let entry = entry(config);
            format!("{} {}", entry.host().unwrap(), entry.path())
        };
        assert_eq!(of(json!({"service": {"name": "a", "namespace": "b"}})), "a.b.svc /");
        assert_eq!(of(json!({"url": "https://localhost:8443/mutate"})), "localhost /mutate");
        assert_eq!(of(json!({"url": "https://[::1]:8443"})), "::1 /");
    }

    #[test]
    fn a_new_path_keeps_the_rest_of_a_url() {
        let patch = entry(json!({"url": "https://[::1]:8443/mutate"})).with_path("/a/b");
        assert_eq!(patch["clientConfig"], json!({"url": "https://[::1]:8443/a/b"}));
    }
}
