//! How many copies of a pod can run together, computed without placing them.
//!
//! Each node gets a cap from its size, and each rule lowers the caps of nodes or of domains.
//! Anti-affinity allows one pod per domain. Spread allows `maxSkew` more than the emptiest domain
//! holds, and that domain can hold no more than its own cap.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::capacity::Capacity;
use super::room::{ENDLESS, Room};
use crate::cluster::{DomainId, NodeUsage};
use crate::schedule::domain_counts::DomainCounts;
use crate::schedule::filters::pod_affinity::AntiAffinity;
use crate::schedule::filters::spread::SpreadScope;
use crate::schedule::prelude::*;

/// All eligible nodes and pools are taken at their best, with only these pods on them.
#[derive(Clone, Copy)]
pub(super) struct Scenario<'a> {
    /// The pods that take room, and whose anti-affinity holds.
    pub occupants: &'a OwnPods,
    /// The pods that can lift a spread's emptiest domain. They include the occupants.
    pub helpers: ExistingPods<'a>,
    /// The workload's own pods, of which those without a node are no help.
    pub own: &'a OwnPods,
}

pub struct Bound<'a> {
    pub pods: u64,
    pub limit: Limit<'a>,
}

/// The last rule that lowered the bound.
#[derive(Clone)]
pub enum Limit<'a> {
    Size,
    HostPort,
    /// Between the pod and the occupants.
    AntiAffinity(&'a Text),
    OnePerDomain(&'a Text),
    Spread(&'a Spread, LowMinimum<'a>),
}

/// What keeps a spread's minimum down.
#[derive(Clone)]
pub enum LowMinimum<'a> {
    TooFewDomains(usize),
    Domain {
        value: Text,
        holds: u64,
    },
    /// Another spread, over domains with unequal numbers of nodes.
    Uneven(&'a Spread),
    /// A domain of `key` whose nodes have to share too few pods.
    Sparse {
        key: Text,
        value: Text,
    },
}

/// A spread constraint that counts the pod itself.
struct Spreading<'a> {
    scope: SpreadScope<'a>,
    helping: DomainCounts<'a>,
    hindering: DomainCounts<'a>,
    /// Others' matching pods that may land anywhere: they have no node yet, or only a forecast's.
    pending: u64,
}

struct Solver<'a, 's> {
    cx: &'a Context<'a>,
    capacity: Capacity<'s>,
    bound: Bound<'a>,
}

pub(super) fn of<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: &Eligible,
    Scenario { occupants, helpers, own }: Scenario,
) -> Budgeted<Bound<'a>> {
    let mut usage = HashMap::<NodeId, NodeUsage>::default();
    cx.spend(4 * occupants.placed() as usize)?;
    occupants.bound(cx).for_each(|pod| usage.entry(pod.node).or_default().update(&pod.shape, 1));
    let room = Room::at_best(cx, pod, &eligible.nodes, &usage)?;
    let capacity = Capacity::new(cx, room, &eligible.pools, &eligible.nodes);
    let mut solver =
        Solver { cx, bound: Bound { pods: capacity.total()?, limit: Limit::Size }, capacity };

    let ports = || pod.spec().host_ports();
    if ports().next().is_some() {
        cx.spend(usage.len() * ports().count())?;
        let taken = usage.iter().filter(|(_, used)| ports().any(|port| used.has_taken(port)));
        solver.capacity.room.limit(&taken.map(|(node, _)| *node).collect(), 0);
        solver.capacity.limit_each(cx.cluster.nodes().all(), 1);
        solver.note(Limit::HostPort)?;
    }
    for term in terms::between_replicas(cx, pod) {
        solver.allow_one_per_domain(&term.topology_key)?;
    }
    let only_occupants = ExistingPods::Only(occupants);
    if !occupants.is_empty() {
        for exclusion in AntiAffinity::new(cx, pod, only_occupants)?.exclusions {
            solver.close(exclusion.key, &exclusion.counts.occupied_nodes())?;
        }
    }

    let mut spreadings = Vec::new();
    for spread in pod.spec().hard_spreads() {
        let scope = SpreadScope::of(cx, pod, eligible, spread)?;
        if scope.counts_itself && !terms::varies_by_replica(&spread.label_selector) {
            spreadings.push(Spreading {
                helping: scope.counts(cx, helpers, &scope.counted_later)?,
                hindering: scope.counts(cx, only_occupants, &scope.counted)?,
                pending: scope.selected.pending_besides(cx, own)
                    + moved_by_chance(cx, pod, spread, own),
                scope,
            });
        }
    }
    solver.spread(&spreadings)?;
    Ok(solver.bound)
}

fn moved_by_chance(cx: &Context, pod: &PodInfo, spread: &Spread, own: &OwnPods) -> u64 {
    let owner = own.whole_groups(cx).next().map(|group| &group.shape.owner);
    let others = cx.cluster.moved_pods().filter(|it| owner != Some(&it.owner));
    others.filter(|it| terms::spreads_from(pod.namespace(), spread, it)).count() as u64
}

