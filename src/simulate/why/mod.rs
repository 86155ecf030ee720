//! What is stuck now, and why. The cluster's state says what is stuck, and the engine gives the cause.

mod cause;
mod room;
mod state;

pub use self::room::NearNode;
pub use self::state::{Counts, is_kept};
use super::Simulation;
use crate::checks::prelude::*;
use crate::config::{Config, Mode};
use crate::engine::Decision;

/// A pod or workload, with what keeps its pods from running.
pub struct Case {
    pub key: Key,
    /// The object at the top of the chain, unless the cause is in one pod alone. Paths and patches
    /// are for this one.
    pub source: Key,
    pub counts: Counts,
    /// The objects that people would look at one after another, each with its state.
    pub chain: Vec<(Key, String)>,
    /// The pod that stands for the stuck ones.
    pub pod: Option<Key>,
    /// Whether it has no pods and lacks none, which only its template can tell to be right or wrong.
    pub is_idle: bool,
    /// Its findings are the causes. It is `fits` only if nothing is stuck.
    pub decision: Decision,
    pub nearest: Vec<NearNode>,
    pub quotes: Vec<Quote>,
    pub notes: Vec<String>,
}

/// What a condition, an event or the installed webhook says.
pub struct Quote {
    pub from: String,
    pub text: String,
}

impl Case {
    pub fn is_stuck(&self) -> bool {
        self.decision.verdict != Verdict::Fits
    }

    pub fn lacks_cause(&self) -> bool {
        self.is_stuck() && self.decision.diagnostics.is_empty()
    }
}

/// Pods, and the workloads that the cluster is asked for.
pub fn kinds() -> impl Iterator<Item = Kind> {
    Kind::in_api().filter(|kind| *kind == Kind::Pod || kind.is_workload())
}

impl Config {
    /// What is stuck has a cause, whether or not the webhook is meant to speak of it.
    pub fn for_explaining(&self) -> Self {
        Self {
            // As shipped, every check is on.
            checks: Self::default().checks,
            mode: if self.mode == Mode::Off { Mode::Audit } else { self.mode },
            exceptions: Vec::new(),
            placement_skip_namespaces: Some(Vec::new()),
            reviewed_namespaces: Default::default(),
            ..self.clone()
        }
    }
}

impl Simulation<'_> {
    /// Everything that is stuck in `namespace`, or everywhere, as yet without its cause.
    pub fn stuck(&self, namespace: Option<&str>) -> Vec<Case> {
        if !self.observed.question.why {
            return Vec::new();
        }
        let families = state::Families::of(self, namespace);
        let heads = self.observed.whole.keys().filter(|key| {
            namespace.is_none_or(|only| key.namespace == only) && families.is_head(key)
        });
        let mut cases: Vec<Case> =
            heads.filter_map(|key| families.case(key, false)).filter(Case::is_stuck).collect();
        cases.sort_by(|a, b| a.key.namespace.cmp(&b.key.namespace));
        cases
    }

    /// The state of one object, as yet without its cause.
    pub fn state_of(&self, key: &Key) -> Option<Case> {
        state::Families::of(self, Some(&key.namespace)).case(key, true)
    }
}
