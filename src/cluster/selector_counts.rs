//! Running totals for the selectors that would have to look at many groups.
//!
//! Pods with labels of their own are a group each. The first review with such a selector counts
//! them, and from then on each change to a pod updates the count.

use parking_lot::Mutex;

use super::Group;
use super::prelude::*;

/// Each takes up to 16 bytes a node, and one comparison for each change to a pod.
const MAX_KEPT: usize = 128;

/// The pods that one selector matches, as if they were one group.
#[derive(Clone)]
pub struct SelectorCounts {
    /// `None` for all.
    namespace: Option<Text>,
    selector: LabelSelector,
    pub placed: PlacedList,
    pub pending: u32,
}

impl SelectorCounts {
    pub(super) fn take<'a>(
        namespace: Option<&str>,
        selector: &LabelSelector,
        candidates: impl Iterator<Item = &'a Group>,
    ) -> Self {
        let mut counts = Self {
            namespace: namespace.map(Text::from),
            selector: selector.clone(),
            placed: PlacedList::new(),
            pending: 0,
        };
        let (mut by_node, mut pending) = (Vec::<Placed>::new(), 0);
        for group in candidates.filter(|group| counts.includes(&group.shape)) {
            pending += group.pending;
            for placed in &group.placed {
                by_node.resize(by_node.len().max(placed.node as usize + 1), Placed::default());
                by_node[placed.node as usize].add(placed, 1);
            }
        }
        counts.placed = by_node.into_iter().filter(|placed| placed.count > 0).collect();
        Self { pending, ..counts }
    }

    pub fn includes(&self, shape: &Shape) -> bool {
        self.namespace.as_ref().is_none_or(|own| *own == shape.namespace)
            && self.selector.matches(&shape.labels)
    }
}

/// The last used first.
#[derive(Default)]
pub struct CountedSelectors(Mutex<Vec<Arc<SelectorCounts>>>);

impl Clone for CountedSelectors {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.0.lock().clone()))
    }
}

impl CountedSelectors {
    pub fn find(
        &self,
        namespace: Option<&str>,
        selector: &LabelSelector,
    ) -> Option<Arc<SelectorCounts>> {
        let mut all = self.0.lock();
        let at = all
            .iter()
            .position(|it| it.namespace.as_deref() == namespace && it.selector == *selector)?;
        all[..=at].rotate_right(1);
        all.first().cloned()
    }

    pub fn keep(&self, counts: SelectorCounts) -> Arc<SelectorCounts> {
        let (counts, mut all) = (Arc::new(counts), self.0.lock());
        all.retain(|it| (&it.namespace, &it.selector) != (&counts.namespace, &counts.selector));
        all.truncate(MAX_KEPT - 1);
        all.insert(0, Arc::clone(&counts));
        counts
    }

    /// Counts one pod in or out.
    pub fn tally(&mut self, shape: &Shape, node: Option<NodeId>, state: State, step: i32) {
        for counts in self.0.get_mut().iter_mut().filter(|it| it.includes(shape)).map(Arc::make_mut)
        {
            match node {
                Some(node) => Placed::one(node, state).add_to(&mut counts.placed, step),
                None => counts.pending = counts.pending.wrapping_add_signed(step),
            }
        }
    }
}
