//! What a set of defaults would cost a pod, so that the least harmful can be chosen.

use super::injected::Reason;
use super::room::{self, Margin};
use super::rules::Rules;
use super::{Aim, Siblings, steering, tolerations};
use crate::checks::{self, Candidate, Scope, Subject};
use crate::cluster::NodeSet;
use crate::config::WhenFull;
use crate::diagnostic::Setting;
use crate::kinds::Kind;
use crate::kinds::resource_quota::{Charge, Consumer, charges, pod_resource};
use crate::model::Text;
use crate::model::footprint::Footprint;
use crate::model::pod::{Pod, PodSpec};
use crate::model::resources::{EPHEMERAL_STORAGE, Side};
use crate::schedule::eligibility::Eligible;
use crate::schedule::proof::kubelet;
use crate::schedule::{Budgeted, Context, Exhausted, PodInfo, Route, terms};

/// The fields are in the order of their weight.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Harm {
    is_refused: bool,
    /// The default requests that another controller would act on.
    steering_requests: usize,
    suits_no_node: bool,
    needs_new_node: bool,
    /// The quota lines that would not charge the pod without its defaults.
    quota_lines: usize,
    /// The default requests for which there is no room, or not for certain.
    requests_without_room: usize,
    /// This counts last, since whether its plugin runs cannot be seen.
    is_outside_allow_list: bool,
}

/// What stays the same while several sets of defaults are tried on one pod.
pub struct Trial<'a> {
    scope: &'a Scope<'a>,
    siblings: &'a Siblings,
    aim: Aim,
    when_full: WhenFull,
    /// The pod without podfit's defaults.
    bare: &'a Pod,
    bare_footprint: Footprint,
    /// Each resource that has a default, with the controller that a request for it would steer.
    resources: Vec<(&'a Text, Option<Reason>)>,
    /// Looking at the nodes may take only half of the work budget. So a pod is still given what
    /// its quota demands when there is no telling whether it has room.
    for_nodes: Context<'a>,
}

impl<'a> Trial<'a> {
    pub fn new(
        scope @ Scope { cx, .. }: &'a Scope<'a>,
        rules: &Rules<'a>,
        bare: &'a Pod,
        siblings: &'a Siblings,
        aim: Aim,
    ) -> Self {
        let with_steered = |name: &'a Text| (name, steering::steered_by(cx, bare, siblings, name));
        Self {
            scope,
            siblings,
            aim,
            when_full: rules.when_full(),
            bare,
            bare_footprint: Footprint::of(bare),
            resources: rules.resources().into_iter().map(with_steered).collect(),
            for_nodes: cx.half(),
        }
    }

    pub fn harm(&self, pod: &PodInfo) -> Budgeted<Harm> {
        let scope @ Scope { cx, .. } = self.scope;
        cx.spend(20 * pod.spec().entries() * (1 + scope.ranges.len() + scope.quotas.len()))?;
        let is_outside_allow_list =
            !tolerations::AllowList::of(scope.namespace).admits(pod.footprint.qos);
        if self.refusal(pod)?.is_some() {
            return Ok(Harm { is_refused: true, is_outside_allow_list, ..Harm::default() });
        }

        let steps = self.for_nodes.steps_left();
        let mut harm = self.harm_on_nodes(pod).unwrap_or_else(|Exhausted| Harm {
            requests_without_room: if self.leaves_out() { self.raised(pod).len() } else { 0 },
            ..Harm::default()
        });
        cx.spend(steps - self.for_nodes.steps_left())?;

        let steering = self.resources.iter().filter(|(name, steered)| {
            steered.is_some() && requesting(pod.spec(), name) > requesting(&self.bare.spec, name)
        });
        harm.steering_requests = steering.count();
        if self.leaves_out() {
            harm.quota_lines = self.quota_lines_entered(pod);
        }
        Ok(Harm { is_outside_allow_list, ..harm })
    }

    /// Gated pods and other schedulers' pods need room too.
    fn harm_on_nodes(&self, pod: &PodInfo) -> Budgeted<Harm> {
        let (cx, node_name) = (&self.for_nodes, &pod.spec().node_name);
        let mut eligible = Eligible::of(cx, pod)?;
        if !node_name.is_empty() {
            let Some(node) = cx.cluster.nodes().find(node_name) else { return Ok(Harm::default()) };
            let rejections = kubelet::rejections(cx, pod, node)?;
            let own: NodeSet = rejections.is_empty().then_some(node).into_iter().collect();
            (eligible.nodes, eligible.selected) = (own.clone(), own);
            eligible.filters.clear();
            eligible.pools.clear();
        }
        Ok(Harm {
            suits_no_node: eligible.is_empty(),
            needs_new_node: self.leaves_out() && eligible.nodes.is_empty(),
            requests_without_room: self.requests_without_room(pod, &eligible)?,
            ..Harm::default()
        })
    }

