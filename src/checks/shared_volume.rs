//! A volume that one node or one pod may have, wanted by a second. No filter sees a second node's
//! wish: the pod is bound, and then waits for the volume to be detached.

use super::forecast::{Forecaster, Warning};
use super::one_pod_claim;
use super::prelude::*;
use super::rollout::fix::recreate;
use super::volume_words as words;
use crate::cluster::GroupId;
use crate::kinds::csi_driver::CSIDriver;
use crate::model::volume::AccessModes;
use crate::schedule::filters::volumes::{ClaimName, ClaimVolume, PodClaim, PodClaims};

pub const ATTACH: Rule = Setting::Placement
    .rule("volume-for-one-node", "Pods on different nodes may want one ReadWriteOnce volume");
pub const ROLLOUT: Rule = Setting::Rollout.rule(
    "rollout-shares-volume",
    "A new pod needs a volume that the old pod keeps until the new one is ready",
);

pub struct SharedVolume;

impl Forecaster for SharedVolume {
    const RULES: &[&Rule] = &[&ATTACH, &ROLLOUT];
    const READS: Kinds = words::VOLUME_KINDS;

    fn forecast<'a>(scope: &'a Scope, subject: &'a Subject) -> Budgeted<Vec<Warning<'a>>> {
        let has_claims =
            |it: &&Candidate| it.pod.spec().claim_names().next().is_some() && it.needs_a_node();
        let Some(candidate) = subject.candidate().filter(has_claims) else { return Ok(Vec::new()) };
        let warning = |(name, clash)| {
            let shared = Shared { candidate, name, clash };
            match clash {
                Clash::OldPodsClaim { starts: false } => Warning::advice(&ROLLOUT, shared),
                Clash::OldPodsClaim { .. } | Clash::OldPodsNode => Warning::waits(&ROLLOUT, shared),
                _ => Warning::waits(&ATTACH, shared),
            }
        };
        Ok(find(scope.cx, candidate)?.map(warning).into_iter().collect())
    }
}

fn find<'a>(cx: &'a Context, candidate: &'a Candidate) -> Budgeted<Option<(ClaimName<'a>, Clash)>> {
    let &Candidate { pod, update, ref route, .. } = candidate;
    let outdated = update.map_or(OwnPods::NONE, |update| &update.outdated);
    let users = |name: ClaimName| -> (Vec<GroupId>, Vec<GroupId>) {
        let users =
            cx.cluster.pods().using_claim(pod.namespace(), &name.stored().unwrap_or_default());
        users.into_iter().partition(|user| outdated.get(*user).is_some())
    };
    let overlaps =
        update.and_then(Update::rolling_bounds).is_some_and(|it| it.unavailable < it.replicas);
    if let Some(name) = one_pod_claim::claim_of(cx, pod).map(ClaimName::Named).filter(|_| overlaps)
    {
        let starts = !users(name).0.is_empty();
        return Ok(route.eligible().map(|_| (name, Clash::OldPodsClaim { starts })));
    }
    for claim in PodClaims::of(cx, pod)?.all.iter().filter(|claim| is_for_one_node(cx, claim)) {
        let feasible = match route {
            Route::Scheduled(eligible) => {
                let absent = if overlaps { OwnPods::NONE } else { outdated };
                let (mut simulator, next) = candidate.next_pod(cx, eligible, absent)?;
                simulator.cycle(next)?.feasible_nodes()
            }
            Route::Assigned(name) if update.is_none() => {
                cx.cluster.nodes().find(name).into_iter().collect()
            }
            _ => break,
        };
        let (leaving, staying) = users(claim.name);
        let may_land_elsewhere = |users: &[GroupId]| {
            let hosts = hosts(cx, users);
            !hosts.is_empty() && !feasible.is_within(&hosts)
        };
        let clash = if may_land_elsewhere(&staying) {
            if route.eligible().is_some() { Clash::OtherPod } else { Clash::OtherNode }
        } else if hosts(cx, &staying).is_empty() && may_scatter(cx, candidate) && feasible.len() > 1
        {
            Clash::Replicas
        } else if overlaps && may_land_elsewhere(&leaving) {
            Clash::OldPodsNode
        } else {
            continue;
        };
        return Ok(Some((claim.name, clash)));
    }
    Ok(None)
}

/// The nodes on which `groups` have a pod that stays.
fn hosts(cx: &Context, groups: &[GroupId]) -> NodeSet {
    let placed = groups.iter().flat_map(|group| &cx.cluster.pods().group(*group).placed);
    placed.filter(|it| it.staying() > 0).map(|it| it.node).collect::<NodeSet>()
        & cx.cluster.nodes().all()
}

/// Many file servers call their volumes ReadWriteOnce and serve any node, so it takes a CSIDriver that attaches.
fn is_for_one_node(cx: &Context, claim: &PodClaim) -> bool {
    let modes =
        if let ClaimVolume::Bound(volume) = claim.volume { volume.modes } else { claim.modes };
    matches!(claim.name, ClaimName::Named(_))
        && modes == AccessModes::ONE_NODE
        && cx.cluster.get::<CSIDriver>("", claim.driver).is_some_and(CSIDriver::attaches)
}

/// Whether there are several pods, and no rule keeps them on one node.
fn may_scatter(cx: &Context, candidate: &Candidate) -> bool {
    let mut affinity = candidate.pod.spec().required_affinity().iter();
    (candidate.replicas() > 1 || candidate.is_daemon() && candidate.update.is_some())
        && !affinity.any(|term| {
            term.topology_key == HOSTNAME && terms::selects_itself(cx, candidate.pod, term)
        })
}

#[derive(Clone, Copy)]
enum Clash {
    OtherPod,
    OtherNode,
    Replicas,
    OldPodsNode,
    OldPodsClaim { starts: bool },
}

struct Shared<'a> {
    candidate: &'a Candidate<'a>,
    name: ClaimName<'a>,
    clash: Clash,
}

impl Violation for Shared<'_> {
    fn path(&self) -> Path {
        match self.clash {
            Clash::OldPodsClaim { .. } | Clash::OldPodsNode => Path::new("/spec/strategy"),
            _ => words::path(self.candidate, self.name),
        }
    }

    fn reason(&self, _: &Context) -> String {
        let claim = words::claim(self.name);
        match self.clash {
            Clash::OtherPod => format!(
                "may not start: {claim} is ReadWriteOnce and attached to another pod's node, and this pod can land elsewhere."
            ),
            Clash::OtherNode => format!(
                "may not start: {claim} is ReadWriteOnce, and a pod on another node uses it."
            ),
            Clash::Replicas => format!(
                "some pods may not start: {claim} is ReadWriteOnce, so it attaches to one node, and they can land on several."
            ),
            Clash::OldPodsNode => format!(
                "this rollout may hang: {claim} is ReadWriteOnce, and a new pod on another node cannot attach it while an old pod runs."
            ),
            Clash::OldPodsClaim { starts } => {
                let outcome = if starts { "this rollout would" } else { "the next rollout will" };
                format!(
                    "{outcome} hang: {claim} is ReadWriteOncePod, and the old pod keeps it until the new one is ready."
                )
            }
        }
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        match self.clash {
            Clash::OtherPod | Clash::OtherNode => Fix::one(
                format!(
                    "Add a required podAffinity to that pod on {HOSTNAME}, or use a ReadWriteMany volume."
                ),
                [],
            ),
            Clash::Replicas => Fix::one(words::NOT_SHARED, []),
            Clash::OldPodsNode | Clash::OldPodsClaim { .. } => {
                Fix::one("Use the Recreate strategy.", [recreate()])
            }
        }
    }
}
