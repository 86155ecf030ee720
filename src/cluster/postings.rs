//! Sorted lists of groups, each under a hash. Most have one entry, which then takes eight bytes.

use std::collections::hash_map::Entry;

use super::GroupId;
use super::prelude::*;

/// A view copies only the shards that it changes.
const SHARDS: usize = 256;

#[derive(Clone, educe::Educe)]
#[educe(Default)]
pub struct Postings(
    #[educe(Default = vec![Shared::default(); SHARDS].into())] Shared<Vec<Shared<Shard>>>,
);

#[derive(Clone, Default)]
struct Shard {
    single: HashMap<u32, GroupId>,
    several: HashMap<u32, Shared<Vec<GroupId>>>,
}

impl Postings {
    pub fn get(&self, hash: u32) -> &[GroupId] {
        let Shard { single, several } = &*self.0[hash as usize % SHARDS];
        several
            .get(&hash)
            .map(|ids| ids.as_slice())
            .or_else(|| single.get(&hash).map(std::slice::from_ref))
            .unwrap_or_default()
    }

    pub fn add(&mut self, hash: u32, id: GroupId) {
        let Shard { single, several } = &mut *self.0[hash as usize % SHARDS];
        if let Some(ids) = several.get_mut(&hash) {
            if let Err(at) = ids.binary_search(&id) {
                ids.insert(at, id);
            }
        } else if let Some(other) = single.insert(hash, id).filter(|other| *other != id) {
            single.remove(&hash);
            several.insert(hash, vec![id.min(other), id.max(other)].into());
        }
    }

    pub fn remove(&mut self, hash: u32, id: GroupId) {
        let Shard { single, several } = &mut *self.0[hash as usize % SHARDS];
        if let Entry::Occupied(mut ids) = several.entry(hash) {
            if let Ok(at) = ids.get().binary_search(&id) {
                ids.get_mut().remove(at);
            }
            if let [last] = ids.get()[..] {
                ids.remove();
                single.insert(hash, last);
            }
        } else if single.get(&hash) == Some(&id) {
            single.remove(&hash);
        }
    }
}
