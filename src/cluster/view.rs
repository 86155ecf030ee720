//! The cluster as it would be after some changes.

use std::ops::{Deref, DerefMut};

use super::Cluster;

/// Added, removed and changed objects, laid over an index that they leave as it is.
///
/// A view shares the index's pages, label topologies and namespaces, and copies only those that it
/// changes. It borrows nothing, so it holds no lock.
pub struct View(Cluster);

impl View {
    pub fn over(cluster: &Cluster) -> Self {
        Self(cluster.clone())
    }
}

impl Deref for View {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl DerefMut for View {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.0
    }
}
