//! A pod that could run, but that gets no node at this moment.

use super::{BESIDE_DAEMONS, BY_PODS, NEW_NODE, NOT_NOW, reasons};
use crate::checks::assigned_node;
use crate::checks::edits;
use crate::checks::no_node::funnel;
use crate::checks::prelude::*;

pub struct Pending<'a> {
    pod: &'a PodInfo,
    eligible: &'a Eligible<'a>,
    rejections: Rejections<'a>,
    obstacle: Obstacle<'a>,
}

enum Obstacle<'a> {
    NoNodeYet,
    OtherPods,
    /// DaemonSet pods never leave, and no node has more than `most` beside them.
    Daemons {
        resource: &'a str,
        wanted: Quantity,
        most: Quantity,
    },
    Other,
}

impl<'a> Pending<'a> {
    pub fn new(
        cx: &Context,
        candidate: &Candidate<'a>,
        eligible: &'a Eligible,
        rejections: Rejections<'a>,
    ) -> Self {
        let (pod, is_daemon) = (candidate.pod, candidate.is_daemon());
        let is_by_pods = rejections.node_count() == eligible.nodes.len()
            && rejections.reasons().all(UnschedulableReason::is_other_pods);
        let obstacle = if eligible.nodes.is_empty() {
            Obstacle::NoNodeYet
        } else if is_by_pods && !is_daemon && !eligible.may_grow(cx) {
            Obstacle::OtherPods
        } else {
            // A copy of a node gets the same daemons.
            let is_known = !is_daemon && eligible.pools.iter().all(|fit| fit.is_copied());
            is_known.then(|| beside_daemons(cx, pod, eligible)).flatten().unwrap_or(Obstacle::Other)
        };
        Self { pod, eligible, rejections, obstacle }
    }

    pub fn rule(&self) -> &'static Rule {
        match self.obstacle {
            Obstacle::NoNodeYet => &NEW_NODE,
            Obstacle::OtherPods => &BY_PODS,
            Obstacle::Daemons { .. } => &BESIDE_DAEMONS,
            Obstacle::Other => &NOT_NOW,
        }
    }
}

fn beside_daemons<'a>(cx: &Context, pod: &'a PodInfo, eligible: &Eligible) -> Option<Obstacle<'a>> {
    let nodes = cx.cluster.nodes();
    pod.demand.iter().find_map(|(resource, wanted)| {
        let amount = |amounts: &Amounts| amounts.get(resource).unwrap_or(0);
        let size = |node| amount(nodes.allocatable(node));
        let left = |node| size(node) - amount(&nodes.usage(node).requested_by_daemons);
        let mut large_enough = eligible.nodes.iter().filter(|node| size(*node) >= wanted).map(left);
        let most = large_enough
            .try_fold(None, |most, left| (left < wanted).then_some(most.max(Some(left))))??;
        let [wanted, most] = [wanted, most.max(0)].map(|it| Amounts::to_quantity(resource, it));
        Some(Obstacle::Daemons { resource, wanted, most })
    })
}

impl Violation for Pending<'_> {
    fn path(&self) -> Path {
        match self.obstacle {
            Obstacle::Daemons { resource, .. } => {
                Path::of_largest(self.pod, Side::Requests, resource)
            }
            _ => Path::in_spec(self.pod, ""),
        }
    }

    fn reason(&self, cx: &Context) -> String {
        match self.obstacle {
            Obstacle::NoNodeYet => {
                let why =
                    funnel::describe(cx, self.pod, self.eligible).map(|why| format!(" ({why})"));
                format!("waits for a new node: no current one suits it{}.", why.unwrap_or_default())
            }
            Obstacle::Daemons { resource, wanted, most } => format!(
                "cannot be scheduled: it needs {resource}={wanted}, and DaemonSet pods leave at most {most} on any suitable node."
            ),
            _ => format!("cannot be scheduled yet: {}.", reasons::describe(&self.rejections)),
        }
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        match self.obstacle {
            _ if let Some(fixes) =
                reasons::cure_for_held_spread(cx, self.pod, &self.rejections) =>
            {
                fixes
            }
            Obstacle::OtherPods => {
                Fix::one("Wait for those pods to change, or relax the rule.", [])
            }
            Obstacle::Daemons { resource, wanted, most } => {
                let trimmed = edits::trim(self.pod, Side::Requests, resource, wanted - most);
                let trimmed =
                    trimmed.map(|edits| Fix::one(format!("Or ask for {resource}={most}."), edits));
                Fix::cluster_first("Add a larger node.", trimmed.unwrap_or_default())
            }
            _ => reasons::cures(&self.rejections, self.eligible),
        }
    }
}

/// The node that the pod names has no room for it.
pub struct OnOwnNode<'a> {
    pub candidate: &'a Candidate<'a>,
    pub node: &'a Text,
    pub scheduled: u64,
    pub reason: UnschedulableReason<'a>,
}

impl Violation for OnOwnNode<'_> {
    fn path(&self) -> Path {
        assigned_node::path(self.candidate)
    }

    fn reason(&self, _: &Context) -> String {
        let what = match self.scheduled {
            0 => "cannot run yet".into(),
            some => format!("only {some} of {} replicas can run yet", self.candidate.replicas()),
        };
        match self.reason {
            UnschedulableReason::HostPort(port) => {
                format!("{what}: node {} has hostPort {port} taken.", self.node)
            }
            _ => format!("{what}: node {} is full.", self.node),
        }
    }
}
