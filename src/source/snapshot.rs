//! Cluster state from files, as `kubectl get -o yaml` or `-o json` prints it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::installed::Found;
use super::manifest::{self, Document, Error, Location, files};
use super::origin::Origin;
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

pub struct Snapshot {
    pub path: PathBuf,
    pub origin: Option<Origin>,
    /// All of a pipe, which cannot be opened again.
    pipe: Cell<Option<Box<dyn Read>>>,
}

/// Keeps a copy of what is read.
struct Tee<R>(R, Vec<u8>);

impl<R: Read> Read for Tee<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|length| self.1.extend_from_slice(&buffer[..*length]))
    }
}

impl Snapshot {
    /// Reads only what comes before the objects.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut snapshot = Self { path: path.to_owned(), origin: None, pipe: Cell::new(None) };
        for file in files::below(path)? {
            let mut stream = Tee(files::open(&file)?, Vec::new());
            let head = manifest::list_head(&file.to_string_lossy(), &mut stream);
            snapshot.origin = snapshot.origin.or(head.as_ref().and_then(Origin::of));
            if !file.is_file() {
                let Tee(rest, start) = stream;
                snapshot.pipe.set(Some(Box::new(Cursor::new(start).chain(rest))));
            }
        }
        Ok(snapshot)
    }

    pub fn installed(&self) -> Found {
        let installed = self.origin.as_ref().and_then(|origin| origin.installed.clone());
        installed.ok_or_else(|| "the snapshot records no installed podfit".into())
    }

    /// Calls `each` for every object of a kind that podfit knows, one at a time.
    pub fn read(&self, each: &mut dyn FnMut(Object)) -> Result<(), Error> {
        let (name, mut is_empty) = (self.path.to_string_lossy(), true);
        let mut take = |document| {
            is_empty = false;
            object_of(&document).map(|object| object.into_iter().for_each(&mut *each))
        };
        match self.pipe.take() {
            Some(pipe) => manifest::read_stream(&name, pipe, &mut take)?,
            None => manifest::read_path(&self.path, &mut take)?,
        }
        // An empty List is an empty cluster. An empty file is more likely a command that failed.
        if is_empty && self.origin.is_none() && manifest::is_blank(&self.path) {
            return Err(Error::at(Location::file(&name), "the snapshot is empty"));
        }
        Ok(())
    }
}

/// `None` for a kind that podfit does not know.
fn object_of(document: &Document) -> Result<Option<Object>, Error> {
    let Some(kind) = Kind::of_manifest(document.api_version(), document.kind()) else {
        return expect_foreign(document).map(|()| None);
    };
    let mut object = Object::read(kind, document)?;
    if kind == Kind::Node {
        let labels = &mut object.metadata_mut().labels;
        labels_without_value(document).for_each(|key| labels.insert(key, Text::default()));
    }
    if object.metadata().name.is_empty() {
        let message = format_args!("the {kind} has no metadata.name");
        return Err(Error::at(document.location(), message));
    }
    Ok(Some(object))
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
    Snapshot::open(path)?.read(&mut |object| cluster.apply(Record::from(object)))?;
    cluster.count_missing_quota_usage();
    cluster.take_empty_kinds_as_unlisted();
    Ok(cluster)
}
