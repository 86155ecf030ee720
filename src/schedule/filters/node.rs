//! Cordons, and the taints that pass. Lasting taints have already left a node out.

use crate::schedule::prelude::*;

#[derive(Default)]
pub struct NodeConditions<'a> {
    cordoned: NodeSet,
    tainted: NodeSet,
    tolerations: &'a [Toleration],
}

impl<'a> NodeConditions<'a> {
    pub fn new(cx: &Context, pod: &'a PodInfo, eligible: &Eligible) -> Self {
        let tolerations = &pod.spec().tolerations;
        let cordoned = match Taint::cordon().is_tolerated_by(tolerations) {
            true => NodeSet::default(),
            false => cx.cluster.nodes().cordoned().clone(),
        };
        Self { cordoned, tainted: eligible.briefly_tainted.clone(), tolerations }
    }

    pub fn check(&self, snapshot: &Snapshot<'a>, node: NodeId) -> Option<UnschedulableReason<'a>> {
        if self.cordoned.contains(node) {
            Some(UnschedulableReason::Cordon)
        } else if self.tainted.contains(node) {
            let mut taints = snapshot.cluster.nodes().taints_of(node).iter();
            let untolerated = taints.find(|taint| !taint.is_tolerated_by(self.tolerations));
            untolerated.map(UnschedulableReason::Taint)
        } else {
            None
        }
    }
}
