//! The latest Warning Event of each object, for `podfit why` to quote.

use k8s_openapi::api::core::v1::Event;
use kube::api::{Api, ListParams};

use super::live::Error;
use super::manifest;
use super::prelude::*;

#[derive(Default)]
pub struct Latest(BTreeMap<Key, (Option<jiff::Timestamp>, String)>);

impl Latest {
    /// Those that kubectl has put into a snapshot. A pipe cannot be read a second time.
    pub fn in_snapshot(path: &Path) -> Self {
        let mut latest = Self::default();
        if path.is_file() || path.is_dir() {
            // Its mistakes were reported when it was read for its objects.
            let _ = manifest::read_path(path, &mut |document| {
                let event = (document.kind == "Event").then(|| document.parse().ok());
                event.flatten().into_iter().for_each(|event| latest.add(event));
                Ok(())
            });
        }
        latest
    }

    pub async fn list(client: &kube::Client, namespace: Option<&str>) -> Result<Self, Error> {
        let api = namespace
            .map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it));
        let (mut latest, mut page) =
            (Self::default(), ListParams::default().fields("type=Warning").limit(500));
        loop {
            let list = api.list(&page).await?;
            list.items.into_iter().for_each(|event| latest.add(event));
            page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                return Ok(latest);
            }
        }
    }

    fn add(&mut self, event: Event) {
        let about = event.involved_object;
        let kind = Kind::ALL.iter().find(|kind| about.kind.as_deref() == Some(kind.name()));
        let is_own = event.reporting_component.as_deref() == Some("podfit");
        let Some(kind) = kind.filter(|_| event.type_.as_deref() == Some("Warning") && !is_own)
        else {
            return;
        };
        let key =
            Key::new(*kind, &about.namespace.unwrap_or_default(), &about.name.unwrap_or_default());
        let repeated = event.series.and_then(|series| series.last_observed_time);
        let time =
            repeated.or(event.event_time).map(|it| it.0).max(event.last_timestamp.map(|it| it.0));
        let text =
            format!("{}: {}", event.reason.unwrap_or_default(), event.message.unwrap_or_default());
        if self.0.get(&key).is_none_or(|(known, _)| *known <= time) {
            self.0.insert(key, (time, text));
        }
    }

    pub fn of(&self, key: &Key) -> Option<&str> {
        self.0.get(key).map(|(_, text)| text.as_str())
    }
}
