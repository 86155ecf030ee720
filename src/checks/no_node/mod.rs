//! No node, and no node that can appear, suits the pod.

mod fix;
pub mod funnel;
mod nearest_pool;

use super::prelude::*;
use crate::schedule::growth;

const SELECTOR: Rule = Setting::Placement.rule("node-selector", "`nodeSelector` leaves no node");
const AFFINITY: Rule =
    Setting::Placement.rule("node-affinity", "Required node affinity leaves no node");
const TOPOLOGY_KEY: Rule = Setting::Placement
    .rule("topology-key", "No suitable node has a topology key that the pod needs");
const TERMS: Rule = Setting::Placement
    .rule("affinity-leaves-no-node", "No node is near by pod affinity and apart by anti-affinity");
pub const TAINT: Rule = Setting::Placement
    .rule("untolerated-taint", "Every suitable node has a taint that the pod does not tolerate");
const SIZE: Rule = Setting::Placement
    .rule("request-too-large", "A request is above every suitable node's allocatable");

pub struct NoNode;

impl Check for NoNode {
    const RULES: &[&Rule] = &[&SELECTOR, &AFFINITY, &TOPOLOGY_KEY, &TERMS, &TAINT, &SIZE];
    const READS: Kinds = NODE_KINDS;

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        if let Some(candidate @ Candidate { pod, route: Route::Scheduled(eligible), .. }) =
            subject.candidate()
            && eligible.is_empty()
            && let Some((last, ..)) = eligible.funnel(scope.cx).last()
        {
            let finding = candidate.unplaceable(rule(last), Unschedulable { pod, eligible, last });
            found.push(finding.on_known_nodes());
        }
        Ok(())
    }
}

fn rule(filter: Filter) -> &'static Rule {
    match filter {
        Filter::Label(..) => &SELECTOR,
        Filter::NodeAffinity(_) => &AFFINITY,
        Filter::TopologyKey(..) => &TOPOLOGY_KEY,
        Filter::ConflictingTerms(..) => &TERMS,
        Filter::Taints => &TAINT,
        Filter::Size(..) => &SIZE,
    }
}

struct Unschedulable<'a> {
    pod: &'a PodInfo,
    eligible: &'a Eligible<'a>,
    /// The filter that removes the last node.
    last: Filter<'a>,
}

impl Violation for Unschedulable<'_> {
    fn path(&self) -> Path {
        let in_spec = |pointer| Path::in_spec(self.pod, pointer);
        match self.last {
            Filter::Label(key, _) => in_spec("/nodeSelector").join(key),
            Filter::NodeAffinity(_) => in_spec(REQUIRED_NODES),
            Filter::TopologyKey(key, _) => {
                fix::rules_on(self.pod, key).pop().unwrap_or_default().join("topologyKey")
            }
            Filter::ConflictingTerms(..) => in_spec(REQUIRED_ANTI_AFFINITY),
            Filter::Taints => in_spec("/tolerations"),
            Filter::Size(resource, _) => Path::of_largest(self.pod, Side::Requests, resource),
        }
    }

    fn reason(&self, cx: &Context) -> String {
        let nodes = counted(cx.cluster.nodes().all().len(), "current node");
        let pools = match growth::pools(cx).count() {
            0 => String::new(),
            count => format!(" or {}", counted(count, "node pool")),
        };
        let why = funnel::describe(cx, self.pod, self.eligible).unwrap_or_default();
        let misfit = nearest_pool::nearest(cx, self.pod).unwrap_or_default();
        let misfit = misfit.map(|misfit| format!("; {}", misfit.why(cx))).unwrap_or_default();
        format!("can never be scheduled on the {nodes}{pools}: {why}{misfit}.")
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        // A pod that selects no current node has the pool in mind.
        if self.eligible.selected.is_empty()
            && let Ok(Some(misfit)) = nearest_pool::nearest(cx, self.pod)
            && let Some(fixes) = misfit.fix(cx, self.pod)
        {
            return fixes;
        }
        fix::find(cx, self.pod, self.eligible).unwrap_or_default()
    }
}
