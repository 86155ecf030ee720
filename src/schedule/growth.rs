//! Nodes that do not exist yet. Placement, the replica bound and rollouts all see them this way.

use std::collections::BTreeSet;

use super::eligibility::taint_passes;
use super::{Budgeted, Context, PodInfo, contradiction};
use crate::cluster::{GrowthSign, NodeSet};
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::label_keys::{self, HOSTNAME};
use crate::model::pool::Pool;
use crate::model::selector::{Operator, Requirement};
use crate::model::taint::Taint;
use crate::model::value_set::ValueSet;

/// Why nodes of unknown shape may appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HiddenGrowth {
    Configured,
    Detected(GrowthSign),
}

pub fn hidden_growth(cx: &Context) -> Option<HiddenGrowth> {
    let Context { cluster, config, .. } = cx;
    let detected = || {
        let is_trusted = cluster.autoscaler_namespaces().any(|name| config.trusts(name));
        is_trusted.then_some(GrowthSign::ClusterAutoscaler).or_else(|| cluster.growth_sign(cx.now))
    };
    match config.other_nodes_may_appear {
        Some(may_appear) => may_appear.then_some(HiddenGrowth::Configured),
        None if config.node_pools.is_empty() => detected().map(HiddenGrowth::Detected),
        None => None,
    }
}

pub fn pools<'a>(cx: &Context<'a>) -> impl Iterator<Item = &'a Pool> + use<'a> {
    cx.cluster.pools().chain(&cx.config.node_pools).filter(|pool| pool.max_nodes != Some(0))
}

/// A pool that can make a node for the pod.
#[derive(Clone)]
pub struct PoolFit<'a> {
    pub pool: &'a Pool,
    pub pods_per_node: u64,
    /// The pod's alternative sets of requirements that the pool can meet.
    alternatives: Vec<Vec<Requirement>>,
}

/// The domains of one topology key in which a pool's nodes can serve the pod.
pub struct Reach {
    /// `None` if they cannot be listed.
    pub values: Option<BTreeSet<Text>>,
    pub may_lack_key: bool,
}

impl Reach {
    pub fn includes(&self, value: &str) -> bool {
        self.values.as_ref().is_none_or(|values| values.contains(value))
    }
}

impl PoolFit<'_> {
    pub fn reach(&self, key: &str) -> Reach {
        let mut reach = Reach { values: Some(BTreeSet::new()), may_lack_key: false };
        for set in self.alternatives.iter().map(|alternative| narrowed(self.pool, alternative, key))
        {
            reach.may_lack_key |= set.may_be_absent();
            reach.values = reach.values.zip(set.listed()).map(|(all, more)| &all | more);
        }
        reach
    }

    /// How many more nodes the pool may make. It may replace those that are not `suitable`.
    pub fn nodes_left(&self, cx: &Context, suitable: &NodeSet) -> u64 {
        let Some(most) = self.pool.max_nodes else { return u64::MAX };
        // Only a label that names the pool shows for certain that a node is one of its own.
        let names_pool =
            |r: &&Requirement| r.operator == Operator::In && *r.values == [self.pool.name.clone()];
        if !self.pool.requirements.iter().any(|r| names_pool(&r)) {
            return most;
        }
        let mut members = suitable.clone();
        for requirement in &self.pool.requirements {
            members &= &super::matching::meeting(cx, requirement).unwrap_or_default();
        }
        most.saturating_sub(members.len() as u64)
    }
}

fn narrowed(pool: &Pool, alternative: &[Requirement], key: &str) -> ValueSet {
    let mut set = pool.values(key);
    let on_key =
        alternative.iter().filter(|r| label_keys::current(&r.key) == label_keys::current(key));
    on_key.for_each(|requirement| set.narrow(requirement));
    set
}

/// The requirements of `way` that no node of the pool can meet together.
pub fn unmet<'w>(
    cx: &Context,
    pool: &Pool,
    alternative: &'w [Requirement],
) -> Budgeted<Vec<&'w Requirement>> {
    let weight = |labels: &[Requirement]| labels.iter().map(|r| 8 + r.values.len()).sum::<usize>();
    cx.spend(alternative.len() * (weight(alternative) + weight(&pool.requirements)))?;
    let is_unmet = |requirement: &&Requirement| match requirement.key.as_str() {
        // A new node has a name of its own, which no one can list beforehand.
        HOSTNAME => !matches!(requirement.operator, Operator::Exists | Operator::NotIn),
        key => narrowed(pool, alternative, key).is_impossible(),
    };
    Ok(alternative.iter().filter(is_unmet).collect())
}

/// The pool's lasting taints that keep the pod off.
pub fn untolerated<'a>(
    cx: &Context,
    pod: &PodInfo,
    pool: &'a Pool,
) -> impl Iterator<Item = &'a Taint> {
    pool.taints.iter().filter(|taint| {
        taint.blocks_scheduling()
            && !taint.is_tolerated_by(&pod.spec().tolerations)
            && !taint_passes(cx, taint)
    })
}

/// What a pod asks of a node that is yet to be made.
pub struct Needs {
    /// Alternative sets of requirements on its labels.
    pub alternatives: Vec<Vec<Requirement>>,
    pub demand: Amounts,
}

impl Needs {
    pub fn of(cx: &Context, pod: &PodInfo) -> Budgeted<Self> {
        let mut alternatives = contradiction::alternatives(cx, pod.spec())?;
        alternatives.retain(|alternative| {
            alternative.names.iter().all(|name| name.operator == Operator::NotIn)
        });
        let mut demand = pod.demand.clone();
        demand.retain_uncommon(|name, _| !cx.cluster.device_class_supplies(name));
        Ok(Self {
            alternatives: alternatives.into_iter().map(|alternative| alternative.labels).collect(),
            demand,
        })
    }
}

pub fn suitable_pools<'a>(cx: &Context<'a>, pod: &PodInfo) -> Budgeted<Vec<PoolFit<'a>>> {
    let mut suitable = Vec::new();
    if pools(cx).next().is_none() {
        return Ok(suitable);
    }
    let (needs, conflicts) = (Needs::of(cx, pod)?, contradiction::conflicting_terms(cx, pod)?);
    for pool in pools(cx) {
        let pods_per_node = pool.pods_per_node(&needs.demand);
        if pods_per_node == 0 || untolerated(cx, pod, pool).next().is_some() {
            continue;
        }
        let mut alternatives = Vec::new();
        for alternative in &needs.alternatives {
            alternatives
                .extend(unmet(cx, pool, alternative)?.is_empty().then(|| alternative.clone()));
        }
        let fit = PoolFit { pool, pods_per_node, alternatives };
        let has_conflict = conflicts.iter().any(|(affinity, anti_affinity)| {
            affinity.topology_key == HOSTNAME
                && !fit.reach(&anti_affinity.topology_key).may_lack_key
        });
        if !fit.alternatives.is_empty() && !has_conflict {
            suitable.push(fit);
        }
    }
    Ok(suitable)
}
