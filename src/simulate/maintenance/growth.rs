//! Nodes for the pods that find none: those that an autoscaler would add, or a fix asks for.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use smol_str::format_smolstr;

use super::Operation;
use super::play::Play;
use crate::cluster::{Key, NodeSet, State};
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::label_keys::ZONE;
use crate::schedule::eligibility::Eligible;
use crate::schedule::{Context, growth};
use crate::simulate::nodes::copy_of;
use crate::simulate::rehearsal::{Stage, TrackedPod};

/// Each round adds the fewest nodes that could be enough, so a few make up for the scraps.
const MAX_ROUNDS: usize = 16;
/// One for each zone of a usual region.
const MAX_FRUITLESS_ROUNDS: usize = 3;

#[derive(Default)]
pub(super) struct Growth {
    pub autoscaled: BTreeMap<Text, u64>,
    /// For each pool, the node that each new one is a copy of.
    pub by_hand: BTreeMap<Text, Vec<Text>>,
    /// The node that each copy goes back to.
    origins: BTreeMap<Text, Text>,
    /// How many more nodes each autoscaled pool may have.
    room: BTreeMap<Text, u64>,
    tried: usize,
}

/// What some stranded pods ask of one pool.
#[derive(Default)]
struct Order {
    models: BTreeSet<Text>,
    demand: Amounts,
    /// The most pods of one workload that need a node each.
    apart: u64,
}

/// A pool, and whether an autoscaler would grow it.
type Source = (Text, bool);

impl Play<'_, '_> {
    pub fn settle_and_grow(&mut self) {
        self.rehearsal().settle();
        let mut fruitless = 0;
        for _ in 0..MAX_ROUNDS {
            let orders = self.orders();
            let choices = orders.values().map(|order| order.models.len()).max().unwrap_or(0);
            if fruitless >= choices.min(MAX_FRUITLESS_ROUNDS) {
                return;
            }
            let mut added = Vec::new();
            for (source, order) in &orders {
                let count = self.nodes_for(source, order);
                let models = order.models.iter().cycle().skip(self.growth.tried).take(count);
                added.extend(models.filter_map(|it| Some((source, it, self.add_copy(it)?))));
            }
            self.growth.tried += 1;
            self.rehearsal().settle();
            fruitless += 1;
            for ((pool, is_autoscaled), model, node) in added {
                if self.rehearsal().movable_on(&node).is_empty() {
                    self.rehearsal().delete_node(&node);
                    continue;
                }
                fruitless = 0;
                if *is_autoscaled {
                    *self.growth.autoscaled.entry(pool.clone()).or_default() += 1;
                    self.growth.room.entry(pool.clone()).and_modify(|room| *room -= 1);
                } else {
                    self.growth.by_hand.entry(pool.clone()).or_default().push(model.clone());
                }
            }
        }
    }

    fn orders(&mut self) -> BTreeMap<Source, Order> {
        let (rehearsal, mut orders) = (&self.site.rehearsal, BTreeMap::<Source, Order>::new());
        let cx = &rehearsal.context();
        let mut stranded = rehearsal.displaced.iter().filter(|pod| pod.is_stranded()).peekable();
        if stranded.peek().is_none()
            || (!self.remedies.adds_nodes && growth::pools(cx).next().is_none())
        {
            return orders;
        }
        let mut room = std::mem::take(&mut self.growth.room);
        let mut apart = BTreeMap::<&Key, u64>::new();
        for pod in stranded.filter(|pod| pod.stage == Stage::Schedule) {
            let Some((source, models)) = self.source(cx, pod, &mut room) else { continue };
            let (order, traits) = (orders.entry(source).or_default(), &pod.shape.traits);
            order.models.extend(models);
            order.demand.add(&traits.demand, 1);
            if !traits.anti_affinity.is_empty() || !traits.host_ports.is_empty() {
                let count = apart.entry(&pod.workload).or_default();
                *count += 1;
                order.apart = order.apart.max(*count);
            }
        }
        self.growth.room = room;
        orders
    }

