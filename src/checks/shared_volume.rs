//! A volume that one node or one pod may have, wanted by a second. No filter sees a second node's
//! wish: the pod is bound, and then waits for the volume to be detached.

use super::one_by_one;
use super::one_pod_claim::{self, recreate};
use super::prelude::*;
use super::volume_words as words;
use crate::cluster::{GroupId, NodeSet};
use crate::kinds::csi_driver::CSIDriver;
use crate::model::label_keys::HOSTNAME;
use crate::model::volume::AccessModes;
use crate::schedule::neighbours::Neighbours;
use crate::schedule::pod_affinity;
use crate::schedule::today::Today;
use crate::schedule::volumes::{ClaimName, PodClaim, PodVolumes, Supply};

const ATTACH: Rule = Setting::Placement
    .rule("volume-for-one-node", "Pods on different nodes may want one ReadWriteOnce volume");
const ROLLOUT: Rule = Setting::Rollout.rule(
    "rollout-shares-volume",
    "A new pod needs a volume that the old pod keeps until the new one is ready",
);

pub struct SharedVolume;

impl Check for SharedVolume {
    fn rules(&self) -> &'static [&'static Rule] {
        &[&ATTACH, &ROLLOUT]
    }

    fn reads(&self) -> Kinds {
        words::VOLUME_KINDS - Kind::CSINode
    }

    fn run<'a>(
        &self,
        Scope { cx, .. }: &'a Scope,
        subject: &'a Subject,
        found: &mut Findings<'a>,
    ) -> Budgeted<()> {
        let Some(candidate) = subject
            .candidate()
            .filter(|it| it.needs_a_node() && it.pod.spec().claim_names().next().is_some())
        else {
            return Ok(());
        };
        let Some(eligible) = candidate.route.eligible() else {
            found.extend(attached_elsewhere(cx, candidate)?.map(Finding::waits));
            return Ok(());
        };
        if found.iter().any(|it| *it.violation.rule() == one_by_one::START) {
            return Ok(());
        }
        let is_known = found.iter().any(|it| it.setting() == Setting::Rollout || it.is_never());
        let update = candidate.update;
        let overlaps = !is_known
            && update
                .and_then(Update::rolling_bounds)
                .is_some_and(|it| it.unavailable < it.replicas);
        let mut push = |verdict, name, clash| {
            found.push(Finding::new(verdict, Shared { candidate, name, clash }))
        };

        let volumes = PodVolumes::of(cx, candidate.pod)?;
        if let Some(name) = one_pod_claim::claim_of(cx, candidate.pod).filter(|_| overlaps) {
            let mut users =
                cx.cluster.pods().using_claim(candidate.pod.namespace(), name).into_iter();
            let starts = users.any(|user| update.is_some_and(|it| is_leaving(it, user)));
            push(
                if starts { Verdict::Waits } else { Verdict::Fits },
                ClaimName::Named(name),
                Clash::OldPodsClaim { starts },
            );
            return Ok(());
        }
        for claim in volumes.claims.iter().filter(|claim| is_for_one_node(cx, claim)) {
            let (leaving, staying): (Vec<_>, Vec<_>) = volumes
                .users(claim)
                .into_iter()
                .partition(|user| update.is_some_and(|it| is_leaving(it, *user)));
            let leaving_pods = update.map(Update::leaving).unwrap_or_default();
            let [leaving, staying] = [leaving, staying].map(|users| hosts(cx, &users));
            let today = Today::with_volumes(
                cx,
                candidate.pod,
                volumes.clone(),
                eligible,
                if overlaps { Neighbours::ALL } else { Neighbours::AllBut(&leaving_pods) },
            )?;
            let may_leave = |hosts: &NodeSet| {
                !hosts.is_empty()
                    && today.feasible_nodes(eligible).any(|node| !hosts.contains(node))
            };
            let clash = if may_leave(&staying) {
                Clash::OtherPod
            } else if staying.is_empty()
                && may_scatter(cx, candidate)
                && today.feasible_nodes(eligible).nth(1).is_some()
            {
                Clash::Replicas
            } else if overlaps && may_leave(&leaving) {
                Clash::OldPodsNode
            } else {
                continue;
            };
            push(Verdict::Waits, claim.name, clash);
            break;
        }
        Ok(())
    }
}

/// For a pod that has its node, as one does that is stuck on the volume.
fn attached_elsewhere<'a>(
    cx: &'a Context,
    candidate: &'a Candidate,
) -> Budgeted<Option<Shared<'a>>> {
    let (Route::Assigned(name), None) = (&candidate.route, candidate.update) else {
        return Ok(None);
    };
    let Some(node) = cx.cluster.nodes().find(name) else { return Ok(None) };
    let volumes = PodVolumes::of(cx, candidate.pod)?;
    let claim = volumes.claims.iter().filter(|claim| is_for_one_node(cx, claim)).find(|claim| {
        let hosts = hosts(cx, &volumes.users(claim));
        !hosts.is_empty() && !hosts.contains(node)
    });
    Ok(claim.map(|claim| Shared { candidate, name: claim.name, clash: Clash::OtherNode }))
}

fn is_leaving(update: &Update, group: GroupId) -> bool {
    update.own.get(group).is_some() && update.kept.get(group).is_none()
}

/// The nodes on which `groups` have a pod that stays.
fn hosts(cx: &Context, groups: &[GroupId]) -> NodeSet {
    let placed = groups.iter().flat_map(|group| &cx.cluster.pods().group(*group).placed);
    placed.filter(|it| it.staying() > 0).map(|it| it.node).collect::<NodeSet>()
        & cx.cluster.nodes().all()
}

/// Many file servers call their volumes ReadWriteOnce and serve any node, so it takes a CSIDriver that attaches.
fn is_for_one_node(cx: &Context, claim: &PodClaim) -> bool {
    let modes = if let Supply::Volume(volume) = claim.supply { volume.modes } else { claim.modes };
    matches!(claim.name, ClaimName::Named(_))
        && modes == AccessModes::ONE_NODE
        && cx.cluster.get::<CSIDriver>("", claim.driver) == Some(&true)
}

/// Whether there are several pods, and no rule keeps them on one node.
fn may_scatter(cx: &Context, candidate: &Candidate) -> bool {
    let mut affinity = candidate.pod.spec().required_affinity().iter();
    (candidate.replicas() > 1 || candidate.is_daemon() && candidate.update.is_some())
        && !affinity.any(|term| {
            term.topology_key == HOSTNAME && pod_affinity::selects_itself(cx, candidate.pod, term)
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
    fn rule(&self) -> &'static Rule {
        if matches!(self.clash, Clash::OtherPod | Clash::OtherNode | Clash::Replicas) {
            &ATTACH
        } else {
            &ROLLOUT
        }
    }

    fn path(&self) -> Path {
        if *self.rule() == ROLLOUT {
            Path::new("/spec/strategy")
        } else {
            words::path(self.candidate, self.name)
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
