//! Cluster state from files, as `kubectl get -o yaml` or `-o json` prints it.

mod header;
mod migration;

use std::cell::Cell;
use std::io::Cursor;

pub use self::header::{FORMAT_VERSION, Header};
pub use self::migration::Migration;
use super::events;
use super::installed::Found;
use super::manifest::{self, Document, Error, files};
use super::prelude::*;
use crate::cluster::Cluster;

pub struct Snapshot {
    pub path: PathBuf,
    pub header: Option<Header>,
    /// A pipe cannot be opened again, so this holds its start and the way to its rest.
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
        let mut snapshot = Self { path: path.to_owned(), header: None, pipe: Cell::new(None) };
        let mut is_blank = true;
        for file in files::below(path)? {
            let mut stream = Tee(files::open(&file)?, Vec::new());
            if let Some(first) = manifest::read_first(&file.to_string_lossy(), &mut stream)? {
                snapshot.header = snapshot.header.or(Header::of(&first)?);
                is_blank = false;
            }
            if !file.is_file() {
                let Tee(rest, start) = stream;
                snapshot.pipe.set(Some(Box::new(Cursor::new(start).chain(rest))));
            }
        }
        // An empty List is an empty cluster. An empty file is more likely a command that failed.
        if is_blank {
            return Err(files::about(path, "the snapshot is empty"));
        }
        Ok(snapshot)
    }

    pub fn installed(&self) -> Found {
        let installed = self.header.as_ref().and_then(|header| header.installed.clone());
        installed.ok_or_else(|| "the snapshot records no installed podfit".into())
    }

    /// Calls `each` for every event and every object of a kind that podfit knows, and then for the unlisted kinds.
    pub fn read(&self, each: &mut dyn FnMut(Listed)) -> Result<(), Error> {
        let unlisted = self.header.as_ref().and_then(Header::unlisted);
        let mut migration = Migration::default();
        // The releases that wrote a header without a version kept no devices.
        migration.unlisted.extend(self.header.as_ref().map(|_| Kind::ResourceSlice));
        let mut take = |document: Document| {
            let Some(mut object) = object_of(&document)? else {
                events::in_document(&document)
                    .into_iter()
                    .for_each(|it| each(Listed::Event(it.into())));
                return Ok(());
            };
            if unlisted.is_none() {
                // Only podfit writes digests, and only its first release wrote no header.
                let first_release = self.header.is_none()
                    && object.kind.is_workload()
                    && document.json.contains(r#""podfit.io/template-digest""#);
                migration.apply(&mut object, first_release);
            }
            each(Listed::Object(object));
            Ok(())
        };
        match self.pipe.take() {
            Some(pipe) => manifest::read_stream(&self.path.to_string_lossy(), pipe, &mut take)?,
            None => manifest::read_path(&self.path, &mut take)?,
        }
        unlisted.unwrap_or(migration.unlisted).iter().map(Listed::Skipped).for_each(each);
        Ok(())
    }
}

/// `None` for a kind that podfit does not know.
fn object_of(document: &Document) -> Result<Option<Object>, Error> {
    let Some(kind) = Kind::of_manifest(&document.api_version, &document.kind) else {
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
    struct Metadata {
        labels: BTreeMap<Text, Option<IgnoredAny>>,
    }
    let read = || serde_json::from_str::<PartialObject<Metadata>>(&node.json).ok();
    let node = node.json.contains("null").then(read);
    let labels = node.flatten().into_iter().flat_map(|node| node.metadata.labels);
    labels.filter_map(|(key, value)| value.is_none().then_some(key))
}

/// Refuses a known kind in the wrong case, such as `kind: node`, which would be skipped.
fn expect_foreign(document: &Document) -> Result<(), Error> {
    let is_meant = |kind: &&Kind| {
        kind.api().version == document.api_version
            && kind.name().eq_ignore_ascii_case(&document.kind)
    };
    Kind::ALL.iter().find(is_meant).map_or(Ok(()), |kind| {
        let message = format_args!("kind: {} is written {kind}", document.kind);
        Err(Error::at(document.location_of("kind"), message))
    })
}

pub fn load(path: &Path) -> Result<Cluster, Error> {
    let mut cluster = Cluster::default();
    Snapshot::open(path)?.read(&mut |listed| listed.apply_to(&mut cluster))?;
    cluster.count_missing_quota_usage();
    Ok(cluster)
}
