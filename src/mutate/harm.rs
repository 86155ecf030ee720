//! What a set of defaults would cost a pod, so that the least harmful can be chosen.

use super::injected::Reason;
use super::room::{self, Siblings};
use super::{Aim, Surroundings, tolerations};
use crate::checks::placement::eligibility::Eligible;
use crate::checks::placement::kubelet::{self, Assigned};
use crate::checks::{Budgeted, Context, PodInfo, limit_range, quota, validity};
use crate::config::WhenFull;
use crate::kinds::resource_quota::{Consumer, pod_resource};
use crate::kinds::{Kind, Kinds};
use crate::model::footprint::Footprint;
use crate::model::resources::EPHEMERAL_STORAGE;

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
    pub cx: &'a Context<'a>,
    pub around: &'a Surroundings<'a>,
    pub siblings: &'a Siblings,
    pub aim: Aim,
    pub when_full: WhenFull,
    /// The pod without podfit's defaults.
    pub bare: Footprint,
}

impl Trial<'_> {
    pub fn harm(&self, pod: &PodInfo) -> Budgeted<Harm> {
        let Self { cx, around, .. } = self;
        cx.spend(20 * pod.spec().entries() * (1 + around.ranges.len() + around.quotas.len()))?;
        let is_outside_allow_list =
            !tolerations::AllowList::of(around.namespace).admits(pod.footprint.qos);
        let mut harm = Harm { is_outside_allow_list, ..Harm::default() };
        if self.refusal(pod).is_some() {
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
                kubelet::check(cx, Assigned::of(pod), node_name, 1)?.is_some_and(|f| f.is_never());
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
        match self.refusal(fullest) {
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
        !(self.cx.cluster.stale() & Kinds::of(&[Kind::Node, Kind::Pod])).is_empty()
    }

    fn refusal(&self, pod: &PodInfo) -> Option<Reason> {
        let Surroundings { ranges, quotas, .. } = self.around;
        let mut found = Vec::new();
        validity::check(pod.spec(), ranges, &mut found);
        limit_range::check_pod(pod.spec(), ranges, &mut found);
        if !found.is_empty() {
            return Some(Reason::LimitRange);
        }
        quota::check_stated(quotas, pod, &mut found);
        let exceeds = |c: &quota::Charge| {
            if self.aim == Aim::MostToday { c.is_too_much() } else { c.asked > c.hard }
        };
        let charges = quota::charges(quotas, Consumer::Pod(&pod.footprint), None);
        (!found.is_empty() || charges.iter().any(exceeds)).then_some(Reason::Quota)
    }

    /// Only the built-in plugin can tell whether a burst of pods will overrun a quota, so any
    /// charge that can be avoided counts. One on cpu or memory cannot: the quota demands a value.
    fn quota_lines_entered(&self, pod: &PodInfo) -> usize {
        let [bare, pod] = [&self.bare, &pod.footprint].map(Consumer::Pod);
        let entered = self.around.quotas.iter().filter(|quota| quota.covers(pod)).map(|quota| {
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
