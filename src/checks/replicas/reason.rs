//! Words for a replica bound.

use crate::checks::hints;
use crate::checks::prelude::*;
use crate::model::label_keys::domain_noun;
use crate::schedule::proof::{Bound, Limit, LowMinimum};

pub fn why(cx: &Context, pod: &PodInfo, eligible: &Eligible, bound: &Bound) -> String {
    let pods = bound.pods;
    let nodes = match (eligible.nodes.len(), eligible.pools.len()) {
        (nodes, 0) => counted(nodes, "suitable node"),
        (nodes, pools) => {
            format!("{} and {}", counted(nodes, "suitable node"), counted(pools, "node pool"))
        }
    };
    match &bound.limit {
        Limit::Size => match scarcest(cx, pod, eligible) {
            Some((PODS, _)) | None => format!("there are pod slots for {pods} on {nodes}"),
            Some((name, each)) => {
                format!(
                    "at {name}={} each, there is room for {pods} on {nodes}",
                    Amounts::to_quantity(name, each)
                )
            }
        },
        Limit::HostPort => {
            format!("hostPort {} allows one per node, so {pods} on {nodes}", ports(pod))
        }
        Limit::OnePerDomain(key) | Limit::AntiAffinity(key) => {
            let (noun, domains) = (domain_noun(key), domains(cx, eligible, key));
            let verb = if domains.len() == 1 { "qualifies" } else { "qualify" };
            let rule = format!("podAntiAffinity on {key} allows one per {noun}");
            match domains.len() as u64 {
                count if count == pods => {
                    format!("{rule}, and {} ({domains}) {verb}", counted(count, noun))
                }
                _ => format!("{rule}, which leaves room for {pods} on {nodes}"),
            }
        }
        Limit::Spread(spread, cause) => {
            let (key, skew) = (&spread.topology_key, spread.skew());
            format!(
                "topologySpreadConstraints on {key} (maxSkew {skew}) allows {pods}, because {}",
                held(spread, cause)
            )
        }
    }
}

pub fn held(spread: &Spread, cause: &LowMinimum) -> String {
    let noun = domain_noun(&spread.topology_key);
    match cause {
        LowMinimum::TooFewDomains(count) => {
            format!(
                "minDomains is {} and the pod sees only {}",
                spread.domains_wanted(),
                counted(*count, noun)
            )
        }
        LowMinimum::Domain { value, holds: 0 } => {
            format!("{noun} {value} counts but can take none")
        }
        LowMinimum::Domain { value, holds } => format!("{noun} {value} can hold only {holds}"),
        LowMinimum::Sparse { key, value } => {
            format!("the rule on {key} holds back the nodes of {} {value}", domain_noun(key))
        }
        LowMinimum::Uneven(other) => {
            format!(
                "the domains of {} are spread too, and have unequal numbers of nodes",
                other.topology_key
            )
        }
    }
}

pub fn ports(pod: &PodInfo) -> Few<i32> {
    Few::of(pod.spec().host_ports().map(|port| port.host_port))
}

/// The domains of `key` in which the pod could run.
pub fn domains(cx: &Context, eligible: &Eligible, key: &str) -> Few<Text> {
    let topology = cx.cluster.nodes().topology(key);
    let values = hints::values(cx, key, &eligible.nodes).cloned();
    if let Some(per_node) = topology.filter(|t| t.is_per_node() && eligible.pools.is_empty()) {
        return Few::out_of(per_node.labelled().count_in(&eligible.nodes), values);
    }
    let of_pools = eligible.pools.iter().flat_map(|fit| fit.reach(key).values.unwrap_or_default());
    Few::of(values.chain(of_pools).collect::<std::collections::BTreeSet<Text>>())
}

/// The request that alone would allow the fewest pods.
pub fn scarcest<'a>(cx: &Context, pod: &'a PodInfo, eligible: &Eligible) -> Option<(&'a str, i64)> {
    pod.demand.iter().min_by_key(|(name, each)| {
        let sizes = cx.cluster.nodes().sizes();
        let copies = sizes.map(|(size, members)| {
            (size.healed.get(name).unwrap_or(0) / each) as u128
                * members.count_in(&eligible.nodes) as u128
        });
        copies.sum::<u128>()
    })
}
