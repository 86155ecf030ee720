//! The node pools that a cluster shows, for `podfit pools`.

pub(super) mod from_nodes;
mod gke;

use self::gke::InstanceGroups;
use crate::checks::prelude::*;
use crate::cluster::GrowthSign;
use crate::engine::growth_words::{why_outdated, why_unseen};
use crate::model::label_keys::{INSTANCE_TYPE, KARPENTER_POOL, ZONE};
use crate::model::pool::NodeGroup;
use crate::schedule::growth::groups::{self, Groups};
use crate::schedule::growth::promise::{self, Promise, Source};
use crate::schedule::growth::{HiddenGrowth, drift, hidden};

#[derive(Default)]
pub struct Survey {
    pub pools: Vec<Described>,
    /// Groups that exist, and of whose nodes nothing is known.
    pub blanks: Vec<Described>,
    /// Why the pools are known not to be all there can be.
    pub gaps: Vec<String>,
    /// What nothing in the cluster can show.
    pub cautions: Vec<String>,
}

pub struct Described {
    pub pool: Pool,
    /// Sentences on where it came from, and on what could not be seen.
    pub notes: Vec<String>,
}

/// How far a pool can grow.
enum Bound {
    Fixed,
    Known { max: u64, source: &'static str, zones: Vec<Text> },
    Unknown,
}

struct Surveyor<'a> {
    cx: &'a Context<'a>,
    groups: Groups<'a>,
    gke: InstanceGroups<'a>,
    growth: Option<HiddenGrowth>,
    in_mixed_groups: NodeSet,
    /// The nodes that no pool describes yet.
    left: NodeSet,
    survey: Survey,
}

pub fn survey(cx: &Context) -> Survey {
    let groups = Groups::of(cx);
    let mut surveyor = Surveyor {
        cx,
        in_mixed_groups: groups.nodes_of(&groups.mixed(cx)),
        groups,
        gke: InstanceGroups::of(cx),
        growth: hidden::detected(cx),
        left: from_nodes::made_by_pools(cx),
        survey: Survey::default(),
    };
    for promise in promise::all(cx, &Groups::of(cx)) {
        surveyor.add_promise(promise);
    }
    for (name, members) in from_nodes::divide(cx, &surveyor.left) {
        surveyor.add_nodes(name, &members, None);
    }
    surveyor.add_what_is_unseen();
    surveyor.survey
}

