//! Whether a pod and its missing siblings all fit now, beside the pods that are on their way.

use crate::cluster::{NodeId, NodeSet, Owner};
use crate::kinds::persistent_volume_claim::PersistentVolumeClaim;
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::label_keys::{REVISION_HASH, TEMPLATE_HASH};
use crate::model::map::Labelled;
use crate::model::pod::Pod;
use crate::model::resources;
use crate::schedule::eligibility::{Eligible, Filter};
use crate::schedule::neighbours::Neighbours;
use crate::schedule::replicas;
use crate::schedule::today::Today;
use crate::schedule::{Budgeted, Context, PodInfo};

/// The scheduler prefers emptier nodes, so among more roomy ones than this it leaves a tight one alone.
const ROOMY_NODES: usize = 16;

/// The workload that a pod is one of.
pub struct Siblings {
    pub owner: Option<Owner>,
    /// With the pod itself.
    pub replicas: u64,
}

impl Siblings {
    pub fn of(cx: &Context, namespace: &str, pod: &Pod) -> Self {
        let owner = Owner::of(&pod.metadata);
        let replicas = owner.as_ref().and_then(|owner| cx.cluster.replicas(namespace, owner));
        Self { owner, replicas: replicas.unwrap_or(1) }
    }
}

/// The room that is spoken for, counted in copies of the pod.
#[derive(Default)]
struct Need {
    /// The pod and its siblings that are yet to be created.
    uncreated: u64,
    /// Its siblings that have been created, and have no node yet.
    queued: u64,
    /// What all pods on their way to a node can take.
    displaced: u64,
    /// Those of other workloads that cannot go just anywhere.
    particular: u64,
    /// Whether some that are on their way are larger than this one, and so fit in fewer places.
    has_larger: bool,
    /// Whether other pods like it may come, of which nothing is known.
    is_ownerless: bool,
}

impl Need {
    fn of(cx: &Context, pod: &PodInfo, siblings: &Siblings, nodes: &NodeSet) -> Budgeted<Self> {
        let (pods, index) = (cx.cluster.pods(), cx.cluster.nodes());
        let (mut need, mut placed) = (Self::default(), 0);
        need.particular = pods.queued_for_particular_nodes;
        need.is_ownerless = siblings.owner.is_none();
        // An Indexed Job has a group for each pod. Siblings that are left out here count as strangers.
        let own =
            siblings.owner.iter().flat_map(|owner| pods.owned_by(pod.namespace(), Some(owner)));
        let own = own.take(
            usize::try_from(siblings.replicas).unwrap_or(usize::MAX).saturating_mul(2).max(256),
        );
        for group in own.map(|id| pods.group(id)) {
            cx.spend(8 + group.placed.len())?;
            need.particular -=
                u64::from(group.queued) * u64::from(group.shape.traits.needs_particular_nodes);
            let is_same = |key| group.shape.labels.label(key) == pod.labels().label(key);
            // A pod of another revision counts if its place is large enough for its successor.
            if (is_same(TEMPLATE_HASH) && is_same(REVISION_HASH))
                || pod.demand.fits(&group.shape.traits.demand, &Amounts::NONE)
            {
                placed += group.staying() - u64::from(group.pending);
                need.queued += u64::from(group.queued);
            }
        }
        let sizes = || index.sizes().filter(|(_, members)| members.overlaps(nodes));
        let mut arrive = |demand: &Amounts, count: u64| {
            let each = pod.demand.displaced_by(demand);
            if each <= 1 || sizes().any(|(size, _)| demand.fits(&size.allocatable, &Amounts::NONE))
            {
                need.displaced = need.displaced.saturating_add(each.saturating_mul(count));
                need.has_larger |= !demand.fits(&pod.demand, &Amounts::NONE);
            }
        };
        cx.spend_on_sets(pods.queued().len() * (1 + index.sizes().len()))?;
        pods.queued().for_each(|(demand, count)| arrive(demand, count));
        cx.cluster.admitted().for_each(cx.now, |other| {
            let is_sibling = other.owner.is_some()
                && other.owner == siblings.owner
                && other.namespace == *pod.namespace();
            need.queued += u64::from(is_sibling);
            need.particular += u64::from(!is_sibling && other.needs_particular_nodes);
            arrive(&other.demand, 1);
        });
        need.uncreated = siblings.replicas.saturating_sub(placed + need.queued).max(1);
        Ok(need)
    }

