//! What an unbound claim can get on each node: a free volume, or a new one.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::conflict::{ClaimName, VolumeConflict};
use crate::kinds::csi_driver::CSIDriver;
use crate::kinds::csi_storage_capacity::CSIStorageCapacity;
use crate::kinds::persistent_volume::SlimVolume;
use crate::model::volume::ClaimSpec;
use crate::schedule::prelude::*;

pub struct CandidateVolumes<'a> {
    pub spec: &'a ClaimSpec,
    pub class_name: &'a str,
    class: Option<&'a StorageClass>,
    /// The free volumes that meet the claim, the smallest first, with their names.
    volumes: Vec<(&'a Text, &'a SlimVolume)>,
    /// Places in `volumes`, of those that few nodes can use and of the others.
    local: HashMap<NodeId, SmallVec<[usize; 2]>>,
    remote: Vec<(NodeSet, Vec<usize>)>,
    provisioned: NodeSet,
    /// Whether the driver has no room on some node that the class allows.
    lacks_capacity: bool,
    /// Where there is anything to get.
    pub nodes: NodeSet,
}

/// The nodes that can use a volume.
pub fn reach(cx: &Context, volume: &SlimVolume) -> Budgeted<Members> {
    let nodes = cx.cluster.nodes();
    cx.spend_on_sets(2)?;
    // Nearly every volume names one node or one zone, which needs no work on whole sets.
    if let [terms] = &*volume.reach
        && let [NodeSelectorTerm { match_expressions, .. }] = terms.as_slice()
        && let [Requirement { key, operator: Operator::In, values }] = match_expressions.as_slice()
        && let [value] = values.as_slice()
    {
        return Ok(nodes.with_label(key, value).cloned().unwrap_or_default());
    }
    let mut each = volume.reach.iter().map(|terms| matching::any_of(cx, terms));
    each.try_fold(nodes.all().clone(), |left, passing| Ok(left & &passing?)).map(Members::Many)
}

/// Where the driver says that it can make the volume. `None` if the scheduler does not ask.
fn with_capacity(
    cx: &Context,
    class: &StorageClass,
    claim: &ClaimSpec,
) -> Budgeted<Option<NodeSet>> {
    let cluster = cx.cluster;
    let driver = cluster.get::<CSIDriver>("", &class.provisioner);
    if class.binds_at_once()
        || driver.is_none_or(|driver| !driver.spec.storage_capacity)
        || cluster.unlisted().contains(Kind::CSIStorageCapacity)
    {
        return Ok(None);
    }
    let mut roomy = NodeSet::default();
    cx.spend(2 * cluster.count(Kind::CSIStorageCapacity))?;
    let all = cluster.everywhere::<CSIStorageCapacity>();
    let enough =
        all.filter(|it| it.storage_class_name == class.metadata.name && it.holds(claim.size()));
    for topology in enough.flat_map(|it| &it.node_topology) {
        let mut each = topology.requirements().map(|it| matching::meeting(cx, &it));
        roomy |= &each.try_fold(cluster.nodes().all().clone(), |left, nodes| Ok(left & &nodes?))?;
    }
    Ok(Some(roomy))
}

fn capacity(volume: &SlimVolume) -> Option<Quantity> {
    volume.offer().map(|offer| offer.capacity)
}