/// The nodes of the domains that hold any pod, by how many.
fn nodes_by_count(counts: &DomainCounts) -> BTreeMap<u64, NodeSet> {
    let mut nodes = BTreeMap::<u64, NodeSet>::new();
    for (domain, pods) in counts.iter() {
        counts.topology.members(domain).add_to(nodes.entry(pods).or_default());
    }
    nodes
}

impl<'a: 's, 's> Solver<'a, 's> {
    /// Takes stock after a rule, which becomes the reason if it has lowered the bound.
    fn note(&mut self, limit: Limit<'a>) -> Budgeted<()> {
        let pods = self.capacity.total()?;
        if pods < self.bound.pods {
            self.bound = Bound { pods, limit };
        }
        Ok(())
    }

    /// Nodes without the key stay unlimited.
    fn allow_one_per_domain(&mut self, key: &'a Text) -> Budgeted<()> {
        if self.capacity.is_per_node(key) {
            self.capacity.limit_each(&self.cx.cluster.nodes().with_key(key), 1);
        } else {
            let at = self.capacity.caps_for(key)?;
            let caps = &mut self.capacity.topologies[at];
            caps.unnamed_cap = 1;
            caps.domains.iter_mut().for_each(|domain| domain.cap = domain.cap.min(1));
        }
        self.note(Limit::OnePerDomain(key))
    }

    /// Closes the domains that `blocked` fills, also to the nodes that a pool would add there.
    fn close(&mut self, key: &'a Text, blocked: &NodeSet) -> Budgeted<()> {
        self.capacity.room.limit(blocked, 0);
        if !self.capacity.is_per_node(key) && self.capacity.new_nodes() > 0 {
            let at = self.capacity.caps_for(key)?;
            let caps = &mut self.capacity.topologies[at];
            for at in 0..caps.domains.len() {
                if caps.members(&caps.domains[at]).is_some_and(|m| m.overlaps(blocked)) {
                    caps.domains[at].cap = 0;
                }
            }
        }
        self.note(Limit::AntiAffinity(key))
    }

    fn spread(&mut self, all: &[Spreading<'a>]) -> Budgeted<()> {
        let (by_node, mut by_group): (Vec<_>, Vec<_>) =
            all.iter().partition(|s| self.capacity.is_per_node(&s.scope.spread.topology_key));
        by_group.sort_by_key(|spreading| spreading.helping.topology.domain_count());
        // One rule's caps lower what another's emptiest domain can hold, so go round again.
        for _ in 0..if all.len() > 1 { 3 } else { 1 } {
            let before = self.bound.pods;
            for spreading in &by_node {
                self.spread_over_nodes(spreading, &by_group)?;
            }
            for spreading in &by_group {
                self.spread_over_groups(spreading)?;
            }
            if self.bound.pods == before {
                break;
            }
        }
        Ok(())
    }

    fn spread_over_nodes(
        &mut self,
        hosts: &Spreading<'a>,
        zones: &[&Spreading<'a>],
    ) -> Budgeted<()> {
        let Spreading { scope, helping, hindering, pending } = hosts;
        let (spread, room) = (scope.spread, &self.capacity.room);
        let (mut helped, hindered) = (nodes_by_count(helping), nodes_by_count(hindering));
        self.cx.spend(2 * (helping.weight() + hindering.weight()))?;
        self.cx.spend_on_sets((1 + helped.len() + hindered.len()) * room.weight())?;
        helped.retain(|_, nodes| {
            *nodes &= &scope.counted;
            !nodes.is_empty()
        });
        let unhelped = helped.values().fold(scope.counted.clone(), |left, nodes| left - nodes);
        let present = helped.keys().next().copied().filter(|_| unhelped.is_empty()).unwrap_or(0);
        let reachable = helped.iter().chain([(&0, &unhelped)]);
        let emptiest = reachable
            .filter_map(|(count, nodes)| {
                room.fullest(nodes).map(|node| (count + room.least(nodes), node))
            })
            .min();

        let domains = scope.counted_later.len();
        let (mut minimum, mut cause) = (0, LowMinimum::TooFewDomains(domains));
        if domains as u64 + self.capacity.new_nodes() >= spread.domains_wanted() as u64 {
            minimum = emptiest.map_or(ENDLESS, |(holds, _)| holds + pending);
            if let Some((holds, node)) = emptiest {
                cause =
                    LowMinimum::Domain { value: self.cx.cluster.nodes().name(node).clone(), holds };
            }
        }
        for zones in zones {
            let most = self.host_minimum_under(hosts, zones)?.max(present);
            if most < minimum {
                (minimum, cause) = (most, LowMinimum::Uneven(zones.scope.spread));
            }
        }

        if let Some((most, sparse)) = self.host_minimum_when_apart(&unhelped, zones)?
            && (most + pending).max(present) < minimum
        {
            (minimum, cause) = ((most + pending).max(present), sparse);
        }

        let cap = minimum + spread.skew();
        self.capacity.limit_each(self.cx.cluster.nodes().all(), cap);
        hindered
            .iter()
            .for_each(|(count, nodes)| self.capacity.room.limit(nodes, cap.saturating_sub(*count)));
        self.note(Limit::Spread(spread, cause))
    }

    /// How high the emptiest of `hosts` can get when anti-affinity caps the domains that hold them.
    fn host_minimum_when_apart(
        &self,
        hosts: &NodeSet,
        zones: &[&Spreading<'a>],
    ) -> Budgeted<Option<(u64, LowMinimum<'a>)>> {
        let mut lowest: Option<(u64, LowMinimum)> = None;
        for caps in &self.capacity.topologies {
            self.cx.spend_on_sets(caps.domains.len())?;
            let is_spread = zones.iter().any(|z| z.scope.spread.topology_key == *caps.key);
            // Where a spread sets the caps they rise with its minimum, which
            // `host_minimum_under` follows.
            for domain in caps.domains.iter().filter(|d| !is_spread || d.cap <= 1) {
                let sharing = caps.members(domain).map_or(0, |m| m.count_in(hosts));
                if let Some(most) = domain.cap.checked_div(sharing as u64)
                    && lowest.as_ref().is_none_or(|(lowest, _)| most < *lowest)
                {
                    let (key, value) = (caps.key.clone(), domain.value.clone());
                    lowest = Some((most, LowMinimum::Sparse { key, value }));
                }
            }
        }
        Ok(lowest)
    }

    /// How high the emptiest host can get when zones, with unequal numbers of
    /// hosts, are spread too.
    ///
    /// With `m` pods on the emptiest host and skews `s` and `t`, the zone with the most hosts (`H`)
    /// holds at least `H·m`, and the one with the fewest (`h`) at most `h·(m + s)`. The two may
    /// differ by `t`, so `(H - h)·m ≤ h·s + t`.
    fn host_minimum_under(&self, hosts: &Spreading, zones: &Spreading) -> Budgeted<u64> {
        let topology = zones.helping.topology;
        self.cx.spend_on_sets(3 * topology.domain_count())?;
        let open = self.capacity.room.nodes();
        let counted =
            || topology.domains_in(&zones.scope.counted).map(|zone| topology.members(zone));
        let most =
            counted().map(|zone| zone.count_in(&hosts.scope.counted)).max().unwrap_or(0) as u64;
        let fewest = counted().map(|zone| zone.count_in(&open)).min().unwrap_or(0) as u64;
        let (s, t, gap) =
            (hosts.scope.spread.skew(), zones.scope.spread.skew(), most.saturating_sub(fewest));

        let is_alone = [hosts, zones]
            .iter()
            .all(|rule| rule.helping.iter().next().is_none() && rule.pending == 0);
        let is_bounded = is_alone && self.capacity.new_nodes() == 0;
        Ok((fewest * s + t).checked_div(gap).filter(|_| is_bounded).unwrap_or(ENDLESS))
    }

    fn spread_over_groups(&mut self, spreading: &Spreading<'a>) -> Budgeted<()> {
        let Spreading { scope, helping, hindering, pending } = spreading;
        let spread = scope.spread;
        let at = self.capacity.caps_for(&spread.topology_key)?;
        let caps = &self.capacity.topologies[at];
        let count =
            |counts: &DomainCounts, id: Option<DomainId>| id.map_or(0, |id| counts.in_domain(id));

        let (mut minimum, mut cause) = (ENDLESS, LowMinimum::TooFewDomains(0));
        match caps.count_with_pools(&scope.counted_later) {
            Some(domains) if domains < spread.domains_wanted() => {
                (minimum, cause) = (0, LowMinimum::TooFewDomains(domains))
            }
            _ => {
                for domain in &caps.domains {
                    if caps.members(domain).is_some_and(|members| members.overlaps(&scope.counted))
                    {
                        let holds =
                            count(helping, domain.id) + self.capacity.of_domain(caps, domain)?;
                        if holds + pending < minimum {
                            (minimum, cause) = (
                                holds + pending,
                                LowMinimum::Domain { value: domain.value.clone(), holds },
                            );
                        }
                    }
                }
            }
        }

        let (cap, caps) = (minimum + spread.skew(), &mut self.capacity.topologies[at]);
        caps.unnamed_cap = caps.unnamed_cap.min(cap);
        for domain in &mut caps.domains {
            domain.cap = domain.cap.min(cap.saturating_sub(count(hindering, domain.id)));
        }
        self.note(Limit::Spread(spread, cause))
    }
}
