//! The PersistentVolumes, with the available ones indexed by whom they are for.

use super::prelude::*;
use crate::kinds::persistent_volume::SlimVolume;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Audience {
    Class(Text),
    /// The namespace and name of one claim.
    Claim(Text, Text),
}

#[derive(Clone, Default)]
pub struct Volumes {
    pub(super) by_name: Table<Arc<SlimVolume>>,
    available: Shared<BTreeMap<(Audience, Text), Arc<SlimVolume>>>,
    alike: Interner<SlimVolume>,
}

fn audience(volume: &SlimVolume) -> Option<Audience> {
    let offer = volume.offer()?;
    Some(match &offer.reserved_for {
        Some(claim) => Audience::Claim(claim.namespace.clone(), claim.name.clone()),
        None => Audience::Class(offer.class.clone()),
    })
}

/// Changes.
impl Volumes {
    pub(super) fn apply(&mut self, key: &Key, mut volume: Arc<SlimVolume>) {
        self.alike.share(&mut volume);
        self.delete(key);
        if let Some(audience) = audience(&volume) {
            self.available.insert((audience, key.name.clone()), Arc::clone(&volume));
        }
        self.by_name.insert(key, volume);
    }

    pub(super) fn delete(&mut self, key: &Key) {
        if let Some(audience) = self.by_name.remove(key).and_then(|old| audience(&old)) {
            self.available.remove(&(audience, key.name.clone()));
        }
    }
}

/// Queries.
impl Volumes {
    pub fn get(&self, name: &str) -> Option<&SlimVolume> {
        self.by_name.get("", name).map(Arc::as_ref)
    }

    fn meant_for(&self, audience: Audience) -> impl Iterator<Item = (&Text, &SlimVolume)> {
        let from = self.available.range((audience.clone(), Text::default())..);
        from.map_while(move |((own, name), volume)| (*own == audience).then_some((name, &**volume)))
    }

    /// The available volumes of a class that no claim is promised, with their names.
    pub fn free(&self, class: &str) -> impl Iterator<Item = (&Text, &SlimVolume)> + use<'_> {
        self.meant_for(Audience::Class(class.into()))
    }

    /// Whether an available volume is for a claim whose name starts with `prefix`.
    pub fn has_one_reserved(&self, namespace: &Text, prefix: &str) -> bool {
        let first = (Audience::Claim(namespace.clone(), prefix.into()), Text::default());
        matches!(self.available.range(first..).next(),
            Some(((Audience::Claim(own, claim), _), _)) if own == namespace && claim.starts_with(prefix))
    }

    /// The available volumes whose `claimRef` names this claim.
    pub fn reserved(
        &self,
        namespace: &str,
        claim: Text,
    ) -> impl Iterator<Item = &SlimVolume> + use<'_> {
        self.meant_for(Audience::Claim(namespace.into(), claim)).map(|(_, volume)| volume)
    }
}
