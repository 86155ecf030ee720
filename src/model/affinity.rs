//! Node affinity, pod affinity and topology spread.

use super::prelude::*;
use super::selector::NodeSelectorTerm;

#[apply(api_object)]
pub struct Affinity {
    pub node_affinity: NodeAffinity,
    pub pod_affinity: PodAffinity,
    pub pod_anti_affinity: PodAffinity,
}

#[apply(api_object)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: List<PreferredNodes>,
}

#[apply(api_object)]
pub struct PreferredNodes {
    pub weight: i32,
    pub preference: NodeSelectorTerm,
}

#[apply(api_object)]
pub struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: List<PodAffinityTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: List<PreferredPods>,
}

#[apply(api_object)]
pub struct PreferredPods {
    pub weight: i32,
    pub pod_affinity_term: PodAffinityTerm,
}

#[apply(api_object)]
pub struct PodAffinityTerm {
    pub label_selector: Option<LabelSelector>,
    pub namespaces: List<Text>,
    pub namespace_selector: Option<LabelSelector>,
    pub topology_key: Text,
    pub match_label_keys: List<Text>,
    pub mismatch_label_keys: List<Text>,
}

impl PodAffinity {
    pub fn terms(&self) -> impl Iterator<Item = &PodAffinityTerm> {
        self.required.iter().chain(self.preferred.iter().map(|p| &p.pod_affinity_term))
    }

    pub fn merge_label_keys(&mut self, pod: &Labels) {
        let preferred = self.preferred.iter_mut().map(|p| &mut p.pod_affinity_term);
        for term in self.required.iter_mut().chain(preferred) {
            if let Some(selector) = &mut term.label_selector {
                selector.merge_label_keys(&term.match_label_keys, Operator::In, pod);
                selector.merge_label_keys(&term.mismatch_label_keys, Operator::NotIn, pod);
            }
        }
    }
}

impl PodAffinityTerm {
    pub fn names_namespaces(&self) -> bool {
        !self.namespaces.is_empty() || self.namespace_selector.is_some()
    }

    /// The namespaces that the term lists, for a pod that lives in `own`.
    pub fn listed_namespaces<'a>(&'a self, own: &'a Text) -> &'a [Text] {
        if self.names_namespaces() { &self.namespaces } else { std::slice::from_ref(own) }
    }

    pub fn selects(&self, labels: &(impl Labelled + ?Sized)) -> bool {
        self.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    pub fn weight(&self) -> usize {
        let selectors = self.label_selector.iter().chain(&self.namespace_selector);
        1 + self.namespaces.len() + selectors.map(LabelSelector::weight).sum::<usize>()
    }
}

#[apply(api_enum)]
pub enum WhenUnsatisfiable {
    DoNotSchedule,
    ScheduleAnyway,
    #[default]
    #[serde(other)]
    Unknown,
}

#[apply(api_enum)]
pub enum NodePolicy {
    Honor,
    Ignore,
    #[default]
    #[serde(other)]
    Unknown,
}

#[apply(api_object)]
pub struct Spread {
    pub max_skew: i32,
    pub topology_key: Text,
    pub when_unsatisfiable: WhenUnsatisfiable,
    pub label_selector: Option<LabelSelector>,
    pub min_domains: Option<i32>,
    pub node_affinity_policy: Option<NodePolicy>,
    pub node_taints_policy: Option<NodePolicy>,
    pub match_label_keys: List<Text>,
}

impl Spread {
    pub fn is_hard(&self) -> bool {
        self.when_unsatisfiable == WhenUnsatisfiable::DoNotSchedule
    }

    pub fn honors_affinity(&self) -> bool {
        self.node_affinity_policy != Some(NodePolicy::Ignore)
    }

    pub fn honors_taints(&self) -> bool {
        self.node_taints_policy == Some(NodePolicy::Honor)
    }

    /// The selector of the pods that count. Unlike in affinity, an empty one counts none.
    pub fn counted(&self) -> Option<&LabelSelector> {
        self.label_selector.as_ref().filter(|selector| !selector.is_empty())
    }

    pub fn skew(&self) -> u64 {
        self.max_skew.max(1).unsigned_abs().into()
    }

    pub fn domains_wanted(&self) -> usize {
        self.min_domains.unwrap_or(1).max(1).unsigned_abs() as usize
    }
}
