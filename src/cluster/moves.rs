//! What the simulator pretends has happened to a cluster.

use super::prelude::*;
use super::{Record, Reservation};
use crate::model::label_keys::UNCHOSEN;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    /// A pod comes to a node. With a sign of -1, it leaves.
    Pod(BoundPod, i64),
    /// A pod is created, and takes its namespace's quota. With a sign of -1, it is deleted.
    Quota(Arc<Shape>, i64),
    Claim(BoundClaim),
    /// A pod starts to use devices. With a sign of -1, it stops.
    Devices(Reservation, i64),
}

/// One pod on a node. It has no name, since any pod of its shape there would do as well.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoundPod {
    pub shape: Arc<Shape>,
    pub node: NodeId,
    pub state: State,
}

/// A claim that has got its volume with its first pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoundClaim {
    pub namespace: Text,
    /// `None` for the claim of an ephemeral volume, which no other pod can name.
    pub name: Option<Text>,
    /// The static volume that it took. Otherwise one is provisioned.
    pub volume: Option<Text>,
    /// The only node that the provisioned volume is known to reach.
    pub node: Option<NodeId>,
    pub driver: Text,
}

impl Cluster {
    /// Makes a forecast's pods and claims part of a view. Its quota is left to the caller.
    pub fn apply_moves(&mut self, moves: &[Move]) {
        // A successor gets its predecessor's name, by which a StatefulSet knows it.
        let mut vacated = HashMap::<&Arc<Shape>, Vec<Key>>::default();
        for next in moves {
            match next {
                Move::Pod(pod, ..0) => {
                    let key = self.pods.names_of(pod).next().map(|name| pod_key(&pod.shape, &name));
                    key.iter().for_each(|key| self.delete(key));
                    vacated.entry(&pod.shape).or_default().extend(key);
                }
                Move::Pod(BoundPod { shape, node, state }, _) => {
                    let key = vacated.get_mut(shape).and_then(Vec::pop).unwrap_or_else(|| {
                        let owner = shape.owner.as_ref().map_or("", |owner| &owner.name);
                        pod_key(shape, &format!("{owner}-{UNCHOSEN}{}", fastrand::u64(..)))
                    });
                    self.apply(Record::of_pod(key, shape, self.nodes.name(*node).clone(), *state));
                }
                Move::Claim(_) | Move::Devices(..) | Move::Quota(..) => {}
            }
        }
        self.moves.extend(moves.iter().filter(|it| !matches!(it, Move::Quota(..))).cloned());
    }

    /// The pods stay where they are, and the claims are unbound again.
    pub fn forget_moves(&mut self) {
        self.moves = Shared::default();
    }

    /// What forecasts have done to volumes and devices, which the index does not show.
    pub fn moves_of_claims(&self) -> impl Iterator<Item = &Move> {
        self.moves.iter().filter(|it| matches!(it, Move::Claim(_) | Move::Devices(..)))
    }

    /// The pods that a forecast has placed or taken away. No proof may rest on where they are.
    pub fn moved_pods(&self) -> impl Iterator<Item = &Shape> {
        self.moves
            .iter()
            .filter_map(|it| if let Move::Pod(pod, _) = it { Some(&*pod.shape) } else { None })
    }

    /// What each of `pods` belongs to. One of no known workload stands for itself.
    pub fn workloads_of<'p>(&self, pods: impl IntoIterator<Item = &'p BoundPod>) -> Vec<Key> {
        let mut keys = Vec::new();
        for pod @ BoundPod { shape, .. } in pods {
            let owner =
                shape.owner.as_ref().map(|it| Key::new(it.kind, &shape.namespace, &it.name));
            let own = || {
                self.pods
                    .names_of(pod)
                    .map(|name| pod_key(shape, &name))
                    .find(|key| !keys.contains(key))
            };
            let key = owner.or_else(own).unwrap_or_else(|| pod_key(shape, UNCHOSEN));
            keys.push(key);
        }
        keys
    }

    pub fn count_by_workload<'p>(
        &self,
        pods: impl IntoIterator<Item = &'p BoundPod>,
    ) -> BTreeMap<Key, u64> {
        let mut counts = BTreeMap::new();
        self.workloads_of(pods).into_iter().for_each(|key| *counts.entry(key).or_default() += 1);
        counts
    }
}

fn pod_key(pod: &Shape, name: &str) -> Key {
    Key::new(Kind::Pod, &pod.namespace, name)
}
