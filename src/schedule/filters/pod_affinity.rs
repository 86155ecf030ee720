//! Required pod affinity and anti-affinity.

use crate::cluster::Common;
use crate::schedule::domain_counts::DomainCounts;
use crate::schedule::prelude::*;

/// A pod counts only if it matches all the terms, and then once for each.
pub struct Affinity<'a> {
    pod: &'a PodInfo,
    by_term: Vec<DomainCounts<'a>>,
    total: i64,
    may_be_first: bool,
}

impl<'a> Affinity<'a> {
    pub fn new(cx: &Context<'a>, pod: &'a PodInfo) -> Budgeted<Self> {
        let required = pod.spec().required_affinity();
        let counts =
            |term: &PodAffinityTerm| DomainCounts::new(cx.cluster.nodes(), &term.topology_key);
        let mut filter = Self {
            pod,
            by_term: required.iter().map(counts).collect(),
            total: 0,
            may_be_first: terms::may_be_first(cx, pod),
        };
        let mut work = 0;
        terms::selected(cx, pod, required)?.for_each_node(cx, ExistingPods::ALL, |placed| {
            filter.add(placed.node, placed.count.into());
            work += required.len();
        })?;
        cx.spend(work).map(|()| filter)
    }

    fn add(&mut self, node: NodeId, pods: i64) {
        for counts in &mut self.by_term {
            self.total += pods * i64::from(counts.add(node, pods));
        }
    }

    pub fn update(&mut self, cx: &Context, moved: &BoundPod, sign: i64) {
        let mut required = self.pod.spec().required_affinity().iter();
        if required.all(|term| terms::selects_pod(cx, self.pod, term, &moved.shape)) {
            self.add(moved.node, sign);
        }
    }

    pub fn check(&self, node: NodeId) -> Option<UnschedulableReason<'a>> {
        let is_met = self.is_first() || self.by_term.iter().all(|counts| counts.around(node) > 0);
        (!is_met).then_some(UnschedulableReason::Affinity)
    }

    /// The first of the pods that want to be near each other may go anywhere.
    pub fn is_first(&self) -> bool {
        self.may_be_first && self.total == 0
    }

    pub fn is_active(&self) -> bool {
        !self.by_term.is_empty()
    }
}

/// The pod's terms against the pods that are there, and their terms against the pod.
pub struct AntiAffinity<'a> {
    /// `None` where the rule does not apply.
    pod: Option<&'a PodInfo>,
    pub exclusions: Vec<Exclusion<'a>>,
}

/// The pods that keep this one out of their domain of one key.
pub struct Exclusion<'a> {
    pub key: &'a Text,
    is_own: bool,
    pub counts: DomainCounts<'a>,
}

impl<'a> AntiAffinity<'a> {
    pub const NONE: Self = Self { pod: None, exclusions: Vec::new() };

    pub fn new(cx: &Context<'a>, pod: &'a PodInfo, existing: ExistingPods) -> Budgeted<Self> {
        let mut filter = Self { pod: Some(pod), exclusions: Vec::new() };
        for term in pod.spec().required_anti_affinity() {
            let selected = terms::selected(cx, pod, std::slice::from_ref(term))?;
            if let Some(counts) = filter.counts(cx, &term.topology_key, true) {
                selected.for_each_node(cx, existing, |placed| {
                    counts.add(placed.node, placed.count.into());
                })?;
            }
        }
        // Pods that are a group each still share their terms, and mostly follow each other.
        let (mut last, mut keys) = (None, Vec::new());
        for id in cx.cluster.pods().with_anti_affinity_to(pod.namespace(), pod.labels()) {
            let other: &Common = &cx.cluster.pods().group(id).shape;
            if last.replace(other).is_none_or(|last| !std::ptr::eq(last, other)) {
                cx.spend(other.traits.anti_affinity.iter().map(PodAffinityTerm::weight).sum())?;
                keys = terms_against(cx, other, pod).map(|term| &term.topology_key).collect();
            }
            let placed = existing.placed(cx, id);
            cx.spend(1 + keys.len() * (keys.len() + placed.len()))?;
            for key in &keys {
                let Some(counts) = filter.counts(cx, key, false) else { continue };
                for placed in placed {
                    counts.add(placed.node, placed.count.into());
                }
            }
        }
        Ok(filter)
    }

    /// `None` if no node has the key, so that a term on it does nothing.
    fn counts(
        &mut self,
        cx: &Context<'a>,
        key: &str,
        is_own: bool,
    ) -> Option<&mut DomainCounts<'a>> {
        let rank = (!is_own, key);
        let at = match self.exclusions.binary_search_by_key(&rank, |it| (!it.is_own, it.key)) {
            Ok(at) => at,
            Err(at) => {
                let key = cx.cluster.nodes().label_key(key)?;
                let counts = DomainCounts::new(cx.cluster.nodes(), key);
                self.exclusions.insert(at, Exclusion { key, is_own, counts });
                at
            }
        };
        Some(&mut self.exclusions[at].counts)
    }

    pub fn update(&mut self, cx: &Context<'a>, moved: &BoundPod, sign: i64) {
        let Some(pod) = self.pod else { return };
        let own = pod.spec().required_anti_affinity().iter();
        let own = own.filter(|term| terms::selects_pod(cx, pod, term, &moved.shape));
        let theirs = terms_against(cx, &moved.shape, pod);
        for (term, is_own) in own.map(|it| (it, true)).chain(theirs.map(|it| (it, false))) {
            if terms::holds_for(&term.label_selector, &moved.shape)
                && let Some(counts) = self.counts(cx, &term.topology_key, is_own)
            {
                counts.add(moved.node, sign);
            }
        }
    }

    pub fn check(&self, node: NodeId) -> Option<UnschedulableReason<'a>> {
        let &Exclusion { key, is_own, .. } =
            self.exclusions.iter().find(|it| it.counts.around(node) > 0)?;
        Some(UnschedulableReason::AntiAffinity { key, is_own })
    }
}

/// The anti-affinity terms of `other` that select `pod`.
fn terms_against<'o>(
    cx: &Context,
    other: &'o Common,
    pod: &PodInfo,
) -> impl Iterator<Item = &'o PodAffinityTerm> {
    let all = other.traits.anti_affinity.iter();
    all.filter(|term| terms::selects(cx, term, &other.namespace, pod.namespace(), pod.labels()))
}
