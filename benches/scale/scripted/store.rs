//! The scripted API server's objects, and the history of changes to them.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::ops::Bound;
use std::sync::Arc;

use serde_json::json;

use crate::cluster::Object;

/// The part of a collection that a request is about.
pub struct Scope {
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub is_metadata_only: bool,
}

impl Scope {
    fn render(&self, object: &Object, version: u64, into: &mut Vec<u8>) {
        if self.is_metadata_only {
            object.render_metadata(version, into);
        } else {
            object.render(version, into);
        }
    }

    pub fn write_event(&self, happening: &str, object: &Object, version: u64, into: &mut Vec<u8>) {
        write!(into, r#"{{"type":"{happening}","object":"#).expect("write to memory");
        self.render(object, version, into);
        into.extend_from_slice(b"}\n");
    }

    fn holds(&self, object: &Object) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| namespace == &**object.namespace())
            && self.name.as_deref().is_none_or(|name| name == &*object.name)
    }
}

struct Change {
    version: u64,
    happening: &'static str,
    object: Object,
}

#[derive(Default)]
struct Collection {
    /// By namespace and name, each with its version.
    objects: BTreeMap<(Arc<str>, Arc<str>), (u64, Object)>,
    history: Vec<Change>,
    /// A watch from before this version gets 410.
    oldest: u64,
    /// The latest version that a watch has started from.
    watched_from: u64,
}

#[derive(Default)]
pub struct Store {
    version: u64,
    collections: HashMap<String, Collection>,
}

pub struct Expired;

impl Store {
    pub fn apply(&mut self, object: &Object) {
        let (version, collection) = self.advance(object);
        let old = collection.objects.insert(key(object), (version, object.clone()));
        let happening = if old.is_some() { "MODIFIED" } else { "ADDED" };
        collection.history.push(Change { version, happening, object: object.clone() });
    }

    pub fn delete(&mut self, object: &Object) {
        let (version, collection) = self.advance(object);
        collection.objects.remove(&key(object));
        collection.history.push(Change { version, happening: "DELETED", object: object.clone() });
    }

    fn advance(&mut self, object: &Object) -> (u64, &mut Collection) {
        self.version += 1;
        (self.version, self.collection(object.resource()))
    }

    fn collection(&mut self, resource: &str) -> &mut Collection {
        self.collections.entry(resource.to_owned()).or_default()
    }

    /// Forgets all history, as a compaction of etcd does.
    pub fn compact(&mut self) {
        self.version += 1;
        for collection in self.collections.values_mut() {
            collection.history.clear();
            collection.oldest = self.version;
        }
    }

    pub fn is_watched_since_compaction(&self) -> bool {
        let mut watched = self.collections.values().filter(|it| it.watched_from > 0);
        watched.all(|collection| collection.watched_from >= collection.oldest)
    }

    /// One page of a list. `from` is the last page's `continue`.
    pub fn list(&mut self, scope: &Scope, limit: usize, from: Option<&str>) -> Vec<u8> {
        let namespace = scope.namespace.as_deref();
        let (version, start) = match from.map(|from| from.split('/').collect::<Vec<_>>()).as_deref()
        {
            Some(&[version, namespace, name]) => {
                (version.to_owned(), (namespace.into(), name.into()))
            }
            _ => (self.version.to_string(), (namespace.unwrap_or_default().into(), "".into())),
        };
        let objects = &self.collection(&scope.resource).objects;
        let mut rest = objects
            .range((Bound::Included(start), Bound::Unbounded))
            .take_while(|(key, _)| namespace.is_none_or(|namespace| namespace == &*key.0))
            .filter(|(_, (_, object))| scope.holds(object));

        let mut page = br#"{"items":["#.to_vec();
        for (i, (_, (version, object))) in rest.by_ref().take(limit).enumerate() {
            page.extend((i > 0).then_some(b','));
            scope.render(object, *version, &mut page);
        }
        let next =
            rest.next().map(|((namespace, name), _)| format!("{version}/{namespace}/{name}"));
        let metadata = json!({"resourceVersion": version, "continue": next.unwrap_or_default()});
        write!(page, r#"],"metadata":{metadata}}}"#).expect("write to memory");
        page
    }

    /// The version, and every object with its own.
    pub fn state(&mut self, scope: &Scope) -> (u64, Vec<(u64, Object)>) {
        let version = self.version;
        let objects = self.collection(&scope.resource).objects.values();
        (version, objects.filter(|(_, object)| scope.holds(object)).cloned().collect())
    }

    pub fn note_watch(&mut self, scope: &Scope, version: u64) {
        let collection = self.collection(&scope.resource);
        collection.watched_from = collection.watched_from.max(version);
    }

    /// Some of the events after `version`, which it moves past them. Empty if there are none.
    pub fn events(&mut self, scope: &Scope, version: &mut u64) -> Result<Vec<u8>, Expired> {
        let Collection { history, oldest, .. } = self.collection(&scope.resource);
        if *version < *oldest {
            return Err(Expired);
        }
        let unseen = &history[history.partition_point(|change| change.version <= *version)..];
        let mut lines = Vec::new();
        for change in unseen.iter().filter(|change| scope.holds(&change.object)).take(32) {
            scope.write_event(change.happening, &change.object, change.version, &mut lines);
            *version = change.version;
        }
        Ok(lines)
    }
}

fn key(object: &Object) -> (Arc<str>, Arc<str>) {
    (Arc::clone(object.namespace()), Arc::clone(&object.name))
}