impl Surveyor<'_> {
    fn has(&self, name: &str) -> bool {
        self.survey.pools.iter().any(|known| known.pool.name == name)
    }

    fn add_promise(&mut self, promise: Promise) {
        const FOLLOWED: &str = "podfit follows that by itself, so this entry can be left out.";
        let (cx, mut pool) = (self.cx, promise.pool.clone());
        let members = match promise.source {
            Source::Karpenter(_) => cx.cluster.nodes().with_label(KARPENTER_POOL, &pool.name),
            _ => drift::members(cx, &pool),
        };
        let members = members.map(|members| members.to_set()).unwrap_or_default();
        let note = match promise.source {
            Source::Karpenter(zones) => {
                let is_implied = |it: &Requirement| {
                    it.operator == Operator::Exists
                        && zones.is_some_and(|zones| zones.key == it.key)
                };
                pool.requirements.retain(|requirement| !is_implied(requirement));
                pool.requirements.extend(zones.cloned());
                format!("From Karpenter's NodePool. {FOLLOWED}")
            }
            Source::ClusterApi => {
                format!(
                    "From the annotations of a Cluster API object, which may not list every label. {FOLLOWED}"
                )
            }
            // An earlier run has printed one of the above.
            _ if self.has(&pool.name) => return,
            _ => match drift::of(cx, &pool) {
                Some(drift) => {
                    self.add_nodes(pool.name.clone(), &members, pool.max_nodes);
                    let note =
                        format!("The configured entry is out of date: {}.", why_outdated(&drift));
                    if let Some(renewed) = self.survey.pools.last_mut() {
                        renewed.notes.push(note);
                    }
                    return;
                }
                None => "From the configuration.".to_owned(),
            },
        };
        let mut notes = vec![note];
        if !pool.limits.is_empty() {
            let limits = pool.limits.iter().map(|(name, limit)| format!("{name}={limit}"));
            notes.push(format!("Its limits are {}.", Few::of(limits)));
            for (name, limit) in pool.limits.iter().filter(|(_, limit)| limit.is_positive()) {
                let size = pool.largest.or_insert(name, *limit);
                *size = (*size).min(*limit);
            }
        }
        if !matches!(promise.source, Source::ClusterApi) {
            self.left -= &members;
        }
        self.survey.pools.push(Described { pool, notes });
    }

    fn add_nodes(&mut self, name: Text, members: &NodeSet, configured: Option<u64>) {
        let (mut pool, count) =
            (from_nodes::describe(self.cx, name, members), members.len() as u64);
        self.left -= members;
        let label = pool.own_label().map(|(key, value)| format!(" labelled {key}={value}"));
        let source = label.as_deref().unwrap_or(" with the same labels and taints");
        let mut notes = vec![format!("From {}{source}.", counted(count, "node"))];
        let bound = match (self.bound(&pool, members), configured.filter(|max| *max >= count)) {
            (Bound::Fixed | Bound::Unknown, Some(max)) => {
                Bound::Known { max, source: "the configuration", zones: Vec::new() }
            }
            (bound, _) => bound,
        };
        if !matches!(bound, Bound::Fixed) && self.mixes_instance_types(members) {
            pool.largest = Default::default();
            from_nodes::allow_any(&mut pool, INSTANCE_TYPE);
            notes.push("Not seen: the largest of its instance types. Add allocatable.".into());
        }
        let mut zones = None;
        match bound {
            Bound::Fixed => {
                // Nodes count towards maxNodes only if a label names their pool.
                pool.max_nodes = Some(if label.is_some() { count } else { 0 });
                zones = Some(Vec::new());
                notes.push("Nothing shows that it grows.".into());
            }
            Bound::Known { max, source, zones: listed } => {
                pool.max_nodes = Some(max.max(count));
                zones = Some(listed).filter(|listed| !listed.is_empty());
                notes.push(format!("maxNodes is from {source}."));
            }
            Bound::Unknown => notes.push("Not seen: how far it may grow. Add maxNodes.".into()),
        }
        match zones {
            Some(zones) => from_nodes::add_zones(&mut pool, zones),
            None => notes.extend(from_nodes::allow_any(&mut pool, ZONE).map(|zones| {
                format!("Not seen: whether it has zones beyond {}. List them to have a wrong one denied.", Few::of(zones))
            })),
        }
        self.survey.pools.push(Described { pool, notes });
    }

    fn mixes_instance_types(&self, members: &NodeSet) -> bool {
        members.overlaps(&self.in_mixed_groups)
            || groups::nodes_per_type(self.cx, members).len() > 1
    }

    fn all_groups(&self) -> impl Iterator<Item = &NodeGroup> {
        self.groups.seen.iter().map(|seen| seen.group).chain(self.groups.hidden.iter().copied())
    }

    fn bound(&self, pool: &Pool, members: &NodeSet) -> Bound {
        const STATUS: &str = "cluster-autoscaler's status";
        let known = |max, source| Bound::Known { max, source, zones: Vec::new() };
        let own = pool.own_label().map(|(key, value)| (key.as_str(), value.as_str()));
        let label = |group| groups::label_of(self.cx, group);
        if let Some(group) = self.all_groups().find(|group| own.is_some() && label(group) == own) {
            return group.pool.max_nodes.map_or(Bound::Unknown, |max| known(max, STATUS));
        }
        if let Some((max, zones)) = self.gke.bound(&pool.name) {
            return Bound::Known { max, source: STATUS, zones };
        }
        let nodes = self.cx.cluster.nodes();
        let unlabelled =
            self.all_groups().filter(|group| group.nodes > 0 && label(group).is_none());
        let together = unlabelled.map(|group| group.pool.max_nodes.unwrap_or(u64::MAX));
        match together.reduce(u64::saturating_add) {
            _ if members.is_within(&nodes.with_key(label_keys::CONTROL_PLANE)) => Bound::Fixed,
            _ if self.growth.is_some() => Bound::Unknown,
            Some(u64::MAX) => Bound::Unknown,
            Some(max) => known(max, "all the autoscaler's groups that these nodes may belong to"),
            None => Bound::Fixed,
        }
    }

    fn add_what_is_unseen(&mut self) {
        let is_described = |group: &&NodeGroup| {
            let label = groups::label_of(self.cx, group);
            self.has(&group.pool.name) || label.is_some_and(|(_, name)| self.has(name))
        };
        let hidden = self.groups.hidden.iter().chain(&self.gke.empty).copied();
        let blanks: Vec<_> = hidden.filter(|group| !is_described(group)).collect();
        let Survey { gaps, cautions, .. } = &mut self.survey;
        if !blanks.is_empty() {
            let names = blanks.iter().map(|group| group.pool.name.clone()).collect();
            gaps.push(format!("{}.", why_unseen(&HiddenGrowth::Groups(names))));
        }
        match &self.growth {
            Some(HiddenGrowth::Detected(GrowthSign::Gke)) if gke::invents_pools(self.cx) => {
                gaps.push("GKE makes node pools on demand here.".into());
            }
            Some(HiddenGrowth::Detected(GrowthSign::Gke)) => {
                cautions.push("Not seen: whether GKE's node auto-provisioning is on, or the cluster has a default ComputeClass. If so, do not use this.".into());
                if groups::statuses(self.cx).all(|status| status.groups.is_empty()) {
                    cautions.push("Not seen: pools that have no node now. Add them.".into());
                }
            }
            Some(growth @ HiddenGrowth::Status(_)) => cautions.push(format!(
                "Not seen: groups that have no node now, because {}. Add them.",
                why_unseen(growth)
            )),
            Some(growth) => gaps.push(format!("{}.", why_unseen(growth))),
            None => {}
        }
        for group in blanks {
            let mut pool = group.pool.clone();
            pool.requirements.retain(|requirement| requirement.key != KARPENTER_POOL);
            let note = format!(
                "The group {} has no node. Add its labels, taints and allocatable.",
                group.id
            );
            self.survey.blanks.push(Described { pool, notes: vec![note] });
        }
    }
}