    /// The pool that would get a node for `pod`, and the nodes that it could be a copy of.
    fn source(
        &self,
        cx: &Context,
        pod: &TrackedPod,
        room: &mut BTreeMap<Text, u64>,
    ) -> Option<(Source, Vec<Text>)> {
        let info = pod.info(cx.config);
        let (eligible, nodes) = (Eligible::of(cx, &info).ok()?, cx.cluster.nodes());
        // A copy of one lost node would be there, and a copy in a lost zone would not.
        let is_lost = self.operation == Operation::Outage && self.target.nodes.len() > 1;
        let usable = match is_lost {
            true => eligible.nodes.clone() - &eligible.briefly_tainted,
            false => eligible.nodes.clone(),
        };
        let growing = eligible.pools.iter().filter(|fit| fit.pool.held_by.is_none());
        let autoscaled =
            growing.map(|fit| (fit, fit.own_nodes(cx) & &usable)).find(|(fit, own)| {
                let left = room.entry(fit.pool.name.clone());
                !own.is_empty() && *left.or_insert_with(|| fit.nodes_left(cx, &eligible.nodes)) > 0
            });
        let from = self.origin(&pod.from);
        let (source, models): (Source, NodeSet) = match autoscaled {
            Some((fit, own)) => ((fit.pool.name.clone(), true), own),
            None if !self.remedies.adds_nodes => return None,
            None => {
                let mut pools = self.site.pool_of(from).into_iter().chain(&self.site.pools);
                let (name, members) = pools.find(|(_, members)| members.overlaps(&usable))?;
                ((name.clone(), false), members.clone() & &usable)
            }
        };
        if nodes.find(&pod.from).is_some_and(|node| models.contains(node)) {
            return Some((source, vec![from.clone()]));
        }
        let by_zone = models.iter().map(|node| (nodes.label(node, ZONE), nodes.name(node)));
        let first_of_each = by_zone.into_grouping_map().min().into_values();
        Some((source, first_of_each.map(|node| self.origin(node).clone()).collect()))
    }

    /// The fewest nodes that could hold the order.
    fn nodes_for(&self, (pool, is_autoscaled): &Source, order: &Order) -> usize {
        let nodes = self.site.observed.cluster.nodes();
        let Some(model) = order.models.first().and_then(|name| nodes.find(name)) else { return 0 };
        let by_resource = order.demand.iter().filter_map(|(name, wanted)| {
            let daemons = nodes.usage(model).requested_by_daemons.get(name).unwrap_or(0);
            let each = u64::try_from(nodes.allocatable(model).get(name)? - daemons).ok()?;
            (each > 0).then(|| wanted.unsigned_abs().div_ceil(each))
        });
        let room = self.growth.room.get(pool).filter(|_| *is_autoscaled);
        by_resource.fold(order.apart.max(1), u64::max).min(*room.unwrap_or(&u64::MAX)) as usize
    }

    fn origin<'n>(&'n self, node: &'n Text) -> &'n Text {
        self.growth.origins.get(node).unwrap_or(node)
    }

    /// Adds a healthy copy of a node that was read, with its DaemonSet pods and what its drivers publish.
    pub fn add_copy(&mut self, model: &Text) -> Option<Text> {
        let observed = self.site.observed;
        let copy = copy_of(&self.rehearsal().context(), observed.selected_nodes.get(model)?);
        let name = copy.metadata.name.clone();
        self.rehearsal().store_node(copy);
        let objects = observed.cluster.objects_for_copy(model, &name);
        objects.into_iter().for_each(|record| self.rehearsal().store(record));
        for daemon in observed.named_pods.on(model).iter().filter(|it| it.rules.belongs_to_node) {
            let group = observed.cluster.pods().find(&daemon.key.namespace, &daemon.key.name)?;
            let key =
                Key { name: format_smolstr!("{}-{name}", daemon.key.name), ..daemon.key.clone() };
            let pod = TrackedPod::new(key, &daemon.rules, &group.shape, &name);
            self.rehearsal().store_pod(&pod, &name, State::default());
        }
        self.growth.origins.insert(name.clone(), model.clone());
        Some(name)
    }
}
