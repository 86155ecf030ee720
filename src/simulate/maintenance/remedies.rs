//! Fixes, each checked by playing the operation again with it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::play::Play;
use super::{Cure, Impact, Maintenance, Operation, Target};
use crate::checks::drain::BlockingBudget;
use crate::cluster::{Key, Record, State};
use crate::kinds::object::Object;
use crate::kinds::pod_disruption_budget::PodDisruptionBudget;
use crate::kinds::resource_quota::{Charge, ResourceQuota};
use crate::kinds::workload::IntOrPercent;
use crate::kinds::{Body, Kind};
use crate::model::Text;
use crate::model::label_keys::{HOSTNAME, ZONE};
use crate::model::prose::{Few, counted};
use crate::model::quantity::Quantity;
use crate::schedule::Context;
use crate::schedule::disruption::Deadlock;
use crate::schedule::eligibility::Eligible;
use crate::schedule::snapshot::Snapshot;
use crate::simulate::rehearsal::{Hold, Rehearsal, Stage, TrackedPod};

/// One fix can bring the next obstacle to light.
const MAX_ROUNDS: usize = 5;

/// What is done before an operation begins.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Remedies {
    /// Whether to find the causes, and what could cure them.
    pub is_explaining: bool,
    budgets: BTreeMap<Key, BudgetEdit>,
    /// The new `hard` of a quota's resource.
    quotas: BTreeMap<(Key, Text), Quantity>,
    pub honor_taints: BTreeSet<Key>,
    pub adds_nodes: bool,
    pub is_out_of_service: bool,
}

#[derive(Clone, Default, PartialEq)]
struct BudgetEdit {
    /// It is deleted, in favour of this one.
    gives_way_to: Option<Text>,
    /// `minAvailable`, or else `maxUnavailable: 1`.
    rule: Option<Option<u64>>,
    allows_unhealthy: bool,
    repairs_pods: bool,
}

/// What stood in the way of one play.
#[derive(Default)]
pub(super) struct Obstacles {
    pub budgets: BTreeMap<Key, BlockingBudget>,
    /// For each pool, the nodes that it was given copies of.
    pub added_by_hand: BTreeMap<Text, Vec<Text>>,
    quotas: BTreeMap<(Key, Text), Quantity>,
    /// The workloads whose spread counts a domain that has no open node left.
    held_by_spread: BTreeSet<Key>,
    /// Those whose pods on a lost node are not replaced.
    held_by_node: BTreeSet<Key>,
    lacks_nodes: bool,
}

/// The impact with its causes, and with the fixes that proved to work.
pub(super) fn explained(site: &mut Maintenance, operation: Operation, target: &Target) -> Impact {
    let mut remedies = Remedies { is_explaining: true, ..Remedies::default() };
    let (mut impact, mut obstacles) = Play::run(site, operation, target, &remedies);
    let (mut after, mut held_by_node) = (impact.clone(), BTreeSet::new());
    for _ in 0..MAX_ROUNDS {
        let tried = remedies.clone();
        remedies.answer(&obstacles);
        if !after.fails() || remedies == tried {
            remedies = tried;
            break;
        }
        held_by_node.append(&mut obstacles.held_by_node);
        (after, obstacles) = Play::run(site, operation, target, &remedies);
    }
    let short = after.short.iter().map(|it| &it.key);
    impact.uncured = short.chain(after.budgets.keys()).cloned().collect();
    remedies.is_out_of_service &= !held_by_node.is_subset(&impact.uncured);
    impact.cures = remedies.in_words(&impact.uncured, &obstacles);
    if !impact.interrupted.is_empty() {
        let nodes = site.observed.cluster.nodes();
        let mut zones = target.nodes.iter().map(|name| nodes.label(nodes.find(name)?, ZONE));
        let is_a_zone = target.nodes.len() > 1 && matches!(zones.all_equal_value(), Ok(Some(_)));
        let unnamed = if is_a_zone { ZONE } else { HOSTNAME };
        let key = target.label.as_ref().map_or(unnamed, |(key, _)| key);
        let workloads = Few::of(&impact.interrupted);
        impact
            .cures
            .push(format!("Give {workloads} 2 replicas or more, spread over {key}.").into());
    }
    impact
}

