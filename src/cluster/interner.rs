//! One shared copy of each distinct value.

use std::hash::Hash;

use foldhash::HashSet;

use super::prelude::*;

/// Values that nothing else holds are dropped whenever the set has doubled, so
/// churn cannot grow it.
#[derive(educe::Educe)]
#[educe(Default)]
pub struct Interner<T: ?Sized> {
    values: HashSet<Arc<T>>,
    sweep_at: usize,
}

/// A clone starts empty. That costs a view a second copy of some values, and never a wrong answer.
impl<T: ?Sized> Clone for Interner<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    /// Points `value` at the shared copy.
    pub fn share(&mut self, value: &mut Arc<T>) {
        if let Some(shared) = self.values.get(value) {
            *value = Arc::clone(shared);
            return;
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.sweep_at = 2 * self.values.len().max(32);
        }
        self.values.insert(Arc::clone(value));
    }
}

pub type Label = (Text, Text);

/// Labels at eight bytes each, in the order of their keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LabelSet(Box<[Arc<Label>]>);

impl LabelSet {
    pub fn of(labels: &Labels) -> Self {
        Self(labels.iter().map(|(key, value)| Arc::new((key.clone(), value.clone()))).collect())
    }

    pub fn share(&mut self, interner: &mut Interner<Label>) {
        self.0.iter_mut().for_each(|label| interner.share(label));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &Text)> + Clone {
        self.0.iter().map(|label| (&label.0, &label.1))
    }
}

impl Labelled for LabelSet {
    fn label(&self, key: &str) -> Option<&str> {
        let at = self.0.binary_search_by(|label| label.0.as_str().cmp(key)).ok()?;
        Some(&self.0[at].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_share_one_copy_and_dropped_ones_do_not_pile_up() {
        let mut interner = Interner::default();
        let (mut first, mut second) = (Arc::new(-1), Arc::new(-1));
        interner.share(&mut first);
        (0..10_000).for_each(|passing| interner.share(&mut Arc::new(passing)));
        interner.share(&mut second);
        assert!(Arc::ptr_eq(&first, &second));
        assert!(interner.values.len() <= 64);
    }
}
