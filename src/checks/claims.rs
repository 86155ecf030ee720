//! Claims that keep their pod off every node.

use std::collections::BTreeSet;

use super::prelude::*;
use super::volume_words as words;
use crate::model::near_miss;
use crate::schedule::filters::volumes::{
    self, CandidateVolumes, ClaimName, ClaimProblem, ClaimVolume, PodClaim, PodClaims,
};

const MISSING: Rule =
    Setting::Placement.rule("claim-missing", "The claim does not exist yet, or is being deleted");
const NO_CLASS: Rule = Setting::Placement.rule(
    "storage-class-missing",
    "The claim's StorageClass does not exist, or none is the default",
);
const UNBOUND: Rule =
    Setting::Placement.rule("claim-unbound", "The claim gets no volume, or has lost it");
pub const BLIND: Rule = Setting::Placement
    .rule("claim-binds-blindly", "The claim binds at once, perhaps where no node suits the pod");

pub const UNUSABLE: &[&Rule] = &[&MISSING, &NO_CLASS, &UNBOUND];

/// A later replica's claim is left to the forecast, which has fewer words for it.
const MAX_REPLICAS: usize = 1_000;

pub struct Claims;

impl Check for Claims {
    const RULES: &[&Rule] = &[&MISSING, &NO_CLASS, &UNBOUND, &BLIND];
    const READS: Kinds =
        enum_set!(Kind::PersistentVolumeClaim | Kind::PersistentVolume | Kind::StorageClass);

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Scope { cx, is_running, .. } = scope;
        let Some(candidate) = subject.candidate().filter(|it| it.needs_a_node()) else {
            return Ok(());
        };
        let is_starting = !is_running || candidate.pod.pod.status.phase == "Pending";
        match candidate.route {
            Route::Scheduled(_) => {}
            Route::Assigned(_) if is_starting => {}
            _ => return Ok(()),
        }
        let mut claims = PodClaims::of(cx, candidate.pod)?;
        for claim in &claims.all {
            found.extend(find(cx, candidate, claim)?);
        }
        let Some(update) =
            candidate.update.filter(|it| !it.new.spec.volume_claim_templates.is_empty())
        else {
            return Ok(());
        };
        // One replica speaks for each template, and for all whose claim will be made from it.
        let (mut reported, mut asked) = (BTreeSet::new(), BTreeSet::new());
        for ordinal in update.ordinals_to_create(cx, candidate.pod.namespace())?.take(MAX_REPLICAS)
        {
            claims.set_replica(update.new, ordinal)?;
            for (at, claim) in
                claims.all.iter().enumerate().filter(|(_, it)| it.name.is_of_replica())
            {
                if !reported.contains(&at)
                    && (claim.candidates().is_none() || asked.insert(at))
                    && let Some(finding) = find(cx, candidate, claim)?
                {
                    reported.insert(at);
                    found.push(finding);
                }
            }
        }
        Ok(())
    }
}

fn find<'a>(
    cx: &Context,
    candidate: &'a Candidate,
    &PodClaim { name, exists, ref volume, .. }: &PodClaim<'a>,
) -> Budgeted<Option<Finding<'a>>> {
    let unusable =
        |rule, problem| Finding::waits(rule, Unusable { candidate, name, exists, problem });
    // A release makes these a moment before its workload, and the watch may not have shown them.
    let is_applied = candidate.update.is_some();
    let confirming =
        |finding: Finding<'a>, kind| if is_applied { finding.confirming(kind) } else { finding };
    Ok(match (volume, &candidate.route) {
        (&ClaimVolume::None(problem), _) => Some(match problem {
            ClaimProblem::Missing => {
                confirming(unusable(&MISSING, problem), Kind::PersistentVolumeClaim)
            }
            ClaimProblem::BeingDeleted | ClaimProblem::NameTaken => unusable(&MISSING, problem),
            ClaimProblem::ClassMissing(_) | ClaimProblem::NoDefaultClass => {
                confirming(unusable(&NO_CLASS, problem), Kind::StorageClass)
            }
            ClaimProblem::VolumeMissing(_) => {
                confirming(unusable(&UNBOUND, problem), Kind::PersistentVolume)
            }
            _ => unusable(&UNBOUND, problem),
        }),
        (ClaimVolume::ToBind(candidates), Route::Assigned(_)) if !candidates.binds_at_once() => {
            Some(unusable(&UNBOUND, ClaimProblem::NotScheduled))
        }
        (ClaimVolume::ToBind(candidates), Route::Scheduled(eligible))
            if candidates.binds_at_once()
                && candidates.nodes.overlaps(&eligible.nodes)
                && !eligible.may_grow(cx) =>
        {
            out_of_reach(cx, candidates, eligible)?
                .map(|place| Finding::waits(&BLIND, Blind { candidate, name, place }))
        }
        _ => None,
    })
}