impl Obstacles {
    pub fn note_pods(&mut self, rehearsal: &Rehearsal) {
        let (cx, snapshot) = (&rehearsal.context(), Snapshot::new(&rehearsal.view));
        let mut quotas = BTreeMap::new();
        for pod in rehearsal.displaced.iter().filter(|pod| !pod.from.is_empty()) {
            match pod.stage {
                Stage::Create => {
                    for Charge { quota, resource, used, asked, .. } in snapshot.charges(&pod.shape)
                    {
                        let quota = Key::new(Kind::ResourceQuota, &pod.key.namespace, &quota);
                        *quotas.entry((quota, resource)).or_insert(used) += asked;
                    }
                }
                Stage::Schedule => {
                    self.lacks_nodes = true;
                    if !self.held_by_spread.contains(&pod.workload) && counts_closed_domain(cx, pod)
                    {
                        self.held_by_spread.insert(pod.workload.clone());
                    }
                }
                Stage::Stuck(Hold::ToleratesOutage | Hold::Terminating | Hold::Attached) => {
                    self.held_by_node.insert(pod.workload.clone());
                }
                Stage::Stuck(Hold::Pinned) | Stage::Evict | Stage::Delete => {}
            }
        }
        self.quotas.extend(quotas.into_iter().filter(|((key, resource), needed)| {
            let quota = cx.cluster.get::<ResourceQuota>(&key.namespace, &key.name);
            quota.is_some_and(|quota| *needed > quota.spec.hard.amount(resource))
        }));
    }
}

/// Whether a spread of the pod still counts the domain that it has left, where no node takes pods.
fn counts_closed_domain(cx: &Context, pod: &TrackedPod) -> bool {
    let nodes = cx.cluster.nodes();
    let mut spreads = pod.rules.spec.hard_spreads().filter(|it| !it.honors_taints()).peekable();
    let info = spreads.peek().map(|_| pod.info(cx.config));
    let Some(eligible) = info.as_ref().and_then(|info| Eligible::of(cx, info).ok()) else {
        return false;
    };
    let open = eligible.selected - &eligible.tainted - &eligible.briefly_tainted;
    spreads.any(|spread| {
        let value = nodes.find(&pod.from).and_then(|node| nodes.label(node, &spread.topology_key));
        let domain = value.and_then(|value| nodes.with_label(&spread.topology_key, value));
        domain.is_some_and(|domain| !domain.overlaps(&open))
    })
}

impl Remedies {
    /// Adds what could clear the obstacles.
    fn answer(&mut self, obstacles: &Obstacles) {
        for (key, blocking) in &obstacles.budgets {
            let rival = |name: &Text| Key { name: name.clone(), ..key.clone() };
            let gives_way = |edits: &BTreeMap<Key, BudgetEdit>, name| {
                let allowed = |it: &BlockingBudget| it.status.disruptions_allowed();
                edits.get(&rival(name)).is_none_or(|it| it.gives_way_to.is_none())
                    && obstacles.budgets.get(&rival(name)).map(allowed) >= Some(allowed(blocking))
            };
            let mut edit = self.budgets.get(key).cloned().unwrap_or_default();
            match &blocking.deadlock {
                Some(Deadlock::Overlap(name)) => {
                    edit.gives_way_to = gives_way(&self.budgets, name).then(|| name.clone());
                }
                _ if blocking.unready == blocking.blocked => edit.allows_unhealthy = true,
                Some(Deadlock::NoRule | Deadlock::NoAllowance(_)) => edit.rule = Some(None),
                Some(Deadlock::NoScale(_) | Deadlock::NoController) => {
                    edit.rule = Some(Some(blocking.status.healthy.saturating_sub(1)));
                }
                None => edit.repairs_pods |= blocking.stranded == 0,
            }
            if edit != BudgetEdit::default() {
                self.budgets.insert(key.clone(), edit);
            }
        }
        self.quotas.extend(obstacles.quotas.clone());
        self.honor_taints.extend(obstacles.held_by_spread.iter().cloned());
        self.is_out_of_service |= !obstacles.held_by_node.is_empty();
        self.adds_nodes |= obstacles.lacks_nodes;
    }

