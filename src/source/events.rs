//! Events, and Kueue's word on the jobs that it holds, for `podfit why`.

use kube::api::{ListParams, ObjectList};

use super::live::Error;
use super::manifest::Document;
use super::prelude::*;
use crate::model::event::{Event, KueueWorkload};

/// Every healthy pod has these, so the API server is asked to leave them out.
const ROUTINE: [&str; 7] =
    ["Scheduled", "Pulling", "Pulled", "Created", "Started", "Killing", "SuccessfulCreate"];
const KUEUE_GROUP: &str = "kueue.x-k8s.io";

/// One that cannot be read tells nothing, and is no reason to refuse a snapshot.
pub(super) fn in_document(document: &Document) -> Option<Event> {
    match (&*document.kind, document.api_version.starts_with(KUEUE_GROUP)) {
        ("Event", _) => document.parse().ok(),
        ("Workload", true) => document.parse::<KueueWorkload>().ok()?.as_event(),
        _ => None,
    }
}

pub async fn list(
    client: &kube::Client,
    namespace: Option<&str>,
    each: &mut dyn FnMut(Event),
) -> Result<(), Error> {
    let within = namespace.map(|it| format!("/namespaces/{it}")).unwrap_or_default();
    // Most clusters have no Kueue, and its absence is no error.
    for version in ["v1beta2", "v1beta1"] {
        let path = format!("/apis/{KUEUE_GROUP}/{version}{within}/workloads");
        let add = |it: KueueWorkload| it.as_event().into_iter().for_each(&mut *each);
        if pages(client, &path, ListParams::default(), add).await.is_ok() {
            break;
        }
    }
    let telling =
        ListParams::default().fields(&ROUTINE.map(|it| format!("reason!={it}")).join(","));
    pages(client, &format!("/api/v1{within}/events"), telling, each).await
}

async fn pages<T: Clone + DeserializeOwned>(
    client: &kube::Client,
    path: &str,
    params: ListParams,
    mut each: impl FnMut(T),
) -> Result<(), Error> {
    let mut page = params.limit(500);
    loop {
        let request =
            kube::core::Request::new(path).list(&page).map_err(kube::Error::BuildRequest)?;
        let list: ObjectList<T> = client.request(request).await?;
        list.items.into_iter().for_each(&mut each);
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(());
        }
    }
}
