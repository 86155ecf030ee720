//! The telling Events of each object.

use std::collections::BTreeMap;

use crate::cluster::Key;
use crate::kinds::Kind;
use crate::model::event::{Event, ObjectReference};

/// Each list has the newest first.
#[derive(Default)]
pub struct Events(BTreeMap<Key, Vec<Event>>);

/// A flood on one object must not take the memory.
const MAX_PER_OBJECT: usize = 16;

pub fn key_of(ObjectReference { kind, namespace, name }: &ObjectReference) -> Option<Key> {
    Kind::in_api().find(|it| it.name() == kind).map(|kind| Key::new(kind, namespace, name))
}

impl Events {
    pub fn add(&mut self, event: Event) {
        let Some(key) = key_of(&event.involved_object).filter(|_| event.is_telling()) else {
            return;
        };
        let events = self.0.entry(key).or_default();
        events.insert(events.partition_point(|it| it.time() > event.time()), event);
        events.truncate(MAX_PER_OBJECT);
    }

    pub fn of(&self, key: &Key) -> &[Event] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// Those of the pods whose names start with `prefix`, each with the rest of its name.
    pub fn of_pods<'a>(
        &'a self,
        namespace: &'a str,
        prefix: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a [Event])> {
        let all = self.0.range(Key::new(Kind::Pod, namespace, prefix)..);
        all.take_while(move |(key, _)| key.kind == Kind::Pod && key.namespace == namespace)
            .map_while(move |(key, events)| Some((key.name.strip_prefix(prefix)?, &events[..])))
    }

    pub fn into_all(self) -> impl Iterator<Item = Event> {
        self.0.into_values().flatten()
    }
}
