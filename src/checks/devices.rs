//! Device claims that keep their pod off every node, or that podfit cannot judge.
//!
//! Drivers publish their devices late, so none of this is a proof.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::not_judged::LEFT_ALONE;
use super::prelude::*;
use crate::kinds::resource_claim::ResourceClaim;
use crate::model::device_selector::SelectorError;
use crate::model::near_miss::closest;
use crate::schedule::filters::devices::claims::{
    self, Alternative, ClaimSource, DEVICE_KINDS, Unresolved, WantedClaim,
};
use crate::schedule::filters::devices::offer::{self, Offer};
use crate::schedule::filters::devices::{DeviceConflict, MAX_DEVICES_PER_CLAIM};

const MISSING: Rule = Setting::Placement.rule(
    "device-claim-missing",
    "A ResourceClaim, its template or its DeviceClass does not exist yet",
);
const FAILS: Rule = Setting::Placement.rule(
    "device-claim-fails",
    "The scheduler cannot allocate a claim, however many devices are free",
);
const NOT_MODELLED: Rule = Setting::Placement
    .rule("devices-not-judged", "A claim or its devices have a feature that podfit does not model");
const QUOTA: Rule =
    Setting::Quota.rule("device-quota", "A quota has no room for the claims that the pods need");

/// The devices of one driver with the same attributes are sampled, this many of them.
const MAX_ALIKE_DEVICES: usize = 64;

pub struct DeviceClaims;

impl Check for DeviceClaims {
    const RULES: &[&Rule] = &[&MISSING, &FAILS, &NOT_MODELLED, &QUOTA, &LEFT_ALONE];
    const READS: Kinds = DEVICE_KINDS;

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some(candidate @ Candidate { pod, .. }) = subject.candidate() else { return Ok(()) };
        let eligible = match &candidate.route {
            Route::Scheduled(eligible) if !eligible.is_empty() => Some(eligible),
            Route::Assigned(_) if !scope.is_running => None,
            _ => return Ok(()),
        };
        let claims = claims::of_pod(scope.cx, pod);
        if claims.as_ref().is_ok_and(Vec::is_empty) || !candidate.needs_a_node() {
            return Ok(());
        }
        let problem = match (&claims, eligible) {
            (Err(unresolved), _) => Some(Problem::Unresolved(*unresolved)),
            (Ok(claims), None) => unallocated(scope, claims).map(Problem::NotScheduled),
            (Ok(claims), Some(eligible)) => {
                let problem = scope.cx.forecasting(|| survey(scope.cx, claims, eligible));
                problem.unwrap_or(Some(Problem::NotModelled("so many devices")))
            }
        };
        found.extend(problem.map(|problem| problem.finding(candidate)));
        let refusal = claims.ok().and_then(|claims| beyond_quota(scope, candidate, &claims));
        found.extend(refusal.map(|charge| Problem::Quota(charge).finding(candidate)));
        Ok(())
    }
}

enum Problem<'a> {
    Unresolved(Unresolved<'a>),
    /// Only the scheduler allocates a claim, and the pod goes around it.
    NotScheduled(ClaimSource<'a>),
    NoSuchKey(ClaimSource<'a>, Offer<'a>, Text),
    /// A request for all devices, on a node whose pool is not complete.
    PoolUnusable(ClaimSource<'a>, Offer<'a>),
    NotModelled(&'static str),
    Quota(Charge),
}

impl<'a> Problem<'a> {
    fn finding(self, candidate: &'a Candidate) -> Finding<'a> {
        let (verdict, rule) = match self {
            Self::Unresolved(Unresolved::Unseen) => (Verdict::Unknown, &LEFT_ALONE),
            Self::NotModelled(_) => (Verdict::Unknown, &NOT_MODELLED),
            Self::Unresolved(_) => (Verdict::Waits, &MISSING),
            Self::Quota(_) => (Verdict::Waits, &QUOTA),
            _ => (Verdict::Waits, &FAILS),
        };
        // A release makes it a moment before its workload, and the watch may not have shown it.
        let confirms = match self {
            Self::Unresolved(Unresolved::Missing(kind, _)) => kind.into(),
            _ => Kinds::empty(),
        };
        let finding = Finding::new(verdict, rule, Unallocated(candidate.pod, self));
        match *rule == MISSING || *rule == FAILS {
            true => Finding { confirms, ..finding.about(SHORTFALL, candidate.replicas() as f64) },
            false => finding,
        }
    }
}

fn unallocated<'a>(scope: &Scope, claims: &[WantedClaim<'a>]) -> Option<ClaimSource<'a>> {
    claims.iter().map(|claim| claim.source).find(|source| match source {
        ClaimSource::Shared(name) => {
            let claim = scope.cx.cluster.get::<ResourceClaim>(&scope.namespace.name, name);
            claim.is_some_and(|claim| claim.allocation.is_none())
        }
        ClaimSource::Template(_) => true,
        ClaimSource::ExtendedResource(_) => false,
    })
}