impl<'a> CandidateVolumes<'a> {
    pub(super) fn of(
        cx: &Context<'a>,
        spec: &'a ClaimSpec,
        class_name: &'a str,
        class: Option<&'a StorageClass>,
    ) -> Budgeted<Self> {
        let mut all = Self {
            spec,
            class_name,
            class,
            volumes: Vec::new(),
            local: HashMap::default(),
            remote: Vec::new(),
            provisioned: NodeSet::default(),
            lacks_capacity: false,
            nodes: NodeSet::default(),
        };
        for (name, volume) in cx.cluster.volumes().free(class_name) {
            cx.spend(8 + spec.selector.as_ref().map_or(0, |selector| selector.weight()))?;
            all.volumes.extend(volume.unmet(spec).is_none().then_some((name, volume)));
        }
        all.volumes.sort_by_key(|(_, volume)| capacity(volume));

        let mut known = HashMap::<_, usize>::default();
        for (at, (_, volume)) in all.volumes.iter().enumerate() {
            if let Some(same) = known.get(&volume.reach) {
                all.remote[*same].1.push(at);
                continue;
            }
            let members = reach(cx, volume)?;
            members.add_to(&mut all.nodes);
            match members {
                Members::Few(nodes) => {
                    nodes.iter().for_each(|node| all.local.entry(*node).or_default().push(at))
                }
                Members::Many(nodes) => {
                    known.insert(&volume.reach, all.remote.len());
                    all.remote.push((nodes, vec![at]));
                }
            }
        }

        if let Some(class) = all.provisioner() {
            let terms = class.allowed_topologies.iter().map(|term| NodeSelectorTerm {
                match_expressions: term.requirements().collect(),
                ..NodeSelectorTerm::default()
            });
            all.provisioned = match terms.collect::<Vec<_>>() {
                terms if terms.is_empty() => cx.cluster.nodes().all().clone(),
                terms => matching::any_of(cx, &terms)?,
            };
            if let Some(roomy) = with_capacity(cx, class, spec)? {
                all.lacks_capacity = !all.provisioned.is_within(&roomy);
                all.provisioned &= &roomy;
            }
            all.nodes |= &all.provisioned;
        }
        Ok(all)
    }

    /// The class, if it makes a volume for this claim.
    pub fn provisioner(&self) -> Option<&'a StorageClass> {
        self.class.filter(|class| class.provisions_for(self.spec))
    }

    /// Whether the claim gets its volume without regard to the pod.
    pub fn binds_at_once(&self) -> bool {
        self.class.is_none_or(StorageClass::binds_at_once)
    }

    pub fn has_volumes(&self) -> bool {
        !self.volumes.is_empty()
    }

    /// The free volumes that are equally good, and better than the rest.
    pub fn smallest(&self) -> impl Iterator<Item = &'a SlimVolume> {
        let least = self.volumes.first().map(|(_, volume)| capacity(volume));
        self.volumes
            .iter()
            .map(|(_, volume)| *volume)
            .take_while(move |it| Some(capacity(it)) == least)
    }

    /// The scheduler knows a static volume's driver only once the claim is bound.
    pub(super) fn driver(&self) -> &'a str {
        let of_volumes = || {
            self.volumes
                .first()
                .filter(|_| self.binds_at_once())
                .map_or("", |(_, volume)| &volume.driver)
        };
        self.provisioner().map_or_else(of_volumes, StorageClass::driver)
    }

    pub(super) fn conflict(&self, claim: ClaimName<'a>) -> VolumeConflict<'a> {
        match self.provisioner() {
            Some(_) if self.lacks_capacity => VolumeConflict::NoCapacity(claim, self.class_name),
            Some(class) => VolumeConflict::OutsideTopologies(class),
            None => VolumeConflict::NoFreeVolume(claim, self.class_name),
        }
    }

    pub(super) fn is_provisioned_on(&self, node: NodeId) -> bool {
        self.provisioned.contains(node)
    }

    /// The smallest free volume that `node` can use. Among equal ones, `chance` decides.
    pub(super) fn pick(
        &self,
        node: NodeId,
        chance: usize,
        is_free: impl Fn(&Text) -> bool,
    ) -> Option<(&'a Text, &'a SlimVolume)> {
        let is_left = |at: &&usize| is_free(self.volumes[**at].0);
        let remote = self.remote.iter().filter(|(nodes, _)| nodes.contains(node));
        let remote = remote.filter_map(|(_, alike)| alike.iter().find(is_left));
        let local = self.local.get(&node).into_iter().flatten().filter(is_left);
        let mut firsts: SmallVec<[_; 4]> =
            remote.chain(local).map(|at| self.volumes[*at]).collect();
        let least = firsts.iter().map(|(_, volume)| capacity(volume)).min()?;
        firsts.retain(|(_, volume)| capacity(volume) == least);
        let picked = *firsts.get(chance.checked_rem(firsts.len())?)?;
        // The volume controller takes the smallest of all, wherever that is.
        let smallest =
            || self.volumes.iter().find(|(name, _)| is_free(name)).map(|it| capacity(it.1));
        (!self.binds_at_once() || smallest() == Some(least)).then_some(picked)
    }
}
