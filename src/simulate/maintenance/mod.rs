//! What a drain, a pool upgrade or an outage would do to the workloads.

mod cause;
mod growth;
mod impact;
mod play;
mod remedies;

use std::collections::BTreeSet;

use foldhash::HashMap;

pub use self::impact::{Assessment, Cure, Impact, Row, Severity};
use self::play::Play;
use self::remedies::Remedies;
use super::pools::from_nodes;
use super::rehearsal::Rehearsal;
use super::{Observed, Simulation};
use crate::cluster::{Cluster, NodeSet};
use crate::config::Config;
use crate::kinds::node::Node;
use crate::model::Text;

/// Causes and fixes take further runs, so only this many of a sweep's worst rows get them.
pub const MAX_EXPLAINED_ROWS: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Drain,
    /// So many at a time, the nodes get a copy, are drained, and are deleted.
    Replace(usize),
    /// So many at a time, the nodes are drained and uncordoned.
    InPlace(usize),
    Outage,
}

/// The nodes that one operation is for, in the order of their names.
#[derive(Clone)]
pub struct Target {
    pub nodes: Vec<Text>,
    /// The key and value that they share, if a sweep has picked them by it.
    pub label: Option<(Text, Text)>,
}

pub struct Maintenance<'a> {
    pub(super) rehearsal: Rehearsal<'a>,
    observed: &'a Observed,
    pub(super) pools: Vec<(Text, NodeSet)>,
}

impl<'a> Simulation<'a> {
    pub fn maintenance(&self) -> Maintenance<'a> {
        Maintenance::new(self.view.clone(), self.config, self.observed)
    }
}

impl<'a> Maintenance<'a> {
    pub(super) fn new(view: Cluster, config: &'a Config, observed: &'a Observed) -> Self {
        let mut rehearsal = Rehearsal::new(view, config, &observed.named_pods);
        let pools = from_nodes::divide(&rehearsal.context(), rehearsal.view.nodes().all());
        // A pod that is about to get a node takes its room first.
        rehearsal.displaced = rehearsal.pending();
        rehearsal.load = rehearsal.displaced.len() as u64;
        rehearsal.settle();
        Self { rehearsal, observed, pools }
    }

    /// Plays each target on its own, from today's state. `played` hears of each.
    pub fn assess(
        &mut self,
        operation: Operation,
        targets: Vec<Target>,
        played: &dyn Fn(),
    ) -> Assessment {
        let mut assessment = Assessment::new(operation, &targets);
        let nodes: BTreeSet<&Text> = targets.iter().flat_map(|target| &target.nodes).collect();
        for pod in nodes.into_iter().flat_map(|node| self.rehearsal.movable_on(node)) {
            assessment.note_losses(&pod);
        }
        let pods =
            targets.iter().flat_map(|it| &it.nodes).map(|it| self.observed.named_pods.on(it));
        self.rehearsal.load = pods.map(|pods| pods.len() as u64).sum();

        let mut alike = HashMap::<(Impact, bool), Vec<Target>>::default();
        for target in targets {
            let impact = Play::run(self, operation, &target, &Remedies::default()).0;
            // A row is of nodes or of zones, since their fixes differ.
            alike
                .entry((impact.without_causes(), target.label.is_some()))
                .or_default()
                .push(target);
            played();
        }
        assessment
            .set_rows(alike.into_iter().map(|((impact, _), targets)| Row { targets, impact }));
        let troubled = assessment.rows.iter_mut().filter(|row| !row.impact.is_clean());
        for Row { targets, impact } in troubled.take(MAX_EXPLAINED_ROWS) {
            *impact = remedies::explained(self, operation, &targets[0]);
        }
        assessment
    }

    pub(super) fn cures_for_drain(&mut self, nodes: Vec<Text>) -> Vec<Cure> {
        remedies::explained(self, Operation::Drain, &Target { nodes, label: None }).cures
    }

    /// Stores the node as it was read, after `edit`.
    pub(super) fn edit_node(&mut self, name: &Text, edit: impl FnOnce(&mut Node)) {
        if let Some(mut node) = self.observed.selected_nodes.get(name).cloned() {
            edit(&mut node);
            self.rehearsal.store_node(node);
        }
    }

    /// The pool that a node had at the start.
    fn pool_of(&self, node: &str) -> Option<&(Text, NodeSet)> {
        let node = self.observed.cluster.nodes().find(node)?;
        self.pools.iter().find(|(_, members)| members.contains(node))
    }
}
