//! Cordons, declared features, and the taints that pass. Lasting taints have already left a node out.

use crate::model::feature::Features;
use crate::schedule::prelude::*;

#[derive(Default)]
pub struct NodeConditions<'a> {
    cordoned: NodeSet,
    tainted: NodeSet,
    tolerations: &'a [Toleration],
    features: Features,
}

impl<'a> NodeConditions<'a> {
    pub fn new(cx: &Context, pod: &'a PodInfo, eligible: &Eligible) -> Self {
        let tolerations = &pod.spec().tolerations;
        let cordoned = match Taint::cordon().is_tolerated_by(tolerations) {
            true => NodeSet::default(),
            false => cx.cluster.nodes().cordoned().clone(),
        };
        // Where no node declares anything, the scheduler is too old to ask.
        let nodes = cx.cluster.nodes();
        let is_asked = !pod.features.is_empty()
            && nodes.all().iter().any(|node| nodes.declared_features(node).is_some());
        let features = if is_asked { pod.features } else { Features::empty() };
        Self { cordoned, tainted: eligible.briefly_tainted.clone(), tolerations, features }
    }

    /// Those of `nodes` that no cordon or taint closes.
    pub fn open(&self, nodes: &NodeSet) -> NodeSet {
        nodes.clone() - &self.cordoned - &self.tainted
    }

    pub fn check(&self, snapshot: &Snapshot<'a>, node: NodeId) -> Option<UnschedulableReason<'a>> {
        if self.cordoned.contains(node) {
            Some(UnschedulableReason::Cordon)
        } else if self.tainted.contains(node) {
            let mut taints = snapshot.cluster.nodes().taints_of(node).iter();
            let untolerated = taints.find(|taint| !taint.is_tolerated_by(self.tolerations));
            untolerated.map(UnschedulableReason::Taint)
        } else if self.features.is_empty() {
            None
        } else {
            let declared = snapshot.cluster.nodes().declared_features(node).unwrap_or_default();
            (self.features - declared).iter().next().map(UnschedulableReason::Feature)
        }
    }
}
