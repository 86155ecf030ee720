//! Objects of one kind, by namespace and name.

use super::by_name::ByName;
use super::prelude::*;

/// Cluster-wide objects live in the empty namespace.
#[derive(Clone, educe::Educe)]
#[educe(Default)]
pub struct Table<T> {
    by_namespace: Shared<HashMap<Text, Shared<ByName<T>>>>,
    len: usize,
}

/// What can be asked of a table without knowing what it holds.
pub trait Keyed {
    fn namespaces(&self) -> Box<dyn Iterator<Item = &Text> + '_>;
    fn names(&self, namespace: &str) -> Box<dyn Iterator<Item = &str> + '_>;
    fn contains(&self, key: &Key) -> bool;
    fn len(&self) -> usize;
}

impl<T: Clone> Table<T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.by_namespace.get(namespace)?.get(name)
    }

    pub fn insert(&mut self, key: &Key, value: T) -> Option<T> {
        let by_name = self.by_namespace.entry(key.namespace.clone()).or_default();
        let old = by_name.insert(&key.name, value);
        self.len += usize::from(old.is_none());
        old
    }

    pub fn remove(&mut self, key: &Key) -> Option<T> {
        self.get(&key.namespace, &key.name)?;
        let by_name = self.by_namespace.get_mut(&key.namespace)?;
        let old = by_name.remove(key.name.as_str())?;
        if by_name.is_empty() {
            self.by_namespace.remove(&key.namespace);
        }
        self.len -= 1;
        Some(old)
    }

    /// In the order of their names.
    pub fn values(&self, namespace: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.by_namespace
            .get(namespace)
            .into_iter()
            .flat_map(|by_name| by_name.starting_at(""))
            .map(|(_, value)| value)
    }

    /// The objects whose names start with `prefix`, each with the rest of its name.
    pub fn with_prefix<'a, 'p>(
        &'a self,
        namespace: &str,
        prefix: &'p str,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, 'p, T> {
        let by_name = self.by_namespace.get(namespace).into_iter();
        by_name
            .flat_map(move |names| names.starting_at(prefix))
            .map_while(move |(name, value)| Some((name.strip_prefix(prefix)?, value)))
    }
}

impl<T: Clone> Keyed for Table<T> {
    fn namespaces(&self) -> Box<dyn Iterator<Item = &Text> + '_> {
        Box::new(self.by_namespace.keys())
    }

    fn names(&self, namespace: &str) -> Box<dyn Iterator<Item = &str> + '_> {
        let by_name = self.by_namespace.get(namespace).into_iter();
        Box::new(by_name.flat_map(|by_name| by_name.starting_at("")).map(|(name, _)| name))
    }

    fn contains(&self, key: &Key) -> bool {
        self.get(&key.namespace, &key.name).is_some()
    }

    fn len(&self) -> usize {
        self.len
    }
}
