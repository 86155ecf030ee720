//! The names of a namespace's Secrets or ConfigMaps. Their data is never asked for.

use std::collections::BTreeSet;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};

use super::api::{Api, Error};

pub async fn names(api: &Api, kind: &str, namespace: &str) -> Result<BTreeSet<String>, Error> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", kind));
    let objects =
        kube::Api::<DynamicObject>::namespaced_with(api.client.clone(), namespace, &resource);
    let listed = objects.list_metadata(&ListParams::default()).await?;
    Ok(listed.into_iter().filter_map(|object| object.metadata.name).collect())
}
