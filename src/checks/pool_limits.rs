//! Replicas that together ask for more than Karpenter's pools may have.
//!
//! This only warns: Karpenter checks its limits against totals that lag, so a burst can pass them.

use super::prelude::*;
use crate::model::label_keys::KARPENTER_POOL;
use crate::model::pool::NODES;

const ABOVE_LIMITS: Rule = Setting::Replicas
    .rule("above-pool-limits", "The replicas together pass the limits of every suitable NodePool");

pub struct PoolLimits;

impl Check for PoolLimits {
    const RULES: &[&Rule] = &[&ABOVE_LIMITS];
    const READS: Kinds = NODE_KINDS;

    fn run<'a>(scope: &'a Scope, subject: &'a Subject, found: &mut Findings<'a>) -> Budgeted<()> {
        let Some((candidate, update)) = subject.workload() else { return Ok(()) };
        let (cx, pod, wanted) = (scope.cx, candidate.pod, update.replicas());
        let is_judged = wanted > update.kept.placed().max(1) && !candidate.is_daemon();
        let Some(eligible) = candidate.route.eligible().filter(|_| is_judged) else {
            return Ok(());
        };
        let is_alone = || {
            pod.spec().host_ports().next().is_some()
                || terms::between_replicas(cx, pod).any(|term| term.topology_key == HOSTNAME)
        };
        let per_node = if !eligible.pools.is_empty() && is_alone() { 1 } else { u64::MAX };
        let shares = eligible.pools.iter().map(|fit| Share::of(fit.pool, &pod.demand, per_node));
        let Some(shares) = shares.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) else {
            return Ok(());
        };
        let mut room = shares.iter().fold(0, |sum, share| share.pods.saturating_add(sum));
        if room >= wanted {
            return Ok(());
        }
        // A pool's own nodes count towards its limit, unless it was lowered below them.
        cx.spend_on_sets((1 + shares.len()) * cx.cluster.nodes().sizes().len())?;
        let mut others = eligible.nodes.clone();
        for share in &shares {
            let own = matching::with_label(cx, KARPENTER_POOL, &share.pool.name) & &eligible.nodes;
            room = room.saturating_add(room_on(cx, pod, &own, per_node).saturating_sub(share.pods));
            others -= &own;
        }
        room = room.saturating_add(room_on(cx, pod, &others, per_node));
        if room < wanted {
            found.push(
                update.adjust(Finding::waits(&ABOVE_LIMITS, AboveLimits { update, shares, room })),
            );
        }
        Ok(())
    }
}

fn room_on(cx: &Context, pod: &PodInfo, nodes: &NodeSet, per_node: u64) -> u64 {
    cx.cluster.nodes().sizes().fold(0, |sum, (size, members)| {
        let each = pod.demand.copies(&size.healed, &Amounts::NONE).min(per_node);
        each.saturating_mul(members.count_in(nodes) as u64).saturating_add(sum)
    })
}

/// The limit of a pool that allows the fewest pods.
struct Share<'a> {
    pool: &'a Pool,
    resource: &'a str,
    pods: u64,
}

impl<'a> Share<'a> {
    /// `None` if the pool does not limit anything that the pod asks for.
    fn of(pool: &'a Pool, demand: &'a Amounts, per_node: u64) -> Option<Self> {
        let shares = demand.iter().filter_map(|(resource, each)| {
            let limit = Amounts::from_quantity(resource, pool.lasting_limit(resource)?);
            Some(Self { pool, resource, pods: (limit / each).unsigned_abs() })
        });
        let by_nodes = pool.limits.get(NODES).map(|nodes| {
            let each = per_node.min(pool.pods_per_node(demand));
            Self { pool, resource: NODES, pods: nodes.units().unsigned_abs().saturating_mul(each) }
        });
        shares.chain(by_nodes).min_by_key(|share| share.pods)
    }
}

struct AboveLimits<'a> {
    update: &'a Update<'a>,
    shares: Vec<Share<'a>>,
    room: u64,
}

impl Violation for AboveLimits<'_> {
    fn path(&self) -> Path {
        self.update.count_path()
    }

    fn reason(&self, _: &Context) -> String {
        let limits = self.shares.iter().map(|Share { pool, resource, .. }| {
            format!(
                "node pool {} is limited to {resource}={}",
                pool.name,
                pool.limits.amount(resource)
            )
        });
        format!(
            "at most {} of {} replicas can run: {}.",
            self.room,
            self.update.replicas(),
            Few::of(limits).joined_by(" and ")
        )
    }

    fn fixes(&self, _: &Context) -> Vec<Fix> {
        Fix::cluster_first("Raise the NodePool's limits.", self.update.or_fewer(self.room))
    }
}