/// A place where the claim may get its volume, and where no node suits the pod.
fn out_of_reach(
    cx: &Context,
    candidates: &CandidateVolumes,
    eligible: &Eligible,
) -> Budgeted<Option<Requirement>> {
    for volume in candidates.smallest() {
        if !volumes::reach(cx, volume)?.overlaps(&eligible.nodes) {
            return Ok(volume
                .reach
                .iter()
                .flatten()
                .flat_map(|term| term.requirements())
                .next()
                .cloned());
        }
    }
    let terms = candidates
        .provisioner()
        .filter(|_| !candidates.has_volumes())
        .into_iter()
        .flat_map(|class| &class.allowed_topologies);
    for allowed in terms.flat_map(|term| &term.match_label_expressions) {
        for place in allowed.values.iter().map(|value| Requirement::equals(&allowed.key, value)) {
            // Provisioners keep to the places that have nodes.
            let nodes = matching::meeting(cx, &place)?;
            if !nodes.is_empty() && !nodes.overlaps(&eligible.nodes) {
                return Ok(Some(place));
            }
        }
    }
    Ok(None)
}

struct Unusable<'a> {
    candidate: &'a Candidate<'a>,
    name: ClaimName<'a>,
    exists: bool,
    problem: ClaimProblem<'a>,
}

impl Unusable<'_> {
    fn class_fixes(&self, cx: &Context, written: &str) -> Vec<Fix> {
        let classes = || cx.cluster.all::<StorageClass>("").map(|class| &class.metadata.name);
        // The class of a claim or of a StatefulSet's template cannot be edited once it is stored.
        let is_stored =
            self.name.is_of_replica() && self.candidate.update.is_some_and(|it| it.old.is_some());
        let (edit, anew) = match self.name {
            ClaimName::Named(_) => (None, " Make the claim anew with it."),
            _ if self.exists || is_stored => {
                (None, " Make the workload and its unbound claims anew with it.")
            }
            _ => (Some(self.path()), ""),
        };
        let set = |class: &Text| edit.clone().map(|path| path.set(class));
        if let Some(meant) = near_miss::closest(written, classes()) {
            return Fix::one(format!("Did you mean {meant}?{anew}"), set(meant));
        }
        let cure =
            if written.is_empty() { "Mark a StorageClass as the default" } else { "Create it" };
        match classes().collect::<Vec<_>>().as_slice() {
            [] if written.is_empty() => {
                Fix::one("Add a default StorageClass, or a PersistentVolume without a class.", [])
            }
            [] => Fix::one("Create it.", []),
            all => {
                let only = all.first().filter(|_| all.len() == 1 && written.is_empty());
                let names = Few::of(all).joined_by(" or ");
                Fix::one(
                    format!("{cure}, or set storageClassName to {names}."),
                    only.and_then(|class| set(class)),
                )
            }
        }
    }
}