/// One device on which a selector fails ends the scheduler's whole attempt, on every node.
fn survey<'a>(
    cx: &Context<'a>,
    claims: &[WantedClaim<'a>],
    eligible: &Eligible,
) -> Budgeted<Option<Problem<'a>>> {
    let requests = || {
        claims.iter().flat_map(|claim| claim.requests.iter().flatten().map(|it| (claim.source, it)))
    };
    if let Some(feature) = requests().find_map(|(_, it)| it.asked.unknown_feature()) {
        return Ok(Some(Problem::NotModelled(feature)));
    }
    // The scheduler of 1.34 takes what such an alternative matches to match the one before it too.
    let mut later =
        claims.iter().flat_map(|claim| &claim.requests).flat_map(|it| it.iter().skip(1));
    if later.any(|it| it.asked.wanted().is_none()) {
        return Ok(Some(Problem::NotModelled("allocationMode All in a later alternative")));
    }
    let mut seen = HashMap::<_, usize>::default();
    for node in cx.cluster.nodes().by_name().filter(|node| eligible.nodes.contains(*node)) {
        for offer @ Offer { slice, device, is_in_unusable_pool } in offer::on_node(cx, node)? {
            let is_plain = device.consumes_counters.is_empty() && !is_in_unusable_pool;
            let layout = (&slice.driver, device.attributes.len(), device.capacity.len(), is_plain);
            let alike = seen.entry(layout).or_default();
            *alike += 1;
            for (source, request) in requests().filter(|_| *alike <= MAX_ALIKE_DEVICES) {
                if let Some(problem) = problem_with(cx, source, request, offer)? {
                    return Ok(Some(problem));
                }
            }
        }
    }
    Ok(None)
}

fn problem_with<'a>(
    cx: &Context,
    source: ClaimSource<'a>,
    request: &Alternative,
    offer: Offer<'a>,
) -> Budgeted<Option<Problem<'a>>> {
    if offer.is_in_unusable_pool && request.asked.wanted().is_none() {
        return Ok(Some(Problem::PoolUnusable(source, offer)));
    }
    let unknown = offer.device.unknown_feature();
    Ok(match request.selects(cx, &offer)? {
        Ok(false) => None,
        Ok(true) => unknown.map(Problem::NotModelled),
        Err(SelectorError::NoSuchKey(key)) => Some(Problem::NoSuchKey(source, offer, key)),
        Err(SelectorError::Unsupported) => {
            Some(Problem::NotModelled(unknown.unwrap_or("one of its CEL expressions")))
        }
    })
}

/// A pod whose own claim is refused stays Pending. Each request counts with its costliest alternative.
fn beyond_quota(scope: &Scope, candidate: &Candidate, claims: &[WantedClaim]) -> Option<Charge> {
    let missing = match candidate.update {
        Some(update) if !scope.is_running => update.replicas().saturating_sub(update.own.placed()),
        _ => u64::from(!scope.is_running),
    };
    let own = claims.iter().filter(|it| matches!(it.source, ClaimSource::Template(_)));
    let counted = "count/resourceclaims.resource.k8s.io".to_owned();
    let mut each = BTreeMap::from([(counted, own.clone().count() as u64)]);
    for alternatives in own.flat_map(|claim| &claim.requests).filter(|_| !scope.quotas.is_empty()) {
        let mut most = BTreeMap::<&Text, u64>::new();
        for Alternative { class, asked, .. } in alternatives {
            let count = most.entry(&class.metadata.name).or_default();
            *count = asked.wanted().unwrap_or(MAX_DEVICES_PER_CLAIM).max(*count);
        }
        for (class, count) in most {
            let sum =
                each.entry(format!("{class}.deviceclass.resource.k8s.io/devices")).or_default();
            *sum = sum.saturating_add(count);
        }
    }
    let mut lines = scope.quotas.iter().flat_map(|quota| {
        quota.settled_limits().filter_map(|(resource, hard)| {
            let asked = Quantity::from_units(1).times(*each.get(&**resource)?).times(missing);
            Some(quota.charge(resource, asked, hard))
        })
    });
    lines.find(|line| line.asked.is_positive() && line.is_too_much())
}

fn claim_words(source: ClaimSource) -> String {
    match source {
        ClaimSource::Shared(name) => format!("ResourceClaim {name}"),
        ClaimSource::Template(name) => format!("ResourceClaimTemplate {name}"),
        ClaimSource::ExtendedResource(name) => format!("the request for {name}"),
    }
}

