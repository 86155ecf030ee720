//! What a pod asks of devices: its claims, and the extended resources that a DeviceClass supplies.

use std::borrow::Cow;
use std::cell::RefCell;

use foldhash::HashMap;

use super::offer::Offer;
use crate::cluster::Cluster;
use crate::kinds::device_class::DeviceClass;
use crate::kinds::resource_claim::ResourceClaim;
use crate::kinds::resource_claim_template::ResourceClaimTemplate;
use crate::model::device::{Device, DeviceClaim, DeviceConstraint, ExactRequest, PodResourceClaim};
use crate::model::device_selector::SelectorError;
use crate::schedule::prelude::*;

/// The kinds that say which devices there are, and which are taken.
pub const DEVICE_KINDS: Kinds = enumset::enum_set!(
    Kind::DeviceClass
        | Kind::ResourceSlice
        | Kind::ResourceClaim
        | Kind::ResourceClaimTemplate
        | Kind::DeviceTaintRule
);

pub struct WantedClaim<'a> {
    pub source: ClaimSource<'a>,
    /// Each request has its alternatives, in the order in which they are tried.
    pub requests: Vec<Vec<Alternative<'a>>>,
    pub constraints: &'a [DeviceConstraint],
}

#[derive(Clone, Copy, PartialEq)]
pub enum ClaimSource<'a> {
    /// Every pod that names it gets the same devices.
    Shared(&'a Text),
    Template(&'a Text),
    /// It stands in for this resource on the nodes that have none.
    ExtendedResource(&'a str),
}

pub struct Alternative<'a> {
    pub request: &'a str,
    pub asked: Cow<'a, ExactRequest>,
    pub class: &'a DeviceClass,
    evaluated: RefCell<HashMap<*const Device, Result<bool, SelectorError>>>,
}

/// Why a pod's claims cannot be resolved.
#[derive(Clone, Copy, PartialEq)]
pub enum Unresolved<'a> {
    Missing(Kind, &'a Text),
    BeingDeleted(&'a Text),
    /// The cluster does not serve these kinds, or they were not listed.
    Unseen,
}

pub fn of_pod<'a>(
    cx: &Context<'a>,
    pod: &'a PodInfo,
) -> Result<Vec<WantedClaim<'a>>, Unresolved<'a>> {
    let (cluster, entries) = (cx.cluster, &pod.spec().resource_claims);
    if entries.is_empty() && !pod.demand.has_uncommon() {
        return Ok(Vec::new());
    }
    let needed = DEVICE_KINDS - Kind::DeviceTaintRule;
    if !(cluster.unlisted() & needed).is_empty()
        || (needed - Kind::DeviceClass).iter().all(|kind| cluster.count(kind) == 0)
    {
        return if entries.is_empty() { Ok(Vec::new()) } else { Err(Unresolved::Unseen) };
    }
    let mut claims: Vec<WantedClaim> = Vec::new();
    for entry in entries {
        let (source, wants) = resolve(cluster, pod.namespace(), entry)?;
        if !matches!(source, ClaimSource::Shared(_)) || claims.iter().all(|it| it.source != source)
        {
            claims.push(WantedClaim::of(cluster, source, wants)?);
        }
    }
    for (resource, count) in pod.demand.iter() {
        let Some(class) = cluster.device_class_for(resource) else { continue };
        let asked = Cow::Owned(ExactRequest { count: count.unsigned_abs(), ..Default::default() });
        let only = Alternative { request: resource, asked, class, evaluated: RefCell::default() };
        let source = ClaimSource::ExtendedResource(resource);
        claims.push(WantedClaim { source, requests: vec![vec![only]], constraints: &[] });
    }
    Ok(claims)
}

fn resolve<'a>(
    cluster: &'a Cluster,
    namespace: &str,
    entry: &'a PodResourceClaim,
) -> Result<(ClaimSource<'a>, &'a DeviceClaim), Unresolved<'a>> {
    let (name, template) = (&entry.resource_claim_name, &entry.resource_claim_template_name);
    if name.is_empty() {
        let found = cluster.get::<ResourceClaimTemplate>(namespace, template);
        let found = found.ok_or(Unresolved::Missing(Kind::ResourceClaimTemplate, template))?;
        return Ok((ClaimSource::Template(template), &found.spec.spec.devices));
    }
    match cluster.get::<ResourceClaim>(namespace, name) {
        None => Err(Unresolved::Missing(Kind::ResourceClaim, name)),
        Some(claim) if claim.is_being_deleted => Err(Unresolved::BeingDeleted(name)),
        Some(claim) => Ok((ClaimSource::Shared(name), &claim.wants)),
    }
}

impl<'a> WantedClaim<'a> {
    /// A missing class blocks the pod even in an alternative that would not be needed.
    fn of(
        cluster: &'a Cluster,
        source: ClaimSource<'a>,
        wants: &'a DeviceClaim,
    ) -> Result<Self, Unresolved<'a>> {
        let mut requests = Vec::new();
        for request in &wants.requests {
            let alternatives = request.alternatives().map(|asked| {
                let name = &asked.device_class_name;
                let class = cluster.get::<DeviceClass>("", name);
                Ok(Alternative {
                    request: &request.name,
                    asked: Cow::Borrowed(asked),
                    class: class.ok_or(Unresolved::Missing(Kind::DeviceClass, name))?,
                    evaluated: RefCell::default(),
                })
            });
            requests.push(alternatives.collect::<Result<_, _>>()?);
        }
        Ok(Self { source, requests, constraints: &wants.constraints })
    }
}

impl Alternative<'_> {
    /// Whether the device passes the class's selectors, and then the request's.
    pub fn selects(&self, cx: &Context, offer: &Offer) -> Budgeted<Result<bool, SelectorError>> {
        let key = std::ptr::from_ref(offer.device);
        if let Some(known) = self.evaluated.borrow().get(&key) {
            return Ok(known.clone());
        }
        let mut answer = Ok(true);
        for selector in self.class.spec.selectors.iter().chain(&self.asked.selectors) {
            if answer == Ok(true) {
                cx.spend(selector.weight(offer.device))?;
                answer = selector.matches(&offer.slice.driver, offer.device);
            }
        }
        self.evaluated.borrow_mut().insert(key, answer.clone());
        Ok(answer)
    }
}
