//! How many copies of a pod can run together, computed without placing them.
//!
//! Each node gets a cap from its size, and each rule lowers the caps of nodes or of domains.
//! Anti-affinity allows one pod per domain. Spread allows `maxSkew` more than the emptiest domain
//! holds, and that domain can hold no more than its own cap.

use super::room::{ENDLESS, Room};
use super::supply::Supply;
use crate::cluster::{DomainId, NodeSet};
use crate::model::affinity::Spread;
use crate::model::selector::LabelSelector;
use crate::model::{Text, label_keys};
use crate::schedule::eligibility::Eligible;
use crate::schedule::neighbours::{Load, Neighbours};
use crate::schedule::spread::{Counts, SpreadCounts};
use crate::schedule::{Budgeted, Context, OwnPods, PodInfo, pod_affinity};

#[derive(Clone, Copy)]
pub struct Scenario<'a> {
    /// The pods that take room and repel.
    pub occupants: Neighbours<'a>,
    /// The pods that can lift a spread's emptiest domain. They include the occupants.
    pub helpers: Neighbours<'a>,
    /// The workload's own pods, of which those without a node are no help.
    pub own: &'a OwnPods,
    /// These nodes as they are, instead of all eligible nodes and pools at their best.
    pub today: Option<&'a NodeSet>,
    pub order: Order,
}

/// The order in which the scheduler picks nodes can decide how many pods it places.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// An upper bound. Only this can prove `never`.
    Luckiest,
    /// What any order should reach. An estimate, for warnings and fixes.
    Unluckiest,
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
    /// The occupants repel the pod, or it them.
    Repelled(&'a Text),
    OnePerDomain(&'a Text),
    Spread(&'a Spread, Holder<'a>),
}

/// What keeps a spread's minimum down.
#[derive(Clone)]
pub enum Holder<'a> {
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
    tally: SpreadCounts<'a>,
    helping: Counts,
    hindering: Counts,
    /// Others' matching pods that have no node yet, and may land anywhere.
    pending: u64,
}

struct Solver<'a, 's> {
    cx: &'a Context<'a>,
    scenario: Scenario<'s>,
    supply: Supply<'s>,
    bound: Bound<'a>,
}

/// Replicas differ in such labels, so a rule on one may not hold between them.
pub fn varies_by_replica(selector: &Option<LabelSelector>) -> bool {
    selector.as_ref().is_some_and(|s| label_keys::PER_POD.iter().any(|key| s.mentions(key)))
}

pub fn of<'a>(
    cx: &'a Context,
    pod: &'a PodInfo,
    eligible: &Eligible,
    scenario: Scenario,
) -> Budgeted<Bound<'a>> {
    let (nodes, spec) = (cx.cluster.nodes(), pod.spec());
    let load = Load::of(cx, pod, scenario.occupants)?;
    let is_self_repelling = |term: &&_| pod_affinity::selects_itself(cx, pod, term);
    let apart = spec
        .required_anti_affinity()
        .iter()
        .filter(is_self_repelling)
        .filter(|t| !varies_by_replica(&t.label_selector));
    let supply = match scenario.today {
        None => Supply::new(
            cx,
            Room::at_best(cx, pod, &eligible.nodes, &load)?,
            &eligible.pools,
            &eligible.nodes,
        ),
        Some(open) => {
            let is_alone =
                apart.clone().any(|term| open.is_within(&nodes.with_key(&term.topology_key)));
            Supply::new(
                cx,
                Room::today(cx, pod, open, &load, if is_alone { 1 } else { ENDLESS })?,
                &[],
                open,
            )
        }
    };
    let bound = Bound { pods: supply.total()?, limit: Limit::Size };
    let mut solver = Solver { cx, scenario, supply, bound };

    if spec.host_ports().next().is_some() {
        let open = solver.supply.room.nodes();
        cx.spend(open.len() * spec.host_ports().count())?;
        solver.supply.room.limit(&open.filtered(|node| !load.has_free_ports(node)), 0);
        solver.supply.limit_each(&open, 1);
        solver.note(Limit::HostPort)?;
    }
    for term in apart {
        solver.allow_one_per_domain(&term.topology_key)?;
    }
    for repulsion in pod_affinity::repulsions(cx, pod, scenario.occupants)? {
        solver.close(repulsion.key, &repulsion.blocked(cx))?;
    }

    let mut spreadings = Vec::new();
    for spread in spec.hard_spreads().filter(|spread| !varies_by_replica(&spread.label_selector)) {
        let mut tally = SpreadCounts::of(cx, pod, eligible, spread)?;
        if scenario.today.is_some() {
            tally.counted_later = tally.counted.clone();
        }
        if tally.counts_itself {
            let pending = tally.selected.pending_besides(cx, scenario.own);
            spreadings.push(Spreading {
                helping: tally.counts(cx, scenario.helpers, &tally.counted_later)?,
                hindering: tally.counts(cx, scenario.occupants, &tally.counted)?,
                pending: if scenario.order == Order::Luckiest { pending } else { 0 },
                tally,
            });
        } else if scenario.today.is_some() {
            solver
                .supply
                .room
                .limit(&(nodes.all().clone() - &tally.passing(cx, scenario.occupants)?), 0);
            solver.note(Limit::Repelled(&spread.topology_key))?;
        }
    }
    solver.spread(&spreadings)?;
    if scenario.order == Order::Unluckiest {
        solver.bound.pods = solver.bound.pods.min(solver.supply.sure_where_topologies_cross()?);
    }
    Ok(solver.bound)
}

