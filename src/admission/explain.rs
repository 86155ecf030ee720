//! The figures behind a decision.

use super::{Case, Decision};
use crate::checks::placement::explain::{self, Placement};
use crate::checks::placement::neighbours::Neighbours;
use crate::checks::quota::Charge;
use crate::checks::{Context, PodInfo, Verdict, placement};
use crate::model::Text;
use crate::model::footprint::Qos;
use crate::model::pod::Pod;
use crate::mutate::{self, Mutation, Siblings};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Explanation {
    pub qos: Option<Qos>,
    /// `None` where no scheduler that podfit knows will place the pod.
    pub placement: Option<Placement>,
    /// The node that the pod names for itself.
    pub own_node: Option<Text>,
    pub quota: Vec<Charge>,
    /// What `/mutate` would add to the pod.
    pub mutation: Mutation,
    /// In audit mode it adds none of that.
    pub is_withheld: bool,
}

impl Decision {
    /// Where one pod could run now, the favoured nodes first. Empty without an explanation.
    pub fn feasible_nodes(&self) -> &[Text] {
        match self.explanation.as_deref() {
            Some(Explanation { placement: Some(placement), .. }) => &placement.feasible_nodes,
            Some(figures) if self.verdict == Verdict::Fits => figures.own_node.as_slice(),
            _ => &[],
        }
    }
}

impl Case<'_> {
    /// `sent` is the pod before the API server has seen it, and `pod` what it becomes.
    pub(super) fn explain_pod(
        &self,
        sent: &Pod,
        siblings: &Siblings,
        pod: &PodInfo,
        neighbours: Neighbours,
        quota: Vec<Charge>,
    ) -> Box<Explanation> {
        // Drawing the figures must not spend the decision's budget.
        let cx = Context::new(self.cx.cluster, self.cx.config, self.cx.now);
        let is_placed = placement::is_scheduled(&cx, pod) && pod.spec().unknown_rule().is_none();
        Box::new(Explanation {
            qos: Some(pod.footprint.qos),
            placement: is_placed.then(|| explain::placement(&cx, pod, neighbours).ok()).flatten(),
            own_node: Some(pod.spec().node_name.clone()).filter(|name| !name.is_empty()),
            quota,
            mutation: mutate::on_create(&cx, &self.around, sent, siblings).unwrap_or_default(),
            is_withheld: !self.around.is_mutated,
        })
    }
}
