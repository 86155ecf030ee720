//! Pools that say what their nodes will be like: Karpenter's, Cluster API's and configured ones.

use super::drift;
use super::groups::Groups;
use crate::kinds::ec2_node_class::EC2NodeClass;
use crate::model::value_set::ValueSet;
use crate::schedule::affinity_targets;
use crate::schedule::prelude::*;

/// A pool's description of the nodes that it can add.
#[derive(Clone, Copy)]
pub struct Promise<'a> {
    pub pool: &'a Pool,
    pub source: Source<'a>,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// With the zones of its node class, if they are known.
    Karpenter(Option<&'a Requirement>),
    ClusterApi,
    Configuration,
    /// Nothing describes its nodes in full, so they may have any label that it does not mention.
    Unknown,
}

/// The configured pools come last.
pub fn all<'a, 'g>(
    cx: &Context<'a>,
    groups: &'g Groups<'a>,
) -> impl Iterator<Item = Promise<'a>> + use<'a, 'g> {
    let Context { cluster, config, .. } = *cx;
    let zones = |pool: &Pool| cluster.get::<EC2NodeClass>("", pool.node_class.as_ref()?)?.as_ref();
    let karpenter = cluster.pools().map(move |pool| (pool, Source::Karpenter(zones(pool))));
    let machines = groups.machines.iter().filter(|machines| machines.has_size());
    karpenter
        .chain(machines.map(|machines| (&machines.group.pool, Source::ClusterApi)))
        .chain(config.node_pools.iter().map(|pool| (pool, Source::Configuration)))
        .filter(|(pool, _)| pool.max_nodes != Some(0))
        .map(|(pool, source)| Promise { pool, source })
}

/// What a pod asks of a node that is yet to be made.
pub struct Needs<'a> {
    /// Alternative sets of requirements on its labels.
    pub alternatives: Vec<Vec<Requirement>>,
    pub demand: Amounts,
    conflicts: Vec<(&'a PodAffinityTerm, &'a PodAffinityTerm)>,
}

impl<'a> Needs<'a> {
    pub fn of(cx: &Context, pod: &'a PodInfo) -> Budgeted<Self> {
        let mut alternatives = matching::alternatives(cx, pod.spec())?;
        alternatives.retain(|alternative| {
            alternative.names.iter().all(|name| name.operator == Operator::NotIn)
        });
        let mut demand = pod.demand.clone();
        demand.retain_uncommon(|name, _| !cx.cluster.device_class_supplies(name));
        Ok(Self {
            alternatives: alternatives.into_iter().map(|alternative| alternative.labels).collect(),
            demand,
            conflicts: affinity_targets::conflicting_terms(cx, pod)?,
        })
    }
}

/// A new node has a name of its own, which no one can list beforehand.
pub fn rules_out_new_hosts(requirement: &Requirement) -> bool {
    requirement.key == HOSTNAME
        && !matches!(requirement.operator, Operator::Exists | Operator::NotIn)
}

impl<'a> Promise<'a> {
    pub fn is_configured(&self) -> bool {
        matches!(self.source, Source::Configuration)
    }

    /// The zones that the pool's node class has subnets in.
    pub fn zones(&self) -> Option<&'a Requirement> {
        if let Source::Karpenter(zones) = self.source { zones } else { None }
    }

    /// The values that the label `key` can have on a new node, and whether it can be absent.
    pub fn values(&self, key: &str) -> ValueSet {
        let mut set = match self.source {
            Source::Unknown if !label_keys::is_misspelt_key(key) => {
                ValueSet::meeting(self.pool.requirements_on(key))
            }
            _ => self.pool.values(key),
        };
        let zones = self.zones().filter(|zones| zones.key == label_keys::current(key));
        zones.into_iter().for_each(|zones| set.narrow(zones));
        set
    }

    /// Those of [`Self::values`] that meet `alternative`.
    pub(super) fn narrowed(&self, alternative: &[Requirement], key: &str) -> ValueSet {
        let (key, mut set) = (label_keys::current(key), self.values(key));
        let is_listed = set.listed().is_some();
        alternative
            .iter()
            .filter(|r| label_keys::current(&r.key) == key)
            .for_each(|r| set.narrow(r));
        set.retain(|value| is_listed || !label_keys::is_impossible(key, value));
        set
    }

    /// The requirements of `alternative` that no node of the pool can meet together.
    pub fn unmet<'r>(
        &self,
        cx: &Context,
        alternative: &'r [Requirement],
    ) -> Budgeted<Vec<&'r Requirement>> {
        let weight = |all: &[Requirement]| all.iter().map(|r| 8 + r.values.len()).sum::<usize>();
        cx.spend(alternative.len() * (weight(alternative) + weight(&self.pool.requirements)))?;
        let is_unmet = |requirement: &&Requirement| match requirement.key.as_str() {
            HOSTNAME => rules_out_new_hosts(requirement),
            key => self.narrowed(alternative, key).is_impossible(),
        };
        Ok(alternative.iter().filter(is_unmet).collect())
    }

    /// The pool's lasting taints that keep the pod off.
    pub fn untolerated(&self, cx: &Context, pod: &PodInfo) -> impl Iterator<Item = &'a Taint> {
        self.pool.taints.iter().filter(|taint| {
            taint.blocks_scheduling()
                && !taint.is_tolerated_by(&pod.spec().tolerations)
                && !taint_passes(cx, taint)
        })
    }

    /// The pod's alternatives that a new node can meet. There are none if the pool does not suit it.
    pub fn met(
        &self,
        cx: &Context,
        pod: &PodInfo,
        needs: &Needs,
    ) -> Budgeted<Vec<Vec<Requirement>>> {
        let mut met = Vec::new();
        if self.pool.pods_per_node(&needs.demand) == 0 || self.untolerated(cx, pod).next().is_some()
        {
            return Ok(met);
        }
        for alternative in &needs.alternatives {
            met.extend(self.unmet(cx, alternative)?.is_empty().then(|| alternative.clone()));
        }
        let always_has = |key: &Text| met.iter().all(|it| !self.narrowed(it, key).may_be_absent());
        let has_conflict = needs.conflicts.iter().any(|(affinity, anti_affinity)| {
            affinity.topology_key == HOSTNAME && always_has(&anti_affinity.topology_key)
        });
        Ok(if has_conflict { Vec::new() } else { met })
    }

    pub(super) fn nodes_left(&self, cx: &Context, suitable: &NodeSet) -> u64 {
        let pool = self.pool;
        let is_exceeded = || self.is_configured() && drift::too_many(cx, pool).is_some();
        let Some(max) = pool.max_nodes.filter(|_| !is_exceeded()) else { return u64::MAX };
        // Only a label that names the pool shows for certain that a node is one of its own.
        let names_pool =
            |r: &Requirement| r.operator == Operator::In && *r.values == [pool.name.clone()];
        if !pool.requirements.iter().any(names_pool) {
            return max;
        }
        let mut members = suitable.clone();
        for requirement in &pool.requirements {
            members &= &matching::meeting(cx, requirement).unwrap_or_default();
        }
        max.saturating_sub(members.len() as u64)
    }
}