impl<'a: 's, 's> Solver<'a, 's> {
    /// Takes stock after a rule, which becomes the reason if it has lowered the bound.
    fn note(&mut self, limit: Limit<'a>) -> Budgeted<()> {
        let pods = self.supply.total()?;
        if pods < self.bound.pods {
            self.bound = Bound { pods, limit };
        }
        Ok(())
    }

    /// Nodes without the key stay unlimited.
    fn allow_one_per_domain(&mut self, key: &'a Text) -> Budgeted<()> {
        if self.supply.is_per_node(key) {
            self.supply.limit_each(&self.cx.cluster.nodes().with_key(key), 1);
        } else {
            let at = self.supply.caps_for(key)?;
            let caps = &mut self.supply.topologies[at];
            caps.unnamed_cap = 1;
            caps.domains.iter_mut().for_each(|domain| domain.cap = domain.cap.min(1));
        }
        self.note(Limit::OnePerDomain(key))
    }

    /// Closes the domains that `blocked` fills, also to the nodes that a pool would add there.
    fn close(&mut self, key: &'a Text, blocked: &NodeSet) -> Budgeted<()> {
        self.supply.room.limit(blocked, 0);
        if !self.supply.is_per_node(key) && self.supply.new_nodes() > 0 {
            let at = self.supply.caps_for(key)?;
            let caps = &mut self.supply.topologies[at];
            for at in 0..caps.domains.len() {
                if caps.members(&caps.domains[at]).is_some_and(|m| m.overlaps(blocked)) {
                    caps.domains[at].cap = 0;
                }
            }
        }
        self.note(Limit::Repelled(key))
    }

    fn spread(&mut self, all: &[Spreading<'a>]) -> Budgeted<()> {
        let (by_node, mut by_group): (Vec<_>, Vec<_>) =
            all.iter().partition(|s| self.supply.is_per_node(&s.tally.spread.topology_key));
        by_group.sort_by_key(|spreading| spreading.tally.topology.domain_count());
        // One rule's caps lower what another's emptiest domain can hold, so go round again.
        for _ in 0..if all.len() > 1 { 3 } else { 1 } {
            let before = self.bound.pods;
            for spreading in &by_node {
                self.spread_over_nodes(spreading, &by_group)?;
            }
            for (rank, spreading) in by_group.iter().enumerate() {
                self.spread_over_groups(spreading, rank == 0)?;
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
        let Spreading { tally, helping, hindering, pending } = hosts;
        let (spread, room) = (tally.spread, &self.supply.room);
        let (mut helped, hindered) =
            (tally.nodes_by_count(helping), tally.nodes_by_count(hindering));
        self.cx.spend(2 * (helping.weight() + hindering.weight()))?;
        self.cx.spend_on_sets((1 + helped.len() + hindered.len()) * room.weight())?;
        helped.retain(|_, nodes| {
            *nodes &= &tally.counted;
            !nodes.is_empty()
        });
        let unhelped = helped.values().fold(tally.counted.clone(), |left, nodes| left - nodes);
        let present = helped.keys().next().copied().filter(|_| unhelped.is_empty()).unwrap_or(0);
        let reachable = helped.iter().chain([(&0, &unhelped)]);
        let emptiest = reachable
            .filter_map(|(count, nodes)| {
                room.fullest(nodes).map(|node| (count + room.least(nodes), node))
            })
            .min();

        let domains = tally.counted_later.len();
        let (mut minimum, mut holder) = (0, Holder::TooFewDomains(domains));
        if domains as u64 + self.supply.new_nodes() >= spread.domains_wanted() as u64 {
            minimum = emptiest.map_or(ENDLESS, |(holds, _)| holds + pending);
            if let Some((holds, node)) = emptiest {
                holder =
                    Holder::Domain { value: self.cx.cluster.nodes().name(node).clone(), holds };
            }
        }
        for zones in zones {
            let most = self.host_minimum_under(hosts, zones)?.max(present);
            if most < minimum {
                (minimum, holder) = (most, Holder::Uneven(zones.tally.spread));
            }
        }

        let sharing = match self.scenario.order {
            Order::Luckiest => &unhelped,
            Order::Unluckiest => &tally.counted,
        };
        if let Some((most, sparse)) = self.host_minimum_when_apart(sharing, zones)?
            && (most + pending).max(present) < minimum
        {
            (minimum, holder) = ((most + pending).max(present), sparse);
        }

        let cap = minimum + spread.skew();
        self.supply.limit_each(self.cx.cluster.nodes().all(), cap);
        hindered
            .iter()
            .for_each(|(count, nodes)| self.supply.room.limit(nodes, cap.saturating_sub(*count)));
        self.note(Limit::Spread(spread, holder))
    }

    /// How high the emptiest of `hosts` can get when anti-affinity caps the domains that hold them.
    fn host_minimum_when_apart(
        &self,
        hosts: &NodeSet,
        zones: &[&Spreading<'a>],
    ) -> Budgeted<Option<(u64, Holder<'a>)>> {
        let mut lowest: Option<(u64, Holder)> = None;
        for caps in &self.supply.topologies {
            self.cx.spend_on_sets(caps.domains.len())?;
            let is_spread = zones.iter().any(|z| z.tally.spread.topology_key == *caps.key);
            // Where a spread sets the caps they rise with its minimum, which
            // `host_minimum_under` follows.
            for domain in caps.domains.iter().filter(|d| !is_spread || d.cap <= 1) {
                let sharing = caps.members(domain).map_or(0, |m| m.count_in(hosts));
                if let Some(most) = domain.cap.checked_div(sharing as u64)
                    && lowest.as_ref().is_none_or(|(lowest, _)| most < *lowest)
                {
                    let (key, value) = (caps.key.clone(), domain.value.clone());
                    lowest = Some((most, Holder::Sparse { key, value }));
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
    /// differ by `t`, so `(H - h)·m ≤ h·s + t`. The scheduler can get stuck sooner: as soon as the
    /// emptiest host can lie in a zone that is `t` ahead, which is when `(H - h)·(m + s) ≥ s + t`.
    fn host_minimum_under(&self, hosts: &Spreading, zones: &Spreading) -> Budgeted<u64> {
        let topology = zones.tally.topology;
        self.cx.spend_on_sets(3 * topology.domain_count())?;
        let open = self.supply.room.nodes();
        let counted =
            || topology.domains_in(&zones.tally.counted).map(|zone| topology.members(zone));
        let most =
            counted().map(|zone| zone.count_in(&hosts.tally.counted)).max().unwrap_or(0) as u64;
        let fewest = counted().map(|zone| zone.count_in(&open)).min().unwrap_or(0) as u64;
        let (s, t, gap) =
            (hosts.tally.spread.skew(), zones.tally.spread.skew(), most.saturating_sub(fewest));

        let is_alone = [hosts, zones]
            .iter()
            .all(|rule| rule.helping.iter().next().is_none() && rule.pending == 0);
        Ok(match self.scenario.order {
            _ if self.supply.new_nodes() > 0 => ENDLESS,
            Order::Luckiest if is_alone => (fewest * s + t).checked_div(gap).unwrap_or(ENDLESS),
            Order::Luckiest => ENDLESS,
            Order::Unluckiest if counted().count() < zones.tally.spread.domains_wanted() => 0,
            Order::Unluckiest => {
                let until_stuck =
                    if gap == 0 { ENDLESS } else { (s + t).div_ceil(gap).saturating_sub(s) };
                until_stuck
                    .min((self.supply.room.least(&hosts.tally.counted) + 1).saturating_sub(s))
            }
        })
    }

    /// Only the coarsest of several such spreads is sure to level out, whatever the order.
    fn spread_over_groups(&mut self, spreading: &Spreading<'a>, is_coarsest: bool) -> Budgeted<()> {
        let Spreading { tally, helping, hindering, pending } = spreading;
        let spread = tally.spread;
        let at = self.supply.caps_for(&spread.topology_key)?;
        let caps = &self.supply.topologies[at];
        let count = |counts: &Counts, id: Option<DomainId>| id.map_or(0, |id| counts.of(id));
        let may_level = is_coarsest || self.scenario.order == Order::Luckiest;

        let (mut minimum, mut holder) = (ENDLESS, Holder::TooFewDomains(0));
        match caps.count_with_pools(&tally.counted_later) {
            Some(domains) if domains < spread.domains_wanted() => {
                (minimum, holder) = (0, Holder::TooFewDomains(domains))
            }
            _ => {
                for domain in &caps.domains {
                    if caps.members(domain).is_some_and(|members| members.overlaps(&tally.counted))
                    {
                        let room = if may_level { self.supply.capacity(caps, domain)? } else { 0 };
                        let holds = count(helping, domain.id) + room;
                        if holds + pending < minimum {
                            (minimum, holder) = (
                                holds + pending,
                                Holder::Domain { value: domain.value.clone(), holds },
                            );
                        }
                    }
                }
            }
        }

        let (cap, caps) = (minimum + spread.skew(), &mut self.supply.topologies[at]);
        caps.unnamed_cap = caps.unnamed_cap.min(cap);
        for domain in &mut caps.domains {
            domain.cap = domain.cap.min(cap.saturating_sub(count(hindering, domain.id)));
        }
        self.note(Limit::Spread(spread, holder))
    }
}