    fn total(&self) -> u64 {
        self.uncreated.saturating_add(self.displaced)
    }

    /// A pod like it could close a node to it by a topology rule, and leave it only the full ones.
    fn may_be_shut_out(&self, pod: &PodInfo) -> bool {
        pod.spec().has_topology_rules() && (self.is_ownerless || self.particular > 0)
    }
}

fn copies(cx: &Context, pod: &PodInfo, node: NodeId) -> u64 {
    pod.demand.copies(cx.cluster.nodes().allocatable(node), cx.cluster.nodes().used(node))
}

/// For a pod that skips the scheduler.
pub fn is_on_node(
    cx: &Context,
    pod: &PodInfo,
    siblings: &Siblings,
    node: NodeId,
) -> Budgeted<bool> {
    Ok(copies(cx, pod, node) >= Need::of(cx, pod, siblings, &NodeSet::from_iter([node]))?.total())
}

pub fn is_enough(
    cx: &Context,
    pod: &PodInfo,
    siblings: &Siblings,
    eligible: &Eligible,
) -> Budgeted<bool> {
    let need = Need::of(cx, pod, siblings, &eligible.nodes)?;
    // A StatefulSet makes a claim a moment before its pod, and the watch may not have shown it.
    let is_unseen =
        |name: &Text| cx.cluster.get::<PersistentVolumeClaim>(pod.namespace(), name).is_none();
    let unclaimed = pod
        .spec()
        .claim_names()
        .any(is_unseen)
        .then(|| pod.edited(cx, |spec| spec.volumes.clear()));
    let pod = unclaimed.as_ref().unwrap_or(pod);
    let loses_a_way_out = need.may_be_shut_out(pod) && outgrows_a_node(eligible);
    // If every node could take them all, then whatever they may wait for, it is not room.
    let is_everywhere = || eligible.nodes.iter().all(|node| copies(cx, pod, node) >= need.total());
    Ok(is_enough_today(cx, pod, eligible, &need, loses_a_way_out)?
        || (!loses_a_way_out && is_everywhere()))
}

/// Such a node is not eligible, though it may be without the default.
fn outgrows_a_node(eligible: &Eligible) -> bool {
    eligible.filters.iter().any(|(filter, passing)| {
        matches!(filter, Filter::Size(name, _) if !resources::is_extended(name))
            && !eligible.selected.is_within(passing)
    })
}

fn is_enough_today(
    cx: &Context,
    pod: &PodInfo,
    eligible: &Eligible,
    need: &Need,
    loses_a_way_out: bool,
) -> Budgeted<bool> {
    let today = Today::of(cx, pod, eligible, Neighbours::ALL)?;
    let rooms = || today.open_nodes(eligible).map(|node| copies(cx, pod, node));
    let mut found = 0u64;
    let mut has_room = rooms().any(|room| {
        found = found.saturating_add(room);
        found >= need.total()
    });
    let may_be_shut_out = need.may_be_shut_out(pod);
    // This pod could overtake one that needs a particular node, and take that node's last room.
    if has_room && (need.particular > 0 || need.has_larger || may_be_shut_out) {
        has_room = rooms().filter(|room| *room >= need.total()).nth(ROOMY_NODES).is_some()
            || (!loses_a_way_out
                && rooms().all(|room| room >= need.total() || (room == 0 && !may_be_shut_out)));
    }
    let missing = need.uncreated + need.queued;
    if !has_room || missing == 1 || !pod.spec().has_topology_rules() {
        return Ok(has_room);
    }
    // Such pods need particular nodes, and one that other pods could fill first is no help.
    let spare = need.displaced.saturating_sub(need.queued);
    let is_spare = |node| spare == 0 || copies(cx, pod, node) > spare;
    replicas::are_sure_today(cx, pod, eligible, missing, is_spare)
}
