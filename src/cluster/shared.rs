//! Parts of the index that a view shares with it until one of the two changes them.

use std::ops::{DerefMut, Index, IndexMut};
use std::sync::Arc;

use slab::Slab;

/// Cloning it copies a pointer. Writing to it copies the value, if a clone still holds that.
#[derive(Clone, Default, derive_more::Deref)]
#[deref(forward)]
pub struct Shared<T>(Arc<T>);

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

const PAGE: usize = 64;

/// A slab in shared pages, so that changing one value copies one page.
#[derive(Clone, educe::Educe)]
#[educe(Default)]
pub struct Pages<T> {
    pages: Vec<Shared<Slab<T>>>,
    /// No earlier page has a free place.
    first_open: usize,
}

impl<T: Clone> Pages<T> {
    pub fn insert(&mut self, value: T) -> u32 {
        self.first_open +=
            self.pages[self.first_open..].iter().take_while(|page| page.len() == PAGE).count();
        if self.first_open == self.pages.len() {
            self.pages.push(Shared::default());
        }
        (self.first_open * PAGE + self.pages[self.first_open].insert(value)) as u32
    }

    pub fn remove(&mut self, id: u32) -> T {
        self.first_open = self.first_open.min(id as usize / PAGE);
        self.pages[id as usize / PAGE].remove(id as usize % PAGE)
    }
}

impl<T> Index<u32> for Pages<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.pages[id as usize / PAGE][id as usize % PAGE]
    }
}

impl<T: Clone> IndexMut<u32> for Pages<T> {
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.pages[id as usize / PAGE][id as usize % PAGE]
    }
}