    pub fn apply(&self, rehearsal: &mut Rehearsal) {
        self.budgets.iter().for_each(|(key, edit)| edit.apply(rehearsal, key));
        for ((key, resource), hard) in &self.quotas {
            rehearsal
                .editing(key)
                .edit_quota(key, |it| it.spec.hard.insert(resource.clone(), *hard));
        }
    }

    fn in_words(&self, uncured: &BTreeSet<Key>, last: &Obstacles) -> Vec<Cure> {
        let budgets = self.budgets.iter().filter_map(|(key, edit)| {
            let name = edit.gives_way_to.as_ref().unwrap_or(&key.name).clone();
            (!uncured.contains(&Key { name, ..key.clone() })).then(|| edit.in_words(key))
        });
        let quotas = self.quotas.iter().filter(|(line, _)| !last.quotas.contains_key(line));
        let quotas = quotas.map(|((key, name), hard)| format!("Raise {name} in {key} to {hard}."));
        let spreading = Few::of(self.honor_taints.difference(uncured));
        let spreads = (!spreading.is_empty())
            .then(|| format!("Set nodeTaintsPolicy: Honor in the spread of {spreading}."));
        let nodes = last.added_by_hand.iter().map(|(pool, models)| {
            let like = Few::of(models.iter().unique());
            format!("Add {} to pool {pool}, like {like}.", counted(models.len(), "node"))
        });
        let fence = self.is_out_of_service.then(|| {
            "Once a lost node is known to be off, taint it node.kubernetes.io/out-of-service:NoExecute."
                .to_owned()
        });
        budgets
            .flatten()
            .chain(quotas.chain(spreads).chain(fence).chain(nodes).map(Cure::from))
            .collect()
    }
}

impl BudgetEdit {
    fn apply(&self, rehearsal: &mut Rehearsal, key: &Key) {
        let budget = rehearsal.view.get::<PodDisruptionBudget>(&key.namespace, &key.name).cloned();
        let Some(mut budget) = budget.filter(|_| self.gives_way_to.is_none()) else {
            return rehearsal.editing(key).delete(key);
        };
        if self.repairs_pods {
            repair_pods(rehearsal, &key.namespace, &budget);
        }
        if let Some(available) = self.rule {
            let count = |count: u64| IntOrPercent::Count(count.try_into().unwrap_or(i32::MAX));
            budget.spec.min_available = available.map(count);
            budget.spec.max_unavailable = available.is_none().then(|| count(1));
        }
        if self.allows_unhealthy {
            budget.spec.unhealthy_pod_eviction_policy = "AlwaysAllow".into();
        }
        budget.metadata.namespace = key.namespace.clone();
        let body = Body::PodDisruptionBudget(budget.into());
        rehearsal.store(Object { kind: key.kind, body }.into());
    }

    fn in_words(&self, key: &Key) -> Vec<Cure> {
        if let Some(rival) = &self.gives_way_to {
            return vec![format!("Delete {key}, and leave its pods to {rival}.").into()];
        }
        let rule = self.rule.map(|available| match available {
            Some(count) => format!("Give {key} minAvailable: {count} instead."),
            None => format!("Give {key} maxUnavailable: 1 instead."),
        });
        let policy = self
            .allows_unhealthy
            .then(|| format!("Give {key} unhealthyPodEvictionPolicy: AlwaysAllow."));
        let repair = self.repairs_pods.then(|| format!("First repair the unready pods of {key}."));
        let texts = [rule, policy, repair].into_iter().flatten();
        texts.map(|text| Cure { budget: Some(key.clone()), text }).collect()
    }
}

fn repair_pods(rehearsal: &mut Rehearsal, namespace: &str, budget: &PodDisruptionBudget) {
    let (pods, nodes) = (rehearsal.view.pods(), rehearsal.view.nodes());
    let repaired = pods.with_prefix(namespace, "").filter_map(|(name, group, node, state)| {
        let (key, shape) = (Key::new(Kind::Pod, namespace, name), &pods.group(group).shape);
        let node = nodes.name(node.filter(|_| state.unready && budget.covers(&shape.labels))?);
        Some(Record::of_pod(key, shape, node.clone(), State::default()))
    });
    repaired.collect_vec().into_iter().for_each(|record| rehearsal.store(record));
}
