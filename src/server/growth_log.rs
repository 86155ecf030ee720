//! What the log says of the nodes that can appear. Each thing is said once, when it becomes true.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::engine::growth_words::{unseen_nodes, why_outdated};
use crate::schedule::Context;
use crate::schedule::growth::groups::Groups;
use crate::schedule::growth::{self, HiddenGrowth, drift, hidden};

#[derive(Default)]
pub struct GrowthLog {
    growth: Option<HiddenGrowth>,
    /// A tenant can make any number of signs, so only the first is named.
    has_named_sign: bool,
    /// Each message with the pool that it is about.
    notes: BTreeSet<(&'static str, Text)>,
}

impl Server {
    pub(super) fn with_context<T>(&self, ask: impl FnOnce(&Context) -> T) -> T {
        let (config, cluster) = (self.settings.current(), self.cluster.read());
        ask(&Context::new(&cluster, &config, jiff::Timestamp::now().as_second()))
    }

    /// The configured pools that their nodes contradict, each with the reason.
    pub(super) fn outdated_pools(&self) -> Vec<(Text, String)> {
        self.with_context(|cx| {
            drift::all(cx).map(|(pool, drift)| (pool.name.clone(), why_outdated(&drift))).collect()
        })
    }
}

impl GrowthLog {
    pub fn update(&mut self, server: &Server) {
        if !self.has_named_sign
            && let Some(namespace) = server.with_context(hidden::untrusted_namespace)
        {
            self.has_named_sign = true;
            tracing::warn!(
                ?namespace,
                "signs of cluster-autoscaler in this namespace prove nothing; if it runs there, list the namespace under autoscalerNamespaces"
            );
        }

        let growth = server.with_context(growth::hidden_growth);
        match &growth {
            _ if growth == self.growth => {}
            Some(growth) => tracing::warn!(
                "what no current node suits may be admitted with a warning, because {}",
                unseen_nodes(growth)
            ),
            None => tracing::info!("the known nodes and pools are taken to be all there will be"),
        }
        self.growth = growth;

        const OUTDATED: &str = "a configured node pool no longer resembles its nodes; `podfit pools` prints what they are like";
        let outdated = server.outdated_pools().into_iter();
        let mut notes = server.with_context(notes_on_groups);
        notes.extend(outdated.map(|(pool, reason)| (OUTDATED, pool, Some(reason))));
        let known = std::mem::take(&mut self.notes);
        for (message, pool, reason) in notes {
            if !known.contains(&(message, pool.clone())) {
                tracing::warn!(pool = one_line(&pool, 253), reason, "{message}");
            }
            self.notes.insert((message, pool));
        }
    }
}

fn notes_on_groups(cx: &Context) -> Vec<(&'static str, Text, Option<String>)> {
    const UNREADABLE: &str = "cannot read the autoscaler annotations of a Cluster API object";
    const LEFT_OUT: &str = "a group of cluster-autoscaler has no node, and no entry of nodePools has its name; pods for it may be denied";
    let (groups, configured) = (Groups::of(cx), &cx.config.node_pools);
    let unreadable = groups.machines.iter().filter(|machines| !machines.is_readable);
    let promised: Vec<_> = growth::pools(cx).map(|pool| &pool.name).collect();
    let is_closed = !configured.is_empty() && cx.config.other_nodes_may_appear.is_none();
    let left_out =
        groups.hidden.iter().filter(|it| is_closed && !promised.contains(&&it.pool.name));
    (unreadable.map(|machines| (UNREADABLE, machines.group.id.clone(), None)))
        .chain(left_out.map(|group| (LEFT_OUT, group.pool.name.clone(), None)))
        .collect()
}
