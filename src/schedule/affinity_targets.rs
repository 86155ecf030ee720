//! The pods that would satisfy a pod's required affinity, whether or not any exists.

use super::prelude::*;
use crate::model::value_set::{self, ValueSet};

/// A neighbour counts only if it matches every required affinity term.
pub struct AffinityTargets<'a> {
    cx: &'a Context<'a>,
    own: &'a Text,
    pub labels: Vec<Requirement>,
    /// The namespaces that some term lists and no term is known to leave out.
    listed: Vec<&'a Text>,
    /// What any other namespace needs as its labels. `None` if no other will do.
    unlisted: Option<Vec<Requirement>>,
}

impl<'a> AffinityTargets<'a> {
    pub fn by(cx: &'a Context, pod: &'a PodInfo) -> Self {
        let (affinity, own) = (pod.spec().required_affinity(), pod.namespace());
        let selectors = affinity.iter().flat_map(|term| &term.label_selector);
        let labels = selectors.flat_map(LabelSelector::requirements).collect();
        let selectors: Option<Vec<_>> =
            affinity.iter().map(|t| t.namespace_selector.as_ref()).collect();
        let unlisted = selectors
            .map(|all| all.into_iter().flat_map(LabelSelector::requirements).collect::<Vec<_>>())
            .filter(|requirements| value_set::contradiction(requirements).is_none());

        let mut wanted = Self { cx, own, labels, listed: Vec::new(), unlisted };
        wanted.listed = (affinity.iter().flat_map(|term| term.listed_namespaces(own)))
            .filter(|name| affinity.iter().all(|term| wanted.reaches(term, name) != Some(false)))
            .collect();
        wanted
    }

    /// The work of finding the wanted pods, or of holding them against `term`, for the budget.
    pub fn weight(pod: &PodInfo, term: Option<&PodAffinityTerm>) -> usize {
        let affinity = pod.spec().required_affinity();
        let all: usize = affinity.iter().map(PodAffinityTerm::weight).sum();
        let listed: usize =
            affinity.iter().map(|term| term.listed_namespaces(pod.namespace()).len()).sum();
        all.saturating_mul(term.map_or(1 + listed, PodAffinityTerm::weight))
    }

    pub fn have_no_namespace(&self) -> bool {
        self.listed.is_empty() && self.unlisted.is_none()
    }

    /// Whether `term` is certain to select every one of them.
    pub fn are_selected_by(&self, term: &PodAffinityTerm) -> bool {
        implies(&self.labels, &term.label_selector)
            && self.listed.iter().all(|name| self.reaches(term, name) == Some(true))
            && self.unlisted.as_ref().is_none_or(|labels| implies(labels, &term.namespace_selector))
    }

    /// Whether `term` looks into a namespace. `None` if that depends on another namespace's labels:
    /// only the pod's own is confirmed before a denial.
    fn reaches(&self, term: &PodAffinityTerm, name: &Text) -> Option<bool> {
        if term.listed_namespaces(self.own).contains(name) {
            return Some(true);
        }
        let Some(selector) = &term.namespace_selector else { return Some(false) };
        if selector.is_empty() {
            return Some(true);
        }
        let cluster = self.cx.cluster;
        let is_known = name == self.own && cluster.holds(&Key::new(Kind::Namespace, "", name));
        is_known.then(|| selector.matches(&cluster.namespace(name).labels))
    }
}

/// Whether all labels that meet `known` match `selector`.
fn implies(known: &[Requirement], selector: &Option<LabelSelector>) -> bool {
    let follows =
        |r: Requirement| ValueSet::meeting(known.iter().filter(|k| k.key == r.key)).implies(&r);
    selector.as_ref().is_some_and(|selector| selector.requirements().all(follows))
}

/// The pairs of terms in which any pod that satisfies the affinity also trips the anti-affinity.
pub fn conflicting_terms<'a>(
    cx: &Context,
    pod: &'a PodInfo,
) -> Budgeted<Vec<(&'a PodAffinityTerm, &'a PodAffinityTerm)>> {
    let (affinity, anti_affinity) =
        (pod.spec().required_affinity(), pod.spec().required_anti_affinity());
    // A pod that matches its own terms may be the first, and then needs no neighbour.
    if affinity.is_empty() || anti_affinity.is_empty() || terms::may_be_first(cx, pod) {
        return Ok(Vec::new());
    }
    cx.spend(AffinityTargets::weight(pod, None))?;
    let wanted = AffinityTargets::by(cx, pod);
    let mut pairs = Vec::new();
    for anti_affinity in anti_affinity {
        cx.spend(AffinityTargets::weight(pod, Some(anti_affinity)))?;
        if wanted.are_selected_by(anti_affinity) {
            pairs.extend(affinity.iter().map(|affinity| (affinity, anti_affinity)));
        }
    }
    Ok(pairs)
}
