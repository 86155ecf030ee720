//! The PodDisruptionBudgets, by a label value that their pods must have.

use itertools::Itertools;

use super::prelude::*;
use super::record::Entry;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;

/// The namespace, the value and the budget's name. A selector that needs no value is under `None`.
type Posting = (Text, Option<Text>, Text);

#[derive(Clone, Default)]
pub struct Budgets(Shared<BTreeSet<Posting>>);

impl Budgets {
    /// Counts an object in, or with a `sign` of -1 out. Other kinds are passed over.
    pub(super) fn count(&mut self, entry: &Entry, sign: i64) {
        let Some(PodDisruptionBudget { metadata, spec }) = entry.downcast_ref() else { return };
        // Of several labels, a `component` or `part-of` is often shared, and the others seldom.
        let anchors = spec.selector.iter().flat_map(LabelSelector::anchors);
        let anchor =
            anchors.min_by_key(|(key, _)| key.ends_with("component") || key.ends_with("part-of"));
        for value in anchor.map_or(vec![None], |(_, all)| all.iter().cloned().map(Some).collect()) {
            let posting = (metadata.namespace.clone(), value, metadata.name.clone());
            if sign > 0 {
                self.0.insert(posting)
            } else {
                self.0.remove(&posting)
            };
        }
    }

    fn posted(
        &self,
        namespace: &Text,
        value: Option<Text>,
    ) -> impl Iterator<Item = &Text> + use<'_> {
        let first = (namespace.clone(), value, Text::default());
        let later = self.0.range(first.clone()..);
        later.map_while(move |(namespace, value, name)| {
            ((namespace, value) == (&first.0, &first.1)).then_some(name)
        })
    }
}

impl Cluster {
    /// The budgets that cover `pod`, in the order of their names.
    pub fn budgets_covering(&self, pod: &Shape) -> Vec<&PodDisruptionBudget> {
        let values = pod.labels.iter().map(|(_, value)| value.into());
        let mut budgets = self.budgets_for_values(&pod.namespace, values);
        budgets.retain(|budget| budget.covers(&pod.labels));
        budgets
    }

    /// Those that may cover a pod whose labels have these values, in the order of their names.
    pub fn budgets_for_values(
        &self,
        namespace: &Text,
        values: impl Iterator<Item = Text>,
    ) -> Vec<&PodDisruptionBudget> {
        if self.all::<PodDisruptionBudget>(namespace).next().is_none() {
            return Vec::new();
        }
        let values = values.map(Some).chain([None]);
        let names = values.flat_map(|value| self.budgets.posted(namespace, value)).sorted().dedup();
        names.filter_map(|name| self.get::<PodDisruptionBudget>(namespace, name)).collect()
    }
}
