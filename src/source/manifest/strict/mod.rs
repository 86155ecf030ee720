//! Finds the mistakes in a hand-written manifest that a lenient reader would pass over.
//!
//! Objects from the API server are valid, so the webhook ignores fields that it does not know. In
//! a manifest such a field is a rule that silently does nothing, and the verdict would be wrong.

mod relations;
mod rules;
mod schema;
mod walk;

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use k8s_openapi::Resource;
use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::node::v1 as node;
use k8s_openapi::api::policy::v1 as policy;
use k8s_openapi::api::scheduling::v1 as scheduling;

use self::schema::Schema;
use super::{Document, Error};
use crate::source::prelude::*;

#[derive(Debug, Default)]
pub struct Mistakes {
    /// The API server would refuse these.
    pub errors: Vec<Error>,
    /// These are valid, but hardly what was meant.
    pub warnings: Vec<Error>,
}

struct Kind {
    api_version: &'static str,
    name: &'static str,
    schema: Schema,
}

impl Kind {
    fn of<T: Resource + DeserializeOwned>() -> Self {
        Self { api_version: T::API_VERSION, name: T::KIND, schema: Schema::of::<T>() }
    }
}

/// The kinds that are judged, and those of a release that bear on their verdicts.
static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    vec![
        Kind::of::<core::Pod>(),
        Kind::of::<core::ReplicationController>(),
        Kind::of::<core::Service>(),
        Kind::of::<core::PersistentVolumeClaim>(),
        Kind::of::<core::PersistentVolume>(),
        Kind::of::<core::Namespace>(),
        Kind::of::<core::LimitRange>(),
        Kind::of::<core::ResourceQuota>(),
        Kind::of::<apps::Deployment>(),
        Kind::of::<apps::StatefulSet>(),
        Kind::of::<apps::ReplicaSet>(),
        Kind::of::<apps::DaemonSet>(),
        Kind::of::<batch::Job>(),
        Kind::of::<batch::CronJob>(),
        Kind::of::<policy::PodDisruptionBudget>(),
        Kind::of::<scheduling::PriorityClass>(),
        Kind::of::<node::RuntimeClass>(),
    ]
});

const SHORT_NAMES: [(&str, &str); 7] = [
    ("deploy", "Deployment"),
    ("sts", "StatefulSet"),
    ("ds", "DaemonSet"),
    ("svc", "Service"),
    ("pvc", "PersistentVolumeClaim"),
    ("pdb", "PodDisruptionBudget"),
    ("quota", "ResourceQuota"),
];

/// Checks a manifest against the Kubernetes API. Kinds that podfit has no use for always pass.
pub fn mistakes(document: &Document) -> Mistakes {
    let (api_version, name) = (&*document.api_version, &*document.kind);
    match KINDS.iter().find(|kind| kind.api_version == api_version && kind.name == name) {
        Some(kind) => walk::check(document, &kind.schema),
        None => Mistakes { errors: misnamed(document).into_iter().collect(), warnings: Vec::new() },
    }
}

/// Reports a mistyped `kind` or `apiVersion`, which would otherwise be passed over unchecked.
fn misnamed(document: &Document) -> Option<Error> {
    let (api_version, name) = (&*document.api_version, &*document.kind);
    // Custom resources reuse names such as Service, but their groups always have a dot.
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let built_in = |kind: &&Kind| !group.contains('.') || kind.api_version.starts_with(group);

    if let Some(kind) = KINDS.iter().filter(built_in).find(|kind| kind.name == name) {
        let (current, beta) = (kind.api_version, format!("{}beta1", kind.api_version));
        let mut message = format!("apiVersion: {api_version} has no {name}. Use {current}.");
        // `helm template` sees no cluster, so many charts render the beta version.
        if api_version == beta {
            message += &format!(" For helm template, try --api-versions {current}/{name}.");
        }
        return Some(Error::at(document.location_of("apiVersion"), message));
    }
    let lower = name.to_lowercase();
    let near = closest(name, KINDS.iter().filter(built_in).map(|kind| kind.name));
    // Short names such as `deploy` work on kubectl's command line, but not in a file.
    let is_short = |kind: &&Kind| SHORT_NAMES.contains(&(&lower, kind.name));
    let meant =
        KINDS.iter().filter(built_in).find(|kind| is_short(kind) || near == Some(kind.name))?;
    let meant = match meant.api_version {
        same if same == api_version => meant.name.to_owned(),
        other => format!("{} of {other}", meant.name),
    };
    let message = format!("kind: {api_version} has no {name}. Did you mean {meant}?");
    Some(Error::at(document.location_of("kind"), message))
}
