//! What a set of defaults would cost a pod, so that the least harmful can be chosen.

use super::injected::Reason;
use super::room::{self, Siblings};
use super::{Aim, tolerations};
use crate::checks::{self, Candidate, Scope, Subject, quota};
use crate::config::WhenFull;
use crate::diagnostic::Setting;
use crate::kinds::resource_quota::{Consumer, pod_resource};
use crate::kinds::{Kind, Kinds};
use crate::model::footprint::Footprint;
use crate::model::resources::EPHEMERAL_STORAGE;
use crate::schedule::eligibility::{self, Eligible};
use crate::schedule::kubelet::Assigned;
use crate::schedule::{Budgeted, PodInfo, Route};

/// The fields are in the order of their weight.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Harm {
    is_refused: bool,
    suits_no_node: bool,
    needs_new_node: bool,
    /// The quota lines that would not charge the pod without its defaults.
    quota_lines: usize,
    pub lacks_room: bool,
    /// This counts last, since whether its plugin runs cannot be seen.
    is_outside_allow_list: bool,
}

/// What stays the same while several sets of defaults are tried on one pod.
pub struct Trial<'a> {
    pub scope: &'a Scope<'a>,
    pub siblings: &'a Siblings,
    pub aim: Aim,
    pub when_full: WhenFull,
    /// The pod without podfit's defaults.
    pub bare: Footprint,
}

impl Trial<'_> {
    pub fn harm(&self, pod: &PodInfo) -> Budgeted<Harm> {
        let scope @ Scope { cx, .. } = self.scope;
        cx.spend(20 * pod.spec().entries() * (1 + scope.ranges.len() + scope.quotas.len()))?;
        let is_outside_allow_list =
            !tolerations::AllowList::of(scope.namespace).admits(pod.footprint.qos);
        let mut harm = Harm { is_outside_allow_list, ..Harm::default() };
        if self.refusal(pod)?.is_some() {
            return Ok(Harm { is_refused: true, ..harm });
        }
        let leaves_out = self.when_full == WhenFull::LeaveOut;
        if leaves_out {
            harm.quota_lines = self.quota_lines_entered(pod);
        }
        // No autoscaler can help a pod that is meant for one node.
        let is_pinned = pod.pod.metadata.is_daemon() || pod.spec().names_its_node();
        let needs_room = leaves_out || (is_pinned && self.aim == Aim::MostToday);
        let (nodes, node_name) = (cx.cluster.nodes(), &pod.spec().node_name);
        if let Some(node) = nodes.find(node_name) {
            harm.suits_no_node =
                !Assigned::of(pod).refusals(cx, node, &eligibility::starting_nodes(cx))?.is_empty();
            harm.lacks_room = needs_room
                && !harm.suits_no_node
                && !room::is_on_node(cx, pod, self.siblings, node)?;
        } else if node_name.is_empty() {
            // Gated pods and other schedulers' pods need room too.
            let eligible = Eligible::of(cx, pod)?;
            harm.suits_no_node = eligible.is_empty();
            harm.needs_new_node = leaves_out && eligible.nodes.is_empty();
            harm.lacks_room = needs_room
                && !eligible.nodes.is_empty()
                && !room::is_enough(cx, pod, self.siblings, &eligible)?;
        }
        harm.lacks_room |= leaves_out && self.is_stale();
        Ok(harm)
    }

    /// Why `fullest` was turned down for defaults that do `chosen`.
    pub fn reason(&self, fullest: &PodInfo, harm: Harm, chosen: Harm) -> Reason {
        match self.refusal(fullest).unwrap_or_default() {
            Some(reason) => reason,
            None if (harm.suits_no_node, harm.needs_new_node)
                != (chosen.suits_no_node, chosen.needs_new_node) =>
            {
                Reason::NoNode
            }
            None if harm.quota_lines != chosen.quota_lines => Reason::Quota,
            None if harm.lacks_room && self.is_stale() => Reason::StaleView,
            None if harm.lacks_room => Reason::NoRoom,
            None => Reason::AllowList,
        }
    }

    fn is_stale(&self) -> bool {
        !(self.scope.cx.cluster.stale() & Kinds::of(&[Kind::Node, Kind::Pod])).is_empty()
    }

    fn refusal(&self, pod: &PodInfo) -> Budgeted<Option<Reason>> {
        let subject = Subject::Pod(Candidate {
            pod,
            route: Route::NotJudged,
            missing_class: None,
            is_admitted: false,
            update: None,
        });
        let (quotas, found) =
            (self.scope.quotas, checks::run(checks::POD_POLICY, self.scope, &subject)?);
        if found.iter().any(|finding| finding.setting() == Setting::LimitRange) {
            return Ok(Some(Reason::LimitRange));
        }
        let exceeds = |c: &quota::Charge| {
            if self.aim == Aim::MostToday { c.is_too_much() } else { c.asked > c.hard }
        };
        let charges = quota::charges(quotas, Consumer::Pod(&pod.footprint), None);
        Ok((!found.is_empty() || charges.iter().any(exceeds)).then_some(Reason::Quota))
    }

    /// Only the built-in plugin can tell whether a burst of pods will overrun a quota, so any
    /// charge that can be avoided counts. One on cpu or memory cannot: the quota demands a value.
    fn quota_lines_entered(&self, pod: &PodInfo) -> usize {
        let [bare, pod] = [&self.bare, &pod.footprint].map(Consumer::Pod);
        let entered = self.scope.quotas.iter().filter(|quota| quota.covers(pod)).map(|quota| {
            let is_entered = |name: &str| match pod_resource(name) {
                _ if !quota.covers(bare) => true,
                Some((_, EPHEMERAL_STORAGE)) => pod.charge(name) > bare.charge(name),
                _ => false,
            };
            quota.spec.hard.keys().filter(|name| is_entered(name)).count()
        });
        entered.sum()
    }
}
