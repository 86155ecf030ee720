//! The search for devices that meet all of a pod's claims on one node.

use super::claims::{Alternative, WantedClaim};
use super::offer::Offer;
use crate::model::device::DeviceConstraint;
use crate::model::device_selector::SelectorError;
use crate::schedule::prelude::*;

pub const MAX_DEVICES_PER_CLAIM: u64 = 32;
/// The search takes stack for each device of the pod.
const MAX_DEVICES_PER_POD: usize = 256;
/// A search that has tried this many devices is taken to have failed.
const MAX_TRIES: usize = 20_000;

pub struct Allocator<'s, 'a> {
    cx: &'s Context<'a>,
    claims: &'s [&'s WantedClaim<'a>],
    offers: &'s [Offer<'a>],
    /// For each offer, whether another pod has it.
    taken: &'s [bool],
    picks: Vec<Pick<'s, 'a>>,
    tries: usize,
}

/// A device for one request. The numbers are places among the claims, its requests and the offers.
#[derive(Clone, Copy)]
pub struct Pick<'s, 'a> {
    pub claim: usize,
    request: usize,
    pub alternative: &'s Alternative<'a>,
    pub offer: usize,
}

impl<'s, 'a> Allocator<'s, 'a> {
    /// The first solution, as in the scheduler.
    pub fn run(
        cx: &'s Context<'a>,
        claims: &'s [&'s WantedClaim<'a>],
        offers: &'s [Offer<'a>],
        taken: &'s [bool],
    ) -> Budgeted<Option<Vec<Pick<'s, 'a>>>> {
        let mut this = Self { cx, claims, offers, taken, picks: Vec::new(), tries: 0 };
        Ok(this.meet_from(0, 0)?.then_some(this.picks))
    }

    /// Whether this request and all later ones can be met, beside the picks so far.
    fn meet_from(&mut self, claim: usize, request: usize) -> Budgeted<bool> {
        let claims = self.claims;
        let mut left = claims.iter().enumerate().skip(claim).filter_map(|(at, wanted)| {
            let request = if at == claim { request } else { 0 };
            Some((at, request, wanted.requests.get(request)?))
        });
        let Some((claim, request, alternatives)) = left.next() else { return Ok(true) };
        let in_claim = self.picks.iter().filter(|it| it.claim == claim).count() as u64;
        for alternative in alternatives {
            let (usable, count) = self.candidates(alternative)?;
            let pick = Pick { claim, request, alternative, offer: 0 };
            if (1..=MAX_DEVICES_PER_CLAIM - in_claim).contains(&count)
                && self.pick_among(pick, &usable, count as usize)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The offers that the request may have, and how many it needs.
    fn candidates(&self, alternative: &Alternative) -> Budgeted<(Vec<usize>, u64)> {
        let (asked, mut usable, mut matching) = (&alternative.asked, Vec::new(), 0);
        self.cx.spend(4 * self.offers.len())?;
        for (at, offer) in self.offers.iter().enumerate() {
            let is_free = (asked.admin_access || !self.taken[at]) && !offer.is_in_unusable_pool;
            if !is_free && asked.wanted().is_some() {
                continue;
            }
            // What podfit cannot evaluate is reported as such, and must not look like a lack too.
            if let Ok(true) | Err(SelectorError::Unsupported) =
                alternative.selects(self.cx, offer)?
            {
                matching += 1;
                if is_free && offer.is_tolerated_by(self.cx.cluster, &asked.tolerations) {
                    usable.push(at);
                }
            }
        }
        Ok((usable, asked.wanted().unwrap_or(matching)))
    }

    fn pick_among(&mut self, pick: Pick<'s, 'a>, usable: &[usize], count: usize) -> Budgeted<bool> {
        if count == 0 {
            return self.meet_from(pick.claim, pick.request + 1);
        }
        for first in 0..(usable.len() + 1).saturating_sub(count) {
            self.tries += 1;
            self.cx.spend(4 + self.picks.len())?;
            if self.tries > MAX_TRIES || self.picks.len() == MAX_DEVICES_PER_POD {
                break;
            }
            let pick = Pick { offer: usable[first], ..pick };
            if self.goes_with_the_others(pick) {
                self.picks.push(pick);
                if self.pick_among(pick, &usable[first + 1..], count - 1)? {
                    return Ok(true);
                }
                self.picks.pop();
            }
        }
        Ok(false)
    }

    fn goes_with_the_others(&self, new: Pick) -> bool {
        let has_it = |other: &Pick| {
            other.offer == new.offer
                && !self.offers[new.offer].device.allow_multiple_allocations
                && (!new.alternative.asked.admin_access || other.claim == new.claim)
        };
        !self.picks.iter().any(has_it)
            && self.claims[new.claim].constraints.iter().all(|it| self.keeps_to(it, new))
    }

    fn keeps_to(&self, constraint: &DeviceConstraint, new: Pick) -> bool {
        let applies = |pick: &Pick| {
            pick.claim == new.claim
                && constraint.applies_to(pick.alternative.request, &pick.alternative.asked.name)
        };
        let (name, must_match) = match &constraint.match_attribute {
            name if name.is_empty() => (&constraint.distinct_attribute, false),
            name => (name, true),
        };
        let value = |pick: &Pick| self.offers[pick.offer].attribute(name);
        let mut others = self.picks.iter().filter(|it| applies(it));
        !applies(&new)
            || (value(&new).is_some() && others.all(|it| (value(it) == value(&new)) == must_match))
    }
}
