//! Cluster state from files, as `kubectl get -o yaml` or `-o json` prints it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::manifest::{self, Document, Error, Location};
use crate::cluster::{Cluster, Record};
use crate::kinds::Kind;
use crate::kinds::object::{Json, Object};
use crate::model::Text;

impl Json for Document {
    type Error = Error;

    fn text(&self) -> &str {
        self.json()
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        Document::parse(self)
    }
}

/// Calls `each` for every object of a kind that podfit knows, one at a time.
pub fn read(path: &Path, each: &mut dyn FnMut(Object)) -> Result<(), Error> {
    let mut is_empty = true;
    manifest::read_path(path, &mut |document| {
        is_empty = false;
        let Some(kind) = Kind::of_manifest(document.api_version(), document.kind()) else {
            return expect_foreign(&document);
        };
        let mut object = Object::read(kind, &document)?;
        if kind == Kind::Node {
            let labels = &mut object.metadata_mut().labels;
            labels_without_value(&document).for_each(|key| labels.insert(key, Text::default()));
        }
        if object.metadata().name.is_empty() {
            return Err(Error::at(
                document.location(),
                format_args!("the {kind} has no metadata.name"),
            ));
        }
        each(object);
        Ok(())
    })?;
    // An empty List is an empty cluster. An empty file is more likely a command that failed.
    if is_empty && manifest::is_blank(path) {
        return Err(Error::at(Location::file(&path.to_string_lossy()), "the snapshot is empty"));
    }
    Ok(())
}

/// Elsewhere a null entry is no entry, but `node-role.kubernetes.io/worker:` means an empty value.
fn labels_without_value(node: &Document) -> impl Iterator<Item = Text> {
    #[derive(Deserialize)]
    struct Node {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        labels: BTreeMap<Text, Option<IgnoredAny>>,
    }
    let node = node.json().contains("null").then(|| serde_json::from_str::<Node>(node.json()).ok());
    let labels = node.flatten().into_iter().flat_map(|node| node.metadata.labels);
    labels.filter_map(|(key, value)| value.is_none().then_some(key))
}

/// Refuses a known kind in the wrong case, such as `kind: node`, which would be skipped.
fn expect_foreign(document: &Document) -> Result<(), Error> {
    let is_meant = |kind: &&Kind| {
        kind.api().version == document.api_version()
            && kind.name().eq_ignore_ascii_case(document.kind())
    };
    Kind::ALL.iter().find(is_meant).map_or(Ok(()), |kind| {
        let message = format_args!("kind: {} is written {kind}", document.kind());
        Err(Error::at(document.location_of("kind"), message))
    })
}

pub fn load(path: &Path) -> Result<Cluster, Error> {
    let mut cluster = Cluster::default();
    // The server does not watch Jobs, and needs only their number, for a quota without a status.
    let mut jobs = BTreeMap::<Text, u64>::new();
    read(path, &mut |object| match Record::from(object) {
        Record { key, .. } if key.kind == Kind::Job => *jobs.entry(key.namespace).or_default() += 1,
        record => cluster.apply(record),
    })?;
    cluster.count_missing_quota_usage_with(&jobs);
    cluster.take_empty_kinds_as_unlisted();
    Ok(cluster)
}
