//! A pod that is to be placed, and the pods that its workload already has.

use super::{Budgeted, Context};
use crate::cluster::{GroupId, Owner, Placed};
use crate::kinds::Kind;
use crate::model::Text;
use crate::model::amounts::Amounts;
use crate::model::footprint::Footprint;
use crate::model::map::{Labelled, Labels};
use crate::model::pod::{Pod, PodSpec};

/// A pod as the scheduler will see it, with its totals.
#[derive(Clone, Debug)]
pub struct PodInfo {
    pub pod: Pod,
    pub footprint: Footprint,
    /// What it takes from a node, less the resources that the scheduler does not account.
    pub demand: Amounts,
    /// A JSON pointer to the template that it is predicted from. Empty for a pod that is written out.
    pub template_path: Text,
}

impl PodInfo {
    pub fn new(cx: &Context, mut pod: Pod) -> Self {
        pod.merge_label_keys();
        if pod.metadata.skips_placement() && !cx.config.allows_skip(&pod.metadata.namespace) {
            pod.metadata.annotations.get_or_insert_default().placement = Text::default();
        }
        let footprint = Footprint::of(&pod);
        let mut demand = Amounts::demand(&footprint.total.requests);
        demand.retain_uncommon(|name, _| !cx.config.ignored_resources.contains(name));
        Self { pod, footprint, demand, template_path: Text::default() }
    }

    /// This pod after an edit, to try whether a fix works.
    pub fn edited(&self, cx: &Context, edit: impl FnOnce(&mut PodSpec)) -> Self {
        let mut pod = self.pod.clone();
        edit(&mut pod.spec);
        Self { template_path: self.template_path.clone(), ..Self::new(cx, pod) }
    }

    pub fn spec(&self) -> &PodSpec {
        &self.pod.spec
    }

    pub fn namespace(&self) -> &Text {
        &self.pod.metadata.namespace
    }

    pub fn labels(&self) -> &Labels {
        &self.pod.metadata.labels
    }
}

/// Some of a workload's pods, none of them terminating.
#[derive(Clone, Debug, Default)]
pub struct OwnPods {
    /// In the order of the groups.
    groups: Vec<(GroupId, Vec<Placed>)>,
}

impl OwnPods {
    pub const NONE: &Self = &Self { groups: Vec::new() };

    pub fn of(cx: &Context, namespace: &str, owner: &Owner) -> Self {
        let pods = cx.cluster.pods();
        let mut ids: Vec<GroupId> = pods.owned_by(namespace, Some(owner)).collect();
        // A StatefulSet is often deleted with --cascade=orphan and made again around its pods.
        if owner.kind == Kind::StatefulSet && ids.is_empty() {
            let is_orphan = |id: &GroupId| {
                let name = pods.group(*id).shape.labels.label(crate::model::label_keys::PER_POD[0]);
                name.and_then(|name| name.rsplit_once('-'))
                    .is_some_and(|(set, _)| set == owner.name)
            };
            ids.extend(pods.owned_by(namespace, None).filter(is_orphan));
        }
        Self::of_groups(cx, ids)
    }

    /// These, and every pod that one of this priority may preempt.
    pub fn with_lower_priority(&self, cx: &Context, priority: i32) -> Budgeted<Self> {
        let pods = cx.cluster.pods();
        let mut ids: Vec<GroupId> =
            pods.namespaces().flat_map(|name| pods.in_namespace(name)).collect();
        cx.spend(4 * ids.len())?;
        ids.retain(|id| {
            pods.group(*id).shape.traits.priority.unwrap_or(0) < priority || self.get(*id).is_some()
        });
        ids.sort_unstable();
        Ok(Self::of_groups(cx, ids))
    }

    /// `ids` are in order.
    pub fn of_groups(cx: &Context, ids: Vec<GroupId>) -> Self {
        let pods = cx.cluster.pods();
        let staying =
            |placed: &Placed| Placed { count: placed.staying(), terminating: 0, ..*placed };
        let placed =
            |id| pods.group(id).placed.iter().map(staying).filter(|p| p.count > 0).collect();
        Self { groups: ids.into_iter().map(|id| (id, placed(id))).collect() }
    }

    pub fn groups(&self) -> impl Iterator<Item = (GroupId, &[Placed])> {
        self.groups.iter().map(|(id, placed)| (*id, placed.as_slice()))
    }

    pub fn get(&self, group: GroupId) -> Option<&[Placed]> {
        let at = self.groups.binary_search_by_key(&group, |(id, _)| *id).ok()?;
        Some(&self.groups[at].1)
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// How many have a node.
    pub fn placed(&self) -> u64 {
        self.groups.iter().flat_map(|(_, placed)| placed).map(|p| u64::from(p.count)).sum()
    }

    pub fn filtered(&self, mut keep: impl FnMut(GroupId) -> bool) -> Self {
        Self { groups: self.groups.iter().filter(|(id, _)| keep(*id)).cloned().collect() }
    }

    /// The pods for which `keep` holds, given the place of each in a fixed order.
    pub fn picked(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut picked = self.clone();
        let mut next = 0;
        for (_, on_nodes) in &mut picked.groups {
            on_nodes.retain_mut(|placed| {
                let places = next..next + placed.count as usize;
                next = places.end;
                placed.count = places.filter(|place| keep(*place)).count() as u32;
                placed.count > 0
            });
        }
        picked
    }
}
