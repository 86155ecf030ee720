//! A pod that could run, but that the scheduler would not bind at this moment.

use super::no_node::funnel;
use super::prelude::*;
use super::volume_words;
use crate::cluster::NodeSet;
use crate::model::amounts::Amounts;
use crate::model::resources::PODS;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::today::{Obstacle, Obstacles, Today};
use crate::schedule::volumes::Supply;

pub const NEW_NODE: Rule =
    Setting::Placement.rule("waits-for-node", "Only a node that a pool can add suits the pod");
pub const NOT_NOW: Rule = Setting::Placement.rule(
    "not-schedulable-now",
    "Every suitable node is full, cordoned or otherwise closed for now",
);
pub const BY_PODS: Rule = Setting::BlockedByPods.rule(
    "blocked-by-pods",
    "Affinity or spread fails on every suitable node because of today's pods",
);

pub struct Pending;

impl Check for Pending {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&NEW_NODE, &NOT_NOW, &BY_PODS]
    }

    fn reads(&self) -> Kinds {
        NODE_KINDS | Kind::Pod | Kind::Namespace
    }

    fn run<'a>(
        &self,
        scope: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        // The replica check asks this of a workload.
        if let Some(candidate) = subject.candidate().filter(|candidate| candidate.update.is_none())
        {
            found.extend(find(scope.cx, candidate, Neighbours::ALL)?);
        }
        Ok(())
    }
}

pub fn find<'a>(
    cx: &'a Context,
    candidate: &'a Candidate,
    neighbours: Neighbours,
) -> Budgeted<Option<Finding<'a>>> {
    let (pod, Some(eligible)) = (candidate.pod, candidate.route.eligible()) else {
        return Ok(None);
    };
    if eligible.nodes.is_empty() {
        return Ok(Some(Finding::waits(Waiting { rule: &NEW_NODE, pod, eligible, today: None })));
    }
    let mut today = Today::of(cx, pod, eligible, neighbours)?;
    // The check on claims says what is wrong with one.
    let is_explained = today.volumes.claims.iter().any(|it| matches!(it.supply, Supply::None(_)));
    if is_explained || today.has_node(eligible) {
        return Ok(None);
    }
    let is_by_pods = !eligible.may_grow(cx)
        && !candidate.is_daemon()
        && today.keep_if_blocked_by_pods(&eligible.nodes);
    let rule = if is_by_pods { &BY_PODS } else { &NOT_NOW };
    Ok(Some(Finding::waits(Waiting { rule, pod, eligible, today: Some(today) }).on_known_nodes()))
}

struct Waiting<'a> {
    rule: &'static Rule,
    pod: &'a PodInfo,
    eligible: &'a Eligible<'a>,
    today: Option<Today<'a>>,
}

impl Violation for Waiting<'_> {
    fn rule(&self) -> &'static Rule {
        self.rule
    }

    fn path(&self) -> Path {
        Path::in_spec(self.pod, "")
    }

    fn reason(&self, cx: &Context) -> String {
        match &self.today {
            Some(today) => {
                format!("cannot be scheduled yet: {}.", describe(today, &self.eligible.nodes))
            }
            None => {
                let why =
                    funnel::describe(cx, self.pod, self.eligible).map(|why| format!(" ({why})"));
                format!("waits for a new node: no current one suits it{}.", why.unwrap_or_default())
            }
        }
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        if *self.rule == BY_PODS {
            Fix::one("Wait for those pods to change, or relax the rule.", [])
        } else if let Some(today) = self.today.as_ref().filter(|it| !it.volumes.is_empty()) {
            cures(&today.all_obstacles(&self.eligible.nodes), self.eligible)
        } else {
            pools(self.eligible)
        }
    }
}

/// `of 4 suitable nodes, a cordon rules out 1; a lack of pod slots rules out 3`
pub fn describe(today: &Today, nodes: &NodeSet) -> String {
    describe_obstacles(&today.all_obstacles(nodes), nodes)
}

pub fn describe_obstacles(obstacles: &Obstacles, nodes: &NodeSet) -> String {
    let steps = ruling_out(obstacles, nodes).into_iter();
    let steps: Vec<_> =
        steps.map(|(obstacle, count)| format!("{} rules out {count}", name(obstacle))).collect();
    format!("of {}, {}", counted(nodes.len(), "suitable node"), steps.join("; "))
}

/// The obstacles that remove any of the nodes that those before them leave, and how many.
fn ruling_out<'a>(obstacles: &Obstacles<'a>, nodes: &NodeSet) -> Vec<(Obstacle<'a>, usize)> {
    let mut left = nodes.clone();
    let steps = obstacles.iter().map(|(obstacle, clear)| {
        let before = left.len();
        left &= clear;
        (*obstacle, before - left.len())
    });
    steps.filter(|(_, count)| *count > 0).collect()
}

/// A volume that is in the way may be so on a pool's new node too.
pub fn cures(obstacles: &Obstacles, eligible: &Eligible) -> Vec<Fix> {
    let mut steps = ruling_out(obstacles, &eligible.nodes).into_iter().rev();
    let for_volume = steps.find_map(|step| match step {
        (Obstacle::Volume(hindrance), _) => volume_words::cure(hindrance),
        _ => None,
    });
    for_volume.map_or_else(|| pools(eligible), |cure| Fix::one(cure, []))
}

pub fn name(obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::Cordon => "a cordon".into(),
        Obstacle::Taint(taint) => format!("the passing taint {taint}"),
        Obstacle::Volume(hindrance) => volume_words::name(hindrance),
        Obstacle::Affinity => "podAffinity (no matching pod nearby)".into(),
        Obstacle::Repelled { key, by_own_rule: true } => format!("podAntiAffinity on {key}"),
        Obstacle::Repelled { key, .. } => format!("other pods' podAntiAffinity on {key}"),
        Obstacle::Skew(spread) => format!(
            "topologySpreadConstraints on {} (maxSkew {})",
            spread.topology_key,
            spread.skew()
        ),
        Obstacle::HostPort(ports) => {
            format!("the taken hostPort {}", Few::of(ports.numbers()).joined_by(" or "))
        }
        Obstacle::Full(PODS, _) => "a lack of pod slots".into(),
        Obstacle::Full(name, wanted) => {
            format!("a lack of free {name}={}", Amounts::to_quantity(name, wanted))
        }
    }
}

/// What the pools could do to help.
pub fn pools(eligible: &Eligible) -> Vec<Fix> {
    let pools = || eligible.pools.iter().map(|fit| fit.pool);
    let free = Few::of(pools().filter(|pool| pool.held_by.is_none()).map(|pool| &pool.name));
    match pools().find_map(|pool| Some((&pool.name, pool.held_by?))) {
        _ if !free.is_empty() => {
            Fix::one(format!("Node pool {} can add a node.", free.joined_by(" or ")), [])
        }
        Some((name, held_by)) => {
            Fix::one(format!("Node pool {name} could add a node, but {held_by}."), [])
        }
        None => Vec::new(),
    }
}