impl Violation for Unusable<'_> {
    fn path(&self) -> Path {
        let path = words::path(self.candidate, self.name);
        match (self.problem, self.name) {
            (_, ClaimName::Named(_)) => path,
            (ClaimProblem::NoDefaultClass | ClaimProblem::ClassMissing(_), _) => {
                path.join("storageClassName")
            }
            _ => path,
        }
    }

    fn reason(&self, cx: &Context) -> String {
        let claim = words::claim(self.name);
        let why = match self.problem {
            ClaimProblem::Missing => return format!("waits for the missing {claim}."),
            ClaimProblem::BeingDeleted => "is being deleted".into(),
            ClaimProblem::Lost => "has lost its volume".into(),
            ClaimProblem::NameTaken => {
                "cannot be made, since a claim that is not the pod's has its name".into()
            }
            ClaimProblem::VolumeMissing(volume) => {
                format!("names the PersistentVolume {volume}, which does not exist")
            }
            ClaimProblem::VolumeTaken(volume) => {
                format!("names the PersistentVolume {volume}, which is not available")
            }
            ClaimProblem::VolumeUnfit(volume, field) => {
                format!("names the PersistentVolume {volume}, which does not meet its {field}")
            }
            ClaimProblem::NoDefaultClass => {
                "names no StorageClass, the cluster has no default one, and no free volume meets it"
                    .into()
            }
            ClaimProblem::ClassMissing(class) => {
                format!("names the StorageClass {class}, which does not exist")
            }
            ClaimProblem::NoFreeVolume(class, spec) => {
                let unmet: BTreeSet<_> = cx
                    .cluster
                    .volumes()
                    .free(class)
                    .filter_map(|(_, volume)| volume.unmet(spec))
                    .collect();
                let lack = match unmet.is_empty() {
                    true => "none is available".into(),
                    false => format!(
                        "those available do not meet its {}",
                        Few::of(unmet).joined_by(" or ")
                    ),
                };
                format!("needs a static PersistentVolume {}, and {lack}", words::of_class(class))
            }
            ClaimProblem::HasSelector(class) => format!(
                "has a selector that no free volume meets, and StorageClass {class} makes no volume for a claim with one"
            ),
            ClaimProblem::NotScheduled => {
                "is bound only for a pod that the scheduler places, and this one has a nodeName"
                    .into()
            }
            ClaimProblem::NotProvisioned(class) => format!(
                "is still unbound, and {} of StorageClass {} has made it no volume",
                class.provisioner, class.metadata.name
            ),
        };
        format!("cannot be scheduled yet: {claim} {why}.")
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        let cure = match self.problem {
            ClaimProblem::NoDefaultClass => return self.class_fixes(cx, ""),
            ClaimProblem::ClassMissing(class) => return self.class_fixes(cx, class),
            ClaimProblem::Missing | ClaimProblem::VolumeMissing(_) => "Create it.".into(),
            ClaimProblem::BeingDeleted if self.name.is_of_replica() => {
                "Its data goes with the last pod that uses it, so save that first.".into()
            }
            ClaimProblem::BeingDeleted => "Create it again once it is gone.".into(),
            ClaimProblem::Lost => "Restore its PersistentVolume.".into(),
            ClaimProblem::NameTaken => "Rename the volume.".into(),
            ClaimProblem::VolumeTaken(_) => {
                "If its data is this claim's, remove the volume's claimRef.".into()
            }
            ClaimProblem::VolumeUnfit(_, field) => {
                format!("Make the volume and the claim agree on {field}.")
            }
            ClaimProblem::NoFreeVolume(_, spec) => {
                format!("Add one of {} or more that meets the claim.", spec.size())
            }
            ClaimProblem::HasSelector(_)
                if !self.exists && self.candidate.update.is_none_or(|it| it.old.is_none()) =>
            {
                return Fix::one(
                    "Remove the selector.",
                    [Edit::Remove(self.path().join("selector"))],
                );
            }
            ClaimProblem::HasSelector(_) => {
                "Make the claim anew without it, or add a volume that it meets.".into()
            }
            ClaimProblem::NotScheduled => {
                "Name the node in a nodeSelector on kubernetes.io/hostname instead.".into()
            }
            ClaimProblem::NotProvisioned(_) => {
                "Check that the provisioner runs, and read the claim's events.".into()
            }
        };
        Fix::one(cure, [])
    }
}

struct Blind<'a> {
    candidate: &'a Candidate<'a>,
    name: ClaimName<'a>,
    place: Requirement,
}

impl Violation for Blind<'_> {
    fn path(&self) -> Path {
        words::path(self.candidate, self.name)
    }

    fn reason(&self, _: &Context) -> String {
        format!(
            "{} binds at once, and may get a volume on {}, where no node suits the pod.",
            words::claim(self.name),
            self.place
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::one("Use a StorageClass with volumeBindingMode: WaitForFirstConsumer.", [])
    }
}
