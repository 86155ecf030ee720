//! The objects that a question needs more of than the index keeps.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use crate::checks::prelude::*;
use crate::kinds::Body;
use crate::kinds::object::Object;
use crate::model::meta::OwnerReference;

#[derive(Default)]
pub struct WholeObjects {
    by_key: BTreeMap<Key, Kept>,
    pods_by_node: BTreeMap<Text, Vec<Key>>,
}

/// A cluster may have a Job for each pod, so a workload is kept as JSON, in a quarter of the memory.
struct Kept {
    json: Box<str>,
    object: OnceLock<Object>,
    controller: Option<Box<OwnerReference>>,
}

impl Kept {
    fn unpack(&self, kind: Kind) -> Option<Object> {
        Some(Object { kind, body: Body::Workload(serde_json::from_str(&self.json).ok()?) })
    }
}

impl WholeObjects {
    pub fn insert(&mut self, key: Key, object: &Object) {
        let json = match &object.body {
            Body::Workload(it) if it.custom.is_none() => serde_json::to_string(it).ok(),
            _ => None,
        };
        let controller = object.metadata().controller().cloned().map(Box::new);
        let kept = match json {
            Some(json) => Kept { json: json.as_str().into(), object: OnceLock::new(), controller },
            None => Kept { json: Box::default(), object: object.clone().into(), controller },
        };
        let is_new = self.by_key.insert(key.clone(), kept).is_none();
        debug_assert_eq!(self.peek(&key).as_deref(), Some(object));
        if is_new && let Body::Pod(pod) = &object.body {
            self.pods_by_node.entry(pod.spec.node_name.clone()).or_default().push(key);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.by_key.keys()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.by_key.contains_key(key)
    }

    /// The object stays unpacked, so a walk over all of them should use [`Self::peek`].
    pub fn get(&self, key: &Key) -> Option<&Object> {
        let kept = self.by_key.get(key)?;
        kept.object.get().or_else(|| kept.unpack(key.kind).map(|it| kept.object.get_or_init(|| it)))
    }

    pub fn peek(&self, key: &Key) -> Option<Cow<'_, Object>> {
        let kept = self.by_key.get(key)?;
        kept.object.get().map(Cow::Borrowed).or_else(|| kept.unpack(key.kind).map(Cow::Owned))
    }

    pub fn controller_of(&self, key: &Key) -> Option<&OwnerReference> {
        self.by_key.get(key)?.controller.as_deref()
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&Key, &Object)> {
        let keys = self.keys().filter(move |key| key.kind == kind);
        keys.filter_map(|key| Some((key, self.get(key)?)))
    }

    pub fn pod(&self, key: &Key) -> Option<&Pod> {
        let object = self.by_key.get(key)?.object.get()?;
        if let Body::Pod(pod) = &object.body { Some(pod) } else { None }
    }

    /// Those that have not finished, in the order of their keys.
    pub fn pods_on(&self, node: &str) -> BTreeMap<&Key, &Pod> {
        let keys = self.pods_by_node.get(node).filter(|_| !node.is_empty()).into_iter().flatten();
        let pods = keys.filter_map(|key| Some((key, self.pod(key)?)));
        pods.filter(|(_, pod)| !pod.status.is_finished()).collect()
    }
}
