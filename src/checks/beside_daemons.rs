//! A pod that fits a node only without that node's DaemonSet pods, which never leave.

use super::prelude::*;
use super::{edits, pending};
use crate::model::amounts::Amounts;
use crate::model::resources::Side;

const TOO_LARGE: Rule = Setting::Placement
    .rule("no-room-beside-daemons", "The pod fits a node only without that node's DaemonSet pods");

pub struct BesideDaemons;

impl Check for BesideDaemons {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&TOO_LARGE]
    }

    fn reads(&self) -> Kinds {
        Kind::Node | Kind::Pod
    }

    fn run<'a>(
        &self,
        Scope { cx, .. }: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let is_waiting = |finding: &Finding| *finding.violation.rule() == pending::NOT_NOW;
        let Some(candidate) =
            subject.candidate().filter(|it| !it.is_daemon() && found.iter().any(is_waiting))
        else {
            return Ok(());
        };
        let (pod, nodes) = (candidate.pod, cx.cluster.nodes());
        // A copy of a node gets the same daemons.
        let is_known = |it: &&Eligible| it.pools.iter().all(|fit| fit.is_copied());
        let Some(eligible) = candidate.route.eligible().filter(is_known) else {
            return Ok(());
        };
        cx.spend(eligible.nodes.len())?;
        for (resource, wanted) in pod.demand.iter() {
            let amount = |amounts: &Amounts| amounts.get(resource).unwrap_or(0);
            let large_enough =
                || eligible.nodes.iter().filter(|node| amount(nodes.allocatable(*node)) >= wanted);
            let left = |node| amount(nodes.allocatable(node)) - amount(nodes.used_by_daemons(node));
            if large_enough().all(|node| left(node) < wanted)
                && let Some(most) = large_enough().map(left).max()
            {
                let [wanted, most] =
                    [wanted, most.max(0)].map(|it| Amounts::to_quantity(resource, it));
                for finding in found.iter_mut().filter(|finding| is_waiting(finding)) {
                    finding.violation = Box::new(TooLarge { pod, resource, wanted, most });
                }
                break;
            }
        }
        Ok(())
    }
}

struct TooLarge<'a> {
    pod: &'a PodInfo,
    resource: &'a str,
    wanted: Quantity,
    most: Quantity,
}

impl Violation for TooLarge<'_> {
    fn rule(&self) -> &'static Rule {
        &TOO_LARGE
    }

    fn path(&self) -> Path {
        Path::of_largest(self.pod, Side::Requests, self.resource)
    }

    fn reason(&self, _: &Context) -> String {
        let Self { resource, wanted, most, .. } = self;
        format!(
            "cannot be scheduled: it needs {resource}={wanted}, and DaemonSet pods leave at most {most} on any suitable node."
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        let Self { pod, resource, wanted, most } = *self;
        let trimmed = edits::trim(pod, Side::Requests, resource, wanted - most);
        let trimmed =
            trimmed.map(|edits| Fix::one(format!("Or ask for {resource}={most}."), edits));
        Fix::cluster_first("Add a larger node.", trimmed.unwrap_or_default())
    }
}
