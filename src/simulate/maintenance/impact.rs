//! What an operation would change, and nothing else.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Operation, Target};
use crate::cluster::Key;
use crate::model::Text;
use crate::simulate::rehearsal::{Short, TrackedPod};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Impact {
    /// The budgets that a drain would wait for without end, each with why.
    pub budgets: BTreeMap<Key, Option<String>>,
    /// The nodes at which a drain of several would hang.
    pub hangs_at: BTreeSet<Text>,
    /// The worst first.
    pub short: Vec<Short>,
    pub preempted: BTreeMap<Key, u64>,
    /// The workloads that have no pod until theirs are made again elsewhere.
    pub interrupted: BTreeSet<Key>,
    /// How many nodes an autoscaler would add to each pool.
    pub autoscaled: BTreeMap<Text, u64>,
    /// Whether the scheduler's choices decide, so that it may also end better.
    pub depends_on_order: bool,
    /// With all of them done, the operation was played again.
    pub cures: Vec<Cure>,
    /// What was still in trouble then.
    pub uncured: BTreeSet<Key>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cure {
    /// The budget that it edits, if it concerns no other.
    pub budget: Option<Key>,
    /// One sentence.
    pub text: String,
}

impl From<String> for Cure {
    fn from(text: String) -> Self {
        Self { budget: None, text }
    }
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Clean,
    Grows,
    Preempts,
    Interrupts,
    Short,
    Down,
    Hangs,
}

/// The targets that share an outcome. Its causes and fixes are those of the first.
pub struct Row {
    pub targets: Vec<Target>,
    pub impact: Impact,
}

pub struct Assessment {
    pub operation: Operation,
    /// The worst first.
    pub rows: Vec<Row>,
    pub is_sweep: bool,
    /// The pods that nothing makes again.
    pub bare_pods: BTreeSet<Key>,
    /// The workloads whose `emptyDir` data would be lost.
    pub with_empty_dir: BTreeSet<Key>,
}

impl Impact {
    pub fn severity(&self) -> Severity {
        let from_worst = [
            (!self.budgets.is_empty(), Severity::Hangs),
            (self.short.iter().any(|it| it.running == 0), Severity::Down),
            (!self.short.is_empty(), Severity::Short),
            (!self.interrupted.is_empty(), Severity::Interrupts),
            (!self.preempted.is_empty(), Severity::Preempts),
            (!self.autoscaled.is_empty(), Severity::Grows),
        ];
        from_worst.into_iter().find(|it| it.0).map_or(Severity::Clean, |it| it.1)
    }

    pub fn is_clean(&self) -> bool {
        self.severity() == Severity::Clean
    }

    pub fn fails(&self) -> bool {
        self.severity() >= Severity::Short
    }

    pub(super) fn missing_pods(&self) -> u64 {
        self.short.iter().map(|it| it.wanted - it.running).sum()
    }

    /// The words name nodes, which would keep equal outcomes apart.
    pub(super) fn without_causes(mut self) -> Self {
        self.budgets.values_mut().for_each(|cause| *cause = None);
        self
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Grows => "grows",
            Self::Preempts => "preempts",
            Self::Interrupts => "restarts",
            Self::Short => "short",
            Self::Down => "down",
            Self::Hangs => "hangs",
        }
    }
}

impl Assessment {
    pub(super) fn new(operation: Operation, targets: &[Target]) -> Self {
        Self {
            operation,
            rows: Vec::new(),
            is_sweep: targets.len() > 1,
            bare_pods: BTreeSet::new(),
            with_empty_dir: BTreeSet::new(),
        }
    }

    pub(super) fn note_losses(&mut self, pod: &TrackedPod) {
        if !pod.shape.traits.has_controller {
            self.bare_pods.insert(pod.key.clone());
        }
        if pod.rules.has_empty_dir && self.operation != Operation::Outage {
            self.with_empty_dir.insert(pod.workload.clone());
        }
    }

    pub(super) fn set_rows(&mut self, rows: impl Iterator<Item = Row>) {
        self.rows = rows.collect();
        self.rows.sort_by_cached_key(|Row { targets, impact }| {
            let size = (impact.missing_pods(), impact.interrupted.len());
            let first = targets.first().map(|it| (it.label.clone(), it.nodes.first().cloned()));
            (Reverse((impact.severity(), size)), first)
        });
    }

    /// Whether a drain would hang, or a workload would be short of pods.
    pub fn fails(&self) -> bool {
        self.rows.iter().any(|row| row.impact.fails())
    }
}
