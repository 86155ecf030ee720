//! GKE's autoscaler lists an instance group for each zone of a pool.
//!
//! One is `.../zones/<zone>/instanceGroups/gke-<cluster>-<pool>-<hash>-grp`, with both names cut
//! short. Its nodes have the same name, with something else in place of `grp`.

use crate::checks::prelude::*;
use crate::model::label_keys::GKE_POOL;
use crate::model::pool::NodeGroup;
use crate::schedule::growth::groups;

#[derive(Default)]
pub struct InstanceGroups<'a> {
    of_pools: Vec<(&'a str, &'a NodeGroup)>,
    /// Those of pools that have no node.
    pub empty: Vec<&'a NodeGroup>,
}

fn zone(group: &NodeGroup) -> Option<&str> {
    group.id.split_once("/zones/")?.1.split('/').next()
}

/// `gke-<cluster>-<pool>`
fn stem(group: &NodeGroup) -> Option<&str> {
    Some(group.pool.name.strip_suffix("-grp")?.rsplit_once('-')?.0)
}

/// Auto-provisioning calls its pools `nap-...`, and Autopilot its nodes `gk3-...`.
pub fn invents_pools(cx: &Context) -> bool {
    let nodes = cx.cluster.nodes();
    nodes.all().iter().any(|node| {
        nodes.name(node).starts_with("gk3-")
            || nodes.label(node, GKE_POOL).is_some_and(|pool| pool.starts_with("nap-"))
    })
}

impl<'a> InstanceGroups<'a> {
    pub fn of(cx: &Context<'a>) -> Self {
        let (nodes, mut all) = (cx.cluster.nodes(), Self::default());
        let Some(pools) = nodes.topology(GKE_POOL) else { return all };
        let mut unmatched = Vec::new();
        for group in groups::statuses(cx).flat_map(|status| &status.groups) {
            let prefix = group.pool.name.strip_suffix("grp");
            let node = nodes
                .all()
                .iter()
                .find(|it| prefix.is_some_and(|p| nodes.name(*it).starts_with(p)));
            let by_name = || {
                let names = pools.domains().map(|domain| pools.value(domain).as_str());
                let stem = stem(group).filter(|_| group.nodes > 0)?;
                names.filter(|name| stem.ends_with(&format!("-{name}"))).max_by_key(|it| it.len())
            };
            match node.and_then(|node| nodes.label(node, GKE_POOL)).or_else(by_name) {
                Some(pool) => all.of_pools.push((pool, group)),
                None => unmatched.push(group),
            }
        }
        for group in unmatched.iter().copied().filter(|group| group.pool.max_nodes != Some(0)) {
            let is_alike = |other: &NodeGroup| stem(other).is_some() && stem(other) == stem(group);
            let others = all.of_pools.iter().map(|(_, it)| *it).chain(unmatched.iter().copied());
            // A second group in one zone shows that two pools' names were cut to the same stem.
            let is_alone = !others
                .filter(|other| is_alike(other) && other.id != group.id)
                .any(|other| zone(other) == zone(group));
            match all.of_pools.iter().find(|(_, other)| is_alone && is_alike(other)) {
                Some(&(pool, _)) => all.of_pools.push((pool, group)),
                None => all.empty.push(group),
            }
        }
        all
    }

    /// The most nodes that the pool may have, and its zones.
    pub fn bound(&self, pool: &str) -> Option<(u64, Vec<Text>)> {
        let own = || self.of_pools.iter().filter(|(of, _)| *of == pool).map(|(_, group)| *group);
        let max = own().filter_map(|group| group.pool.max_nodes).reduce(u64::saturating_add)?;
        Some((max, own().filter_map(zone).map(Text::from).collect()))
    }
}
