//! The pods that this replica has just given default requests, and has not yet seen on a node.
//!
//! Without them, pods that are created in the same moment would each be given the same room.

use parking_lot::Mutex;

use super::room::{self, Margin};
use super::{Injected, Mutation};
use crate::cluster::{NodeSet, Owner};
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::pod::Pod;
use crate::model::resources::Side;
use crate::schedule::eligibility::Eligible;
use crate::schedule::{self, Budgeted, Context, PodInfo};

/// A pod that has no node by then was refused, or waits for something else.
const MAX_SECONDS: i64 = 5;
/// The other of the chart's two replicas is taken to have seen as many.
const REPLICAS: i64 = 2;
/// An API server admits far fewer at once. With room for this many, nothing is recorded.
const MAX_BURST: i64 = 1_000;

#[derive(Default)]
pub struct AssumedPods(Mutex<Concurrent>);

/// The assumed pods at one moment.
#[derive(Default)]
pub struct Concurrent {
    pub(super) pods: Vec<AssumedPod>,
    /// How many have ever been added.
    version: u64,
}

#[derive(Clone)]
pub struct AssumedPod {
    pub(super) namespace: Text,
    /// The API server makes a name from `generateName` only after this webhook.
    name_or_prefix: Text,
    has_name: bool,
    /// It is taken to have its node once this many pods of that name or prefix have one.
    turn: usize,
    pub(super) owner: Option<Owner>,
    since: i64,
    pub(super) nodes: NodeSet,
    /// What podfit has added, for all the replicas.
    pub(super) requests: Amounts,
}

impl AssumedPod {
    /// `None` if its defaults could not bring the nodes near their margin.
    pub fn of(
        cx: &Context,
        namespace: &Text,
        pod: &Pod,
        mutation: &Mutation,
    ) -> Budgeted<Option<Self>> {
        let mut requests = Amounts::NONE;
        for added in &mutation.added {
            if let Injected::Amount { side: Side::Requests, resource, amount, .. } = added {
                let amount = REPLICAS * Amounts::from_quantity(resource, *amount);
                requests.set(resource, amount.saturating_add(requests.get(resource).unwrap_or(0)));
            }
        }
        if requests == Amounts::NONE {
            return Ok(None);
        }
        let mut pod = pod.clone();
        pod.metadata.namespace = namespace.clone();
        pod.spec.apply_api_defaults();
        let pod = PodInfo::new(cx.config, pod);
        let (eligible, metadata) = (Eligible::of(cx, &pod)?, &pod.pod.metadata);
        let margin = Margin::of(cx, &pod, &eligible, &[]);
        let is_near = |(resource, each): (&str, i64)| {
            margin.is_entered(resource, i128::from(each) * i128::from(MAX_BURST))
        };
        let gets_a_node =
            schedule::is_scheduled(cx.config, pod.spec()) || !pod.spec().node_name.is_empty();
        Ok((gets_a_node && requests.iter().any(is_near)).then(|| Self {
            namespace: metadata.namespace.clone(),
            name_or_prefix: metadata.shown_name().clone(),
            has_name: !metadata.name.is_empty(),
            turn: 0,
            owner: Owner::of(metadata),
            since: cx.now,
            nodes: room::open_nodes(cx, &eligible),
            requests: requests.clone(),
        }))
    }

    /// For each pod of the cluster that could be this one, whether it has a node.
    fn namesakes(&self, cx: &Context) -> impl Iterator<Item = bool> {
        let pods = cx.cluster.pods().with_prefix(&self.namespace, &self.name_or_prefix);
        pods.take_while(|(rest, ..)| !self.has_name || rest.is_empty())
            .map(|(_, _, node, _)| node.is_some())
    }

    fn is_called(&self, namespace: &str, name_or_prefix: &str) -> bool {
        self.namespace == namespace && self.name_or_prefix == name_or_prefix
    }
}

impl AssumedPods {
    /// Whether it was added, which it is only if no other has been since those that were `seen`.
    pub fn add(&self, cx: &Context, pod: AssumedPod, seen: &Concurrent) -> bool {
        let Concurrent { pods: all, version } = &mut *self.0.lock();
        if *version != seen.version {
            return false;
        }
        let is_namesake = |it: &AssumedPod| it.is_called(&pod.namespace, &pod.name_or_prefix);
        all.retain(|other| !(pod.has_name && is_namesake(other)));
        let earlier = all.iter().rfind(|other| is_namesake(other)).map_or(0, |other| other.turn);
        let turn = 1 + if pod.has_name { 0 } else { earlier.max(pod.namesakes(cx).count()) };
        all.push(AssumedPod { turn, ..pod });
        *version += 1;
        true
    }

    /// All but `pod` itself and the pods of its workload, which [`super::Siblings`] counts.
    pub fn besides(&self, cx: &Context, namespace: &str, pod: &Pod) -> Concurrent {
        let mut bound = foldhash::HashMap::default();
        let Concurrent { pods: all, version } = &mut *self.0.lock();
        all.retain(|it| {
            let bound = bound.entry((it.namespace.clone(), it.name_or_prefix.clone()));
            let bound = bound.or_insert_with(|| it.namesakes(cx).filter(|it| *it).count());
            *bound < it.turn && cx.now - it.since <= MAX_SECONDS
        });
        let owner = Owner::of(&pod.metadata);
        let workload = owner.filter(|owner| cx.cluster.replicas(namespace, owner).is_some());
        let is_own = |it: &AssumedPod| {
            it.is_called(namespace, &pod.metadata.name)
                || (workload.is_some() && it.owner == workload && it.namespace == namespace)
        };
        Concurrent {
            pods: all.iter().filter(|it| !is_own(it)).cloned().collect(),
            version: *version,
        }
    }
}
