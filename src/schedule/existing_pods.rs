//! The pods that a workload already has, and which of the cluster's pods a question counts.

use itertools::Itertools;

use super::prelude::*;
use crate::cluster::{Group, GroupId, Placed};
use crate::model::label_keys::PER_POD;
use crate::model::map::Labelled;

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
                let name = pods.group(*id).shape.labels.label(PER_POD[0]);
                name.and_then(|name| name.rsplit_once('-'))
                    .is_some_and(|(set, _)| set == owner.name)
            };
            ids.extend(pods.owned_by(namespace, None).filter(is_orphan));
        }
        // A CronJob names its Jobs after itself and the minute of their start.
        if owner.kind == Kind::CronJob {
            let prefix = format!("{}-", owner.name);
            let is_run = |job: &Owner| {
                job.kind == Kind::Job
                    && job.name.strip_prefix(&prefix).is_some_and(|it| it.parse::<u64>().is_ok())
            };
            let named = pods.with_prefix(namespace, &prefix).map(|(_, group, ..)| group);
            ids = named
                .filter(|id| pods.group(*id).shape.owner.as_ref().is_some_and(is_run))
                .sorted()
                .dedup()
                .collect();
        }
        Self::of_groups(cx, ids)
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

    /// The groups as the index has them, with their Pending and terminating pods.
    pub fn whole_groups<'a>(
        &'a self,
        cx: &Context<'a>,
    ) -> impl Iterator<Item = &'a Group> + use<'a> {
        let pods = cx.cluster.pods();
        self.groups.iter().map(|(id, _)| pods.group(*id))
    }

    /// Those that have a node, one by one.
    pub fn bound<'a>(&'a self, cx: &Context<'a>) -> impl Iterator<Item = BoundPod> + use<'a> {
        let pods = cx.cluster.pods();
        self.groups().flat_map(move |(id, placed)| {
            placed.iter().flat_map(move |placed| placed.pods(&pods.group(id).shape))
        })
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

/// The pods that are taken to be on the nodes. The filters count all, and a proof only some.
#[derive(Clone, Copy)]
pub enum ExistingPods<'a> {
    AllBut(&'a OwnPods),
    Only(&'a OwnPods),
}

impl<'a> ExistingPods<'a> {
    pub const ALL: Self = Self::AllBut(OwnPods::NONE);

    /// Where the pods of a group are, as far as they are among these.
    pub fn placed(self, cx: &Context<'a>, group: GroupId) -> &'a [Placed] {
        match self {
            Self::Only(own) => own.get(group).unwrap_or_default(),
            Self::AllBut(own) if own.get(group).is_some() => &[],
            Self::AllBut(_) => &cx.cluster.pods().group(group).placed,
        }
    }
}