/// The subject of "rules out".
pub fn name(conflict: DeviceConflict) -> String {
    match conflict {
        DeviceConflict::Unresolved => "a missing claim or DeviceClass".into(),
        DeviceConflict::AllocatedElsewhere(claim) => {
            format!("the place of the devices that ResourceClaim {claim} has")
        }
        DeviceConflict::Lacking { claim, some_are_taken } => format!(
            "a lack of {} devices for {}",
            if some_are_taken { "free" } else { "matching" },
            claim.map_or_else(|| "its claims".into(), claim_words)
        ),
    }
}

pub fn cure(conflict: DeviceConflict) -> Option<&'static str> {
    Some(match conflict {
        DeviceConflict::Unresolved => return None,
        DeviceConflict::AllocatedElsewhere(_) => {
            "Make room where those devices are, or give each pod its own from a template."
        }
        DeviceConflict::Lacking { some_are_taken: true, .. } => {
            "Add a node with such devices, or end a pod that has some."
        }
        DeviceConflict::Lacking { .. } => {
            "Compare the request with what `kubectl get resourceslices -o yaml` shows, or add a node with such devices."
        }
    })
}

struct Unallocated<'a>(&'a PodInfo, Problem<'a>);

impl Violation for Unallocated<'_> {
    fn path(&self) -> Path {
        let entries = &self.0.spec().resource_claims;
        let (field, at) = match self.1 {
            Problem::Unresolved(Unresolved::Missing(Kind::ResourceClaim, name)) => {
                ("resourceClaimName", entries.iter().position(|it| it.resource_claim_name == *name))
            }
            Problem::Unresolved(Unresolved::Missing(Kind::ResourceClaimTemplate, name)) => (
                "resourceClaimTemplateName",
                entries.iter().position(|it| it.resource_claim_template_name == *name),
            ),
            _ => ("", None),
        };
        let all = Path::in_spec(self.0, "/resourceClaims");
        at.map_or_else(|| all.clone(), |at| all.join(at).join(field))
    }

    fn reason(&self, _: &Context) -> String {
        let why = match &self.1 {
            Problem::Unresolved(Unresolved::Unseen) => {
                return "its claims were not judged: podfit sees no devices of resource.k8s.io/v1."
                    .into();
            }
            Problem::NotModelled(feature) => {
                return format!("its devices were not checked: podfit does not model {feature}.");
            }
            Problem::Quota(charge @ Charge { quota, resource, asked, hard, .. }) => {
                return format!(
                    "waits for room in quota {quota}: its claims need {resource}={asked}, and {} of {hard} is left.",
                    charge.left()
                );
            }
            Problem::NotScheduled(source) => {
                return format!(
                    "cannot start: only the scheduler finds devices for {}, and the pod has a nodeName.",
                    claim_words(*source)
                );
            }
            Problem::Unresolved(Unresolved::Missing(kind, name)) => {
                format!("the {kind} {name} does not exist")
            }
            Problem::Unresolved(Unresolved::BeingDeleted(name)) => {
                format!("the ResourceClaim {name} is being deleted")
            }
            Problem::NoSuchKey(source, Offer { slice, device, .. }, key) => {
                return format!(
                    "may not be scheduled: a selector of {} reads {key}, which device {} of {} lacks, and the scheduler stops at such an error.",
                    claim_words(*source),
                    device.name,
                    slice.driver
                );
            }
            Problem::PoolUnusable(source, Offer { slice, .. }) => format!(
                "{} asks for all devices, and {} has not published all of its pool {}",
                claim_words(*source),
                slice.driver,
                slice.pool.name
            ),
        };
        format!("cannot be scheduled yet: {why}.")
    }

    fn fixes(&self, cx: &Context) -> Vec<Fix> {
        let cure = match &self.1 {
            &Problem::Unresolved(Unresolved::Missing(kind, name)) => {
                let Key { namespace, .. } = Key::new(kind, self.0.namespace(), "");
                let meant = closest(name, cx.cluster.names(kind, &namespace).take(256));
                let meant = meant.map(|meant| {
                    let edit = (kind != Kind::DeviceClass).then(|| self.path().set(meant));
                    Fix::one(format!("Or did you mean {meant}?"), edit)
                });
                return Fix::cluster_first("Create it.", meant.unwrap_or_default());
            }
            Problem::Unresolved(Unresolved::Unseen) | Problem::NotModelled(_) => return Vec::new(),
            Problem::Unresolved(_) => "Create it again once it is gone.".into(),
            Problem::NotScheduled(_) => {
                "Name the node in a nodeSelector on kubernetes.io/hostname instead.".into()
            }
            Problem::NoSuchKey(.., key) => {
                format!("Check the spelling of {key}, or test for it first with has().")
            }
            Problem::PoolUnusable(..) => "Check that the driver runs.".into(),
            Problem::Quota(charge) => {
                format!("{}.", super::quota_words::raise(std::slice::from_ref(charge)))
            }
        };
        Fix::one(cure, [])
    }
}
