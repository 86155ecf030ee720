//! Words for a replica bound, and a fix that has been tried against it.

use super::bound::{Bound, Holder, Limit, Order};
use crate::checks::placement::eligibility::Eligible;
use crate::checks::placement::spread::soft_spread;
use crate::checks::{Context, Fleet, PodInfo};
use crate::model::Text;
use crate::model::affinity::{NodePolicy, Spread, WhenUnsatisfiable};
use crate::model::amounts::Amounts;
use crate::model::label_keys::domain_noun;
use crate::model::pod::PodSpec;
use crate::model::prose::{Few, counted};
use crate::model::resources::PODS;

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
        Limit::OnePerDomain(key) | Limit::Repelled(key) => {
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
        Limit::Spread(spread, holder) => {
            let (key, skew) = (&spread.topology_key, spread.skew());
            format!(
                "topologySpreadConstraints on {key} (maxSkew {skew}) allows {pods}, because {}",
                held(spread, holder)
            )
        }
    }
}

pub fn held(spread: &Spread, holder: &Holder) -> String {
    let noun = domain_noun(&spread.topology_key);
    match holder {
        Holder::TooFewDomains(count) => {
            format!(
                "minDomains is {} and the pod sees only {}",
                spread.domains_wanted(),
                counted(*count, noun)
            )
        }
        Holder::Domain { value, holds: 0 } => format!("{noun} {value} counts but can take none"),
        Holder::Domain { value, holds } => format!("{noun} {value} can hold only {holds}"),
        Holder::Sparse { key, value } => {
            format!("the rule on {key} holds back the nodes of {} {value}", domain_noun(key))
        }
        Holder::Uneven(other) => {
            format!(
                "the domains of {} are spread too, and have unequal numbers of nodes",
                other.topology_key
            )
        }
    }
}

pub fn why_today(limit: &Limit) -> String {
    match limit {
        Limit::Size => "the room left on the nodes that are open to them".into(),
        Limit::HostPort => "their hostPort".into(),
        Limit::OnePerDomain(key) => format!("podAntiAffinity on {key}"),
        Limit::Repelled(key) => format!("the pods already in each domain of {key}"),
        Limit::Spread(spread, holder) => {
            format!(
                "topologySpreadConstraints on {}: {}",
                spread.topology_key,
                held(spread, holder)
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
    let values = topology
        .into_iter()
        .flat_map(|t| t.domains_in(&eligible.nodes).map(|d| t.value(d).clone()));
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

pub fn fix(cx: &Context, fleet: Fleet, eligible: &Eligible, bound: &Bound) -> String {
    let sure = |pod: &PodInfo, eligible: &Eligible| {
        super::ever(cx, fleet, pod, eligible, Order::Unluckiest).map_or(0, |bound| bound.pods)
    };
    let works = |edit: &dyn Fn(&mut PodSpec)| {
        let pod = fleet.pod.edited(cx, edit);
        Eligible::of(cx, &pod).is_ok_and(|eligible| sure(&pod, &eligible) >= fleet.replicas())
    };
    let fewer = format!("Use {}", counted(sure(fleet.pod, eligible).max(1), "replica"));

    match &bound.limit {
        Limit::Spread(spread, holder) => {
            let on_this = |edit: &dyn Fn(&mut Spread)| {
                works(&|pod| {
                    pod.topology_spread_constraints
                        .iter_mut()
                        .filter(|s| s == spread)
                        .for_each(edit)
                })
            };
            let on_all = |edit: &dyn Fn(&mut Spread)| {
                works(&|pod| pod.topology_spread_constraints.iter_mut().for_each(edit))
            };
            let honor_taints =
                |spread: &mut Spread| spread.node_taints_policy = Some(NodePolicy::Honor);
            let honor_affinity =
                |spread: &mut Spread| spread.node_affinity_policy = Some(NodePolicy::Honor);
            let has_several = fleet.pod.spec().hard_spreads().count() > 1;
            match *holder {
                Holder::TooFewDomains(count)
                    if on_this(&|s| s.min_domains = i32::try_from(count).ok()) =>
                {
                    format!("Set minDomains: {count}.")
                }
                _ if !spread.honors_taints() && on_this(&honor_taints) => {
                    "Set nodeTaintsPolicy: Honor.".into()
                }
                _ if !spread.honors_affinity() && on_this(&honor_affinity) => {
                    "Set nodeAffinityPolicy: Honor.".into()
                }
                _ if has_several && on_all(&honor_taints) => {
                    "Set nodeTaintsPolicy: Honor on each constraint.".into()
                }
                _ if on_this(&|s| s.when_unsatisfiable = WhenUnsatisfiable::ScheduleAnyway) => {
                    format!("{fewer}, or {}.", soft_spread(spread.min_domains.is_some()))
                }
                _ => format!("{fewer}."),
            }
        }
        Limit::OnePerDomain(key) if works(&|pod| spread_instead(pod, key)) => {
            format!("{fewer}, or topologySpreadConstraints.")
        }
        Limit::OnePerDomain(key)
            if works(&|pod| {
                pod.affinity.pod_anti_affinity.required.retain(|t| t.topology_key != **key)
            }) =>
        {
            format!("{fewer}, or make the rule preferred.")
        }
        _ => format!("{fewer}."),
    }
}

fn spread_instead(pod: &mut PodSpec, key: &Text) {
    let terms =
        pod.affinity.pod_anti_affinity.required.extract_if(.., |term| term.topology_key == *key);
    let spreads = terms.map(|term| Spread {
        max_skew: 1,
        topology_key: term.topology_key,
        when_unsatisfiable: WhenUnsatisfiable::DoNotSchedule,
        label_selector: term.label_selector,
        ..Spread::default()
    });
    pod.topology_spread_constraints.extend(spreads);
}