    fn requests_without_room(&self, pod: &PodInfo, eligible: &Eligible) -> Budgeted<usize> {
        let (cx, raised) = (&self.for_nodes, self.raised(pod));
        // No autoscaler can help a pod that is meant for one node.
        let is_pinned = pod.pod.metadata.is_daemon() || pod.spec().names_its_node();
        let needs_room = self.leaves_out() || (is_pinned && self.aim == Aim::MostToday);
        if self.leaves_out() && self.is_stale() {
            return Ok(raised.len());
        } else if raised.is_empty() || !needs_room || eligible.nodes.is_empty() {
            return Ok(0);
        }
        let missing = self.siblings.missing(cx, pod)?;
        let in_margin = match self.when_full {
            WhenFull::Keep => 0,
            WhenFull::LeaveOut => {
                let concurrent = self.siblings.concurrent.as_ref();
                let margin = Margin::of(cx, pod, eligible, concurrent.map_or(&[], |it| &it.pods));
                // The other replica may be answering for one like it right now.
                let twin = |name| concurrent.and(pod.demand.get(name)).map_or(0, i128::from);
                raised
                    .iter()
                    .filter(|it| margin.is_entered(it, missing.demand(it) + twin(it)))
                    .count()
            }
        };
        // Nothing says how many more of a burst are coming, so each node may be wanted.
        let is_one_per_node = pod.spec().host_ports().next().is_some()
            || terms::between_replicas(cx, pod).next().is_some();
        let count = match is_one_per_node && self.siblings.is_in_ownerless_burst(pod) {
            true => eligible.nodes.len() as u64,
            false => missing.count,
        };
        if in_margin < raised.len() && room::may_cause_a_wait(cx, pod, eligible, count)? {
            return Ok(raised.len());
        }
        Ok(in_margin)
    }

    /// The resources of which the defaults make `pod` take more from a node.
    fn raised(&self, pod: &PodInfo) -> Vec<&'a Text> {
        let [bare, now] = [&self.bare_footprint, &pod.footprint].map(|it| &it.total.requests);
        let names = self.resources.iter().map(|(name, _)| *name);
        names.filter(|name| now.amount(name) > bare.amount(name)).collect()
    }

    fn leaves_out(&self) -> bool {
        self.when_full == WhenFull::LeaveOut
    }

    /// Why `fullest`, which does `harm`, lost its default of `resource` to a set that does `chosen`.
    pub fn reason(&self, resource: &str, fullest: &PodInfo, harm: Harm, chosen: Harm) -> Reason {
        let steered = self.resources.iter().find(|(name, _)| *name == resource).and_then(|it| it.1);
        let lacks_room = harm.requests_without_room > 0;
        match steered.or_else(|| self.refusal(fullest).unwrap_or_default()) {
            Some(reason) => reason,
            None if (harm.suits_no_node, harm.needs_new_node)
                != (chosen.suits_no_node, chosen.needs_new_node) =>
            {
                Reason::NoNode
            }
            None if harm.quota_lines != chosen.quota_lines => Reason::Quota,
            None if lacks_room && self.is_stale() => Reason::StaleView,
            None if lacks_room && self.for_nodes.steps_left() == 0 => Reason::WorkBudget,
            None if lacks_room => Reason::NoRoom,
            None => Reason::AllowList,
        }
    }

    fn is_stale(&self) -> bool {
        !(self.scope.cx.cluster.stale() & (Kind::Node | Kind::Pod)).is_empty()
    }

    fn refusal(&self, pod: &PodInfo) -> Budgeted<Option<Reason>> {
        let subject = Subject::Pod(Candidate::new(pod, Route::NotJudged));
        let (quotas, found) =
            (self.scope.quotas, checks::run(checks::POD_POLICY, self.scope, &subject)?);
        if found.iter().any(|finding| finding.setting() == Setting::LimitRange) {
            return Ok(Some(Reason::LimitRange));
        }
        let exceeds = |c: &Charge| {
            if self.aim == Aim::MostToday { c.is_too_much() } else { c.asked > c.hard }
        };
        let charges = charges(quotas, Consumer::Pod(&pod.footprint), None);
        Ok((!found.is_empty() || charges.iter().any(exceeds)).then_some(Reason::Quota))
    }

    /// Only the built-in plugin can tell whether a burst of pods will overrun a quota, so any
    /// charge that can be avoided counts. One on cpu or memory cannot: the quota demands a value.
    fn quota_lines_entered(&self, pod: &PodInfo) -> usize {
        let [bare, pod] = [&self.bare_footprint, &pod.footprint].map(Consumer::Pod);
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

/// How many containers have a request for `resource`.
fn requesting(pod: &PodSpec, resource: &str) -> usize {
    pod.all_containers().filter(|it| it.amounts(Side::Requests).contains(resource)).count()
}
